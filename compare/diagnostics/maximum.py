"""Is the fit the maximum of the likelihood?"""

from collections.abc import Iterator

import numpy as np

from mixcheck.compare.diagnostics.adequacy import advice_on_heaps, place_of
from mixcheck.compare.evidence.records import Audit, Evidence
from mixcheck.compare.findings import BARELY_DETERMINED, Code, Finding, Verdict, found
from mixcheck.core import thresholds
from mixcheck.core.arrays import Array
from mixcheck.core.wording import MOST_NAMED, counted, figure, listed, name_components

_FEWER = "Use fewer components."


def degenerate(evidence: Evidence) -> Iterator[Finding]:
    if not evidence.starts.at_mle:
        yield _every_start_collapsed(evidence)
        return
    audit = evidence.audit
    if audit is None or not (audit.collapses or audit.collapsed.any()):
        return
    own = audit.distinct_rows.argsort()[:1]
    if audit.collapsed.any():
        own = np.flatnonzero(audit.collapsed)
    spike = "a spike" if len(evidence.names) == 1 else "a spike or plane"
    why = f"{spike} through so few makes the likelihood as large as you like"
    cause, advice = (
        "spike",
        "If the rows under the spike are real, they are a heap and no component.",
    )
    state = f"shrinks onto a few rows when EM runs on: {why}"
    if audit.counts.min() < 0.5 and audit.collapses:
        own, cause = audit.counts.argsort()[:1], "empty"
        state = "lies so far from the data that it holds no rows"
        advice = "Make sure that the estimate has the data's units and order of columns."
        if audit.variational:
            cause, state = "switched off", "was switched off by its prior, and holds no rows"
            advice = "Leave n_components out, to judge the other components."
    elif audit.collapsed.any():
        rows = audit.distinct_rows[own[0]]
        state = f"has collapsed. It rests on {rows:.1f} effective distinct rows: {why}"
    message = f"The estimate's component at {figure(audit.centres[own[0]], 4)} {state}."
    yield found(
        Code.DEGENERATE, cause, message, advice, audit.distinct_rows[own[0]], components=own
    )


def _every_start_collapsed(evidence: Evidence) -> Finding:
    suspects = list({s[:2]: s for s in (*evidence.heaps, *evidence.outliers)}.values())[:MOST_NAMED]
    places = [f"{counted(round(s.rows), 'row')} at {place_of(s, evidence)}" for s in suspects]
    onto = f"tied values or outliers ({listed(places)})" if places else "a few rows"
    message = (
        f"All {evidence.starts.total} starts collapsed: a component shrank onto {onto}, where the "
        "likelihood grows without bound. There is no fit to report."
    )
    advice = advice_on_heaps(evidence) if evidence.heaps else _FEWER
    return found(Code.DEGENERATE, "every start", message, advice, evidence.starts.collapsed)


def not_converged(evidence: Evidence) -> Iterator[Finding]:
    if not evidence.starts.converged:
        message = "EM did not reach a maximum: the likelihood is nearly flat where it stopped."
        yield found(Code.NOT_CONVERGED, "flat", message, _FEWER)
    audit = evidence.audit
    if audit is None or audit.is_rounded_maximum or audit.is_close or _at_a_saddle(audit):
        return
    move, worst = audit.moves.max(), int(audit.moves.argmax())
    cause, opening = "estimate", "The estimate is short of a maximum."
    advice = "In scikit-learn, lower tol and reg_covar, and raise max_iter."
    if audit.variational:
        cause = "variational"
        opening = (
            "The estimate is a variational posterior's, so it does not maximise the likelihood."
        )
        advice = (
            "For the maximum of the likelihood, use the MLE shown here, or GaussianMixture. Keep "
            "your fit only if you mean its priors."
        )
    message = (
        f"{opening} Running EM on gains {figure(audit.gain, 3)} in log-likelihood, and moves "
        f"{evidence.describe(worst)} by {figure(move, 2)} standard errors."
    )
    measured = (move, thresholds.NOTABLE_MOVE)
    if audit.gain > thresholds.SHORT_GAIN:
        measured = (audit.gain, thresholds.SHORT_GAIN)
    moved = evidence.owners(audit.moves >= min(thresholds.NOTABLE_MOVE, move))
    severity = _severity(audit.gain, audit.moves, evidence)
    yield found(Code.NOT_CONVERGED, cause, message, advice, *measured, moved, severity)


