"""One column of a result: its rows, the axis that suits them, and the fit along it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from mixcheck.compare.intervals.summary import POSITIVE, Limits
from mixcheck.compare.intervals.views import group_index
from mixcheck.core.arrays import Array
from mixcheck.core.data.empirical import Empirical, empirical
from mixcheck.core.data.observations import Observations
from mixcheck.core.errors import InputError
from mixcheck.em.distribution import Distribution
from mixcheck.plots import style
from mixcheck.result import Result

Curve = Callable[[Distribution, Array], Array]

MOST_DRAWS = 400
_SKEWED = 4  # the upper half of the data is this many times as long as the lower
_SPIKE = 0.03  # of the axis; a component whose quartiles lie closer has no visible shape
_QUARTILES = np.array([0.25, 0.5, 0.75])


def column_index(result: Result, column: int | str) -> int:
    """A column's position, from its name or its position."""
    if isinstance(column, str) and column in result.names:
        return result.names.index(column)
    if isinstance(column, int | np.integer) and 0 <= column < len(result.names):
        return int(column)
    raise InputError(f"There is no column {column!r}; choose from {', '.join(result.names)}.")


@dataclass(frozen=True)
class Column:
    """Positions along the axis are the values, or their base-10 logarithms if `log`."""

    result: Result
    index: int
    log: bool = False
    group: int | None = None

    @classmethod
    def of(
        cls, result: Result, column: int | str = 0, log: bool | None = None, group: Any = None
    ) -> "Column":
        """Unless `log` is given, positive values get a log axis if that shows them better."""
        place = None if group is None else group_index(result.groups, group)
        linear = cls(result, column_index(result, column), False, place)
        least = linear.span[0]
        if log and least <= 0:
            raise InputError(f"A log axis needs positive values, but one is {least:g}.")
        if log is False or least <= 0:
            return linear
        logged = replace(linear, log=True)
        spike = result.mle is not None and linear.narrowest < min(_SPIKE, logged.narrowest / 2)
        return logged if log or spike or linear.is_skewed else linear

    @property
    def name(self) -> str:
        return self.result.names[self.index]

    @property
    def atoms(self) -> tuple[float, ...]:
        return self.result.model.atoms

    @property
    def positive(self) -> bool:
        return self.result.model.family.positive

    @cached_property
    def rows(self) -> Observations:
        """The distinct rows of this column and group, less its missing cells."""
        rows = self.result.rows
        if self.group is not None:
            rows = rows.take(rows.column("group") == self.group)
        if rows.n_columns > 1:
            rows = rows.changed(table=rows.values[:, [self.index]], names=(self.name,), roles=())
        return rows.take(~np.isnan(rows.lower)).without("group").distinct()

    @property
    def is_incomplete(self) -> bool:
        return bool(np.isnan(self.result.rows.counted().values[:, self.index]).any())

    @cached_property
    def estimate(self) -> Empirical:
        """Kaplan-Meier's or Turnbull's, given the `window`."""
        rows = self.rows
        if not len(rows):
            return Empirical(*np.empty((3, 0)))
        if (left := rows.lower == -np.inf).any():
            # Otherwise all that lies below a limit would be heaped on a value seen at the limit.
            below = np.where(left, np.nextafter(rows.upper, -np.inf), rows.upper)
            rows = rows.with_ends(rows.lower, below)
        return empirical(rows)

    @property
    def window(self) -> tuple[float, float]:
        """Outside it, no row could have been seen."""
        if not (self.rows.truncated and len(self.rows)):
            return -np.inf, np.inf
        below, above = self.rows.column("truncated_below"), self.rows.column("truncated_above")
        return float(below.min()), float(above.max())

    @cached_property
    def span(self) -> tuple[float, float]:
        """The least and the greatest value or limit, apart from a point mass."""
        ends = np.append(self.rows.lower, self.rows.upper)
        ends = ends[self.is_drawable(ends)]
        return (float(ends.min()), float(ends.max())) if len(ends) else (1.0, 1.0)

    def is_drawable(self, x: Array) -> Array:
        return (
            np.isfinite(x) & ~np.isin(x, self.atoms) & ((x > 0) | (not (self.positive or self.log)))
        )

    @property
    def is_skewed(self) -> bool:
        ends = np.where(np.isfinite(self.rows.upper), self.rows.upper, self.rows.lower)
        order = np.argsort(ends)
        ends, counts = ends[order], (self.rows.counts * self.is_drawable(ends))[order]
        ranks = np.searchsorted(np.cumsum(counts), counts.sum() * np.array([0.002, 0.5, 0.998]))
        low, middle, high = ends[ranks]
        return bool(high > 10 * low and high - middle > _SKEWED * (middle - low))

    @cached_property
    def fit(self) -> Distribution:
        return self.margin_of(self.result.distribution)

    @cached_property
    def draws(self) -> Distribution | None:
        has_none = self.result.posterior is None
        return None if has_none else self.margin_of(self.result.draws(MOST_DRAWS))

    def band(self, curve: Curve, x: Array, limits: Limits) -> Array:
        """(..., n, 2): a curve's robust 95% interval at each point."""

        def values(fit: Distribution) -> Array:
            return curve(self.margin_of(fit), x)

        with np.errstate(all="ignore"):
            doubts = self.result.with_drift(self.result.doubts(values, limits), values, 0.95)
        return self.result.summarize(values, 0.95, doubts, MOST_DRAWS).bounds

    def draw_curve(
        self, ax: Axes, x: Array, curve: Curve, limits: Limits = POSITIVE, **look: Any
    ) -> Array:
        """A function of the mixture: the MLE's, its 95% band and the user's estimate.

        Returns the MLE's values, or none if there is no fit.
        """
        result, values = self.result, np.empty(0)
        if result.mle is not None:
            values = curve(self.fit, x)
            look.setdefault("color", style.INK)
            ax.plot(x, values, zorder=4, label="MLE", **look)
            inside = x[(x >= self.window[0]) & (x <= self.window[1])]
            style.band(ax, inside, self.band(curve, inside, limits))
        if result.estimate is not None:
            given = curve(
                self.margin_of(Distribution.of(result.model, result.estimate.mixture())), x
            )
            ax.plot(x, given, "--", color=style.INK, lw=1.2, zorder=5, label="your estimate")
        return values

    def margin_of(self, fit: Distribution) -> Distribution:
        return (fit if self.group is None else fit.in_group(self.group)).margin(self.index)

    def in_window(self, fit: Distribution) -> Array:
        """(..., 1): the probability of a value within the window."""
        low, high = self.window
        ends = fit.sf(np.array([np.nextafter(low, -np.inf), high]))
        return np.maximum(ends[..., :1] - ends[..., 1:], 1e-300)

    def survival(self, fit: Distribution, x: Array) -> Array:
        """(..., n): the share above each value, of those within the window."""
        return (fit.sf(x) - fit.sf(np.array(self.window[1:]))) / self.in_window(fit)

    def to_axis(self, x: Any) -> Array:
        return np.log10(x) if self.log else np.asarray(x)

    def from_axis(self, positions: Array) -> Array:
        return 10.0**positions if self.log else positions

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The data's span, the bulk of any component that lies beyond it, and a little more."""
        first, last = self.to_axis(self.span)
        length = last - first or abs(last) or 1
        if self.result.mle is not None:
            lower, median, upper = self._quartiles.T
            reach = np.append(lower[median < first], upper[median > last])
            reach = np.clip(reach, first - length / 3, last + length / 3)
            first, last = reach.min(initial=first), reach.max(initial=last)
        low, high = self.from_axis(np.array([first - length / 20, last + length / 20]))
        return float(min(self.span[0], high / 1000) if self.positive and low <= 0 else low), high

    @property
    def narrowest(self) -> float:
        """The least distance between a component's quartiles, as a share of the data's span."""
        return float(np.ptp(self._quartiles, axis=1).min() / (np.ptp(self.to_axis(self.span)) or 1))

    @cached_property
    def _quartiles(self) -> Array:
        """(K, 3), as positions along the axis."""
        found = self.fit.component_quantiles(_QUARTILES)
        return self.to_axis(np.clip(found, self.span[0] / 1e6 if self.log else -1e300, 1e300))

    def set_up(self, ax: Axes) -> None:
        """Make this column the horizontal axis."""
        if self.log:
            ax.set_xscale("log")
            style.plain_log_ticks(ax.xaxis, *self.limits)
        ax.set_xlim(self.limits)

    @cached_property
    def grid(self) -> Array:
        """Values at which to draw curves: even along the axis, and close within each component."""
        low, high = self.limits
        first, last = self.to_axis(self.limits)
        even = self.from_axis(np.linspace(first, last, 240))
        if self.result.mle is None:
            return even
        close = self.fit.component_quantiles(special.expit(np.linspace(-8, 8, 33))).ravel()
        return np.union1d(even, close[(close > low) & (close < high)])

    def densities(self, fit: Distribution, x: Array) -> Array:
        """(..., K, n): each component's part of the window's density, for each unit of the axis."""
        per_value = fit.weighted_densities(x) / self.in_window(fit)[..., None]
        return per_value * x * np.log(10) if self.log else per_value
