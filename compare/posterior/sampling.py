"""Which sampler draws from the posterior, and which one takes over if it fails."""

import numpy as np

from mixcheck.compare.posterior.masses import Regions
from mixcheck.compare.posterior.metropolis import Metropolis
from mixcheck.compare.posterior.nuts import CHEAP, Nuts
from mixcheck.compare.posterior.pooling import Draws
from mixcheck.models.target import Target

SAMPLERS = ("auto", "nuts", "independence", "adaptive")
MAX_DRAWS = 8000
MAX_DRAWS_IF_UNSUPPORTED = 2000  # a spare component slows NUTS, and the verdict is settled


def samplers_for(target: Target, sampler: str, is_rugged: bool) -> list[str]:
    """The samplers in the order in which they are tried.

    A rugged posterior has several modes, between which NUTS does not cross, or the ridges of a
    spare component, along which it is slow.
    """
    if target.partitions is not None:  # the others would need a pass over them for every step
        return ["independence"]
    if sampler == "nuts":
        return ["nuts"]
    jumps_first = sampler == "independence" or (sampler == "auto" and target.cost > CHEAP)
    adapts_first = sampler == "adaptive" or (sampler == "auto" and is_rugged)
    rest = ["adaptive", "nuts"] if adapts_first else ["nuts", "adaptive"]
    return ["independence", *rest] if jumps_first else rest


def sample(
    target: Target,
    regions: Regions,
    samplers: list[str],
    max_draws: int,
    rng: np.random.Generator,
) -> Draws | None:
    """The draws of the first sampler that succeeds, or else those of NUTS, unless it collapses."""
    metropolis = Metropolis(target, regions, max_draws, rng)
    # A sampler that comes after NUTS starts from its draws, as soon as those prove poor.
    rescue = metropolis.adaptive if samplers[-1] == "adaptive" else None
    for name in samplers:
        if name == "nuts":
            return Nuts(target, regions, max_draws, rng, rescue).run()
        if draws := metropolis.adaptive() if name == "adaptive" else metropolis.independence():
            return draws
    return None
