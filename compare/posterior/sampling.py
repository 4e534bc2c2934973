"""Which sampler draws from the posterior, and which one takes over if it fails."""

from collections.abc import Callable

import numpy as np

from mixcheck.compare.posterior.budget import Budget
from mixcheck.compare.posterior.masses import Regions
from mixcheck.compare.posterior.metropolis import FEW_PARAMETERS, Metropolis
from mixcheck.compare.posterior.nuts import Nuts
from mixcheck.compare.posterior.pooling import Draws
from mixcheck.models.target import Target

SAMPLERS = ("auto", "nuts", "independence", "adaptive")


def sample(
    target: Target,
    regions: Regions,
    sampler: str,
    has_spare: bool,
    budget: Budget,
    rng: np.random.Generator,
) -> Draws | None:
    """The draws of the first sampler that succeeds, or else those of NUTS, unless it collapses.

    Independence Metropolis is the cheapest, but would miss where a spare component can go. NUTS is
    slow along the ridges of such a one, and does not cross between modes.
    """
    metropolis = Metropolis(target, regions, budget, rng)
    jumps, adaptive = metropolis.independence, metropolis.adaptive
    if target.partitions is not None:  # the others would need a pass over them for every step
        return jumps()
    stages: list[Callable[[], Draws | None]] = [adaptive if sampler == "adaptive" else jumps]
    if sampler == "nuts":
        stages = []
    can_cross = len(regions.modes) > 1 and target.layout.n_parameters <= FEW_PARAMETERS
    if sampler == "auto" and (has_spare or can_cross):
        stages.insert(0 if has_spare else 1, adaptive)
    for stage in stages:
        if draws := stage():
            return draws
    # If it has not run yet, it starts from the draws of NUTS as soon as those prove poor.
    rescue = adaptive if stages and adaptive not in stages else None
    return Nuts(target, regions, budget, rng, rescue).run()
