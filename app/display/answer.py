"""The answer in plain words: the shares, and what they and the verdict rest on."""

from collections.abc import Iterator

import numpy as np

from mixcheck.compare.diagnostics.checks import Check
from mixcheck.compare.evidence.clusters import hidden_distance
from mixcheck.compare.findings import Code, Verdict
from mixcheck.compare.intervals.summary import Summary
from mixcheck.core.wording import listed
from mixcheck.display import shares
from mixcheck.display.fits import ATOMS
from mixcheck.result import Result

MEANINGS = {
    Verdict.REJECTED: "Do not use {subject} as it stands.",
    Verdict.CAUTION: "Use {subject} only within the limits that the findings state.",
    Verdict.INCONCLUSIVE: "No fault was found, but the check could not be completed.",
    Verdict.TRUSTED: "No check found a fault in {subject} or its shares.",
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
    if "subject" in result.rows.roles and shares.has_shares(result):
        found.append("These are shares of rows, so a subject with more rows counts for more.")
    if is_unusable(result):
        return ["This fit is rejected, so do not report its figures.", *found]
    if result.verdict is Verdict.REJECTED:
        subject = str(judged(result)).capitalize()
        return [f"{subject} is rejected; the figures here are from our own fit.", *found]
    return found


def basis(result: Result) -> str:
    """What the intervals rest on."""
    return "The intervals" + result.intervals[0].note.removeprefix("They")


def main_checks(result: Result) -> list[Check]:
    """Those that a short answer names. It leaves out the failures that have findings."""
    names = ["maximum", "agreement", "sampling", "goodness", "dependence"]
    names += ["shapes"] * shares.has_shares(result)
    found = {each.message for each in result.findings}
    return [each for each in result.outcomes if each.name in names and each.detail not in found]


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
    if rows.truncated and result.mle is not None and result.n_components > 1:
        seen = [_with_interval(each, False) for each in result.recorded_shares]
        text.append(f"Among the recorded rows the weights are {listed(seen)}.")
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
        n = result.n * result.distribution.mixture.shares[0]
        n /= (result.measured.worst_design or ("", 1.0))[1]
        yield (
            "Groups that overlap would look the same: two of equal size could lie "
            f"{hidden_distance(n, len(result.names)):.1f} of their sds apart and go unseen."
        )
        return
    if len(shares.clusters_of(result)) == 1:
        which = f"the {k} components of the rest" if rest else f"the {k} components"
        yield (
            f"No clear valley separates {which}, so the data alone do not show groups. The "
            "weights are sizes of groups only if you know from elsewhere that there are such."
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
        yield "Within a cluster, the data alone do not show groups."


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
