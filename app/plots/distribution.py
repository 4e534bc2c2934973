"""The fit laid over one column of the data."""

import numpy as np
from matplotlib.axes import Axes

from mixcheck.core.arrays import Array
from mixcheck.em.density import cdf, ppf
from mixcheck.plots import style
from mixcheck.plots.column import Column
from mixcheck.plots.style import GREY, INK, PALE
from mixcheck.result import Result

_MOST_DRAWS = 400
_MOST_POINTS = 300
_TAILS = (0.025, 0.975)
_BARS, _BAR_EDGES, _BAND = "#eceef1", "#a9b1ba", "#46566b"


def density(
    result: Result, ax: Axes | None = None, *, column: int | str = 0, log: bool | None = None
) -> Axes:
    """A histogram under the MLE's components, their sum and the posterior's 95% band.

    An estimate that was judged is dashed. Skewed positive data get a log axis unless `log` says
    otherwise, and the density is then that of log₁₀ x, so that areas still show weights.
    """
    shown = Column.of(result, column, log)
    ax = style.axes_for(ax)
    draw_density(shown, ax)
    style.label_axes(ax, shown.name, "density on the log scale" if shown.log else "density")
    style.legend_above(ax)
    return ax


def draw_density(shown: Column, ax: Axes) -> None:
    """The curves of `density`, without labels or a legend."""
    result, heights = shown.result, shown.histogram()
    ax.stairs(heights, shown.edges, fill=True, color=_BARS, label="data")
    ax.stairs(heights, shown.edges, color=_BAR_EDGES, linewidth=0.7)
    shown.set_up(ax)
    top = heights.max()
    if result.mle is not None:
        fitted, x = result.fitted, shown.grid
        parts = shown.densities(fitted.mle)
        total = parts.sum(axis=0)
        ax.plot(x, total, color=INK, linewidth=1, zorder=4, label="MLE")
        peak = total.max()
        if result.posterior is not None:
            curves = shown.densities(fitted.draws(_MOST_DRAWS)).sum(axis=1)
            low, high = np.quantile(curves, _TAILS, axis=0)
            ax.fill_between(x, low, high, color=_BAND, alpha=0.25, linewidth=0, label="95% band")
            peak = max(peak, high.max())
        # A spike may leave the picture; otherwise it would flatten all the rest.
        top = max(top, min(peak, 2 * top))
        for k, part in enumerate(parts):
            _draw_component(ax, k, x, part, top)
    if result.estimate is not None:
        given = result.spec.family.mixture(result.estimate.values)
        curve = shown.densities(result.fitted.data.scaling.standardize(given)).sum(axis=0)
        ax.plot(shown.grid, curve, "--", color=INK, linewidth=1.2, zorder=4, label="your estimate")
    ax.set_ylim(0, 1.08 * top)


def _draw_component(ax: Axes, k: int, x: Array, curve: Array, top: float) -> None:
    look, visible = style.component_style(k), np.where(curve > curve.max() / 500, curve, np.nan)
    ax.plot(x, visible, color=look.color, linestyle=look.linestyle, linewidth=3, zorder=3)
    style.number_component(ax, k, x[curve.argmax()], min(curve.max(), top))


def qq(
    result: Result, ax: Axes | None = None, *, column: int | str = 0, log: bool | None = None
) -> Axes:
    """The data's quantiles against the MLE's, in the band where 95% of replicates would lie.

    A replicate is a data set of the same size from a posterior draw, or from the MLE if there is
    no posterior. The band holds for each point alone, so a few points outside it are normal.
    """
    shown, fitted, n = Column.of(result, column, log), result.fitted, result.n
    ranks = _ranks(n)
    shares = (ranks - 0.5) / n
    expected = shown.to_user(ppf(fitted.components, fitted.mle, shares, shown.index))
    observed = _observed_quantiles(shown, ranks - 0.5)
    low, high = _replicate_band(shown, ranks)

    ax = style.axes_for(ax, (4.8, 4.2))
    ax.plot(expected, observed, "o", color=INK, markersize=2.5, zorder=3, label="data")
    ax.plot(expected, expected, color=GREY, linewidth=1, label="perfect fit")
    ax.fill_between(expected, low, high, color=PALE, linewidth=0, label="95% of replicates")
    if shown.log and (log or expected[0] > 0):
        ax.set(xscale="log", yscale="log")
        for axis in (ax.xaxis, ax.yaxis):
            style.plain_log_ticks(axis, *shown.limits)
    style.label_axes(ax, "quantile of the fit", shown.name)
    style.legend_above(ax)
    return ax


def _ranks(n: float) -> Array:
    """Every rank from 1, or if there are many a selection that keeps the tails."""
    if n <= _MOST_POINTS:
        return np.arange(1.0, np.floor(n) + 1)
    lower = np.round(np.geomspace(1, n / 20, _MOST_POINTS // 8))
    middle = np.round(np.linspace(1, np.floor(n), 3 * _MOST_POINTS // 4))
    return np.unique(np.concatenate([lower, middle, np.floor(n) + 1 - lower]))


def _observed_quantiles(shown: Column, below: Array) -> Array:
    values, counts = shown.margin.values, shown.margin.counts
    totals = np.cumsum(counts)
    if shown.result.rows_kept == "all":
        return values[np.searchsorted(totals, below)]
    # Beyond its outermost nodes, a summary or a sample does not know the quantiles.
    return np.interp(below, totals - counts / 2, values, left=np.nan, right=np.nan)


def _replicate_band(shown: Column, ranks: Array) -> Array:
    """The i-th of n uniform values is Beta(i, n + 1 - i), so no replicate needs simulating."""
    result, fitted = shown.result, shown.result.fitted
    draws = fitted.mle.take(None) if result.posterior is None else fitted.draws(_MOST_DRAWS)
    shares = 1 / (1 + np.exp(np.linspace(30, -30, 121)))
    shares = np.union1d(shares, np.linspace(0.01, 0.99, 99))
    y = ppf(fitted.components, fitted.mle, shares, shown.index)
    y = np.union1d(y, np.linspace(y[0], y[-1], 200))
    curves = cdf(fitted.components, draws, y, shown.index)
    rng, repeats = np.random.default_rng(result.seed), 2000 // len(curves)
    uniform = rng.beta(ranks, result.n + 1 - ranks, (len(curves), repeats, len(ranks)))
    replicates = [np.interp(u, curve, y) for u, curve in zip(uniform, curves, strict=True)]
    return shown.to_user(np.quantile(np.concatenate(replicates), _TAILS, axis=0))
