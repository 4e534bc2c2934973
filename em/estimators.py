"""The scikit-learn estimator of each family."""

from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.data import Dataset
from mixcheck.core.errors import InputError
from mixcheck.core.spec import CovarianceType, Spec, covariance_named
from mixcheck.core.validation import as_numbers
from mixcheck.em.estimator import MixtureEstimator
from mixcheck.em.family import Components
from mixcheck.em.gaussian import Gaussian
from mixcheck.em.search import Search


@dataclass(eq=False, repr=False)
class GammaMixture(MixtureEstimator):
    """A mixture of Gammas for one column of positive values.

    Adds `shapes_` and `rates_`, both (K,). See `MixtureEstimator` for the options.
    """

    family = "gamma"
    _: KW_ONLY
    shapes_init: Any = None
    rates_init: Any = None


@dataclass(eq=False, repr=False)
class LognormalMixture(MixtureEstimator):
    """A mixture of lognormals for one column of positive values.

    Adds `log_means_` and `log_sds_`, both (K,). See `MixtureEstimator` for the options.
    """

    family = "lognormal"
    _: KW_ONLY
    log_means_init: Any = None
    log_sds_init: Any = None


@dataclass(eq=False, repr=False)
class GaussianMixture(MixtureEstimator):
    """A mixture of Gaussians in any dimension.

    Adds `covariances_`, `precisions_` and `precisions_cholesky_`, shaped as in scikit-learn:
    (K, d, d) if `covariance_type` is "full", (d, d) if "tied", (K, d) if "diag" and (K,) if
    "spherical". `reg_covar` is added to every variance, in the data's units. It bounds the
    likelihood, so that no start then counts as collapsed. See `MixtureEstimator` for the rest.
    """

    family = "gaussian"
    _: KW_ONLY
    covariance_type: str = "full"
    reg_covar: float = 0.0
    means_init: Any = None
    precisions_init: Any = None

    def _covariance(self) -> CovarianceType:
        return covariance_named(self.covariance_type)

    def _components_for(self, spec: Spec, data: Dataset) -> Components:
        if not isinstance(self.reg_covar, Real) or not 0 <= self.reg_covar < np.inf:
            raise InputError(f"reg_covar must be zero or positive, not {self.reg_covar!r}.")
        return Gaussian(spec, ridge=self.reg_covar / data.scaling.spread**2)

    @property
    def _bounded(self) -> bool:
        return self.reg_covar > 0

    def _initial_values(self) -> dict[str, Any]:
        values = super()._initial_values()
        if self.precisions_init is not None:
            precisions = as_numbers(self.precisions_init, "precisions_init")
            try:
                with np.errstate(divide="ignore"):
                    matrices = self._covariance().correlated
                    values["covariances"] = (
                        np.linalg.inv(precisions) if matrices else 1 / precisions
                    )
            except np.linalg.LinAlgError as error:
                raise InputError("precisions_init must hold invertible matrices.") from error
        return values

    def _keep(self, search: Search, spec: Spec, data: Dataset) -> None:
        super()._keep(search, spec, data)
        factors = (np.linalg.inv(self._mixture.scales) / data.scaling.spread).swapaxes(1, 2)
        self.covariances_ = _compact(spec.covariance, self.maxima_[0].parameters.covariances)
        self.precisions_cholesky_ = _compact(spec.covariance, np.triu(factors))
        self.precisions_ = _compact(spec.covariance, factors @ factors.swapaxes(1, 2))


def _compact(covariance: CovarianceType, matrices: Array) -> Array:
    """Matrices (K, d, d) in scikit-learn's shape for the covariance type."""
    if covariance.correlated:
        return (matrices[0] if covariance.shared else matrices).copy()
    diagonals = np.diagonal(matrices, axis1=1, axis2=2)
    return (diagonals[:, 0] if covariance.isotropic else diagonals).copy()
