"""What every family's scikit-learn estimator does."""

import warnings
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from mixcheck.core import validation
from mixcheck.core.arrays import Array, Seed
from mixcheck.core.data import Dataset
from mixcheck.core.errors import InputError
from mixcheck.core.families import FAMILIES
from mixcheck.core.mixture import Mixture, stack
from mixcheck.core.parameters import Parameters, read_mixture
from mixcheck.core.prepare import prepare, require_rows
from mixcheck.core.progress import Progress, silent
from mixcheck.core.spec import COVARIANCE_TYPES, CovarianceType, Spec, whole_number
from mixcheck.em import density
from mixcheck.em.collapse import take_census
from mixcheck.em.driver import DEFAULTS, Settings
from mixcheck.em.family import Components, components_of
from mixcheck.em.search import Search, Searcher
from mixcheck.em.starts import make_starts


class FoundMaximum(NamedTuple):
    """A maximum of the likelihood, and how many starts reached it."""

    parameters: Parameters
    n_starts: int
    converged: bool


# A dataclass writes the __init__ that scikit-learn asks for: one that only stores its arguments.
@dataclass(eq=False, repr=False)
class MixtureEstimator(DensityMixin, BaseEstimator):  # type: ignore[misc]
    """A mixture fitted by EM from many starts. `X` is (n,) or (n, d) throughout.

    `n_init` starts of varied kinds run together: by default 100, or 50 beyond 100 parameters.
    The first is k-means, or the user's own if any `*_init` is given. Each stops when under `tol`
    nats remain to its maximum, or after `max_iter` rounds. With `accelerate=False` a round is
    one textbook EM step.

    Fitted attributes, besides the family's parameters:

    - `weights_` (K,) and `means_` (K, d), ordered by the means' first coordinate
    - `log_likelihood_`, the total over all rows, and `log_likelihood_history_`, by round
    - `converged_` and `n_iter_`, of the winning start
    - `maxima_`, every distinct maximum with the best first, and `n_collapsed_`, a count of starts
    """

    family: ClassVar[str]
    n_components: int = 1
    _: KW_ONLY
    tol: float = DEFAULTS.tol
    max_iter: int = DEFAULTS.max_iter
    n_init: int | None = None
    accelerate: bool = True
    weights_init: Any = None
    random_state: Seed = None

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, progress: Progress = silent
    ) -> Self:
        """Find the maximum-likelihood estimate. A weight of 2 counts a row twice.

        Raises `DegenerateFitError` if every start collapses.
        """
        if not isinstance(self.tol, Real) or not 0 <= self.tol < np.inf:
            raise InputError(f"tol must be a number of nats, zero or more, not {self.tol!r}.")
        settings = Settings(self.tol, whole_number("max_iter", self.max_iter), self.accelerate)
        n_starts = None if self.n_init is None else whole_number("n_init", self.n_init)
        rng = validation.generator(self.random_state)
        family, covariance = FAMILIES[self.family], self._covariance()
        data = prepare(X, family, covariance, sample_weight)
        spec = Spec(family, self.n_components, data.n_columns, covariance)
        require_rows(data, spec)
        components = self._components_for(spec, data)
        given = self._given_start(components, data, rng)
        searcher = Searcher(components, data, rng, settings, progress, self._bounded)
        search = searcher.search(n_starts, given)
        self._keep(search, spec, data)
        self.__dict__.pop("feature_names_in_", None)
        if hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns):
            self.feature_names_in_ = np.array(data.names, dtype=object)
        if not self.converged_:
            warnings.warn(
                f"EM has not converged after max_iter={self.max_iter} rounds; raise max_iter"
                f"{'' if self.accelerate else ' or set accelerate=True'}.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return each row's most probable component."""
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def predict(self, X: Any) -> Array:
        """Each row's most probable component, (n,)."""
        return self.predict_proba(X).argmax(axis=1)

    def predict_proba(self, X: Any) -> Array:
        """The probability that each row came from each component, (n, K)."""
        values = self._values(X)
        validation.refuse_faults(validation.count_faults(values), self._spec.family)
        return density.memberships(*self._fitted, self._scaling.to_working(values)).T

    def score_samples(self, X: Any) -> Array:
        """Each row's log density, (n,); -inf outside the family's support."""
        values = self._values(X)
        validation.refuse_faults(validation.count_faults(values))
        inside = values[:, 0] > (0 if self._spec.family.positive else -np.inf)
        y = self._scaling.to_working(values[inside])
        scores = np.full(len(values), -np.inf)
        scores[inside] = density.log_density(*self._fitted, y) + self._scaling.log_jacobian(y)
        return scores

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log density of the rows."""
        total, n = self._total(X, sample_weight)
        return total / n

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Akaike's criterion; lower is better."""
        return -2 * self._total(X, sample_weight)[0] + 2 * self._spec.n_parameters

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """The Bayesian information criterion; lower is better."""
        total, n = self._total(X, sample_weight)
        validation.refuse_proportions(n)
        return -2 * total + self._spec.n_parameters * float(np.log(n))

    def sample(self, n_samples: int = 1) -> tuple[Array, Array]:
        """Rows (n_samples, d) drawn from the fit, and the component of each."""
        shape = (whole_number("n_samples", n_samples),)
        y, labels = density.simulate(*self._fitted, shape, validation.generator(self.random_state))
        return self._scaling.to_user(y), labels

    def pdf(self, X: Any) -> Array:
        """The density at each row, (n,), or at a single number."""
        return np.exp(self.score_samples(X)) if np.ndim(X) else self.pdf([X])[0]

    def cdf(self, x: Any) -> Array:
        """The probability of a value up to `x`, for a fit to one column."""
        values = self._one_column(x, "cdf")
        y = self._scaling.column_to_working(values.ravel())
        return density.cdf(*self._fitted, y).reshape(values.shape)[()]

    def ppf(self, q: Any) -> Array:
        """The quantile at probability `q`, such as 0.99, for a fit to one column."""
        values = self._one_column(q, "ppf")
        if not ((values >= 0) & (values <= 1)).all():
            raise InputError("ppf takes probabilities from 0 to 1, such as 0.99.")
        y = np.where(values.ravel() == 0, -np.inf, np.inf)
        inside = (values.ravel() > 0) & (values.ravel() < 1)
        y[inside] = density.ppf(*self._fitted, values.ravel()[inside])
        return self._scaling.to_user(y).reshape(values.shape)[()]

    def _covariance(self) -> CovarianceType:
        return COVARIANCE_TYPES["full"]

    def _components_for(self, spec: Spec, data: Dataset) -> Components:
        return components_of(spec)

    def _initial_values(self) -> dict[str, Any]:
        names = ("weights", *FAMILIES[self.family].parameters)
        return {name: getattr(self, f"{name}_init", None) for name in names}

    def _given_start(
        self, components: Components, data: Dataset, rng: np.random.Generator
    ) -> Mixture | None:
        """The user's start, with k-means supplying whatever was left out."""
        given = {name: value for name, value in self._initial_values().items() if value is not None}
        if not given:
            return None
        spec = components.spec
        k_means = make_starts(components, data.sample(2048, rng), 1, rng).take(0)
        named = spec.family.named(data.scaling.restore(spec.family.ordered(k_means)))
        start = read_mixture(named | given, spec.family, spec.n_columns, spec.covariance)
        if len(start.weights) != spec.n_components:
            raise InputError(
                f"The start has {len(start.weights)} components, not {spec.n_components}."
            )
        return data.scaling.standardize(start).take(None)

    def _keep(self, search: Search, spec: Spec, data: Dataset) -> None:
        best = search.best()
        heights = [maximum.log_likelihood for maximum in search.maxima]
        if self._bounded:  # EM then climbed a penalised log-likelihood
            mixtures = stack([maximum.mixture for maximum in search.maxima])
            heights = take_census(components_of(spec), data, mixtures).log_likelihood.tolist()
        self._spec, self._scaling, self._mixture = spec, data.scaling, best.mixture
        self.maxima_ = [
            FoundMaximum(
                Parameters(
                    spec.family.named(data.scaling.restore(maximum.mixture)),
                    height + data.log_jacobian,
                    spec.covariance_type,
                ),
                maximum.n_starts,
                maximum.converged,
            )
            for maximum, height in zip(search.maxima, heights, strict=True)
        ]
        for name, values in self.maxima_[0].parameters.values.items():
            setattr(self, f"{name}_", values.copy())
        self.log_likelihood_ = self.maxima_[0].parameters.log_likelihood
        self.log_likelihood_history_ = best.history + data.log_jacobian
        self.lower_bound_ = self.log_likelihood_ / data.n
        self.converged_, self.n_iter_ = best.converged, len(best.history)
        self.n_collapsed_, self.n_features_in_ = search.n_collapsed, data.n_columns

    @property
    def _bounded(self) -> bool:
        return False

    @property
    def _fitted(self) -> tuple[Components, Mixture]:
        check_is_fitted(self)
        return components_of(self._spec), self._mixture

    def _values(self, X: Any) -> Array:
        check_is_fitted(self)
        values = validation.as_matrix(X)
        if values.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {values.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        seen = list(getattr(self, "feature_names_in_", []))
        if seen and list(getattr(X, "columns", seen)) != seen:
            raise InputError(f"X has columns {list(X.columns)}, but the fit saw {seen}.")
        return values

    def _one_column(self, x: Any, method: str) -> Array:
        check_is_fitted(self)
        if self.n_features_in_ > 1:
            raise InputError(f"{method} needs a fit to one column, not {self.n_features_in_}.")
        values = validation.as_numbers(x, "The values")
        return values[:, 0] if values.ndim == 2 and values.shape[1] == 1 else values

    def _total(self, X: Any, sample_weight: Any) -> tuple[float, float]:
        scores = self.score_samples(X)
        if sample_weight is None:
            return float(scores.sum()), len(scores)
        counts = validation.as_counts(sample_weight, len(scores))
        return float(scores[counts > 0] @ counts[counts > 0]), float(counts.sum())
