"""The shares of components and clusters, and all that bears on their intervals."""

from functools import partial

import numpy as np

from mixcheck.compare.evidence.clusters import clusters_of, membership_matrix
from mixcheck.compare.evidence.dependence import design_effects
from mixcheck.compare.evidence.records import Shares
from mixcheck.compare.evidence.shapes import rival_shapes
from mixcheck.compare.fitter import Solution
from mixcheck.compare.quantities import share_values


def measure_shares(solution: Solution) -> Shares:
    clusters = clusters_of(solution)
    shares = partial(share_values, membership=membership_matrix(clusters))
    design = design_effects(solution, shares)
    errors = np.nan_to_num(solution.errors.of(shares), nan=np.inf)
    rivals, singular = rival_shapes(solution, shares), bool(solution.errors.information.singular)
    return Shares(clusters, shares(solution.mle.mixture), errors, *design, rivals, singular)
