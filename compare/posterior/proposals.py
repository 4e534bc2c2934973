"""Where Metropolis proposes to go, and how well that suits the posterior."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
from scipy import special

from mixcheck.compare.posterior.modes import Mode
from mixcheck.core.arrays import Array
from mixcheck.core.constraints import layout_of
from mixcheck.core.data.observations import merge_duplicates
from mixcheck.core.data.scaling import Scaling
from mixcheck.core.data.strata import Strata, Stratum
from mixcheck.core.families import GAUSSIAN
from mixcheck.core.model import Model
from mixcheck.em.algorithm import iterate
from mixcheck.em.problem import Problem
from mixcheck.em.search.starts import make_starts
from mixcheck.models.samplers.funnel import Funnel
from mixcheck.models.samplers.metropolis import Points, Proposal

_ROWS_FOR_A_PART = 200
_MOST_ENTRIES = 8000  # of all the parts' covariance matrices


def laplace_proposal(modes: Sequence[Mode], evenness: float = 0.1) -> Proposal:
    """For each mode a nearly Gaussian part, and a small defensive one with far heavier tails."""
    masses = special.softmax([mode.laplace_log_mass for mode in modes])
    shares, twice = (1 - evenness) * masses + evenness / len(modes), [*modes, *modes]
    funnels = tuple(Funnel(mode.target.layout, mode.vector) for mode in twice)
    # The Jacobian moves the top of the straightened density by one Newton step.
    centers = [
        mode.vector + mode.factor @ (funnel.jacobian_slope @ mode.factor)
        for mode, funnel in zip(twice, funnels, strict=True)
    ]
    return Proposal(
        np.append(0.98 * shares, 0.02 * shares),
        np.array(centers),
        np.array([mode.factor for mode in twice]),
        np.repeat([8.0 * len(centers[0]) + 20, 4.0], len(modes)),
        funnels,
    )


def fitted_proposal(
    vectors: Array, weights: Array, n_parts: int, rng: np.random.Generator
) -> Proposal:
    """A Gaussian mixture for weighted vectors, by a few steps of EM, with t tails put on."""
    drawn = rng.choice(vectors, n_parts * _ROWS_FOR_A_PART, p=weights / weights.sum())
    vectors, counts = merge_duplicates(drawn)
    scaling = Scaling(False, vectors.mean(axis=0), vectors.std(axis=0) + 1e-300)
    points, size = Stratum(scaling.to_working(vectors), counts), vectors.shape[1]
    n_parts = max(min(n_parts, _MOST_ENTRIES // size**2, len(counts) // (8 * size)), 1)
    layout = layout_of(Model(GAUSSIAN, n_parts), scaling)
    start = layout.pack(make_starts(layout, points, 1, rng))
    steps = islice(iterate(Problem(layout, Strata((points,)), ridge=1e-5), start), 4 + n_parts // 3)
    last = [start, *(found for found, _ in steps if np.isfinite(found).all())][-1]
    mixture = scaling.restore(layout.unpack(last[0]))
    shares, dfs = 0.8 * mixture.weights + 0.2 / n_parts, np.full(n_parts, 8.0)
    return Proposal(shares, mixture.locations, mixture.scales, dfs)


def defended(proposal: Proposal) -> Proposal:
    """With a wider copy of each part, since jumps alone never leave what the proposal covers."""
    return Proposal(
        np.outer([0.85, 0.15], proposal.weights).ravel(),
        np.vstack([proposal.centers] * 2),
        np.vstack([proposal.factors, 1.75 * proposal.factors]),
        np.repeat([12.0, 4.0], len(proposal.dfs)),
        ordered=True,
    )


def efficiency(trials: Points) -> float:
    """The share of the trials that importance sampling would make effective."""
    ratios = special.softmax(trials.log_ratios)
    return float(1 / np.square(ratios).sum() / ratios.size)


def pareto_k(trials: Points) -> float:
    """The tail shape of the importance ratios: Hill's (1975) estimate, from the 3√n largest."""
    possible = np.sort(trials.log_ratios[trials.log_ratios > -1e100])
    if len(possible) < 100:
        return np.inf
    tail = possible[-int(min(3 * np.sqrt(len(possible)), len(possible) / 5)) - 1 :]
    return float(tail[1:].mean() - tail[0])


def distinct_draws(steps: Points) -> float:
    """Kish's effective number, by how long each jump was held. It foretells the ESS at little cost.

    The longest hold is likely to lie in some parameter's 5% tail, where it weighs 20 times as much.
    """
    moved = np.diff(steps.log_density, axis=0, prepend=np.inf) != 0
    held = np.diff(np.flatnonzero(moved.T), append=moved.size)
    return float(moved.size**2 / (np.square(held).sum() + 20 * held.max() ** 2))
