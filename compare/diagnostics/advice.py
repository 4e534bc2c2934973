"""The one place that settles advice: findings with one cause, the next step, and what to report.

Following the next step always ends. It is either a smaller K of the same family, or a choice by
BIC that is known to beat this model. A check that BIC chose has no step but a point mass at zero.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mixcheck.compare.diagnostics.adequacy import has_zero_heap
from mixcheck.compare.diagnostics.support import best_smaller
from mixcheck.compare.evidence.records import Evidence, Rival
from mixcheck.compare.findings import Code, Finding, Verdict, verdict_of
from mixcheck.compare.request import Specification
from mixcheck.compare.selection.choice import name_model
from mixcheck.core.families import FAMILIES

# What a finding explains, and so stands for. A prior that the user chose is a cause of its own.
_SYMPTOMS: dict[Code, tuple[Code, ...]] = {
    Code.UNSUPPORTED_COMPONENT: (
        Code.WEAKLY_IDENTIFIED,
        Code.FAMILY_SENSITIVE,
        Code.PRIOR_SENSITIVE,
    ),
    Code.WEAKLY_IDENTIFIED: (Code.PRIOR_SENSITIVE,),
}
# Only the user can act on these, so their advice is the next step.
_USERS_CODES = (Code.NOT_CONVERGED, Code.LOCAL_OPTIMUM, Code.TIES, Code.ROUNDING, Code.DRAWS_DIFFER)
_USERS_CAUSES = ("draws", "pipeline", "equal", "outlier", "edge", "groups", "chosen", "constraint")
_CLEAR_STEP = 2.0  # in BIC


@dataclass(frozen=True)
class Step:
    """What to do next, and the model options of the one better check if there is one."""

    text: str
    options: dict[str, Any] | None = None


def settle(
    findings: Sequence[Finding],
    evidence: Evidence,
    asked: Specification,
    capped: bool,
    larger: Callable[[], Rival | None],
) -> tuple[tuple[Finding, ...], Step]:
    """`capped` says that the user limited the draws, and `larger` fits one component more."""
    merged = _merged(findings, evidence)
    advised = tuple(_offering_our_fit(each, evidence, merged) for each in merged)
    step = _better_check(merged, evidence, asked, capped, larger)
    return advised, step or Step(_what_to_report(advised, evidence))


def _offering_our_fit(finding: Finding, evidence: Evidence, findings: list[Finding]) -> Finding:
    """In place of the user's estimate, if nothing speaks against ours."""
    starts, of_estimate = evidence.starts, finding.cause in ("spike", "empty", "estimate", "saddle")
    if not of_estimate or not starts.at_mle or any(f.code == Code.DISAGREEMENT for f in findings):
        return finding
    offer = "Use the MLE shown here instead."
    if starts.unfinished or not starts.converged:
        offer = "The best fit found here is higher, but may not be the MLE either."
    return replace(finding, advice=f"{offer} {finding.advice}")


def _merged(findings: Sequence[Finding], evidence: Evidence) -> list[Finding]:
    kept = list(findings)
    causes = dict(_SYMPTOMS)
    if any(each.code == Code.MISFIT and _heaps_explain(each, evidence) for each in kept):
        causes[Code.TIES] = (Code.MISFIT,)
    for cause, symptoms in causes.items():
        explained = [each for each in kept if each.code in symptoms and each.cause != "chosen"]
        if any(each.code == cause for each in kept):
            codes = tuple(each.code for each in explained)
            kept = [
                replace(each, explains=codes) if each.code == cause else each
                for each in kept
                if each not in explained
            ]
    return kept


def _heaps_explain(misfit: Finding, evidence: Evidence) -> bool:
    heaps, strays, goodness = evidence.heaps, evidence.strays, evidence.goodness
    if misfit.cause == "strays" and strays:
        return any(strays.low <= heap.value <= strays.high for heap in heaps)
    if misfit.cause == "shape" and goodness:
        return any(heap.rows / evidence.n >= goodness.gap.largest for heap in heaps)
    return misfit.cause == "edge" and any(heap.end for heap in heaps)


