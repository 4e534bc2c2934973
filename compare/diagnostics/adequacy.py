"""Does the model describe the rows as they were recorded?"""

from collections.abc import Iterator

import numpy as np

from mixcheck.compare import thresholds
from mixcheck.compare.evidence.records import Evidence, Heap, Rival
from mixcheck.compare.findings import Code, Finding, found
from mixcheck.core.families import FAMILIES
from mixcheck.core.wording import counted, figure, listed

_MOST_NAMED = 3


def ties(evidence: Evidence) -> Iterator[Finding]:
    if not evidence.heaps or not evidence.starts.at_mle:
        return
    largest, shown = evidence.heaps[0], evidence.heaps[:_MOST_NAMED]
    named = listed(
        f"{heap.rows:,.0f} rows at {place_of(heap, evidence)}"
        + ("" if heap.expected is None else f" (the fit expects {figure(heap.expected, 2)})")
        for heap in shown
    )
    if n_more := len(evidence.heaps) - len(shown):
        named += f", and {n_more} more heaps"
    message = f"Values are heaped beyond what rounding explains: {named}."
    limit = None if largest.expected is None else thresholds.HEAP_TIMES_EXPECTED * largest.expected
    owners = [heap.component for heap in shown]
    yield found(Code.TIES, largest.end, message, largest.rows, limit, owners)


def place_of(heap: Heap, evidence: Evidence) -> str:
    """'4', or 'duration = 4' where there are several columns."""
    column = f"{evidence.names[heap.column]} = " if len(evidence.names) > 1 else ""
    return f"{column}{heap.value:.6g}"


def rounding(evidence: Evidence) -> Iterator[Finding]:
    grid = evidence.grid
    if grid is None or (grid.allowed_for and grid.is_even):
        return
    effect = "the exact likelihood collapses on that grid"
    if np.isfinite(grid.move):
        move = figure(grid.move, 2)
        effect = f"allowing for that moves {grid.quantity} by about {move} standard errors"
    cause = "bins"
    opening = "The values look like the middles of uneven bins, whose edges cannot be known"
    if grid.is_even:
        cause, step = "stated", figure(grid.step, 3)
        opening = f"The values are taken as exact, but they are rounded to about {step}"
    message = f"{opening}, and {effect}."
    yield found(Code.ROUNDING, cause, message, grid.move, thresholds.ROUNDING_MOVE)


def misfit(evidence: Evidence) -> Iterator[Finding]:
    """The first that applies. Family comes last, as any of the others can make one look better."""
    if evidence.goodness is None:
        return
    rules = (_outlier, _groups, _covariance, _edge, _shape, _strays, _family)
    finding = next(filter(None, (rule(evidence) for rule in rules)), None)
    n_values, too_few = evidence.fewest_values, 3 * evidence.model.n_components
    if finding is not None:
        yield finding
    elif not np.isfinite(evidence.goodness.gap.size):
        message = "Goodness of fit could not be checked: its statistic is undefined."
        yield found(Code.NOT_CHECKED, "goodness", message)
    elif n_values <= too_few:
        message = (
            f"Goodness of fit could not be checked: there are only {n_values:.0f} distinct "
            "values, which any such mixture can match."
        )
        yield found(Code.NOT_CHECKED, "few values", message, n_values, too_few)


def _outlier(evidence: Evidence) -> Finding | None:
    worst = min(evidence.gross, key=lambda each: each.expected, default=None)
    if worst is None or not worst.expected < thresholds.GROSS_EXPECTED:
        return None
    message = (
        f"The mixture bends towards a gross outlier in {evidence.names[worst.column]}, and still "
        f"does not explain it: {worst.named}."
    )
    return found(Code.MISFIT, "outlier", message, worst.expected, thresholds.GROSS_EXPECTED)


def _groups(evidence: Evidence) -> Finding | None:
    shift, limit = evidence.group_shift, thresholds.GROUP_P_VALUE
    if shift is None or shift.p_value > limit or shift.gain < thresholds.GROUP_MATTERS * evidence.n:
        return None
    p_value = f"p = {shift.p_value:.1g}" if shift.p_value > 1e-6 else "p < 1e-6"
    message = (
        f"The components are not the same in every group: component {shift.component + 1}'s "
        f"{shift.quantity} differs most, in group {shift.group} (likelihood-ratio test, {p_value})."
    )
    return found(Code.MISFIT, "groups", message, shift.p_value, limit, [shift.component])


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
    low, high = f"{strays.low:.6g}", f"{strays.high:.6g}"
    place = f"at {low}" if strays.low == strays.high else f"from {low} to {high}"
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
