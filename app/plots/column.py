"""One column of a result: its values, the axis that suits them, and the fit's curves along it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.axes import Axes

from mixcheck.compare.result import Checked
from mixcheck.compare.rounding import Margin
from mixcheck.core.arrays import Array
from mixcheck.core.errors import InputError
from mixcheck.core.mixture import Mixture
from mixcheck.plots.style import plain_log_ticks
from mixcheck.result import Result

_SKEWED = 4  # the upper half of the data is this many times as long as the lower
_FEWEST_BINS, _MOST_BINS = 10, 100


def column_index(result: Checked, column: int | str) -> int:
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
    margin: Margin
    log: bool

    @classmethod
    def of(cls, result: Result, column: int | str = 0, log: bool | None = None) -> "Column":
        """Unless `log` is given, positive and strongly skewed values get a log axis."""
        index = column_index(result, column)
        margin = Margin.of(result.rows.values[:, index], result.rows.counts)
        positive = bool(margin.values[0] > 0)
        if log and not positive:
            raise InputError(f"A log axis needs positive values, but one is {margin.values[0]:g}.")
        if log is None:
            shares = np.cumsum(margin.counts) / margin.counts.sum()
            low, middle, high = margin.values[np.searchsorted(shares, [0.002, 0.5, 0.998])]
            log = positive and bool(high > 10 * low and high - middle > _SKEWED * (middle - low))
        return cls(result, index, margin, log)

    @property
    def name(self) -> str:
        return self.result.names[self.index]

    def to_axis(self, x: Array) -> Array:
        return np.log10(x) if self.log else x

    def from_axis(self, positions: Array) -> Array:
        return 10.0**positions if self.log else positions

    def to_working(self, x: Array) -> Array:
        return self.result.fitted.data.scaling.column_to_working(x, self.index)

    def to_user(self, y: Array) -> Array:
        return self.result.fitted.data.scaling.to_user(y[..., None])[..., self.index]

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The histogram's range and a little more, within the family's support."""
        first, last = self.to_axis(self.edges[[0, -1]])
        low, high = self.from_axis(
            np.array([first, last]) + np.array([-1, 1]) * (last - first) / 25
        )
        if self.result.spec.family.positive and low <= 0:
            low = min(self.margin.values[0], high / 1000)
        return float(low), float(high)

    def set_up(self, ax: Axes) -> None:
        """Make this column the horizontal axis."""
        if self.log:
            ax.set_xscale("log")
            plain_log_ticks(ax.xaxis, *self.limits)
        ax.set_xlim(self.limits)

    @cached_property
    def edges(self) -> Array:
        """Bin edges that cut no rounding cell; otherwise rounded data look like a comb."""
        values = self.margin.values
        low, high = self.to_axis(values[[0, -1]])
        width = (high - low) / self._n_bins(high - low)
        every = max(len(values) // 200, 1)
        step = float(np.median(self.margin.steps_at(np.arange(0, len(values), every))))
        if step > 0 and not self.log:
            width, low = step * max(round(width / step), 1), low - step / 2
        edges = self.from_axis(low + width * np.arange(np.ceil((high - low) / width) + 1))
        nearest = np.searchsorted((values[1:] + values[:-1]) / 2, edges)
        steps, anchors = self.margin.steps_at(nearest), values[nearest]
        cells = np.floor((edges - anchors) / np.where(steps > 0, steps, np.inf))
        edges = np.where(steps > 0, anchors + (cells + 0.5) * steps, edges)
        edges[0] = values[0] - steps[0] / 2
        edges[-1] = max(edges[-1], values[-1] + steps[-1] / 2)
        if self.log or self.result.spec.family.positive:
            edges[0] = max(edges[0], values[0] / 2)
        inner = np.sort(edges[(edges > values[0]) & (edges < values[-1])])
        edges = np.concatenate([edges[:1], inner, edges[-1:]])
        wide_enough = np.diff(self.to_axis(edges)) > width / 4
        return np.concatenate([edges[:1], inner[wide_enough[:-1]], edges[-1:]])

    def _n_bins(self, span: float) -> int:
        """More for many rows and for a narrow component, but never so many that most are empty."""
        n, wanted = self.result.n, 3 * self.result.n ** (1 / 3)
        if self.result.mle is not None:
            quartiles = self._component_quantiles(np.array([0.25, 0.75]))
            if not self.log or (quartiles > 0).all():
                narrowest = np.ptp(self.to_axis(quartiles), axis=1).min()
                wanted = max(wanted, min(2 * span / max(narrowest, span / 1000), n / 2))
        return int(np.clip(wanted, _FEWEST_BINS, _MOST_BINS))

    def histogram(self) -> Array:
        """The rows' density between `edges`, for each unit along the axis."""
        values, counts = self.margin.values, self.margin.counts
        if self.result.rows_kept == "summary":  # a node stands for the rows on both sides of it
            cells = np.concatenate(
                [self.edges[:1], (values[1:] + values[:-1]) / 2, self.edges[-1:]]
            )
            totals = np.diff(np.interp(self.edges, cells, np.append(0, np.cumsum(counts))))
        else:
            totals = np.histogram(values, self.edges, weights=counts)[0]
        return totals / counts.sum() / np.diff(self.to_axis(self.edges))

    @cached_property
    def grid(self) -> Array:
        """Values at which to draw curves: even along the axis, and close within each component."""
        low, high = self.limits
        first, last = self.to_axis(np.array([low, high]))
        even = self.from_axis(np.linspace(first, last, 240))
        if self.result.mle is None:
            return even
        shares = 1 / (1 + np.exp(np.linspace(-8, 8, 33)))
        close = self._component_quantiles(shares).ravel()
        return np.union1d(even, close[(close > low) & (close < high)])

    def _component_quantiles(self, shares: Array) -> Array:
        fitted = self.result.fitted
        return self.to_user(fitted.components.ppf(*self._shapes(fitted.mle), shares))

    def _shapes(self, mixture: Mixture) -> tuple[Array, Array]:
        return mixture.locations[..., self.index, None], mixture.sds[..., self.index, None]

    def densities(self, mixture: Mixture) -> Array:
        """Each weighted component's density on `grid` for each unit along the axis, (..., K, n).

        It is the slope of the distribution function, which every family gives for one column.
        """
        fitted, x = self.result.fitted, self.grid
        locations, sds = self._shapes(mixture)
        y, step, scaling = self.to_working(x), 1e-4 * sds, fitted.data.scaling
        below, above = (fitted.components.cdf(locations, sds, y + h) for h in (-step, step))
        stretch = scaling.spread[self.index] * (x if scaling.logarithmic else 1)
        per_value = mixture.weights[..., None] * (above - below) / (2 * step * stretch)
        return per_value * x * np.log(10) if self.log else per_value
