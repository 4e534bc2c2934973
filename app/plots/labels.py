"""Which row belongs to which component, and which label to which component."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from mixcheck.compare.intervals.summary import SHARE
from mixcheck.compare.relabelling.relabel import Relabelling
from mixcheck.core.arrays import Array
from mixcheck.core.data.observations import Observations
from mixcheck.core.data.validation import LARGEST_VALUE
from mixcheck.core.errors import InputError, UnavailableError
from mixcheck.core.mixture import permute_components
from mixcheck.em.distribution import Distribution
from mixcheck.plots import style
from mixcheck.plots.column import Column
from mixcheck.plots.scatter import points_of
from mixcheck.plots.style import GREY, AxesGrid
from mixcheck.result import Result

_MOST_DOTS = 1500
_MOST_NAMED_CHAINS = 12


def memberships(result: Result, ax: Axes | None = None, *, log: bool | None = None) -> Axes:
    """The probability that a row came from each component, at the MLE.

    For one column it is a curve along the values, in a 95% band. For several,
    the rows stand side by side, grouped by likeliest component with the surest first.
    """
    result.require_fit()
    ax = style.axes_for(ax)
    if len(result.names) == 1:
        _draw_curves(Column.of(result, 0, log), ax)
    else:
        _draw_sorted_rows(result, ax)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return ax


def _draw_curves(shown: Column, ax: Axes) -> None:
    x = shown.grid

    def responsibilities(fit: Distribution, x: Array) -> Array:
        return fit.continuous().explain(Observations(x))[1]

    curves, bands = responsibilities(shown.fit, x), shown.band(responsibilities, x, SHARE)
    homes = (shown.densities(shown.fit, x) * curves).argmax(axis=1)
    for k, (curve, home) in enumerate(zip(curves, homes, strict=True)):
        look = style.component_style(k)
        ax.plot(x, curve, color=look.color, linestyle=look.linestyle, linewidth=2)
        ax.fill_between(x, *bands[k].T, color=look.color, alpha=0.22, linewidth=0)
        style.number_component(ax, k, x[home], curve[home])
    shown.set_up(ax)
    ax.set_ylim(-0.02, 1.06)
    style.label_axes(ax, shown.name, "probability of component")


def _draw_sorted_rows(result: Result, ax: Axes) -> None:
    _, counts, shares = points_of(result)
    assert shares is not None
    order = np.lexsort((-shares.max(axis=0), shares.argmax(axis=0)))
    shares = shares[:, order]
    edges = np.append(0, np.cumsum(counts[order])) / counts.sum()
    owners = shares.argmax(axis=0)
    for k, (share, top) in enumerate(zip(shares, np.cumsum(shares, axis=0), strict=True)):
        color, own = style.color_of(k), np.flatnonzero(owners == k)
        ax.stairs(top, edges, baseline=top - share, fill=True, color=color, rasterized=True)
        if len(own):
            ax.axvline(edges[own[0]], color="white", linewidth=1)
            style.number_component(ax, k, (edges[own[0]] + edges[own[-1] + 1]) / 2, 0.5)
    ax.set(xlim=(0, 1), ylim=(0, 1))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    style.label_axes(ax, "rows, the surest of each component first", "probability of component")


class _Trace(NamedTuple):
    """One number for each component in each draw, (chain, draw, K)."""

    label: str
    before: Array
    after: Array


def traces(
    source: Result | Relabelling, axes: Any = None, *, variable: str | None = None
) -> AxesGrid:
    """The chains end to end, as sampled and after relabelling, on two axes.

    `source` is a result, or what `mixcheck.compare.relabel` returns. Without a `variable`, such
    as "weights", it shows the one that tells the components apart best. R-hat is the largest
    over all parameters.
    """
    found, rhats = _traces_of(source)
    if variable is not None and variable not in found:
        raise InputError(f"There is no variable {variable!r}; choose from {', '.join(found)}.")
    trace = max(found.values(), key=_separation) if variable is None else found[variable]
    grid = style.grid_for(axes, (2, 1), (6.4, 4.2))[:, 0]
    sampling = source.sampling if isinstance(source, Result) else None
    apart = sampling is not None and sampling.reweighted
    titles = (
        f"As sampled: R-hat {rhats[0]:.2f}",
        f"Relabelled: R-hat {rhats[1]:.2f}{' within modes' if apart else ''}",
    )
    for ax, title, draws in zip(grid, titles, (trace.before, trace.after), strict=True):
        _draw_chains(ax, draws)
        ax.set_title(title, loc="left", fontsize="medium")
        style.label_axes(ax, "chain" if ax is grid[1] else "", trace.label, width=20)
    grid[1].legend(
        handles=[_swatch(k) for k in range(trace.after.shape[2])],
        loc="lower left",
        bbox_to_anchor=(1, 0),
        ncols=-(-trace.after.shape[2] // 8),
        frameon=False,
        fontsize="small",
        handletextpad=0,
        borderpad=0,
    )
    return grid


def _traces_of(source: Result | Relabelling) -> tuple[dict[str, _Trace], tuple[float, float]]:
    found = {}
    if isinstance(source, Relabelling):
        orders = source.permutations
        for name, variable in source.posterior["posterior"].dataset.items():
            # A single weight, or a variable of another group, is permuted but has no trace.
            if name in source.permuted and orders.shape[2] in variable.shape[2:]:
                after = _by_component(variable, orders.shape[2])
                before = permute_components(after, orders.argsort())
                found[str(name)] = _Trace(str(name), before, after)
        if not found:
            raise UnavailableError("No variable of these draws has an axis of components.")
        return found, (source.rhat_before, source.rhat_after)
    if source.posterior is None or source.sampling is None:
        raise UnavailableError("This result has no posterior; its findings say why.")
    chains = source.posterior["chains"].dataset
    own = {each.name: each.link for each in source.model.family.parameters}
    for name in dict.fromkeys(("weights", "means", *own)):
        before = _by_component(chains[name], source.n_components)
        label = name.removesuffix("s").replace("_", " ")
        if own.get(name) == "matrix":
            label = "sd" if name == "covariances" else "scale"
            before = np.sqrt(before)
        if len(source.names) > 1 and "feature" in chains[name].dims:
            label += f" of {source.names[0]}"
        after = permute_components(before, chains["permutations"].to_numpy())
        found[name] = _Trace(label, before, after)
    return found, (source.sampling.rhat_before, source.sampling.rhat_after)


def _by_component(variable: xr.DataArray, k: int) -> Array:
    """Each component's first entry."""
    values = np.moveaxis(variable.to_numpy(), variable.shape.index(k, 2), 2)
    return values.reshape(*values.shape[:3], -1)[..., 0]


