"""EM's side of a check: the search for any model on the user's rows, and a finished fit."""

import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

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
from mixcheck.core.progress import Progress, silent
from mixcheck.em.collapse import sum_log_likelihood
from mixcheck.em.criteria import bic, charged_parameters
from mixcheck.em.distribution import Distribution
from mixcheck.em.problem import Problem
from mixcheck.em.search.driver import DEFAULTS, Settings
from mixcheck.em.search.maxima import Maximum, Search
from mixcheck.em.search.regroup import grown
from mixcheck.em.search.searcher import Searcher

_ROUGH = Settings(tol=1e-2, max_iter=20, hopeless=1, certify=False)
_ROUGH_STARTS = 10
_N_ANCHORS = 256
_SLOW_PARAMETERS = 800  # the information matrix costs their cube
_SLOW = (
    f"A model of over {_SLOW_PARAMETERS} parameters can take several minutes. Fewer columns or "
    "components, or diag covariance, are far faster."
)
_LEVELS = range(5)  # of the summary, from coarse to fine
_SUMMARY_ERROR = 0.25  # nats


@dataclass(frozen=True)
class Fitted:
    """One model's maxima on one data set, in working units."""

    source: Source
    model: Model
    search: Search
    seed: int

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

    @cached_property
    def rows(self) -> Strata:
        """The rows, or a stand-in for them, for sums that need not be exact."""
        stand_ins = self.data.stand_ins
        if not stand_ins.summarizable:
            return stand_ins.faithful() or stand_ins.sample(self.data.n_distinct, self.rng(0))
        for level in _LEVELS:
            rows = stand_ins.summary(self.mle.mixture, level)
            own = Problem(self.layout, rows).total(
                sum_log_likelihood, self.mle.mixture.take(None), None
            )
            if abs(own.log_likelihood[0] - self.mle.log_likelihood) < _SUMMARY_ERROR:
                break
        return rows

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

    def including(self, found: Search) -> "Fitted":
        """With maxima that were reached some other way."""
        return replace(self, search=self.search + found)

    def rng(self, purpose: int) -> np.random.Generator:
        """A stream of its own for each use, so that the order of uses cannot matter."""
        return np.random.default_rng([self.seed, self.model.n_components, 1, purpose])


@dataclass(frozen=True)
class Fitter:
    """Fits models to one source. A fit depends on model and seed alone, and is remembered."""

    source: Source
    seed: int
    progress: Progress = silent
    _fits: dict[tuple[Model, bool], Fitted] = field(default_factory=dict, repr=False)

    def allows(self, model: Model) -> bool:
        try:
            self.source.dataset(model).layout(model)
        except InputError:
            return False
        return True

    def fit(self, model: Model) -> Fitted:
        """The full search."""
        if (model, False) not in self._fits:
            search = self._searcher(model, rough=False).search()
            self._fits[model, False] = Fitted(self.source, model, search, self.seed)
        return self._fits[model, False]

    def screen(self, model: Model) -> Fitted:
        """A short search, for comparing many models. It also splits the fit of one size less."""
        if (model, True) not in self._fits:
            searcher, given = self._searcher(model, rough=True), None
            if model.n_components > 1 and not model.fixed:
                smaller = self.screen(model.with_components(model.n_components - 1))
                if smaller.search.maxima:
                    with np.errstate(all="ignore"):
                        given = grown(
                            searcher.layout, smaller.mle.mixture, searcher.points, searcher.rng
                        )
            search = searcher.search(_ROUGH_STARTS, given)
            self._fits[model, True] = Fitted(self.source, model, search, self.seed)
        return self._fits[model, True]

    def _searcher(self, model: Model, rough: bool) -> Searcher:
        def progress(stage: str, done: float, total: float) -> None:
            self.progress(f"{stage}, {model.family.name} K={model.n_components}", done, total)

        data = self.source.dataset(model)
        rng = np.random.default_rng([self.seed, model.n_components])
        layout, settings = layout_for(self.source, model), _ROUGH if rough else DEFAULTS
        if layout.n_parameters > _SLOW_PARAMETERS:
            warnings.warn(_SLOW, SlowWarning, stacklevel=1)  # Python shows it once
        return Searcher(layout, data, rng, settings, progress, rough=rough)
