"""The one place that settles advice: findings with one cause, the next step, and what to report.

Following the next step always ends. It is either a smaller K of the same family, or a choice by
BIC that is known to beat this model. A check that BIC chose has no step but a point mass at zero.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mixcheck.compare.diagnostics.support import best_smaller
from mixcheck.compare.evidence.records import Evidence, Rival
from mixcheck.compare.findings import Code, Finding, Verdict, verdict_of
from mixcheck.compare.request import Wanted
from mixcheck.compare.selection.choice import name_model
from mixcheck.core.families import FAMILIES

# What a finding explains, and so stands for. A prior that the user chose is a cause of its own.
_SYMPTOMS = {
    Code.UNSUPPORTED_COMPONENT: (
        Code.WEAKLY_IDENTIFIED,
        Code.FAMILY_SENSITIVE,
        Code.PRIOR_SENSITIVE,
    ),
    Code.WEAKLY_IDENTIFIED: (Code.PRIOR_SENSITIVE,),
}
_CLEAR_STEP = 2.0  # in BIC
_ALLOWED_FOR = "The default intervals on the weights allow for this."
_APPROXIMATE = "Take the shares as approximate, and quantiles in the tails as rough."
_ADVICE = {
    (
        Code.DEGENERATE,
        "spike",
    ): "If the rows under the spike are real, they are a heap and no component.",
    (
        Code.DEGENERATE,
        "empty",
    ): "Make sure that the estimate has the data's units and order of columns.",
    (Code.DEGENERATE, "every start"): "Use fewer components.",
    (Code.NOT_CONVERGED, "flat"): "Use fewer components.",
    (
        Code.NOT_CONVERGED,
        "estimate",
    ): "In scikit-learn, lower tol and reg_covar, and raise max_iter.",
    (Code.LOCAL_OPTIMUM, "estimate"): "In scikit-learn, raise n_init.",
    (Code.LOCAL_OPTIMUM, "saddle"): "Start EM from components that differ.",
    (Code.LOCAL_OPTIMUM, "draws"): "Start your chains near the MLE shown here, and sample again.",
    (Code.NOT_CONVERGED, "variational"): (
        "For the maximum of the likelihood, use the MLE shown here, or GaussianMixture. Keep your "
        "fit only if you mean its priors."
    ),
    (Code.DEGENERATE, "switched off"): "Leave n_components out, to judge the other components.",
    (Code.MISFIT, "pipeline"): "Use the MLE shown here, or a wider covariance type.",
    (Code.SAMPLER_UNRESOLVED, "draws"): (
        "Run your chains for longer, from near the MLE shown here; against divergences, raise the "
        "target acceptance rate. Until then, report the intervals shown here."
    ),
    (Code.LABEL_SWITCHING, "draws"): (
        "Pass your draws through mixcheck.compare.relabel before you summarise a component."
    ),
    (Code.DRAWS_DIFFER, "moved"): (
        "Make sure that your priors suit the data's units, and that your model has these rows and "
        "this likelihood. If you mean the prior, say so beside the result."
    ),
    (Code.DRAWS_DIFFER, "sure"): (
        "Look for a tight prior, rows counted twice, a variational approximation, or chains that "
        "missed a mode. Otherwise report the intervals shown here."
    ),
    (Code.DRAWS_DIFFER, "vague"): (
        "Make sure that your model saw all of these rows, and that warm-up draws were left out."
    ),
    (
        Code.DISAGREEMENT,
        "",
    ): "Trust neither. This points to a fault in mixcheck or a limit of float64; please report it, with the data if you can.",
    (
        Code.ROUNDING,
        "stated",
    ): "Say how the values were rounded, with mixcheck.Observations(x, rounded_to=...) or --rounded-to.",
    (
        Code.ROUNDING,
        "bins",
    ): "Give the bins' edges, with mixcheck.Observations(lower=..., upper=...) or --lower and --upper.",
    (
        Code.UNSUPPORTED_COMPONENT,
        "",
    ): "Do not read the single weights as sizes of groups, unless you know from elsewhere that there are this many.",
    (
        Code.MISFIT,
        "groups",
    ): "A difference in weights would mislead, as it takes up the change in the component. Check each group on its own.",
    (Code.MISFIT, "strays"): "Such rows can bend a component. If they are errors, correct them.",
    (Code.MISFIT, ""): _APPROXIMATE,
    (
        Code.RIVAL_MODES,
        "",
    ): f"{_ALLOWED_FOR} Report each mode, as result.modes lists them: posterior means fall between them.",
    (
        Code.DEPENDENT_ROWS,
        "",
    ): f"{_ALLOWED_FOR} All other intervals take the rows as independent, and are too narrow.",
    (Code.DEPENDENT_ROWS, "order"): (
        f"{_ALLOWED_FOR} All other intervals take the rows as independent. If the order is only "
        "that of a sorted file, such as by age, shuffle the rows."
    ),
    (Code.FAMILY_SENSITIVE, ""): f"{_ALLOWED_FOR} Report them, and not the estimate alone.",
    (
        Code.WEAKLY_IDENTIFIED,
        "",
    ): "Report the default intervals, not the MLE and its standard errors. Read overlapping components as one group.",
    (Code.PRIOR_SENSITIVE, "chosen"): "Make sure that you mean the prior that you chose.",
    (
        Code.PRIOR_SENSITIVE,
        "",
    ): "The data say little here; only more rows or fewer components would help.",
    (
        Code.SEARCH_UNFINISHED,
        "",
    ): "Other seeds may end elsewhere. Fewer components, or a simpler covariance type, leave fewer maxima.",
    (
        Code.SAMPLER_UNRESOLVED,
        "",
    ): "The default intervals on the weights are widened to hold the likelihood's too. Take other posterior figures as rough.",
    (Code.NOT_CHECKED, "few values"): "Use a model for categories, or data measured more finely.",
    (
        Code.NOT_CHECKED,
        "partitioned",
    ): "The default intervals rest on the likelihood alone. For a posterior, check a random sample that fits in memory.",
    (Code.NOT_CHECKED, "goodness"): "Plot the fit.",
    (Code.NOT_CHECKED, ""): "This mostly comes of components that the data barely determine.",
    (
        Code.LABEL_SWITCHING,
        "",
    ): "Nothing to do. Labels are arbitrary, and all results follow the MLE's order.",
}


@dataclass(frozen=True)
class Step:
    """What to do next, and the model options of the one better check if there is one."""

    text: str
    options: dict[str, Any] | None = None


def settle(
    findings: Sequence[Finding],
    evidence: Evidence,
    wanted: Wanted,
    capped: bool,
    larger: Callable[[], Rival | None],
) -> tuple[tuple[Finding, ...], Step]:
    """`capped` says that the user limited the draws, and `larger` fits one component more."""
    merged = _merged(findings, evidence)
    advised = tuple(replace(each, advice=_advice(each, evidence, merged)) for each in merged)
    return advised, _better_check(merged, evidence, wanted, capped, larger) or Step(
        _what_to_report(advised, evidence)
    )


def _merged(findings: Sequence[Finding], evidence: Evidence) -> list[Finding]:
    kept = list(findings)
    by_heaps = any(each.code == Code.MISFIT and _heaps_explain(each, evidence) for each in kept)
    for cause, symptoms in (_SYMPTOMS | {Code.TIES: (Code.MISFIT,) * by_heaps}).items():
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


def _advice(finding: Finding, evidence: Evidence, findings: Sequence[Finding]) -> str:
    if finding.code == Code.TIES or (finding.cause == "every start" and evidence.heaps):
        return _for_heap(evidence)
    if finding.cause == "edge" and evidence.edge is not None:
        option = "truncated_below" if evidence.edge.end == "lower" else "truncated_above"
        return (
            "If rows beyond it could not have been recorded, the data are truncated: use "
            f"mixcheck.Observations(x, {option}={float(evidence.edge.value)!r}), with the true limit, or "
            f"--{option.replace('_', '-')}."
        )
    text = _ADVICE.get((finding.code, finding.cause)) or _ADVICE[finding.code, ""]
    if finding.cause not in ("spike", "empty", "estimate", "saddle"):
        return text
    starts = evidence.starts
    if not starts.at_mle or any(each.code == Code.DISAGREEMENT for each in findings):
        return text
    if starts.unfinished or not starts.converged:
        return f"The best fit found here is higher, but may not be the MLE either. {text}"
    return f"Use the MLE shown here instead. {text}"


def _zero_heap(evidence: Evidence) -> bool:
    one_column = len(evidence.names) == 1 and evidence.model.point_mass is None
    return one_column and any(heap.value == 0 for heap in evidence.heaps[:1])


def _for_heap(evidence: Evidence) -> str:
    heap = next((each for each in evidence.heaps[:3] if each.end), evidence.heaps[0])
    value = repr(float(heap.value)).removesuffix(".0")
    if _zero_heap(evidence):
        return 'If those are true zeros, give them a share of their own with point_mass="zero" (--point-mass zero). If they stand for values below a limit, they are censored.'
    if len(evidence.names) > 1:
        return "Find out why: a default, a limit, or a code for 'unknown'. A code should be a missing cell, as in mixcheck.Observations(x) with NaN."
    if heap.end == "upper":
        return f"If {value} is a cap, those rows are censored: use mixcheck.Observations(x, event=x < {value}), or write >{value} in a file."
    if heap.end == "lower":
        return f"If {value} is a detection limit, those rows are censored: use mixcheck.Observations(lower=np.where(x > {value}, x, -np.inf), upper=x), or write <{value} in a file."
    return "Find out why: a default, or a code for a rough reading. Give such rows the range that they stand for, with mixcheck.Observations(lower=..., upper=...)."


def _better_check(
    findings: Sequence[Finding],
    evidence: Evidence,
    wanted: Wanted,
    capped: bool,
    larger: Callable[[], Rival | None],
) -> Step | None:
    codes, model, open_ = {each.code for each in findings}, evidence.model, wanted.anything_else()
    if verdict_of(findings) == Verdict.TRUSTED or (
        (evidence.audit or evidence.their_draws) and verdict_of(findings) == Verdict.REJECTED
    ):
        return None
    ours = {each.code for each in findings if each.cause != "draws"}
    uncapped = {"max_draws": None} if capped and Code.SAMPLER_UNRESOLVED in ours else {}
    by_bic = open_.options() | uncapped
    if uncapped and verdict_of(findings) == Verdict.INCONCLUSIVE and wanted != open_:
        return Step("Check again without the cap on draws.", model.options() | uncapped)
    if _zero_heap(evidence) and not model.fixed:
        return Step(
            "Give the zeros a share of their own, and let BIC choose the rest.",
            by_bic | {"point_mass": "zero"},
        )
    smaller = best_smaller(evidence)
    if smaller and smaller.model.family == model.family and (wanted.n_components is not None):
        if model.fixed or Code.MISFIT not in codes:
            return Step(
                f"Check K={smaller.model.n_components}, which BIC prefers.",
                smaller.model.options() | uncapped,
            )
    if wanted != open_ and not model.fixed:
        if not evidence.starts.at_mle:
            return Step("Let BIC choose among the models that can be fitted.", by_bic)
        rivals = [*evidence.rivals, larger() if Code.MISFIT in codes else None]
        better = [
            r for r in rivals if r and r.bic_gain > _CLEAR_STEP and r.model.family.name in FAMILIES
        ]
        better = [
            r
            for r in better
            if open_.family in (None, r.model.family) and _gain_if_free(r, evidence) > _CLEAR_STEP
        ]
        if better:
            best = max(better, key=lambda each: each.bic_gain)
            text = f"Let BIC choose the model: {name_model(best.model, len(evidence.names))} already beats this one by {best.bic_gain:.1f}."
            return Step(text, by_bic)
    return None


def _gain_if_free(rival: Rival, evidence: Evidence) -> float:
    """A rival shares its degrees of freedom, but the choice by BIC charges for each component's."""
    freed = (rival.model.n_components - 1) * (len(rival.model.shared) > len(evidence.model.shared))
    return rival.bic_gain - freed * math.log(evidence.n)


def _what_to_report(findings: Sequence[Finding], evidence: Evidence) -> str:
    """Where no other check would be better."""
    gravest = next(iter(findings), None)
    if gravest is None or gravest.verdict == Verdict.TRUSTED:
        return "Report the estimates with their intervals."
    needs_the_user = gravest.code in (Code.TIES, Code.ROUNDING, Code.DRAWS_DIFFER) or gravest.cause in (
        "draws",
        "pipeline",
        "edge",
        "groups",
        "chosen",
    )
    if gravest.verdict == Verdict.REJECTED or needs_the_user:
        return gravest.advice
    shares, k = evidence.shares, evidence.model.n_components
    if k == 1 or shares is None or len(shares.clusters) == 1:
        return "Use the fit as a description of the data's shape, and not as a count of groups."
    if len(shares.clusters) < k:
        return "Report the clusters' shares with their intervals, and not the single weights."
    if any(each.code == Code.UNSUPPORTED_COMPONENT for each in findings):
        return "Report the intervals shown, and say that the data do not show this many groups."
    return "Report the shares with the intervals shown, and the findings beside them."
