"""Probabilities of intervals, and tails that JAX can differentiate in every parameter."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp

from mixcheck.core.arrays import AnyArray

# The double exponential rule for a decaying function on (0, ∞): t = exp(τ - exp(-τ)).
_TAU = np.arange(-3, 5.5, 0.14)
_NODES = np.exp(_TAU - np.exp(-_TAU))[:, None, None]
_LOG_WEIGHTS = np.log(0.14 * _NODES * (1 + np.exp(-_TAU))[:, None, None])


def outward_integral(
    log_density: Callable[[AnyArray], AnyArray], start: AnyArray, decay: AnyArray
) -> AnyArray:
    """The log integral of a log-concave density with its mode at 0, from `start` (K, B) outwards.

    `decay` is about the rate at which the density falls there. JAX's own incomplete beta function
    has no derivative in its shapes, and its incomplete gamma function compiles slowly.
    """
    length = jax.lax.stop_gradient(1 / decay)
    nodes = start + jnp.where(start > 0, length, -length) * _NODES
    return logsumexp(log_density(nodes) + _LOG_WEIGHTS, axis=0) + jnp.log(length)


def both_tails(log_tail: AnyArray, is_upper: Any) -> tuple[AnyArray, AnyArray]:
    """The log probabilities below and above, from one of them."""
    rest = jnp.log(-jnp.expm1(jnp.minimum(log_tail, -1e-300)))
    return jnp.where(is_upper, rest, log_tail), jnp.where(is_upper, log_tail, rest)


def log_between(lower: tuple[AnyArray, AnyArray], upper: tuple[AnyArray, AnyArray]) -> AnyArray:
    """From `both_tails` at each end. The difference of the smaller tails keeps its digits."""
    high_up = lower[0] > lower[1]
    larger, smaller = jnp.where(high_up, lower[1], upper[0]), jnp.where(high_up, upper[1], lower[0])
    return larger + jnp.log(-jnp.expm1(jnp.minimum(smaller - larger, -1e-100)))
