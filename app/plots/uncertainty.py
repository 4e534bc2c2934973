"""How sure the parameters are, by EM's account and by the posterior's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from mixcheck.compare.quantities import values
from mixcheck.core.arrays import Array
from mixcheck.core.constraints import layout_of
from mixcheck.core.errors import InputError
from mixcheck.plots import style
from mixcheck.plots.style import GREY, INK, AxesGrid
from mixcheck.result import Result

MOST_PARAMETERS = 16
_MOST_DRAWS = 2000
_LARGEST_DRAWN = 1e300  # a wide lognormal's mean can overflow
# Each point estimate's column in the comparison table, and its mark.
_MARKS: dict[str, dict[str, Any]] = {
    "mle": {"label": "MLE", "marker": "o", "markersize": 5.5, "color": INK},
    "map": {"label": "MAP", "marker": "D", "markersize": 5, "color": INK, "mfc": "white"},
    "estimate": {"label": "your estimate", "marker": "X", "markersize": 7, "color": INK, "mew": 0},
}


def parameter(result: Result, ax: Axes | None = None, *, row: int = 0) -> Axes:
    """One `row` of `result.table`: its posterior, over the MLE ± 1.96 SE and the MAP."""
    _require_rows(result, [row])
    ax, summary = style.axes_for(ax, (3.2, 2.2)), result.parameters[row]
    color, line = style.color_of(summary.quantity.component), summary._asdict()
    if result.posterior is not None:
        draws = _draws(result)[:, row]
        counts, edges = np.histogram(draws, 30, range=_bulk(draws))
        ax.stairs(counts / counts.max(), edges, fill=True, color=color, alpha=0.6)
    ends = line["mle"] + np.array([-1.96, 1.96]) * line["standard_error"]
    ax.plot(ends, [-0.16, -0.16], color=INK, linewidth=1.2)
    present = [name for name in _MARKS if np.isfinite(line[name])]
    for place, name in enumerate(present):
        ax.plot(line[name], -0.16 - 0.2 * place, linestyle="", **_MARKS[name])
    ax.set(ylim=(-0.14 - 0.2 * len(present), 1.03), yticks=[])
    ax.spines["left"].set_visible(False)
    ax.locator_params(axis="x", nbins=3)
    title = style.fitting_text(_name(result, row), 26)
    ax.set_title(title, loc="left", fontsize="medium", **style.LITERAL)
    return ax


def parameters(result: Result, axes: Any = None, *, rows: Sequence[int] | None = None) -> AxesGrid:
    """A `parameter` on each of the axes, for `rows` of `result.table` or the first sixteen."""
    rows = range(min(len(result.parameters), MOST_PARAMETERS)) if rows is None else rows
    _require_rows(result, rows)
    if axes is None:
        across = min(len(rows), 3 if len(rows) in (5, 6, 9) else 4)
        down = -(-len(rows) // across)
        grid = style.grid_for(None, (down, across), (2.1 * across, 1.5 * down + 0.4)).ravel()
        for spare in grid[len(rows) :]:
            spare.remove()
        grid = grid[: len(rows)]
        marks = [mark for name, mark in _MARKS.items() if result.table[name].notna().any()]
        handles: list[Artist] = [Line2D([], [], linestyle="", **mark) for mark in marks]
        if result.posterior is not None:
            handles.insert(0, Patch(color=GREY, alpha=0.6, label="posterior"))
        first: Axes = grid.tolist()[0]
        first.figure.legend(handles=handles, loc="outside upper left", ncols=4, frameon=False)
    else:
        grid = style.grid_for(axes, (1, len(rows)), style.SIZE).ravel()
    for ax, row in zip(grid, rows, strict=True):
        parameter(result, ax, row=row)
    return grid


def weakest_direction(result: Result, ax: Axes | None = None) -> Axes:
    """Posterior draws of the two parameters that the least informed direction moves most."""
    draws = _draws(result)
    assert result.weakest_direction is not None
    rows = list(result.weakest_direction.rows)
    ax = style.axes_for(ax, (4.8, 4.0))
    x, y = draws[:: -(-len(draws) // _MOST_DRAWS), rows].T
    ax.scatter(x, y, 7, GREY, alpha=0.4, linewidths=0, rasterized=True, label="posterior")
    for name, mark in _MARKS.items():
        point = result.table[name].to_numpy()[rows]
        if np.isfinite(point).all():
            larger = mark["markersize"] * (1.7 if name == "mle" else 1.1)
            ax.plot(*point, linestyle="", **mark | {"markersize": larger})
    ax.locator_params(nbins=6)
    style.label_axes(ax, _name(result, rows[0]), _name(result, rows[1]))
    style.legend_above(ax)
    return ax


def _draws(result: Result) -> Array:
    """The posterior of each row of the comparison table, (draws, rows)."""
    layout = layout_of(result.model, result.distribution.scaling)
    with np.errstate(all="ignore"):
        found = values(layout, result.draws().mixture)
    return np.minimum(found, _LARGEST_DRAWN)


def _bulk(draws: Array) -> tuple[float, float]:
    """The range of nearly all draws, less a long tail that would squeeze the rest into one bar."""
    lowest, low, high, highest = np.quantile(draws, [0.001, 0.025, 0.975, 0.999]).tolist()
    least = 1e-9 * abs(low)  # the draws of a fixed parameter differ only by rounding
    return max(lowest, 2 * low - high) - least, min(highest, 2 * high - low) + least


def _name(result: Result, row: int) -> str:
    return result.parameters[row].quantity.numbered(result.names)


def _require_rows(result: Result, rows: Sequence[int]) -> None:
    result.require_fit()
    if not len(rows) or not all(row in range(len(result.parameters)) for row in rows):
        raise InputError(
            f"The table's rows are 0 to {len(result.parameters) - 1}, not {list(rows)}."
        )
