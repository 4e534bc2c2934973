"""Times to an event: the survival curve and the hazard."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from mixcheck.compare.intervals.predictions import require_one_column
from mixcheck.compare.intervals.summary import SHARE
from mixcheck.core.arrays import Array
from mixcheck.core.wording import figure
from mixcheck.em.distribution import Distribution
from mixcheck.plots import style
from mixcheck.plots.column import Column
from mixcheck.plots.style import INK
from mixcheck.result import Result

_MOST_STEPS = 1500
_MUCH_CENSORED = 0.25  # of the rows; a histogram would then rest on few of them


def survival(
    result: Result, ax: Axes | None = None, *, log: bool | None = None, group: Any = None
) -> Axes:
    """The share above each value, in a 95% band, over the data's own estimate.

    That is Kaplan-Meier's or Turnbull's. The colours above the curve split the events so far among
    the components. For truncated rows, everything is conditional on their window.
    """
    require_one_column(result, "Survival curves")
    shown, ax = Column.of(result, 0, log, group), style.axes_for(ax)
    low, high = shown.window
    x, steps = np.unique(np.clip(shown.grid, low, high)), _steps(shown)
    ax.plot(*steps, color=INK, linewidth=1, zorder=5, label=estimate_name(shown))
    color = style.color_of(0 if result.n_components == 1 else None)
    curve = shown.draw_curve(ax, x, shown.survival, SHARE, color=color, linewidth=2.6)
    lowest = np.append(steps[1], curve).min(initial=1)
    if len(curve):
        if result.n_components > 1:
            _draw_events(shown, ax, x, curve)
        if np.inf in shown.atoms and high == np.inf:
            never = (shown.fit.mixture.shares[-1] / shown.in_window(shown.fit)).item()
            ax.axhline(never, color=INK, linestyle=":", linewidth=1.2, label="never fails")
            lowest = min(lowest, never)
    shown.set_up(ax)
    ax.set_xlim(np.clip(shown.limits, low, high).tolist())
    fall = max(1 - lowest, 1e-9)
    ax.set_ylim(max(1 - 1.5 * fall, -0.02), 1 + 0.03 * fall)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    limits = [
        f"{side} {figure(end, 4)}"
        for side, end in (("above", low), ("below", high))
        if np.isfinite(end)
    ]
    condition = f", of those {' and '.join(limits)}" if limits else ""
    what = "surviving" if is_life_test(result) else "above each value"
    style.label_axes(ax, shown.name, f"share {what}{condition}", width=30)
    style.legend_above(ax)
    return ax


def is_life_test(result: Result) -> bool:
    rows = result.rows
    censored = np.average(rows.upper == np.inf, weights=rows.counts)
    return np.inf in result.model.atoms or bool(censored >= _MUCH_CENSORED)


def estimate_name(shown: Column) -> str:
    rows = shown.rows
    if rows.all_exact and not rows.truncated:
        return "data"
    simple = ((rows.lower == rows.upper) | (rows.upper == np.inf)).all()
    return "Kaplan-Meier" if simple and shown.window[1] == np.inf else "Turnbull"


def _steps(shown: Column) -> Array:
    """(2, m): the estimate's corners. It is undefined within an interval, and drawn straight."""
    lower, upper, mass = shown.estimate
    after = 1 - np.cumsum(mass)
    x, y = np.ravel([lower, upper], order="F"), np.ravel([after + mass, after], order="F")
    x, y = np.append(max(shown.window[0], shown.limits[0]), x), np.append(1, y)
    known = np.isfinite(x) & ((x > 0) | (not shown.log))
    known[0] = (x[0] < lower[0]) & (lower[0] > -np.inf)
    corners = np.array([x, y])[:, known]
    return corners[:, np.linspace(0, known.sum() - 1, min(known.sum(), _MOST_STEPS)).astype(int)]


def _draw_events(shown: Column, ax: Axes, x: Array, curve: Array) -> None:
    fit, low = shown.fit, np.array(shown.window[:1])
    weights = fit.mixture.shares[: shown.result.n_components] / shown.in_window(fit)
    for k, weight in reversed(list(enumerate(weights))):
        own = fit.component(k)
        events = weight * (own.sf(low) - own.sf(x))
        ax.fill_between(x, curve, curve + events, color=style.color_of(k), alpha=0.22, linewidth=0)
        at = min(np.searchsorted(events, 0.9 * events[-1]), len(x) - 1)
        style.number_component(ax, k, x[at], curve[at] + events[at] / 2)
        curve = curve + events


def hazard(
    result: Result, ax: Axes | None = None, *, log: bool | None = None, group: Any = None
) -> Axes:
    """The rate of events among those that have lasted so far, in a 95% band.

    Each component's part of it is coloured, and the parts add up to the whole.
    """
    require_one_column(result, "Hazards")
    shown = Column.of(result, 0, log, group)
    x = np.unique(np.clip(shown.grid, *shown.span))

    def parts_of(fit: Distribution, x: Array) -> Array:
        return fit.weighted_densities(x) / np.maximum(fit.sf(x), 1e-300)[..., None, :]

    parts, ax = parts_of(shown.fit, x), style.axes_for(ax)
    total = shown.draw_curve(ax, x, lambda fit, x: parts_of(fit, x).sum(axis=-2), linewidth=1.3)
    top = 1.3 * total.max() or 1
    if len(parts) > 1:
        style.draw_components(ax, x, shown.to_axis(x), parts, top)
    shown.set_up(ax)
    ax.set_ylim(0, top)
    style.label_axes(ax, shown.name, "hazard")
    style.legend_above(ax)
    return ax
