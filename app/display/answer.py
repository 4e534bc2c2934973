"""The answer in plain words: the shares, and what they and the verdict rest on."""

from collections.abc import Iterator

import numpy as np

from mixcheck.compare.findings import Code, Verdict
from mixcheck.compare.result import Result
from mixcheck.core.wording import counted, listed
from mixcheck.display import shares
from mixcheck.display.grids import percentages
from mixcheck.display.shares import Share

MEANINGS = {
    Verdict.REJECTED: "Do not use this fit as it stands.",
    Verdict.CAUTION: "The fit is a maximum of the likelihood, but the findings limit its use.",
    Verdict.INCONCLUSIVE: "No fault was found, but the check could not be completed.",
    Verdict.TRUSTED: "Every check that applies has passed.",
}
HARMLESS = "Harmless. The sampler swapped labels, and that is undone."
_MOST_SPELT_OUT = 3
# A cluster's share is solid if its interval is this narrow, and a weight's in it this much wider.
_SOLID, _WIDER = 0.2, 1.5


def meaning(result: Result) -> str:
    subject = "This judges your estimate. " * (result.estimate is not None)
    return subject + MEANINGS[result.verdict]


def has_shares(result: Result) -> bool:
    several = result.n_components > 1 or result.request.model.point_mass is not None
    return result.mle is not None and several


def sentences(result: Result) -> list[str]:
    """What a reader should take away, the most important first."""
    if result.mle is None:
        return ["There are no shares to report, because every start collapsed."]
    found = [*_point_mass(result), *_clusters(result), *_groups(result)]
    if result.verdict is Verdict.REJECTED and result.estimate is None:
        return ["This fit is rejected, so do not report its figures.", *found]
    if result.verdict is Verdict.REJECTED:
        return ["Your estimate is rejected. The figures here are those of our best fit.", *found]
    return found


def basis(result: Result) -> str | None:
    """What the intervals rest on."""
    note = shares.robust(result).note if has_shares(result) else ""
    return f"The intervals{note.removeprefix('They')}" if note.startswith("They ") else note or None


def passed_checks(result: Result) -> list[str]:
    """Only checks that left evidence of having run, and that no finding calls into doubt."""
    if result.mle is None:
        return []
    details, starts = result.details, result.details.starts
    codes = {code for each in result.findings for code in (each.code, *each.explains)}
    unchecked = {each.cause for each in result.findings if each.code == Code.NOT_CHECKED}
    reached = f"{starts.at_mle} of {counted(starts.total, 'start')} of EM reached this maximum"
    checks = (
        (
            f"{reached}, and none found a higher one",
            starts.at_mle > 0,
            {Code.DEGENERATE, Code.NOT_CONVERGED, Code.LOCAL_OPTIMUM, Code.SEARCH_UNFINISHED},
        ),
        (
            "NumPyro, with code of its own, confirms the maximum",
            not unchecked & {"", "optimiser"},
            {Code.DISAGREEMENT, Code.DEGENERATE, Code.NOT_CONVERGED, Code.LOCAL_OPTIMUM},
        ),
        (
            "the posterior's chains agree",
            details.sampling is not None and details.sampling.resolved,
            {Code.SAMPLER_UNRESOLVED, Code.RIVAL_MODES},
        ),
        (
            "the fit matches the data's distribution",
            details.goodness is not None and not unchecked & {"", "goodness", "few values"},
            {Code.MISFIT, Code.TIES, Code.ROUNDING, Code.DEGENERATE},
        ),
        (
            "no other plausible shape moves a share by over a standard error",
            has_shares(result) and details.shares is not None and bool(details.shares.rivals),
            {Code.FAMILY_SENSITIVE},
        ),
    )
    return [text for text, ran, doubts in checks if ran and not codes & doubts]


def observed(result: Result) -> str | None:
    """How the rows were observed, if they are not all exact."""
    rows = result.data.rows.counted()
    if len(rows.names) > 1:
        return None
    right, left = rows.upper == np.inf, rows.lower == -np.inf
    kinds = {
        "right-censored": right,
        "left-censored": left,
        "known only within an interval": (rows.lower < rows.upper) & ~right & ~left,
    }
    found = [
        f"{np.average(own, weights=rows.counts):.1%} are {kind}"
        for kind, own in kinds.items()
        if own.any()
    ]
    text = [f"Of the rows, {listed(found)}."] if found else []
    if rows.truncated:
        text.append("The data are truncated, so shares are of the whole population, seen or not.")
    return " ".join(text) or None


def notes(result: Result) -> list[str]:
    return [note for note in (observed(result), *result.notes) if note]


def _with_interval(share: Share, named: bool = True) -> str:
    value, interval = share.cells
    return f"{value} ({'95% interval ' * (named and interval != 'fixed')}{interval})"


def _point_mass(result: Result) -> Iterator[str]:
    for share in shares.of_point_mass(result)[:1]:
        what = "are exactly zero" if result.request.model.point_mass == "zero" else "never fail"
        yield f"An estimated {_with_interval(share)} {what}."


def _clusters(result: Result) -> Iterator[str]:
    k, rest = result.n_components, result.request.model.point_mass is not None
    subject = "the rest" if rest else "the data"
    if k == 1:
        yield f"One component is fitted to {subject}{'' if rest else ', so there are no weights'}."
        return
    if len(result.shares.clusters) == 1:
        yield (
            f"No clear valley separates the {k} components of {subject}. They only describe a "
            "shape, and their weights are no group sizes."
        )
        return
    found = shares.of_parts(result)
    text = f"The fit splits {subject} into {len(found)} clusters"
    if len(found) <= _MOST_SPELT_OUT:
        text += f", of {listed(_with_interval(each, each is found[0]) for each in found)}"
    yield f"{text}."
    joined, singles = (
        [each for each in found if len(each.components) > 1],
        shares.of_components(result),
    )
    if joined and all(
        each.width < min(_SOLID, max(singles[j].width for j in each.components) / _WIDER)
        for each in joined
    ):
        yield "The clusters' shares are solid, although the single weights within them are not."
    elif joined:
        yield "Within a cluster, weights only describe its shape, and are no group sizes."


def _groups(result: Result) -> Iterator[str]:
    if any(each.code == Code.MISFIT and each.cause == "groups" for each in result.findings):
        yield "The components differ between the groups, so a difference in shares would mislead."
    elif len(result.groups) == 2 and result.n_components > 1:
        first, second = result.groups
        changes = shares.differences(result, 1)
        clear = [each for each in changes if each.lower > 0 or each.upper < 0]
        change = max(clear or changes, key=lambda each: (round(abs(each.mle), 9), each.mle))
        value, interval = percentages(*change[2:], signed=True)
        reading = "a clear difference" if clear else "which may be chance"
        yield (
            f"From {first} to {second}, the share of {change.label} differs by {value} points "
            f"(95% interval {interval}), {reading}."
        )
