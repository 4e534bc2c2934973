"""Gamma components."""

from typing import Any

import jax.numpy as jnp
from jax.scipy.special import gammaln
from numpyro import distributions as dist

from mixcheck.core.arrays import AnyArray
from mixcheck.core.layout import Coordinates
from mixcheck.models.families.tails import outward_integral

COSTLY_TAILS = True


def distribution(named: dict[str, AnyArray]) -> Any:
    return dist.Gamma(named["shapes"], named["rates"])


def log_tail(named: dict[str, AnyArray], x: AnyArray) -> tuple[AnyArray, Any]:
    shapes = named["shapes"][:, None]
    start = jnp.minimum(jnp.log(x) + jnp.log(named["rates"][:, None] / shapes), 100.0)
    decay = shapes * jnp.abs(jnp.expm1(start)) + jnp.sqrt(shapes * jnp.exp(start))
    integral = outward_integral(lambda relative: _log_kernel(shapes, relative), start, decay)
    return _log_normalizer(shapes) + integral, start > 0


def constants(parts: Coordinates, seen: AnyArray) -> Any:
    shapes = jnp.exp(-2 * parts.log_scales)
    return parts.locations, shapes, _log_normalizer(shapes)


def log_density(constants: Any, y: AnyArray) -> AnyArray:
    log_means, shapes, log_normalizers = constants
    return log_normalizers + _log_kernel(shapes, y - log_means)


def _log_kernel(shapes: AnyArray, relative: AnyArray) -> AnyArray:
    """Of log(x / mean)."""
    relative = jnp.minimum(relative, 200.0)  # beyond it the density is zero either way
    # Near the mean these terms cancel, and a huge shape would make a peak of the rounding error.
    series = -(relative**2) * (1 / 2 + relative * (1 / 6 + relative / 24))
    return shapes * jnp.where(jnp.abs(relative) < 1e-3, series, relative + 1 - jnp.exp(relative))


def _log_normalizer(shapes: AnyArray) -> AnyArray:
    exact = shapes * (jnp.log(shapes) - 1) - gammaln(shapes)
    # Those terms cancel for a large shape, where Stirling's series is exact to rounding.
    stirling = 0.5 * jnp.log(shapes / (2 * jnp.pi)) - 1 / (12 * shapes) + 1 / (360 * shapes**3)
    return jnp.where(shapes < 200, exact, stirling)
