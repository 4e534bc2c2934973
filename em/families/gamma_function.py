"""Functions of a shape a that stay accurate where their textbook forms cancel."""

from typing import Any

import numpy as np
from scipy import special

from mixcheck.core.arrays import Array

# From here on, the asymptotic series are more accurate than the differences they replace.
_LARGE = 30.0


def stirling_remainder(t: Array) -> Array:
    """log Γ(a) - (a - 1/2) log a + a - log √(2π), at t = 1 / a. It runs smoothly through 0."""
    series = t * (1 / 12 - t**2 * (1 / 360 - t**2 * (1 / 1260 - t**2 / 1680)))
    a = 1 / np.maximum(t, 1 / _LARGE)
    exact = special.gammaln(a) - (a - 0.5) * np.log(a) + a - np.log(2 * np.pi) / 2
    return np.where(t < 1 / _LARGE, series, exact)


def log_minus_digamma(a: Array) -> Array:
    """log a - ψ(a)."""
    t = 1 / a
    series = t / 2 + t**2 * (1 / 12 - t**2 * (1 / 120 - t**2 * (1 / 252 - t**2 / 240)))
    return np.where(a > _LARGE, series, np.log(a) - special.digamma(a))


def shape_information(a: Array) -> Array:
    """a² (ψ'(a) - 1/a): one row's information about log a."""
    t = 1 / a
    series = 1 / 2 + t * (1 / 6 - t**2 * (1 / 30 - t**2 * (1 / 42 - t**2 / 30)))
    return np.where(a > _LARGE, series, a * (a * special.zeta(2, np.minimum(a, _LARGE)) - 1))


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


def log_gamma_tail(upper: Any, a: Array, x: Array) -> Array:
    """The log of the regularised incomplete gamma function: Q where `upper`, and P elsewhere."""
    upper, a, x = np.broadcast_arrays(upper, a, x)
    # SciPy's Q is many times slower than its P, and is needed only where 1 - P loses digits.
    tail = special.gammainc(a, x)
    tail = np.where(upper, 1 - tail, tail)
    small = upper & (tail < 1e-2)
    tail[small] = special.gammaincc(a[small], x[small])
    return np.log(np.maximum(tail, 1e-300))
