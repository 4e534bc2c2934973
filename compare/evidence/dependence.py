"""How much dependence among the rows, or sampling weights, add to each share's variance.

An estimate is, to first order, a sum of each row's influence on it. Its variance follows from how
those influences are related: in the rows' order, or within subjects.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mixcheck.compare import thresholds
from mixcheck.compare.fitter import Fitted
from mixcheck.core.arrays import Array
from mixcheck.core.data.observations import Observations
from mixcheck.core.data.strata import placed_strata
from mixcheck.core.mixture import Mixture
from mixcheck.em.information import row_scores
from mixcheck.em.problem import Problem

_FEWEST_ROWS = 40
_MOST_ROWS = 50_000
_MOST_VALUES = 10**7
_STRETCHES = 20
_PURE = 0.85  # of the variance that the true labels would explain


class Design(NamedTuple):
    effects: Array  # at least one, so that no interval is ever narrowed
    dfs: Array
    cause: str = ""  # "order", "subjects" or "weights"
    is_sorted: bool = False


def design_effects(fitted: Fitted, shares: Callable[[Mixture], Array]) -> Design:
    """For each entry of `shares`, a function of a mixture."""
    shape, source = shares(fitted.mle.mixture).shape, fitted.source
    rows = source.weighted if source.given is None else source.given
    effects: Array = np.ones(shape).ravel()
    dfs, cause, is_sorted = effects * np.inf, "", False
    if rows is None or not fitted.layout.n_shares:
        return Design(effects.reshape(shape), dfs.reshape(shape))
    errors, rows = fitted.errors, rows.counted()
    along = errors.steps.T @ np.nan_to_num(errors.changes(shares)).reshape(len(errors.steps), -1)
    sampled, most = source.weight_type == "sampling", min(_MOST_ROWS, _MOST_VALUES // len(effects))

    def influence(chosen: Observations) -> Array:
        return _influence(fitted, chosen, along) * (chosen.counts[:, None] if sampled else 1)

    if "subject" in rows.roles:
        effects, dfs, cause = *_within_subjects(fitted, rows, along), "subjects"
    elif sampled:
        some = rows.take(slice(None, None, -(-len(rows) // most)))
        squares = np.square(influence(some))
        effects, cause = _ratio(squares.sum(axis=0), (1 / some.counts) @ squares), "weights"
    ordered = "subject" not in rows.roles and (
        sampled or rows.weights is None or (rows.weights == 1).all()
    )
    if ordered and source.given is not None and len(rows) >= _FEWEST_ROWS:
        in_order, lengths, is_sorted = _in_order(fitted, rows, most, influence)
        if in_order.max() > 1:
            effects, dfs, cause = np.maximum(effects, 1) * in_order, lengths, "order"
    effects = np.maximum(effects, 1).reshape(shape)
    return Design(effects, dfs.reshape(shape), cause if effects.max() > 1.02 else "", is_sorted)


def _influence(fitted: Fitted, rows: Observations, along: Array) -> Array:
    """(n, Q): how far one more row like each would move each share."""
    problem, vector = Problem(fitted.layout, fitted.rows), fitted.layout.pack(fitted.mle.mixture)
    found = np.zeros((len(rows), along.shape[1]))
    for stratum, places in placed_strata(rows, fitted.data.scaling, fitted.model.point_mass):
        scores = np.nan_to_num(row_scores(problem, vector, stratum, along))
        found[places] += -scores if stratum.kind.window else scores
    return found


def _ratio(top: Array, bottom: Array) -> Array:
    """One for a share that is constant, whose influences are all rounding error."""
    return np.where(bottom > 1e-24, top / np.maximum(bottom, 1e-300), 1)


def _within_subjects(fitted: Fitted, rows: Observations, along: Array) -> tuple[Array, Array]:
    """The cluster-robust variance over the usual one, and its degrees of freedom."""
    subjects = np.unique(rows.column("subject"), return_inverse=True)[1]
    sums, usual = np.zeros((2, subjects.max() + 1, along.shape[1]))
    for piece in (slice(at, at + _MOST_ROWS) for at in range(0, len(rows), _MOST_ROWS)):
        own = _influence(fitted, rows.take(piece), along)
        np.add.at(sums, subjects[piece], own * rows.counts[piece, None])
        np.add.at(usual, subjects[piece], own * own * rows.counts[piece, None])
    # Subjects that bear on a share count towards it, each by how much.
    n_subjects = np.maximum(
        np.minimum(3 * _ratio(usual.sum(axis=0) ** 2, np.square(usual).sum(axis=0)), len(sums)), 2
    )
    effects = _ratio(np.square(sums).sum(axis=0), usual.sum(axis=0)) * n_subjects / (n_subjects - 1)
    return effects, np.where(effects > 1, n_subjects - 1, np.inf)


def _in_order(
    fitted: Fitted, rows: Observations, most: int, influence: Callable[[Observations], Array]
) -> tuple[Array, Array, bool]:
    """The long-run variance over the usual one, its degrees of freedom, and if it is sorted."""
    stride = -(-len(rows) // most)
    spread = rows.take(slice(None, None, stride))
    series = influence(spread)
    effects = _long_run(series)
    if effects.max() > 1 and _is_sorted_by_value(spread):
        return np.ones_like(effects), np.full_like(effects, np.inf), True
    blocks = _blocks_of_one_component(fitted, spread) if effects.max() > 1 else []
    if blocks:
        effects = _long_run(np.vstack([series[own] - series[own].mean(axis=0) for own in blocks]))
    effects = 1 + stride * (effects - 1)
    if stride > 1 and not blocks:  # thinning hides a short memory, which whole stretches show
        firsts = np.linspace(0, len(rows) - most // _STRETCHES, _STRETCHES).astype(int)
        stretches = influence(rows.take((firsts[:, None] + np.arange(most // _STRETCHES)).ravel()))
        effects = np.maximum(effects, _long_run(stretches))
    return (
        effects,
        np.where(effects > 1, np.maximum(len(rows) / effects / 2, 2), np.inf),
        bool(blocks),
    )


def _long_run(series: Array) -> Array:
    """Geyer's initial monotone estimate, by ArviZ, for each column whose dependence is clear."""
    from arviz_stats.base import array_stats

    series, effects = series - series.mean(axis=0), np.ones(series.shape[1])
    squares = series * series
    totals, square_totals = np.cumsum(series, axis=0), np.cumsum(squares, axis=0)
    clear = np.zeros(series.shape[1], dtype=bool)
    for lag in 4 ** np.arange(int(np.log(max(len(series) / 20, 1)) / np.log(4)) + 1):
        # Each row times the sum of those before it, over the sd that independent rows would give.
        top = (series[lag + 1 :] * (totals[lag:-1] - totals[: -lag - 1])).sum(axis=0)
        bottom = (squares[lag + 1 :] * (square_totals[lag:-1] - square_totals[: -lag - 1])).sum(
            axis=0
        )
        clear |= top > thresholds.DEPENDENCE_Z * np.sqrt(np.maximum(bottom, 0))
    clear &= squares.sum(axis=0) > 1e-24
    if clear.any():
        standard = series[None, :, clear] / series[:, clear].std(axis=0)
        effects[clear] = len(series) / array_stats.ess(
            standard, chain_axis=0, draw_axis=1, method="mean"
        )
    return np.maximum(effects, 1)


