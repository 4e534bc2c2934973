"""The numbers of a mixture that are shown side by side, and the scale each is compared on."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from mixcheck.core.arrays import Array, last_axis
from mixcheck.core.layout import Layout
from mixcheck.core.mixture import Mixture


class Quantity(NamedTuple):
    name: str  # weight, mean, sd, correlation, shape, ...
    component: int | None  # None if it belongs to no one component
    columns: tuple[int, ...] = ()
    link: str = "identity"  # the scale on which distances are taken; or logit, log or atanh
    role: str = "weight"  # or point mass, location, scale or extra

    def label(self, names: Sequence[str]) -> str:
        """'sd', or 'sd of waiting' where there are several columns."""
        if len(names) == 1 or not self.columns:
            return self.name
        return f"{self.name} of {' and '.join(names[column] for column in self.columns)}"

    def describe(self, names: Sequence[str]) -> str:
        if self.component is not None:
            return f"component {self.component + 1}'s {self.label(names)}"
        return f"the {'' if self.role == 'point mass' else 'shared '}{self.label(names)}"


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


def _blocks(layout: Layout, mixture: Mixture) -> Iterator[_Block]:
    family = layout.family
    named = layout.family.named(mixture)
    k = layout.n_components
    columns: list[tuple[int, ...]] = [(column,) for column in range(layout.n_columns)]
    if k > 1:
        yield _Block(Quantity("weight", None, link="logit"), [()], mixture.weights[..., None])
    if layout.point_mass:
        mass = np.asarray(mixture.point_mass)[..., None, None]
        yield _Block(Quantity("point mass", None, (), "logit", "point mass"), [()], mass, True)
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
