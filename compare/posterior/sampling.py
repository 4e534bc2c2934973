"""Run chains in every mode that matters, and draw more until they can be believed."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from mixcheck.compare.convergence import MAX_DIVERGENT, MIN_ESS, WANTED_ESS
from mixcheck.compare.masses import Regions
from mixcheck.compare.peaks import Peak, has_collapsed, reach, reorder
from mixcheck.compare.permutations import Probes
from mixcheck.compare.pooling import N_CHAINS, Pool, pool
from mixcheck.core.progress import Progress
from mixcheck.models.nuts import Chain, draw, warm_up
from mixcheck.models.target import Density, Target

MAX_DRAWS = 8000
MAX_DRAWS_IF_UNSUPPORTED = 2000  # a spare component slows NUTS, and the verdict is settled
_GRADIENTS_PER_DRAW = 300  # no new round starts once all chains have used this times the cap
_TOLERATED_DIVERGENCE = MAX_DIVERGENT / 2
_WINDOWS = (75, 100, 125)
_ACCEPTANCES = (0.85, 0.95, 0.99)
_MOST_CAUTION = len(_ACCEPTANCES) - 1
_NEGLIGIBLE = 9.0  # a peak whose Laplace mass is this many nats below the largest is left out
_MOST_SAMPLED_PEAKS = 4
_MOST_REPLACEMENTS = 8


def plausible(peaks: Sequence[Peak]) -> list[Peak]:
    """The peaks that may hold mass, the heaviest first."""
    top = max(peak.log_density for peak in peaks)
    near = [peak for peak in peaks if peak.log_density > top - reach(peak.target.spec)]
    near.sort(key=lambda peak: -peak.laplace_log_mass)
    return [p for p in near if p.laplace_log_mass > near[0].laplace_log_mass - _NEGLIGIBLE]


@dataclass
class Sampler:
    """NUTS on one target, given its plausible peaks."""

    target: Target
    peaks: Sequence[Peak]
    probes: Probes
    rng: np.random.Generator
    progress: Progress
    n_collapsed: int = 0
    _chains: list[Chain] = field(default_factory=list)
    _caution: int = 0  # which of the acceptance rates is in force

    def run(self, max_draws: int) -> Pool | None:
        """Draw until R-hat and ESS are met, or a cap is reached; None if the chains collapse."""
        spec, regions = self.target.spec, Regions(self.peaks, self.probes)
        sampled = self.peaks[:_MOST_SAMPLED_PEAKS]
        each = N_CHAINS if len(sampled) == 1 else 2
        self._chains = self._warmed([self._chain(p, turn) for p in sampled for turn in range(each)])
        n_draws, retuned = min(1000 if spec.n_parameters <= 20 else 500, max_draws), False
        while self._draw(n_draws):
            found = pool(spec, self._chains, regions, self.rng)
            ess, met = float(found.convergence.ess.min()), found.convergence.meets(WANTED_ESS)
            can_mend = found.divergent > _TOLERATED_DIVERGENCE and self._caution < _MOST_CAUTION
            spent = sum(chain.n_gradients for chain in self._chains) / max_draws
            if (met and not can_mend) or spent > _GRADIENTS_PER_DRAW:
                return found
            if can_mend or (ess < WANTED_ESS / 2 and not retuned and n_draws < max_draws):
                # The draws so far become warm-up, and shape a better metric.
                self._caution, retuned = self._caution + can_mend, True
                self._chains = self._warmed(self._chains, _WINDOWS[-1:])
            elif n_draws >= max_draws or ess * max_draws / n_draws < MIN_ESS / 2:
                return found
            else:
                growth = np.clip(1.2 * WANTED_ESS / ess, 1.5, 3)
                n_draws = min(int(growth * n_draws), max_draws)
        return None

    def _chain(self, peak: Peak, turn: int) -> Chain:
        """A chain off the peak, with its labels in the order in which some climber arrived."""
        spec, order = self.target.spec, peak.arrivals[-turn % len(peak.arrivals)]
        renumbering = reorder(spec, np.eye(len(peak.vector)), order).T.round()  # it is linear
        center, factor = renumbering @ peak.vector, renumbering @ peak.factor
        # Wider than the posterior, so that R-hat can see a chain that fails to forget its start.
        offset = 1.5 * factor @ self.rng.normal(size=len(center))
        floor = peak.log_density - 5 * len(center) - 10
        for _ in range(10):
            if self.target.evaluate((center + offset)[None], Density.SAMPLED)[0][0] > floor:
                break
            offset /= 2
        return Chain(center + offset, factor, self.rng.spawn(1)[0])

    def _warmed(self, chains: list[Chain], windows: Sequence[int] = _WINDOWS) -> list[Chain]:
        """The chains that come through warm-up without collapsing, ready to draw."""
        for window in windows:
            warm_up(self.target, chains, window, _ACCEPTANCES[self._caution], self.progress)
            chains = self._regular(chains)
        for chain in chains:
            chain.slices = []
        return chains

    def _draw(self, n_draws: int) -> bool:
        """Bring each chain to `n_draws`, replacing any that collapse. False if too few remain."""
        while True:
            draw(self.target, self._chains, n_draws, self.progress)
            self._chains = self._regular(self._chains)
            wanted = range(N_CHAINS - len(self._chains))
            if not wanted or self.n_collapsed > _MOST_REPLACEMENTS:
                return len(self._chains) >= 2
            self._chains += self._warmed([self._chain(self.peaks[0], turn) for turn in wanted])

    def _regular(self, chains: list[Chain]) -> list[Chain]:
        regular = [chain for chain in chains if not self._has_collapsed(chain)]
        self.n_collapsed += len(chains) - len(regular)
        return regular

    def _has_collapsed(self, chain: Chain) -> bool:
        """A chain may brush a spike and leave; one that fell in stays there to the end."""
        latest = np.linspace(0.8, 1, 15) * (chain.n_draws - 1)
        collapsed = has_collapsed(self.target, chain.vectors[latest.astype(int)])
        return bool(collapsed.mean() > 0.5 or collapsed[-4:].all())
