"""What all pictures share: each component's look, new axes, labels and legends."""

import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from numpy.typing import NDArray

from mixcheck.core.arrays import Array
from mixcheck.core.errors import InputError
from mixcheck.printable import printable

AxesGrid = NDArray[np.object_]

INK, GREY, PALE = "#1f2328", "#6e7781", "#dde1e6"
BARS, BAR_EDGES, _BAND = "#e4e7eb", "#8f99a4", "#5873a8"
TAILS = (0.025, 0.975)
SIZE = (6.4, 3.6)
_KEY_WIDTH, _LETTER_WIDTH = 0.37, 0.06  # inches, in a legend
# Users' names are never formulas, whatever dollars and backslashes they hold.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}

# Six of Okabe and Ito's colours, then two dark ones of Paul Tol's. No longer list stays distinct
# to colour-blind readers, so further components repeat it with other dashes and markers.
_COLORS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288", "#882255")
_MARKERS = ("o", "^", "s", "D", "v", "P", "X")
_DASHES = ((), (5, 2), (1, 1.5), (5, 2, 1, 2), (9, 2), (5, 2, 1, 2, 1, 2), (2.5, 4))


class ComponentStyle(NamedTuple):
    """How one component is drawn, under matplotlib's own keywords."""

    color: str
    linestyle: Any
    marker: str


def component_style(component: int) -> ComponentStyle:
    """The look of a component, counted from 0, in every picture."""
    lap, place = divmod(component, len(_COLORS))
    return ComponentStyle(
        _COLORS[place], (0, _DASHES[lap % len(_DASHES)]), _MARKERS[(place + lap) % len(_MARKERS)]
    )


def color_of(component: int | None) -> str:
    """Grey stands for all components at once."""
    return GREY if component is None else component_style(component).color


def axes_for(ax: Axes | None, size: tuple[float, float] = SIZE) -> Axes:
    return grid_for(None if ax is None else [ax], (1, 1), size).item()


def grid_for(axes: Any, shape: tuple[int, int], size: tuple[float, float]) -> AxesGrid:
    """The axes given, or those of a new figure, as an array of this shape."""
    if axes is None:
        from matplotlib import pyplot  # only here, so that given axes need no backend

        axes = pyplot.subplots(*shape, figsize=size, layout="constrained")[1]
    grid = np.asarray(axes, dtype=object)
    if grid.size != shape[0] * shape[1]:
        raise InputError(f"This picture needs {shape[0]} by {shape[1]} axes, not {grid.size}.")
    for ax in grid.flat:
        ax.spines[["top", "right"]].set_visible(False)
        ax.spines[["left", "bottom"]].set_color(GREY)
        ax.tick_params(which="both", color=GREY, labelsize="small")
    return grid.reshape(shape)


def fitting_text(words: str, width: int = 44) -> str:
    """A user's words on at most three lines."""
    return textwrap.fill(printable(words), width, max_lines=3, placeholder="…")


def label_axes(ax: Axes, x: str = "", y: str = "", width: int = 36) -> None:
    ax.set_xlabel(fitting_text(x, width + width // 3), **LITERAL)
    ax.set_ylabel(fitting_text(y, width), **LITERAL)


def legend_above(ax: Axes, handles: Sequence[Artist] | None = None) -> None:
    """Outside the axes, where it can hide no data, on as many rows as their width calls for."""
    handles = ax.get_legend_handles_labels()[0] if handles is None else handles
    needed = sum(_KEY_WIDTH + _LETTER_WIDTH * len(str(each.get_label())) for each in handles)
    rows = np.ceil(needed / (ax.bbox.width / ax.figure.dpi))
    ax.legend(
        handles=handles,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=max(int(np.ceil(len(handles) / max(rows, 1))), 1),
        frameon=False,
        fontsize="small",
        handlelength=1.6,
        handletextpad=0.5,
        columnspacing=1.1,
        borderpad=0,
    )


def band(ax: Axes, x: Array, ends: Array) -> None:
    low, high = ends.T
    ax.fill_between(x, low, high, color=_BAND, alpha=0.27, linewidth=0, zorder=2, label="95% band")


def number_component(ax: Axes, component: int, x: float, y: float) -> None:
    """Write a component's number on it, so that colour is never the only clue."""
    ax.annotate(
        str(component + 1),
        (x, y),
        ha="center",
        va="center_baseline",
        color=INK,
        fontweight="bold",
        fontsize="small",
        bbox={"boxstyle": "circle,pad=0.15", "fc": "white", "ec": color_of(component), "lw": 1.3},
        zorder=6,
        annotation_clip=False,
    )


def draw_components(ax: Axes, x: Array, positions: Array, curves: Array, top: float) -> None:
    """Each curve's number stands as high on it as it can, off the edges and the other numbers."""
    across = (positions - positions[0]) / (np.ptp(positions) or 1)
    taken: list[Array] = []
    for k, curve in enumerate(curves):
        look, up = component_style(k), np.minimum(curve / top, 1)
        visible = np.where(curve > curves.max(axis=1).min() / 300, curve, np.nan)
        ax.plot(x, visible, color=look.color, linestyle=look.linestyle, linewidth=2.6, zorder=3)
        crowded = (abs(across - 0.5) > 0.475) | (curve > top)
        for u, v in taken:
            crowded |= (abs(across - u) < 0.04) & (abs(up - v) < 0.08)
        at = np.argmax(np.where(crowded, up / 4, up))
        number_component(ax, k, x[at], up[at] * top)
        taken.append(np.array([across[at], up[at]]))


def plain_log_ticks(axis: Axis, low: float, high: float) -> None:
    """Ticks such as 0.1, 1 and 10, with more between them on a short axis."""
    decades = np.log10(high) - np.log10(low)
    steps = (1.0, 2.0, 5.0) if decades < 2.7 else (1.0,)
    axis.set_major_locator(
        ticker.MaxNLocator(6) if decades < 0.8 else ticker.LogLocator(subs=steps, numticks=8)
    )
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(ticker.NullFormatter())


def whole_ticks(axis: Axis) -> None:
    axis.set_major_locator(ticker.MaxNLocator("auto", integer=True, min_n_ticks=1))
