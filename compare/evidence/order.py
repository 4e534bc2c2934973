"""What the order of the rows shows: serial dependence, or only how the file was sorted."""

import numpy as np
import pandas as pd

from mixcheck.compare.fitter import Solution
from mixcheck.core import thresholds
from mixcheck.core.arrays import Array
from mixcheck.core.data.observations import Observations


def long_run(series: Array, is_known: bool = False) -> Array:
    """Geyer's initial monotone estimate, by ArviZ, for each column whose dependence is clear."""
    from arviz_stats.base import array_stats

    series, effects = series - series.mean(axis=0), np.ones(series.shape[1])
    clear = (is_known | _is_clearly_dependent(series)) & (np.square(series).sum(axis=0) > 1e-24)
    if clear.any():
        standard = series[None, :, clear] / series[:, clear].std(axis=0)
        effects[clear] = len(series) / array_stats.ess(
            standard, chain_axis=0, draw_axis=1, method="mean"
        )
    return np.maximum(effects, 1)


def values_are_dependent(rows: Observations) -> bool:
    return bool(_is_clearly_dependent(_ranks(rows.values[:, :1]))[0])


def _is_clearly_dependent(series: Array) -> Array:
    """For each column of a centred series, at short lags or long ones."""
    squares = series * series
    totals, square_totals = np.cumsum(series, axis=0), np.cumsum(squares, axis=0)
    clear = np.zeros(series.shape[1], dtype=bool)
    for lag in 4 ** np.arange(int(np.log(max(len(series) / 20, 1)) / np.log(4)) + 1):
        # Each row times the sum of those before it, over the sd that independent rows would give.
        top = series[lag + 1 :] * (totals[lag:-1] - totals[: -lag - 1])
        bottom = squares[lag + 1 :] * (square_totals[lag:-1] - square_totals[: -lag - 1])
        spread = np.sqrt(np.maximum(bottom.sum(axis=0), 0))
        clear |= top.sum(axis=0) > thresholds.DEPENDENCE_Z * spread
    return clear


def is_sorted_by_value(rows: Observations) -> bool:
    """Whether some column rises or falls all the way, apart from a few fresh starts."""
    ends = np.where(np.isfinite(rows.lower), rows.lower, rows.upper)[:, None]
    steps = np.diff(rows.values if rows.n_columns > 1 else ends, axis=0)
    rises, falls = (steps > 0).sum(axis=0), (steps < 0).sum(axis=0)
    few = thresholds.SORTED_RESTARTS * max(len(rows.group_names), 1)
    return bool((np.minimum(rises, falls) <= np.minimum(few, np.maximum(rises, falls) / 8)).any())


def blocks_of_one_component(solution: Solution, rows: Observations) -> list[Array]:
    """Runs of rows, if about one for each component and group leaves them all pure.

    A few long regimes look the same, but their values also follow each other within the runs.
    """
    responsibility, blocks = solution.distribution().explain(rows)[1].T, []
    for group in np.unique(rows.column("group")):
        places = np.flatnonzero(rows.column("group") == group)
        own, values = responsibility[places], rows.values[places]
        # The values place the spare cut, where one component covers two classes.
        runs = _runs(np.hstack([own, 0.3 * _ranks(values)]), own.shape[1] + 1)
        ranks = np.vstack([_ranks(values[run]) for run in runs])
        follow = (ranks[1:] * ranks[:-1]).sum() > thresholds.SORTED_FOLLOWING * np.square(
            ranks
        ).sum()
        if not _are_pure(own, runs) or (follow and _is_clearly_dependent(ranks).any()):
            return []
        blocks += [places[run] for run in runs]
    return blocks


def _are_pure(responsibility: Array, runs: list[Array]) -> bool:
    """Whether they explain as much of the responsibilities' variance as the true labels would."""
    centered = responsibility - responsibility.mean(axis=0)
    counts = np.maximum(responsibility.sum(axis=0), 1e-9)
    by_label = counts @ np.square(responsibility.T @ centered / counts[:, None])
    by_run = sum(len(run) * np.square(centered[run].mean(axis=0)).sum() for run in runs)
    return bool(by_run >= thresholds.SORTED_PURITY * by_label.sum())


def _ranks(values: Array) -> Array:
    """From -1/2 to 1/2, and 0 for a missing cell."""
    return np.nan_to_num(pd.DataFrame(values).rank(pct=True).pipe(lambda r: r - r.mean()))


def _runs(values: Array, n_runs: int) -> list[Array]:
    runs = [np.arange(len(values))]
    for _ in range(n_runs - 1):
        gains, cuts = zip(*(_best_cut(values[run]) for run in runs), strict=True)
        at = int(np.argmax(gains))
        runs[at : at + 1] = [run for run in np.split(runs[at], [cuts[at]]) if len(run)]
    return runs


def _best_cut(values: Array) -> tuple[float, int]:
    """Binary segmentation: how far the best cut lowers the sum of squares, and its place."""
    if len(values) < 2:
        return 0.0, 0
    before = np.arange(1, len(values))
    sums = np.cumsum(values - values.mean(axis=0), axis=0)[:-1]
    gains = np.square(sums).sum(axis=1) / (before * (1 - before / len(values)))
    return float(gains.max()), int(gains.argmax()) + 1
