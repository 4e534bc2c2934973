"""Adaptive Metropolis, for small models whose posterior has ridges, funnels or several modes.

A spare component gives all three. Many chains share one proposal, a mixture that is refitted to
their draws during warm-up and then held still, so the draws that are kept are exact.
"""

from collections.abc import Callable
from functools import partial
from itertools import islice, repeat
from typing import NamedTuple

import numpy as np

from mixcheck.compare.posterior.importance import laplace_proposal, pool_metropolis
from mixcheck.compare.posterior.masses import Regions
from mixcheck.compare.posterior.pooling import N_CHAINS, Draws
from mixcheck.core import thresholds
from mixcheck.core.arrays import Array
from mixcheck.core.constraints import layout_of
from mixcheck.core.data.scaling import Scaling
from mixcheck.core.data.strata import Strata, Stratum
from mixcheck.core.families import GAUSSIAN
from mixcheck.core.layout import Layout
from mixcheck.core.model import Model
from mixcheck.core.progress import Progress
from mixcheck.em.algorithm import iterate
from mixcheck.em.problem import Problem
from mixcheck.em.search.starts import make_starts
from mixcheck.models.samplers.independence import Proposal, StudentT
from mixcheck.models.samplers.population import Population, advance
from mixcheck.models.target import Density, Target

_MOST_PARAMETERS = 40
# Well under the least ESS, so that chains which never leave their own region cannot pass.
_N_WALKERS = 128
_WINDOWS = (20, 40, 80, 160, 400, 700, 1100, 1700, 2600)  # each one is warm-up for the next
_SLICE, _FEWEST_STEPS, _MOST_STEPS = 20, 400, sum(_WINDOWS)
_KEPT_STEPS = 40  # of each walker
_MOST_COST = 8 * 10**9  # of all steps, in the units of `Target.cost`
_FITTED_ROWS = 4000
_MOST_PARTS, _MOST_ENTRIES = 24, 8000  # of the proposal, and of all its covariance matrices
_LEAST_SCALE = 0.5  # of a gap; a Gaussian this wide is flat over a grid to within 2%


def is_affordable(target: Target, max_draws: int) -> bool:
    small = target.layout.n_parameters <= _MOST_PARAMETERS and target.partitions is None
    return small and max_draws >= thresholds.MIN_ESS and _most_steps(target) >= 4 * _FEWEST_STEPS


