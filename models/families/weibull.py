"""Weibull components."""

from typing import Any

import jax.numpy as jnp
from numpyro import distributions as dist

from mixcheck.core.arrays import AnyArray
from mixcheck.core.layout import Coordinates

COSTLY_TAILS = False


def distribution(named: dict[str, AnyArray]) -> Any:
    return dist.Weibull(named["scales"], named["shapes"])


def log_tail(named: dict[str, AnyArray], x: AnyArray) -> tuple[AnyArray, Any]:
    log_hazard = named["shapes"][:, None] * (jnp.log(x) - jnp.log(named["scales"][:, None]))
    return -jnp.exp(jnp.clip(log_hazard, -200.0, 200.0)), True


def constants(parts: Coordinates, seen: AnyArray) -> Any:
    return parts.locations, jnp.exp(-parts.log_scales), parts.log_scales


def log_density(constants: Any, y: AnyArray) -> AnyArray:
    locations, shapes, log_scales = constants
    log_hazard = jnp.minimum(shapes * (y - locations), 200.0)
    return log_hazard - jnp.exp(log_hazard) - log_scales
