"""Weibull components."""

from typing import Any

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.em.families.components import Components

_LARGEST_LOG_HAZARD = 200.0


class Weibull(Components):
    """With shape 1 / scale, the cumulative hazard is exp(z) for z = u / scale. So y = log x has

    log p(y) = z - exp(z) - log scale.
    """

    def log_probability(self, terms: Any, residuals: Array) -> Array:
        _, scale = terms
        z = np.minimum(residuals / scale, _LARGEST_LOG_HAZARD)
        return z - np.exp(z) - np.log(scale)

    def log_tail(self, upper: Any, u: Array, scale: Array, *extra: Array) -> Array:
        hazard = np.exp(np.clip(u / scale, -700, _LARGEST_LOG_HAZARD))
        return -hazard if np.all(upper) else np.where(upper, -hazard, np.log(-np.expm1(-hazard)))

    def quantile(self, probability: Array, scale: Array, *extra: Array) -> Array:
        return scale * np.log(-np.log1p(-probability))

    def match_moments(self, means: Array, factors: Array) -> tuple[Array, Array]:
        scales = factors * np.sqrt(6) / np.pi
        return means + np.euler_gamma * scales[..., 0], scales
