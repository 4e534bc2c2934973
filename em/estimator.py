"""What every family's scikit-learn estimator does."""

import warnings
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from mixcheck.core.arrays import Array, Seed
from mixcheck.core.constraints import layout_of
from mixcheck.core.data import validation
from mixcheck.core.data.observations import Observations
from mixcheck.core.data.source import Source
from mixcheck.core.errors import InputError
from mixcheck.core.families import Family, family_named
from mixcheck.core.mixture import Mixture, stack
from mixcheck.core.model import Model, ModelOptions
from mixcheck.core.options import generator, whole_number
from mixcheck.core.parameters import Parameters, read_mixture, sources_in
from mixcheck.core.progress import Progress, reporting_to
from mixcheck.em import criteria
from mixcheck.em.collapse import support_of
from mixcheck.em.distribution import Distribution
from mixcheck.em.problem import Problem
from mixcheck.em.search.driver import DEFAULTS, Settings
from mixcheck.em.search.maxima import Search
from mixcheck.em.search.searcher import Searcher
from mixcheck.em.search.starts import make_starts


class FoundMaximum(NamedTuple):
    """A maximum of the likelihood, and how many starts reached it."""

    parameters: Parameters
    n_starts: int
    converged: bool


# A dataclass writes the __init__ that scikit-learn asks for: one that only stores its arguments.
@dataclass(eq=False, repr=False)
class MixtureEstimator(DensityMixin, BaseEstimator):  # type: ignore[misc]
    """A mixture fitted by EM from many starts.

    `X` is (n,), (n, d), `Observations` or SciPy's `CensoredData`, and is taken as stated. The last
    keeps no order of rows, so its results come in the order of the rows' upper ends.

    `n_init` starts of varied kinds run together; by default, batches of up to 100 run until the
    best maximum is confirmed. The first start is k-means, or the user's own if any `*_init` is
    given. Each stops when under `tol` nats remain to its maximum, or after `max_iter` rounds. With
    `accelerate=False` a round is one textbook EM step. `fixed`, `shared` and `point_mass` are as
    in `mixcheck.check`.

    Fitted attributes, besides the family's parameters:

    - `weights_` (K,) and `means_` (K, d), with exchangeable components ordered by their means
    - `point_mass_`, or None; the weights share what it leaves
    - `log_likelihood_`, the total over all rows, and `log_likelihood_history_`, by round
    - `converged_` and `n_iter_`, of the winning start
    - `maxima_`, every distinct maximum with the best first, and `n_collapsed_`, a count of starts

    Every method reads the weights and parameters anew, so they may be set by hand.
    """

    family: ClassVar[str]
    n_components: int = 1
    _: KW_ONLY
    fixed: Any = None
    shared: Any = None
    point_mass: str | None = None
    tol: float = DEFAULTS.tol
    max_iter: int = DEFAULTS.max_iter
    n_init: int | None = None
    accelerate: bool = True
    weights_init: Any = None
    random_state: Seed = None

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, progress: Progress | None = None
    ) -> Self:
        """Find the maximum-likelihood estimate. A weight of 2 counts a row twice.

        `X` may be a Dask collection. Raises `DegenerateFitError` if every start collapses.
        """
        max_iter = whole_number("max_iter", self.max_iter)
        settings = Settings(_not_negative("tol", self.tol), max_iter, self.accelerate)
        n_starts = None if self.n_init is None else whole_number("n_init", self.n_init)
        model, rng = self._model(self.n_components), generator(self.random_state)
        source = Source.of(_screened(X, fewest_rows=2), sample_weight, weight_type="counts")
        data = source.dataset(model)
        ridge = _not_negative("reg_covar", getattr(self, "reg_covar", 0)) / data.scaling.spread**2
        searcher = Searcher(data.layout(model), data, rng, settings, ridge)
        with reporting_to(progress):
            search = searcher.search(n_starts, self._given_start(searcher))
        self._keep(model, searcher, search)
        self.__dict__.pop("feature_names_in_", None)
        if _column_names(X) is not None:
            self.feature_names_in_ = np.array(data.names, dtype=object)
        if not self.converged_:
            remedy = "raise max_iter" + ("" if self.accelerate else " or set accelerate=True")
            text = f"EM has not converged after max_iter={self.max_iter} rounds; {remedy}."
            warnings.warn(text, ConvergenceWarning, stacklevel=2)
        if search.unfinished:
            text = "Further starts were still finding higher maxima, so this may not be the MLE."
            warnings.warn(f"{text} Raise n_init.", ConvergenceWarning, stacklevel=2)
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return each row's most probable component."""
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def predict(self, X: Any) -> Array:
        """Each row's most probable component, (n,); K stands for the point mass."""
        return self.predict_proba(X).argmax(axis=1)

    def predict_proba(self, X: Any) -> Array:
        """The probability that each row came from each component, (n, K), then the point mass."""
        own, rows = self._distribution(), self._rows(X)
        rows.faults().refuse_for(self._model(len(own.mixture.weights)), rows.n_columns)
        return own.explain(rows)[1].T

    def score_samples(self, X: Any) -> Array:
        """Each row's log-likelihood, (n,); -inf outside the family's support."""
        return self._distribution().log_likelihoods(self._rows(X))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log-likelihood of the rows."""
        total, n = self._total(X, sample_weight)
        return total / n

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Akaike's criterion; lower is better."""
        return criteria.aic(self._total(X, sample_weight)[0], self._n_parameters())

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """The Bayesian information criterion; lower is better."""
        total, n = self._total(X, sample_weight)
        if sample_weight is not None and n < 1.5:
            raise InputError(f"BIC needs weights that count rows, but these add up to {n:.3g}.")
        return criteria.bic(total, self._n_parameters(), n)

    def sample(self, n_samples: int = 1) -> tuple[Array, Array]:
        """Rows (n_samples, d) drawn from the fit, and the component of each."""
        size = whole_number("n_samples", n_samples)
        return self._distribution().sample(size, generator(self.random_state))

    def pdf(self, X: Any) -> Array:
        """The density at each row, (n,), or at a single number. It leaves the point mass out."""
        if np.isscalar(X) or getattr(X, "ndim", None) == 0:
            return self.pdf([X])[0]
        rows = self._rows(X)
        if not rows.all_exact or rows.truncated:
            raise InputError("pdf takes exact values; score_samples takes rows of any kind.")
        return np.exp(self._distribution().log_density(rows.values))

    def cdf(self, x: Any) -> Array:
        """The probability of a value up to `x`, for a fit to one column."""
        own, values = self._of_one_column(x, "cdf")
        return own.cdf(values.ravel()).reshape(values.shape)[()]

    def ppf(self, q: Any) -> Array:
        """The quantile at probability `q`, such as 0.99, for a fit to one column."""
        own, values = self._of_one_column(q, "ppf")
        if not ((values >= 0) & (values <= 1)).all():
            raise InputError("ppf takes probabilities from 0 to 1, such as 0.99.")
        x = np.where(values == 0, own.scaling.to_user(np.array([-np.inf]))[0], np.inf)
        if (inside := (values > 0) & (values < 1)).any():
            x[inside] = own.ppf(values[inside])
        return x[()]

    def __sklearn_tags__(self) -> Tags:
        tags, family = super().__sklearn_tags__(), self._family()
        tags.input_tags.positive_only = family.positive
        tags.input_tags.one_d_array = not family.multivariate
        tags.input_tags.two_d_array = family.multivariate
        return tags

    def _family(self) -> Family:
        return family_named(self.family)

    def _model(self, n_components: int) -> Model:
        options: Any = {name: getattr(self, name, None) for name in ModelOptions.__annotations__}
        return Model.of(self.family, n_components, **options)

    def _given_start(self, searcher: Searcher) -> Mixture | None:
        """The user's start, with k-means supplying whatever was left out."""
        layout = searcher.layout
        scaling = searcher.data.scaling
        family = self._family()
        names = ("weights", *(each.name for each in (*family.parameters, *family.aliases)))
        given = {n: v for n in names if (v := getattr(self, f"{n}_init", None)) is not None}
        if not given:
            return None
        k_means = layout.unpack(layout.pack(make_starts(layout, searcher.points, 1, searcher.rng)))
        named = family.named(scaling.restore(layout.ordered(k_means).take(0)))
        for role in sources_in(given, family):
            del named[sources_in(named, family)[role].name]
        start = read_mixture(named | given, family, layout.n_columns, layout.covariance)
        if len(start.weights) != layout.n_components:
            raise InputError(
                f"The start has {len(start.weights)} components, not {layout.n_components}."
            )
        return scaling.standardize(start).take(None)

    def _keep(self, model: Model, searcher: Searcher, search: Search) -> None:
        best, data = search.best(), searcher.data
        totals = [maximum.log_likelihood for maximum in search.maxima]
        if np.any(searcher.ridge):  # EM then maximised a penalised log-likelihood
            mixtures = stack([maximum.mixture for maximum in search.maxima])
            totals = support_of(Problem(search.layout, data), mixtures).log_likelihood.tolist()
        self.maxima_ = [
            FoundMaximum(data.parameters(model, each.mixture, value), each.n_starts, each.converged)
            for each, value in zip(search.maxima, totals, strict=True)
        ]
        mle = self.maxima_[0].parameters
        self.weights_, self.log_likelihood_ = mle.weights.copy(), mle.log_likelihood
        self.point_mass_ = float(mle.point_mass) if model.point_mass else None
        self._set_components(mle.values)
        self.log_likelihood_history_ = best.history + data.log_jacobian
        self.lower_bound_ = self.log_likelihood_ / data.n
        self.converged_, self.n_iter_ = best.converged, len(best.history)
        self.n_collapsed_, self.n_features_in_ = search.n_collapsed, data.n_columns

    def _set_components(self, named: Any) -> None:
        for each in self._family().parameters:
            setattr(self, f"{each.name}_", np.array(named[each.name]))

    def _distribution(self) -> Distribution:
        """What the public attributes say now."""
        family = self._family()
        names = ["weights", *(each.name for each in family.parameters)]
        attributes = [f"{name}_" for name in names] + (["point_mass_"] if self.point_mass else [])
        remedy = f"Call fit, or set {', '.join(attributes)}."
        check_is_fitted(self, attributes, msg=f"This %(name)s is not fitted yet. {remedy}")
        named = {name.removesuffix("_"): getattr(self, name) for name in attributes}
        k = max(np.size(named["weights"]), 1)
        model = self._model(k)
        n_columns = max(np.size(named[names[1]]) // k, 1) if family.multivariate else 1
        mixture = read_mixture(named, family, n_columns, model.covariance)
        if model.point_mass and (mixture.point_mass is None or not 0 <= mixture.point_mass < 1):
            raise InputError(f"point_mass_ must be a share below 1, not {self.point_mass_!r}.")
        return Distribution.of(model, mixture)

    def _n_parameters(self) -> int:
        own = self._distribution()
        return layout_of(self._model(len(own.mixture.weights)), own.scaling).n_parameters

    def _rows(self, X: Any, sample_weight: Any = None) -> Observations:
        expected = len(self._distribution().scaling.center)
        rows = Observations.of(_screened(X, fewest_rows=0), sample_weight)
        if rows.partitioned is not None:
            raise InputError("The data must be in memory here; use map_blocks or map_partitions.")
        if rows.n_columns != expected:
            raise InputError(
                f"X has {rows.n_columns} features, but {type(self).__name__} is expecting "
                f"{expected} features as input. Reshape your data to (rows, {expected})."
            )
        seen, names = list(getattr(self, "feature_names_in_", [])), _column_names(X)
        if seen and names is not None and names != seen:
            raise InputError(f"X has columns {names}, but the fit saw {seen}.")
        rows.faults().refuse(expected)
        return rows

    def _total(self, X: Any, sample_weight: Any) -> tuple[float, float]:
        rows = self._rows(X, sample_weight).counted()
        if not len(rows):
            raise InputError("The data hold no row with a weight above zero.")
        scores = self._distribution().log_likelihoods(rows)
        return float(scores @ rows.counts), float(rows.counts.sum())

    def _of_one_column(self, x: Any, method: str) -> tuple[Distribution, Array]:
        own, values = self._distribution(), validation.as_numbers(x, "The values")
        if (n_columns := len(own.scaling.center)) > 1:
            raise InputError(f"{method} needs a fit to one column, not {n_columns}.")
        return own, values[:, 0] if values.ndim == 2 and values.shape[1] == 1 else values


def _not_negative(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise InputError(f"{name} must be a number, zero or more, not {value!r}.")
    return float(value)


def _screened(X: Any, fewest_rows: int) -> Any:
    """Refuse an empty or non-numeric matrix in the words that scikit-learn's users know."""
    if isinstance(X, np.ndarray) and X.ndim == 2:
        try:
            check_array(np.asarray(X), ensure_all_finite=False, ensure_min_samples=fewest_rows)
        except ValueError as error:
            raise InputError(str(error)) from error
    return X


def _column_names(X: Any) -> list[str] | None:
    """The names that a frame gives its columns, if they are all text."""
    if isinstance(X, Observations):
        unnamed = validation.column_names(np.empty(0), X.n_columns)
        return list(X.names) if X.n_columns > 1 and X.names != unnamed else None
    # An Arrow table's `columns` are the arrays themselves.
    labels = list(getattr(X, "column_names" if hasattr(type(X), "column_names") else "columns", ()))
    if labels and all(isinstance(label, str) for label in labels):
        return validation.distinct_names(labels)
    return None
