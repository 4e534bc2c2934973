"""Where do exact values lie as the fit says they should not? Heaps, stray rows and sharp edges."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from mixcheck.compare.evidence.records import Edge, Heap, Strays
from mixcheck.core import thresholds
from mixcheck.core.arrays import Array, evenly
from mixcheck.core.data.dataset import Dataset
from mixcheck.core.data.observations import WINDOW
from mixcheck.core.data.rounding import Margin
from mixcheck.core.data.source import Source
from mixcheck.core.data.stand_ins import SAMPLE_ROWS
from mixcheck.em.distribution import Distribution
from mixcheck.em.search.windows import scan

_MOST_CANDIDATES = 20_000
_CUTS_OF_A_KIND = 1024


def heaps(source: Source, fit: Distribution | None, data: Dataset) -> tuple[Heap, ...]:
    """Values that are repeated more often than rounding explains, the largest heap first."""
    found = (heap for i in range(source.n_columns) for heap in _heaps(source, fit, data, i))
    return tuple(sorted(found, key=lambda heap: -heap.rows))


def _heaps(source: Source, fit: Distribution | None, data: Dataset, column: int) -> Iterator[Heap]:
    margin = source.margins[column]
    repeated = np.flatnonzero((margin.counts > 2) & ~np.isin(margin.values, data.scaling.atoms))
    if len(margin.values) < 2 or not len(repeated):
        return
    index = repeated[np.argsort(-margin.counts[repeated], kind="stable")[:_MOST_CANDIDATES]]
    values, counts, around = margin.values[index], margin.counts[index], margin.counts_around(index)
    own, expected = None if fit is None else fit.margin(column), around
    if own is not None:
        low, high = own.cdf(margin.neighbourhoods(index))
        expected = _rows_behind(source, own) * np.maximum(high - low, 0)
    # One row had to be there for the value to be looked at, so only the others are evidence.
    unlikely = special.gammainc(counts - 1, expected) * len(margin.values) < thresholds.HEAP_P_VALUE
    beyond_fit = unlikely & (counts > thresholds.HEAP_TIMES_EXPECTED * expected)
    ends = np.select([index == 0, index == len(margin.values) - 1], ["lower", "upper"], "")
    heaped = beyond_fit | [bool(end) and _is_piled_up(margin, end) for end in ends]
    scale = data.n / source.local.counts.sum()  # above 1 if only a sample is at hand
    for at in np.flatnonzero(heaped & (counts > thresholds.HEAP_TIMES_NEIGHBOURS * around)):
        owner = None if own is None else int(own.weighted_densities(values[[at]]).argmax())
        due = float(scale * expected[at]) if own is not None and beyond_fit[at] else None
        yield Heap(column, float(values[at]), float(scale * counts[at]), due, str(ends[at]), owner)


def _is_piled_up(margin: Margin, end: str) -> bool:
    """A fit bends towards a heap at an end, so that one is held against how often others repeat."""
    from_the_end = margin.counts if end == "lower" else margin.counts[::-1]
    count, *others = from_the_end[: thresholds.END_NEIGHBOURS + 1]
    repeats = max(sum(others) - len(others), 0)
    p_value = 2 * ((repeats + 1) / (sum(others) + 2)) ** (count - 1)
    return bool(
        p_value < thresholds.HEAP_P_VALUE and count > thresholds.HEAP_TIMES_NEIGHBOURS * max(others)
    )


def strays(source: Source, fit: Distribution, n: float) -> Strays | None:
    """An outlier or a small cluster moves no cumulative probability far, but can bend a scale."""
    return max(_strays(source, fit, n), key=lambda each: each.surprise, default=None)


def _strays(source: Source, fit: Distribution, n: float) -> Iterator[Strays]:
    for column, margin in enumerate(source.margins):
        values, cuts, own = margin.values, _cuts(margin.values), fit.margin(column)
        if not len(cuts):
            continue
        edges = np.concatenate([[-np.inf], (values[cuts - 1] + values[cuts]) / 2, [np.inf]])
        starts, stops = np.append(0, cuts), np.append(cuts, len(values))
        counts = np.add.reduceat(_counts_that_matter(source, column), starts)
        windows = scan(counts, own.cdf(edges) * _rows_behind(source, own) / counts.sum())
        surprise = windows.surprise * (
            windows.observed > thresholds.STRAY_TIMES_EXPECTED * windows.expected
        )
        worst = surprise.argmax()
        low, high = values[starts[windows.first[worst]]], values[stops[windows.stop[worst] - 1] - 1]
        rows = windows.observed[worst] * n / source.local.counts.sum()
        yield Strays(column, float(low), float(high), float(rows), float(surprise[worst]))


def _counts_that_matter(source: Source, column: int) -> Array:
    """With sampling weights, an excess must show both in the rows and in their weights."""
    counts = source.margins[column].counts
    if source.weighted is None:
        return counts
    weights = Margin.of(source.weighted, column).counts / source.weighted.counts.mean()
    return np.minimum(counts, weights)


def _cuts(values: Array) -> Array:
    """The values that start a new cell: at even steps of rank and of value, and after wide gaps."""
    if len(values) <= 3 * _CUTS_OF_A_KIND:
        return np.arange(1, len(values))
    by_rank = np.linspace(0, len(values), _CUTS_OF_A_KIND, dtype=int)
    by_value = np.searchsorted(values, np.linspace(values[0], values[-1], _CUTS_OF_A_KIND))
    gaps = np.diff(values)
    gaps.partition(-_CUTS_OF_A_KIND)  # in place, and then refilled, as the rows may be very many
    narrowest = gaps[-_CUTS_OF_A_KIND]
    by_gap = 1 + np.flatnonzero(np.subtract(values[1:], values[:-1], out=gaps) > narrowest)
    return np.unique(np.concatenate([by_rank, by_value, by_gap]).clip(1, len(values) - 1))


def sharp_edge(source: Source, fit: Distribution) -> Edge | None:
    """An end, not zero, at which rows are as dense as in the middle, as truncation leaves it."""
    margin, rows = source.margins[0], source.local
    share, sharpness = thresholds.EDGE_SHARE, thresholds.EDGE_SHARPNESS
    if (
        source.n_columns > 1
        or rows.truncated
        or not rows.all_exact
        or len(margin.values) * share < 1
    ):
        return None
    ranks, found = np.cumsum(margin.counts) / margin.counts.sum(), []
    low, first, third, high = margin.values[np.searchsorted(ranks, [share, 0.25, 0.75, 1 - share])]
    for end, value, inner, beyond in (
        ("lower", margin.values[0], low, fit.cdf(margin.cells[0, :1])),
        ("upper", margin.values[-1], high, fit.sf(margin.cells[1, -1:])),
    ):
        width = abs(inner - value)
        if width / share < sharpness * (third - first) / 0.5 and abs(value) > sharpness * width:
            found.append(Edge(end, float(value), float(beyond[0] * margin.counts.sum())))
    return max(found, key=lambda edge: edge.expected, default=None)


def _rows_behind(source: Source, fit: Distribution) -> float:
    """How many rows the fit's probabilities apply to. Truncation hides some, which this counts."""
    rows, counts = source.local, source.local.counts
    if source.weight_type == "sampling":
        counts = np.full(len(rows), source.margins[0].counts.sum() / len(rows))
    if not rows.truncated:
        return float(max(counts.sum(), rows.counts.sum()))
    some = evenly(len(rows), SAMPLE_ROWS)
    below, above = (fit.sf(rows.column(role)[some]) for role in WINDOW)
    return float(
        counts.sum() * np.average(1 / np.maximum(below - above, 1e-100), weights=counts[some])
    )