def sample_adaptively(
    target: Target,
    regions: Regions,
    max_draws: int,
    rng: np.random.Generator,
    progress: Progress,
    rough: Draws | None = None,
) -> Draws | None:
    """None if the chains collapse. They start around the modes, and at any `rough` draws."""
    inside = _Region.of(target, regions).holds
    seen: list[Population] = []
    step = partial(advance, target, inside)
    with np.errstate(all="ignore"):
        starts = _starts(target, regions, inside, rough, rng)
        proposal = _fitted_proposal(starts.vectors, np.ones(len(starts.vectors)), rng)
        now, left = Population(*(each[:_N_WALKERS] for each in starts)), _most_steps(target)
        for n_steps in _WINDOWS:
            history = []
            for _ in range(n_steps // _SLICE):
                progress("Sampling", _most_steps(target) - left, _most_steps(target))
                history.append(step(proposal, now, _SLICE, rng))
                now, left = Population(*(each[-1] for each in history[-1])), left - _SLICE
            steps = Population(*map(np.concatenate, zip(*history, strict=True)))
            if n_steps >= _FEWEST_STEPS:
                draws = _pooled(target, steps, regions, max_draws, rng)
                if draws is None or draws.resolved or left < 1.5 * n_steps:
                    return draws
            seen = [*seen[-2:], _thinned(steps, rng)]
            proposal = _refitted(proposal, seen, rng)
    return draws


def _thinned(steps: Population, rng: np.random.Generator) -> Population:
    chosen = rng.choice(steps.log_density.size, 2 * _FITTED_ROWS)
    vectors = steps.vectors.reshape(steps.log_density.size, -1)
    return Population(vectors[chosen], steps.log_density.ravel()[chosen])


def _refitted(old: Proposal, seen: list[Population], rng: np.random.Generator) -> Proposal:
    """More weight goes where the old proposal fell short, since chains stick there."""
    vectors, levels = map(np.concatenate, zip(*seen, strict=True))
    log_ratios = levels - old.log_density(vectors)
    weights = np.exp(np.clip(log_ratios - np.median(log_ratios), -1, 4) / 2)
    new, heaviest = (
        _fitted_proposal(vectors, weights, rng),
        np.argsort(-old.weights)[: _MOST_PARTS // 2],
    )
    kept = old.weights[heaviest] / old.weights[heaviest].sum()
    parts = (*new.parts, *(old.parts[index] for index in heaviest))
    return Proposal(np.append(0.85 * new.weights, 0.15 * kept), parts)


def _most_steps(target: Target) -> int:
    return min(_MOST_COST // (target.cost * _N_WALKERS), _MOST_STEPS)


class _Region(NamedTuple):
    """Where the chains may go: one of the K! copies of each point, and no spike.

    A tied value or a summary's node stands for rows that are spread over a gap. A component much
    narrower than that gap gains a likelihood that those rows would not give it.
    """

    layout: Layout
    floors: list[tuple[Array, Array]]  # for each stratum, its values and the least scale at each

    @classmethod
    def of(cls, target: Target, regions: Regions) -> "_Region":
        exact = [each.merged() for each in target.rows if each.kind.form == "exact"]
        floors = [
            (each.values[:, 0], _LEAST_SCALE * np.gradient(each.values[:, 0]) * (each.counts > 2))
            for each in exact
            if target.layout.n_columns == 1 and len(each) > 1
        ]
        region = cls(target.layout, floors)
        modes = target.layout.split(np.array([mode.vector for mode in regions.modes[:1]]))
        # A floor must not cut into the bulk of the posterior.
        is_clear = region.is_wide(modes.locations, modes.log_scales - np.log(2)).all()
        return region if is_clear else cls(target.layout, [])

    def is_wide(self, locations: Array, log_scales: Array) -> Array:
        wide = np.ones(len(locations), dtype=bool)
        for values, least in self.floors:
            wide &= (np.exp(log_scales) > np.interp(locations, values, least, 0, 0)).all(
                axis=(1, 2)
            )
        return wide

    def holds(self, vectors: Array) -> Array:
        parts = self.layout.split(vectors)
        order = self.layout.ordering(parts.locations[..., 0])
        is_sorted = (order == np.arange(self.layout.n_components)).all(axis=1)
        return is_sorted & self.is_wide(parts.locations, parts.log_scales)


def _starts(
    target: Target,
    regions: Regions,
    inside: Callable[[Array], Array],
    rough: Draws | None,
    rng: np.random.Generator,
) -> Population:
    """Many points in random order, less the quarter that have the lowest density."""
    layout = target.layout
    with np.errstate(all="ignore"):
        vectors = laplace_proposal(regions.modes, evenness=0.5).draw(2 * _FITTED_ROWS, rng)
        if rough is not None:
            vectors = np.vstack([vectors, rng.choice(layout.pack(rough.raw.flatten()), 2000)])
        mixtures = layout.unpack(rng.permutation(vectors))
        vectors = layout.pack(mixtures.permute(layout.ordering(mixtures.locations[..., 0])))
        vectors = vectors[inside(vectors)]
    levels = target.values(vectors, Density.SAMPLED, many=True)
    kept = levels > np.sort(levels)[len(levels) // 4]
    return Population(vectors[kept], levels[kept])


def _fitted_proposal(vectors: Array, weights: Array, rng: np.random.Generator) -> Proposal:
    """A Gaussian mixture for weighted vectors, by a few steps of EM, with t tails put on."""
    drawn = rng.choice(vectors, _FITTED_ROWS, p=weights / weights.sum())
    vectors, counts = np.unique(drawn, axis=0, return_counts=True)
    scaling = Scaling(False, vectors.mean(axis=0), vectors.std(axis=0) + 1e-300)
    points = Stratum(scaling.to_working(vectors), counts.astype(float))
    size = vectors.shape[1]
    most = min(_MOST_PARTS, _MOST_ENTRIES // size**2)
    n_parts = int(np.clip(len(counts) // (8 * size), 1, most))
    layout = layout_of(Model(GAUSSIAN, n_parts), scaling)
    start = layout.pack(make_starts(layout, points, 1, rng))
    steps = islice(iterate(Problem(layout, Strata((points,)), ridge=1e-5), start), 12)
    last = [start, *(found for found, _ in steps if np.isfinite(found).all())][-1]
    mixture = scaling.restore(layout.unpack(last[0]))
    parts = map(StudentT, mixture.locations, mixture.scales, repeat(8.0))
    return Proposal(0.8 * mixture.weights + 0.2 / n_parts, tuple(parts))


def _pooled(
    target: Target,
    steps: Population,
    regions: Regions,
    max_draws: int,
    rng: np.random.Generator,
) -> Draws | None:
    """The walkers, thinned and laid end to end in a few long chains."""
    vectors, levels = steps
    n_kept = min(_KEPT_STEPS, max_draws * N_CHAINS // _N_WALKERS)
    kept = np.linspace(0, len(levels) - 1, n_kept).astype(int)
    vectors = vectors[kept].swapaxes(0, 1).reshape(N_CHAINS, -1, vectors.shape[-1])
    moved = (np.diff(levels, axis=0) != 0).mean(axis=0).repeat(n_kept).reshape(N_CHAINS, -1)
    levels = levels[kept].T.reshape(N_CHAINS, -1)
    return pool_metropolis(target, vectors, levels, moved, regions, "adaptive", rng)
