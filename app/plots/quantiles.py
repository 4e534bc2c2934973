"""The data's quantiles against the fit's."""

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from mixcheck.core.arrays import Array
from mixcheck.core.errors import UnavailableError
from mixcheck.plots import style
from mixcheck.plots.column import Column
from mixcheck.plots.style import GREY, INK, PALE
from mixcheck.result import Result

_MOST_POINTS = 300


def qq(
    result: Result, ax: Axes | None = None, *, column: int | str = 0, log: bool | None = None
) -> Axes:
    """The data's quantiles against the MLE's, in the band where 95% of replicates would lie.

    A replicate is a data set of the same size from a posterior draw, or from the MLE if there is
    no posterior. The band holds for each point alone, so a few points outside it are normal.
    Censored or binned rows, and rows with windows of their own, have the quantiles of the
    Kaplan-Meier or Turnbull estimate, and no band.
    """
    shown = Column.of(result, column, log)
    if shown.is_incomplete:
        raise UnavailableError(
            f"{shown.name} has missing cells, and those seen need not follow the fit's quantiles."
        )
    counted, n = has_band(shown), result.n
    ranks = _ranks(n)
    shares, observed = _sorted_rows(shown, (ranks - 0.5) / n) if counted else _steps(shown)
    expected = _quantiles(shown, shares) if len(shares) else shares
    unshown = observed == 0 if shown.atoms else np.isnan(observed)
    kept = shown.is_drawable(expected) & ~unshown
    if not kept.any():
        raise UnavailableError("The rows fix no quantile that could be set against the fit's.")

    ax, expected = style.axes_for(ax, (4.8, 4.2)), expected[kept]
    ax.plot(expected, observed[kept], "o", color=INK, markersize=2.5, zorder=3, label="data")
    ax.plot(expected, expected, color=GREY, linewidth=1, label="perfect fit")
    if counted:
        band = _replicate_band(shown, ranks[kept])
        ax.fill_between(expected, *band, color=PALE, linewidth=0, label="95% of replicates")
    if shown.log:
        ax.set(xscale="log", yscale="log")
        for axis in (ax.xaxis, ax.yaxis):
            style.plain_log_ticks(axis, *shown.limits)
        ax.set_ylim(bottom=min(expected[0], shown.span[0]) / 1.5)
    style.label_axes(ax, "quantile of the fit", shown.name)
    style.legend_above(ax)
    return ax


def has_band(shown: Column) -> bool:
    """Whether the rows are a plain sample from one window."""
    windows = (shown.rows.column(end) for end in ("truncated_below", "truncated_above"))
    return shown.rows.all_exact and all((ends == ends[0]).all() for ends in windows)


def _quantiles(shown: Column, shares: Array) -> Array:
    """The MLE's. A window may lie too far out in a tail for `ppf`, so there they are read off."""
    if not shown.rows.truncated:
        return shown.fit.ppf(shares)
    reach = np.ptp(shown.span) * np.geomspace(1e-6, 1e4, 1000)
    x = np.concatenate([shown.grid, shown.span[0] - reach, shown.span[0] + reach])
    x = np.unique(np.clip(x, *shown.window))
    return np.interp(shares, 1 - shown.survival(shown.fit, x), x, right=np.nan)


def _ranks(n: float) -> Array:
    """Every rank from 1, or if there are many a selection that keeps the tails."""
    if n <= _MOST_POINTS:
        return np.arange(1.0, np.floor(n) + 1)
    lower = np.round(np.geomspace(1, n / 20, _MOST_POINTS // 8))
    middle = np.round(np.linspace(1, np.floor(n), 3 * _MOST_POINTS // 4))
    return np.unique(np.concatenate([lower, middle, np.floor(n) + 1 - lower]))


def _sorted_rows(shown: Column, shares: Array) -> tuple[Array, Array]:
    seen = shown.estimate
    if shown.result.rows_kept == "all":
        return shares, seen.upper[np.searchsorted(np.cumsum(seen.mass), shares)]
    # Beyond its outermost nodes, a summary or a sample does not know the quantiles.
    return shares, np.interp(shares, seen.mid_ranks, seen.upper, left=np.nan, right=np.nan)


def _steps(shown: Column) -> tuple[Array, Array]:
    """The estimate is known at each exact value, and at the upper end of each interval."""
    seen = shown.estimate
    shares = np.where(seen.lower == seen.upper, seen.mid_ranks, np.cumsum(seen.mass))
    known = np.flatnonzero(np.isfinite(seen.upper) & (shares < 1 - 1e-9))
    known = known[_ranks(len(known)).astype(int) - 1]
    return shares[known], seen.upper[known]


def _replicate_band(shown: Column, ranks: Array) -> Array:
    """The i-th of n uniform values is Beta(i, n + 1 - i), so no replicate needs simulating."""
    draws = shown.draws or shown.fit.take(None)
    result = shown.result
    shares = np.union1d(special.expit(np.arange(-30, 30, 0.5)), np.arange(1, 100) / 100)
    x = _quantiles(shown, shares)
    x = x[np.isfinite(x)]
    x = np.union1d(x, np.linspace(x[0], x[-1], 200))
    curves = 1 - shown.survival(draws, x)
    rng = np.random.default_rng(result.seed)
    repeats = 2000 // len(curves)
    uniform = rng.beta(ranks, result.n + 1 - ranks, (len(curves), repeats, len(ranks)))
    replicates = [np.interp(u, curve, x) for u, curve in zip(uniform, curves, strict=True)]
    return np.quantile(np.concatenate(replicates), style.TAILS, axis=0)
