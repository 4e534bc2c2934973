"""Does the model describe the rows as they were recorded?"""

from collections.abc import Iterator

import numpy as np

from mixcheck.compare.evidence.records import Evidence, Heap, Rival
from mixcheck.compare.findings import Code, Finding, found
from mixcheck.core import thresholds
from mixcheck.core.families import FAMILIES
from mixcheck.core.thresholds import CLEAR_BIC
from mixcheck.core.wording import MOST_NAMED, counted, figure, listed

_FOR_OUTLIERS = (
    "If such a value is an error or a code for 'missing', remove it and check again. If it is "
    "real, take the tails of this fit as rough."
)
_APPROXIMATE = "Take the shares as approximate, and quantiles in the tails as rough."


def ties(evidence: Evidence) -> Iterator[Finding]:
    if not evidence.heaps or not evidence.starts.at_mle:
        return
    largest, shown = evidence.heaps[0], evidence.heaps[:MOST_NAMED]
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
    yield found(
        Code.TIES, largest.end, message, advice_on_heaps(evidence), largest.rows, limit, owners
    )


def has_zero_heap(evidence: Evidence) -> bool:
    one_column = len(evidence.names) == 1 and evidence.model.point_mass is None
    return one_column and any(heap.value == 0 for heap in evidence.heaps[:1])


def advice_on_heaps(evidence: Evidence) -> str:
    heap = next((each for each in evidence.heaps[:3] if each.end), evidence.heaps[0])
    value = repr(float(heap.value)).removesuffix(".0")
    if any(g.column == heap.column and not g.low <= heap.value <= g.high for g in evidence.gross):
        return _FOR_OUTLIERS
    if has_zero_heap(evidence):
        return (
            'If those are true zeros, give them a share of their own with point_mass="zero" '
            "(--point-mass zero). If they stand for values below a limit, they are censored."
        )
    if len(evidence.names) > 1:
        return (
            "Find out why: a default, a limit, or a code for 'unknown'. A code should be a "
            "missing cell, as in mixcheck.Observations(x) with NaN."
        )
    if heap.end == "upper":
        return (
            f"If {value} is a cap, those rows are censored: use mixcheck.Observations(x, event=x "
            f"< {value}), or write >{value} in a file."
        )
    if heap.end == "lower":
        return (
            f"If {value} is a detection limit, those rows are censored: use "
            f"mixcheck.Observations(lower=np.where(x > {value}, x, -np.inf), upper=x), or write "
            f"<{value} in a file."
        )
    return (
        "Find out why: a default, or a code for a rough reading. Give such rows the range that "
        "they stand for, with mixcheck.Observations(lower=..., upper=...)."
    )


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
    advice = (
        "Give the bins' edges, with mixcheck.Observations(lower=..., upper=...) or --lower and "
        "--upper."
    )
    if grid.is_even:
        cause, step = "stated", figure(grid.step, 3)
        opening = f"The values are taken as exact, but they are rounded to about {step}"
        advice = (
            "Say how the values were rounded, with mixcheck.Observations(x, rounded_to=...) or "
            "--rounded-to."
        )
    message = f"{opening}, and {effect}."
    yield found(Code.ROUNDING, cause, message, advice, grid.move, thresholds.NOTABLE_MOVE)


def misfit(evidence: Evidence) -> Iterator[Finding]:
    """The first that applies. Family comes last, as any of the others can make one look better."""
    if evidence.goodness is None:
        return
    rules = (_outlier, _groups, _covariance, _edge, _shape, _strays, _family)
    finding = next(filter(None, (rule(evidence) for rule in rules)), None)
    n_values, too_few = (
        evidence.fewest_values,
        thresholds.ROWS_FOR_A_PARAMETER * evidence.model.n_components,
    )
    if finding is not None:
        yield finding
    elif not np.isfinite(evidence.goodness.gap.size):
        message = "Goodness of fit could not be checked: its statistic is undefined."
        yield found(Code.NOT_CHECKED, "goodness", message, "Plot the fit.")
    elif n_values <= too_few:
        message = (
            f"Goodness of fit could not be checked: there are only {n_values:.0f} distinct "
            "values, which any such mixture can match."
        )
        advice = "Use a model for categories, or data measured more finely."
        yield found(Code.NOT_CHECKED, "few values", message, advice, n_values, too_few)


