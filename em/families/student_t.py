"""Student's t components, in any dimension. The extra is η = 1 / degrees of freedom."""

from typing import Any

import numpy as np
from scipy import special

from mixcheck.core.arrays import AnyArray, Array
from mixcheck.core.mixture import Mixture
from mixcheck.em.families.differences import STEP
from mixcheck.em.families.gamma_function import log_minus_digamma, solve_shape, stirling_remainder
from mixcheck.em.families.gaussian import Gaussian, Terms


class StudentT(Gaussian):
    """A Gaussian whose precision is multiplied by a Gamma variable of mean one. With δ = |z|²,

        log p(y) = c(η) - (1 + d η) / (2 η) log(1 + η δ) + the Gaussian's normaliser.

    Given the row, that variable's mean is u = (1 + d η) / (1 + η δ), so far rows count less.
    """

    def log_probability(self, terms: Any, residuals: Any) -> AnyArray:
        xp, (eta, d, constant) = residuals[2].__array_namespace__(), terms[5:8]
        kernel = (1 + d * eta) / (2 * eta) * xp.log1p(eta * residuals[2])
        return Terms(*terms[:5]).log_normalizer + constant - kernel

    def statistics(self, terms: Any, residuals: Any, responsibility: AnyArray) -> Any:
        """The Gaussian's with weights r u, then Σ r u, and Σ r E[u - 1 - log u]."""
        xp, own, u = responsibility.__array_namespace__(), Terms(*terms[:5]), _u(terms, residuals)
        count = responsibility.sum(axis=-1)
        first, second = self._moments(residuals[1], responsibility * u)
        second = second + count[..., None, None] * (np.eye(self.n_columns) - own.seen)
        deviance = (responsibility * (u - 1 - xp.log(u))).sum(axis=-1) + count * terms[-1][..., 0]
        return first, second, (responsibility * u).sum(axis=-1), deviance

    def maximize(self, mixture: Mixture, counts: Array, *statistics: Array) -> Mixture:
        """The Gaussian's weighted M-step, and a Gamma's for the shape 1 / 2η of u."""
        first, second, weights, deviance = statistics
        fitted = self._refitted(mixture, counts, weights, first, second)
        return fitted._replace(extras=1 / (2 * solve_shape(deviance / counts)))

    def log_tail(self, upper: Any, u: Array, scale: Array, *extra: Array) -> Array:
        z = np.where(upper, -u, u) / scale
        tail = np.log(np.maximum(special.stdtr(1 / np.abs(extra[0]), z), 1e-300))
        if np.all(extra[0] > 0):
            return tail
        # A difference taken at the Gaussian limit steps past it, so the tail is continued there.
        return np.where(extra[0] > 0, tail, 2 * np.maximum(special.log_ndtr(z), -690) - tail)

    def quantile(self, probability: Array, scale: Array, *extra: Array) -> Array:
        return scale * special.stdtrit(1 / extra[0], probability)

    def draw(self, size: int, rng: np.random.Generator, scale: Array, *extra: Array) -> Array:
        precisions = 2 * extra[0] * rng.standard_gamma(1 / (2 * extra[0]), (size, 1))
        return super().draw(size, rng, scale) / np.sqrt(np.maximum(precisions, 1e-100))

    def distance_cdf(self, distances: Array, *extra: Array) -> Array:
        return special.fdtr(self.n_columns, 1 / extra[0], distances / self.n_columns)

    def distance_quantile(self, probability: float, n_columns: int, *extra: Array) -> Any:
        return n_columns * special.fdtri(n_columns, 1 / extra[0], probability)

    def terms(self, mixture: Mixture, columns: Array | None = None) -> tuple[Array, ...]:
        eta = mixture.extras[..., None]
        d = 0 * eta + (self.n_columns if columns is None else columns.sum(axis=-1)[..., None, None])
        down, constant, up = _log_constant(np.add.outer([-STEP, 0, STEP], eta), d)
        slope, bend = (up - down) / (2 * STEP), (up + down - 2 * constant) / STEP**2
        own = eta, d, constant, slope, bend, log_minus_digamma((1 / eta + d) / 2)
        return *super().terms(mixture, columns), *own

    def derivatives(self, terms: Any, residuals: Any, responsibility: AnyArray) -> Any:
        """The Gaussian's scores with z zᵀ weighted by u, and then η's."""
        xp, own, (_, z, delta) = responsibility.__array_namespace__(), Terms(*terms[:5]), residuals
        (eta, d, _, slope, bend), u = terms[5:10], _u(terms, residuals)
        products, (h, h1, h2) = self._products(z), _log1p_ratio(eta * delta)
        pulls = u[..., None, :] * products
        information = self._information(own, z, responsibility, responsibility * u)
        softening = (pulls * responsibility[..., None, :]) @ pulls.swapaxes(-1, -2)
        information = information - (2 * eta / (1 + d * eta))[..., None] * softening
        score = slope - delta / 2 * (d * h + (1 + d * eta) * delta * h1)
        second = bend - delta**2 / 2 * (2 * d * h1 + (1 + d * eta) * delta * h2)
        cross = products @ (responsibility * (delta - d) / (1 + eta * delta) ** 2)[..., None]
        last = xp.concatenate([cross[..., 0], -(responsibility * second).sum(-1)[..., None]], -1)
        information = xp.concatenate(
            [xp.concatenate([information, cross], -1), last[..., None, :]], -2
        )
        scores = [pulls - self._entries(own.seen)[..., None], score[..., None, :]]
        return xp.concatenate(scores, axis=-2), information


def _u(terms: Any, residuals: Any) -> AnyArray:
    eta, d = terms[5:7]
    return (1 + d * eta) / (1 + eta * residuals[2])


def _log_constant(eta: Array, d: Array) -> Array:
    """c(η) = log Γ(a + d/2) - log Γ(a) - (d/2) log a at a = 1 / 2η. It runs smoothly through 0."""
    main = (1 + (d - 1) * eta) * d / 2 * _log1p_ratio(d * eta)[0] - d / 2
    above, at = stirling_remainder(np.stack([2 * eta / (1 + d * eta), 2 * eta]))
    return main + above - at


def _log1p_ratio(x: AnyArray) -> tuple[AnyArray, AnyArray, AnyArray]:
    """log(1 + x) / x, and its first two derivatives."""
    xp, small = x.__array_namespace__(), abs(x) < 1e-3
    safe = xp.where(small, 1, x)
    h = xp.log1p(safe) / safe
    h1 = (1 / (1 + safe) - h) / safe
    h2 = -(1 / (1 + safe) ** 2 + 2 * h1) / safe
    return (
        xp.where(small, 1 - x * (1 / 2 - x * (1 / 3 - x * (1 / 4 - x / 5))), h),
        xp.where(small, x * (2 / 3 - x * (3 / 4 - x * 4 / 5)) - 1 / 2, h1),
        xp.where(small, 2 / 3 - x * (3 / 2 - x * 12 / 5), h2),
    )
