"""The one routine that gives any quantity its estimate and intervals."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import special

from mixcheck.compare.evidence.dependence import Effects
from mixcheck.compare.evidence.sensitivity import NOTICEABLE_EFFECT
from mixcheck.compare.quantities import Quantity
from mixcheck.core.arrays import Array
from mixcheck.core.options import probability

# The likelihood's intervals (..., 2) that reach so many standard errors (...) to each side.
Interval: TypeAlias = Callable[[Array], Array]
Limits: TypeAlias = tuple[Any, Any]  # the least and the greatest value that a quantity can have

SHARE, POSITIVE, REAL = (0.0, 1.0), (0.0, np.inf), (-np.inf, np.inf)
DESIGNS = {
    "order": "dependence between neighbouring rows",
    "subjects": "dependence within subjects",
    "weights": "the unequal sampling weights",
}
UNSETTLED, PULLED = "the lack of a settled posterior", "the prior's pull on small groups"

_NOTICEABLE = 0.05  # of an interval's width; a rival that reaches less far beyond it is no reason
_PULLED = 0.1  # likewise, for the likelihood's against the posterior's, which has Monte Carlo error
_SHORTFALL = 0.5  # of the distance by which a rival moves a quantity
_SIDES = np.array([-1, 1])


class Summary(NamedTuple):
    """A row of the table of quantities, in the user's units. What is not known is NaN."""

    quantity: Quantity
    mle: float
    lower: float  # the interval to report
    upper: float
    mean: float = np.nan
    sd: float = np.nan
    posterior_lower: float = np.nan
    posterior_upper: float = np.nan
    widened_by: str | None = None  # None in a file of an earlier release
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
    reasons: dict[str, Array]  # each rival shape or other cause, and which quantities it widened

    @property
    def widened_by(self) -> Array:
        return in_words(self.reasons, self.mle.shape)

    def rows(self, quantities: Sequence[Quantity]) -> list[Summary]:
        columns = (np.reshape(each, (len(quantities), -1)) for each in self[:5])
        numbers, words = np.hstack(list(columns)).tolist(), self.widened_by.ravel()
        return [
            Summary(q, *[*row, w]) for q, row, w in zip(quantities, numbers, words, strict=True)
        ]


def in_words(reasons: dict[str, Array], shape: tuple[int, ...]) -> Array:
    """Each quantity's reasons as one text, which is empty if there are none."""
    codes = sum((own * 2**at for at, own in enumerate(reasons.values())), np.zeros(shape, int))
    distinct, places = np.unique(codes, return_inverse=True)
    texts = [", ".join(compress(reasons, c >> np.arange(len(reasons)) & 1)) for c in distinct]
    return np.array(texts, dtype=object)[places].reshape(shape)


@np.errstate(all="ignore")
def score_interval(limits: Limits, estimates: Array, errors: Array, z: Any) -> Array:
    """The values within z standard errors, if a variance shrinks in step towards each limit.

    For a share this is Wilson's interval, for a positive quantity that of a Poisson count, and
    without limits Wald's. Unlike Wald's on a log or logit scale, it stays sensible near a limit.
    """
    below, above = (
        1 / np.maximum(room, 1e-300) for room in (estimates - limits[0], limits[1] - estimates)
    )
    reach = np.fmin(z * errors, 1e150)
    # The roots of d² = reach² (1 + d below) (1 - d above), in units of the reach.
    a, b = np.minimum(reach * below, 1e12), np.minimum(reach * above, 1e12)
    root = np.sqrt(4 + (a + b) ** 2)
    outer = (root + np.abs(a - b)) / (2 + 2 * a * b)
    inner = 2 / (root + np.abs(a - b))
    down, up = np.where(a > b, inner, outer), np.where(a > b, outer, inner)
    ends = np.stack([estimates - reach * down, estimates + reach * up], axis=-1)
    return np.clip(ends, *(np.asarray(each)[..., None] for each in limits))


class Doubts(NamedTuple):
    """What may widen the posterior's intervals."""

    own: Interval
    rivals: Sequence[tuple[str, Interval]]  # under each plausible shape
    effects: Effects
    limits: Limits
    settled: bool  # the draws can be believed
    misshapen: bool  # the fit's own shape is ruled out
    drifted: Array | None = None  # (..., 2): their values where long memory could put the fit
    pulled: Array | bool = False  # which quantities the priors of many groups may have moved


def summarize(
    mle: Array, draws: Array | None, level: float, doubts: Doubts | None = None
) -> Summaries:
    """From the quantities at the MLE and in each draw (first axis). `doubts` make it robust."""
    tail, values = np.array((1 - probability("The level", level)) / 2), _sorted(mle, draws)
    with np.errstate(all="ignore"):
        ends = _order_statistics(values, tail)[..., :2]
        bounds, reasons = _robust(mle, values, tail, doubts) if doubts else (ends, {})
        return Summaries(mle, bounds, values.mean(axis=-1), values.std(axis=-1), ends, reasons)


