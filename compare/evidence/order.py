"""What the order of the rows shows: serial dependence, or only how the file was sorted."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mixcheck.compare.evidence.clusters import clusters_of, membership_matrix
from mixcheck.compare.fitter import Solution
from mixcheck.core import thresholds
from mixcheck.core.arrays import Array, evenly, mid_ranks
from mixcheck.core.data.observations import WINDOW, Observations
from mixcheck.core.lazy import pd

MOST_ROWS = 50_000
_STRETCHES = 20


class Order(NamedTuple):
    dependent: Observations | None = None  # the rows in their order, if neighbours are alike
    blocks: Array | None = None  # each one's group or sorted part; parts may differ at will
    untested: str = ""  # why the order was not examined, or not wholly
    is_sorted: bool = False


def examine_order(solution: Solution) -> Order:
    """Unless the rows are known to be in time order, the way a file was sorted does not count."""
    source = solution.source
    if source.given is None:
        return Order(untested="the rows are partitioned")
    if source.ordered is False:
        return Order(untested="it is known to mean nothing")
    rows = source.given.counted()
    dates = _dates(rows.index)
    rows = rows if dates is None else rows.take(np.argsort(dates, kind="stable"))
    if len(starts_of_units(rows)) < thresholds.ORDER_ROWS:
        units = "subjects" if "subject" in rows.roles else "rows"
        return Order(untested=f"there are under {thresholds.ORDER_ROWS} {units}")
    if not _is_dependent(solution, rows, rows.groups):
        return Order()
    if source.ordered or dates is not None:
        return Order(rows, rows.groups)
    return _unless_sorted(solution, rows)


def _unless_sorted(solution: Solution, rows: Observations) -> Order:
    """What is left within the parts of a sorted file is still dependence."""
    ends = np.where(np.isfinite(rows.lower), rows.lower, rows.upper)
    restarts = thresholds.SORTED_RESTARTS * max(len(rows.group_names), 1)
    values = rows.values.T if rows.n_columns > 1 else np.array([ends, rows.upper])
    if any(_is_sorted(each, restarts) for each in values):
        return Order(untested="they seem sorted by value", is_sorted=True)
    # Censoring is an outcome, as a value is. But a series may well end in a few open spells.
    sides = (rows.upper == np.inf) * 1.0 - (rows.lower == -np.inf)
    if _is_sorted(sides, restarts) and (sides != np.median(sides)).sum() > restarts:
        return Order(untested="they seem sorted by censoring", is_sorted=True)
    blocks, causes = rows.groups, []
    given = {
        "weight": rows.counts,
        **{role.replace("_", " "): np.nan_to_num(rows.column(role)) for role in WINDOW},
    }
    for name, column in given.items():
        if _is_sorted(column, restarts):
            blocks, causes = _within(blocks, np.cumsum(np.diff(column, prepend=0) != 0)), [name]
    is_used_up = blocks.max() * thresholds.ORDER_ROWS > len(rows) and bool(causes)
    if causes and not is_used_up:
        parts = (each[blocks == part] for each in values for part in np.unique(blocks))
        is_used_up = any(_is_sorted(each, restarts) for each in parts)
    is_dependent = not is_used_up and _is_dependent(solution, rows, blocks)
    if is_dependent and (runs := _one_run_each(solution, rows, blocks)) is not None:
        blocks, causes = _within(blocks, runs), [*causes, "component"]
        is_dependent = _is_dependent(solution, rows, blocks)
    untested = f"they seem sorted by {' and '.join(causes)}" if causes else ""
    return Order(rows if is_dependent else None, blocks, untested, bool(causes))


def starts_of_units(rows: Observations) -> Array:
    """Where each row starts, or each run of one subject's rows, which are known to be alike."""
    if "subject" not in rows.roles:
        return np.arange(len(rows))
    return np.flatnonzero(np.diff(rows.column("subject"), prepend=-1))


def _dates(index: pd.Index | None) -> Array | None:
    """The ranks of an index's dates, if it holds several."""
    kinds = ("datetime64", "datetime", "date", "period")
    levels = () if index is None else map(index.get_level_values, range(index.nlevels))
    dates = next((each for each in levels if each.inferred_type in kinds), None)
    return None if dates is None or dates.nunique() < 2 else pd.factorize(dates, sort=True)[0]


def _within(blocks: Array, parts: Array) -> Array:
    return np.unique(blocks * (parts.max() + 1) + parts, return_inverse=True)[1]


