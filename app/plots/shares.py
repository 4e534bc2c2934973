"""The shares with their intervals: by method, by shape of component, and by group."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter

from mixcheck.compare.intervals.views import by_shape, group_index
from mixcheck.core.arrays import Array
from mixcheck.core.errors import UnavailableError
from mixcheck.display import shares
from mixcheck.plots import style
from mixcheck.plots.column import Column
from mixcheck.plots.histogram import histogram
from mixcheck.plots.style import BAR_EDGES, BARS, GREY, INK, PALE, AxesGrid
from mixcheck.result import Result

MOST_GROUPS = 12
_METHODS = {
    "robust": ("robust", "|"),
    "wald": ("Wald", "s"),
    "profile": ("profile", "D"),
    "bootstrap": ("bootstrap", "^"),
    "posterior": ("posterior", "o"),
}


def weights(result: Result, ax: Axes | None = None) -> Axes:
    """Each weight's 95% intervals by the methods in `result.intervals`, across its MLE."""
    estimates = result.distribution.mixture.weights
    found = {each.method: each.bounds for each in result.intervals if each.bounds is not None}
    ax = style.axes_for(ax, (6.4, 1.2 + len(estimates) * (0.2 + 0.13 * len(found))))
    handles = [Line2D([], [], color=INK, linestyle="", marker="|", markersize=10, label="MLE")]
    for offset, (method, bounds) in zip(_offsets(len(found)), found.items(), strict=True):
        label, marker = _METHODS[method]
        look: dict[str, Any] = {"marker": marker, "ms": 4.5, "lw": 4 if method == "robust" else 1.2}
        for k, ends in enumerate(bounds):
            ax.plot(ends, [k + offset] * 2, color=style.color_of(k), solid_capstyle="butt", **look)
        handles.append(Line2D([], [], color=GREY, label=label, **look))
    places = np.arange(len(estimates))
    ax.vlines(estimates, places - 0.4, places + 0.4, color=INK, linewidth=1.2, zorder=3)
    _name_rows(ax, [str(k + 1) for k in places])
    style.label_axes(ax, "weight, with 95% intervals", "component")
    style.legend_above(ax, handles)
    return ax


def shapes(result: Result, ax: Axes | None = None) -> Axes:
    """Each weight and any point mass under each shape of component, under its robust interval.

    A shape's own 95% interval allows for dependence. Shapes that the data rule out are pale.
    """
    listing = shares.of_role(result, "weight") * (result.n_components > 1)
    listing += shares.of_role(result, "point mass")
    table, n_labels = by_shape(result), result.model.n_labels
    if not listing or len(table) == n_labels:
        raise UnavailableError("This result has no shares that were fitted under other shapes.")
    own = list(table.itertuples())
    rows = [own[at - len(listing) : at] for at in range(n_labels, len(own) + 1, n_labels)]
    ax = style.axes_for(ax, (6.4, 1.2 + (len(rows) + 1) * max(0.3, 0.13 * len(listing))))
    looks: list[dict[str, Any]] = [
        {"linewidth": 4, "solid_capstyle": "butt", "markerfacecolor": "white"}
    ]
    looks += [{"alpha": 1 if row[0].plausible else 0.3} for row in rows]
    _draw_forest(ax, result, [listing, *rows], looks)
    _name_rows(ax, ["robust", *(row[0].shape for row in rows)])
    for label, row in zip(ax.get_yticklabels()[1:], rows, strict=True):
        label.set_color(INK if row[0].plausible else BAR_EDGES)
    ax.get_yticklabels()[0].set_fontweight("bold")
    ax.axhline(0.5, color=BAR_EDGES, linewidth=0.6)
    return ax


def groups(
    result: Result,
    axes: Any = None,
    *,
    names: Sequence[Any] | None = None,
    column: int | str = 0,
    log: bool | None = None,
) -> AxesGrid:
    """On two axes: each group's shares with their robust 95% intervals, and its data and fit.

    Shares are the clusters' where those join components. Without `names`, it shows twelve groups.
    """
    wanted = (result.groups or [None])[:MOST_GROUPS] if names is None else names
    places = [group_index(result.groups, name) for name in wanted]
    rows = [shares.to_report(result, place) for place in places]
    size = (8.4, 1.3 + len(places) * max(0.6, 0.18 * len(shares.to_report(result))))
    left, right = grid = style.grid_for(axes, (1, 2), size)[0]
    _draw_forest(left, result, rows, [{}] * len(rows))
    _draw_ridges(Column.of(result, column, log), places, right)
    for ax in grid:
        _name_rows(ax, [str(result.groups[place]) for place in places])
    return grid


def _draw_ridges(pooled: Column, places: Sequence[int], ax: Axes) -> None:
    """One group on each row, all to one scale."""
    own = [replace(pooled, group=place) for place in places]
    parts = [shown.densities(shown.fit, pooled.grid) for shown in own]
    bars = [histogram(shown) for shown in own]
    scale = 0.62 / max(part.sum(axis=0).max() for part in parts)
    for row, (curves, seen) in enumerate(zip(parts, bars, strict=True)):
        floor = row + 0.45
        tops = floor - np.minimum(scale * seen.densities, 0.95)
        ax.stairs(tops, seen.edges, baseline=floor, fill=True, fc=BARS, ec=BAR_EDGES, lw=0.6)
        for k, curve in enumerate(curves):
            look, seen_part = style.component_style(k), curve > curve.max() / 500
            y = np.where(seen_part, floor - scale * curve, np.nan)
            ax.plot(pooled.grid, y, color=look.color, linestyle=look.linestyle, linewidth=1.8)
    pooled.set_up(ax)
    style.label_axes(ax, pooled.name)


def _offsets(count: int) -> Array:
    return np.linspace(-0.5, 0.5, count + 2)[1:-1]


def _draw_forest(
    ax: Axes, result: Result, rows: Sequence[Sequence[Any]], looks: Sequence[dict[str, Any]]
) -> None:
    """Each row has an interval for each share of the first. A cluster looks like its first part."""
    handles = []
    for offset, own in zip(_offsets(len(rows[0])), zip(*rows, strict=True), strict=True):
        members, mark = own[0].quantity.components, dict[str, Any](color=GREY, marker="*")
        if members:
            mark["color"], _, mark["marker"] = style.component_style(members[0])
        for y, (each, look) in enumerate(zip(own, looks, strict=True)):
            x = each.lower, each.mle, each.upper
            ax.plot(x, [y + offset] * 3, markevery=[1], markersize=6, **mark, **look)
        label = " + ".join(str(k + 1) for k in members) or shares.label(result, own[0])
        handles.append(Line2D([], [], linestyle="", label=label, **mark))
    ax.locator_params(axis="x", nbins=5)
    ax.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:z.6g}%"))
    style.label_axes(ax, "share, with 95% intervals")
    style.legend_above(ax, handles)


def _name_rows(ax: Axes, names: Sequence[str]) -> None:
    labels = [style.fitting_text(name, 20) for name in names]
    ax.set_yticks(range(len(names)), labels, **style.LITERAL)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="x", color=PALE, linewidth=0.6)
    ax.set_axisbelow(True)
