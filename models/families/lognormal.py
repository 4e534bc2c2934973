"""Lognormal components. In working units, which are logs, they are Gaussian."""

from typing import Any

import jax.numpy as jnp
from numpyro import distributions as dist

from mixcheck.core.arrays import AnyArray
from mixcheck.models.families.gaussian import COSTLY_TAILS, constants, log_density, standard_tail

__all__ = ["COSTLY_TAILS", "constants", "distribution", "log_density", "log_tail"]


def distribution(named: dict[str, AnyArray]) -> Any:
    return dist.LogNormal(named["log_means"], named["log_sds"])


def log_tail(named: dict[str, AnyArray], x: AnyArray) -> tuple[AnyArray, Any]:
    return standard_tail((jnp.log(x) - named["log_means"][:, None]) / named["log_sds"][:, None])
