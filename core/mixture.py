"""The one record in which every family's parameters travel."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from mixcheck.core.arrays import AnyArray, Array


class Mixture(NamedTuple):
    """Weights, locations and scales of one mixture, or of a batch of them on leading axes.

    For a Gaussian, a location is a mean and a scale is the lower Cholesky factor of a
    covariance. For a Gamma they are the log mean and the coefficient of variation.
    """

    weights: AnyArray  # (..., K)
    locations: AnyArray  # (..., K, d)
    scales: AnyArray  # (..., K, d, d)

    @property
    def sds(self) -> Array:
        """Each component's scale along each column, (..., K, d)."""
        return np.sqrt(np.square(self.scales).sum(axis=-1))

    def take(self, index: Any) -> "Mixture":
        """Index the leading axes; `take(None)` makes a batch of one."""
        return Mixture(*(field[index] for field in self))

    def put(self, index: Any, other: "Mixture") -> None:
        """Overwrite part of a batch."""
        for field, values in zip(self, other, strict=True):
            field[index] = values

    def repeat(self, times: int) -> "Mixture":
        """A batch of copies of one mixture."""
        return Mixture(*(np.repeat(field[None], times, axis=0) for field in self))

    def flatten(self) -> "Mixture":
        """Merge the leading axes into one."""
        leading = self.weights.ndim - 1
        return Mixture(*(field.reshape(-1, *field.shape[leading:]) for field in self))

    def permute(self, order: Array) -> "Mixture":
        """Renumber components: new[..., j] = old[..., order[..., j]]."""
        return Mixture(*(permute_components(field, order) for field in self))


def permute_components(values: Array, order: Array) -> Array:
    """Apply `order` (..., K) to the axis of `values` that follows the same leading axes."""
    index = order.reshape(order.shape + (1,) * (values.ndim - order.ndim))
    return np.take_along_axis(values, index, axis=order.ndim - 1)


def stack(mixtures: Sequence[Mixture]) -> Mixture:
    """Make a batch on a new first axis."""
    return Mixture(*(np.stack(fields) for fields in zip(*mixtures, strict=True)))


def concatenate(batches: Sequence[Mixture]) -> Mixture:
    """Join batches along their first axis."""
    return Mixture(*(np.concatenate(fields) for fields in zip(*batches, strict=True)))


def match_components(mixture: Mixture, reference: Mixture) -> tuple[Array, float]:
    """The order that brings `mixture` closest to `reference`, and the largest gap that remains.

    Gaps have no units: log weights, log scales, and locations in the components' own scales.
    """
    ours, theirs = mixture.sds[None], reference.sds[:, None]
    width = np.sqrt(ours * theirs)
    gaps = np.maximum.reduce(
        [
            np.abs(np.log(mixture.weights[None] / reference.weights[:, None])),
            np.abs(np.log(ours / theirs)).max(axis=-1),
            np.abs((mixture.locations[None] - reference.locations[:, None]) / width).max(axis=-1),
            np.abs((mixture.scales[None] - reference.scales[:, None]) / width[..., None]).max(
                axis=(-2, -1)
            ),
        ]
    )
    rows, order = linear_sum_assignment(gaps)
    return order, float(gaps[rows, order].max())
