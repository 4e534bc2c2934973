"""When independence Metropolis is tried, with which proposal, and when it is refused."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, repeat

import numpy as np
from arviz_stats.base import array_stats
from scipy import special

from mixcheck.compare import thresholds
from mixcheck.compare.posterior.convergence import WANTED_ESS
from mixcheck.compare.posterior.masses import Regions
from mixcheck.compare.posterior.modes import Mode, has_collapsed
from mixcheck.compare.posterior.pooling import N_CHAINS, Draws, pool
from mixcheck.core.arrays import Array, systematic_hits
from mixcheck.core.constraints import layout_of
from mixcheck.core.data.scaling import Scaling
from mixcheck.core.data.strata import Strata, Stratum
from mixcheck.core.families import GAUSSIAN
from mixcheck.core.model import Model
from mixcheck.core.progress import Progress
from mixcheck.em.algorithm import iterate
from mixcheck.em.problem import Problem
from mixcheck.em.search.starts import make_starts
from mixcheck.models.samplers.funnel import Funnel
from mixcheck.models.samplers.independence import Proposal, StudentT, Trials, propose, run_chains
from mixcheck.models.target import Target

MOST_ADAPTED_PARAMETERS = 24
_PILOT = 400
_CLOSE = 0.3  # the efficiency below which the Laplace approximation is not the posterior's shape
_EVEN = 8.0  # times their mean; ratios that never exceed it have no tail to measure
_DEFENSIVE = 0.02  # the share of proposals from a far heavier tail
_ADAPTING = 12_000  # trials in each round of adaptation
_ROUNDS = 3
_FITTED_ROWS = 3000
_MOST_COST = 10**9  # of all trials with an adapted proposal, in the units of `Target.cost`
_MOST_TRIALS = 400_000
_KEPT_DRAWS = 1500  # in each chain


def around_modes(
    target: Target, regions: Regions, max_draws: int, rng: np.random.Generator, progress: Progress
) -> Draws | None:
    """Draws from the modes' Laplace approximations, corrected; None if those are not close."""
    proposal = _laplace_proposal(regions.modes)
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


def adapted_to(
    target: Target,
    rough: Draws,
    regions: Regions,
    max_draws: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Draws | None:
    """Draws from a proposal fitted to chains that explore well but mix slowly; None if they fail.

    This is population Monte Carlo. Sorting the components by location keeps one copy of each point.
    """
    layout = target.layout

    def is_sorted(vectors: Array) -> Array:
        order = layout.ordering(layout.split(vectors).locations[..., 0])
        return (order == np.arange(layout.n_components)).all(axis=1)

    seen = rough.raw.flatten()
    vectors = layout.pack(seen.permute(layout.ordering(seen.locations[..., 0])))
    explored = _fitted_proposal(vectors, np.ones(len(vectors)), rng)
    proposal, budget = explored, min(_MOST_COST // target.cost, _MOST_TRIALS)
    for done in range(_ROUNDS):
        progress("Adapting", done, _ROUNDS)
        trials = propose(target, proposal, min(_ADAPTING, budget // 8), rng, is_sorted)
        ratios = np.exp(
            trials.log_ratios - np.sort(trials.log_ratios)[-len(trials.log_ratios) // 200]
        )
        proposal = _blend(
            _fitted_proposal(trials.vectors, np.minimum(ratios, 1), rng), proposal, 0.7
        )
    trials = propose(target, proposal, budget // 8, rng, is_sorted)
    while True:
        progress("Sampling", len(trials.vectors), budget)
        draws = _judged(target, trials, regions, min(max_draws, _KEPT_DRAWS), rng)
        if draws is not None and draws.convergence.meets(1.5 * thresholds.MIN_ESS):
            return draws
        hopeless = trials.efficiency * budget < thresholds.MIN_ESS
        if hopeless or 2 * len(trials.vectors) > budget:
            return draws if draws is not None and draws.resolved else None
        trials = trials.joined(propose(target, proposal, len(trials.vectors), rng, is_sorted))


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
    held, moved = held[:, kept], moved[:, kept]
    some = rng.choice(held.ravel(), int(np.clip(10**6 // target.cost, 4, 200)))
    if has_collapsed(target, trials.vectors[some]).mean() > 0.2:
        return None
    statistics = {
        "lp": trials.log_density[held],
        "diverging": np.zeros(held.shape),
        "acceptance_rate": moved * 1.0,
    }
    draws = pool(trials.vectors[held], statistics, regions, None)
    # These chains have no labels of their own to switch.
    same = np.broadcast_to(np.arange(draws.orders.shape[-1]), draws.orders.shape)
    return replace(draws, raw=draws.relabelled, orders=same, sampler="independence")


def _laplace_proposal(modes: Sequence[Mode]) -> Proposal:
    """For each mode a nearly Gaussian part, and a defensive one with far heavier tails."""
    masses, parts = special.softmax([mode.laplace_log_mass for mode in modes]), []
    for mode in modes:
        funnel = Funnel(mode.target.layout, mode.vector)
        # The Jacobian moves the top of the straightened density by one Newton step.
        center = mode.vector + mode.factor @ (funnel.jacobian_slope @ mode.factor)
        dfs = 8.0 * len(center) + 20, 4.0
        parts += [StudentT(center, mode.factor, df, funnel) for df in dfs]
    weights = np.outer(0.9 * masses + 0.1 / len(modes), [1 - _DEFENSIVE, _DEFENSIVE])
    return Proposal(weights.ravel(), tuple(parts))


def _fitted_proposal(vectors: Array, weights: Array, rng: np.random.Generator) -> Proposal:
    """A Gaussian mixture for weighted vectors, by a few steps of EM, with t tails put on."""
    hits = systematic_hits(weights * (_FITTED_ROWS / weights.sum()), rng)
    vectors, hits, size = vectors[hits > 0], hits[hits > 0], vectors.shape[1]
    scaling = Scaling(False, vectors.mean(axis=0), vectors.std(axis=0) + 1e-300)
    points = Stratum(scaling.to_working(vectors), hits)
    layout = layout_of(Model(GAUSSIAN, int(np.clip(len(hits) // (12 * size), 1, 12))), scaling)
    with np.errstate(all="ignore"):
        start = layout.pack(make_starts(layout, points, 1, rng))
        steps = islice(iterate(Problem(layout, Strata((points,)), ridge=1e-4), start), 15)
        last = [start, *(found for found, _ in steps if np.isfinite(found).all())][-1]
    mixture = scaling.restore(layout.unpack(last[0]))
    shares = 0.8 * mixture.weights + 0.2 / len(mixture.weights)
    parts = map(StudentT, mixture.locations, mixture.scales, repeat(6.0))
    return Proposal(shares, tuple(parts))


def _blend(new: Proposal, old: Proposal, share: float) -> Proposal:
    weights = np.append(share * new.weights, (1 - share) * old.weights)
    return Proposal(weights, new.parts + old.parts)
