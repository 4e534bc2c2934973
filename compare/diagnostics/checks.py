"""Which checks passed, which failed, and which did not run."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

from mixcheck.compare.evidence.records import NO_RECORD, Evidence
from mixcheck.compare.findings import ALLOWED_FOR, Code, Finding
from mixcheck.core import thresholds
from mixcheck.core.wording import counted

Status: TypeAlias = Literal["passed", "failed", "not_run"]

_FAILED_BY = {
    "maximum": (Code.DEGENERATE, Code.NOT_CONVERGED, Code.LOCAL_OPTIMUM, Code.SEARCH_UNFINISHED),
    "agreement": (Code.DISAGREEMENT,),
    "sampling": (Code.SAMPLER_UNRESOLVED,),
    "goodness": (Code.MISFIT,),
    "ties": (Code.TIES, Code.ROUNDING),
    "components": (Code.UNSUPPORTED_COMPONENT,),
    "identifiability": (Code.WEAKLY_IDENTIFIED,),
    "modes": (Code.RIVAL_MODES,),
    "prior": (Code.PRIOR_SENSITIVE,),
    "shapes": (Code.FAMILY_SENSITIVE,),
    "dependence": (Code.DEPENDENT_ROWS,),
    "draws": (Code.DRAWS_DIFFER,),
}
# The check that a finding belongs to, where its cause says more than its code.
_BY_CAUSE = {
    (Code.SAMPLER_UNRESOLVED, "draws"): "draws",
    (Code.LOCAL_OPTIMUM, "draws"): "draws",
    (Code.MISFIT, "groups"): "groups",
    (Code.NOT_CHECKED, "optimiser"): "agreement",
    (Code.NOT_CHECKED, "partitioned"): "sampling",
    (Code.NOT_CHECKED, "goodness"): "goodness",
    (Code.NOT_CHECKED, "few values"): "goodness",
    (Code.NOT_CHECKED, "errors"): "identifiability",
    (Code.NOT_CHECKED, "mode"): "identifiability",
    (Code.NOT_CHECKED, "map"): "prior",
}


class Check(NamedTuple):
    name: str
    status: Status
    detail: str


def checks_of(evidence: Evidence, findings: Sequence[Finding]) -> tuple[Check, ...]:
    """A check passes only if it left evidence of having run, and no finding belongs to it."""
    by_code = {code: name for name, codes in _FAILED_BY.items() for code in codes}
    decided: dict[str, Check] = {}
    for finding in reversed(findings):  # the gravest has the last word
        for code in (*finding.explains, finding.code):
            if name := _BY_CAUSE.get((code, finding.cause), by_code.get(code)):
                words = finding.message if code == finding.code else code.meaning
                status: Status = "not_run" if code == Code.NOT_CHECKED else "failed"
                decided[name] = Check(name, status, words)
    return tuple(decided.get(each.name, each) for each in _unless_a_finding(evidence))


def _check(name: str, passed: str, *obstacles: tuple[object, str]) -> Check:
    """Each obstacle is a condition, and the reason that the check did not run if it holds."""
    reason = next((words for holds, words in obstacles if holds), None)
    text = reason or passed
    return Check(name, "not_run" if reason else "passed", f"{text[0].upper()}{text[1:]}.")


def _unless_a_finding(seen: Evidence) -> Iterator[Check]:
    starts, sampling, shares = seen.starts, seen.sampling, seen.shares
    no_fit = not starts.at_mle, "there is no fit"
    no_draws = sampling is None or not sampling.resolved, "there is no settled posterior"
    one = seen.model.n_components == 1, "there is only one component"
    reached = f"{starts.at_mle} of {counted(starts.total, 'start')} of EM reached this maximum"
    yield _check(
        "maximum",
        f"{reached}, and none found a higher one{' but for spikes' * starts.spike}",
        no_fit,
    )
    yield _check(
        "agreement",
        "NumPyro, with code of its own, confirms the maximum",
        no_fit,
        (not starts.converged, "EM reached no maximum"),
        (seen.agreement is None, NO_RECORD),
    )
    yield _check("sampling", "our posterior's chains agree", no_fit, no_draws)
    yield _check("goodness", _closeness(seen), no_fit, (seen.goodness is None, NO_RECORD))
    yield _check(
        "ties",
        "no value is repeated more often than the fit explains",
        no_fit,
        (seen.has_exact_rows is None, NO_RECORD),
        (not seen.has_exact_rows, "no value is exact"),
    )
    k = seen.model.n_components
    has_smaller = any(each.model.n_components < k for each in seen.rivals)
    untried = not has_smaller, NO_RECORD if seen.has_exact_rows is None else "none could be fitted"
    yield _check("components", "BIC prefers no smaller mixture", no_fit, one, untried)
    unrecorded = seen.identification is None, NO_RECORD
    yield _check("identifiability", "the data pin down every component", no_fit, unrecorded)
    yield _check("modes", "no other mode holds much of the posterior", no_fit, no_draws)
    pulls = () if seen.prior is None else seen.prior[:4]
    unmeasured = all(each is None for each in pulls), "there is no MAP or settled posterior"
    unrecorded = seen.has_exact_rows is None, NO_RECORD
    yield _check("prior", "the prior hardly moves the answer", no_fit, unrecorded, unmeasured)
    yield _shapes(seen, no_fit)
    yield _dependence(seen, no_fit)
    if shares is not None and len(shares.estimates) > 1:
        unrecorded = seen.group_shift is None, NO_RECORD
        yield _check("groups", "the groups' components are alike", unrecorded)
    if seen.their_draws is not None:
        yield _check("draws", "your draws have settled, and agree with ours", no_draws)


def _closeness(seen: Evidence) -> str:
    """A gap that is too small to matter is not tested, so only its size is known."""
    gap = 0.0 if seen.goodness is None else seen.goodness.gap.largest
    is_tested = seen.goodness is not None and seen.goodness.p_value is not None
    judgement = "which chance explains" if is_tested else "too little to matter"
    return f"the fit's probabilities differ from the data's by up to {gap:.1%}, {judgement}"


def _shapes(seen: Evidence, no_fit: tuple[bool, str]) -> Check:
    tried = () if seen.shares is None else seen.shares.rivals
    return _check(
        "shapes",
        f"of {counted(len(tried), 'other shape')} tried, no plausible one moves a share far",
        no_fit,
        (seen.model.n_labels == 1, "there is no share for another shape to move"),
        (seen.shares is None, NO_RECORD),
        (not tried, "no other shape of component could be fitted"),
    )


def _dependence(seen: Evidence, no_fit: tuple[bool, str]) -> Check:
    """It fails without a finding where the shares are spared, since the verdict is about them."""
    if seen.shares is None:
        return _check("dependence", "", no_fit, (True, NO_RECORD))
    cause, factor, _ = seen.shares.worst_design or ("", 1.0, 0.0)
    if cause in ("order", "subjects") and factor**0.5 > thresholds.DEPENDENCE_WIDENS:
        alike = "Neighbouring rows" if cause == "order" else "Rows of one subject"
        words = f"{alike} are alike, so errors are up to {factor**0.5:.1f} times as large."
        return Check("dependence", "failed", f"{words} {ALLOWED_FOR}")
    why = seen.shares.order_untested
    where = "in the rows' order" + " or within subjects" * (cause == "subjects")
    return _check(
        "dependence",
        f"there is no dependence that matters {where}",
        (why, f"the rows' order was not examined, since {why}"),
    )
