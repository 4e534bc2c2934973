"""Variables whose values are labels, such as the z of a PyMC or Stan model."""

from dataclasses import replace

import numpy as np

from mixcheck.core.arrays import Array, evenly
from mixcheck.core.data.observations import Observations
from mixcheck.em.distribution import Distribution

_MOST_DRAWS = 50
_MOST_ROWS = 1024


def first_labels(values: Array, k: int) -> list[int]:
    """Which of 0 and 1 these values could count from, if they were labels."""
    return [
        first
        for first in (0, 1)
        if all(np.isin(each, first + np.arange(k)).all() for each in (values[0, 0], values))
    ]


def first_row_label(values: Array, draws: Distribution, given: Observations | None) -> int | None:
    """0 or 1 if `values` (chain, draw, rows) are labels that count from there, or else None.

    Small whole numbers can be anything, such as an outlier flag. Labels also follow each draw's
    own responsibilities.
    """
    if given is None or values.shape[2:] != (len(given),):
        return None
    flat, k = values.reshape(-1, len(given)), draws.mixture.weights.shape[-1]
    some, rows = evenly(len(flat), _MOST_DRAWS), evenly(len(given), _MOST_ROWS)
    for first in first_labels(values, k):
        few = replace(draws, mixture=draws.mixture.flatten().take(some))
        chances = few.explain(given.take(rows))[1][:, :k]
        chosen = flat[some, None, rows] == first + np.arange(k)[:, None]
        seen, if_labels = (chances * chosen).mean(), (chances * chances).mean()
        if_unrelated = (chances.mean(axis=-1) * chosen.mean(axis=-1)).mean()
        if seen > (if_labels + if_unrelated) / 2:
            return first
    return None


def recode(values: Array, first: int, orders: Array) -> Array:
    """The labels (chain, draw, ...) once each draw's components have taken their new order."""
    old = values.reshape(*values.shape[:2], -1).astype(int) - first
    new = np.take_along_axis(orders.argsort(axis=-1), old, axis=-1)
    return (new + first).astype(values.dtype).reshape(values.shape)
