"""Does the model describe the rows as they were recorded?"""

from collections.abc import Iterator

import numpy as np

from mixcheck.compare import thresholds
from mixcheck.compare.evidence.records import Evidence, Rival
from mixcheck.compare.findings import Code, Finding, found
from mixcheck.core.families import FAMILIES
from mixcheck.core.wording import counted, figure, listed

_MOST_NAMED = 3


def ties(evidence: Evidence) -> Iterator[Finding]:
    if not evidence.heaps or not evidence.starts.at_mle:
        return
    largest, shown = evidence.heaps[0], evidence.heaps[:_MOST_NAMED]
    named = listed(
        f"{heap.rows:,.0f} rows at "
        f"{f'{evidence.names[heap.column]} = ' * (len(evidence.names) > 1)}{heap.value:.6g}"
        + ("" if heap.expected is None else f" (the fit expects {figure(heap.expected, 2)})")
        for heap in shown
    )
    more = (
        f", and {len(evidence.heaps) - len(shown)} more heaps"
        if len(evidence.heaps) > len(shown)
        else ""
    )
    message = f"Values are heaped beyond what rounding explains: {named}{more}."
    limit = None if largest.expected is None else thresholds.HEAP_TIMES_EXPECTED * largest.expected
    yield found(
        Code.TIES, largest.end, message, largest.rows, limit, [heap.component for heap in shown]
    )


def rounding(evidence: Evidence) -> Iterator[Finding]:
    grid = evidence.grid
    if grid is None or (grid.allowed_for and grid.is_even):
        return
    effect = "the exact likelihood collapses on that grid"
    if np.isfinite(grid.move):
        effect = (
            f"allowing for that moves {grid.quantity} by about {figure(grid.move, 2)} standard "
            "errors"
        )
    if grid.is_even:
        message = (
            "The values are taken as exact, but they are rounded to about "
            f"{figure(grid.step, 3)}, and {effect}."
        )
    else:
        message = (
            "The values look like the middles of uneven bins, whose edges cannot be known, and "
            f"{effect}."
        )
    yield found(
        Code.ROUNDING,
        "stated" if grid.is_even else "bins",
        message,
        grid.move,
        thresholds.ROUNDING_MOVE,
    )


def misfit(evidence: Evidence) -> Iterator[Finding]:
    """The first that applies. Family comes last, as any of the others can make one look better."""
    if evidence.goodness is None:
        return
    rules = (_groups, _covariance, _edge, _shape, _strays, _family)
    finding = next(filter(None, (rule(evidence) for rule in rules)), None)
    if finding is not None:
        yield finding
    elif not np.isfinite(evidence.goodness.gap.size):
        yield found(
            Code.NOT_CHECKED,
            "goodness",
            "Goodness of fit could not be checked: its statistic is undefined.",
        )
    elif evidence.fewest_values <= 3 * evidence.model.n_components:
        message = (
            f"Goodness of fit could not be checked: there are only {evidence.fewest_values:.0f} "
            "distinct values, which any such mixture can match."
        )
        yield found(
            Code.NOT_CHECKED,
            "few values",
            message,
            evidence.fewest_values,
            3 * evidence.model.n_components,
        )


def _groups(evidence: Evidence) -> Finding | None:
    shift = evidence.group_shift
    if (
        shift is None
        or shift.p_value > thresholds.GROUP_P_VALUE
        or shift.gain < thresholds.GROUP_MATTERS * evidence.n
    ):
        return None
    message = (
        f"The components are not the same in every group: component {shift.component + 1}'s "
        f"{shift.quantity} differs most, in group {shift.group} (likelihood-ratio test, "
        f"p {f'= {shift.p_value:.1g}' if shift.p_value > 1e-6 else '< 1e-6'})."
    )
    return found(
        Code.MISFIT, "groups", message, shift.p_value, thresholds.GROUP_P_VALUE, [shift.component]
    )


def _clearly_better(evidence: Evidence, same_family: bool, matters: float) -> Rival | None:
    """The rival with the same K whose BIC is lowest, if that is neither chance nor trifling."""
    better = [
        each
        for each in evidence.rivals
        if each.model.n_components == evidence.model.n_components
        and (each.model.family == evidence.model.family) == same_family
        and each.bic_gain >= thresholds.CLEAR_BIC
        and each.gain >= matters * evidence.n
    ]
    return max(
        better, key=lambda each: (each.model.family.name in FAMILIES, each.bic_gain), default=None
    )


def _covariance(evidence: Evidence) -> Finding | None:
    """Margins and distances barely see a wrong covariance type."""
    better = _clearly_better(evidence, True, thresholds.COVARIANCE_MATTERS)
    if better is None:
        return None
    message = (
        f"The components' covariances are not {evidence.model.covariance.name}: with "
        f"{better.model.covariance.name} covariance, BIC is lower by {better.bic_gain:.0f}."
    )
    return found(Code.MISFIT, "covariance", message, better.bic_gain, thresholds.CLEAR_BIC)


def _edge(evidence: Evidence) -> Finding | None:
    edge = evidence.edge
    if edge is None or edge.expected <= thresholds.EDGE_ROWS:
        return None
    message = (
        f"The data stop sharply at {edge.value:.6g}, while the fit expects "
        f"{figure(edge.expected, 2)} rows {'below' if edge.end == 'lower' else 'above'} it."
    )
    return found(Code.MISFIT, "edge", message, edge.expected, thresholds.EDGE_ROWS)


def _shape(evidence: Evidence) -> Finding | None:
    goodness = evidence.goodness
    if goodness is None or not goodness.misfits:
        return None
    gap, what = goodness.gap, "the rows' distances from their components"
    message = (
        "The mixture does not describe "
        f"{what if gap.column is None else evidence.names[gap.column]}: cumulative probabilities "
        f"are off by up to {gap.largest:.1%}, more than chance explains (Anderson-Darling, "
        "against data simulated from the fit)."
    )
    return found(Code.MISFIT, "shape", message, gap.size, goodness.chance_size)


def _strays(evidence: Evidence) -> Finding | None:
    strays = evidence.strays
    if strays is None or strays.surprise <= thresholds.STRAY_SURPRISE:
        return None
    place = (
        f"at {strays.low:.6g}"
        if strays.low == strays.high
        else f"from {strays.low:.6g} to {strays.high:.6g}"
    )
    message = (
        f"The mixture does not explain {counted(round(strays.rows), 'row')} with "
        f"{evidence.names[strays.column]} {place}, where it expects under a tenth as many."
    )
    return found(Code.MISFIT, "strays", message, strays.surprise, thresholds.STRAY_SURPRISE)


def _family(evidence: Evidence) -> Finding | None:
    better = _clearly_better(evidence, False, thresholds.FAMILY_MATTERS)
    if better is None:
        return None
    message = (
        f"The components' shape is not {evidence.model.family.title}: with "
        f"{better.model.family.title} components and the same K, BIC is lower by "
        f"{better.bic_gain:.0f}."
    )
    return found(Code.MISFIT, "family", message, better.bic_gain, thresholds.CLEAR_BIC)
