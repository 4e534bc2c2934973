"""EM's side of the evidence: searches for each K, and the curvature at a maximum."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from mixcheck.compare.quantities import linked
from mixcheck.core.arrays import Array
from mixcheck.core.data import Dataset
from mixcheck.core.errors import InputError
from mixcheck.core.mixture import Mixture
from mixcheck.core.parameters import Parameters
from mixcheck.core.progress import Progress, silent
from mixcheck.core.rows import Rows
from mixcheck.core.spec import Spec
from mixcheck.em.curvature import Curvature, changes, curvature_at
from mixcheck.em.family import Components, components_of
from mixcheck.em.search import Maximum, Search, Searcher
from mixcheck.em.step import Problem

MOST_CHOSEN_COMPONENTS = 12


@dataclass(frozen=True)
class Fits:
    """EM searches on one data set, for one family and covariance type, each made once."""

    data: Dataset
    template: Spec
    seed: int
    progress: Progress = silent
    _searches: dict[int, Search] = field(default_factory=dict)

    def searcher(self, k: int) -> Searcher:
        def progress(stage: str, done: float, total: float) -> None:
            self.progress(f"{stage}, K={k}", done, total)

        components = components_of(self.template.with_components(k))
        return Searcher(
            components, self.data, np.random.default_rng([self.seed, k]), progress=progress
        )

    def search(self, k: int) -> Search:
        if k not in self._searches:
            self._searches[k] = self.searcher(k).search() if k <= self.data.n_distinct else Search()
        return self._searches[k]

    def add(self, k: int, found: Search) -> None:
        """Count in maxima that were reached some other way."""
        self._searches[k] = self.search(k) + found

    def copy(self) -> "Fits":
        return replace(self, _searches=dict(self._searches))

    def best(self, k: int) -> Maximum | None:
        return next(iter(self.search(k).maxima), None)

    def log_likelihood(self, k: int) -> float:
        """The maximum in the user's units, or NaN if every start collapsed."""
        best = self.best(k)
        return np.nan if best is None else best.log_likelihood + self.data.log_jacobian

    def bic(self, k: int) -> float:
        n_parameters = self.template.with_components(k).n_parameters
        return -2 * self.log_likelihood(k) + n_parameters * float(np.log(self.data.n))

    def best_up_to(self, k: int) -> int:
        """The number of components, from 1 to K, that BIC prefers."""
        return min(range(1, k + 1), key=lambda size: np.nan_to_num(self.bic(size), nan=np.inf))

    def choose_by_bic(self) -> int:
        """Add components until two more in a row fail to lower BIC."""
        best = 1
        for k in range(2, MOST_CHOSEN_COMPONENTS + 1):
            if k > best + 2 or not self.allows(k):
                break
            if self.bic(k) < self.bic(best):
                best = k
        return best

    def allows(self, k: int) -> bool:
        """Whether K components stay within the limits on a model's size."""
        try:
            self.template.with_components(k)
        except InputError:
            return False
        return True

    @property
    def tried(self) -> list[int]:
        return sorted(self._searches)

    def parameters(self, mixture: Mixture, log_likelihood: float) -> Parameters:
        """A working mixture and its log-likelihood, in the user's units."""
        named = self.template.family.named(self.data.scaling.restore(mixture))
        return Parameters(
            named, float(log_likelihood + self.data.log_jacobian), self.template.covariance_type
        )


@dataclass(frozen=True)
class Precision:
    """How well the rows pin down a mixture that sits at a maximum."""

    components: Components
    rows: Rows
    mixture: Mixture

    @cached_property
    def curvature(self) -> Curvature:
        return curvature_at(Problem(self.components, self.rows), self.mixture.take(None)).take(0)

    @cached_property
    def linked(self) -> Array:
        return linked(self.components.spec, self.mixture)

    @cached_property
    def changes(self) -> Array:
        """(P, Q): how each of P independent standard errors moves each linked quantity."""
        return self._changes(self.curvature.standard_steps())

    @cached_property
    def errors(self) -> Array:
        """The standard errors (Q,) of the linked quantities."""
        return np.linalg.norm(self.changes, axis=0)

    @cached_property
    def known_label_errors(self) -> Array:
        """What `errors` would be if every row's component were known."""
        return np.linalg.norm(self._changes(np.diag(self.curvature.units)), axis=0)

    @property
    def information_lost(self) -> Array:
        return np.clip(1 - (self.known_label_errors / self.errors) ** 2, 0, 1)

    def distances(self, other: Mixture) -> Array:
        """How many standard errors each quantity of `other` lies from here."""
        return (linked(self.components.spec, other) - self.linked) / self.errors

    def _changes(self, steps: Array) -> Array:
        spec = self.components.spec
        size = max(2**20 // self.mixture.scales.size, 1)
        blocks = [steps[start : start + size] for start in range(0, len(steps), size)]
        return np.vstack(
            [changes(spec, self.mixture, block, partial(linked, spec)) for block in blocks]
        )
