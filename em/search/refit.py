"""Follow a fit to the nearest maximum of another likelihood: other rows, or another model."""

from typing import NamedTuple

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.mixture import Mixture
from mixcheck.em.collapse import Support, support_of
from mixcheck.em.problem import Problem
from mixcheck.em.search.driver import CLOSE, Settings, Status, maximize


class Refit(NamedTuple):
    mixtures: Mixture
    support: Support
    status: Array  # (runs,)


def refit(
    problem: Problem, starts: Mixture, settings: Settings = CLOSE, racing: bool = False
) -> Refit:
    """Run a batch of starts. Where a run breaks down, all its components count as collapsed."""
    layout = problem.layout
    with np.errstate(all="ignore"):
        vectors = layout.pack(starts)
        status = np.full(len(vectors), Status.CONVERGED)
        if layout.n_parameters:  # a constraint may have left nothing to fit
            vectors, _, status = maximize(problem, vectors, settings, racing=racing)[:3]
        mixtures = layout.unpack(vectors)
        support = support_of(problem, mixtures)
    support.collapsed[status == Status.COLLAPSED] = True
    return Refit(mixtures, support, status)