def _separation(trace: _Trace) -> float:
    """How far the closest two components lie apart, in their own sds."""
    if not np.abs(trace.after).max() < LARGEST_VALUE:  # a mean can overflow, or not exist
        return -1
    means, sds = trace.after.mean(axis=(0, 1)), trace.after.std(axis=(0, 1))
    order = means.argsort()
    spreads = sds[order][1:] + sds[order][:-1]
    if not len(spreads) or not spreads.all():
        return float(sds.any())
    return float((np.diff(means[order]) / spreads).min())


def _draw_chains(ax: Axes, draws: Array) -> None:
    n_chains, n_draws, n_components = draws.shape
    every = -(-n_chains * n_draws // _MOST_DOTS)
    x = (0.5 + np.arange(n_chains * n_draws) / n_draws)[::every]
    for k in range(n_components):
        look, y = style.component_style(k), draws[..., k].ravel()[::every]
        ax.scatter(x, y, 4, look.color, marker=look.marker, alpha=0.7, lw=0, rasterized=True)
    stride = -(-n_chains // _MOST_NAMED_CHAINS)
    for chain in range(stride, n_chains, stride):
        ax.axvline(chain + 0.5, color=GREY, linewidth=0.5)
    ax.set_xlim(0.5, n_chains + 0.5)
    ax.set_xticks(range(1, n_chains + 1, stride))
    ax.tick_params(axis="x", length=0)


def _swatch(k: int) -> Line2D:
    look = style.component_style(k)
    return Line2D([], [], linestyle="", color=look.color, marker=look.marker, label=str(k + 1))
