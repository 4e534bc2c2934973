"""Gaussian components, in any dimension, with any covariance type and with missing cells."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from mixcheck.core.arrays import AnyArray, Array, diagonal
from mixcheck.core.mixture import Mixture
from mixcheck.em.families.components import Components
from mixcheck.em.families.covariance import cholesky, constrain, invert


class Terms(NamedTuple):
    locations: AnyArray  # (..., K, d)
    whitening: AnyArray  # (..., K, d, d); without missing cells, L⁻¹
    seen: AnyArray  # (..., K, d, d), the projection of z onto what was seen; without them, I
    blur: AnyArray  # (..., K, d, d), the ridge in units of z
    log_normalizer: AnyArray  # (..., K, 1)


class Gaussian(Components):
    """log p(y) = -|z|² / 2 - log det L - (d / 2) log 2π, where z = L⁻¹(y - μ) and Σ = L Lᵀ.

    With missing cells, z is its expectation given the others. `ridge` is added to each column's
    variance in the M-step. That is the exact M-step for rows blurred by noise of this variance, so
    the density is lowered to match and EM stays monotone.
    """

    closed_form = compilable = True

    def log_probability(self, terms: Any, residuals: Any) -> AnyArray:
        return Terms(*terms).log_normalizer - residuals[2] / 2

    def statistics(self, terms: Any, residuals: Any, responsibility: AnyArray) -> Any:
        """Σ r z and Σ r E[z zᵀ]. Raw sums of y and y² would cancel for a tight, far cluster."""
        own, count = Terms(*terms), responsibility.sum(axis=-1)[..., None, None]
        first, second = self._moments(residuals[1], responsibility)
        return first, second + count * (np.eye(self.n_columns) - own.seen + own.blur)

    def maximize(self, mixture: Mixture, counts: Array, *statistics: Array) -> Mixture:
        """The weighted mean and covariance: μ ← μ + L z̄ and Σ ← L (mean(z zᵀ) - z̄ z̄ᵀ) Lᵀ."""
        return self._refitted(mixture, counts, counts, *statistics)

    def log_tail(self, upper: Any, u: Array, scale: Array, *extra: Array) -> Array:
        return special.log_ndtr(np.where(upper, -u, u) / scale)

    def quantile(self, probability: Array, scale: Array, *extra: Array) -> Array:
        return scale * special.ndtri(probability)

    def draw(self, size: int, rng: np.random.Generator, scale: Array, *extra: Array) -> Array:
        return rng.normal(size=(size, self.n_columns)) @ scale.T

    def distance_cdf(self, distances: Array, *extra: Array) -> Array:
        """The distribution function of |z|²."""
        return special.chdtr(self.n_columns, distances)

    def distance_quantile(self, probability: float, n_columns: int, *extra: Array) -> Any:
        """The quantile of |z|² in a margin of some columns."""
        return special.chdtri(n_columns, 1 - probability)

    def terms(self, mixture: Mixture, columns: Array | None = None) -> tuple[Array, ...]:
        factors, d = mixture.scales, self.n_columns
        if columns is not None:  # a missing column is given a unit variance, apart from the rest
            kept = columns[..., None, :, None]
            rows, n_seen = factors * kept, kept.sum(axis=-2)
            marginal = invert(cholesky(rows @ rows.mT + (1 - kept) * np.eye(d)))
            whitening = (marginal @ rows).mT @ marginal * kept.mT
            seen = whitening @ factors
        else:
            whitening = marginal = (
                invert(factors) if self._correlated else np.eye(d) / diagonal(factors)[..., None]
            )
            seen, n_seen = np.zeros(factors.shape) + np.eye(d), np.array(d)
        constant = np.log(diagonal(marginal)).sum(axis=-1, keepdims=True)
        constant -= n_seen * np.log(2 * np.pi) / 2
        blur = np.zeros(factors.shape)
        if np.count_nonzero(self.ridge):
            blur = (whitening * self.ridge) @ whitening.swapaxes(-1, -2)
            constant = constant - diagonal(blur).sum(axis=-1, keepdims=True) / 2
        return Terms(mixture.locations, whitening, seen, blur, constant)

    def residuals(self, terms: Any, y: AnyArray) -> Any:
        """y - μ, then z, both (..., K, d, rows), and then |z|²."""
        deviations, whitening = y - terms[0][..., None], terms[1]
        z = (
            whitening @ deviations
            if self._correlated
            else diagonal(whitening)[..., None] * deviations
        )
        return deviations, z, (z * z)[..., 0, :] if self.n_columns == 1 else (z * z).sum(axis=-2)

    def derivatives(self, terms: Any, residuals: Any, responsibility: AnyArray) -> Any:
        """The scores are z for the mean, and the entries of z zᵀ - I for the scale."""
        own, z = Terms(*terms), residuals[1]
        scores = self._products(z) - self._entries(own.seen - own.blur)[..., None]
        return scores, self._information(own, z, responsibility, responsibility)

    @property
    def _correlated(self) -> bool:
        return self.covariance.correlated and self.n_columns > 1

    @property
    def _pairs(self) -> tuple[Array, Array]:
        """The entries of a covariance that are free: the diagonal, then those below it."""
        below = np.tril_indices(self.n_columns if self._correlated else 0, -1)
        rows, columns = (np.append(np.arange(self.n_columns), index) for index in below)
        return rows, columns

    def _moments(self, z: AnyArray, weights: AnyArray) -> tuple[AnyArray, AnyArray]:
        weighted = weights[..., None, :] * z
        if self._correlated:
            return weighted.sum(axis=-1), weighted @ z.swapaxes(-1, -2)
        return weighted.sum(axis=-1), (weighted * z).sum(axis=-1)[..., None] * np.eye(
            self.n_columns
        )

    def _refitted(
        self, mixture: Mixture, counts: Array, weights: Array, first: Array, second: Array
    ) -> Mixture:
        shift, factors = first / weights[..., None], mixture.scales
        scatter = (second - first[..., None] * shift[..., None, :]) / counts[..., None, None]
        covariances = constrain(
            self.covariance, factors @ scatter @ factors.swapaxes(-1, -2), counts
        )
        locations = mixture.locations + (factors @ shift[..., None])[..., 0]
        return mixture._replace(locations=locations, scales=cholesky(covariances))

    def _products(self, z: AnyArray) -> AnyArray:
        """z, and then the free entries of z zᵀ, as (..., K, m, rows)."""
        rows = range(1, self.n_columns if self._correlated else 0)
        below = [z[..., row, None, :] * z[..., :row, :] for row in rows]
        return z.__array_namespace__().concatenate([z, z * z, *below], axis=-2)

    def _entries(self, matrices: AnyArray) -> AnyArray:
        """Zero for each mean, and then the free entries."""
        xp = matrices.__array_namespace__()
        return xp.concatenate([0 * matrices[..., 0], matrices[..., *self._pairs]], axis=-1)

    def _information(
        self, terms: Terms, z: AnyArray, responsibility: AnyArray, weights: AnyArray
    ) -> AnyArray:
        """-Σ r ∇² log p, for μ + L a and L (I + S) Lᵀ with S a sum of terms e_i e_jᵀ + e_j e_iᵀ."""
        xp, (i, j), q = z.__array_namespace__(), self._pairs, terms.seen
        first, second = self._moments(z, weights)
        count = responsibility.sum(axis=-1)[..., None, None]
        r = second + count * (terms.blur - q / 2)
        means = weights.sum(axis=-1)[..., None, None] * q
        cross = q[..., i] * first[..., None, j] + q[..., j] * first[..., None, i]
        scales = sum(
            q[..., a[:, None], c] * r[..., b[:, None], e]
            for a, b in ((i, j), (j, i))
            for c, e in ((i, j), (j, i))
        )
        if not self._correlated:  # steps are then in the log scale itself, as for censored rows
            scales = scales - 2 * (r - count * q / 2)
        top = xp.concatenate([means, cross], axis=-1)
        return xp.concatenate(
            [top, xp.concatenate([cross.swapaxes(-1, -2), scales], axis=-1)], axis=-2
        )