def chance_above(mle: Array, draws: Array | None, value: float, doubts: Doubts) -> Array:
    """The probability that each quantity exceeds a value, as sure as its robust intervals are.

    It is 0.975 if the 95% interval begins at that value, and so on for every level.
    """
    values, holds, misses = _sorted(mle, draws), np.zeros(mle.shape), np.full(mle.shape, 0.5)
    for _ in range(16):
        tail = (holds + misses) / 2
        with np.errstate(all="ignore"):
            lower, upper = np.moveaxis(_robust(mle, values, tail, doubts)[0], -1, 0)
        inside = (lower <= value) & (value <= upper)
        holds, misses = np.where(inside, tail, holds), np.where(inside, misses, tail)
    return np.round(np.where(mle > value, 1 - holds, holds), 4)


def _sorted(mle: Array, draws: Array | None) -> Array:
    return np.full((*mle.shape, 1), np.nan) if draws is None else np.sort(np.moveaxis(draws, 0, -1))


def _order_statistics(values: Array, tail: Array) -> Array:
    """The two ends and the median. Interpolating would fail where a quantile is infinite."""
    shares = np.stack(np.broadcast_arrays(tail, 1 - tail, np.full(values.shape[:-1], 0.5)), axis=-1)
    return np.take_along_axis(values, np.round((values.shape[-1] - 1) * shares).astype(int), -1)


def _robust(
    mle: Array, values: Array, tail: Array, doubts: Doubts
) -> tuple[Array, dict[str, Array]]:
    """The span of the posterior's interval and each plausible shape's, stretched for dependence."""
    (factors, dfs, cause), picked = doubts.effects, _order_statistics(values, tail)
    z = -special.stdtrit(dfs, tail) * np.sqrt(factors)
    own, usual = doubts.own(z), doubts.own(0 * factors - special.ndtri(tail))
    # The posterior's arm grows as dependence lengthens the likelihood's, unless it is far shorter.
    likeness = np.fmin(
        2 * np.abs(picked[..., :2] - picked[..., 2:]) / np.abs(usual - mle[..., None]), 1
    )
    bounds = span(picked[..., :2], picked[..., :2] + (own - usual) * likeness)
    drifted = bounds if doubts.drifted is None else span(bounds, doubts.drifted)
    bounds, has_drifted = drifted, _reaches_beyond(drifted, bounds, _NOTICEABLE).any(axis=-1)
    pulled = np.asarray(doubts.pulled)[..., None] & _reaches_beyond(own, bounds, _PULLED)
    bounds = np.where(pulled | (not doubts.settled), span(bounds, own), bounds)
    before, others = bounds, [(name, _of_rival(mle, f, z, doubts)) for name, f in doubts.rivals]
    for _, theirs in others:
        bounds = np.where(_reaches_beyond(theirs, own, _NOTICEABLE), span(bounds, theirs), bounds)
    reasons = {name: np.zeros(mle.shape, dtype=bool) for name, _ in others}
    for name, theirs in others:
        reasons[name] |= ((bounds == theirs) & (bounds != before)).any(axis=-1)
    reasons[DESIGNS.get(cause, "")] = (factors > NOTICEABLE_EFFECT) | has_drifted
    reasons |= {PULLED: pulled.any(axis=-1), UNSETTLED: np.full(mle.shape, not doubts.settled)}
    bounds = np.clip(bounds, *(np.asarray(each)[..., None] for each in doubts.limits))
    return span(bounds, mle[..., None]), reasons


def _of_rival(mle: Array, interval: Interval, z: Array, doubts: Doubts) -> Array:
    """A rival that corrects a wrong shape is not the right one either, and may stop short."""
    ends = interval(z)
    if not doubts.misshapen:
        return ends
    move = np.nan_to_num(interval(0 * z).mean(axis=-1) - mle, posinf=0, neginf=0)
    end = np.where(move > 0, ends[..., 1], ends[..., 0])
    further = score_interval(doubts.limits, end, np.abs(move), _SHORTFALL)
    return span(ends, np.where(move > 0, further[..., 1], further[..., 0])[..., None])


def _reaches_beyond(other: Array, bounds: Array, share: float) -> Array:
    """(..., 2): at which ends it does so by more than a share of the width of `bounds`."""
    least = share * np.ptp(bounds, axis=-1, keepdims=True) + 1e-14 * np.abs(bounds)
    return (other - bounds) * _SIDES > np.nan_to_num(least, posinf=0)


def span(bounds: Array, others: Array) -> Array:
    lower = np.fmin(bounds[..., 0], others[..., 0])
    upper = np.fmax(bounds[..., 1], others[..., -1])
    return np.stack([lower, upper], axis=-1)
