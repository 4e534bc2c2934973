"""Functions of a Gamma's shape a that stay accurate where their textbook forms cancel."""

import numpy as np
from scipy import special

from mixcheck.core.arrays import Array

# From here on, the asymptotic series are more accurate than the differences they replace.
_LARGE = 50.0


def log_minus_digamma(a: Array) -> Array:
    """log a - ψ(a)."""
    t = 1 / a
    series = t / 2 + t**2 * (1 / 12 - t**2 * (1 / 120 - t**2 / 252))
    return np.where(a > _LARGE, series, np.log(a) - special.digamma(a))


def shape_information(a: Array) -> Array:
    """a² (ψ'(a) - 1/a): one row's information about log a."""
    t = 1 / a
    series = 1 / 2 + t * (1 / 6 - t**2 * (1 / 30 - t**2 / 42))
    return np.where(a > _LARGE, series, a * (a * special.zeta(2, a) - 1))


def log_normalizer(a: Array) -> Array:
    """a log a - a - log Γ(a)."""
    t = 1 / a
    series = np.log(a / (2 * np.pi)) / 2 - t * (1 / 12 - t**2 * (1 / 360 - t**2 / 1260))
    return np.where(a > _LARGE, series, a * np.log(a) - a - special.gammaln(a))


def solve_shape(gap: Array) -> Array:
    """The a with log a - ψ(a) = gap, by Newton's method; NaN unless gap is positive.

    The left side is nearly linear in 1/a, with slope `shape_information`. Three steps in 1/a
    from a closed-form guess within 2% reach full precision.
    """
    gap = np.where(gap > 0, gap, np.nan)
    a = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
    for _ in range(3):
        a = 1 / (1 / a + (gap - log_minus_digamma(a)) / shape_information(a))
    return a
