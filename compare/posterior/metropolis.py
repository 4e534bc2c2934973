"""The Metropolis sampler: which proposal it uses, for how long, and when it is refused.

It first proposes from the modes' Laplace approximations. With many rows those are close, and nearly
every evaluation is an effective draw. With fewer, the proposal is refitted to importance samples.
A spare component gives ridges, funnels and more modes, and then many walkers refit it to their own
draws. It is held still for the draws that are kept, so those are exact.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import special

from mixcheck.compare.posterior.budget import USUAL_WORK, Budget, cost_of_trial
from mixcheck.compare.posterior.convergence import WANTED_ESS
from mixcheck.compare.posterior.masses import Regions
from mixcheck.compare.posterior.modes import has_collapsed, stay_collapsed
from mixcheck.compare.posterior.pooling import N_CHAINS, Draws, pool
from mixcheck.compare.posterior.proposals import (
    defended,
    distinct_draws,
    efficiency,
    fitted_proposal,
    laplace_proposal,
    pareto_k,
)
from mixcheck.core import thresholds
from mixcheck.core.arrays import Array
from mixcheck.core.progress import report
from mixcheck.models.samplers.metropolis import Points, Proposal, joined, jumps, nudges, rate, walk
from mixcheck.models.target import Density, Target

FEW_PARAMETERS = 20  # a mixture of t distributions can follow any shape in so many dimensions
_PILOT_STEPS = 100
# The efficiency at which a proposal is not worth refitting, and that below which it is refused.
_EXCELLENT, _FAIR = 0.7, 0.3
_N_REFITS, _REFIT_STEPS = 4, 1000
_KEPT_JUMPS = 1000  # of each chain; relabelling more would cost more than drawing them
_SPARE_ESS = 1.4  # the worst of all parameters falls short of `distinct_draws` by about so much

_MOST_PARAMETERS = 40
# Well under the least ESS, so that walkers which never leave their own region cannot pass.
_N_WALKERS = 128
_WARM_UP = (20, 40, 80, 160)  # steps between refits
_WINDOWS = (400, 700, 1100, 1700, 2600)  # if one does not converge, it is warm-up for the next
_IN_A_ROW = 5  # jumps, and then as many nudges
_KEPT_STEPS = 40  # of each walker
_FITTED_ROWS = 4000
_FEW_PARTS, _MANY_PARTS = 9, 24  # of a proposal for jumps alone, and of one for the walkers


@dataclass
class Metropolis:
    """Each stage gives None if it cannot do the job, which then falls to the next."""

    target: Target
    regions: Regions
    budget: Budget
    rng: np.random.Generator
    learnt: list[Array] = field(default_factory=list)  # importance samples from each proposal

    @np.errstate(all="ignore")
    def independence(self) -> Draws | None:
        """Jumps alone, in a few passes over the rows. Refits are population Monte Carlo's.

        A refitted proposal gets one try. If that finds a region which it does not cover, there are
        likely to be more, and a later try could pass only because it missed them.
        """
        target, modes = self.target, self.regions.modes
        is_cheap = _N_REFITS * _REFIT_STEPS * N_CHAINS * cost_of_trial(target) < USUAL_WORK / 3
        if not is_cheap or target.partitions or target.layout.n_parameters > FEW_PARAMETERS:
            return self._jumped(laplace_proposal(modes), _FAIR)
        if draws := self._jumped(laplace_proposal(modes), _EXCELLENT):
            return draws
        proposal = laplace_proposal(modes, evenness=0.5)
        for _ in range(_N_REFITS):
            self._learn(self._jumps(proposal, _REFIT_STEPS))
            seen = np.vstack(self.learnt[-2:])
            proposal = defended(fitted_proposal(seen, np.ones(len(seen)), _FEW_PARTS, self.rng))
        return self._jumped(proposal, _FAIR)

    def _jumped(self, proposal: Proposal, least_efficiency: float) -> Draws | None:
        """As many jumps as it takes. The pilot refuses most proposals that would fail."""
        max_draws, trials = self.budget.max_draws, self._jumps(proposal, _PILOT_STEPS)
        aim = _SPARE_ESS * WANTED_ESS
        n_steps = 1.3 * aim / N_CHAINS / max(efficiency(trials), _FAIR) ** 2
        while efficiency(trials) >= least_efficiency:
            done, n_steps = len(trials.vectors), min(n_steps, max_draws)
            report("Sampling", done, n_steps)
            trials = joined([trials, self._jumps(proposal, max(int(n_steps) - done, 1))])
            is_even = pareto_k(trials) <= thresholds.MAX_PARETO_K
            if not is_even or efficiency(trials) < least_efficiency:
                break
            # Each starts from an importance draw, which is nearly one from the posterior.
            first = (trials.log_ratios + self.rng.gumbel(size=trials.log_ratios.shape)).argmax(0)
            steps = walk(trials.take((first, np.arange(N_CHAINS))), trials, self.rng)
            ess, is_last = distinct_draws(steps) / _SPARE_ESS, n_steps == max_draws
            if ess >= WANTED_ESS or is_last:
                if stay_collapsed(self.target, steps.vectors).any():
                    break
                draws = self._pooled(steps, min(max_draws, _KEPT_JUMPS), "independence", proposal)
                will_do = is_last and (draws.resolved or max_draws < WANTED_ESS)
                if will_do or draws.convergence.meets(WANTED_ESS):
                    return draws
                ess = draws.convergence.ess.min()
            if is_last:
                break
            n_steps *= np.clip(1.3 * WANTED_ESS / ess, 1.3, 3)
        self._learn(trials)
        return None

    def _jumps(self, proposal: Proposal, n_steps: int) -> Points:
        self.budget.work -= N_CHAINS * n_steps * cost_of_trial(self.target)
        return jumps(self.target, proposal, n_steps, N_CHAINS, self.rng)

    def _learn(self, trials: Points) -> None:
        """The largest ratios are clipped, or a single trial could make up the whole sample."""
        log_ratios = np.minimum(trials.log_ratios, np.quantile(trials.log_ratios, 0.99)).ravel()
        vectors = trials.vectors.reshape(len(log_ratios), -1)
        drawn = self.rng.choice(vectors, _FITTED_ROWS // 2, p=special.softmax(log_ratios))
        self.learnt.append(self._in_order(drawn))

    @np.errstate(all="ignore")
    def adaptive(self, rough: Draws | None = None) -> Draws | None:
        """Jumps and nudges, from a proposal that is refitted after each window of steps."""
        layout, budget, rng = self.target.layout, self.budget, self.rng
        windows, per_step = np.array(_WARM_UP + _WINDOWS), _N_WALKERS * cost_of_trial(self.target)
        windows = windows[windows.cumsum() * per_step <= budget.work]
        is_small = layout.n_parameters <= _MOST_PARAMETERS
        if not (is_small and _WINDOWS[0] in windows and budget.max_draws >= thresholds.MIN_ESS):
            return None
        vectors, seen = self._starts(rough), list[Points]()
        proposal = fitted_proposal(vectors, np.ones(len(vectors)), _MANY_PARTS, rng)
        for n_steps in windows.tolist():
            budget.work -= n_steps * per_step
            # In warm-up components may pass each other, or some orders would never be found.
            proposal = replace(proposal, ordered=n_steps in _WINDOWS)
            # Copies of the others take the places of walkers that collapsed.
            steps = self._advance(proposal, vectors[np.arange(_N_WALKERS) % len(vectors)], n_steps)
            fallen = stay_collapsed(self.target, steps.vectors[n_steps // 2 :])
            if fallen.mean() > 0.5:
                budget.work /= 4  # beside such spikes, a posterior settles at once or not at all
                return None
            steps = steps.take(np.s_[:, ~fallen])
            if proposal.ordered:
                n_kept = min(_KEPT_STEPS, budget.max_draws * N_CHAINS // _N_WALKERS)
                draws = self._pooled(steps, n_kept, "adaptive", proposal)
                if draws.resolved:
                    return replace(draws, n_collapsed=int(fallen.sum()))
            vectors = self._in_order(steps.vectors[-1])
            points = self._with_moved_spares(proposal, steps)
            if fallen.any():  # a proposal that learnt the spike would send every walker into it
                points = points.take(~has_collapsed(self.target, points.vectors))
            seen = [*seen[-2:], points]
            proposal = self._refitted(proposal, joined(seen))
        return None

    def _refitted(self, old: Proposal, seen: Points) -> Proposal:
        """More weight goes where the old proposal fell short, since walkers stick there."""
        log_ratios = seen.log_density - old.log_density(seen.vectors)
        weights = np.exp(np.clip(log_ratios - np.median(log_ratios), -1, 4) / 2)
        return fitted_proposal(seen.vectors, weights, _MANY_PARTS, self.rng)

    def _starts(self, rough: Draws | None) -> Array:
        """Many points around the modes and among earlier draws, less the lowest quarter."""
        layout, rng = self.target.layout, self.rng
        around = laplace_proposal(self.regions.modes, evenness=0.5).draw(2 * _FITTED_ROWS, rng)
        drawn = [rng.choice(layout.pack(rough.raw.flatten()), _FITTED_ROWS // 2)] if rough else []
        vectors = self._in_order(rng.permutation(np.vstack([around, *drawn, *self.learnt[-2:]])))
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

    def _pooled(self, steps: Points, n_kept: int, sampler: str, proposal: Proposal) -> Draws:
        """The walkers, thinned. They jump between modes, so their time in each is its mass."""
        n_steps = len(steps.vectors)
        kept = steps.take(np.linspace(0, n_steps - 1, min(n_kept, n_steps)).astype(int))
        vectors, lp = kept.vectors.swapaxes(0, 1), kept.log_density.T
        moved = (np.diff(steps.log_density, axis=0) != 0).mean(axis=0)
        statistics = {"lp": lp, "diverging": 0 * lp, "acceptance_rate": moved[:, None] + 0 * lp}
        raw = self.target.layout.unpack(vectors)
        return pool(raw, statistics, self.regions, sampler, has_labels=not proposal.ordered)
