"""EM's side of a check: the search for any model on the user's rows, and its solution."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from mixcheck.compare.evidence.records import Starts
from mixcheck.compare.population import layout_for
from mixcheck.compare.relabelling.permutations import Anchors
from mixcheck.compare.standard_errors import StandardErrors
from mixcheck.core.arrays import Array
from mixcheck.core.data.dataset import Dataset
from mixcheck.core.data.source import Source
from mixcheck.core.data.strata import Strata
from mixcheck.core.errors import InputError, SlowWarning
from mixcheck.core.layout import Layout
from mixcheck.core.mixture import Mixture
from mixcheck.core.model import Model
from mixcheck.core.parameters import Parameters
from mixcheck.em.collapse import support_of
from mixcheck.em.criteria import bic, charged_parameters
from mixcheck.em.distribution import Distribution
from mixcheck.em.problem import Problem
from mixcheck.em.search.driver import DEFAULTS, ROUGH, VAST_PARAMETERS, Settings
from mixcheck.em.search.maxima import Maximum, Search
from mixcheck.em.search.moments import alike
from mixcheck.em.search.searcher import Searcher

_N_ANCHORS = 256
_SLOW = (
    f"A model of over {VAST_PARAMETERS} parameters can take several minutes. Fewer columns or "
    "components, or diag covariance, are far faster."
)
_REFINEMENTS = range(5)  # of the summary, from coarse to fine
_SUMMARY_ERROR = 0.25  # nats


@dataclass(frozen=True)
class Solution:
    """One model's maxima on one data set, in working units."""

    source: Source
    model: Model
    search: Search
    seed: int
    screened: bool = False  # it has had only the short search

    @property
    def data(self) -> Dataset:
        return self.source.dataset(self.model)

    @property
    def layout(self) -> Layout:
        return self.search.layout

    @property
    def mle(self) -> Maximum:
        return self.search.best()

    @property
    def log_likelihood(self) -> float:
        """The maximum in the user's units, or NaN if every start collapsed."""
        return self.mle.log_likelihood + self.data.log_jacobian if self.search.maxima else np.nan

    @property
    def bic(self) -> float:
        """Infinite if every start collapsed."""
        found = bic(self.log_likelihood, charged_parameters(self.layout, self.data.n), self.data.n)
        return found if self.search.maxima else np.inf

    @property
    def parameters(self) -> Parameters:
        return self.data.parameters(self.model, self.mle.mixture, self.mle.log_likelihood)

    @property
    def starts(self) -> Starts:
        search = self.search
        at_mle, converged = (self.mle.n_starts, self.mle.converged) if search.maxima else (0, True)
        counts = search.n_starts, search.n_collapsed, search.n_abandoned, at_mle
        return Starts(*counts, converged, search.unfinished, search.spike is not None)

    @cached_property
    def rows(self) -> Strata:
        """The rows, or a stand-in for them, for sums that need not be exact."""
        if not self.data.stand_ins.summarizable:
            return self.data.stand_ins.in_memory()
        for refinement in _REFINEMENTS:
            rows = self.data.stand_ins.summary(self.mle.mixture, refinement)
            if abs(self.log_likelihood_on(rows) - self.mle.log_likelihood) < _SUMMARY_ERROR:
                break
        return rows

    def log_likelihood_on(self, rows: Strata) -> float:
        """The MLE's, in working units."""
        support = support_of(Problem(self.layout, rows), self.mle.mixture.take(None))
        return float(support.log_likelihood[0])

    @cached_property
    def errors(self) -> StandardErrors:
        return self._errors(held=False)

    @cached_property
    def interior_errors(self) -> StandardErrors:
        """With each share that lies at 0 or 1 held there, since its logit is then arbitrary."""
        held = self.layout.shares_at_bounds(self.mle.mixture)
        return self._errors(held) if held.any() else self.errors

    def _errors(self, held: Array | bool) -> StandardErrors:
        rows = self.rows if self.data.stand_ins.summarizable else self.data
        return StandardErrors.at(Problem(self.layout, rows), self.mle.mixture, held)

    @cached_property
    def anchors(self) -> Anchors:
        data, mle = self.data, self.mle.mixture
        return Anchors.of(self.layout, mle, data.points, data.local, _N_ANCHORS, self.rng(1))

    def distribution(self, mixture: Mixture | None = None) -> Distribution:
        """Of the MLE, or of another working mixture of this model."""
        own = self.mle.mixture if mixture is None else mixture
        return Distribution(self.model.family, own, self.data.scaling)

    def refine(self, starts: Mixture) -> Search:
        """The maxima that a batch of working mixtures leads to."""
        return Searcher(self.layout, self.data, self.rng(2)).refine(starts)

    def including(self, found: Search) -> "Solution":
        """With maxima that were reached some other way."""
        return replace(self, search=self.search + found)

    def rng(self, purpose: int) -> np.random.Generator:
        """A stream of its own for each use, so that the order of uses cannot matter."""
        return np.random.default_rng([self.seed, self.model.n_components, 1, purpose])


