"""The empirical distribution of one column: plain, Kaplan-Meier's or Turnbull's.

SciPy's `ecdf` takes neither counts, truncation nor intervals, so the estimates are written here.
"""

from typing import NamedTuple

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.data.observations import WINDOW, Observations

_MOST_ITERATIONS = 2000
_SETTLED = 1e-7  # in probability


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

    rows, windows = (
        _Ranges(np.searchsorted(lefts, low), np.searchsorted(rights, high, side="right"), counts)
        for low, high in ((lower, upper), (below, above))
    )
    mass = np.diff(_likeliest(rows, windows, len(lefts)))
    kept, is_point = mass > 1e-12, np.nextafter(lefts, np.inf) == rights
    return Empirical(np.where(is_point, rights, lefts)[kept], rights[kept], mass[kept])


class _Ranges(NamedTuple):
    """Each row's run of support intervals. Its probability is cdf[stop] - cdf[first]."""

    first: Array
    stop: Array
    counts: Array

    def chances(self, cdf: Array) -> Array:
        return np.maximum(cdf[self.stop] - cdf[self.first], 1e-15)

    def log_likelihood(self, cdf: Array) -> float:
        return float(self.counts @ np.log(self.chances(cdf)))

    def derivative(self, cdf: Array, order: int) -> Array:
        """Of the log-likelihood in each entry of `cdf`: the slope, or the size of the curvature."""
        rates = self.counts / self.chances(cdf) ** order
        at_stop, at_first = (np.bincount(end, rates, len(cdf)) for end in (self.stop, self.first))
        return at_stop + (-1) ** order * at_first


def _likeliest(rows: _Ranges, windows: _Ranges, size: int) -> Array:
    """The distribution function (size + 1,), by the hybrid of Wellner and Zhan (1997).

    Turnbull's own EM step takes many thousands of rounds where intervals are wide. So each is
    followed by a Newton step that isotonic regression keeps monotone.
    """
    from scipy.optimize import isotonic_regression

    def log_likelihood(cdf: Array) -> float:
        return rows.log_likelihood(cdf) - windows.log_likelihood(cdf)

    cdf = np.linspace(0, 1, size + 1)
    for _ in range(_MOST_ITERATIONS if size > 1 else 0):
        observed, possible = (-np.cumsum(each.derivative(cdf, 1))[:-1] for each in (rows, windows))
        totals = np.append(0, np.cumsum(np.diff(cdf) * observed.clip(0) / possible.clip(1e-9)))
        before, cdf = cdf, totals / totals[-1]
        slopes = (rows.derivative(cdf, 1) - windows.derivative(cdf, 1))[1:-1]
        weights = rows.derivative(cdf, 2)[1:-1] + 1e-12
        aim = isotonic_regression(cdf[1:-1] + slopes / weights, weights=weights).x
        step, floor = np.pad(aim.clip(0, 1) - cdf[1:-1], 1), log_likelihood(cdf)
        tried = (cdf + step / 4**times for times in range(5))
        cdf = np.maximum.accumulate(
            next((each for each in tried if log_likelihood(each) > floor), cdf)
        )
        if np.abs(cdf - before).max() < _SETTLED:
            break
    return cdf
