"""Parameters as users see them, and as they hand them in."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.errors import InputError
from mixcheck.core.families import FAMILIES, Family
from mixcheck.core.mixture import Mixture
from mixcheck.core.spec import COVARIANCE_TYPES, CovarianceType
from mixcheck.core.validation import as_numbers

# The forms in which a Gaussian's spread may be given; the first that is present counts.
SPREADS = ("covariances", "sds", "precisions")


@dataclass(frozen=True, eq=False)
class Parameters:
    """One mixture in the user's units. Each entry of `values` is also an attribute.

    Every family has `weights` (K,) and `means` (K, d). A Gaussian adds `covariances` (K, d, d),
    and the others add two arrays (K,), such as `shapes` and `rates`.
    """

    values: Mapping[str, Array]
    log_likelihood: float
    covariance_type: str | None = None

    def __getattr__(self, name: str) -> Array:
        values = self.__dict__.get("values", {})
        if name not in values:
            raise AttributeError(f"This mixture has no {name!r}; it has {', '.join(values)}.")
        return values[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.values]

    def to_dict(self) -> dict[str, Any]:
        """Plain lists and numbers, which `check` also takes as an `estimate`."""
        lists = {name: values.tolist() for name, values in self.values.items()}
        return {**lists, "log_likelihood": self.log_likelihood}


def families_of(named: Mapping[str, Any]) -> list[Family]:
    """The families whose parameters all appear in `named`."""
    present = {*named, "covariances"} if any(name in named for name in SPREADS) else set(named)
    return [family for family in FAMILIES.values() if present >= set(family.parameters)]


def read_mixture(
    named: Mapping[str, Any],
    family: Family,
    n_columns: int,
    covariance: CovarianceType | None = None,
    n_batch_axes: int = 0,
) -> Mixture:
    """Validate named parameters in any of their usual shapes, and renormalise the weights."""
    if "weights" not in named or family not in families_of(named):
        wanted = ", ".join(["weights", *family.parameters]).replace(
            "covariances", "sds or covariances"
        )
        raise InputError(
            f"A {family.title} mixture needs {wanted}, but got {', '.join(map(str, named))}."
        )
    weights = _finite(named, "weights")
    weights = np.atleast_1d(weights) if n_batch_axes == 0 else weights
    if weights.ndim != n_batch_axes + 1 or weights.size == 0:
        axes = "(chain, draw, K)" if n_batch_axes else "(K,)"
        raise InputError(f"The weights must have shape {axes}, not {weights.shape}.")
    # A sampler's weight may underflow to zero, but an estimate's must be a real component's.
    if (weights < 0).any() or not (weights.any(axis=-1).all() if n_batch_axes else weights.all()):
        raise InputError("The weights must be positive; leave out a component that has none.")
    values = {"weights": weights / weights.sum(axis=-1, keepdims=True)}
    try:
        for name in family.parameters:
            if name == "covariances":
                values[name] = _covariances(named, weights.shape, n_columns, covariance)
            else:
                shape = (*weights.shape, n_columns) if name == "means" else weights.shape
                values[name] = _shaped(_finite(named, name, name not in family.signed), name, shape)
        return family.mixture(values)
    except np.linalg.LinAlgError as error:
        raise InputError(f"The {_spread_name(named)} must be positive definite.") from error


def _finite(named: Mapping[str, Any], name: str, positive: bool = False) -> Array:
    values = as_numbers(named[name], f"The {name}")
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


def _spread_name(named: Mapping[str, Any]) -> str:
    return next(name for name in SPREADS if name in named)


def _covariance_shapes(named: Mapping[str, Any], d: int) -> dict[str, tuple[int, ...]]:
    leading = np.atleast_1d(_finite(named, "weights")).shape
    shapes = {"diag": (*leading, d), "spherical": leading}
    if _spread_name(named) != "sds" or d == 1:
        return {"full": (*leading, d, d), **shapes, "tied": (*leading[:-1], d, d)}
    return shapes


def covariance_by_shape(
    named: Mapping[str, Any], d: int, stated: CovarianceType | None
) -> CovarianceType:
    """The covariance type that has the shape of the spreads, as in scikit-learn."""
    shape, shapes = _finite(named, _spread_name(named)).shape, _covariance_shapes(named, d)
    fitting = [kind for kind in shapes if _squeezed(shapes[kind]) == _squeezed(shape)]
    if stated is not None and stated.name in fitting:
        return stated
    if d > 1 and {"diag", "tied"} <= set(fitting):
        raise InputError(
            f"Covariances of shape {shape} could be tied or diag; give the covariance type."
        )
    return COVARIANCE_TYPES[next(iter(fitting or shapes))]


def _covariances(
    named: Mapping[str, Any], leading: tuple[int, ...], d: int, covariance: CovarianceType | None
) -> Array:
    """Full matrices (..., K, d, d) from any of `SPREADS`, in any covariance type's shape."""
    name = _spread_name(named)
    values = _finite(named, name, positive=True) ** 2 if name == "sds" else _finite(named, name)
    kind = covariance_by_shape(named, d, covariance).name
    values = _shaped(values, name, _covariance_shapes(named, d)[kind])
    if kind == "tied":
        values = np.broadcast_to(values[..., None, :, :], (*leading, d, d))
    elif kind != "full":
        values = values.reshape(*leading, -1, 1) * np.eye(d)
    variances = np.abs(np.diagonal(values, axis1=-2, axis2=-1))
    size = np.sqrt(variances[..., :, None]) * np.sqrt(variances[..., None, :])
    if (np.abs(values - values.swapaxes(-1, -2)) > 1e-4 * size).any():
        raise InputError(f"The {name} must be symmetric.")
    return np.linalg.inv(values) if name == "precisions" else values
