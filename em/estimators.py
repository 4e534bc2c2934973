"""The scikit-learn estimator of each family. See `MixtureEstimator` for what they all do."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from mixcheck.core.arrays import Array, diagonal
from mixcheck.core.data.validation import as_numbers
from mixcheck.core.errors import InputError
from mixcheck.core.model import covariance_named
from mixcheck.em.estimator import MixtureEstimator


class _PositiveMixture(MixtureEstimator):
    """For one column of positive values."""

    @property
    def means_(self) -> Array:
        """(K, 1). Setting them stretches each component, and keeps its shape."""
        return _read_only(self._family().named(self._distribution().mixture)["means"])

    @means_.setter
    def means_(self, given: Any) -> None:
        mixture, means = self._distribution().mixture, as_numbers(given, "The means")
        if means.size != len(mixture.weights) or not (means > 0).all():
            raise InputError(f"means_ takes {len(mixture.weights)} positive numbers.")
        locations = mixture.locations + np.log(means.reshape(-1, 1) / self.means_)
        self._set_components(self._family().values(mixture._replace(locations=locations)))


@dataclass(eq=False, repr=False)
class GammaMixture(_PositiveMixture):
    """A mixture of Gammas for one column of positive values: `shapes_` and `rates_`, both (K,)."""

    family = "gamma"
    _: KW_ONLY
    shapes_init: Any = None
    rates_init: Any = None


@dataclass(eq=False, repr=False)
class LognormalMixture(_PositiveMixture):
    """A mixture of lognormals for one positive column: `log_means_` and `log_sds_`, both (K,)."""

    family = "lognormal"
    _: KW_ONLY
    log_means_init: Any = None
    log_sds_init: Any = None


@dataclass(eq=False, repr=False)
class WeibullMixture(_PositiveMixture):
    """A mixture of Weibulls for one positive column: `shapes_` and `scales_`, both (K,)."""

    family = "weibull"
    _: KW_ONLY
    shapes_init: Any = None
    scales_init: Any = None


@dataclass(eq=False, repr=False)
class ExponentialMixture(_PositiveMixture):
    """A mixture of exponentials for one column of positive values: `rates_` (K,)."""

    family = "exponential"
    _: KW_ONLY
    rates_init: Any = None


@dataclass(eq=False, repr=False)
class _EllipticalMixture(MixtureEstimator):
    """For any dimension, with matrices in scikit-learn's shape for the covariance type."""

    _: KW_ONLY
    covariance_type: str = "full"

    def _set_components(self, named: Any) -> None:
        matrices = (each.name for each in self._family().parameters if each.link == "matrix")
        super()._set_components({**named, **{n: self._compact(named[n]) for n in matrices}})

    def _compact(self, matrices: Array) -> Array:
        kind = covariance_named(self.covariance_type)
        if kind.correlated:
            return matrices[0] if kind.shared else matrices
        return diagonal(matrices)[:, 0] if kind.isotropic else diagonal(matrices)


@dataclass(eq=False, repr=False)
class StudentTMixture(_EllipticalMixture):
    """A mixture of Student's t distributions in any dimension.

    It has `locations_` (K, d), `dfs_` (K,) and `scatter_matrices_`, which are shaped like a
    `GaussianMixture`'s covariances. A million degrees of freedom stand for a Gaussian's tails.
    """

    family = "student_t"
    _: KW_ONLY
    locations_init: Any = None
    scatter_matrices_init: Any = None
    dfs_init: Any = None

    @property
    def means_(self) -> Array:
        """The locations, or NaN where the tails are too heavy for a mean."""
        return _read_only(self._family().named(self._distribution().mixture)["means"])

    @means_.setter
    def means_(self, given: Any) -> None:
        self.locations_ = given


@dataclass(eq=False, repr=False)
class GaussianMixture(_EllipticalMixture):
    """A mixture of Gaussians in any dimension.

    `covariances_`, `precisions_` and `precisions_cholesky_` are shaped as in scikit-learn:
    (K, d, d) if `covariance_type` is "full", (d, d) if "tied", (K, d) if "diag" and (K,) if
    "spherical". Setting one of them sets all three. `reg_covar` is added to every variance, in the
    data's units. It bounds the likelihood, so that no start then counts as collapsed.
    """

    family = "gaussian"
    _: KW_ONLY
    reg_covar: float = 0.0
    means_init: Any = None
    precisions_init: Any = None

    @property
    def precisions_(self) -> Array:
        return _read_only(self._squared(self.precisions_cholesky_))

    @precisions_.setter
    def precisions_(self, given: Any) -> None:
        self.covariances_ = self._inverted(as_numbers(given, "The precisions"))

    @property
    def precisions_cholesky_(self) -> Array:
        covariances = as_numbers(self.covariances_, "The covariances")
        if not covariance_named(self.covariance_type).correlated:
            return _read_only(covariances**-0.5)
        return _read_only(np.triu(self._inverted(np.linalg.cholesky(covariances)).mT))

    @precisions_cholesky_.setter
    def precisions_cholesky_(self, given: Any) -> None:
        self.precisions_ = self._squared(as_numbers(given, "The precisions' factors"))

    def _squared(self, factors: Array) -> Array:
        return factors @ factors.mT if self._are_matrices(factors) else factors**2

    def _inverted(self, values: Array) -> Array:
        try:
            with np.errstate(divide="raise"):
                return np.linalg.inv(values) if self._are_matrices(values) else 1 / values
        except (np.linalg.LinAlgError, FloatingPointError) as error:
            raise InputError("The precisions must be positive definite.") from error

    def _are_matrices(self, values: Array) -> bool:
        return covariance_named(self.covariance_type).correlated and values.ndim > 1


def _read_only(derived: Array) -> Array:
    """An edit in place would be lost without a word, so it is refused."""
    derived.flags.writeable = False
    return derived


def expected_failed_checks(estimator: MixtureEstimator) -> dict[str, str]:
    """The checks of scikit-learn's `check_estimator` that cannot apply, each with its reason.

    The tags of a one-column estimator make scikit-learn skip all checks that pass it a matrix.
    """
    reasons = {"check_fit1d": "X of shape (n,) is accepted on purpose, as one column."}
    if getattr(estimator, "covariance_type", None) in ("full", "tied"):
        reasons["check_sample_weight_equivalence_on_dense_data"] = (
            "It fits 9 distinct rows in 30 columns, for which a covariance has no MLE."
        )
    return reasons
