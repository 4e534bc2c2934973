"""Components skewed either way: Prentice's log-Gamma, or on logs the generalised Gamma."""

from typing import Any

import numpy as np
from scipy import special

from mixcheck.core.arrays import Array
from mixcheck.em.families.components import Components
from mixcheck.em.families.gamma_function import log_gamma_tail, stirling_remainder

_NEARLY_GAUSSIAN = 0.03  # below this skew, the incomplete gamma function is slow and noisy


class Skewed(Components):
    """With z = u / scale and skew q, exp(q z) / q² is a Gamma variable of shape 1 / q².

    On logs, q = 0 is the lognormal, q = scale the Gamma and q = 1 the Weibull. Unlike the
    skew-normal's, its information stays regular at zero skew.
    """

    def log_probability(self, terms: Any, residuals: Array) -> Array:
        _, scale, q = terms
        normalizer = np.log(np.sqrt(2 * np.pi) * scale) + stirling_remainder(q**2)
        return -_deviance(residuals / scale, q) - normalizer

    def log_tail(self, upper: Any, u: Array, scale: Array, *extra: Array) -> Array:
        z, small = np.clip(u / scale, -1e10, 1e10), np.abs(extra[0]) < _NEARLY_GAUSSIAN
        # The signed root of the deviance is normal, once shifted by its expansion in q.
        root = np.sign(z) * np.sqrt(2 * _deviance(z, extra[0]))
        root = root + extra[0] / 3 - extra[0] ** 2 * root / 36
        q = np.where(small, 1, extra[0])
        gamma = log_gamma_tail(upper == (q > 0), q**-2, np.exp(np.minimum(q * z, 100)) / q**2)
        return np.where(small, special.log_ndtr(np.where(upper, -root, root)), gamma)

    def quantile(self, probability: Array, scale: Array, *extra: Array) -> Array:
        q = np.where(np.abs(extra[0]) < 1e-4, 1e-4, extra[0])
        gamma = special.gammaincinv(q**-2, np.where(q > 0, probability, 1 - probability))
        return scale * np.log(np.maximum(gamma * q**2, 1e-300)) / q


def _deviance(z: Array, q: Array) -> Array:
    """(exp(q z) - 1 - q z) / q², which tends to z² / 2."""
    x = np.minimum(q * z, 100)
    series = z * z * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x / 720))))
    return np.where(np.abs(x) < 0.01, series, (np.expm1(x) - x) / np.where(q == 0, 1, q * q))
