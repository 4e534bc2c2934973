"""Parameters as users see them, and as they hand them in."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mixcheck.core.arrays import Array, diagonal
from mixcheck.core.data.validation import as_numbers
from mixcheck.core.errors import InputError
from mixcheck.core.families import FAMILIES, Family, Parameter, Role, family_named
from mixcheck.core.mixture import Mixture
from mixcheck.core.model import COVARIANCE_TYPES, FULL, CovarianceType, Structure

# Every name under which some family's parameters are read.
NAMES = tuple(
    dict.fromkeys(each.name for f in FAMILIES.values() for each in (*f.parameters, *f.aliases))
)
# The shares that every family has, for each group and over all of them.
POOLED = {"group_weights": "weights", "group_point_masses": "point_mass"}
SHARES = (*POOLED.values(), *POOLED)


@dataclass(frozen=True, eq=False)
class Parameters:
    """One mixture in the user's units. Each entry of `values` is also an attribute.

    Every family has `weights` (K,) and `means` (K, d), and adds its own, such as `shapes`.
    """

    values: Mapping[str, Array]
    log_likelihood: float
    family: str
    covariance_type: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)  # what else defines its likelihood

    def __getattr__(self, name: str) -> Any:
        values = self.__dict__.get("values", {})
        if name not in values:
            raise AttributeError(f"This mixture has no {name!r}; it has {', '.join(values)}.")
        return values[name][()]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.values]

    def mixture(self) -> Mixture:
        """In the user's units."""
        return mixture_from(self.values, family_named(self.family))

    def to_dict(self) -> dict[str, Any]:
        """Plain lists and numbers, which `check` also takes as an `estimate`."""
        lists = {name: values.tolist() for name, values in self.values.items()}
        model = {"family": self.family, "covariance_type": self.covariance_type}
        return {**lists, "log_likelihood": self.log_likelihood, **model, **self.options}


def mixture_from(named: Mapping[Any, Any], family: Family) -> Mixture:
    """The inverse of `Family.named`, for one mixture or a batch."""
    arrays = {name: np.asarray(values) for name, values in named.items()}
    n_columns = arrays["means"].shape[-1]
    n_batch_axes = arrays["weights"].ndim - 1
    return read_mixture(arrays, family, n_columns, FULL, n_batch_axes)


def sources_in(named: Collection[str], family: Family) -> dict[Role, Parameter]:
    """For each role, the first of the family's parameters or aliases that is given."""
    given = [each for each in (*family.parameters, *family.aliases) if each.name in named]
    return {each.role: each for each in reversed(given)}


