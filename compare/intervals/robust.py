"""The one interval to report on a share: the posterior's, widened only for a reason."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from mixcheck.compare.diagnostics.assumptions import name_shape
from mixcheck.compare.evidence.clusters import membership_matrix, memberships_by_rows
from mixcheck.compare.findings import Code
from mixcheck.compare.quantities import share_values as shares_of
from mixcheck.compare.result import Result
from mixcheck.core.arrays import Array
from mixcheck.core.wording import listed

_NOTICEABLE = 0.05  # of an interval's width; a rival that reaches less far beyond it is no reason
_PULLED = 0.1  # likewise, for the likelihood's against the posterior's, which has Monte Carlo error
_SAME_SOURCE = 2.0  # times the likelihood's arm, up to which the posterior's is sampling error
_DESIGNS = {
    "order": "dependence between neighbouring rows",
    "subjects": "dependence within subjects",
    "weights": "the unequal sampling weights",
}


class Robust(NamedTuple):
    """For every entry of `Shares.estimates`."""

    bounds: Array  # (..., 2)
    reasons: tuple[str, ...]  # for which it is wider than the posterior's


def robust_intervals(result: Result, level: float) -> Robust:
    """The span of the posterior's interval and each plausible shape's, stretched for dependence."""
    shares = result.shares
    draws = share_draws(result)
    tails = [(1 - level) / 2, (1 + level) / 2]
    z = -special.stdtrit(shares.dfs, tails[0]) * np.sqrt(shares.design_effects)
    own = wilson(shares.estimates, shares.errors, z)
    reasons = list(_reasons(result))
    bounds = own
    if draws is not None:
        independent = wilson(shares.estimates, shares.errors, special.ndtri(tails[1]))
        arms = [np.abs(each - shares.estimates[..., None]) for each in (independent, own)]
        bounds = _stretched(draws, tails, *arms)
        if not result.sampling.resolved:
            bounds = _span(bounds, own)
        elif (
            _has_small_groups(result)
            and (pulled := _reaches_beyond(own[0], bounds[0], _PULLED)).any()
        ):
            bounds[0] = np.where(pulled, own[0], bounds[0])
            reasons.append("the prior's pull on small groups")
    widened = []
    for rival in (each for each in shares.rivals if each.plausible):
        theirs = wilson(rival.shares, rival.errors, z)
        beyond = _reaches_beyond(theirs, own, _NOTICEABLE)
        wider = np.where(beyond, _span(bounds, theirs), bounds)
        if (beyond & (wider == theirs)).any():
            widened.append(name_shape(rival, result.request.model))
        bounds = wider
    if widened:
        reasons.insert(0, f"shapes that the data cannot rule out ({listed(widened)})")
    return Robust(_span(bounds, shares.estimates[..., None]), tuple(reasons))


def _has_small_groups(result: Result) -> bool:
    """Each group's prior is worth K rows. Half √n such rows can move a share by half its error."""
    return bool(len(result.groups) * result.n_components > np.sqrt(result.data.n) / 2)


def _reaches_beyond(other: Array, bounds: Array, share: float) -> Array:
    """(..., 2): at which ends it does so by more than a share of the width of `bounds`."""
    return (other - bounds) * [-1, 1] > share * np.ptp(bounds, axis=-1, keepdims=True) + 1e-9


def _stretched(draws: Array, tails: list[float], usual: Array, dependent: Array) -> Array:
    """The posterior's interval, with each arm longer as dependence lengthens the likelihood's.

    An arm that is far longer than the likelihood's owes that to other modes or to the prior, and
    that part of it is not stretched.
    """
    middle = np.median(draws, axis=0)[..., None]
    arms = np.abs(np.moveaxis(np.quantile(draws, tails, axis=0), 0, -1) - middle)
    ratios = np.minimum(arms / np.maximum(usual, 1e-300), _SAME_SOURCE)
    added = ratios**2 * np.maximum(dependent**2 - usual**2, 0)
    return np.clip(middle + np.array([-1, 1]) * np.sqrt(arms**2 + added), 0, 1)


def _reasons(result: Result) -> Iterator[str]:
    if result.shares.design:
        yield _DESIGNS[result.shares.design]
    if any(finding.code == Code.RIVAL_MODES for finding in result.findings):
        yield "rival modes"
    if result.sampling is None or not result.sampling.resolved:
        yield "the lack of a settled posterior"


def basis(robust: Robust) -> str:
    """What the intervals rest on, in a sentence."""
    if not robust.reasons:
        return (
            "They are the posterior's: no other shape of component, and no dependence, widens them."
        )
    return f"They allow for {listed(robust.reasons)}."


def wilson(estimates: Array, errors: Array, z: Array) -> Array:
    """Wilson's interval, for as many rows as would give these standard errors by counting.

    Unlike Wald's, it stays sensible for a share near 0 or 1.
    """
    shares = np.clip(estimates, 1e-300, 1 - 1e-16)
    with np.errstate(over="ignore"):
        squares = (z * np.nan_to_num(errors, nan=1e6)) ** 2
        spread = np.minimum(squares / (shares * (1 - shares)), 1e12)
    spread = np.where(spread < 1e-16, 0, spread)  # a share that is fixed
    centre = shares + spread / 2
    half = np.sqrt(spread * shares * (1 - shares) + spread**2 / 4)
    ends = np.stack([centre - half, centre + half], axis=-1)
    return np.clip(ends / (1 + spread)[..., None], 0, 1)


def share_draws(result: Result) -> Array | None:
    """The posterior of `Shares.estimates`, on a first axis."""
    if result.posterior is None:
        return None
    clusters, draws = result.shares.clusters, result.draws().mixture
    membership = membership_matrix(clusters)
    if 1 < len(clusters) < result.n_components:
        fitted = result.fitted
        claimed = fitted.anchors.memberships(fitted.data.scaling.standardize(draws))
        membership = memberships_by_rows(fitted, clusters, claimed)
    return shares_of(draws, membership)


def _span(bounds: Array, others: Array) -> Array:
    lower = np.minimum(bounds[..., 0], others[..., 0])
    upper = np.maximum(bounds[..., 1], others[..., -1])
    return np.stack([lower, upper], axis=-1)
