"""The empirical distribution of one column: plain, Kaplan-Meier's or Turnbull's.

SciPy's `ecdf` takes neither counts, truncation nor intervals, so the estimates are written here.
"""

from typing import NamedTuple

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.data.observations import WINDOW, Observations

_MOST_ITERATIONS = 500


class Empirical(NamedTuple):
    """Probability on disjoint, rising intervals (lower, upper], or on points where they are equal.

    For truncated rows it is conditional on the union of their windows.
    """

    lower: Array
    upper: Array
    mass: Array

    @property
    def closed(self) -> Array:
        return np.isfinite(self.lower) & np.isfinite(self.upper)

    @property
    def mid_ranks(self) -> Array:
        return np.cumsum(self.mass) - self.mass / 2


def empirical(rows: Observations) -> Empirical:
    """The nonparametric maximum-likelihood estimate."""
    lower, upper, (below, above) = rows.lower, rows.upper, map(rows.column, WINDOW)
    # Where a row lies on its limit, that value could be seen, by every row with the same limit.
    below = np.where(np.isin(below, below[lower <= below]), np.nextafter(below, -np.inf), below)
    if ((lower == upper) | (upper == np.inf)).all() and (above == np.inf).all():
        return kaplan_meier(lower, lower == upper, rows.counts, below)
    return turnbull(lower, upper, rows.counts, below, above)


def kaplan_meier(times: Array, happened: Array, counts: Array, entry: Array) -> Empirical:
    """The product-limit estimate, with delayed entry. What survives lies beyond the last time."""
    steps, place = np.unique(times[happened], return_inverse=True)
    entry = np.minimum(entry, np.nextafter(times, -np.inf))

    def rows_before(edges: Array) -> Array:
        order = np.argsort(edges)
        return np.append(0, np.cumsum(counts[order]))[np.searchsorted(edges[order], steps)]

    at_risk = rows_before(entry) - rows_before(times)
    hazard = np.minimum(np.bincount(place, counts[happened], len(steps)) / at_risk, 1)
    survival = np.append(1, np.cumprod(1 - hazard))
    if survival[-1] < 1e-12:
        return Empirical(steps, steps, -np.diff(survival))
    mass = np.append(-np.diff(survival), survival[-1])
    return Empirical(np.append(steps, times.max()), np.append(steps, np.inf), mass)


def turnbull(lower: Array, upper: Array, counts: Array, below: Array, above: Array) -> Empirical:
    """Turnbull's self-consistent estimate, with Frydman's support for truncated rows."""
    exact = lower == upper
    with np.errstate(invalid="ignore"):  # cells that meet may overlap by a rounding error
        margin = np.nan_to_num(1e-6 * (upper - lower), posinf=0)
    lower = np.where(exact, np.nextafter(lower, -np.inf), lower + margin)
    below = np.minimum(below, lower)
    # Mass can lie only where a left end is followed directly by a right end.
    lefts, rights = np.unique(np.append(lower, above)), np.unique(np.append(upper, below))
    following = np.searchsorted(rights, lefts, side="right")
    innermost = (following < len(rights)) & (np.diff(following, append=len(rights) + 1) > 0)
    lefts, rights = lefts[innermost], rights[following[innermost]]

    def demand(mass: Array, first: Array, stop: Array) -> Array:
        """For each support interval, the sum of count / probability over ranges that hold it."""
        total, size = np.append(0, np.cumsum(mass)), len(mass) + 1
        rates = counts / np.maximum(total[stop] - total[first], 1e-12)
        return np.cumsum(np.bincount(first, rates, size) - np.bincount(stop, rates, size))[:-1]

    rows, windows = (
        (np.searchsorted(lefts, low), np.searchsorted(rights, high, side="right"))
        for low, high in ((lower, upper), (below, above))
    )
    mass = np.full(len(lefts), 1 / len(lefts))
    for _ in range(_MOST_ITERATIONS):
        following = mass * np.maximum(demand(mass, *rows), 0)
        following /= np.maximum(demand(mass, *windows), 1e-9)
        mass, change = following / following.sum(), following / following.sum() - mass
        if np.abs(np.cumsum(change)).max() < 1e-6:
            break
    kept, is_point = mass > 1e-12, np.nextafter(lefts, np.inf) == rights
    return Empirical(np.where(is_point, rights, lefts)[kept], rights[kept], mass[kept])
