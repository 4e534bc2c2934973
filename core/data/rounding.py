"""How one column was rounded, read from its own values.

Real data are rounded to decimals, significant digits, seconds or histogram bins, and often to
several at once. So the step is measured locally, as the typical gap between neighbouring values.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.rows import merge_duplicates

_NEIGHBOURS = 7
_CUTS_OF_A_KIND = 1024


class Cells(NamedTuple):
    """Runs of neighbouring values that fill the whole line. Each reaches halfway to the next."""

    edges: Array  # (m + 1,), from -inf to inf
    counts: Array  # (m,), like the two below
    lowest: Array  # the values at a cell's ends
    highest: Array


@dataclass(frozen=True)
class Margin:
    """One column's distinct values in rising order and in the user's units, and their counts."""

    values: Array
    counts: Array

    @classmethod
    def of(cls, values: Array, counts: Array) -> "Margin":
        if (values[1:] > values[:-1]).all():
            return cls(values, counts)
        distinct, totals = merge_duplicates(values[:, None], counts)
        return cls(distinct[:, 0], totals)

    def gaps_at(self, index: Array) -> Array:
        """The typical distance between values, around each of those chosen."""
        if len(self.values) < 2:
            return np.zeros(len(index))
        lower = self._window(index, len(self.values) - 1)
        return np.median(self.values[lower + 1] - self.values[lower], axis=1)

    def counts_around(self, index: Array) -> Array:
        return np.median(self.counts[self._window(index, len(self.values))], axis=1)

    def steps_at(self, index: Array) -> Array:
        """The rounding step, or 0 where values do not repeat and so seem exact."""
        repeats = (self.counts[index] > 1) | (self.counts_around(index) > 1)
        return np.where(repeats, self.gaps_at(index), 0)

    def round(self, values: Array, positive: bool) -> Array:
        """Move simulated values onto observed ones, wherever they fall in a rounding cell."""
        if self.counts.max() <= 1:
            return values
        nearest = np.searchsorted(self._boundaries, values)
        cells, place = np.unique(nearest, return_inverse=True)
        steps, targets = self.steps_at(cells)[place].reshape(values.shape), self.values[nearest]
        inside = np.abs(values - targets) <= steps / 2
        if positive:  # what would round to zero was recorded as the smallest value
            inside |= (nearest == 0) & (values < targets) & (targets < 1.5 * steps)
        return np.where(inside, targets, values)

    @cached_property
    def cells(self) -> Cells:
        """One cell for each value, or about 3,000 cells if there are more values."""
        values, cuts = self.values, _cuts(self.values)
        edges = np.concatenate([[-np.inf], (values[cuts - 1] + values[cuts]) / 2, [np.inf]])
        starts, stops = np.append(0, cuts), np.append(cuts, len(values))
        return Cells(edges, np.add.reduceat(self.counts, starts), values[starts], values[stops - 1])

    @cached_property
    def _boundaries(self) -> Array:
        return (self.values[1:] + self.values[:-1]) / 2

    @staticmethod
    def _window(index: Array, size: int) -> Array:
        width = min(_NEIGHBOURS, size)
        return np.clip(index - width // 2, 0, size - width)[:, None] + np.arange(width)


def _cuts(values: Array) -> Array:
    """The values that start a new cell: at even steps of rank and of value, and after wide gaps."""
    if len(values) <= 3 * _CUTS_OF_A_KIND:
        return np.arange(1, len(values))
    by_rank = np.linspace(0, len(values), _CUTS_OF_A_KIND, dtype=int)
    by_value = np.searchsorted(values, np.linspace(values[0], values[-1], _CUTS_OF_A_KIND))
    by_gap = 1 + np.flatnonzero(_is_wide_gap(values))
    return np.unique(np.concatenate([by_rank, by_value, by_gap]).clip(1, len(values) - 1))


def _is_wide_gap(values: Array) -> Array:
    gaps = np.diff(values)
    gaps.partition(-_CUTS_OF_A_KIND)  # in place, and then refilled, as the rows may be very many
    narrowest = gaps[-_CUTS_OF_A_KIND]
    return np.subtract(values[1:], values[:-1], out=gaps) > narrowest
