"""The priors. They are scaled to the data, so that they mean the same in any units."""

import math
from dataclasses import dataclass, fields
from numbers import Real
from typing import NamedTuple

import numpy as np
from scipy import special

from mixcheck.core.arrays import AnyArray, Array
from mixcheck.core.data.dataset import Dataset
from mixcheck.core.errors import InputError
from mixcheck.core.layout import Coordinates, Held, Layout, invert_triangles

LOGISTIC_SD = math.pi / math.sqrt(3)


@dataclass(frozen=True)
class Prior:
    """With y the data (their logs for a positive family) and K components:

    - weights ~ Dirichlet(`weight_concentration`), in each group; a point mass is uniform
    - location ~ Normal(mean y, `location_width` sd y)
    - log scale ~ Logistic around log(sd y / K), with standard deviation `log_scale_sd`
    - correlations ~ LKJ(`correlation_concentration`)
    - 1 / degrees of freedom ~ Exponential with mean `inverse_df_mean`

    A logistic's pull is bounded, so a cluster far tighter than the data keeps its width.
    `center` and `spread` replace mean y and sd y, for a prior that does not look at the data.
    """

    weight_concentration: float = 1.0
    location_width: float = 2.0
    log_scale_sd: float = 1.0
    correlation_concentration: float = 1.0
    center: float | None = None
    spread: float | None = None
    inverse_df_mean: float = 0.25

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            value = getattr(self, name)
            if value is None and name in ("center", "spread"):
                continue
            lowest, kind = (-np.inf, "finite") if name == "center" else (0, "positive")
            if not isinstance(value, Real) or not lowest < float(value) < np.inf:
                raise InputError(f"The prior's {name} must be a {kind} number, not {value!r}.")
            object.__setattr__(self, name, float(value))

    def scaled_to(self, data: Dataset, layout: Layout) -> "ScaledPrior":
        """This prior's numbers in the working units of `data`."""
        center, spread = data.mean, data.sd
        if self.center is not None:
            center = (self.center - data.scaling.center) / data.scaling.spread
        if self.spread is not None:
            spread = self.spread / data.scaling.spread
        return self.around(layout, center, spread)

    def around(self, layout: Layout, center: AnyArray, spread: AnyArray) -> "ScaledPrior":
        """For data with this mean and sd (d,)."""
        xp, typical = spread.__array_namespace__(), spread
        if layout.covariance.isotropic:
            typical = 0 * spread + (spread**2).mean() ** 0.5
        log_median = xp.log(typical / layout.n_components)
        # A fixed or shared rate is a location plus a multiple of the log scale, as is its prior.
        return ScaledPrior(
            np.array(self.weight_concentration),
            center + layout.shear * log_median,
            xp.hypot(self.location_width * spread, layout.shear * self.log_scale_sd),
            log_median,
            np.array(self.log_scale_sd / LOGISTIC_SD),
            np.array(self.correlation_concentration),
            np.array(self.inverse_df_mean),
        )


class LogPrior(NamedTuple):
    """The terms of the prior's log density at some vectors, without constants."""

    shares: AnyArray  # of the weights on their simplex
    components: AnyArray  # of the locations, log scales, correlations and extras
    share_jacobian: AnyArray  # these two turn it into a density of the free vector
    component_jacobian: AnyArray

    @property
    def stated(self) -> AnyArray:
        return self.shares + self.components

    @property
    def jacobian(self) -> AnyArray:
        return self.share_jacobian + self.component_jacobian


class ScaledPrior(NamedTuple):
    """A prior as arrays, which compiled code takes as arguments."""

    weight_concentration: AnyArray
    location_mean: AnyArray
    location_sd: AnyArray
    log_scale_median: AnyArray
    log_scale_width: AnyArray
    correlation_concentration: AnyArray
    inverse_df_mean: AnyArray

    def at(self, layout: Layout, vectors: AnyArray, held: Held | None = None) -> LogPrior:
        """Each free value counts once, however many components share it."""
        xp = vectors.__array_namespace__()
        parts = layout.split(vectors, held)
        d = layout.n_columns
        log_weights = (parts.log_weights * layout.free_weights).sum(axis=(-2, -1))
        point = -2 * xp.logaddexp(parts.point_logits / 2, -parts.point_logits / 2).sum((-2, -1))
        locations = parts.locations + layout.shear * parts.log_scales
        squares = ((locations - self.location_mean) / self.location_sd) ** 2
        log_sds = _log_sds(parts)
        half = (log_sds - self.log_scale_median) / (2 * self.log_scale_width)
        logistics = 2 * xp.logaddexp(half, -half)
        each = squares / 2 * layout.uses[:, :d] + logistics * layout.uses[:, d : 2 * d]
        log_extras = vectors[..., layout.extra_slots]
        components = -each.sum(axis=(-2, -1)) - xp.exp(log_extras).sum(-1) / self.inverse_df_mean
        jacobian = log_extras.sum(axis=-1)
        if layout.correlated:
            uses = layout.uses[:, d : 2 * d]
            log_determinant = 2 * ((parts.log_scales - log_sds) * uses).sum(axis=(-2, -1))
            components = components + (self.correlation_concentration - 1) * log_determinant
            # From log sds and correlations to the log scales and slopes of the vector.
            volume = 2 * np.arange(d, 0, -1) * parts.log_scales - (d + 1) * log_sds
            jacobian = jacobian + (volume * uses).sum(axis=(-2, -1))
        shares = (self.weight_concentration - 1) * log_weights
        return LogPrior(shares, components, log_weights + point, jacobian)

    def log_constant_of_components(self, layout: Layout) -> float:
        """What makes `LogPrior.components` integrate to one."""
        d, uses = layout.n_columns, layout.uses
        locations = (np.log(np.sqrt(2 * np.pi) * self.location_sd) * uses[:, :d]).sum()
        scales = np.log(self.log_scale_width) * uses[:, d : 2 * d].sum()
        # The LKJ's normaliser has one factor for each row of the Cholesky factor.
        rows: Array = np.arange(1, d if layout.correlated else 0)
        shape = self.correlation_concentration + (d - 1 - rows) / 2
        lkj = rows / 2 * np.log(np.pi) + special.gammaln(shape) - special.gammaln(shape + rows / 2)
        extras = len(layout.extra_slots) * np.log(self.inverse_df_mean)
        return -float(locations + scales + uses[:, d].sum() * lkj.sum() + extras)


def _log_sds(parts: Coordinates) -> AnyArray:
    if parts.triangles is None:
        return parts.log_scales
    xp = parts.log_scales.__array_namespace__()
    factors = invert_triangles(parts.triangles) * xp.exp(parts.log_scales)[..., None, :]
    return xp.log(xp.square(factors).sum(axis=-1)) / 2