def _outlier(evidence: Evidence) -> Finding | None:
    worst = min(evidence.gross, key=lambda each: each.expected, default=None)
    if worst is None or not worst.expected < (limit := thresholds.GROSS_EXPECTED):
        return None
    message = (
        f"The mixture bends towards a gross outlier in {evidence.names[worst.column]}, and still "
        f"does not explain it: {worst.named}."
    )
    return found(Code.MISFIT, "outlier", message, _FOR_OUTLIERS, worst.expected, limit)


def _groups(evidence: Evidence) -> Finding | None:
    shift, limit = evidence.group_shift, thresholds.GROUP_P_VALUE
    if shift is None or shift.p_value > limit or shift.gain < thresholds.GAIN_MATTERS * evidence.n:
        return None
    p_value = f"p = {shift.p_value:.1g}" if shift.p_value > 1e-6 else "p < 1e-6"
    message = (
        f"The components are not the same in every group: component {shift.component + 1}'s "
        f"{shift.quantity} differs most, in group {shift.group} (likelihood-ratio test, {p_value})."
    )
    advice = (
        "A difference in weights would mislead, as it takes up the change in the component. "
        "Check each group on its own."
    )
    return found(Code.MISFIT, "groups", message, advice, shift.p_value, limit, [shift.component])


def _clearly_better(evidence: Evidence, same_family: bool, matters: float) -> Rival | None:
    """The rival with the same K whose BIC is lowest, if that is neither chance nor trifling."""
    better = [
        each
        for each in evidence.rivals
        if each.model.n_components == evidence.model.n_components
        and (each.model.family == evidence.model.family) == same_family
        and each.bic_gain >= CLEAR_BIC
        and each.gain >= matters * evidence.n
    ]
    return max(
        better, key=lambda each: (each.model.family.name in FAMILIES, each.bic_gain), default=None
    )


def _covariance(evidence: Evidence) -> Finding | None:
    """Margins and distances barely see a wrong covariance type."""
    better = _clearly_better(evidence, True, thresholds.COVARIANCE_MATTERS)
    if better is None or (evidence.audit and evidence.audit.own_bic_loss > CLEAR_BIC):
        return None  # the latter is the same fault, found in an estimate
    if better.model.covariance == evidence.model.covariance:
        message = (
            "The data contradict the parameters that are fixed or shared: with those free, BIC is "
            f"lower by {better.bic_gain:.0f}."
        )
        advice = "Make sure that the constraint holds for these rows, or check without it."
        return found(Code.MISFIT, "constraint", message, advice, better.bic_gain, CLEAR_BIC)
    message = (
        f"The components' covariances are not {evidence.model.covariance.name}: with "
        f"{better.model.covariance.name} covariance, BIC is lower by {better.bic_gain:.0f}."
    )
    return found(Code.MISFIT, "covariance", message, _APPROXIMATE, better.bic_gain, CLEAR_BIC)


def _edge(evidence: Evidence) -> Finding | None:
    edge = evidence.edge
    if edge is None or edge.expected <= thresholds.EDGE_ROWS:
        return None
    side = "below" if edge.end == "lower" else "above"
    message = (
        f"The data stop sharply at {edge.value:.6g}, while the fit expects "
        f"{figure(edge.expected, 2)} rows {side} it."
    )
    advice = (
        "If rows beyond it could not have been recorded, the data are truncated: use "
        f"mixcheck.Observations(x, truncated_{side}={float(edge.value)!r}), with the true limit, "
        f"or --truncated-{side}."
    )
    return found(Code.MISFIT, "edge", message, advice, edge.expected, thresholds.EDGE_ROWS)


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
    return found(Code.MISFIT, "shape", message, _APPROXIMATE, gap.size, goodness.chance_size)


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
    advice = "Such rows can bend a component. If they are errors, correct them."
    return found(Code.MISFIT, "strays", message, advice, strays.surprise, thresholds.STRAY_SURPRISE)


def _family(evidence: Evidence) -> Finding | None:
    better = _clearly_better(evidence, False, thresholds.GAIN_MATTERS)
    if better is None:
        return None
    message = (
        f"The components' shape is not {evidence.model.family.title}: with "
        f"{better.model.family.title} components and the same K, BIC is lower by "
        f"{better.bic_gain:.0f}."
    )
    return found(Code.MISFIT, "family", message, _APPROXIMATE, better.bic_gain, CLEAR_BIC)