def local_optimum(evidence: Evidence) -> Iterator[Finding]:
    audit, limit = evidence.audit, thresholds.SAME_HEIGHT
    if audit is None:
        return
    if _at_a_saddle(audit):
        gap = audit.gain + audit.shortfall
        message = (
            f"The estimate is at or near a saddle point, where {name_components(audit.identical)} "
            "have identical parameters, so that EM cannot part them. The best fit is "
            f"{figure(gap, 3)} higher in log-likelihood."
        )
        advice = "Start EM from components that differ."
        yield found(Code.LOCAL_OPTIMUM, "saddle", message, advice, gap, limit, audit.identical)
    elif not audit.shortfall <= limit:
        gap = audit.shortfall
        message = (
            f"The estimate leads to a lower maximum. Another, which {audit.higher_starts} of "
            f"{evidence.starts.total} starts reached, is {figure(gap, 3)} higher in "
            f"log-likelihood and differs in {name_components(audit.differing)}."
        )
        severity = _severity(audit.gain + gap, audit.from_best, evidence)
        advice, which = "In scikit-learn, raise n_init.", audit.differing
        yield found(Code.LOCAL_OPTIMUM, "estimate", message, advice, gap, limit, which, severity)


def _severity(gain: float, moves: Array, evidence: Evidence) -> Verdict:
    """A better fit rejects an estimate if it moves a share, or is far more likely."""
    moved = np.flatnonzero(~(moves <= thresholds.NOTABLE_MOVE))
    of_shares = any(evidence.quantities[row].link == "logit" for row in moved)
    return Verdict.CAUTION if gain <= thresholds.GRAVE_GAIN and not of_shares else Verdict.REJECTED


def _at_a_saddle(audit: Audit) -> bool:
    return bool(audit.identical) and audit.gain + audit.shortfall > thresholds.SAME_HEIGHT


def narrower_model(evidence: Evidence) -> Iterator[Finding]:
    """An estimate may be its own model's maximum, and that model the wrong one."""
    audit, limit = evidence.audit, thresholds.CLEAR_BIC
    if audit is None or not limit < audit.own_bic_loss < np.inf:
        return
    cause, advice = "equal", "Fit again without that constraint, or check without the estimate."
    reason = "The estimate's equal values were taken as shared, but free ones"
    if audit.own_type:
        cause, advice = "pipeline", "Fit again with the covariance type shown here."
        reason = (
            f"The pipeline's {audit.own_type} covariances do not suit the data: the "
            f"{evidence.model.covariance_type} ones shown here"
        )
    message = f"{reason} lower BIC by {audit.own_bic_loss:.1f}."
    yield found(Code.MISFIT, cause, message, advice, audit.own_bic_loss, limit)


def disagreement(evidence: Evidence) -> Iterator[Finding]:
    seen = evidence.agreement
    if seen is None:
        return
    allowed = thresholds.LIKELIHOOD_ERROR + seen.allowance
    distance = seen.optimum_distances.max()
    optimum = (
        f"NumPyro's flat-prior optimum lies {distance:.2g} standard errors from EM's, and differs "
        f"by {seen.optimum_gain:.3g} in log-likelihood"
    )
    tests = [
        (
            f"at EM's estimate, NumPyro's log-likelihood differs from EM's by {seen.plain_gap:.3g}",
            abs(seen.plain_gap),
            allowed,
        ),
        (
            f"the sampled likelihood is {seen.sampled_gap:.3g} off the plain model's",
            seen.sampled_gap,
            thresholds.LIKELIHOOD_ERROR,
        ),
        (
            f"at EM's estimate, NumPyro's log-likelihood still rises by {seen.slope:.2g} in a "
            "standard error",
            seen.slope,
            thresholds.SAME_OPTIMUM,
        ),
        (
            f"their curvatures differ by {seen.curvature_error:.0%}",
            seen.curvature_error,
            thresholds.CURVATURE_ERROR,
        ),
    ]
    if seen.optimiser_failed:
        message = (
            "The cross-check could not be completed: NumPyro's optimiser reached no maximum to "
            "hold against EM's."
        )
        yield found(Code.NOT_CHECKED, "optimiser", message, BARELY_DETERMINED)
    else:
        tests += [
            (optimum, distance, thresholds.SAME_OPTIMUM),
            (optimum, abs(seen.optimum_gain), allowed),
        ]
    failed = [(text, value, limit) for text, value, limit in tests if not value <= limit]
    if failed:
        reasons = listed(dict.fromkeys(each[0] for each in failed))
        message = f"The two independent computations disagree: {reasons}."
        apart = (seen.optimum_distances > thresholds.SAME_OPTIMUM) & (not seen.optimiser_failed)
        advice = (
            "Trust neither. This points to a fault in mixcheck or a limit of float64; please "
            "report it, with the data if you can."
        )
        yield found(Code.DISAGREEMENT, "", message, advice, *failed[0][1:], evidence.owners(apart))


def search_unfinished(evidence: Evidence) -> Iterator[Finding]:
    starts = evidence.starts
    if starts.unfinished:
        message = (
            f"After {starts.total} starts, new ones were still finding higher maxima. The fit "
            "shown is the best so far, and may not be the MLE."
        )
        advice = (
            "Other seeds may end elsewhere. Fewer components, or a simpler covariance type, "
            "leave fewer maxima."
        )
        yield found(Code.SEARCH_UNFINISHED, "", message, advice, starts.total)
