"""What a search finds: the distinct maxima, and what became of the other starts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mixcheck.core import thresholds
from mixcheck.core.arrays import Array
from mixcheck.core.errors import DegenerateFitError
from mixcheck.core.layout import Layout
from mixcheck.core.mixture import Mixture
from mixcheck.em.collapse import is_a_handful
from mixcheck.em.search.matching import match_components


@dataclass(frozen=True)
class Maximum:
    """Where some starts ended, in working units, with components ordered by their means."""

    mixture: Mixture
    log_likelihood: float
    n_starts: int
    converged: bool
    history: Array
    distinct_rows: Array  # (K,), the effective number that each component rests on
    clump_charge: float = 0.0  # the nats that it may owe to a few rows lying close by chance

    @property
    def standing(self) -> float:
        """What maxima are ranked by."""
        return self.log_likelihood - self.clump_charge


@dataclass(frozen=True)
class Search:
    """The regular maxima, best first."""

    layout: Layout
    maxima: tuple[Maximum, ...] = ()
    n_collapsed: int = 0
    n_abandoned: int = 0
    unfinished: bool = False  # at the cap on starts, the best maximum had not been found again

    @property
    def n_starts(self) -> int:
        return sum(m.n_starts for m in self.maxima) + self.n_collapsed + self.n_abandoned

    @property
    def spike(self) -> Maximum | None:
        """The highest maximum, if a chance clump lifts it above the best."""
        above = [
            m
            for m in self.maxima
            if m.log_likelihood > self.best().log_likelihood + thresholds.SAME_HEIGHT
        ]
        return max(above, key=lambda maximum: maximum.log_likelihood, default=None)

    def n_starts_at(self, log_likelihood: float) -> int:
        near = (
            m
            for m in self.maxima
            if abs(m.log_likelihood - log_likelihood) < thresholds.SAME_HEIGHT
        )
        return sum(maximum.n_starts for maximum in near)

    def best(self) -> Maximum:
        """The MLE. Raises `DegenerateFitError` if there is none."""
        if not self.maxima:
            raise DegenerateFitError(
                f"All {self.n_starts} starts collapsed: a component shrank onto a few tied values "
                "or outliers, where the likelihood has no maximum. Use fewer components."
            )
        return self.maxima[0]

    def best_beyond_chance(self, than: Maximum | None = None) -> Maximum:
        """The best maximum that does not owe its lead to more handfuls of rows than another has."""
        handfuls = [is_a_handful(self.layout, m.distinct_rows).sum() for m in self.maxima]
        base = than or self.maxima[handfuls.index(min(handfuls))]
        allowed = is_a_handful(self.layout, base.distinct_rows).sum()
        for maximum, count in zip(self.maxima, handfuls, strict=True):
            if (
                count <= allowed
                or maximum.log_likelihood > base.log_likelihood + thresholds.CHANCE_GAIN
            ):
                return maximum
        return base

    def index_of(self, found: Maximum, among: Sequence[Maximum] | None = None) -> int | None:
        """Which of the maxima is the same point as `found`. Equal heights are not enough."""
        for index, known in enumerate(self.maxima if among is None else among):
            close = abs(known.log_likelihood - found.log_likelihood) < thresholds.SAME_HEIGHT
            if (
                close
                and match_components(self.layout, found.mixture, known.mixture)[1]
                < thresholds.SAME_POINT
            ):
                return index
        return None

    def __add__(self, other: "Search") -> "Search":
        maxima = list(self.maxima)
        for found in other.maxima:
            index = self.index_of(found, maxima)
            if index is None:
                maxima.append(found)
            else:
                known = maxima[index]
                better = found if found.log_likelihood > known.log_likelihood + 1e-6 else known
                maxima[index] = replace(better, n_starts=known.n_starts + found.n_starts)
        return Search(
            self.layout,
            tuple(sorted(maxima, key=lambda maximum: -maximum.standing)),
            self.n_collapsed + other.n_collapsed,
            self.n_abandoned + other.n_abandoned,
            self.unfinished or other.unfinished,
        )
