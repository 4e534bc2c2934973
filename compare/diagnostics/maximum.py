"""Is the fit the maximum of the likelihood? These findings reject it."""

from collections.abc import Iterator

import numpy as np

from mixcheck.compare.bayes import NEGLIGIBLE_ERROR, SAME_OPTIMUM, rounding_allowance
from mixcheck.compare.evidence import Evidence
from mixcheck.compare.findings import Code, Finding, figure, indices, listed, name_components
from mixcheck.compare.fits import Precision
from mixcheck.core.arrays import Array
from mixcheck.core.mixture import Mixture, match_components
from mixcheck.em.collapse import is_a_handful
from mixcheck.em.search import Search, index_of

_MOVE = 0.25  # standard errors
_GAIN = 0.05  # nats
_LUCKY_GAIN = 10.0  # the nats that a handful of rows can gain by lying close together
_USE_THE_MLE = "Use the MLE shown here instead."


def no_regular_maximum(search: Search) -> Finding:
    return Finding(
        Code.DEGENERATE,
        f"All {search.n_starts} starts collapsed: a component shrank onto a few tied values or "
        "outliers, where the likelihood grows without bound. There is no fit to report.",
        "Use fewer components, or treat heaped values and outliers apart. A group that rounding "
        "has left with only two or three values cannot be fitted either.",
    )


def _as_in_mle(evidence: Evidence, mixture: Mixture, own: Array) -> tuple[int, ...]:
    """The MLE's numbers for some components of another mixture."""
    order, _ = match_components(mixture, evidence.mle.mixture)
    return indices(np.argsort(order)[own])


def degenerate(evidence: Evidence) -> Iterator[Finding]:
    audit = evidence.audit
    if audit is None or (audit.destination is not None and not audit.collapsed.any()):
        return
    distinct, counts = np.nan_to_num(audit.distinct_rows), np.nan_to_num(audit.counts)
    own = np.flatnonzero(audit.collapsed) if audit.collapsed.any() else distinct.argsort()[:1]
    spike = "a spike" if evidence.spec.n_columns == 1 else "a spike or plane"
    why = f"{spike} through so few makes the likelihood as large as you like"
    advice = "If the rows under the spike are real, treat them apart."
    if counts.min() < 0.5 and audit.destination is None:
        own, state = counts.argsort()[:1], "lies so far from the data that it holds no rows"
        advice = "Make sure that the estimate has the data's units and order of columns."
    elif audit.collapsed.any():
        state = f"has collapsed. It rests on {distinct[own[0]]:.1f} effective distinct rows: {why}"
    else:
        state = f"shrinks onto a few rows when EM runs on: {why}"
    mean = evidence.fits.parameters(audit.mixture, 0).means[own[0], 0]
    yield Finding(
        Code.DEGENERATE,
        f"The estimate's component at {figure(mean, 4)} {state}.",
        f"{_USE_THE_MLE} {advice}",
        _as_in_mle(evidence, audit.mixture, own),
    )


def not_converged(evidence: Evidence) -> Iterator[Finding]:
    if not evidence.mle.converged:
        yield Finding(
            Code.NOT_CONVERGED,
            f"EM had not reached a maximum after {len(evidence.mle.history)} rounds.",
            "The likelihood is nearly flat here; use fewer components.",
        )
    audit = evidence.audit
    if audit is None or audit.destination is None or audit.is_rounded_destination:
        return
    there = audit.destination
    precision = evidence.precision
    if index_of([evidence.mle], there) is None:
        precision = Precision(evidence.components, evidence.table, there.mixture)
    order, _ = match_components(audit.mixture, precision.mixture)
    distances = np.abs(precision.distances(audit.mixture.permute(order)))
    gain, worst = there.log_likelihood - audit.log_likelihood, int(distances.argmax())
    if distances[worst] <= _MOVE and gain <= _GAIN:
        return
    moved = evidence.owners(distances >= min(_MOVE, distances[worst]))
    yield Finding(
        Code.NOT_CONVERGED,
        f"The estimate is short of a maximum. Running EM on gains {figure(gain, 3)} in "
        f"log-likelihood, and moves {evidence.describe(worst)} by {figure(distances[worst], 2)} "
        "standard errors.",
        f"{_USE_THE_MLE} In scikit-learn, lower tol and reg_covar, and raise max_iter.",
        _as_in_mle(evidence, precision.mixture, np.array(moved, dtype=int)),
    )


def local_optimum(evidence: Evidence) -> Iterator[Finding]:
    there = None if evidence.audit is None else evidence.audit.destination
    if there is None:
        return
    handfuls = is_a_handful(evidence.spec, there.distinct_rows).sum()
    for higher in evidence.search.maxima:
        gain = higher.log_likelihood - there.log_likelihood
        lucky = (
            gain < _LUCKY_GAIN
            and is_a_handful(evidence.spec, higher.distinct_rows).sum() > handfuls
        )
        if gain > _GAIN and not lucky:
            matched = there.mixture.permute(
                match_components(there.mixture, evidence.mle.mixture)[0]
            )
            components = evidence.owners(np.abs(evidence.precision.distances(matched)) > 1)
            yield Finding(
                Code.LOCAL_OPTIMUM,
                f"The estimate leads to a lower maximum. Another, which {higher.n_starts} of "
                f"{evidence.search.n_starts} starts reached, is {figure(gain, 3)} higher in "
                f"log-likelihood and differs in {name_components(components)}.",
                f"{_USE_THE_MLE} In scikit-learn, raise n_init.",
                components,
            )
            return


def disagreement(evidence: Evidence) -> Iterator[Finding]:
    bayes, mle = evidence.bayes, evidence.mle
    allowed = NEGLIGIBLE_ERROR + rounding_allowance(evidence.data, mle.mixture)
    gaps = []
    components: tuple[int, ...] = ()
    if not abs(evidence.plain - mle.log_likelihood) <= allowed:
        gap = evidence.plain - mle.log_likelihood
        gaps.append(f"at EM's estimate, NumPyro's log-likelihood differs from EM's by {gap:.3g}")
    if bayes is not None:
        with np.errstate(all="ignore"):
            distances = np.nan_to_num(
                np.abs(bayes.precision.distances(bayes.flat.mixture)), nan=np.inf
            )
        gain = bayes.flat.log_likelihood - mle.log_likelihood
        if distances.max() > SAME_OPTIMUM or not abs(gain) <= allowed:
            components = evidence.owners(distances > SAME_OPTIMUM)
            gaps.append(
                f"NumPyro's flat-prior optimum lies {distances.max():.2g} standard errors from "
                f"EM's, and differs by {gain:.3g} in log-likelihood"
            )
        if not bayes.likelihood_error <= NEGLIGIBLE_ERROR:
            gaps.append(
                f"the sampled likelihood is {bayes.likelihood_error:.3g} off the plain model's"
            )
    if gaps:
        yield Finding(
            Code.DISAGREEMENT,
            f"The two independent computations disagree: {listed(gaps)}.",
            "Trust neither. This points to a fault in mixcheck or a limit of float64; please "
            "report it, with the data if you can.",
            components,
        )