def _better_check(
    findings: Sequence[Finding],
    evidence: Evidence,
    asked: Specification,
    capped: bool,
    larger: Callable[[], Rival | None],
) -> Step | None:
    codes, verdict = {each.code for each in findings}, verdict_of(findings)
    model, open_ = evidence.model, asked.anything_else()
    is_theirs = evidence.audit is not None or evidence.their_draws is not None
    needs_mending = is_theirs and (verdict == Verdict.REJECTED or Code.DRAWS_DIFFER in codes)
    has_outlier = any(each.cause == "outlier" for each in findings)  # another model would hide it
    if verdict == Verdict.TRUSTED or needs_mending or has_outlier:
        return None
    ours = {each.code for each in findings if each.cause != "draws"}
    uncapped = {"max_draws": None} if capped and Code.SAMPLER_UNRESOLVED in ours else {}
    by_bic = open_.options() | uncapped
    if uncapped and verdict == Verdict.INCONCLUSIVE and asked != open_:
        return Step("Check again without the cap on draws.", model.options() | uncapped)
    if has_zero_heap(evidence) and not model.fixed:
        return Step(
            "Give the zeros a share of their own, and let BIC choose the rest.",
            by_bic | {"point_mass": "zero"},
        )
    smaller = best_smaller(evidence)
    may_shrink = asked.n_components is not None and (model.fixed or Code.MISFIT not in codes)
    if smaller and smaller.model.family == model.family and may_shrink:
        text = f"Check K={smaller.model.n_components}, which BIC prefers."
        return Step(text, smaller.model.options() | uncapped)
    if asked != open_ and not model.fixed:
        if not evidence.starts.at_mle:
            return Step("Let BIC choose among the models that can be fitted.", by_bic)
        rivals = [*evidence.rivals, larger() if Code.MISFIT in codes else None]
        if better := [r for r in rivals if r and _would_win(r, evidence, open_)]:
            best = max(better, key=lambda each: each.bic_gain)
            text = (
                f"Let BIC choose the model: {name_model(best.model, len(evidence.names))} already "
                f"beats this one by {best.bic_gain:.1f}."
            )
            return Step(text, by_bic)
    return None


def _would_win(rival: Rival, evidence: Evidence, open_: Specification) -> bool:
    """Whether the choice by BIC would try this rival, and clearly prefer it."""
    model, gain = rival.model, rival.bic_gain
    if model.family.name not in FAMILIES or open_.family not in (None, model.family):
        return False
    if open_.shared and model.n_components == evidence.model.n_components:
        return False  # it has dropped what the choice would keep
    if model.shared != open_.shared:
        # A rival shares its degrees of freedom, but the choice charges for each component's.
        gain -= (model.n_components - 1) * math.log(evidence.n)
    return gain > _CLEAR_STEP


def _what_to_report(findings: Sequence[Finding], evidence: Evidence) -> str:
    """Where no other check would be better."""
    gravest = next(iter(findings), None)
    if gravest is None or gravest.verdict == Verdict.TRUSTED:
        return "Report the estimates with their intervals."
    needs_the_user = gravest.code in _USERS_CODES or gravest.cause in _USERS_CAUSES
    if gravest.verdict == Verdict.REJECTED or needs_the_user:
        return gravest.advice
    shares, k = evidence.shares, evidence.model.n_components
    if k == 1 and shares is not None and len(shares.labels) > 1:
        return "Report the point mass with its interval, and the findings beside it."
    if k == 1 or shares is None or len(shares.clusters) == 1:
        return "Use the fit to describe the data's shape; the data alone do not show groups."
    if len(shares.clusters) < k:
        return "Report the clusters' shares with their intervals, and not the single weights."
    if any(each.code == Code.UNSUPPORTED_COMPONENT for each in findings):
        return "Report the intervals shown, and say that the data do not show this many groups."
    return "Report the shares with the intervals shown, and the findings beside them."
