"""A few weighted nodes that stand for many one-dimensional rows.

Each bin gets two nodes that match its count, mean, variance and skewness, so a sum over the
nodes is exact for any function that is cubic within each bin.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.data.strata import Kind, Stratum

_PIECE_ROWS = 2**17  # what fits in the processor's cache


class Bins(NamedTuple):
    """Moments of the rows in each bin. Bin i reaches from edge i up to edge i + 1."""

    edges: Array
    counts: Array
    means: Array
    second: Array  # sums of squared deviations from the bin's mean
    third: Array

    @property
    def sds(self) -> Array:
        return np.sqrt(_ratio(self.second, self.counts))


def _ratio(top: Array, bottom: Array) -> Array:
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0)


def bin_rows(table: Stratum, edges: Array) -> Bins:
    """Bin a sorted table. The edges must enclose every row."""
    pieces = [slice(start, start + _PIECE_ROWS) for start in range(0, len(table), _PIECE_ROWS)]
    return merge_bins(
        [_bin_piece(table.values[cut, 0], np.abs(table.counts[cut]), edges) for cut in pieces]
    )


def _bin_piece(y: Array, counts: Array, edges: Array) -> Bins:
    bounds = np.searchsorted(y, edges)
    sizes = np.diff(bounds)
    filled = sizes > 0
    firsts, sizes = bounds[:-1][filled], sizes[filled]
    # Deviations from a row of the bin do not cancel, however tight the bin is.
    anchors = y[firsts + sizes // 2]
    deviations = y - np.repeat(anchors, sizes)
    sums, term = [np.add.reduceat(counts, firsts)], counts.copy()
    for _ in range(3):
        term *= deviations
        sums.append(np.add.reduceat(term, firsts))
    n, shift = sums[0], sums[1] / sums[0]
    moments = np.zeros((4, len(filled)))
    moments[:, filled] = (
        n,
        anchors + shift,
        np.maximum(sums[2] - n * shift**2, 0),
        sums[3] - 3 * shift * sums[2] + 2 * n * shift**3,
    )
    return Bins(edges, *moments)


def merge_bins(parts: Sequence[Bins]) -> Bins:
    """The bins of all the rows, from those of each part on the same edges."""
    counts, means, second, third = (np.array([part[i] for part in parts]) for i in range(1, 5))
    total = counts.sum(axis=0)
    anchor = np.take_along_axis(means, counts.argmax(axis=0)[None], axis=0)[0]
    mean = anchor + _ratio((counts * (means - anchor)).sum(axis=0), total)
    shift = means - mean
    return Bins(
        parts[0].edges,
        total,
        mean,
        (second + counts * shift**2).sum(axis=0),
        (third + 3 * shift * second + counts * shift**3).sum(axis=0),
    )


def nodes_of(bins: Bins, kind: Kind) -> Stratum:
    """Two nodes for each bin with a spread, and one for a bin that holds a single value."""
    sds = bins.sds
    skew = _ratio(bins.third, bins.counts * sds**3)
    upper = np.exp(np.arcsinh(skew / 2))  # the nodes lie at upper and -1 / upper sds
    upper_share = np.where(sds > 0, 1 / (1 + upper**2), 0)
    values = bins.means + sds * np.array([-1 / upper, upper])
    counts = bins.counts * np.array([1 - upper_share, upper_share])
    used = counts.T > 0
    return Stratum(values.T[used][:, None], counts.T[used] * (-1 if kind.window else 1), kind)


def edges_around(locations: Array, sds: Array, per_sd: float) -> Array:
    """Edges that resolve components with these locations and sds."""
    steps = np.arange(-np.ceil(5 * per_sd), np.ceil(5 * per_sd) + 1) / per_sd
    return (locations.reshape(-1, 1) + sds.reshape(-1, 1) * steps).ravel()


def lumps(bins: Bins) -> Array:
    """Which bins hold a cluster much narrower than themselves, which two nodes would hide."""
    return (bins.sds > 0) & (bins.sds < 0.05 * np.diff(bins.edges))
