"""Run chains of NUTS in every mode that matters, and draw until they converge."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from mixcheck.compare.posterior.convergence import WANTED_ESS
from mixcheck.compare.posterior.masses import Regions
from mixcheck.compare.posterior.modes import Mode, stay_collapsed
from mixcheck.compare.posterior.pooling import N_CHAINS, Draws, pool, weighed
from mixcheck.core import thresholds
from mixcheck.models.samplers.nuts import STATISTICS, Chain, draw, warm_up
from mixcheck.models.target import Density, Target

CHEAP = 6000  # the cost of a gradient, up to which NUTS takes about a second
# No new round starts once the chains have used either of these, for each draw that one may keep.
_GRADIENTS_PER_DRAW, _COST_PER_DRAW = 300, 2_500_000
_WINDOWS = (75, 100, 125)
_ACCEPTANCES = (0.85, 0.95, 0.99)
_MOST_FIRST_MODES = 4
_MOST_CHAINS = 16
_MOST_REPLACEMENTS = 8


@dataclass
class Nuts:
    target: Target
    regions: Regions
    max_draws: int
    rng: np.random.Generator
    rescue: Callable[[Draws], Draws | None] | None = None  # gets one try, from poor draws
    n_collapsed: int = 0
    chains: list[Chain] = field(default_factory=list)
    caution: int = 0  # which of the acceptance rates is in force

    def run(self) -> Draws | None:
        """Draw until R-hat and ESS are met, or a cap is reached. None if the chains collapse."""
        target, modes, max_draws = self.target, self.regions.modes, self.max_draws
        self._add(modes[:_MOST_FIRST_MODES], N_CHAINS if len(modes) == 1 else 2)
        waiting, retuned = modes[_MOST_FIRST_MODES:], False
        is_small = target.layout.n_parameters <= 20 and target.cost <= CHEAP and len(modes) == 1
        n_draws = min(1000 if is_small else 500, max_draws)
        budget = max_draws * min(_GRADIENTS_PER_DRAW, _COST_PER_DRAW / target.cost)
        while self._draw(n_draws):
            found = self._pooled()
            starved = [mode for mode in self._starved(found) if mode in waiting][:2]
            if starved and len(self.chains) < _MOST_CHAINS:
                waiting = [mode for mode in waiting if mode not in starved]
                self._add(starved, 2)
                continue
            ess, diverges = (
                found.convergence.ess.min(),
                found.divergent > thresholds.MAX_DIVERGENT / 2,
            )
            can_mend = diverges and self.caution < len(_ACCEPTANCES) - 1
            if found.convergence.meets(WANTED_ESS) and not can_mend:
                return found
            if self.rescue and (ess < thresholds.MIN_ESS or can_mend):
                rescued, self.rescue = self.rescue(found), None
                if rescued:
                    return replace(rescued, n_collapsed=rescued.n_collapsed + self.n_collapsed)
            if sum(chain.n_gradients for chain in self.chains) > budget:
                return found
            if can_mend or (ess < WANTED_ESS / 2 and not retuned and n_draws < max_draws):
                # The draws so far become warm-up, and shape a better metric.
                self.caution, retuned = self.caution + can_mend, True
                self.chains = self._warmed(self.chains, _WINDOWS[-1:])
            elif n_draws >= max_draws or ess * max_draws / n_draws < thresholds.MIN_ESS / 2:
                return found
            else:
                n_draws = min(int(np.clip(1.2 * WANTED_ESS / ess, 1.5, 3) * n_draws), max_draws)
        return None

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
            warm_up(self.target, chains, window, _ACCEPTANCES[self.caution])
            chains = self._regular(chains)
        for chain in chains:
            chain.slices = []
        return chains

    def _draw(self, n_draws: int) -> bool:
        """Bring each chain to `n_draws`, replacing any that collapse. False if too few remain."""
        while True:
            draw(self.target, self.chains, n_draws)
            self.chains = self._regular(self.chains)
            if len(self.chains) >= N_CHAINS or self.n_collapsed > _MOST_REPLACEMENTS:
                return len(self.chains) >= 2
            self._add(self.regions.modes[:1], N_CHAINS - len(self.chains))

    def _regular(self, chains: list[Chain]) -> list[Chain]:
        latest = (chain.vectors[chain.n_draws * 19 // 20 :, None] for chain in chains)
        fallen = [stay_collapsed(self.target, vectors)[0] for vectors in latest]
        self.n_collapsed += int(sum(fallen))
        return [chain for chain, has_fallen in zip(chains, fallen, strict=True) if not has_fallen]
