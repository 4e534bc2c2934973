"""Gamma components."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from mixcheck.core.arrays import AnyArray, Array
from mixcheck.core.mixture import Mixture
from mixcheck.core.spec import Spec
from mixcheck.em.gamma_shape import (
    log_minus_digamma,
    log_normalizer,
    shape_information,
    solve_shape,
)

# A row this far above a component has no density there; the cap keeps 0 * exp(u) finite.
_LARGEST_LOG_RATIO = 100.0


class Terms(NamedTuple):
    log_means: AnyArray  # (..., K, 1), like the rest
    shapes: AnyArray
    log_normalizer: AnyArray
    mean_deviance: AnyArray


@dataclass(frozen=True)
class Gamma:
    """A Gamma with mean μ and shape a (so rate a / μ), as a density of y = log x:

        log p(y) = -a D + (a log a - a - log Γ(a)),   D = (x/μ - 1) - log(x/μ).

    The deviance D is small where the density is large, so nothing cancels even at a = 1e6.
    """

    spec: Spec

    def terms(self, mixture: Mixture) -> Terms:
        shapes = mixture.scales[..., 0] ** -2
        return Terms(mixture.locations, shapes, log_normalizer(shapes), log_minus_digamma(shapes))

    def log_density(self, terms: Terms, y: AnyArray) -> AnyArray:
        _, deviance = _excess_and_deviance(terms, y)
        return terms.log_normalizer - terms.shapes * deviance

    def statistics(
        self, terms: Terms, y: AnyArray, responsibility: AnyArray
    ) -> tuple[AnyArray, AnyArray]:
        """Σ r (x/μ - 1) and Σ r D, which hold the same as Σ r x and Σ r log x."""
        excess, deviance = _excess_and_deviance(terms, y)
        return (responsibility * excess).sum(axis=-1), (responsibility * deviance).sum(axis=-1)

    def maximize(
        self, mixture: Mixture, counts: Array, statistics: tuple[Array, Array]
    ) -> tuple[Array, Array]:
        """μ ← mean(x), and a solves log a - ψ(a) = log mean(x) - mean(log x)."""
        excess, deviance = statistics[0] / counts, statistics[1] / counts
        log_growth = np.log1p(excess)
        shapes = solve_shape(deviance - (excess - log_growth))
        return mixture.locations + log_growth[..., None], shapes[..., None, None] ** -0.5

    def scores(self, terms: Terms, y: AnyArray) -> AnyArray:
        """√a (x/μ - 1) for the location, and 2a (D - E[D]) for the log scale."""
        excess, deviance = _excess_and_deviance(terms, y)
        location = terms.shapes**0.5 * excess
        scale = 2 * terms.shapes * (deviance - terms.mean_deviance)
        return y.__array_namespace__().stack([location, scale], axis=-2)

    def score_variances(self, mixture: Mixture) -> Array:
        shapes = mixture.scales[..., 0, 0] ** -2
        return np.stack([np.ones_like(shapes), 4 * shape_information(shapes)], axis=-1)

    def match_moments(self, means: Array, factors: Array) -> tuple[Array, Array]:
        # The variance of log x is ψ'(a), which is near 1/a + 1/a².
        shapes = (1 + np.sqrt(1 + 4 * factors**2)) / (2 * factors**2)
        return means + log_minus_digamma(shapes[..., 0]), shapes**-0.5

    def cdf(self, location: Array, sd: Array, y: Array) -> Array:
        return special.gammainc(sd**-2, _standard_value(location, sd, y))

    def sf(self, location: Array, sd: Array, y: Array) -> Array:
        return special.gammaincc(sd**-2, _standard_value(location, sd, y))

    def ppf(self, location: Array, sd: Array, probability: Array) -> Array:
        standard = special.gammaincinv(sd**-2, probability)
        return location + np.log(np.maximum(standard * sd**2, np.finfo(float).tiny))

    def draw(self, locations: Array, scales: Array, rng: np.random.Generator) -> Array:
        shapes = scales[..., 0] ** -2
        # Gamma(a) is Gamma(a + 1) U^(1/a), whose log does not underflow for a small shape.
        boosted = np.log(rng.standard_gamma(shapes + 1) / shapes)
        return locations + boosted - rng.standard_exponential(shapes.shape) / shapes


def _excess_and_deviance(terms: Terms, y: AnyArray) -> tuple[AnyArray, AnyArray]:
    xp = y.__array_namespace__()
    log_ratio = xp.minimum(y - terms.log_means, _LARGEST_LOG_RATIO)
    excess = xp.expm1(log_ratio)
    return excess, excess - log_ratio


def _standard_value(location: Array, sd: Array, y: Array) -> Array:
    return np.exp(np.minimum(y - location, _LARGEST_LOG_RATIO)) / sd**2
