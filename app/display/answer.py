"""The answer in plain words: the shares, and what they and the verdict rest on."""

from collections.abc import Iterator

import numpy as np

from mixcheck.compare.evidence.records import Shares
from mixcheck.compare.findings import Code, Finding, Verdict
from mixcheck.compare.intervals import robust
from mixcheck.compare.result import Result
from mixcheck.core import thresholds
from mixcheck.core.wording import counted, listed
from mixcheck.display import shares
from mixcheck.display.fits import POINT_MASS_CLAUSES
from mixcheck.display.grids import percentages
from mixcheck.display.shares import Share

MEANINGS = {
    Verdict.REJECTED: "Do not use {subject} as it stands.",
    Verdict.CAUTION: "Use {subject} only within the limits that the findings state.",
    Verdict.INCONCLUSIVE: "No fault was found, but the check could not be completed.",
    Verdict.TRUSTED: "Every check that applies has passed.",
}
HARMLESS = "Harmless. Our sampler swapped labels, and that is undone."
_MOST_SPELT_OUT = 3
# A cluster's share is solid if its interval is this narrow, and a weight's in it this much wider.
_SOLID, _WIDER = 0.2, 1.5


def judged(result: Result) -> str | None:
    """What was handed in to be judged, if anything."""
    if result.details.their_draws is not None:
        return "your posterior"
    return None if result.estimate is None else "your estimate"


def meaning(result: Result) -> str:
    subject = judged(result)
    text = MEANINGS[result.verdict].format(subject=subject or "this fit")
    return f"This judges {subject}. {text}" if subject and subject not in text else text


def is_aside(finding: Finding) -> bool:
    """Label switching in our own draws. In the user's, it changes what they may summarise."""
    return finding.verdict is Verdict.TRUSTED and finding.cause != "draws"


def is_unusable(result: Result) -> bool:
    """Whether our own fit is rejected, and not only one that was handed in."""
    disagrees = any(each.code == Code.DISAGREEMENT for each in result.findings)
    unsound = disagrees or not result.details.starts.converged or judged(result) is None
    return result.verdict is Verdict.REJECTED and unsound


def has_shares(result: Result) -> bool:
    several = result.n_components > 1 or result.request.model.point_mass is not None
    return result.mle is not None and several


def sentences(result: Result) -> list[str]:
    """What a reader should take away, the most important first."""
    if result.mle is None:
        return ["There are no shares to report, because every start collapsed."]
    found = [*_point_mass(result), *_clusters(result), *_groups(result)]
    if is_unusable(result):
        return ["This fit is rejected, so do not report its figures.", *found]
    if result.verdict is Verdict.REJECTED:
        subject = str(judged(result)).capitalize()
        return [f"{subject} is rejected; the figures here are from our own fit.", *found]
    return found


def basis(result: Result) -> str | None:
    """What the intervals rest on."""
    if not has_shares(result):
        return None
    note = shares.robust(result).note or robust.basis(robust.robust_intervals(result, 0.95))
    return f"The intervals{note.removeprefix('They')}" if note.startswith("They ") else note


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
            f"{reached}, and none found a higher one{' but for spikes' * starts.spike}",
            starts.at_mle > 0,
            {Code.DEGENERATE, Code.NOT_CONVERGED, Code.LOCAL_OPTIMUM, Code.SEARCH_UNFINISHED},
        ),
        (
            "NumPyro, with code of its own, confirms the maximum",
            not unchecked & {"", "optimiser"},
            {Code.DISAGREEMENT, Code.DEGENERATE, Code.NOT_CONVERGED, Code.LOCAL_OPTIMUM},
        ),
        (
            "our posterior's chains agree",
            details.sampling is not None and details.sampling.resolved,
            {Code.SAMPLER_UNRESOLVED, Code.RIVAL_MODES},
        ),
        (
            "the data do not contradict our fit's distribution",
            details.goodness is not None and not unchecked & {"", "goodness", "few values"},
            {Code.MISFIT, Code.TIES, Code.ROUNDING, Code.DEGENERATE},
        ),
        (
            "no other plausible shape moves a share far",
            has_shares(result) and _is_steady(details.shares),
            {Code.FAMILY_SENSITIVE},
        ),
    )
    return [text for text, ran, doubts in checks if ran and not codes & doubts]


def _is_steady(measured: Shares | None) -> bool:
    """Read from the rivals themselves, as a result of an earlier release has no finding on them."""
    if measured is None or not measured.rivals:
        return False
    plausible = (each for each in measured.rivals if each.plausible)
    return all(measured.moves(each)[0].max() <= thresholds.SHAPE_MOVE for each in plausible)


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
    label = "95% interval " if named and interval != "fixed" else ""
    return f"{value} ({label}{interval})"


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
        which = f"the {k} components of the rest" if rest else f"the {k} components"
        yield (
            f"No clear valley separates {which}. They only describe a shape, and their weights "
            "are no group sizes."
        )
        return
    found = shares.of_parts(result)
    text = f"The fit splits {subject} into {len(found)} clusters"
    if len(found) <= _MOST_SPELT_OUT:
        text += f", of {listed(_with_interval(each, each is found[0]) for each in found)}"
    yield f"{text}."
    joined = [each for each in found if len(each.components) > 1]
    singles = shares.of_components(result)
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
    elif len(result.groups) == 2 and has_shares(result):
        first, second = result.groups
        changes = shares.differences(result, 1)
        clear = [each for each in changes if each.lower > 0 or each.upper < 0]
        change = max(clear or changes, key=lambda each: (round(abs(each.mle), 9), each.mle))
        value, interval = percentages(*change[2:], signed=True)
        kind = result.request.model.point_mass
        whose = POINT_MASS_CLAUSES[kind] if kind and not change.components else f"of {change.label}"
        reading = "a clear difference" if clear else "which may be chance"
        yield (
            f"From {first} to {second}, the share {whose} differs by {value} points "
            f"(95% interval {interval}), {reading}."
        )
