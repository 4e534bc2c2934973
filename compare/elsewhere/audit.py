"""Where does EM take an estimate that was made elsewhere?"""

from dataclasses import dataclass, replace

import numpy as np

from mixcheck.compare.elsewhere.estimate import Estimate, Scaled
from mixcheck.compare.evidence.records import Audit
from mixcheck.compare.findings import indices
from mixcheck.compare.fitter import Fitter, Solution
from mixcheck.compare.quantities import quantities
from mixcheck.compare.standard_errors import StandardErrors
from mixcheck.core import thresholds
from mixcheck.core.data.source import Source
from mixcheck.core.errors import InputError
from mixcheck.core.mixture import Mixture
from mixcheck.core.parameters import Parameters
from mixcheck.em.collapse import support_of
from mixcheck.em.criteria import bic
from mixcheck.em.problem import Problem
from mixcheck.em.search.matching import gaps, match_components
from mixcheck.em.search.maxima import Maximum, Search

_HAS_THE_TYPE, _MEETS_CONSTRAINTS = 1e-3, 0.011  # as `gaps` measures; the latter may be rounded


@dataclass(frozen=True)
class RefinedEstimate:
    """An estimate in working units, and the maximum that EM reaches from it, if any."""

    estimate: Estimate
    mixture: Mixture
    destination: Maximum | None
    search: Search  # what this adds to our own
    own_maxima: Search | None = None  # of the estimate's model, where that is narrower than ours


def in_working_units(given: Mixture, solution: Solution, what: str) -> Mixture:
    """One mixture or a batch. Raises `InputError` unless the model holds it."""
    layout, given = solution.layout, solution.data.scaling.standardize(given)
    shape = (layout.n_components, layout.n_groups)
    if layout.n_groups > 1 and np.shape(given.group_weights)[-2:] != shape:
        raise InputError(f"With groups=, {what.lower()} needs group_weights of shape {shape}.")
    if layout.n_groups == 1 and given.group_weights is not None:
        raise InputError(f"{what} has weights for each group; give the rows' groups= too.")
    with np.errstate(all="ignore"):
        mixture = layout.unpack(layout.pack(given))
        # The overall weights follow from the groups', and a drawn one may have underflowed.
        given = given._replace(weights=mixture.weights) if layout.free_weights.all() else given
        gap = np.nan_to_num(gaps(mixture, given)).max()
        if layout.constrained and (extra := layout.family.extra):
            kept = np.minimum(given.extras, extra.highest)
            gap = max(gap, np.abs(mixture.extras - kept).max())
        if layout.constrained and gap > _MEETS_CONSTRAINTS:
            raise InputError(f"{what} does not meet the fixed or shared parameters.")
        if not layout.constrained and gap > _HAS_THE_TYPE:
            raise InputError(
                f"{what}'s covariances are not of the type {layout.covariance.name!r}."
            )
    return mixture


def refine_estimate(estimate: Estimate, solution: Solution) -> RefinedEstimate:
    mixture = in_working_units(estimate.mixture, solution, "The estimate")
    if estimate.scaled is not None:
        there, own = _refine_scaled(estimate.scaled, solution)
        return RefinedEstimate(estimate, mixture, there, Search(solution.layout), own)
    search = solution.refine(mixture.take(None))
    there = next(iter(search.maxima), None)
    is_saddle = there is not None and bool(_identical(there.mixture))
    return RefinedEstimate(
        estimate, mixture, there, Search(solution.layout) if is_saddle else search
    )


