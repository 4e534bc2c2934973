"""Where do the rows crowd more than a fit expects? A scan over windows of every width."""

from typing import NamedTuple

import numpy as np
from scipy import special

from mixcheck.core.arrays import Array


class Windows(NamedTuple):
    """Runs of 1, 2, 4, ... neighbouring cells, each from cell `first` up to cell `stop`."""

    first: Array
    stop: Array
    observed: Array
    expected: Array
    surprise: Array  # the Poisson log-likelihood ratio of an excess; 0 for a shortfall


def scan(counts: Array, cdf_at_edges: Array) -> Windows:
    """Hold the counts in m cells against a distribution function at their m + 1 edges."""
    n, size = counts.sum(), len(counts)
    widths = 2 ** np.arange(max(int(np.log2(size)) - 1, 1))
    first = np.concatenate([np.arange(size - width + 1) for width in widths])
    stop = first + np.repeat(widths, size - widths + 1)
    seen = np.append(0, np.cumsum(counts))
    observed = seen[stop] - seen[first]
    expected = n * np.maximum(cdf_at_edges[stop] - cdf_at_edges[first], np.finfo(float).eps)
    surprise = np.where(observed > expected, special.kl_div(observed, expected), 0)
    return Windows(first, stop, observed, expected, surprise)