def with_pooled(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Where only the groups' shares are given, their mean stands in until the rows pool them."""
    return {POOLED[name]: arrays[name].mean(axis=-1) for name in POOLED if name in arrays} | {
        **arrays
    }


def require_shares(stated: Structure, names: Collection[str]) -> None:
    """Raises `InputError` unless the labels that the user states are those that have a share."""
    if (stated.point_mass is None) == bool({"point_mass", "group_point_masses"} & {*names}):
        raise InputError(
            'Give both the kind of point mass, as point_mass=, and its share, as the "point_mass" '
            "of an estimate or of names=; or neither."
        )


def read_mixture(
    named: Mapping[str, Any],
    family: Family,
    n_columns: int,
    covariance: CovarianceType | None = None,
    n_batch_axes: int = 0,
) -> Mixture:
    """Validate named parameters in any of their usual shapes, and renormalise the weights."""
    sources = sources_in(named, family)
    weights = _read_weights(named["weights"], n_batch_axes)
    parts = {
        role: read_role(each, named[each.name], weights.shape, n_columns, covariance)
        for role, each in sources.items()
    }
    scales = parts.get("scale", np.ones((*weights.shape, 1, 1)))
    locations = parts["location"] - sources["location"].shear * np.log(diagonal(scales))
    shares = {
        name: _finite(named[name], name) for name in SHARES[1:] if named.get(name) is not None
    }
    return Mixture(weights, locations, scales, parts.get("extra"), **shares)


def _read_weights(given: Any, n_batch_axes: int) -> Array:
    weights = _finite(given, "weights")
    weights = np.atleast_1d(weights) if n_batch_axes == 0 else weights
    if weights.ndim != n_batch_axes + 1 or weights.size == 0:
        axes = "(chain, draw, K)" if n_batch_axes else "(K,)"
        raise InputError(f"The weights must have shape {axes}, not {weights.shape}.")
    # A sampler's weight may underflow to zero, but an estimate's must be a real component's.
    if (weights < 0).any() or not (weights.any(axis=-1).all() if n_batch_axes else weights.all()):
        raise InputError("The weights must be positive; leave out a component that has none.")
    return weights / weights.sum(axis=-1, keepdims=True)


def read_role(
    parameter: Parameter,
    given: Any,
    leading: tuple[int, ...],
    d: int,
    covariance: CovarianceType | None,
    name: str | None = None,
) -> Array:
    """Sheared locations (..., K, d), scales (..., K, d, d) or extras, from one parameter."""
    name = name or parameter.name
    values = _finite(given, name, positive=parameter.link == "log")
    if parameter.role == "extra":
        return _shaped(values, name, leading) ** (1 / parameter.power)
    if parameter.role == "location":
        values = _shaped(values, name, (*leading, d))
        return np.log(values) / parameter.power if parameter.link == "log" else values
    kind = covariance_by_shape(parameter, values.shape, leading, d, covariance).name
    values = _shaped(values, name, _covariance_shapes(parameter, leading, d)[kind])
    if kind == "tied":
        values = np.broadcast_to(values[..., None, :, :], (*leading, d, d))
    elif kind != "full":
        values = values.reshape(*leading, -1, 1) * np.eye(d)
    if parameter.link == "log":
        return diagonal(values)[..., None] ** (1 / parameter.power) * np.eye(d)
    sds = np.sqrt(np.abs(diagonal(values)))
    if (np.abs(values - values.swapaxes(-1, -2)) > 1e-4 * sds[..., None] * sds[..., None, :]).any():
        raise InputError(f"The {name} must be symmetric.")
    try:
        return np.linalg.cholesky(np.linalg.inv(values) if parameter.power < 0 else values)
    except np.linalg.LinAlgError as error:
        raise InputError(f"The {name} must be positive definite.") from error


def covariance_by_shape(
    parameter: Parameter,
    shape: tuple[int, ...],
    leading: tuple[int, ...],
    d: int,
    stated: CovarianceType | None,
) -> CovarianceType:
    """The covariance type that gives a scale parameter this shape, as in scikit-learn."""
    shapes = _covariance_shapes(parameter, leading, d)
    fitting = [kind for kind in shapes if _squeezed(shapes[kind]) == _squeezed(shape)]
    if stated is not None and stated.name in fitting:
        return stated
    if d > 1 and {"diag", "tied"} <= set(fitting):
        raise InputError(
            f"Covariances of shape {shape} could be tied or diag; give the covariance type."
        )
    return COVARIANCE_TYPES[next(iter(fitting or shapes))]


def _covariance_shapes(
    parameter: Parameter, leading: tuple[int, ...], d: int
) -> dict[str, tuple[int, ...]]:
    shapes = {"diag": (*leading, d), "spherical": leading}
    if parameter.link == "matrix" or d == 1:
        return {"full": (*leading, d, d), **shapes, "tied": (*leading[:-1], d, d)}
    return shapes


def _finite(given: Any, name: str, positive: bool = False) -> Array:
    values = as_numbers(given, f"The {name}")
    if not np.isfinite(values).all():
        raise InputError(f"The {name} must be finite numbers, with none missing.")
    if positive and (values <= 0).any():
        raise InputError(f"The {name} must be positive, but include {values.min():g}.")
    return values


def _squeezed(shape: tuple[int, ...]) -> list[int]:
    return [size for size in shape if size != 1]


def _shaped(values: Array, name: str, shape: tuple[int, ...]) -> Array:
    if _squeezed(values.shape) != _squeezed(shape):
        raise InputError(
            f"The {name} have shape {values.shape}, but the weights and the data call for {shape}."
        )
    return values.reshape(shape)
