"""Among many rows, some few lie close together by chance, and a spike on them is a maximum.

Such a maximum can be the highest, and yet so narrow that the posterior has no mass there.
"""

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.data.dataset import Dataset
from mixcheck.core.layout import Layout
from mixcheck.core.mixture import Mixture
from mixcheck.em.collapse import Support, is_a_handful, support_of
from mixcheck.em.families.covariance import cholesky, invert
from mixcheck.em.problem import Problem


def clump_charges(layout: Layout, mixture: Mixture, support: Support, data: Dataset) -> Array:
    """(runs,): the nats that a batch may owe to chance, in its components of a handful of rows.

    A small cluster that stands apart is real, and is charged nothing. It shows in that the fit
    without it loses more than this charge and BIC's price for a component together.
    """
    a_row = min(data.n / data.n_distinct, 1)  # weights may be fractions
    regular = ~support.collapsed.any(axis=1, keepdims=True)
    handful = is_a_handful(layout, support.counts / a_row) & regular
    runs, components = np.nonzero(handful)
    if not len(runs):
        return np.zeros(len(handful))
    charges = _occam_factors(layout, mixture.scales[handful], data)
    rest = support_of(Problem(layout, data), _without(mixture.take(runs), components))
    loss = (support.log_likelihood[runs] - rest.log_likelihood) / a_row
    price = (layout.slots.shape[1] + 1) / 2 * np.log(data.n / a_row)
    return a_row * np.bincount(runs, charges * (loss < charges + price), len(handful))


def _occam_factors(layout: Layout, scales: Array, data: Dataset) -> Array:
    """In nats. Along an axis, a component a times narrower than the data's sd / K had a places to
    choose from, and about as many widths. In several columns, a flat one also chose its direction.
    """
    d = layout.n_columns
    usual = cholesky(data.covariance) if layout.correlated else np.diag(data.sd)
    ratios = np.nan_to_num(invert(scales) @ usual / layout.n_components)
    narrowness = np.log(np.maximum(np.linalg.svd(ratios, compute_uv=False), 1))
    return narrowness @ (2 + layout.correlated * (d - 1 - 2 * np.arange(d)))


def _without(batch: Mixture, components: Array) -> Mixture:
    """Each mixture with one component's weight shared out among the others."""
    kept = np.where(np.arange(batch.weights.shape[1]) == components[:, None], 0.0, 1.0)

    def shared_out(weights: Array) -> Array:
        rest = ((weights + 1e-300).T * kept.T).T
        return rest / rest.sum(axis=1, keepdims=True)

    by_group = None if batch.group_weights is None else shared_out(batch.group_weights)
    return batch._replace(weights=shared_out(batch.weights), group_weights=by_group)
