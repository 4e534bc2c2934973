"""Run chains of NUTS in every mode that matters, and draw until they converge."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from mixcheck.compare.posterior.budget import USUAL_WORK, Budget, cost_of_leapfrog
from mixcheck.compare.posterior.convergence import WANTED_ESS
from mixcheck.compare.posterior.masses import Regions
from mixcheck.compare.posterior.modes import Mode, stay_collapsed
from mixcheck.compare.posterior.pooling import N_CHAINS, Draws, pool, weighed
from mixcheck.core import thresholds
from mixcheck.core.errors import SlowWarning
from mixcheck.models.samplers.nuts import STATISTICS, Chain, draw, warm_up
from mixcheck.models.target import Density, Target

_LEAST_LEAPFROGS = 60_000  # one round on an easy posterior, which even very many rows are granted
_SLOW = (
    "The posterior is too far from normal for the fast sampler, and with so many rows NUTS can "
    "take minutes. A random sample of the rows is faster, and mixcheck.fit does not sample at all."
)
_FIRST_DRAWS, _FEWEST_DRAWS = 500, 50
_WINDOWS = (75, 100, 125)
_ACCEPTANCES = (0.85, 0.95, 0.99)
_MOST_FIRST_MODES = 4
_MOST_CHAINS = 16
_MOST_REPLACEMENTS = 8


@dataclass
class Nuts:
    target: Target
    regions: Regions
    budget: Budget
    rng: np.random.Generator
    rescue: Callable[[Draws], Draws | None] | None = None  # gets one try, from poor draws
    n_collapsed: int = 0
    chains: list[Chain] = field(default_factory=list)
    caution: int = 0  # which of the acceptance rates is in force

    def run(self) -> Draws | None:
        """Draw until R-hat and ESS are met, or a cap is reached. None if the chains collapse."""
        modes, max_draws, budget = self.regions.modes, self.budget.max_draws, self.budget
        if (least := _LEAST_LEAPFROGS * cost_of_leapfrog(self.target)) > 5 * USUAL_WORK:
            warnings.warn(_SLOW, SlowWarning, stacklevel=1)
        budget.work, reserve = max(budget.work, least), 2 * max(USUAL_WORK, least)
        self._add(modes[:_MOST_FIRST_MODES], N_CHAINS if len(modes) == 1 else 2)
        waiting, retuned = modes[_MOST_FIRST_MODES:], False
        n_draws = min(max_draws, _FIRST_DRAWS)
        if is_glimpse := self._affordable() < n_draws / 2:  # these chains will not settle
            n_draws = _FEWEST_DRAWS
        while self._draw(n_draws):
            found = self._pooled()
            starved = [mode for mode in self._starved(found) if mode in waiting][:2]
            has_room = len(self.chains) < _MOST_CHAINS and self._affordable() > _FIRST_DRAWS
            if starved and has_room:
                waiting = [mode for mode in waiting if mode not in starved]
                self._add(starved, 2)
                continue
            ess = found.convergence.ess.min()
            diverges = found.divergent > thresholds.MAX_DIVERGENT / 2
            can_mend = diverges and self.caution < len(_ACCEPTANCES) - 1
            if found.convergence.meets(WANTED_ESS) and not can_mend:
                return found
            if self.rescue and (ess < thresholds.MIN_ESS or can_mend):
                rescued, self.rescue = self.rescue(found), None
                if rescued:
                    return replace(rescued, n_collapsed=rescued.n_collapsed + self.n_collapsed)
            if ess >= thresholds.MIN_ESS / 2:  # it is likely to settle, so the work is not wasted
                budget.work, reserve = budget.work + reserve, 0
            most = min(n_draws + self._affordable(), max_draws)
            retunes = can_mend or (ess < WANTED_ESS / 2 and not retuned and n_draws < max_draws)
            needed = _WINDOWS[-1] + n_draws if retunes else min(n_draws / 3, max_draws - n_draws)
            if is_glimpse or self._affordable() < needed:
                return replace(found, cut_short=True)
            if retunes:
                # The draws so far become warm-up, and shape a better metric.
                self.caution, retuned = self.caution + can_mend, True
                self.chains = self._warmed(self.chains, _WINDOWS[-1:])
            elif n_draws >= max_draws or ess * most / n_draws < thresholds.MIN_ESS / 2:
                return replace(found, cut_short=most < max_draws)
            else:
                n_draws = int(min(np.clip(1.2 * WANTED_ESS / ess, 1.5, 3) * n_draws, most))
        return None

    def _affordable(self, chains: Sequence[Chain] = ()) -> float:
        """How many more draws the budget allows each chain, if they cost what the latest did."""
        leapfrogs = sum(chain.tree_size for chain in chains or self.chains)
        return max(self.budget.work, 0) / max(leapfrogs * cost_of_leapfrog(self.target), 1)

    def _pooled(self) -> Draws:
        statistics = {
            name: np.array([c.statistic(name) for c in self.chains]) for name in STATISTICS
        }
        raw = self.target.layout.unpack(np.array([chain.vectors for chain in self.chains]))
        found = weighed(pool(raw, statistics, self.regions, "nuts"), self.regions, self.rng)
        return replace(found, n_collapsed=self.n_collapsed)

    def _starved(self, found: Draws) -> list[Mode]:
        """The modes that have mass, but too few draws to show it."""
        starved = (
            (found.masses > 0.01) & (found.counts < 4 * thresholds.MODE_DRAWS) & found.reweighted
        )
        return list(compress(self.regions.modes, starved))

    def _add(self, modes: Sequence[Mode], each: int) -> None:
        self.chains += self._warmed(
            [self._chain(mode, turn) for mode in modes for turn in range(each)]
        )

    def _chain(self, mode: Mode, turn: int) -> Chain:
        """A chain off the mode, with its labels in the order in which some optimiser arrived."""
        layout, order = self.target.layout, mode.arrivals[-turn % len(mode.arrivals)]
        center = layout.reorder(mode.vector, order)
        factor = layout.renumbering(order) @ mode.factor
        # Wider than the posterior, so that R-hat can see a chain that fails to forget its start.
        offset = 1.5 * factor @ self.rng.normal(size=len(center))
        floor = mode.log_density - 5 * len(center) - 10
        for _ in range(10):
            if self.target.values((center + offset)[None], Density.SAMPLED)[0] > floor:
                break
            offset /= 2
        return Chain(center + offset, factor, self.rng.spawn(1)[0])

    def _warmed(self, chains: list[Chain], windows: Sequence[int] = _WINDOWS) -> list[Chain]:
        """The chains that come through warm-up without collapsing, ready to draw."""
        for window in windows:
            self._spend(warm_up(self.target, chains, window, _ACCEPTANCES[self.caution]))
            chains = self._regular(chains)
            if self._affordable(chains) < _WINDOWS[-1] + _FIRST_DRAWS / 4:
                break
        for chain in chains:
            chain.slices = []
        return chains

    def _draw(self, n_draws: int) -> bool:
        """Bring each chain to `n_draws`, replacing any that collapse. False if too few remain."""
        while True:
            self._spend(draw(self.target, self.chains, n_draws))
            self.chains = self._regular(self.chains)
            if len(self.chains) >= N_CHAINS or self.n_collapsed > _MOST_REPLACEMENTS:
                return len(self.chains) >= 2
            self._add(self.regions.modes[:1], N_CHAINS - len(self.chains))

    def _spend(self, leapfrogs: float) -> None:
        self.budget.work -= leapfrogs * cost_of_leapfrog(self.target)

    def _regular(self, chains: list[Chain]) -> list[Chain]:
        latest = (chain.vectors[chain.n_draws * 19 // 20 :, None] for chain in chains)
        fallen = [stay_collapsed(self.target, vectors)[0] for vectors in latest]
        self.n_collapsed += int(sum(fallen))
        return [chain for chain, has_fallen in zip(chains, fallen, strict=True) if not has_fallen]