@dataclass(frozen=True, eq=False)
class Fitter:
    """Fits models to one source, and remembers. A full fit depends on model and seed alone."""

    source: Source
    seed: int
    exact: "Fitter | None" = None  # of the same values, if these are their rounding cells
    _fits: dict[Model, Solution] = field(default_factory=dict, repr=False)
    _screens: dict[Model, Solution] = field(default_factory=dict, repr=False)
    _cells: dict[tuple[float, ...], "Fitter"] = field(default_factory=dict, repr=False)

    def fit(self, model: Model, bic: float = np.inf) -> Solution:
        """The full search. It stops after one batch of starts, if that does not beat this `bic`."""
        if model in self._fits:
            return self._fits[model]
        searcher = self.searcher(model)
        search = searcher.search(least=_log_likelihood_for(bic, searcher))
        found = Solution(self.source, model, search, self.seed)
        is_cut_short = search.unfinished and found.bic > bic
        return found if is_cut_short else self._fits.setdefault(model, found)

    def screen(
        self, model: Model, guides: Sequence[Solution] = (), bic: float = np.inf
    ) -> Solution:
        """A short search, for comparing many models. It grows from the fit of one size less.

        `guides` are fits of other models of this size, which take the place of fresh starts. Runs
        end once it is clear that they will not get below this `bic`.
        """
        if model not in self._screens:
            searcher = self.searcher(model, ROUGH)
            aim = _log_likelihood_for(bic, searcher)
            searcher = replace(searcher, settings=replace(ROUGH, aim=aim))
            scaling, smaller = searcher.data.scaling, self._one_smaller(model)
            starts = [] if smaller is None else [searcher.grown(scaling.standardize(smaller))]
            fits = (each.distribution() for each in guides if each.search.maxima)
            guided = [alike(each, model, scaling).take(None) for each in fits]
            search = searcher.follow(*guided, *starts) if guided else Search(searcher.layout)
            search = search if search.maxima else search + searcher.screen(*starts)
            self._screens[model] = Solution(self.source, model, search, self.seed, screened=True)
        return self._screens[model]

    def _one_smaller(self, model: Model) -> Mixture | None:
        """That fit, in the user's units. One that the exact values have serves for their cells."""
        if model.fixed or model.n_components == 1:
            return None
        smaller = model.with_components(model.n_components - 1)
        found = ((self.exact._screens if self.exact else {}) | self._screens).get(smaller)
        if not (found and found.search.maxima):
            found = self.resized(model, smaller.n_components)
        is_fitted = found and found.search.maxima
        return found.data.scaling.restore(found.mle.mixture) if found and is_fitted else None

    def resized(self, model: Model, k: int, **options: Any) -> Solution | None:
        """The short search with k components, or None if the rows or the constraints forbid it.

        With fixed values, the only other size that is clear drops wholly free components.
        """
        free = [j for j in range(model.n_components) if all(v[j] is None for _, v in model.fixed)]
        dropped = free[: max(model.n_components - k, 0)]
        fixed = tuple(
            (name, tuple(v for j, v in enumerate(values) if j not in dropped))
            for name, values in model.fixed
        )
        try:
            return self.screen(replace(model, n_components=k, fixed=fixed), **options)
        except InputError:
            return None

    def in_cells(self, model: Model) -> "Fitter":
        """For the same column, with each exact value put in its rounding cell."""
        if model.atoms not in self._cells:
            self._cells[model.atoms] = Fitter(self.source.in_cells(model), self.seed, self)
        return self._cells[model.atoms]

    def searcher(self, model: Model, settings: Settings = DEFAULTS) -> Searcher:
        """Raises `InputError` if the model cannot be fitted to these rows."""
        layout = layout_for(self.source, model)
        if layout.n_parameters > VAST_PARAMETERS:
            warnings.warn(_SLOW, SlowWarning, stacklevel=1)  # Python shows it once
        rng = np.random.default_rng([self.seed, model.n_components])
        return Searcher(layout, self.source.dataset(model), rng, settings)


def _log_likelihood_for(target: float, searcher: Searcher) -> float:
    """In working units: the one at which BIC has this value."""
    layout, data = searcher.layout, searcher.data
    return (bic(data.log_jacobian, charged_parameters(layout, data.n), data.n) - target) / 2
