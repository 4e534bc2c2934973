"""Gaussian components, in any dimension and with any covariance type."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import special

from mixcheck.core.arrays import AnyArray, Array
from mixcheck.core.mixture import Mixture
from mixcheck.core.spec import Spec
from mixcheck.em.covariance import cholesky, constrain, scale_scores


class Terms(NamedTuple):
    means: AnyArray  # (..., K, d)
    whitening: AnyArray  # (..., K, d, d), the inverse of the Cholesky factor
    log_normalizer: AnyArray  # (..., K)
    whitened_ridge: AnyArray  # (..., K, d, d)


@dataclass(frozen=True)
class Gaussian:
    """log p(y) = -|z|² / 2 - log det L - (d / 2) log 2π, where z = L⁻¹(y - μ) and Σ = L Lᵀ.

    `ridge` is added to each column's variance in the M-step. That is the exact M-step for rows
    blurred by noise of this variance, so the density is lowered to match and EM stays monotone.
    """

    spec: Spec
    # Compiled code meets the ridge only in `terms`, so a new ridge compiles nothing.
    ridge: Array | float = field(default=0.0, compare=False)

    def terms(self, mixture: Mixture) -> Terms:
        d = self.spec.n_columns
        diagonal = np.diagonal(mixture.scales, axis1=-2, axis2=-1)
        if self.spec.correlated:
            whitening = np.linalg.inv(mixture.scales)
        else:
            whitening = np.eye(d) / diagonal[..., None]
        log_normalizer = -np.log(diagonal).sum(axis=-1) - d / 2 * np.log(2 * np.pi)
        blur = np.zeros_like(whitening)
        if np.any(self.ridge):
            blur = (whitening * self.ridge) @ whitening.swapaxes(-1, -2)
            log_normalizer -= np.trace(blur, axis1=-2, axis2=-1) / 2
        return Terms(mixture.locations, whitening, log_normalizer, blur)

    def log_density(self, terms: Terms, y: AnyArray) -> AnyArray:
        z = self._whiten(terms, y)
        return terms.log_normalizer[..., None] - (z * z).sum(axis=-2) / 2

    def statistics(
        self, terms: Terms, y: AnyArray, responsibility: AnyArray
    ) -> tuple[AnyArray, AnyArray]:
        """Σ r e and Σ r e eᵀ, for deviations e = y - μ from the current means.

        Raw sums of y and y² would cancel for a tight cluster far from zero.
        """
        deviations = y - terms.means[..., None]
        weighted = responsibility[:, None] * deviations
        if self.spec.correlated:
            return weighted.sum(axis=-1), weighted @ deviations.swapaxes(-1, -2)
        squares = (weighted * deviations).sum(axis=-1)
        return weighted.sum(axis=-1), squares[..., None] * np.eye(self.spec.n_columns)

    def maximize(
        self, mixture: Mixture, counts: Array, statistics: tuple[Array, Array]
    ) -> tuple[Array, Array]:
        """The weighted mean and covariance: μ ← μ + ē and Σ ← mean(e eᵀ) - ē ēᵀ."""
        shift = statistics[0] / counts[..., None]
        scatter = statistics[1] / counts[..., None, None]
        covariances = scatter - shift[..., :, None] * shift[..., None, :]
        covariances += self.ridge * np.eye(self.spec.n_columns)
        return mixture.locations + shift, cholesky(constrain(self.spec, covariances, counts))

    def scores(self, terms: Terms, y: AnyArray) -> AnyArray:
        """z for the mean, and entries of z zᵀ - I for the scale."""
        z = self._whiten(terms, y)
        scale = scale_scores(self.spec, z, terms.whitened_ridge)
        return z.__array_namespace__().concatenate([z, scale], axis=-2)

    def score_variances(self, mixture: Mixture) -> Array:
        d, n_sds = self.spec.n_columns, self.spec.n_sds
        variances = np.repeat([1, 2 * d / n_sds, 1], [d, n_sds, self.spec.n_correlations])
        return np.broadcast_to(variances, (*mixture.weights.shape, len(variances)))

    def match_moments(self, means: Array, factors: Array) -> tuple[Array, Array]:
        return means, factors

    def cdf(self, location: Array, sd: Array, y: Array) -> Array:
        return special.ndtr((y - location) / sd)

    def sf(self, location: Array, sd: Array, y: Array) -> Array:
        return special.ndtr((location - y) / sd)

    def ppf(self, location: Array, sd: Array, probability: Array) -> Array:
        return location + sd * special.ndtri(probability)

    def draw(self, locations: Array, scales: Array, rng: np.random.Generator) -> Array:
        return locations + np.einsum("...ij,...j", scales, rng.normal(size=locations.shape))

    def _whiten(self, terms: Terms, y: AnyArray) -> AnyArray:
        deviations = y - terms.means[..., None]
        if self.spec.correlated:
            return terms.whitening @ deviations
        return terms.whitening.sum(axis=-1, keepdims=True) * deviations  # it is diagonal
