"""How the fit was found: EM's progress, the maxima that it reached, and the choice of K."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from mixcheck.compare.selection.candidates import Selection
from mixcheck.core.errors import InputError, UnavailableError
from mixcheck.plots import style
from mixcheck.plots.style import GREY, INK, PALE
from mixcheck.result import Result

_MOST_MAXIMA = 8
_CRITERIA = {"bic": "BIC", "icl": "ICL", "aic": "AIC"}
# Colours mean components, so these lines differ in shade, dash and marker only.
_LINES = (
    (INK, "o-"),
    (GREY, "s--"),
    (INK, "^:"),
    (GREY, "D-."),
    (GREY, "v-"),
    (INK, "P--"),
    (GREY, "X:"),
    (INK, "*-."),
)


def history(source: Any, ax: Axes | None = None) -> Axes:
    """The winning start's log-likelihood by round, from a result or a `mixcheck.em` estimator."""
    name = "log_likelihood_history" if isinstance(source, Result) else "log_likelihood_history_"
    if not hasattr(source, name):
        raise InputError("history needs a result, or a fitted estimator from mixcheck.em.")
    heights = getattr(source, name)
    if not len(heights):
        raise UnavailableError("There is no fit, because every start collapsed.")
    ax = style.axes_for(ax)
    marker = "o" if len(heights) <= 60 else ""
    rounds = np.arange(1, len(heights) + 1)
    ax.plot(rounds, heights, color=INK, marker=marker, markersize=3.5, label="EM")
    if isinstance(source, Result) and source.estimate is not None:
        ax.axhline(source.estimate.log_likelihood, color=GREY, ls="--", label="your estimate")
        style.legend_above(ax)
    ax.ticklabel_format(axis="y", style="plain", useOffset=False)
    style.whole_ticks(ax.xaxis)
    style.label_axes(ax, "round of EM", "log-likelihood")
    return ax


def maxima(result: Result, ax: Axes | None = None) -> Axes:
    """How many of EM's starts reached each maximum, how low it lies, and its posterior mass."""
    modes, bars = result.modes, []
    for row in modes.head(_MOST_MAXIMA).itertuples():
        drop = modes["log_likelihood"].iloc[0] - row.log_likelihood
        label = f"{row.Index + 1}: {_shortfall(drop)}" if row.Index else "1: the MLE"
        mass = "" if pd.isna(row.mass) else f"  (mass {row.mass:.0%})"
        bars.append((label, row.starts, mass, GREY if row.Index else INK))
    if len(modes) > _MOST_MAXIMA:
        rest = modes["starts"].iloc[_MOST_MAXIMA:]
        bars.append((f"{len(rest)} more maxima", rest.sum(), "", GREY))
    lost = {"collapsed": result.starts.collapsed, "stopped, far behind": result.starts.abandoned}
    bars += [(label, count, "", PALE) for label, count in lost.items() if count]

    labels, counts, masses, colors = zip(*bars, strict=True)
    ax = style.axes_for(ax, (6.4, 1.1 + 0.35 * max(len(bars), 3)))
    drawn = ax.barh(labels, counts, height=0.62, color=colors)
    notes = [f"{count}{mass}" for count, mass in zip(counts, masses, strict=True)]
    ax.bar_label(drawn, notes, padding=4, fontsize="small")
    ax.set(xlim=(0, 1.6 * max(counts)), ylim=(max(len(bars), 3) - 0.3, -0.7))
    ax.tick_params(axis="y", length=0)
    style.whole_ticks(ax.xaxis)
    style.label_axes(ax, f"starts, of {result.starts.total}")
    return ax


def _shortfall(drop: float) -> str:
    if abs(drop) < 0.005:
        return "as high"
    return f"{abs(drop):,.{2 if abs(drop) < 100 else 0}f} nats {'lower' if drop > 0 else 'higher'}"


def criteria(
    source: Result | Selection, ax: Axes | None = None, *, criterion: str | None = None
) -> Axes:
    """Information criteria against K, with a ring on each one's lowest value.

    A selection among one kind of model shows BIC, ICL and AIC. Among several, each has a line of
    one `criterion`, "bic" unless given. A result knows BIC for the K that it tried.
    """
    table = source.table if isinstance(source, Selection) else source.criteria
    known = [name for name in _CRITERIA if name in table]
    if criterion not in (None, *known):
        raise InputError(f"Unknown criterion {criterion!r}; choose from {', '.join(known)}.")
    models = _models(table)
    names = [criterion or "bic"] if criterion or len(models) > 1 else known
    ax, looks = style.axes_for(ax), cycle(_LINES)
    for name in names:
        for model, rows in models.items():
            color, line = next(looks)
            label = model if len(models) > 1 else _CRITERIA[name]
            ax.plot(rows["n_components"], rows[name], line, color=color, markersize=4, label=label)
        if table[name].notna().any():
            best = table.loc[table[name].idxmin()]
            ax.scatter(best["n_components"], best[name], 150, facecolor="none", edgecolor=INK)
    ax.margins(0.07)
    ax.ticklabel_format(axis="y", style="plain", useOffset=False)
    style.whole_ticks(ax.xaxis)
    what = _CRITERIA[names[0]] if len(names) == 1 else "criterion"
    style.label_axes(ax, "number of components, K", f"{what} (lower is better)")
    if len(models) * len(names) > 1:
        style.legend_above(ax)
    return ax


def _models(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The rows of each kind of model, named by what sets it apart."""
    keys = [
        key for key in ("family", "covariance_type") if key in table and table[key].nunique() > 1
    ]
    if not keys:
        return {"": table}
    groups = table.groupby(keys, sort=False, dropna=False)
    return {" ".join(word for word in words if pd.notna(word)): rows for words, rows in groups}
