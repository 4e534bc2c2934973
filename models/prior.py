"""The priors. They are scaled to the data, so that they mean the same in any units."""

import math
from dataclasses import dataclass, fields
from numbers import Real
from typing import NamedTuple

import numpy as np
from scipy import special

from mixcheck.core.arrays import AnyArray, Array
from mixcheck.core.coordinates import Coordinates
from mixcheck.core.data import Dataset
from mixcheck.core.errors import InputError
from mixcheck.core.spec import Spec

LOGISTIC_SD = math.pi / math.sqrt(3)


@dataclass(frozen=True)
class Prior:
    """With y the data (their logs for Gamma and lognormal) and K components:

    - weights ~ Dirichlet(`weight_concentration`)
    - location ~ Normal(mean y, `location_width` sd y)
    - log scale ~ Logistic around log(sd y / K), with standard deviation `log_scale_sd`
    - correlations ~ LKJ(`correlation_concentration`)

    A logistic's pull is bounded, so a cluster far tighter than the data keeps its width.
    `center` and `spread` replace mean y and sd y, for a prior that does not look at the data.
    """

    weight_concentration: float = 1.0
    location_width: float = 2.0
    log_scale_sd: float = 1.0
    correlation_concentration: float = 1.0
    center: float | None = None
    spread: float | None = None

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            value, signed = getattr(self, name), name == "center"
            if value is None and name in ("center", "spread"):
                continue
            if (
                not isinstance(value, Real)
                or not (-np.inf if signed else 0) < float(value) < np.inf
            ):
                kind = "finite" if signed else "positive"
                raise InputError(f"The prior's {name} must be a {kind} number, not {value!r}.")
            object.__setattr__(self, name, float(value))

    def scaled_to(self, data: Dataset, spec: Spec) -> "ScaledPrior":
        """This prior's numbers in the working units of `data`."""
        scaling = data.scaling
        center = (
            data.mean if self.center is None else (self.center - scaling.center) / scaling.spread
        )
        spread = data.sd if self.spread is None else self.spread / scaling.spread
        return ScaledPrior(
            np.array(self.weight_concentration),
            center,
            self.location_width * spread,
            np.log(typical_scale(spec, spread)),
            np.array(self.log_scale_sd / LOGISTIC_SD),
            np.array(self.correlation_concentration),
        )


def typical_scale(spec: Spec, spread: AnyArray) -> AnyArray:
    """The prior median of a component's scale, given the data's spread (d,)."""
    if spec.covariance.isotropic:
        spread = (spread**2).mean(keepdims=True) ** 0.5
    return spread / spec.n_components


class ScaledPrior(NamedTuple):
    """A prior as arrays, which compiled code takes as arguments. Densities omit constants."""

    weight_concentration: AnyArray
    location_mean: AnyArray
    location_sd: AnyArray
    log_scale_median: AnyArray
    log_scale_width: AnyArray
    correlation_concentration: AnyArray

    def log_density(self, parts: Coordinates) -> AnyArray:
        """Of the weights on their simplex, the locations, log scales and correlations."""
        weights = (self.weight_concentration - 1) * log_weights(parts).sum(axis=-1)
        return weights + self.log_density_of_components(parts)

    def log_density_of_components(self, parts: Coordinates) -> AnyArray:
        xp = parts.logits.__array_namespace__()
        locations = (parts.locations - self.location_mean) / self.location_sd
        half = (parts.log_sds - self.log_scale_median) / (2 * self.log_scale_width)
        return (
            -(locations**2).sum(axis=(-2, -1)) / 2
            - 2 * xp.logaddexp(half, -half).sum(axis=(-2, -1))
            + (self.correlation_concentration - 1) * _log_determinant(parts)
        )

    def log_constant_of_components(self, spec: Spec) -> float:
        """What makes `log_density_of_components` integrate to one."""
        locations = np.log(np.sqrt(2 * np.pi) * self.location_sd).sum()
        scales = spec.n_sds * np.log(self.log_scale_width)
        # The LKJ's normaliser has one factor for each row of the Cholesky factor.
        rows: Array = np.arange(1, spec.n_columns if spec.correlated else 0)
        shape = self.correlation_concentration + (spec.n_columns - 1 - rows) / 2
        lkj = rows / 2 * np.log(np.pi) + special.gammaln(shape) - special.gammaln(shape + rows / 2)
        return -float(spec.n_components * locations + spec.n_covariances * (scales + lkj.sum()))


def log_weights(parts: Coordinates) -> AnyArray:
    xp = parts.logits.__array_namespace__()
    shifted = parts.logits - parts.logits.max(axis=-1, keepdims=True)
    return shifted - xp.log(xp.exp(shifted).sum(axis=-1, keepdims=True))


def log_jacobian(parts: Coordinates) -> AnyArray:
    """What turns a density in the stated coordinates into one of the unconstrained vector."""
    return log_weights(parts).sum(axis=-1) + log_jacobian_of_correlations(parts)


def log_jacobian_of_correlations(parts: Coordinates) -> AnyArray:
    return (parts.locations.shape[-1] + 1) / 2 * _log_determinant(parts)


def _log_determinant(parts: Coordinates) -> AnyArray:
    """Of the correlation matrices, summed."""
    xp = parts.logits.__array_namespace__()
    diagonal = (parts.correlation_factors * np.eye(parts.locations.shape[-1])).sum(axis=-1)
    return 2 * xp.log(diagonal).sum(axis=(-2, -1))
