"""What is reported of a mixture: named functions of it, each with a scale that is near normal."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from mixcheck.core.arrays import Array, last_axis
from mixcheck.core.layout import Layout
from mixcheck.core.mixture import Mixture


class Quantity(NamedTuple):
    name: str  # weight, cluster, mean, sd, correlation, shape, ...
    component: int | None  # None if it belongs to no one component
    columns: tuple[int, ...] = ()
    link: str = "identity"  # the scale on which distances are taken; or logit, log or atanh
    role: str = "weight"  # or cluster, point mass, location, scale or extra
    members: tuple[int, ...] = ()  # of a cluster
    group: int | None = None  # None for all the data

    @property
    def components(self) -> tuple[int, ...]:
        return self.members if self.component is None else (self.component,)

    @property
    def is_shared(self) -> bool:
        return self.component is None and self.link != "logit"

    def label(self, names: Sequence[str], number: str = "") -> str:
        """'sd', or 'sd of waiting' where there are several columns."""
        if len(names) == 1 or not self.columns:
            return self.name + number
        return f"{self.name}{number} of {' and '.join(names[column] for column in self.columns)}"

    def numbered(self, names: Sequence[str]) -> str:
        """'mean 1', 'mean 1 of waiting' or 'shared sd'."""
        number = "" if self.component is None else f" {self.component + 1}"
        return "shared " * self.is_shared + self.label(names, number)

    def describe(self, names: Sequence[str]) -> str:
        if self.component is None:
            return f"the {self.numbered(names)}"
        return f"component {self.component + 1}'s {self.label(names)}"


_WEIGHT = Quantity("weight", None, link="logit")
_POINT_MASS = Quantity("point mass", None, link="logit", role="point mass")


class _Block(NamedTuple):
    """One parameter of all components, or of the first alone if they share it."""

    quantity: Quantity
    columns: list[tuple[int, ...]]
    values: Array  # (..., K, columns)
    shared: bool = False

    @property
    def shown(self) -> Array:
        return self.values[..., :1, :] if self.shared else self.values


def quantities(layout: Layout) -> tuple[Quantity, ...]:
    """Every parameter, in the order of `values`. The constant weight of K = 1 is left out."""
    return tuple(
        block.quantity._replace(component=component, columns=columns)
        for block in _blocks(layout, layout.unpack(np.zeros(layout.n_parameters)))
        for component in ([None] if block.shared else range(layout.n_components))
        for columns in block.columns
    )


def values(layout: Layout, mixture: Mixture) -> Array:
    """The quantities (..., Q) of a mixture or a batch, in the units that it is in."""
    return last_axis(
        [block.shown for block in _blocks(layout, mixture)], mixture.weights.shape[:-1]
    )


def linked(layout: Layout, mixture: Mixture) -> Array:
    """The quantities (..., Q), each on its unbounded scale."""
    tiny, near_one = np.finfo(float).tiny, 1 - np.finfo(float).eps
    links = {
        "identity": lambda x: x,
        "logit": lambda x: special.logit(np.clip(x, tiny, near_one)),
        "log": lambda x: np.log(np.clip(x, tiny, 1 / tiny)),
        "atanh": lambda x: np.arctanh(np.clip(x, -near_one, near_one)),
    }
    parts = [links[block.quantity.link](block.shown) for block in _blocks(layout, mixture)]
    return last_axis(parts, mixture.weights.shape[:-1])


def share_values(mixture: Mixture, membership: Array) -> Array:
    """(..., 1 + groups, Q): the shares of components, clusters and any point mass.

    `membership` (..., K, clusters) says which cluster each component belongs to.
    """
    weights, mass = mixture.weights[..., None, :], mixture.point_mass
    masses = [] if mass is None else [np.asarray(mass)[..., None]]
    if mixture.group_weights is not None:
        weights = np.concatenate([weights, mixture.group_weights.swapaxes(-1, -2)], axis=-2)
        masses += [] if mass is None else [mixture.group_point_masses]
    points = [np.concatenate(masses, axis=-1)[..., None]] if masses else []
    return np.concatenate([weights, weights @ membership, *points], axis=-1)


def share_quantities(clusters: Sequence[tuple[int, ...]], values: Array) -> list[Quantity]:
    """The name of each of one mixture's `share_values`, row by row."""
    own = [_WEIGHT._replace(component=k) for k in range(sum(map(len, clusters)))]
    own += [Quantity("cluster", None, (), "logit", "cluster", members) for members in clusters]
    own += [_POINT_MASS] * (values.shape[1] - len(own))
    return [each._replace(group=group) for group in (None, *range(len(values) - 1)) for each in own]


def _blocks(layout: Layout, mixture: Mixture) -> Iterator[_Block]:
    family = layout.family
    named = layout.family.named(mixture)
    k = layout.n_components
    columns: list[tuple[int, ...]] = [(column,) for column in range(layout.n_columns)]
    if k > 1:
        yield _Block(_WEIGHT, [()], mixture.weights[..., None])
    if layout.point_mass:
        mass = np.asarray(mixture.point_mass)[..., None, None]
        yield _Block(_POINT_MASS, [()], mass, True)
    if family.positive and "means" in named:
        yield _Block(Quantity("mean", None, (), "log", "location"), columns, named["means"])
    for each in family.parameters:
        shared = k > 1 and set(getattr(layout.owners, each.role)) == {0}
        shared &= each.role != "location" or each.shear == layout.shear
        quantity = Quantity(each.singular, None, (), each.link, each.role)
        own = named[each.name]
        if each.link != "matrix":
            wide = own.ndim > mixture.weights.ndim
            yield _Block(
                quantity, columns if wide else [()], own if wide else own[..., None], shared
            )
            continue
        name = next(alias.singular for alias in family.aliases if alias.link == "log")
        sds = mixture.sds
        i, j = layout.pairs
        one = layout.covariance.isotropic
        quantity = quantity._replace(name=name, link="log")
        yield _Block(quantity, [()] if one else columns, sds[..., :1] if one else sds, shared)
        pairs: list[tuple[int, ...]] = list(zip(j.tolist(), i.tolist(), strict=True))
        correlations = own[..., i, j] / sds[..., i] / sds[..., j]
        yield _Block(
            quantity._replace(name="correlation", link="atanh"), pairs, correlations, shared
        )
