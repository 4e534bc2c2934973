"""How one column was rounded, read from its own values: the one rounding cell.

Real data are rounded to decimals, significant digits, seconds or histogram bins, and often to
several at once. So the step is measured locally, wherever neighbouring values repeat.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mixcheck.core import thresholds
from mixcheck.core.arrays import Array
from mixcheck.core.data.observations import Observations, merge_duplicates

_NEIGHBOURS = 7


@dataclass(frozen=True)
class Margin:
    """One column's distinct exact values in rising order, in the user's units, and their counts."""

    values: Array
    counts: Array

    @classmethod
    def of(cls, rows: Observations, column: int = 0) -> "Margin":
        values, counts = rows.values[:, column], rows.counts
        if rows.roles or rows.n_columns > 1:
            exact = values == (rows.upper if rows.n_columns == 1 else values)
            values, counts = values[exact], counts[exact]
        if (values[1:] > values[:-1]).all():
            return cls(values, counts)
        distinct, totals = merge_duplicates(values[:, None], counts)
        return cls(distinct[:, 0], totals)

    @cached_property
    def is_rounded(self) -> bool:
        return len(self._dense) > 0

    @cached_property
    def is_even(self) -> bool:
        """False for bins of clearly differing widths, whose edges their middles do not tell."""
        filled = np.flatnonzero(np.minimum(self.counts[1:], self.counts[:-1]) >= 5)
        nearest = self._gaps.min(axis=0)
        jumps = np.abs(np.log(nearest[filled + 1] / nearest[filled])) > np.log(
            thresholds.ADJACENT_STEPS
        )
        return len(filled) < 3 or bool(jumps.mean() <= thresholds.UNEVEN_JUMPS)

    @cached_property
    def steps(self) -> Array:
        """The rounding step around each value; zero throughout if the values seem exact."""
        if not self.is_rounded:
            return np.zeros(len(self.values))
        if not self.is_even:
            return self._gaps.max(axis=0)
        gaps = np.sort(self._around(np.diff(self.values), self._dense), axis=1)
        # The second smallest gap skips both the empty cells and one stray value.
        typical = gaps[:, int(gaps.shape[1] > 3)]
        steps = np.interp(np.arange(len(self.values)), self._dense, typical)
        return np.minimum(steps, thresholds.ADJACENT_STEPS * self._gaps.min(axis=0))

    @cached_property
    def cells(self) -> Array:
        """(2, m): each cell's ends. It reaches halfway to an adjacent value, or half a step."""
        if not self.is_rounded:
            return np.array([self.values, self.values])
        adjacent = self._gaps <= thresholds.ADJACENT_STEPS * self.steps
        lower, upper = self.values + np.array([[-0.5], [0.5]]) * np.where(
            adjacent, self._gaps, self.steps
        )
        # Neighbours get the very same edge.
        lower[1:] = np.where(lower[1:] - upper[:-1] < 1e-6 * self.steps[1:], upper[:-1], lower[1:])
        return np.array([lower, upper])

    def neighbourhoods(self, index: Array) -> Array:
        """(2, n): ranges that hold no other value, and at least the cells of those chosen."""
        typical = np.median(self._around(np.diff(self.values), index), axis=1)
        gaps = self._gaps[:, index]
        reach = np.maximum(np.where(np.isfinite(gaps), gaps, 0), typical)
        return self.values[index] + np.array([[-0.5], [0.5]]) * reach

    def counts_around(self, index: Array) -> Array:
        return np.median(self._around(self.counts, index), axis=1)

    @cached_property
    def _gaps(self) -> Array:
        """(2, m): to the value below and to the one above; at the ends, the one that exists."""
        gaps = np.diff(self.values)
        return np.array([np.append(gaps[:1], gaps), np.append(gaps, gaps[-1:])])

    @cached_property
    def _dense(self) -> Array:
        """The values among whose neighbours most are repeated."""
        repeated = self.counts > 1.5
        index = np.flatnonzero(repeated) if len(repeated) > 2 else np.empty(0, dtype=int)
        return index[self._around(repeated, index).mean(axis=1) > 0.5] if len(index) else index

    @staticmethod
    def _around(values: Array, index: Array) -> Array:
        width = min(_NEIGHBOURS, len(values))
        return sliding_window_view(values, width)[
            np.clip(index - width // 2, 0, len(values) - width)
        ]


def in_cells(rows: Observations, margin: Margin, *, keep_zeros: bool) -> Observations:
    """One column's exact rows, each known only to lie in its rounding cell.

    Where no value is zero or below, what would have rounded to zero was recorded as the smallest,
    unless truncation explains its absence.
    """
    cells = margin.cells.copy()
    positive, is_cut = np.flatnonzero(margin.values > 0), (rows.column("truncated_below") > 0).any()
    if len(positive) and (keep_zeros or positive[0] == 0) and not is_cut:
        first = positive[0]
        cells[0, first] = 0 if cells[0, first] < 0.75 * margin.steps[first] else cells[0, first]
    return rows.in_cells(margin.values, cells, margin.steps, keep_zeros & (rows.lower == 0))
