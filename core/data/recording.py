"""Record simulated values as the data were recorded: censored, binned, rounded or incomplete."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixcheck.core.arrays import Array, systematic_hits
from mixcheck.core.data.empirical import Empirical, kaplan_meier
from mixcheck.core.data.observations import Observations
from mixcheck.core.data.rounding import Margin


@dataclass(frozen=True)
class Recorder:
    """Each simulated row copies a real row's group, window and missing cells.

    A censored row keeps its limit. The limit of any other row is drawn from the Kaplan-Meier
    estimate of the limits, given that it lay beyond the row: the conditional bootstrap.
    """

    rows: Observations  # distinct
    margins: Sequence[Margin] = ()  # the grids that exact values are rounded to

    def templates(self, n_rows: int, rng: np.random.Generator) -> Observations:
        hits = systematic_hits(self.rows.counts * (n_rows / self.rows.counts.sum()), rng)
        chosen = np.repeat(np.arange(len(self.rows)), hits.astype(int))
        return self.rows.take(chosen).changed(weights=None, stated=True)

    def record(self, templates: Observations, x: Array, rng: np.random.Generator) -> Observations:
        """Values (n, d), one for each template, as they would have been seen."""
        table = templates.table.copy()
        table[:, : x.shape[1]] = np.where(np.isnan(templates.values), np.nan, x)
        for column, margin in enumerate(self.margins):
            table[:, column] = _rounded(table[:, column], margin)
        if "upper" not in self.rows.roles:
            return templates.changed(table=table)
        x, right = table[:, 0], _limits(self._right_limits, templates.lower, templates.upper, rng)
        left = -_limits(self._left_limits, -templates.upper, -templates.lower, rng)
        if len(self._closed):
            lower, upper = self._coarsened(templates, x, rng)
        else:  # each row was inspected once
            left = right = np.where(np.isfinite(templates.upper), templates.upper, templates.lower)
            lower = upper = x
        lower = np.select([x > right, x <= left], [right, -np.inf], lower)
        upper = np.select([x > right, x <= left], [np.inf, left], upper)
        # A row that never fails is seen for as long as any row was.
        longest = self.rows.lower.max()
        return templates.with_ends(np.where(lower == np.inf, longest, lower), upper)

    @cached_property
    def _closed(self) -> Observations:
        return self.rows.take(np.isfinite(self.rows.lower) & np.isfinite(self.rows.upper))

    @cached_property
    def _right_limits(self) -> Empirical:
        rows = self.rows
        return kaplan_meier(
            rows.lower, rows.upper == np.inf, rows.counts, rows.column("truncated_below")
        )

    @cached_property
    def _left_limits(self) -> Empirical:
        rows = self.rows
        return kaplan_meier(
            -rows.upper, rows.lower == -np.inf, rows.counts, -rows.column("truncated_above")
        )

    @cached_property
    def _cells(self) -> Array | None:
        """(2, m): the intervals, if all rows share one set of them, as a histogram's do."""
        ends = np.column_stack([self._closed.lower, self._closed.upper])
        lower, upper = np.unique(ends[ends[:, 0] < ends[:, 1]], axis=0).T
        disjoint = (lower[1:] >= upper[:-1] - 1e-6 * (upper - lower)[1:]).all()
        return np.array([lower, upper]) if len(lower) and disjoint else None

    def _coarsened(
        self, templates: Observations, x: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Put each value in a cell as wide as its template's, or a closed row's if it is open."""
        closed, is_open = self._closed, np.isinf(templates.upper - templates.lower)
        lent = rng.choice(len(closed), len(x), p=closed.counts / closed.counts.sum())
        origin = np.where(is_open, closed.lower[lent], templates.lower)
        width = np.where(is_open, closed.upper[lent], templates.upper) - origin
        exact = (width == 0) | np.isinf(x) | (x == 0)
        if self._cells is not None:
            lower, upper = self._cells
            place = np.maximum(np.searchsorted(lower, x) - 1, 0)
            origin, width = lower[place], (upper - lower)[place]
            ceiling = np.append(lower[1:], np.inf)[place]
        with np.errstate(all="ignore"):
            low = origin + width * (np.ceil((x - origin) / width) - 1)
        high = low + width if self._cells is None else np.minimum(low + width, ceiling)
        return np.where(exact, x, low), np.where(exact, x, high)


def _limits(estimate: Empirical, near: Array, far: Array, rng: np.random.Generator) -> Array:
    """The limit beyond which each row would be censored, on the side of its `far` end."""
    totals = np.append(0, np.cumsum(estimate.mass))
    passed = totals[np.searchsorted(estimate.upper, near)]
    drawn = np.searchsorted(totals[1:-1], passed + rng.random(len(near)) * (1 - passed))
    return np.where(far == np.inf, near, estimate.upper[drawn])


def _rounded(values: Array, margin: Margin) -> Array:
    """Move values onto observed ones, wherever they fall in a rounding cell."""
    if not margin.is_rounded:
        return values
    lower, upper = margin.cells
    place = np.minimum(np.searchsorted(upper, values), len(upper) - 1)
    inside = (values >= lower[place]) & (values <= upper[place]) & (values != 0)
    return np.where(inside, margin.values[place], values)
