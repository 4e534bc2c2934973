"""Are two mixtures the same point, apart from the numbering of their components?"""

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.layout import Layout
from mixcheck.core.mixture import Mixture


def gaps(one: Mixture, other: Mixture) -> Array:
    """Without units, (..., K): in log weight, in log scale, and in location by the own scale."""
    ours, theirs = one.sds, other.sds
    width = np.sqrt(ours * theirs)
    found = np.maximum(
        np.abs(np.log(ours / theirs)), np.abs(one.locations - other.locations) / width
    )
    if ours.shape[-1] > 1:
        found = np.maximum(found, np.abs(one.scales - other.scales).max(axis=-1) / width)
    return np.maximum(found.max(axis=-1), np.abs(np.log(one.weights / other.weights)))


def match_components(layout: Layout, mixture: Mixture, reference: Mixture) -> tuple[Array, float]:
    """The order that brings `mixture` closest to `reference`, and the largest gap that remains."""
    ours, theirs = (Mixture(*each[:3]) for each in (mixture, reference))
    with np.errstate(all="ignore"):
        costs = np.nan_to_num(gaps(ours.take(None), theirs.take((slice(None), None))), nan=1e9)
    costs = np.where(layout.classes[:, None] == layout.classes, np.minimum(costs, 1e9), 1e12)
    order = costs.argmin(axis=1)
    if len(set(order)) < len(order):
        from scipy.optimize import linear_sum_assignment

        order = linear_sum_assignment(costs)[1]
    return order, float(costs[np.arange(len(order)), order].max())
