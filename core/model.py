"""Which mixture is meant, in the user's terms and without parameter values."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, TypeAlias, TypedDict

import numpy as np

from mixcheck.core.errors import InputError
from mixcheck.core.families import MOST_DEGREES_OF_FREEDOM, Family, Parameter, family_named
from mixcheck.core.options import one_of, whole_number

MAX_COMPONENTS = 50
MAX_COLUMNS = 100
MAX_GROUPS = 200
POINT_MASSES = {"zero": 0.0, "never": np.inf}  # and the value at which each lies

# For each fixed parameter, its name and each component's value, or None where it is free.
Fixed: TypeAlias = tuple[tuple[str, tuple[Any, ...]], ...]


@dataclass(frozen=True)
class CovarianceType:
    """The constraints on the components' covariances, or scatter matrices."""

    name: str
    correlated: bool = False  # columns may be correlated within a component
    shared: bool = False  # all components have the same covariance
    isotropic: bool = False  # all columns have the same variance


FULL = CovarianceType("full", correlated=True)
COVARIANCE_TYPES = {
    kind.name: kind
    for kind in (
        FULL,
        CovarianceType("tied", correlated=True, shared=True),
        CovarianceType("diag"),
        CovarianceType("spherical", isotropic=True),
    )
}


def covariance_named(name: str | None) -> CovarianceType:
    """Look a covariance type up, or list the choices. None stands for full."""
    if name is None:
        return FULL
    return COVARIANCE_TYPES[one_of("covariance type", name, COVARIANCE_TYPES)]


class StructureOptions(TypedDict, total=False):
    """A `Structure` as users write it."""

    fixed: Any
    shared: Any
    point_mass: str | None


class ModelOptions(StructureOptions, total=False):
    """The keywords of every function that takes a model, besides its family and K."""

    covariance_type: Any


@dataclass(frozen=True, kw_only=True)
class Structure:
    """What the user states of a model, and BIC never chooses."""

    fixed: Fixed = ()
    shared: tuple[str, ...] = ()
    point_mass: str | None = None

    @staticmethod
    def read(fixed: Any = None, shared: Any = None, point_mass: Any = None) -> dict[str, Any]:
        """The fields, from `StructureOptions`."""
        kind = None if point_mass is None else one_of("point mass", point_mass, POINT_MASSES)
        return {"fixed": read_fixed(fixed), "shared": read_shared(shared), "point_mass": kind}

    @property
    def structure(self) -> dict[str, Any]:
        """The fields, to carry over to another model."""
        return {each.name: getattr(self, each.name) for each in fields(Structure)}

    @property
    def atoms(self) -> tuple[float, ...]:
        """Where the labels without parameters lie: (), or the point mass's (0,) or (inf,)."""
        return () if self.point_mass is None else (POINT_MASSES[self.point_mass],)

    def options(self) -> dict[str, Any]:
        """The keyword arguments that ask for this."""
        fixed = {name: _nested(each, list) for name, each in self.fixed}
        named = self.structure | {"fixed": fixed, "shared": list(self.shared)}
        return {name: value for name, value in named.items() if value}

    def beside_estimates(self) -> dict[str, Any]:
        """The same, to stand beside parameters, among which "point_mass" is the share."""
        options = Structure.options(self).items()
        return {f"{name}_kind" if name == "point_mass" else name: value for name, value in options}


