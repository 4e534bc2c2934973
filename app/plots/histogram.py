"""A histogram of rows as they were observed: exact, rounded, binned, censored or truncated."""

from typing import NamedTuple

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.data.rounding import Margin
from mixcheck.plots.column import Column

_FEWEST_BINS, _MOST_BINS = 10, 100


class Histogram(NamedTuple):
    """Its areas are shares of the rows, or for truncated rows of all within their window."""

    densities: Array  # for each unit along the axis
    edges: Array
    below: float  # the shares of rows known only to lie beyond the first and the last edge
    above: float


def histogram(shown: Column) -> Histogram:
    """From the Kaplan-Meier or Turnbull estimate, which for exact rows is a plain count."""
    lower, upper, mass = shown.estimate
    at_point = (lower == upper) & np.isin(lower, shown.atoms)
    from_zero = (lower <= 0) & (lower < upper) & (shown.log or shown.positive)
    left, right = (lower == -np.inf) | (from_zero & shown.log), upper == np.inf
    closed = ~(at_point | left | right)
    ends = upper[left].max(initial=-np.inf), lower[right].min(initial=np.inf)
    beyond = float(mass[left].sum()), float(mass[right].sum())
    lower, upper, mass = np.where(from_zero, 0, lower)[closed], upper[closed], mass[closed]
    if not closed.any():
        return Histogram(np.zeros(1), np.array(shown.span), *beyond)
    edges = _own_edges(shown)
    edges = _chosen_edges(shown, lower, upper, ends) if edges is None else edges
    if shown.result.rows_kept == "summary" and shown.rows.all_exact:
        # A node stands for the rows on both sides of it.
        middles = (upper[1:] + upper[:-1]) / 2
        lower, upper = np.append(edges[0], middles), np.append(middles, edges[-1])
    totals = np.cumsum(mass)
    knots = np.ravel([lower, upper], order="F"), np.ravel([totals - mass, totals], order="F")
    shares = np.diff([0, *np.interp(edges[1:-1], *knots), totals[-1]])
    return Histogram(shares / np.diff(shown.to_axis(edges)), edges, *beyond)


def _own_edges(shown: Column) -> Array | None:
    """The rows' own, if they are bins; only every few of them, if they are many."""
    rows = shown.rows
    lower, upper = rows.lower, rows.upper
    closed = np.isfinite(lower) & shown.is_drawable(upper) & ((lower > 0) | (not shown.log))
    lower, upper = np.unique([lower[closed], upper[closed]], axis=1)
    slack = 1e-6 * (upper - lower).min(initial=np.inf)
    if not 0 < slack < np.inf or (lower[1:] < upper[:-1] - slack).any():
        return None
    edges = np.union1d(lower, upper)
    edges = edges[np.append(True, np.diff(edges) > slack)]
    if len(edges) <= _MOST_BINS and rows.rounded_to is None:
        return edges
    first, last = shown.to_axis(edges[[0, -1]])
    width = (last - first) / _n_bins(shown)
    if rows.rounded_to and not shown.log:
        width = rows.rounded_to * max(round(width / rows.rounded_to), 1)
    wanted = shown.from_axis(np.arange(first, last, width))
    return np.union1d(edges[np.searchsorted(edges, wanted - slack)], edges[-1])


def _chosen_edges(shown: Column, lower: Array, upper: Array, ends: tuple[float, float]) -> Array:
    """Even along the axis, up to the `ends` at which censoring starts, and within the window."""
    margin = Margin.of(shown.rows.take(shown.is_drawable(shown.rows.lower)))
    first = ends[0] if np.isfinite(ends[0]) else lower[0]
    last = ends[1] if np.isfinite(ends[1]) else upper[-1]
    low, high = shown.to_axis([first, last])
    if low == high:
        return np.array(shown.limits)
    width = max((high - low) / _n_bins(shown), min(_usual_interval(shown), (high - low) / 6))
    step = float(np.median(margin.steps)) if margin.is_rounded else 0.0
    if step > 0 and not shown.log:
        width, low = step * max(round(width / step), 1), low - step / 2
    inner = shown.from_axis(low + width * np.arange(1, np.ceil((high - low) / width)))
    if margin.is_rounded:
        inner = _between_cells(inner, margin)
        first = first if np.isfinite(ends[0]) else min(first, margin.cells[0, 0])
        last = last if np.isfinite(ends[1]) else max(last, margin.cells[1, -1])
        first = max(first, margin.values[0] / 2) if shown.log or shown.positive else first
    first, last = max(first, shown.window[0]), min(last, shown.window[1])
    edges = np.concatenate([[first], np.sort(inner[(inner > first) & (inner < last)]), [last]])
    places = shown.to_axis(edges)
    roomy = (np.diff(places)[:-1] > width / 4) & (places[-1] - places[1:-1] > width / 4)
    return edges[np.concatenate([[True], roomy, [True]])]


def _usual_interval(shown: Column) -> float:
    """The median length along the axis. Turnbull's estimate is spiky on any finer scale."""
    ends = np.array([shown.rows.lower, shown.rows.upper])
    lower, upper = shown.to_axis(ends[:, shown.is_drawable(ends).all(axis=0)])
    return float(np.median(upper - lower)) if len(lower) else 0.0


def _between_cells(edges: Array, margin: Margin) -> Array:
    """Edges that cut no rounding cell; otherwise rounded data look like a comb."""
    nearest = np.searchsorted((margin.values[1:] + margin.values[:-1]) / 2, edges)
    steps, values = margin.steps[nearest], margin.values[nearest]
    cells = np.floor((edges - values) / steps)
    own = np.where(edges < values, *margin.cells[:, nearest])
    return np.where(np.isin(cells, (-1, 0)), own, values + (cells + 0.5) * steps)


def _n_bins(shown: Column) -> int:
    """More for many rows and for a narrow component, but never so many that most are empty."""
    rows, result = shown.rows, shown.result
    located = rows.counts[np.isfinite(rows.lower) & shown.is_drawable(rows.upper)].sum()
    n = result.n * located / result.rows.counts.sum()
    wanted = 3 * n ** (1 / 3)
    if result.mle is not None:
        wanted = max(wanted, min(2 / max(shown.narrowest, 1e-3), n / 4))
    return int(np.clip(wanted, _FEWEST_BINS, _MOST_BINS))
