"""Exponential components. For the samplers they are Weibulls whose shape is held at one."""

from typing import Any

from numpyro import distributions as dist

from mixcheck.core.arrays import AnyArray
from mixcheck.models.families.weibull import COSTLY_TAILS, constants, log_density

__all__ = ["COSTLY_TAILS", "constants", "distribution", "log_density", "log_tail"]


def distribution(named: dict[str, AnyArray]) -> Any:
    return dist.Exponential(named["rates"])


def log_tail(named: dict[str, AnyArray], x: AnyArray) -> tuple[AnyArray, Any]:
    return -named["rates"][:, None] * x, True
