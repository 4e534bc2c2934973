"""The numbers of a mixture that are shown side by side, and the scale each is compared on."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from mixcheck.core.arrays import Array
from mixcheck.core.families import AXES
from mixcheck.core.mixture import Mixture
from mixcheck.core.scaling import Scaling
from mixcheck.core.spec import Spec


class Quantity(NamedTuple):
    name: str  # weight, mean, sd, correlation, shape, ...
    component: int | None  # None if all components share it
    columns: tuple[int, ...]
    link: str  # the scale on which distances are taken: logit, log, atanh or identity

    def label(self, names: Sequence[str]) -> str:
        """'sd', or 'sd of waiting' where there are several columns."""
        if len(names) == 1 or not self.columns:
            return self.name
        return f"{self.name} of {' and '.join(names[column] for column in self.columns)}"

    def describe(self, names: Sequence[str]) -> str:
        owner = "the shared" if self.component is None else f"component {self.component + 1}'s"
        return f"{owner} {self.label(names)}"


@cache
def quantities(spec: Spec) -> tuple[Quantity, ...]:
    """Every parameter, in the order of `values`. The constant weight of K = 1 is left out."""
    each, family = range(spec.n_components), spec.family
    owners = [None] if spec.covariance.shared else list(each)
    found = [Quantity("weight", k, (), "logit") for k in each if spec.n_components > 1]
    for name in _names(spec):
        if name == "means":
            link = "log" if family.positive else "identity"
            found += [Quantity("mean", k, (j,), link) for k in each for j in range(spec.n_columns)]
        elif name == "covariances":
            columns = [()] if spec.covariance.isotropic else [(j,) for j in range(spec.n_columns)]
            found += [Quantity("sd", k, column, "log") for k in owners for column in columns]
            pairs = [(int(j), int(i)) for i, j in zip(*_pairs(spec), strict=True)]
            found += [Quantity("correlation", k, pair, "atanh") for k in owners for pair in pairs]
        else:
            link = "identity" if name in family.signed else "log"
            found += [Quantity(name.removesuffix("s").replace("_", " "), k, (), link) for k in each]
    return tuple(found)


def _names(spec: Spec) -> list[str]:
    return [name for name in AXES if name == "means" or name in spec.family.parameters]


def _pairs(spec: Spec) -> tuple[Array, Array]:
    rows, columns = np.tril_indices(spec.n_columns if spec.correlated else 0, -1)
    return rows, columns


def values(spec: Spec, mixture: Mixture) -> Array:
    """The quantities (..., Q) of a mixture or a batch, in the units that it is in."""
    named, batch = spec.family.named(mixture), mixture.weights.shape[:-1]
    parts = [mixture.weights] if spec.n_components > 1 else []
    for name in _names(spec):
        if name == "covariances":
            covariances = named[name][..., : spec.n_covariances, :, :]
            sds, (i, j) = mixture.sds[..., : spec.n_covariances, :], _pairs(spec)
            parts += [sds[..., : spec.n_sds], covariances[..., i, j] / sds[..., i] / sds[..., j]]
        else:
            parts.append(named[name])
    sizes = [int(np.prod(part.shape[len(batch) :])) for part in parts]
    return np.concatenate(
        [part.reshape(*batch, size) for part, size in zip(parts, sizes, strict=True)], axis=-1
    )


def linked(spec: Spec, mixture: Mixture) -> Array:
    """The quantities (..., Q), each on its unbounded scale."""
    found = values(spec, mixture)
    links = np.array([quantity.link for quantity in quantities(spec)])
    tiny, near_one = np.finfo(float).tiny, 1 - np.finfo(float).eps
    for link, function, low, high in (
        ("logit", special.logit, tiny, near_one),
        ("log", np.log, tiny, 1 / tiny),
        ("atanh", np.arctanh, -near_one, near_one),
    ):
        found[..., links == link] = function(np.clip(found[..., links == link], low, high))
    return found


def slopes(spec: Spec, mixture: Mixture, scaling: Scaling) -> Array:
    """How far each quantity moves in the user's units when its linked working value moves by 1."""
    found = values(spec, scaling.restore(mixture))
    return np.array(
        [
            {
                "logit": value * (1 - min(abs(value), 1)),
                "log": value,
                "atanh": 1 - min(abs(value), 1) ** 2,
                "identity": scaling.spread[quantity.columns[0] if quantity.columns else 0],
            }[quantity.link]
            for quantity, value in zip(quantities(spec), found, strict=True)
        ]
    )
