"""Everything that the diagnostics may look at."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixcheck.compare.bayes import Bayes, plain_at
from mixcheck.compare.convergence import MAX_DIVERGENT, MIN_ESS
from mixcheck.compare.estimate import Audit
from mixcheck.compare.findings import indices
from mixcheck.compare.fits import Fits, Precision
from mixcheck.compare.goodness import Goodness, goodness_of_fit, margins_of
from mixcheck.compare.identifiability import WeakestDirection, weakest_direction
from mixcheck.compare.pooling import Pool
from mixcheck.compare.quantities import quantities
from mixcheck.compare.rounding import Margin
from mixcheck.core.arrays import Array
from mixcheck.core.data import Dataset
from mixcheck.core.mixture import Mixture
from mixcheck.core.rows import Table
from mixcheck.core.spec import Spec
from mixcheck.em.family import Components, components_of
from mixcheck.em.search import Maximum, Search

_FEWEST_DRAWS = 100


@dataclass(frozen=True)
class Evidence:
    """Both sides' results for a mixture that has a regular maximum, in working units."""

    fits: Fits
    spec: Spec
    bayes: Bayes | None  # None if the rows are too many to sample
    audit: Audit | None  # of the user's estimate, if there is one

    @property
    def data(self) -> Dataset:
        return self.fits.data

    @property
    def components(self) -> Components:
        return components_of(self.spec)

    @property
    def search(self) -> Search:
        return self.fits.search(self.spec.n_components)

    @property
    def mle(self) -> Maximum:
        return self.search.maxima[0]

    @cached_property
    def precision(self) -> Precision:
        if self.bayes is not None:
            return self.bayes.precision
        return Precision(self.components, self.data, self.mle.mixture)

    @cached_property
    def plain(self) -> float:
        """The plain NumPyro model's log-likelihood at the MLE."""
        if self.bayes is not None:
            return self.bayes.plain
        return float(plain_at(self.spec, self.data, self.mle.mixture.take(None))[0])

    @cached_property
    def table(self) -> Table:
        """The rows, or a stand-in for them, for sums that need not be exact."""
        if self.bayes is not None:
            return self.bayes.target.table
        return self.data.sample(self.data.n_distinct, self.rng(0))

    @property
    def pool(self) -> Pool | None:
        return None if self.bayes is None else self.bayes.pool

    @property
    def converged(self) -> bool:
        """Whether the draws can be believed."""
        pool = self.pool
        return (
            pool is not None and pool.convergence.meets(MIN_ESS) and pool.divergent <= MAX_DIVERGENT
        )

    def mode_of(self, maximum: int) -> int | None:
        """Which sampled peak one of EM's maxima leads to."""
        peaks = [] if self.bayes is None else self.bayes.sampled_peaks
        return next((index for index, peak in enumerate(peaks) if maximum in peak.maxima), None)

    @cached_property
    def draws_near_mle(self) -> Mixture | None:
        """Converged draws from the MLE's own mode, as a flat batch."""
        mode = self.mode_of(0)
        if self.pool is None or not self.converged or mode is None:
            return None
        draws = self.pool.in_mode(mode)
        return draws if len(draws.weights) >= _FEWEST_DRAWS else None

    @cached_property
    def margins(self) -> list[Margin]:
        local = self.data.parts.local
        return margins_of(local.raw, local.table.counts)

    @cached_property
    def goodness(self) -> Goodness:
        return goodness_of_fit(
            self.components, self.mle.mixture, self.data, self.margins, self.rng(1)
        )

    @cached_property
    def weakest(self) -> WeakestDirection:
        return weakest_direction(self.precision, self.data.names)

    def describe(self, row: int) -> str:
        """Words for one quantity, such as "component 2's weight"."""
        return quantities(self.spec)[row].describe(self.data.names)

    def owners(self, rows: Array) -> tuple[int, ...]:
        """The components behind some quantities, which are chosen by index or by mask."""
        return indices(np.array([q.component for q in quantities(self.spec)], dtype=object)[rows])

    def rng(self, purpose: int) -> np.random.Generator:
        """A stream of its own for each use, so that the order of uses cannot matter."""
        return np.random.default_rng([self.fits.seed, self.spec.n_components, 2, purpose])
