"""The shares of components and clusters, and all that bears on their intervals."""

from functools import partial

import numpy as np

from mixcheck.compare.evidence.clusters import clusters_of, membership_matrix, shares_of
from mixcheck.compare.evidence.dependence import design_effects
from mixcheck.compare.evidence.records import Shares
from mixcheck.compare.evidence.shapes import rival_shapes
from mixcheck.compare.fitter import Fitted


def measure_shares(fitted: Fitted) -> Shares:
    clusters = clusters_of(fitted)
    shares = partial(shares_of, membership=membership_matrix(clusters))
    design = design_effects(fitted, shares)
    errors = np.nan_to_num(fitted.errors.of(shares), nan=np.inf)
    return Shares(
        clusters, shares(fitted.mle.mixture), errors, *design, rival_shapes(fitted, shares)
    )