def _is_sorted(column: Array, restarts: int) -> bool:
    """Whether it rises or falls all the way, apart from a few fresh starts."""
    seen = column[~np.isnan(column)]
    fewer, more = sorted([(seen[1:] > seen[:-1]).sum(), (seen[1:] < seen[:-1]).sum()])
    return bool(len(seen) >= thresholds.ORDER_ROWS and more and fewer <= min(restarts, more / 8))


def _is_dependent(solution: Solution, rows: Observations, blocks: Array) -> bool:
    """Whether neighbours are alike in a value, in its distance from the middle, or in their label.

    Of very many rows it takes stretches, since thinning would hide a short memory.
    """
    places = np.arange(min(len(rows), MOST_ROWS))
    if len(rows) > MOST_ROWS:
        firsts = np.linspace(0, len(rows) - MOST_ROWS // _STRETCHES, _STRETCHES).astype(int)
        places = (firsts[:, None] + np.arange(MOST_ROWS // _STRETCHES)).ravel()
    rows = rows.take(places)
    ranks, parts = _shares_below(rows.values) - 0.5, blocks[places]
    series = np.hstack([ranks, np.abs(ranks), solution.distribution().explain(rows)[1][1:].T])
    for column in series.T:
        seen = ~np.isnan(column)
        totals, counts = (np.bincount(parts, np.where(seen, each, 0)) for each in (column, 1))
        column[:] = np.where(seen, column - (totals / np.maximum(counts, 1))[parts], 0).round(9)
    return bool(_is_clearly_dependent(np.add.reduceat(series, starts_of_units(rows))).any())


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


def _one_run_each(solution: Solution, rows: Observations, blocks: Array) -> Array | None:
    """Each row's run, if in every block each component, or else each cluster, has just one."""
    some = np.arange(len(rows))[evenly(len(rows), MOST_ROWS)]
    labels = solution.distribution().explain(rows.take(some))[1].T
    k = solution.model.n_components
    clusters = np.hstack([labels[:, :k] @ membership_matrix(clusters_of(solution)), labels[:, k:]])
    for each in (each for each in (labels, clusters) if each.shape[1] > 1):
        found = np.zeros(len(some), dtype=int)
        for block in np.unique(blocks[some]):
            places = np.flatnonzero(blocks[some] == block)
            if (runs := _sorted_runs(each[places], rows.values[some[places]])) is None:
                break
            found[places] = runs
        else:
            if found.any():
                return found[np.searchsorted(some, np.arange(len(rows)), side="right") - 1]
    return None


def _sorted_runs(responsibility: Array, values: Array) -> Array | None:
    """Each row's run, if no label returns and all runs are pure.

    One long regime for each looks the same, unless the values follow each other within it.
    """
    # The values place a spare cut, where one component covers two classes.
    runs = _runs(np.hstack([responsibility, 0.3 * _ranks(values)]), responsibility.shape[1] + 1)
    owners = np.array([responsibility[run].sum(axis=0).argmax() for run in runs])
    numbers = np.cumsum(np.diff(owners, prepend=owners[0]) != 0)
    ranks = np.vstack([_ranks(values[run]) for run in runs])
    follow = (ranks[1:] * ranks[:-1]).sum() > thresholds.SORTED_FOLLOWING * np.square(ranks).sum()
    strays = np.vstack([responsibility[run] - responsibility[run].mean(axis=0) for run in runs])
    returns = numbers[-1] >= len(set(owners)) or _is_clearly_dependent(strays.round(3)).any()
    if (
        returns
        or not _are_pure(responsibility, runs)
        or (follow and _is_clearly_dependent(ranks).any())
    ):
        return None
    return np.repeat(numbers, list(map(len, runs)))


def _are_pure(responsibility: Array, runs: list[Array]) -> bool:
    """Whether they explain as much of the responsibilities' variance as the true labels would."""
    centered = responsibility - responsibility.mean(axis=0)
    counts = np.maximum(responsibility.sum(axis=0), 1e-9)
    by_label = counts @ np.square(responsibility.T @ centered / counts[:, None])
    by_run = sum(len(run) * np.square(centered[run].mean(axis=0)).sum() for run in runs)
    return bool(by_run >= thresholds.SORTED_PURITY * by_label.sum())


def _ranks(values: Array) -> Array:
    """From -1/2 to 1/2, and 0 for a missing cell."""
    n_seen = (~np.isnan(values)).sum(axis=0)
    return np.nan_to_num(_shares_below(values) - (n_seen + 1) / np.maximum(2 * n_seen, 1))


def _shares_below(values: Array) -> Array:
    return mid_ranks(values) / np.maximum((~np.isnan(values)).sum(axis=0), 1)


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
