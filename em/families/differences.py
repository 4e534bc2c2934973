"""Derivatives by central differences, which serve any family and any kind of row."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from mixcheck.core.arrays import Array

# Steps are in units of a component's own scale. This one leaves errors near 1e-8 in both orders.
STEP = 2e-4


def differentiate(
    log_p: Callable[[Array], Array], size: int, responsibility: Array
) -> tuple[Array, Array]:
    """The scores (..., size, rows) of a function of a step, and -Σ r ∇² as (..., size, size)."""
    steps = STEP * np.eye(size)
    centre = log_p(np.zeros(size))
    # A component that cannot have given a row must not pass on its infinities.
    relevant = np.abs(responsibility) > 1e-200

    def change(step: Array) -> Array:
        return np.where(relevant, log_p(step) - centre, 0)

    up, down = [change(step) for step in steps], [change(-step) for step in steps]
    bends = [(responsibility * (a + b)).sum(axis=-1) for a, b in zip(up, down, strict=True)]
    second = np.empty((*centre.shape[:-1], size, size))
    for i in range(size):
        second[..., i, i] = bends[i]
    for i, j in combinations(range(size), 2):
        both = change(steps[i] + steps[j]) + change(-steps[i] - steps[j])
        bend = (responsibility * both).sum(axis=-1)
        second[..., i, j] = second[..., j, i] = (bend - bends[i] - bends[j]) / 2
    return (np.stack(up, axis=-2) - np.stack(down, axis=-2)) / (2 * STEP), -second / STEP**2