@dataclass(frozen=True)
class Model(Structure):
    family: Family
    n_components: int
    covariance: CovarianceType = FULL

    @classmethod
    def of(cls, family: str, k: int, covariance_type: Any = None, **options: Any) -> "Model":
        """From the user's arguments."""
        return cls(
            family_named(family), k, covariance_named(covariance_type), **cls.read(**options)
        )

    def __post_init__(self) -> None:
        k = whole_number("The number of components", self.n_components)
        object.__setattr__(self, "n_components", k)
        if k > MAX_COMPONENTS:
            raise InputError(f"{k} components is over the limit of {MAX_COMPONENTS}.")
        if self.covariance.shared and not self.family.multivariate:
            raise InputError(
                f"A {self.family.title} mixture has no {self.covariance.name} covariance; "
                "leave the covariance type out, and use shared= for a common parameter."
            )
        self._check_constraints()

    @property
    def covariance_type(self) -> str | None:
        """The name that users see: None for a family that has no choice of covariance."""
        return self.covariance.name if self.family.multivariate else None

    @property
    def n_labels(self) -> int:
        return self.n_components + len(self.atoms)

    @property
    def constrained(self) -> list[Parameter]:
        """The components' parameters that are fixed or shared."""
        known = self._parameters()
        return [known[name] for name in (*dict(self.fixed), *self.shared) if name in known]

    def options(self) -> dict[str, Any]:
        own: dict[str, Any] = {"family": self.family.name, "n_components": self.n_components}
        if self.covariance != FULL and self.family.multivariate:
            own["covariance_type"] = self.covariance.name
        return own | super().options()

    def with_components(self, n_components: int) -> "Model":
        return replace(self, n_components=n_components)

    def _parameters(self) -> dict[str, Parameter]:
        return {each.name: each for each in (*self.family.parameters, *self.family.aliases)}

    def _check_constraints(self) -> None:
        choices, fixed = ["weights", *self._parameters()], dict(self.fixed)
        for name in (*fixed, *self.shared):
            if name not in choices:
                raise InputError(
                    f"A {self.family.title} mixture has no parameter {name!r} to fix or share; "
                    f"choose from {', '.join(choices)}."
                )
            if name in fixed and name in self.shared:
                raise InputError(f"The {name} cannot be both fixed and shared; choose one.")
            if name in fixed and len(fixed[name]) != self.n_components:
                raise InputError(
                    f"fixed gives {len(fixed[name])} {name} for {self.n_components} components; "
                    "give one for each, with None where it is free."
                )
        by_role: dict[str, str] = {"scale": "tied covariance"} if self.covariance.shared else {}
        for parameter in self.constrained:
            if parameter.role in by_role:
                raise InputError(
                    f"Constraints on the {parameter.name} and on the {by_role[parameter.role]} "
                    "contradict or repeat each other; keep one."
                )
            by_role[parameter.role] = parameter.name


class OfModel:
    """What users read of the `model` of a fit."""

    model: Model

    @property
    def family(self) -> str:
        return self.model.family.name

    @property
    def n_components(self) -> int:
        return self.model.n_components

    @property
    def covariance_type(self) -> str | None:
        return self.model.covariance_type


def read_fixed(fixed: Any) -> Fixed:
    """The option `fixed`, in a form that can be hashed."""
    if fixed is None:
        return ()
    if not isinstance(fixed, Mapping) or not all(map(np.iterable, fixed.values())):
        raise InputError(
            "fixed maps a parameter's name to a value for each component, as in "
            f'{{"means": [0, None]}}, not {fixed!r}.'
        )
    try:
        found = {name: _nested(values, tuple) for name, values in fixed.items()}
    except (TypeError, ValueError) as error:
        raise InputError(f"The fixed values must be numbers or None ({error}).") from error
    if "dfs" in found:  # JSON has no infinity, and its null would mean a free value
        found["dfs"] = tuple(MOST_DEGREES_OF_FREEDOM if df == np.inf else df for df in found["dfs"])
    return tuple(found.items())


def read_shared(shared: Any) -> tuple[str, ...]:
    """The option `shared`: one name, or several."""
    if shared is None:
        return ()
    several = np.iterable(shared) and not isinstance(shared, str)
    return tuple(dict.fromkeys(map(str, shared if several else [shared])))


def _nested(values: Any, container: type) -> Any:
    if isinstance(values, str) or not np.iterable(values):
        return None if values is None or np.isnan(float(values)) else float(values)
    return container(_nested(value, container) for value in values)
