"""When independence Metropolis is tried, with which proposal, and when it is refused."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from arviz_stats.base import array_stats
from scipy import special

from mixcheck.compare.posterior.convergence import WANTED_ESS
from mixcheck.compare.posterior.masses import Regions
from mixcheck.compare.posterior.modes import Mode, has_collapsed
from mixcheck.compare.posterior.pooling import N_CHAINS, Draws, pool
from mixcheck.core import thresholds
from mixcheck.core.arrays import Array
from mixcheck.core.progress import Progress
from mixcheck.models.samplers.funnel import Funnel
from mixcheck.models.samplers.independence import Proposal, StudentT, Trials, propose, run_chains
from mixcheck.models.target import Target

_PILOT = 400
_CLOSE = 0.3  # the efficiency below which the Laplace approximation is not the posterior's shape
_EVEN = 8.0  # times their mean; ratios that never exceed it have no tail to measure
_DEFENSIVE = 0.02  # the share of proposals from a far heavier tail


def around_modes(
    target: Target, regions: Regions, max_draws: int, rng: np.random.Generator, progress: Progress
) -> Draws | None:
    """Draws from the modes' Laplace approximations, corrected; None if those are not close."""
    proposal = laplace_proposal(regions.modes)
    trials = propose(target, proposal, _PILOT, rng)
    wanted = 1.7 * WANTED_ESS / max(trials.efficiency, 0.1) ** 2.5
    while trials.efficiency >= _CLOSE:
        wanted = min(wanted, N_CHAINS * max_draws)
        progress("Sampling", len(trials.vectors), wanted)
        trials = trials.joined(
            propose(target, proposal, max(int(wanted) - len(trials.vectors), 1), rng)
        )
        draws = _judged(target, trials, regions, max_draws, rng)
        if draws is None or draws.convergence.meets(WANTED_ESS):
            return draws
        if wanted == N_CHAINS * max_draws:
            return draws if draws.resolved or max_draws < WANTED_ESS else None
        wanted *= np.clip(1.15 * WANTED_ESS / draws.convergence.ess.min(), 1.3, 3)
    return None


def pareto_k(trials: Trials) -> float:
    """The tail shape of the importance ratios, by ArviZ."""
    possible = trials.log_ratios[trials.log_ratios > -1e100]
    if len(possible) < 100:
        return np.inf
    if possible.max() - special.logsumexp(possible) + np.log(len(possible)) < np.log(_EVEN):
        return 0.0
    with np.errstate(all="ignore"):
        return float(array_stats.psislw(-possible, axis=-1)[1])


def _judged(
    target: Target, trials: Trials, regions: Regions, max_draws: int, rng: np.random.Generator
) -> Draws | None:
    if not pareto_k(trials) <= thresholds.MAX_PARETO_K:
        return None
    held = run_chains(trials, N_CHAINS, rng)
    moved = np.diff(held, prepend=-1) != 0
    kept = slice(None, None, -(-held.shape[1] // max_draws))
    held = held[:, kept]
    vectors, levels = trials.vectors[held], trials.log_density[held]
    return pool_metropolis(target, vectors, levels, moved[:, kept], regions, "independence", rng)


def pool_metropolis(
    target: Target,
    vectors: Array,
    levels: Array,
    acceptance: Array,
    regions: Regions,
    sampler: str,
    rng: np.random.Generator,
) -> Draws | None:
    """Of chains (chain, draw, P) that cross freely between modes; None if they have collapsed."""
    some = rng.choice(vectors.reshape(levels.size, -1), int(np.clip(10**6 // target.cost, 4, 200)))
    if has_collapsed(target, some).mean() > 0.2:
        return None
    statistics = {"lp": levels, "diverging": 0 * levels, "acceptance_rate": acceptance}
    draws = pool(vectors, statistics, regions, None)
    # These chains have no labels of their own to switch.
    same = np.broadcast_to(np.arange(draws.orders.shape[-1]), draws.orders.shape)
    return replace(draws, raw=draws.relabelled, orders=same, sampler=sampler)


def laplace_proposal(modes: Sequence[Mode], evenness: float = 0.1) -> Proposal:
    """For each mode a nearly Gaussian part, and a defensive one with far heavier tails."""
    masses, parts = special.softmax([mode.laplace_log_mass for mode in modes]), []
    for mode in modes:
        funnel = Funnel(mode.target.layout, mode.vector)
        # The Jacobian moves the top of the straightened density by one Newton step.
        center = mode.vector + mode.factor @ (funnel.jacobian_slope @ mode.factor)
        dfs = 8.0 * len(center) + 20, 4.0
        parts += [StudentT(center, mode.factor, df, funnel) for df in dfs]
    shares = (1 - evenness) * masses + evenness / len(modes)
    weights = np.outer(shares, [1 - _DEFENSIVE, _DEFENSIVE])
    return Proposal(weights.ravel(), tuple(parts))