def _refine_scaled(scaled: Scaled, solution: Solution) -> tuple[Maximum | None, Search]:
    """Search the estimate's own model in the pipeline's units, and return to our working ones."""
    rows, data = solution.source.local, solution.data
    if solution.source.partitions is not None or rows.roles or np.isnan(rows.values).any():
        raise InputError(
            f"The pipeline's covariances are {scaled.covariance.name} only in its own units, which "
            "needs complete rows in memory; check its last step on pipeline[:-1].transform(x)."
        )
    source = Source.of(scaled.affine.apply(rows.values), rows.counts, weight_type="counts")
    own = Fitter(source, solution.seed).fit(replace(solution.model, covariance=scaled.covariance))
    volume = data.n * np.linalg.slogdet(scaled.affine.matrix)[1]

    def ours(maximum: Maximum) -> Maximum:
        mixture = scaled.affine.undo(own.data.scaling.restore(maximum.mixture), own.model.family)
        log_likelihood = maximum.log_likelihood + own.data.log_jacobian + volume - data.log_jacobian
        return replace(
            maximum, mixture=data.scaling.standardize(mixture), log_likelihood=log_likelihood
        )

    reached = own.refine(own.data.scaling.standardize(scaled.mixture).take(None))
    search = own.search + reached
    destination = ours(reached.best()) if reached.maxima else None
    return destination, replace(search, maxima=tuple(map(ours, search.maxima)))


def audit(refined: RefinedEstimate, solution: Solution) -> tuple[Audit, Parameters]:
    """The evidence on the estimate, and the estimate itself with its components in our order."""
    layout, data, estimate, there = (
        solution.layout,
        solution.data,
        refined.estimate,
        refined.destination,
    )
    order = layout.ordering(layout.family.centres(refined.mixture))
    if solution.search.maxima:
        order = match_components(layout, refined.mixture, solution.mle.mixture)[0]
    mixture = refined.mixture.permute(order)
    support = support_of(Problem(layout, data), mixture.take(None))
    log_likelihood = float(support.log_likelihood[0])
    parameters = data.parameters(solution.model, mixture, log_likelihood)
    found = Audit(
        tuple(estimate.numbers[index] for index in order),
        layout.family.centres(data.scaling.restore(mixture)),
        np.nan_to_num(support.counts[0]),
        np.nan_to_num(support.distinct[0]),
        support.collapsed[0],
        collapses=there is None,
        identical=_identical(mixture),
        variational=estimate.variational,
        n_switched_off=estimate.arrays["weights"].size - len(order),
        own_type="" if estimate.scaled is None else estimate.scaled.covariance.name,
        own_bic_loss=estimate.bic_loss,
    )
    if there is None or not solution.search.maxima:
        return found, parameters

    gain = there.log_likelihood - log_likelihood
    matched = there.mixture.permute(match_components(layout, there.mixture, mixture)[0])
    higher = (refined.own_maxima or solution.search).best_beyond_chance(than=there)
    if refined.own_maxima is None:
        errors = StandardErrors.at(Problem(layout, solution.rows), matched)
    else:  # its maximum is none of our model's
        errors, size = solution.errors, refined.own_maxima.layout.n_parameters
        own_bic = bic(higher.log_likelihood + data.log_jacobian, size, data.n)
        found = found._replace(own_bic_loss=own_bic - solution.bic)
    # One digit, as in "weights 0.5 and 0.5", may be a guess, so it must also cost little.
    digits = 1 if gain < layout.n_parameters / 2 else 2
    theirs = data.scaling.restore(matched.permute(np.argsort(order)))
    harmless = estimate.typed and gain < thresholds.ROUNDED_DIGITS_COST * data.n
    from_best = np.abs(solution.errors.distances(matched))
    return found._replace(
        gain=gain,
        moves=np.nan_to_num(np.abs(errors.distances(mixture) - errors.distances(matched))),
        is_rounded_maximum=bool(harmless and estimate.is_rounded(theirs, digits)),
        shortfall=higher.log_likelihood - there.log_likelihood,
        higher_starts=higher.n_starts,
        differing=indices(
            q.component for q, apart in zip(quantities(layout), from_best, strict=True) if apart > 1
        ),
        from_best=from_best,
        identical=found.identical or _identical(matched),
    ), parameters


def _identical(mixture: Mixture) -> tuple[int, ...]:
    """The components that have a double. EM cannot part them, whatever their weights."""
    own = Mixture(np.ones_like(mixture.weights), mixture.locations, mixture.scales)
    with np.errstate(all="ignore"):
        apart = gaps(own.take(None), own.take((slice(None), None)))
    if mixture.extras is not None:
        apart = np.maximum(apart, np.abs(mixture.extras - mixture.extras[:, None]))
    return indices(np.flatnonzero((apart < thresholds.SAME_POINT / 10).sum(axis=1) > 1))
