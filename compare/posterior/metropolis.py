"""The Metropolis sampler: which proposal it uses, for how long, and when it is refused.

It first proposes from the modes' Laplace approximations. With many rows those are close, and nearly
every evaluation is an effective draw. A spare component gives ridges, funnels and more modes, and
then many walkers refit the proposal to their own draws. It is held still for the draws that are
kept, so those are exact.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, islice

import numpy as np
from arviz_stats.base import array_stats
from scipy import special

from mixcheck.compare.posterior.convergence import WANTED_ESS
from mixcheck.compare.posterior.masses import Regions
from mixcheck.compare.posterior.modes import Mode, has_collapsed, stay_collapsed
from mixcheck.compare.posterior.pooling import N_CHAINS, Draws, pool
from mixcheck.compare.relabelling.permutations import Anchors, assign
from mixcheck.core import thresholds
from mixcheck.core.arrays import Array
from mixcheck.core.constraints import layout_of
from mixcheck.core.data.scaling import Scaling
from mixcheck.core.data.strata import Strata, Stratum
from mixcheck.core.families import GAUSSIAN
from mixcheck.core.model import Model
from mixcheck.core.progress import report
from mixcheck.em.algorithm import iterate
from mixcheck.em.problem import Problem
from mixcheck.em.search.starts import make_starts
from mixcheck.models.samplers.funnel import Funnel
from mixcheck.models.samplers.metropolis import Points, Proposal, joined, jumps, nudges, rate, walk
from mixcheck.models.target import Density, Target

_PILOT_STEPS = 100
_CLOSE = 0.3  # the efficiency below which the Laplace approximation is not the posterior's shape
_EVEN = 8.0  # times their mean; ratios that never exceed it have no tail to measure

_MOST_PARAMETERS = 40
# Well under the least ESS, so that walkers which never leave their own region cannot pass.
_N_WALKERS = 128
_WARM_UP = (20, 40, 80, 160)  # steps between refits
_WINDOWS = (400, 700, 1100, 1700, 2600)  # if one does not converge, it is warm-up for the next
_IN_A_ROW = 5  # jumps, and then as many nudges
_KEPT_STEPS = 40  # of each walker
_MOST_COST = 8 * 10**9  # of all steps, in the units of `Target.cost`
_FITTED_ROWS = 4000
_MOST_PARTS, _MOST_ENTRIES = 24, 8000  # of the proposal, and of all its covariance matrices


@dataclass(frozen=True)
class Metropolis:
    """Each stage gives None if it cannot do the job, which then falls to the next."""

    target: Target
    regions: Regions
    max_draws: int
    rng: np.random.Generator

    @np.errstate(all="ignore")
    def independence(self) -> Draws | None:
        """Jumps alone, from the Laplace approximations, in a few passes over the rows."""
        target, rng, proposal = self.target, self.rng, laplace_proposal(self.regions.modes)
        trials = jumps(target, proposal, _PILOT_STEPS, N_CHAINS, rng)
        n_steps = 1.7 * WANTED_ESS / N_CHAINS / max(_efficiency(trials), _CLOSE) ** 2.5
        while _efficiency(trials) >= _CLOSE:
            done, n_steps = len(trials.vectors), min(n_steps, self.max_draws)
            report("Sampling", done, n_steps)
            more = jumps(target, proposal, max(int(n_steps) - done, 1), N_CHAINS, rng)
            trials = joined([trials, more])
            if not pareto_k(trials) <= thresholds.MAX_PARETO_K:
                return None
            # Each starts from an importance draw, which is nearly one from the posterior.
            first = (trials.log_ratios + rng.gumbel(size=trials.log_ratios.shape)).argmax(axis=0)
            steps = walk(trials.take((first, np.arange(N_CHAINS))), trials, rng)
            if stay_collapsed(target, steps.vectors).any():
                return None
            draws = self._pooled(steps, self.max_draws, "independence")
            if draws.convergence.meets(WANTED_ESS):
                return draws
            if n_steps == self.max_draws:
                return draws if draws.resolved or self.max_draws < WANTED_ESS else None
            n_steps *= np.clip(1.15 * WANTED_ESS / draws.convergence.ess.min(), 1.3, 3)
        return None

    @np.errstate(all="ignore")
    def adaptive(self, rough: Draws | None = None) -> Draws | None:
        """Jumps and nudges, from a proposal that is refitted after each window of steps."""
        windows = np.array(_WARM_UP + _WINDOWS)
        windows = windows[windows.cumsum() * _N_WALKERS * self.target.cost <= _MOST_COST]
        is_small = self.target.layout.n_parameters <= _MOST_PARAMETERS
        if not (is_small and _WINDOWS[1] in windows and self.max_draws >= thresholds.MIN_ESS):
            return None
        vectors, seen = self._starts(rough), list[Points]()
        proposal = _fitted_proposal(vectors, np.ones(len(vectors)), self.rng)
        for n_steps in windows.tolist():
            # In warm-up components may pass each other, or some orders would never be found.
            proposal = replace(proposal, ordered=n_steps in _WINDOWS)
            # Copies of the others take the places of walkers that collapsed.
            steps = self._advance(proposal, vectors[np.arange(_N_WALKERS) % len(vectors)], n_steps)
            fallen = stay_collapsed(self.target, steps.vectors[n_steps // 2 :])
            if fallen.mean() > 0.5:
                return None
            steps = steps.take(np.s_[:, ~fallen])
            if proposal.ordered:
                n_kept = min(_KEPT_STEPS, self.max_draws * N_CHAINS // _N_WALKERS)
                draws = self._pooled(steps, n_kept, "adaptive")
                if draws.resolved:
                    draws = replace(draws, n_collapsed=int(fallen.sum()))
                    return with_labels_handed_on(draws, self.regions.anchors)
            vectors = self._in_order(steps.vectors[-1])
            points = self._with_moved_spares(proposal, steps)
            if fallen.any():  # a proposal that learnt the spike would send every walker into it
                points = points.take(~has_collapsed(self.target, points.vectors))
            seen = [*seen[-2:], points]
            proposal = _refitted(proposal, joined(seen), self.rng)
        return None

    def _starts(self, rough: Draws | None) -> Array:
        """Many points around the modes and among any `rough` draws, less the lowest quarter."""
        layout, rng = self.target.layout, self.rng
        vectors = laplace_proposal(self.regions.modes, evenness=0.5).draw(2 * _FITTED_ROWS, rng)
        if rough is not None:
            vectors = np.vstack([vectors, rng.choice(layout.pack(rough.raw.flatten()), 2000)])
        vectors = self._in_order(rng.permutation(vectors))
        log_density = self.target.values(vectors, Density.SAMPLED, many=True)
        return vectors[log_density > np.sort(log_density)[len(vectors) // 4]]

    def _with_moved_spares(self, proposal: Proposal, steps: Points) -> Points:
        """Some of the steps, in order, and places to which their lightest components could move.

        Only the prior holds a nearly empty component, so it can lie far from all rows. Walkers
        seldom stray there unless the proposal has a part for it.
        """
        layout, prior, rng = self.target.layout, self.target.prior, self.rng
        chosen = rng.integers(steps.log_density.shape, size=(2 * _FITTED_ROWS, 2))
        some = steps.take(tuple(chosen.T))
        lightest = layout.unpack(some.vectors).weights.min(axis=1)
        before = some.take(lightest.argsort()[: _FITTED_ROWS // 4])
        mixtures = layout.unpack(before.vectors)
        spare = np.arange(len(before.vectors)), mixtures.weights.argmin(axis=1)
        shape = mixtures.locations[spare].shape
        mixtures.locations[spare] = rng.normal(prior.location_mean, prior.location_sd, shape)
        after = rate(self.target, replace(proposal, ordered=False), layout.pack(mixtures))
        is_likely = after.log_density + rng.standard_exponential(shape[0]) > before.log_density
        found = joined([some, after.take(is_likely)])
        return found._replace(vectors=self._in_order(found.vectors))

    def _in_order(self, vectors: Array) -> Array:
        layout, mixtures = self.target.layout, self.target.layout.unpack(vectors)
        return layout.pack(mixtures.permute(layout.ordering(mixtures.locations[..., 0])))

    def _advance(self, proposal: Proposal, vectors: Array, n_steps: int) -> Points:
        target, rng = self.target, self.rng
        runs = [rate(target, proposal, vectors[None])]
        for done in range(0, n_steps, 2 * _IN_A_ROW):
            report("Sampling", done, n_steps)
            trials = jumps(target, proposal, _IN_A_ROW, len(vectors), rng)
            runs.append(walk(runs[-1].take(-1), trials, rng))
            for _ in range(_IN_A_ROW):
                now = runs[-1].take(-1)
                runs.append(walk(now, nudges(target, proposal, now, rng), rng))
        return joined(runs[1:])

    def _pooled(self, steps: Points, n_kept: int, sampler: str) -> Draws:
        """The walkers, thinned. They jump between modes, so their time in each is its mass."""
        n_steps = len(steps.vectors)
        kept = steps.take(np.linspace(0, n_steps - 1, min(n_kept, n_steps)).astype(int))
        vectors, lp = kept.vectors.swapaxes(0, 1), kept.log_density.T
        moved = (np.diff(steps.log_density, axis=0) != 0).mean(axis=0)
        statistics = {"lp": lp, "diverging": 0 * lp, "acceptance_rate": moved[:, None] + 0 * lp}
        return pool(self.target.layout.unpack(vectors), statistics, self.regions, sampler)


def with_labels_handed_on(draws: Draws, anchors: Anchors) -> Draws:
    """Give the walkers labels that can switch, as those of a sampler that follows a path do.

    Walkers keep their components in order, which is no labelling at all. So each component takes
    the label of the one with which it shares the most rows in the draw before. Labels then switch
    where the posterior has a loop that exchanges two components.
    """
    memberships = anchors.memberships(draws.relabelled.flatten())
    in_common = (memberships[1:] * anchors.counts) @ memberships[:-1].mT
    heirs, first = assign(anchors.allowed(in_common))[0], np.arange(draws.layout.n_components)
    orders = np.reshape(list(accumulate(heirs, np.take, initial=first)), draws.orders.shape)
    return replace(draws, raw=draws.relabelled.permute(orders.argsort()), orders=orders)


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


def _efficiency(trials: Points) -> float:
    """The share of the trials that importance sampling would make effective."""
    ratios = special.softmax(trials.log_ratios)
    return float(1 / np.square(ratios).sum() / ratios.size)


def pareto_k(trials: Points) -> float:
    """The tail shape of the importance ratios, by ArviZ."""
    possible = trials.log_ratios[trials.log_ratios > -1e100]
    if len(possible) < 100:
        return np.inf
    if special.softmax(possible).max() * len(possible) < _EVEN:
        return 0.0
    return float(array_stats.psislw(-possible, axis=-1)[1])


def _refitted(old: Proposal, seen: Points, rng: np.random.Generator) -> Proposal:
    """More weight goes where the old proposal fell short, since walkers stick there."""
    log_ratios = seen.log_density - old.log_density(seen.vectors)
    weights = np.exp(np.clip(log_ratios - np.median(log_ratios), -1, 4) / 2)
    return _fitted_proposal(seen.vectors, weights, rng)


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
    shares, dfs = 0.8 * mixture.weights + 0.2 / n_parts, np.full(n_parts, 8.0)
    return Proposal(shares, mixture.locations, mixture.scales, dfs)
