"""Gamma and exponential components."""

from typing import Any

import numpy as np
from scipy import special

from mixcheck.core.arrays import AnyArray, Array
from mixcheck.core.mixture import Mixture
from mixcheck.em.families.components import Components
from mixcheck.em.families.gamma_function import (
    log_gamma_tail,
    log_minus_digamma,
    shape_information,
    solve_shape,
    stirling_remainder,
)

# A row this far above a component has no density there; the cap keeps 0 * exp(u) finite.
_LARGEST_LOG_RATIO = 100.0


class Gamma(Components):
    """A Gamma with mean μ and shape a = 1 / scale², as a density of y = log x:

        log p(y) = -a D + (a log a - a - log Γ(a)),   D = (x/μ - 1) - log(x/μ).

    The deviance D is small where the density is large, so nothing cancels even at a = 1e6.
    """

    closed_form = compilable = True

    def log_probability(self, terms: Any, residuals: AnyArray) -> AnyArray:
        scale, log_normalizer = terms[1:3]
        return log_normalizer - _excess_and_deviance(residuals)[1] * scale**-2

    def statistics(self, terms: Any, residuals: AnyArray, responsibility: AnyArray) -> Any:
        """Σ r (x/μ - 1) and Σ r D, which hold the same as Σ r x and Σ r log x."""
        excess, deviance = _excess_and_deviance(residuals)
        return (responsibility * excess).sum(axis=-1), (responsibility * deviance).sum(axis=-1)

    def maximize(self, mixture: Mixture, counts: Array, *statistics: Array) -> Mixture:
        """μ ← mean(x), and a solves log a - ψ(a) = log mean(x) - mean(log x)."""
        excess, deviance = statistics[0] / counts, statistics[1] / counts
        log_growth = np.log1p(excess)
        shapes = solve_shape(deviance - (excess - log_growth))
        return mixture._replace(
            locations=mixture.locations + log_growth[..., None],
            scales=shapes[..., None, None] ** -0.5,
        )

    def log_tail(self, upper: Any, u: Array, scale: Array, *extra: Array) -> Array:
        ratio = np.exp(np.minimum(u, _LARGEST_LOG_RATIO))
        return log_gamma_tail(upper, scale**-2, ratio / scale**2)

    def quantile(self, probability: Array, scale: Array, *extra: Array) -> Array:
        ratio = special.gammaincinv(scale**-2, probability) * scale**2
        return np.log(np.maximum(ratio, np.finfo(float).tiny))

    def draw(self, size: int, rng: np.random.Generator, scale: Array, *extra: Array) -> Array:
        # Gamma(a) is Gamma(a + 1) U^(1/a), whose log does not underflow for a small shape.
        boosted = np.log(rng.standard_gamma(scale**-2 + 1, (size, 1)) * scale**2)
        return boosted - rng.standard_exponential((size, 1)) * scale**2

    def match_moments(self, means: Array, factors: Array) -> tuple[Array, Array]:
        # The variance of log x is ψ'(a), which is near 1/a + 1/a².
        shapes = (1 + np.sqrt(1 + 4 * factors**2)) / (2 * factors**2)
        return means + log_minus_digamma(shapes[..., 0]), shapes**-0.5

    def terms(self, mixture: Mixture, columns: Array | None = None) -> tuple[Array, ...]:
        scales = mixture.scales[..., 0]
        # a log a - a - log Γ(a)
        log_normalizer = -np.log(np.sqrt(2 * np.pi) * scales) - stirling_remainder(scales**2)
        of_shapes = log_minus_digamma(scales**-2), shape_information(scales**-2)
        return mixture.locations, scales, log_normalizer, *of_shapes

    def derivatives(self, terms: Any, residuals: AnyArray, responsibility: AnyArray) -> Any:
        """The scores are √a (x/μ - 1) for the location, and 2a (D - E[D]) for the log scale."""
        xp, (_, scale, _, mean_deviance, information) = residuals.__array_namespace__(), terms
        excess, deviance = _excess_and_deviance(residuals)
        scores = xp.stack([excess / scale, (deviance - mean_deviance) * (2 / scale**2)], axis=-2)
        count = responsibility.sum(axis=-1)
        location, spread = ((responsibility * scores[..., i, :]).sum(axis=-1) for i in (0, 1))
        first = xp.stack([count + scale[..., 0] * location, 2 * location], axis=-1)
        second = xp.stack([2 * location, 4 * information[..., 0] * count + 2 * spread], axis=-1)
        return scores, xp.stack([first, second], axis=-2)


class Exponential(Gamma):
    """A Gamma whose shape is one."""

    def maximize(self, mixture: Mixture, counts: Array, *statistics: Array) -> Mixture:
        """μ ← mean(x)."""
        log_growth = np.log1p(statistics[0] / counts)
        return mixture._replace(locations=mixture.locations + log_growth[..., None])

    def log_tail(self, upper: Any, u: Array, scale: Array, *extra: Array) -> Array:
        ratio = np.exp(np.clip(u, -700, _LARGEST_LOG_RATIO))
        return np.where(upper, -ratio, np.log(-np.expm1(-ratio)))

    def match_moments(self, means: Array, factors: Array) -> tuple[Array, Array]:
        return means + np.euler_gamma, np.ones_like(factors)


def _excess_and_deviance(u: AnyArray) -> tuple[AnyArray, AnyArray]:
    xp = u.__array_namespace__()
    log_ratio = xp.minimum(u, _LARGEST_LOG_RATIO)
    excess = xp.expm1(log_ratio)
    return excess, excess - log_ratio
