"""Rows and components in two columns at a time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from mixcheck.core.arrays import Array
from mixcheck.core.errors import InputError, UnavailableError
from mixcheck.em.distribution import Distribution
from mixcheck.em.families.gaussian import Gaussian
from mixcheck.plots import style
from mixcheck.plots.column import Column, column_index
from mixcheck.plots.distribution import draw_density
from mixcheck.plots.style import GREY, INK, AxesGrid
from mixcheck.result import Result

MOST_COLUMNS = 5
MOST_POINTS = 4000


class Points(NamedTuple):
    """The rows that are drawn."""

    values: Array  # (m, d)
    counts: Array  # (m,)
    memberships: Array | None  # (K, m), at the MLE


def points_of(result: Result) -> Points:
    """Every row, or a sample of them in proportion to their counts."""
    rows = result.rows.counted().without("subject")
    if len(rows) > MOST_POINTS:
        rng = np.random.default_rng(result.seed)
        drawn = rng.choice(len(rows), MOST_POINTS, p=rows.counts / rows.counts.sum())
        rows = rows.take(drawn).changed(weights=None)
    memberships = None if result.mle is None else result.distribution.explain(rows)[1]
    return Points(rows.values, rows.counts, memberships)


def telling_columns(result: Result, most: int) -> list[int]:
    """Columns, each added where it most lowers the Bhattacharyya overlap of the components."""
    d = len(result.names)
    chosen: list[int] = []
    if result.mle is None or d <= most:
        return list(range(min(d, most)))
    mixture = result.distribution.mixture
    i, j = np.triu_indices(result.n_components, 1)
    variances = mixture.sds[i] ** 2 + mixture.sds[j] ** 2
    distances = (mixture.locations[i] - mixture.locations[j]) ** 2 / (4 * variances)
    distances += np.log(variances / (2 * mixture.sds[i] * mixture.sds[j])) / 2
    for _ in range(most):
        overlaps = np.exp(-distances - distances[:, chosen].sum(axis=1, keepdims=True)).sum(axis=0)
        overlaps[chosen] = np.inf
        chosen.append(int(overlaps.argmin()))
    return sorted(chosen)


def clusters(
    result: Result, ax: Axes | None = None, *, columns: Sequence[int | str] = (0, 1)
) -> Axes:
    """Rows by their likeliest component, and ellipses that hold 50% and 95% of each component.

    A point's area follows its row's weight. A row that lacks one of the two cells is a tick on
    the other's axis. An estimate that was judged is dashed.
    """
    across, up = _chosen(result, columns, exactly=2)
    ax = style.axes_for(ax, (5.6, 4.2))
    points = points_of(result)
    _draw_clusters(result, points, ax, [across, up], 14)
    _draw_incomplete(points, ax, [across, up])
    style.label_axes(ax, result.names[across], result.names[up])
    if result.estimate is not None:
        style.legend_above(ax)
    return ax


def pairs(
    result: Result, axes: Any = None, *, columns: Sequence[int | str] | None = None
) -> AxesGrid:
    """`clusters` for each pair of columns, under each column's `density`, on d by d axes.

    Without `columns`, it shows the first five.
    """
    first = range(min(len(result.names), MOST_COLUMNS))
    chosen = _chosen(result, first if columns is None else columns)
    d, points = len(chosen), points_of(result)
    grid = style.grid_for(axes, (d, d), (1.7 * d + 0.6, 1.6 * d + 0.5))
    margins = [Column.of(result, column, log=False) for column in chosen]
    for (i, j), ax in np.ndenumerate(grid):
        if j > i:
            ax.set_visible(False)
            continue
        if i == j:
            draw_density(margins[j], ax)
            ax.set_yticks([])
            ax.spines["left"].set_visible(False)
        else:
            _draw_clusters(result, points, ax, [chosen[j], chosen[i]], 6)
            ax.set(xlim=margins[j].limits, ylim=margins[i].limits)
        bottom = i == d - 1
        left = j == 0 and i > 0
        ax.tick_params(labelbottom=bottom, labelleft=left)
        ax.locator_params(axis="x", nbins=4)
        x_label = margins[j].name if bottom else ""
        y_label = margins[i].name if left else ""
        style.label_axes(ax, x_label, y_label, width=18)
    return grid


def _chosen(result: Result, columns: Sequence[int | str], exactly: int | None = None) -> list[int]:
    if len(result.names) == 1:
        raise UnavailableError("This picture needs two columns or more; for one, use density.")
    if len(columns) < 2 or exactly not in (None, len(columns)):
        raise InputError(f"Give two columns{'' if exactly else ' or more'}, not {len(columns)}.")
    return [column_index(result, column) for column in columns]


def _draw_clusters(result: Result, points: Points, ax: Axes, pair: list[int], area: float) -> None:
    x, y = points.values[:, pair].T
    sizes = np.minimum(points.counts / points.counts.mean(), 20)
    areas = area * min(1, (400 / len(x)) ** 0.5) * sizes
    dots: dict[str, Any] = {"linewidths": 0, "alpha": 0.7, "rasterized": len(x) > 500}
    if result.mle is None or points.memberships is None:
        ax.scatter(x, y, areas, color=GREY, **dots)
    else:
        owners = points.memberships.argmax(axis=0)
        for k, location in enumerate(result.distribution.mixture.locations):
            look, own = style.component_style(k), owners == k
            ax.scatter(x[own], y[own], areas[own], color=look.color, marker=look.marker, **dots)
            for share, width in ((0.5, 0.8), (0.95, 1.5)):
                outline = ellipse(result.distribution, k, pair, share)
                ax.plot(*outline, color=look.color, linestyle=look.linestyle, linewidth=width)
            style.number_component(ax, k, *location[pair])
    if result.estimate is not None:
        for k in range(result.n_components):
            outline = ellipse(
                Distribution.of(result.model, result.estimate.mixture()), k, pair, 0.95
            )
            ax.plot(*outline, "--", color=INK, linewidth=1, label=None if k else "your estimate")


def _draw_incomplete(points: Points, ax: Axes, pair: list[int]) -> None:
    x, y = points.values[:, pair].T
    ticks: dict[str, Any] = {"color": GREY, "linewidth": 0.8}
    if (only_x := np.isnan(y) & ~np.isnan(x)).any():
        ax.vlines(x[only_x], 0, 0.03, transform=ax.get_xaxis_transform(), **ticks)
    if (only_y := np.isnan(x) & ~np.isnan(y)).any():
        ax.hlines(y[only_y], 0, 0.02, transform=ax.get_yaxis_transform(), **ticks)


def ellipse(fit: Distribution, k: int, pair: list[int], share: float) -> Array:
    """The outline (2, n) that holds `share` of a component's margin in a pair of columns."""
    mixture, components = fit.mixture, fit.components
    assert isinstance(components, Gaussian)
    extra = () if mixture.extras is None else (mixture.extras[k],)
    radius = np.sqrt(components.distance_quantile(share, 2, *extra))
    factor, sds = mixture.scales[k, pair], mixture.sds[k, pair]
    phase = np.arccos(np.clip(factor[0] @ factor[1] / sds.prod(), -1, 1))
    angles = np.linspace(0, 2 * np.pi, 120)
    waves = np.cos([angles, angles + phase])
    return mixture.locations[k, pair, None] + radius * sds[:, None] * waves
