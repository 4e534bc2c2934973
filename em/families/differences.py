"""Derivatives by central differences, which serve any family and any kind of row."""

from collections.abc import Callable

import numpy as np

from mixcheck.core.arrays import Array, slices

# Steps are in units of a component's own scale. This one leaves errors near 1e-8 in both orders.
STEP = 2e-4
_VALUES_AT_ONCE = 2**14  # few rows take many steps in one call, since a call costs more than a row


def differentiate(
    log_p: Callable[[Array], Array], size: int, responsibility: Array
) -> tuple[Array, Array]:
    """The scores (..., size, rows) of a function of a step, and -Σ r ∇² as (..., size, size).

    The function takes a batch of steps (size, steps, 1, ...), and gives (steps, ..., rows).
    """
    along, (i, j) = np.eye(size), np.triu_indices(size, 1)
    forward = np.vstack([along, along[i] + along[j]])
    steps = STEP * np.vstack([0 * along[0], forward, -forward]).T
    steps = steps.reshape(*steps.shape, *[1] * responsibility.ndim)
    batches = slices(steps.shape[1], max(_VALUES_AT_ONCE // responsibility.size, 1))
    values = np.concatenate([log_p(steps[:, each]) for each in batches])
    # A component that cannot have given a row must not pass on its infinities.
    changes = np.where(np.abs(responsibility) > 1e-200, values[1:] - values[0], 0)
    up, down = changes[: len(forward)], changes[len(forward) :]
    bends = np.moveaxis(np.vecdot(up + down, responsibility), 0, -1)
    second = bends[..., :size, None] * along
    second[..., i, j] = second[..., j, i] = (bends[..., size:] - bends[..., i] - bends[..., j]) / 2
    return np.moveaxis(up[:size] - down[:size], 0, -2) / (2 * STEP), -second / STEP**2
