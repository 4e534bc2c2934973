"""The fit's density laid over one column of the data."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from mixcheck.core.options import one_of
from mixcheck.core.wording import figure
from mixcheck.display import shares
from mixcheck.plots import style
from mixcheck.plots.column import Column
from mixcheck.plots.histogram import Histogram, histogram
from mixcheck.plots.style import BAR_EDGES, BARS, GREY, INK
from mixcheck.result import Result

# For each vertical scale: its label, and how low the lowest component may be for it to show.
_SCALES = {
    "linear": ("", 0.04),
    "sqrt": (" (root scale)", 0.003),
    "log": (" (log scale)", 0),
}


def density(
    result: Result,
    ax: Axes | None = None,
    *,
    column: int | str = 0,
    log: bool | None = None,
    y_scale: str | None = None,
    group: Any = None,
) -> Axes:
    """A histogram under the MLE's components, their sum and a 95% band.

    Positive data get a log axis if they are skewed or a component would be a spike, unless `log`
    says otherwise; the density is then that of log₁₀ x, so that areas still show weights.
    `y_scale` is "linear", "sqrt" or "log"; by default, the first on which every component shows.
    """
    shown = Column.of(result, column, log, group)
    chosen = None if y_scale is None else one_of("y_scale", y_scale, _SCALES)
    ax = style.axes_for(ax)
    chosen = draw_density(shown, ax, chosen)
    if shown.atoms and result.mle is not None:
        _draw_gauge(shown, ax)
    label = "density of the log" if shown.log else "density"
    style.label_axes(ax, shown.name, label + _SCALES[chosen][0])
    style.legend_above(ax)
    return ax


def draw_density(shown: Column, ax: Axes, y_scale: str | None = "linear") -> str:
    """The curves of `density`, without labels or a legend. Returns the vertical scale."""
    bars, x = histogram(shown), shown.grid
    label = "cells seen" if shown.is_incomplete else "data"
    ax.stairs(bars.densities, bars.edges, fill=True, color=BARS, label=label)
    ax.stairs(bars.densities, bars.edges, color=BAR_EDGES, linewidth=0.7)
    shown.set_up(ax)
    top = lowest = bars.densities.max()
    total = shown.draw_curve(ax, x, lambda fit, x: shown.densities(fit, x).sum(axis=-2), lw=1)
    if len(total):
        parts = shown.densities(shown.fit, x)
        # A spike may leave the picture; otherwise it would flatten all the rest.
        top = max(top, min(1.08 * total.max(), 2 * top or np.inf))
        lowest = max(parts.max(axis=1).min(), top * 1e-9)
        style.draw_components(ax, x, shown.to_axis(x), parts, top)
    _mark_unseen(shown, bars, ax)
    y_scale = y_scale or next(name for name, (_, low) in _SCALES.items() if lowest >= low * top)
    if y_scale == "log":
        ax.set(yscale="log", ylim=(lowest / 30, 2 * top))
        return y_scale
    if y_scale == "sqrt":
        ax.set_yscale("function", functions=(lambda y: np.sqrt(np.maximum(y, 0)), np.square))
        ax.set_yticks([float(f"{top * share**2:.1g}") for share in (0, 0.15, 0.35, 0.6, 0.9)])
    ax.set_ylim(0, 1.08 * top or 1)
    return y_scale


def _mark_unseen(shown: Column, bars: Histogram, ax: Axes) -> None:
    """Hatch what lies beyond a censoring limit or outside the window."""
    sides = zip(
        ("below", "above"), shown.limits, shown.window, bars.edges[[0, -1]], bars[2:], strict=True
    )
    for side, limit, wall, edge, censored in sides:
        if censored >= 0.005:
            label = f"{censored:.0%} lie {side} {figure(edge, 4)}"
        elif shown.limits[0] < wall < shown.limits[1]:
            label, edge = f"unseen {side} {figure(wall, 4)}", wall
        else:
            continue
        ax.axvspan(limit, edge, fill=False, hatch="///", color=BAR_EDGES, lw=0, label=label)


def _draw_gauge(shown: Column, ax: Axes) -> None:
    """A point mass has no density, so it gets a gauge of its own beside the axes."""
    (share,) = shares.of_role(shown.result, "point mass", shown.group)
    words = [shares.cells(share)[0], *shares.label(shown.result, share).split()]
    gauge = ax.inset_axes((1.04, 0, 0.07, 1), xlim=(-0.5, 0.5), ylim=(0, 1), yticks=[])
    gauge.bar(0, share.mle, width=1, color=GREY, label="point mass")
    gauge.vlines(0, share.lower, share.upper, color=INK, linewidth=1.5)
    gauge.set_xticks([0], ["\n".join(words)], fontsize="small")
    gauge.tick_params(length=0)
    gauge.spines[:].set_color(BAR_EDGES)
