"""Where does EM take an estimate that was made elsewhere?"""

from dataclasses import dataclass

import numpy as np

from mixcheck.compare import thresholds
from mixcheck.compare.estimate import Estimate
from mixcheck.compare.evidence.records import Audit
from mixcheck.compare.findings import indices
from mixcheck.compare.fitter import Fitted
from mixcheck.compare.quantities import quantities
from mixcheck.compare.standard_errors import StandardErrors
from mixcheck.core.errors import InputError
from mixcheck.core.mixture import Mixture
from mixcheck.core.parameters import Parameters
from mixcheck.em.collapse import support_of
from mixcheck.em.problem import Problem
from mixcheck.em.search.matching import gaps, match_components
from mixcheck.em.search.maxima import Maximum, Search


@dataclass(frozen=True)
class Followed:
    """An estimate in working units, and the maximum that EM reaches from it, if any."""

    estimate: Estimate
    mixture: Mixture
    search: Search

    @property
    def destination(self) -> Maximum | None:
        return next(iter(self.search.maxima), None)


def follow(estimate: Estimate, fitted: Fitted) -> Followed:
    layout, given = fitted.layout, fitted.data.scaling.standardize(estimate.mixture)
    if layout.n_groups > 1 and np.shape(given.group_weights) != (
        layout.n_components,
        layout.n_groups,
    ):
        raise InputError("With groups=, the estimate needs group_weights of shape (K, groups).")
    with np.errstate(all="ignore"):
        mixture = layout.unpack(layout.pack(given))
        if gaps(mixture, given).max() > 1e-3 * (1 + 10 * layout.constrained):
            raise InputError(
                f"The estimate's covariances are not of the type {layout.covariance.name!r}."
                if not layout.constrained
                else "The estimate does not meet the fixed or shared parameters."
            )
    return Followed(estimate, mixture, fitted.refine(mixture.take(None)))


def audit(followed: Followed, fitted: Fitted) -> tuple[Audit, Parameters]:
    """The evidence on the estimate, and the estimate itself with its components in our order."""
    layout, data, there = fitted.layout, fitted.data, followed.destination
    order = layout.ordering(layout.family.centres(followed.mixture))
    if fitted.search.maxima:
        order = match_components(layout, followed.mixture, fitted.mle.mixture)[0]
    mixture = followed.mixture.permute(order)
    support = support_of(Problem(layout, data), mixture.take(None))
    level = float(support.log_likelihood[0])
    found = Audit(
        tuple(order.tolist()),
        layout.family.centres(data.scaling.restore(mixture)),
        np.nan_to_num(support.counts[0]),
        np.nan_to_num(support.distinct[0]),
        support.collapsed[0],
        collapses=there is None,
    )
    if there is not None:
        found = _with_destination(found, followed, fitted, there, there.log_likelihood - level)
    return found, data.parameters(fitted.model, mixture, level)


def _with_destination(
    found: Audit, followed: Followed, fitted: Fitted, there: Maximum, gain: float
) -> Audit:
    layout, mixture = fitted.layout, followed.mixture.permute(np.array(found.order))
    matched = there.mixture.permute(match_components(layout, there.mixture, mixture)[0])
    errors = StandardErrors.at(Problem(layout, fitted.rows), matched)
    # One digit, as in "weights 0.5 and 0.5", may be a guess, so it must also cost little.
    digits = 1 if gain < layout.n_parameters / 2 else 2
    theirs = fitted.data.scaling.restore(matched.permute(np.argsort(found.order)))
    harmless = followed.estimate.typed and gain < thresholds.ROUNDED_DIGITS_COST * fitted.data.n
    higher = fitted.search.best_beyond_chance(than=there)
    differs = np.abs(fitted.errors.distances(matched)) > 1
    return found._replace(
        gain=gain,
        moves=np.nan_to_num(np.abs(errors.distances(mixture))),
        is_rounded_maximum=bool(harmless and followed.estimate.is_rounded(theirs, digits)),
        shortfall=higher.log_likelihood - there.log_likelihood,
        higher_starts=higher.n_starts,
        differing=indices(
            q.component for q, apart in zip(quantities(layout), differs, strict=True) if apart
        ),
    )