def _is_sorted_by_value(rows: Observations) -> bool:
    """Whether some column rises or falls all the way, apart from a few fresh starts."""
    ends = np.where(np.isfinite(rows.lower), rows.lower, rows.upper)[:, None]
    steps = np.diff(rows.values if rows.n_columns > 1 else ends, axis=0)
    rises, falls = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
    few = 6 * max(len(rows.group_names), 1)
    return bool((np.minimum(rises, falls) <= np.minimum(few, np.maximum(rises, falls) / 8)).any())


def _blocks_of_one_component(fitted: Fitted, rows: Observations) -> list[Array]:
    """Runs of rows, if about one for each component and group leaves them all pure."""
    responsibility, blocks = fitted.distribution().explain(rows)[1].T, []
    for group in np.unique(rows.column("group")):
        places = np.flatnonzero(rows.column("group") == group)
        own = responsibility[places]
        counts = np.maximum(own.sum(axis=0), 1e-9)
        by_label = counts @ np.square(own.T @ own / counts[:, None] - own.mean(axis=0))
        runs = [np.arange(len(own))]
        for _ in range(own.shape[1]):
            gains, cuts = zip(*(_best_cut(own[run]) for run in runs), strict=True)
            at = int(np.argmax(gains))
            runs[at : at + 1] = [run for run in np.split(runs[at], [cuts[at]]) if len(run)]
        # Pure runs explain as much of the responsibilities' variance as the true labels would.
        explained = sum(
            len(run) * np.square(own[run].mean(axis=0) - own.mean(axis=0)).sum() for run in runs
        )
        if explained < _PURE * by_label.sum():
            return []
        blocks += [places[run] for run in runs]
    return blocks


def _best_cut(values: Array) -> tuple[float, int]:
    """Binary segmentation: how far the best cut lowers the sum of squares, and its place."""
    if len(values) < 2:
        return 0.0, 0
    before = np.arange(1, len(values))
    sums = np.cumsum(values - values.mean(axis=0), axis=0)[:-1]
    gains = np.square(sums).sum(axis=1) / (before * (1 - before / len(values)))
    return float(gains.max()), int(gains.argmax()) + 1
