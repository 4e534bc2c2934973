"""Choose the sampler, run chains in every mode that matters, and draw until they converge."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mixcheck.compare.posterior.adaptive import is_affordable, sample_adaptively
from mixcheck.compare.posterior.convergence import WANTED_ESS
from mixcheck.compare.posterior.importance import around_modes
from mixcheck.compare.posterior.masses import Regions
from mixcheck.compare.posterior.modes import Mode, has_collapsed
from mixcheck.compare.posterior.pooling import N_CHAINS, Draws, pool
from mixcheck.core import thresholds
from mixcheck.core.progress import Progress
from mixcheck.models.samplers.nuts import STATISTICS, Chain, draw, warm_up
from mixcheck.models.target import Density, Target

SAMPLERS = ("auto", "nuts", "independence", "adaptive")
MAX_DRAWS = 8000
MAX_DRAWS_IF_UNSUPPORTED = 2000  # a spare component slows NUTS, and the verdict is settled
CHEAP = 6000  # the cost of a gradient, up to which NUTS takes about a second
_GRADIENTS_PER_DRAW = 300  # no new round starts once all chains have used this times the cap
_MOST_COST = 2 * 10**10  # nor once they have cost this much, which takes about half a minute
_WINDOWS = (75, 100, 125)
_ACCEPTANCES = (0.85, 0.95, 0.99)
_MOST_FIRST_MODES = 4
_MOST_CHAINS = 16
_MOST_REPLACEMENTS = 8


def sample(
    target: Target,
    regions: Regions,
    sampler: str,
    max_draws: int,
    rng: np.random.Generator,
    progress: Progress,
    *,
    has_spare: bool,
) -> Draws | None:
    """None if the chains collapse, or if partitioned rows would need NUTS.

    NUTS is slow along the ridges of a spare component, and does not cross between modes.
    """
    is_costly = sampler == "auto" and target.cost > CHEAP
    if sampler == "independence" or is_costly or target.partitions is not None:
        draws = around_modes(target, regions, max_draws, rng, progress)
        if draws is not None:
            return draws
    adapts_first = sampler == "adaptive" or (
        sampler == "auto" and (has_spare or len(regions.modes) > 1)
    )
    if adapts_first and is_affordable(target, max_draws):
        draws = sample_adaptively(target, regions, max_draws, rng, progress)
        if draws is not None and draws.resolved:
            return draws
    if target.partitions is not None:
        return None
    may_adapt = sampler != "nuts" and not adapts_first
    return _Chains(target, regions, rng, progress, may_adapt).run(max_draws)


@dataclass
class _Chains:
    """NUTS on one target."""

    target: Target
    regions: Regions
    rng: np.random.Generator
    progress: Progress
    may_adapt: bool
    n_collapsed: int = 0
    chains: list[Chain] = field(default_factory=list)
    caution: int = 0  # which of the acceptance rates is in force

    def run(self, max_draws: int) -> Draws | None:
        """Draw until R-hat and ESS are met, or a cap is reached."""
        first = self.regions.modes[:_MOST_FIRST_MODES]
        self._add(first, N_CHAINS if len(first) == 1 else 2)
        small = (
            self.target.layout.n_parameters <= 20 and self.target.cost <= CHEAP and len(first) == 1
        )
        n_draws, retuned, started = (
            min(1000 if small else 500, max_draws),
            False,
            set(range(len(first))),
        )
        while self._draw(n_draws):
            found = self._pooled()
            starved = [index for index in found.starved.tolist() if index not in started]
            if starved and len(self.chains) < _MOST_CHAINS:
                started.update(starved[:2])
                self._add([self.regions.modes[index] for index in starved[:2]], 2)
                continue
            ess, met = float(found.convergence.ess.min()), found.convergence.meets(WANTED_ESS)
            can_mend = (
                found.divergent > thresholds.MAX_DIVERGENT / 2
                and self.caution < len(_ACCEPTANCES) - 1
            )
            if met and not can_mend:
                return found
            if (ess < thresholds.MIN_ESS or can_mend) and (
                adapted := self._adapted(found, max_draws)
            ):
                return adapted
            used = sum(chain.n_gradients for chain in self.chains)
            if (
                used > _GRADIENTS_PER_DRAW * max_draws
                or used * self.target.cost > _MOST_COST * max_draws / MAX_DRAWS
            ):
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
        found = pool(
            np.array([chain.vectors for chain in self.chains]), statistics, self.regions, self.rng
        )
        return replace(found, n_collapsed=self.n_collapsed)

    def _adapted(self, rough: Draws, max_draws: int) -> Draws | None:
        """One try at adaptive Metropolis, from these draws."""
        if not (self.may_adapt and is_affordable(self.target, max_draws)):
            return None
        self.may_adapt = False
        found = sample_adaptively(
            self.target, self.regions, max_draws, self.rng, self.progress, rough
        )
        return replace(found, n_collapsed=self.n_collapsed) if found and found.resolved else None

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
            warm_up(self.target, chains, window, _ACCEPTANCES[self.caution], self.progress)
            chains = self._regular(chains)
        for chain in chains:
            chain.slices = []
        return chains

    def _draw(self, n_draws: int) -> bool:
        """Bring each chain to `n_draws`, replacing any that collapse. False if too few remain."""
        while True:
            draw(self.target, self.chains, n_draws, self.progress)
            self.chains = self._regular(self.chains)
            if len(self.chains) >= N_CHAINS or self.n_collapsed > _MOST_REPLACEMENTS:
                return len(self.chains) >= 2
            self._add(self.regions.modes[:1], N_CHAINS - len(self.chains))

    def _regular(self, chains: list[Chain]) -> list[Chain]:
        regular = [chain for chain in chains if not self._has_collapsed(chain)]
        self.n_collapsed += len(chains) - len(regular)
        return regular

    def _has_collapsed(self, chain: Chain) -> bool:
        """A chain may brush a spike and leave; one that fell in stays there to the end."""
        latest = np.linspace(0.8, 1, 15) * (chain.n_draws - 1)
        collapsed = has_collapsed(self.target, chain.vectors[latest.astype(int)])
        return bool(collapsed.mean() > 0.5 or collapsed[-4:].all())
