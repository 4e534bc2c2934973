"""Each family's support, and the names under which users see its parameters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.errors import InputError
from mixcheck.core.mixture import Mixture

# The axes of each named parameter, after any batch axes.
AXES = {
    "weights": ("component",),
    "means": ("component", "feature"),
    "covariances": ("component", "feature", "other_feature"),
    "shapes": ("component",),
    "rates": ("component",),
    "log_means": ("component",),
    "log_sds": ("component",),
}


@dataclass(frozen=True)
class Family:
    """What both sides of the cross-check need to know of a family, which is no density."""

    name: str
    title: str
    positive: bool  # one column of positive values, handled through its logarithm
    parameters: tuple[str, ...]  # what defines a component
    signed: tuple[str, ...]  # those of them that may be negative
    to_named: Callable[[Array, Array], dict[str, Array]] = field(compare=False, repr=False)
    from_named: Callable[..., tuple[Array, Array]] = field(compare=False, repr=False)

    def named(self, mixture: Mixture) -> dict[str, Array]:
        """Weights, means and the family's own parameters, of a mixture in the user's units."""
        return {"weights": mixture.weights, **self.to_named(mixture.locations, mixture.scales)}

    def mixture(self, named: Mapping[str, Array]) -> Mixture:
        """The inverse of `named`."""
        components = self.from_named(*(named[name] for name in self.parameters))
        return Mixture(named["weights"], *components)

    def ordered(self, mixture: Mixture) -> Mixture:
        """Number the components by the first coordinate of their means."""
        means = self.named(mixture)["means"]
        return mixture.permute(np.argsort(means[..., 0], axis=-1, kind="stable"))


def _name_gaussian(locations: Array, scales: Array) -> dict[str, Array]:
    return {"means": locations, "covariances": scales @ scales.swapaxes(-1, -2)}


def _read_gaussian(means: Array, covariances: Array) -> tuple[Array, Array]:
    return means, np.linalg.cholesky(covariances)


def _name_gamma(locations: Array, scales: Array) -> dict[str, Array]:
    means, shapes = np.exp(locations), scales[..., 0, 0] ** -2
    return {"means": means, "shapes": shapes, "rates": shapes / means[..., 0]}


def _read_gamma(shapes: Array, rates: Array) -> tuple[Array, Array]:
    return np.log(shapes / rates)[..., None], shapes[..., None, None] ** -0.5


def _name_lognormal(locations: Array, scales: Array) -> dict[str, Array]:
    with np.errstate(over="ignore"):
        means = np.exp(locations + scales[..., 0] ** 2 / 2)
    return {"means": means, "log_means": locations[..., 0], "log_sds": scales[..., 0, 0]}


def _read_lognormal(log_means: Array, log_sds: Array) -> tuple[Array, Array]:
    return log_means[..., None], log_sds[..., None, None]


FAMILIES = {
    family.name: family
    for family in (
        Family(
            name="gaussian",
            title="Gaussian",
            positive=False,
            parameters=("means", "covariances"),
            signed=("means", "covariances"),
            to_named=_name_gaussian,
            from_named=_read_gaussian,
        ),
        Family(
            name="gamma",
            title="Gamma",
            positive=True,
            parameters=("shapes", "rates"),
            signed=(),
            to_named=_name_gamma,
            from_named=_read_gamma,
        ),
        Family(
            name="lognormal",
            title="lognormal",
            positive=True,
            parameters=("log_means", "log_sds"),
            signed=("log_means",),
            to_named=_name_lognormal,
            from_named=_read_lognormal,
        ),
    )
}


def family_named(name: str) -> Family:
    """Look a family up, or list the choices."""
    if not isinstance(name, str) or name.lower() not in FAMILIES:
        raise InputError(f"Unknown family {name!r}; choose from {', '.join(FAMILIES)}.")
    return FAMILIES[name.lower()]
