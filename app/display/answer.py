"""The answer in plain words: the shares, and what they and the verdict rest on."""

from collections.abc import Iterator

import numpy as np

from mixcheck.compare.evidence.records import Shares
from mixcheck.compare.findings import Code, Verdict
from mixcheck.compare.intervals.summary import Summary
from mixcheck.core import thresholds
from mixcheck.core.wording import counted, listed
from mixcheck.display import shares
from mixcheck.display.fits import ATOMS
from mixcheck.result import Result

MEANINGS = {
    Verdict.REJECTED: "Do not use {subject} as it stands.",
    Verdict.CAUTION: "Use {subject} only within the limits that the findings state.",
    Verdict.INCONCLUSIVE: "No fault was found, but the check could not be completed.",
    Verdict.TRUSTED: "Every check that applies has passed.",
}
_MOST_SPELT_OUT = 3
# A cluster's share is solid if its interval is this narrow, and a weight's in it this much wider.
_SOLID, _WIDER = 0.2, 1.5


def judged(result: Result) -> str | None:
    """What was handed in to be judged, if anything."""
    if result.their_draws is not None:
        return "your posterior"
    return None if result.estimate is None else "your estimate"


def meaning(result: Result) -> str:
    subject = judged(result)
    text = MEANINGS[result.verdict].format(subject=subject or "this fit")
    return f"This judges {subject}. {text}" if subject and subject not in text else text


def is_unusable(result: Result) -> bool:
    """Whether our own fit is rejected, and not only one that was handed in."""
    disagrees = any(each.code == Code.DISAGREEMENT for each in result.findings)
    unsound = disagrees or not result.starts.converged or judged(result) is None
    return result.verdict is Verdict.REJECTED and unsound


def sentences(result: Result) -> list[str]:
    """What a reader should take away, the most important first."""
    if result.mle is None:
        return ["There are no shares to report, because every start collapsed."]
    found = [*_atoms(result), *_clusters(result), *_groups(result)]
    if is_unusable(result):
        return ["This fit is rejected, so do not report its figures.", *found]
    if result.verdict is Verdict.REJECTED:
        subject = str(judged(result)).capitalize()
        return [f"{subject} is rejected; the figures here are from our own fit.", *found]
    return found


def basis(result: Result) -> str:
    """What the intervals rest on."""
    return "The intervals" + result.intervals[0].note.removeprefix("They")


def passed_checks(result: Result) -> list[str]:
    """Only checks that left evidence of having run, and that no finding calls into doubt."""
    if result.mle is None:
        return []
    starts = result.starts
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
            result.sampling is not None and result.sampling.resolved,
            {Code.SAMPLER_UNRESOLVED, Code.RIVAL_MODES},
        ),
        (
            "the data do not contradict our fit's distribution",
            result.goodness is not None and not unchecked & {"", "goodness", "few values"},
            {Code.MISFIT, Code.TIES, Code.ROUNDING, Code.DEGENERATE},
        ),
        (
            "no other plausible shape moves a share far",
            shares.has_shares(result) and _is_steady(result.shares),
            {Code.FAMILY_SENSITIVE},
        ),
    )
    return [text for text, ran, doubts in checks if ran and not codes & doubts]


def _is_steady(measured: Shares | None) -> bool:
    """Read from the rivals themselves, as a result of an earlier release has no finding on them."""
    if measured is None or not measured.rivals:
        return False
    return all(measured.moves(r)[0].max() <= thresholds.SHAPE_MOVE for r in measured.plausible)


def observed(result: Result) -> str | None:
    """How the rows were observed, if they are not all exact."""
    rows = result.rows.counted()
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


def _with_interval(share: Summary, named: bool = True) -> str:
    value, interval = shares.cells(share)
    label = "95% interval " if named and interval != "fixed" else ""
    return f"{value} ({label}{interval})"


def _atoms(result: Result) -> Iterator[str]:
    for atom, share in zip(result.model.atoms, shares.of_role(result, "point mass"), strict=True):
        yield f"An estimated {_with_interval(share)} {ATOMS[atom].verb}."


def _clusters(result: Result) -> Iterator[str]:
    k, rest = result.n_components, bool(result.model.atoms)
    subject = "the rest" if rest else "the data"
    if k == 1:
        yield f"One component is fitted to {subject}{'' if rest else ', so there are no weights'}."
        return
    if len(shares.clusters_of(result)) == 1:
        which = f"the {k} components of the rest" if rest else f"the {k} components"
        yield (
            f"No clear valley separates {which}. They only describe a shape, and their weights "
            "are no group sizes."
        )
        return
    found = shares.of_role(result, shares.role_of_parts(result))
    text = f"The fit splits {subject} into {len(found)} clusters"
    if len(found) <= _MOST_SPELT_OUT:
        text += f", of {listed(_with_interval(each, each is found[0]) for each in found)}"
    yield f"{text}."
    joined = [each for each in found if len(each.quantity.components) > 1]
    singles = shares.of_role(result, "weight")
    if joined and all(
        each.width < min(_SOLID, max(singles[j].width for j in each.quantity.members) / _WIDER)
        for each in joined
    ):
        yield "The clusters' shares are solid, although the single weights within them are not."
    elif joined:
        yield "Within a cluster, weights only describe its shape, and are no group sizes."


def _groups(result: Result) -> Iterator[str]:
    if any(each.code == Code.MISFIT and each.cause == "groups" for each in result.findings):
        yield "The components differ between the groups, so a difference in shares would mislead."
    elif len(result.groups) == 2 and shares.has_shares(result):
        first, second = result.groups
        (changes,) = shares.differences(result, 2)
        clear = [each for each in changes if each.lower > 0 or each.upper < 0]
        change = max(clear or changes, key=lambda each: (round(abs(each.mle), 9), each.mle))
        value, interval = shares.cells(change, signed=True)
        whose = f"of {shares.label(result, change)}"
        if not change.quantity.components:
            whose = ATOMS[result.model.atoms[0]].clause
        reading = "a clear difference" if clear else "which may be chance"
        yield (
            f"From {first} to {second}, the share {whose} differs by {value} points "
            f"(95% interval {interval}), {reading}."
        )
