"""Robust intervals on the shares, and on their differences between groups."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from mixcheck.compare.diagnostics.assumptions import name_shape
from mixcheck.compare.evidence.clusters import membership_matrix, memberships_by_rows
from mixcheck.compare.evidence.records import Shares
from mixcheck.compare.intervals.inference import Inference
from mixcheck.compare.intervals.summary import Doubts, Summaries, Summary, summarize
from mixcheck.compare.quantities import share_values
from mixcheck.core.arrays import Array
from mixcheck.core.wording import listed

_STAND_IN_DRAWS = 20_000
_DESIGNS = {
    "order": "dependence between neighbouring rows",
    "subjects": "dependence within subjects",
    "weights": "the unequal sampling weights",
}


def robust_shares(inference: Inference, level: float) -> tuple[list[Summary], str]:
    """A row for each share, and a sentence on what their intervals rest on."""
    shares = inference.measured
    # Each group's prior is worth K rows. Half √n such rows can move a share by half its error.
    prior_rows = len(inference.groups) * inference.n_components
    overall = np.arange(len(shares.estimates))[:, None] == 0
    doubts = Doubts(shares, _is_settled(inference), overall & (prior_rows > inference.n**0.5 / 2))
    found = summarize(shares.estimates, _draws(inference), level, doubts)
    return found.rows(shares.quantities), _basis(inference, found)


def differences(
    inference: Inference, pairs: Sequence[tuple[int, int]], level: float
) -> list[list[tuple[Summary, float]]]:
    """For each pair of groups, the first's shares less the second's.

    Each comes with the probability that it is positive, under the plausible shape that leaves its
    sign most in doubt.
    """
    shares, draws = inference.measured, _draws(inference)
    draws = _as_if_counted(shares, inference.seed) if draws is None else draws
    return [_difference(inference, draws, 1 + np.array(pair), level) for pair in pairs]


def _difference(
    inference: Inference, draws: Array, pair: Array, level: float
) -> list[tuple[Summary, float]]:
    def contrast(values: Array) -> Array:
        return values[..., pair[0], :] - values[..., pair[1], :]

    def interval(estimates: Array, _: Array, z: Array) -> Array:
        """The draws' own arms, since only they show the skew and the groups' correlation."""
        return estimates[..., None] + (z / usual_z)[..., None] * arms

    shares, draws, tail = inference.measured, contrast(draws), (1 - level) / 2
    mle, median, usual_z = contrast(shares.estimates), np.median(draws, 0), -special.ndtri(tail)
    arms = summarize(mle, draws, level).posterior - median[:, None]
    variances = np.minimum(shares.errors[pair], 1) ** 2 + 1e-300
    own = shares._replace(
        design_effects=np.average(shares.design_effects[pair], axis=0, weights=variances),
        dfs=shares.dfs[pair].min(axis=0),
        rivals=tuple(each._replace(shares=contrast(each.shares)) for each in shares.rivals),
    )
    doubts = Doubts(own, _is_settled(inference), interval=interval, limits=(-1, 1))
    found = summarize(mle, draws, level, doubts)
    draws = median + doubts.z(tail) / usual_z * (draws - median)
    shifts = [0 * mle, *(each.shares - mle for each in own.plausible)]
    chances = np.array([(draws + shift > 0).mean(axis=0) for shift in shifts])
    chance = np.clip(0.5, chances.min(axis=0), chances.max(axis=0))
    return list(zip(found.rows(shares.quantities[: len(mle)]), chance.tolist(), strict=True))


def _is_settled(inference: Inference) -> bool:
    return inference.sampling is not None and inference.sampling.resolved


def _draws(inference: Inference) -> Array | None:
    if inference.posterior is None:
        return None
    clusters, draws = inference.measured.clusters, inference.draws().mixture
    membership = membership_matrix(clusters)
    if 1 < len(clusters) < inference.n_components:
        solution = inference.solution
        claimed = solution.anchors.memberships(solution.data.scaling.standardize(draws))
        membership = memberships_by_rows(solution, clusters, claimed)
    return share_values(draws, membership)


def _as_if_counted(shares: Shares, seed: int) -> Array:
    """Without a posterior: that of counting as many rows as give each standard error."""
    values = np.clip(shares.estimates, 1e-12, 1 - 1e-12)
    rows = np.minimum(values * (1 - values) / (shares.errors**2 + 1e-300), 1e12)
    size = (_STAND_IN_DRAWS, *values.shape)
    return np.random.default_rng(seed).beta(1 + rows * values, 1 + rows * (1 - values), size)


def _basis(inference: Inference, found: Summaries) -> str:
    shapes = [name_shape(rival, inference.model) for rival in found.widened_by]
    reasons = [f"shapes that the data cannot rule out ({listed(shapes)})"] if shapes else []
    reasons += filter(None, [_DESIGNS.get(inference.measured.design)])
    if not _is_settled(inference):
        reasons.append("the lack of a settled posterior")
    elif found.is_pulled:
        reasons.append("the prior's pull on small groups")
    if inference.has_rival_modes:
        reasons.append("rival modes")
    if reasons:
        return f"They allow for {listed(reasons)}."
    return "They are the posterior's: no other shape of component, and no dependence, widens them."
