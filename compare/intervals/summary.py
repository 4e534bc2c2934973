"""The one routine that gives any quantity its estimate and intervals."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from mixcheck.compare.evidence.records import Rival, Shares
from mixcheck.compare.quantities import Quantity
from mixcheck.core.arrays import Array
from mixcheck.core.options import probability

_NOTICEABLE = 0.05  # of an interval's width; a rival that reaches less far beyond it is no reason
_PULLED = 0.1  # likewise, for the likelihood's against the posterior's, which has Monte Carlo error
_SAME_SOURCE = 2.0  # times the likelihood's arm, up to which the posterior's is sampling error
_SIDES = np.array([-1, 1])


class Summary(NamedTuple):
    """A row of the table of quantities, in the user's units. What is not known is NaN."""

    quantity: Quantity
    mle: float
    lower: float  # the interval to report: the robust one of a share, and otherwise the posterior's
    upper: float
    mean: float = np.nan
    sd: float = np.nan
    posterior_lower: float = np.nan
    posterior_upper: float = np.nan
    standard_error: float = np.nan
    estimate: float = np.nan  # the user's
    map: float = np.nan
    map_distance: float = np.nan  # from the MLE, in standard errors
    rhat_before: float = np.nan
    rhat: float = np.nan
    ess: float = np.nan

    @property
    def width(self) -> float:
        return self.upper - self.lower


class Summaries(NamedTuple):
    """Of an array of quantities. Intervals have one more axis, for their two ends."""

    mle: Array
    bounds: Array
    mean: Array
    sd: Array
    posterior: Array
    widened_by: tuple[Rival, ...] = ()
    is_pulled: bool = False  # by the prior, so that the likelihood's interval widened one

    def rows(self, quantities: Sequence[Quantity]) -> list[Summary]:
        columns = (np.reshape(each, (len(quantities), -1)) for each in self[:5])
        numbers = np.hstack(list(columns)).tolist()
        return [Summary(each, *row) for each, row in zip(quantities, numbers, strict=True)]


def wilson(estimates: Array, errors: Array, z: Array) -> Array:
    """Wilson's interval, for as many rows as would give these standard errors by counting.

    Unlike Wald's, it stays sensible for a share near 0 or 1.
    """
    shares = np.clip(estimates, 1e-300, 1 - 1e-16)
    with np.errstate(over="ignore"):
        squares = (z * np.nan_to_num(errors, nan=1e6)) ** 2
        spread = np.minimum(squares / (shares * (1 - shares)), 1e12)
    centre = shares + spread / 2
    half = np.sqrt(spread * shares * (1 - shares) + spread**2 / 4)
    ends = np.stack([centre - half, centre + half], axis=-1)
    ends = np.clip(ends / (1 + spread)[..., None], 0, 1)
    return np.where(spread[..., None] < 1e-16, estimates[..., None], ends)  # a share that is fixed


class Doubts(NamedTuple):
    """What may widen the posterior's intervals."""

    measured: Shares  # the standard errors, design effects and rivals of the same quantities
    settled: bool  # the draws can be believed
    pulled: Array | bool = False  # which quantities the prior may have moved
    interval: Callable[[Array, Array, Array], Array] = wilson  # from a standard error
    limits: tuple[float, float] = (0, 1)

    def z(self, tail: float) -> Array:
        """The standard errors that leave this tail, with the dependence and the doubt about it."""
        return -special.stdtrit(self.measured.dfs, tail) * np.sqrt(self.measured.design_effects)


def summarize(
    mle: Array, draws: Array | None, level: float, doubts: Doubts | None = None
) -> Summaries:
    """From the quantities at the MLE and in each draw (first axis). `doubts` make it robust."""
    tail = (1 - probability("The level", level)) / 2
    values = np.full((*mle.shape, 1), np.nan) if draws is None else np.moveaxis(draws, 0, -1)
    # Order statistics, since a quantile may be infinite and a wide lognormal's mean overflow.
    values = np.sort(values)
    ranks = np.round((values.shape[-1] - 1) * np.array([tail, 1 - tail, 0.5])).astype(int)
    picked = values[..., ranks]
    with np.errstate(all="ignore"):
        ends = picked[..., :2]
        found = Summaries(mle, ends, values.mean(axis=-1), values.std(axis=-1), ends)
    if doubts is None:
        return found
    return _robust(found, None if draws is None else picked[..., 2:], tail, doubts)


def _robust(found: Summaries, median: Array | None, tail: float, doubts: Doubts) -> Summaries:
    """The span of the posterior's interval and each plausible shape's, stretched for dependence."""
    measured, mle = doubts.measured, found.mle[..., None]
    z = doubts.z(tail)
    own = doubts.interval(found.mle, measured.errors, z)
    bounds, pulled = own, np.zeros(1, dtype=bool)
    if median is not None:
        independent = doubts.interval(found.mle, measured.errors, -special.ndtri(tail))
        bounds = _stretched(found.posterior, median, abs(independent - mle), abs(own - mle))
        pulled = np.asarray(doubts.pulled)[..., None] & _reaches_beyond(own, bounds, _PULLED)
        bounds = np.where(pulled | (not doubts.settled), _span(bounds, own), bounds)
    widened_by = []
    for rival in measured.plausible:
        theirs = doubts.interval(rival.shares, rival.errors, z)
        beyond = _reaches_beyond(theirs, own, _NOTICEABLE)
        bounds = np.where(beyond, _span(bounds, theirs), bounds)
        if (beyond & (bounds == theirs)).any():
            widened_by.append(rival)
    bounds = _span(np.clip(bounds, *doubts.limits), mle)
    return found._replace(bounds=bounds, widened_by=tuple(widened_by), is_pulled=bool(pulled.any()))


def _stretched(posterior: Array, median: Array, usual: Array, dependent: Array) -> Array:
    """The posterior's interval, with each arm longer as dependence lengthens the likelihood's.

    An arm that is far longer than the likelihood's owes that to other modes or to the prior, and
    that part of it is not stretched.
    """
    arms = np.abs(posterior - median)
    ratios = np.minimum(arms / np.maximum(usual, 1e-300), _SAME_SOURCE)
    added = ratios**2 * np.maximum(dependent**2 - usual**2, 0)
    return median + _SIDES * np.sqrt(arms**2 + added)


def _reaches_beyond(other: Array, bounds: Array, share: float) -> Array:
    """(..., 2): at which ends it does so by more than a share of the width of `bounds`."""
    return (other - bounds) * _SIDES > share * np.ptp(bounds, axis=-1, keepdims=True) + 1e-9


def _span(bounds: Array, others: Array) -> Array:
    lower = np.minimum(bounds[..., 0], others[..., 0])
    upper = np.maximum(bounds[..., 1], others[..., -1])
    return np.stack([lower, upper], axis=-1)
