"""Sinh-arcsinh components (Jones and Pewsey, 2009), whose skew and tails are both free."""

from typing import Any

import numpy as np
from scipy import special

from mixcheck.core.arrays import Array
from mixcheck.em.families.components import Components

_FURTHEST = 25.0  # of a, where the density is zero either way


class SinhArcsinh(Components):
    """With a standard normal N = sinh a, a component is s = sinh(t a) + κ cosh(t a).

    The skew κ lies between -1 and 1. The tail weight is t², and at κ = 0 and t = 1 this is the
    Gaussian. s is standardised, so that the location is the mean and the scale the sd, and a
    constraint on either means what it does for a Gaussian.
    """

    def log_probability(self, terms: Any, residuals: Array) -> Array:
        _, scale, skew, tail = terms
        normal, s, sd = _as_normal(residuals / scale, skew, tail)
        slope = (1 + normal**2) / (s**2 + 1 - skew**2) * (sd**2 / (2 * np.pi * tail * scale**2))
        return (np.log(slope) - normal**2) / 2

    def log_tail(self, upper: Any, u: Array, scale: Array, *extra: Array) -> Array:
        normal = _as_normal(u / scale, *extra)[0]
        return special.log_ndtr(np.where(upper, -normal, normal))

    def quantile(self, probability: Array, scale: Array, *extra: Array) -> Array:
        (skew, tail), (mean, sd) = extra, _moments(*extra)
        angle = np.sqrt(tail) * np.arcsinh(special.ndtri(probability))
        return scale * (np.sinh(angle) + skew * np.cosh(angle) - mean) / sd


def _as_normal(z: Array, skew: Array, tail: Array) -> tuple[Array, Array, Array]:
    """N and s at standardised values, and the sd of s."""
    mean, sd = _moments(skew, tail)
    s = mean + sd * z
    a = (np.arcsinh(s / np.sqrt(1 - skew**2)) - np.arctanh(skew)) / np.sqrt(tail)
    return np.sinh(np.clip(a, -_FURTHEST, _FURTHEST)), s, sd


def _moments(skew: Array, tail: Array) -> tuple[Array, Array]:
    """The mean and sd of s. The mean of cosh(q a) is a sum of two Bessel functions."""
    q = np.multiply.outer([1, 2], np.sqrt(tail))
    once, twice = special.kve([(q + 1) / 2, (q - 1) / 2], 0.25).sum(axis=0) / np.sqrt(8 * np.pi)
    return skew * once, np.sqrt(((1 + skew**2) * twice - 1 + skew**2) / 2 - (skew * once) ** 2)
