"""The one record in which every family's parameters travel."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mixcheck.core.arrays import AnyArray, Array

_PER_COMPONENT = ("weights", "locations", "scales", "extras", "skews", "group_weights")
# The shares that a mixture may have besides its weights, and their axes.
SHARE_AXES: dict[str, tuple[str, ...]] = {
    "point_mass": (),
    "group_weights": ("component", "group"),
    "group_point_masses": ("group",),
}


class Mixture(NamedTuple):
    """One mixture, or a batch of them on leading axes.

    Each family declares its named parameters as functions of a location, a scale and perhaps an
    extra and a skew. For a Gaussian the first two are the mean and the lower Cholesky factor of
    the covariance.
    """

    weights: AnyArray  # (..., K), over all groups; they share what the point mass leaves
    locations: AnyArray  # (..., K, d)
    scales: AnyArray  # (..., K, d, d)
    extras: AnyArray = None  # (..., K)
    skews: AnyArray = None  # (..., K)
    point_mass: AnyArray = None  # (...)
    group_weights: AnyArray = None  # (..., K, groups)
    group_point_masses: AnyArray = None  # (..., groups)

    @property
    def sds(self) -> Array:
        """Each component's scale along each column, (..., K, d)."""
        return np.sqrt(np.square(self.scales).sum(axis=-1))

    @property
    def shares(self) -> Array:
        """Each label's share of all rows, (..., labels): the components, then any point mass."""
        if self.point_mass is None:
            return np.asarray(self.weights)
        mass = np.asarray(self.point_mass)[..., None]
        return np.concatenate([self.weights * (1 - mass), mass], axis=-1)

    def map(self, function: Callable[[Array], Array]) -> "Mixture":
        return Mixture(*(None if field is None else function(field) for field in self))

    def take(self, index: Any) -> "Mixture":
        """Index the leading axes; `take(None)` makes a batch of one."""
        return self.map(lambda field: np.asarray(field)[index])

    def flatten(self) -> "Mixture":
        """Merge the leading axes into one."""
        leading = self.weights.ndim - 1
        return self.map(lambda field: np.reshape(field, (-1, *np.shape(field)[leading:])))

    def permute(self, order: Array) -> "Mixture":
        """Choose and renumber components: new[..., j] = old[..., order[..., j]]."""
        order = np.broadcast_to(order, (*self.weights.shape[:-1], np.shape(order)[-1]))
        own = {name: getattr(self, name) for name in _PER_COMPONENT}
        return self._replace(
            **{name: permute_components(v, order) for name, v in own.items() if v is not None}
        )

    def in_group(self, group: int) -> "Mixture":
        """The mixture that one group's rows follow."""
        if self.group_weights is None:
            return self
        mass = None if self.point_mass is None else self.group_point_masses[..., group]
        return self.pooled()._replace(weights=self.group_weights[..., group], point_mass=mass)

    def in_groups(self, index: Array, groups: Array) -> "Mixture":
        """Some mixtures of a flat batch, each as the rows of one of the `groups` follow it."""
        own = self.pooled().take(index)
        if self.group_weights is None:
            return own
        mass = None if self.point_mass is None else self.group_point_masses[index, groups]
        return own._replace(weights=self.group_weights[index, :, groups], point_mass=mass)

    def pooled(self) -> "Mixture":
        """The mixture that all groups' rows follow together."""
        return self._replace(group_weights=None, group_point_masses=None)

    def pooled_by(self, sizes: Array) -> "Mixture":
        """With the overall weights and point mass of groups that have these sizes (..., groups)."""
        shares, masses = sizes / sizes.sum(axis=-1, keepdims=True), self.group_point_masses
        rest = shares if masses is None else shares * (1 - masses)
        rows = (self.group_weights * rest[..., None, :]).sum(axis=-1)
        return self._replace(
            weights=rows / rows.sum(axis=-1, keepdims=True),
            point_mass=None if masses is None else (masses * shares).sum(axis=-1),
        )

    def continuous(self) -> "Mixture":
        """The pooled components alone, without a point mass."""
        return self.pooled()._replace(point_mass=None)


def permute_components(values: Array, order: Array) -> Array:
    """Apply `order` (..., K) to the axis of `values` that follows the same leading axes."""
    index = order.reshape(order.shape + (1,) * (values.ndim - order.ndim))
    return np.take_along_axis(values, index, axis=order.ndim - 1)


def concatenate(batches: Sequence[Mixture]) -> Mixture:
    """Join mixtures along their first axis: batches, or the components of single ones."""
    columns = zip(*batches, strict=True)
    return Mixture(*(None if each[0] is None else np.concatenate(each) for each in columns))


def stack(mixtures: Sequence[Mixture]) -> Mixture:
    """Make a batch on a new first axis."""
    return concatenate([mixture.take(None) for mixture in mixtures])
