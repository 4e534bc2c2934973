"""Which mixture is meant: family, number of components, dimension and covariance type."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from mixcheck.core.errors import InputError
from mixcheck.core.families import Family

MAX_COMPONENTS = 50
MAX_COLUMNS = 100
# The information matrix has this many rows and columns, and is factorised many times.
MAX_PARAMETERS = 6000


@dataclass(frozen=True)
class CovarianceType:
    """The constraints on the components' covariances."""

    name: str
    correlated: bool = False  # columns may be correlated within a component
    shared: bool = False  # all components have the same covariance
    isotropic: bool = False  # all columns have the same variance


COVARIANCE_TYPES = {
    kind.name: kind
    for kind in (
        CovarianceType("full", correlated=True),
        CovarianceType("tied", correlated=True, shared=True),
        CovarianceType("diag"),
        CovarianceType("spherical", isotropic=True),
    )
}


def covariance_named(name: str) -> CovarianceType:
    """Look a covariance type up, or list the choices."""
    if not isinstance(name, str) or name not in COVARIANCE_TYPES:
        choices = ", ".join(COVARIANCE_TYPES)
        raise InputError(f"Unknown covariance type {name!r}; choose from {choices}.")
    return COVARIANCE_TYPES[name]


def whole_number(name: str, value: Any, least: int = 1) -> int:
    """Return `value` as an int, or say what `name` must be."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


@dataclass(frozen=True)
class Spec:
    """A mixture model without parameter values. Compiled code is keyed by it."""

    family: Family
    n_components: int
    n_columns: int = 1
    covariance: CovarianceType = COVARIANCE_TYPES["full"]

    def __post_init__(self) -> None:
        whole_number("The number of components", self.n_components)
        if self.n_components > MAX_COMPONENTS:
            raise InputError(
                f"{self.n_components} components is over the limit of {MAX_COMPONENTS}."
            )
        if self.family.positive and self.covariance.shared:
            raise InputError(
                f"A {self.family.title} mixture has no {self.covariance.name} covariance; "
                "leave the covariance type out."
            )
        if self.n_parameters > MAX_PARAMETERS:
            raise InputError(
                f"This mixture has {self.n_parameters:,} parameters, over the limit of "
                f"{MAX_PARAMETERS:,}; use fewer components or columns, or diag covariance."
            )

    @property
    def correlated(self) -> bool:
        return self.covariance.correlated and self.n_columns > 1

    @property
    def n_covariances(self) -> int:
        return 1 if self.covariance.shared else self.n_components

    @property
    def n_sds(self) -> int:
        """Free standard deviations in one covariance."""
        return 1 if self.covariance.isotropic else self.n_columns

    @property
    def n_correlations(self) -> int:
        """Free correlations in one covariance."""
        return self.n_columns * (self.n_columns - 1) // 2 if self.correlated else 0

    @property
    def n_parameters(self) -> int:
        scales = self.n_covariances * (self.n_sds + self.n_correlations)
        return self.n_components - 1 + self.n_components * self.n_columns + scales

    @property
    def covariance_type(self) -> str | None:
        """The name that users see: None for a family that has no choice of covariance."""
        return None if self.family.positive else self.covariance.name

    def with_components(self, n_components: int) -> "Spec":
        return replace(self, n_components=n_components)
