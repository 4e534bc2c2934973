"""The declaration of each family: its support, and its parameters' names, links and axes.

Both sides of the cross-check read it, so it holds no density. A positive family is a
distribution of log x, with a location and a scale like any other.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, SupportsIndex

import numpy as np
from scipy import special

from mixcheck.core.arrays import AnyArray, Array
from mixcheck.core.mixture import SHARE_AXES, Mixture
from mixcheck.core.options import one_of

Role = Literal["location", "scale", "skew", "extra"]
MOST_DEGREES_OF_FREEDOM = 1e6  # a t with this many is as light as a Gaussian


@dataclass(frozen=True)
class Parameter:
    """A parameter as users name it, as a function of a component's value in one role.

    With the link "log", its log is `power` times one of: the location plus `shear` times the log
    scale, the log scale, or the log extra. With "matrix" it is a scale times its transpose, or for
    a negative `power` the inverse of that.
    """

    name: str
    role: Role
    link: Literal["identity", "log", "matrix"]
    power: float = 1
    shear: float = 0

    @property
    def singular(self) -> str:
        return self.name.removesuffix("s").replace("_", " ")


@dataclass(frozen=True)
class Extra:
    """A further parameter of each component, which governs its tails or its skew."""

    start: float
    lowest: float
    highest: float
    gaussian: float  # the value at which the family becomes the Gaussian, or the lognormal


@dataclass(frozen=True)
class Family:
    name: str
    title: str
    parameters: tuple[Parameter, ...]
    positive: bool = False
    multivariate: bool = False  # it takes several columns, and a covariance type
    aliases: tuple[Parameter, ...] = ()  # other names under which parameters are read
    extra: Extra | None = None
    skew: Extra | None = None
    mean: Callable[..., Array] | None = field(default=None, compare=False, repr=False)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """By name, where it has a `mean`, which pickle cannot hold."""
        return (family_named, (self.name,)) if self.mean else super().__reduce_ex__(protocol)

    @property
    def bounded(self) -> dict[Role, Extra]:
        """The roles that it has after the location and the scale, in their order."""
        roles: dict[Role, Extra | None] = {"skew": self.skew, "extra": self.extra}
        return {role: each for role, each in roles.items() if each}

    def parameter(self, role: Role) -> Parameter | None:
        return next((each for each in self.parameters if each.role == role), None)

    def axes(self, name: str) -> tuple[str, ...]:
        """The axes of one of the arrays of `named`, after any batch axes."""
        own = next((each for each in self.parameters if each.name == name), None)
        if own and own.link == "matrix":
            return "component", "feature", "other_feature"
        if name == "means" or (own and own.role == "location" and self.multivariate):
            return "component", "feature"
        return SHARE_AXES.get(name, ("component",))

    def values(self, mixture: Mixture) -> dict[str, AnyArray]:
        """The family's own parameters, for NumPy or JAX arrays."""
        return {each.name: self.value(each, mixture) for each in self.parameters}

    def named(self, mixture: Mixture) -> dict[str, Array]:
        """All that users see of a mixture: weights, means and the family's own parameters."""
        values = self.values(mixture)
        with np.errstate(over="ignore"):
            means = {} if self.mean is None else {"means": self.mean(**values)}
        shares = {name: getattr(mixture, name) for name in SHARE_AXES}
        shares = {name: np.asarray(value) for name, value in shares.items() if value is not None}
        return {"weights": mixture.weights, **means, **values, **shares}

    def centres(self, mixture: Mixture) -> Array:
        """(..., K): what components are numbered by. It is the mean, if there always is one."""
        if self.positive and self.mean is not None:
            return self.named(mixture)["means"][..., 0]
        return mixture.locations[..., 0]

    def value(self, parameter: Parameter, mixture: Mixture) -> AnyArray:
        xp, scale = mixture.scales.__array_namespace__(), mixture.scales[..., 0, 0]
        if parameter.link == "matrix":
            return mixture.scales @ mixture.scales.swapaxes(-1, -2)
        if parameter.role != "location":
            own = scale if parameter.role == "scale" else getattr(mixture, f"{parameter.role}s")
            return own**parameter.power
        location = mixture.locations if self.multivariate else mixture.locations[..., 0]
        if parameter.link == "identity":
            return location
        return xp.exp(parameter.power * (location + parameter.shear * xp.log(scale)))


_LOCATIONS = Parameter("locations", "location", "identity")
_SCALES = Parameter("scales", "scale", "log")
_LOG_MEAN = Parameter("means", "location", "log")
_DFS = Parameter("dfs", "extra", "log", power=-1)
_TAILS = Extra(0.1, 1 / MOST_DEGREES_OF_FREEDOM, 4, gaussian=1 / MOST_DEGREES_OF_FREEDOM)

GAUSSIAN = Family(
    "gaussian",
    "Gaussian",
    (Parameter("means", "location", "identity"), Parameter("covariances", "scale", "matrix")),
    multivariate=True,
    aliases=(Parameter("sds", "scale", "log"), Parameter("precisions", "scale", "matrix", -1)),
    mean=lambda means, covariances: means,
)
# Its location is the log mean, and its scale the coefficient of variation.
GAMMA = Family(
    "gamma",
    "Gamma",
    (Parameter("shapes", "scale", "log", -2), Parameter("rates", "location", "log", -1, shear=2)),
    positive=True,
    aliases=(Parameter("scales", "location", "log", shear=2), _LOG_MEAN),
    mean=lambda shapes, rates: (shapes / rates)[..., None],
)
LOGNORMAL = Family(
    "lognormal",
    "lognormal",
    (Parameter("log_means", "location", "identity"), Parameter("log_sds", "scale", "log")),
    positive=True,
    mean=lambda log_means, log_sds: np.exp(log_means + log_sds**2 / 2)[..., None],
)
WEIBULL = Family(
    "weibull",
    "Weibull",
    (Parameter("shapes", "scale", "log", -1), Parameter("scales", "location", "log")),
    positive=True,
    mean=lambda shapes, scales: (scales * special.gamma(1 + 1 / shapes))[..., None],
)
# It names no scale, which is therefore held at one.
EXPONENTIAL = Family(
    "exponential",
    "exponential",
    (Parameter("rates", "location", "log", -1),),
    positive=True,
    aliases=(Parameter("scales", "location", "log"), _LOG_MEAN),
    mean=lambda rates: 1 / rates[..., None],
)
STUDENT_T = Family(
    "student_t",
    "Student's t",
    (_LOCATIONS, Parameter("scatter_matrices", "scale", "matrix"), _DFS),
    multivariate=True,
    aliases=(_SCALES,),
    extra=_TAILS,
    mean=lambda locations, scatter_matrices, dfs: np.where(dfs[..., None] > 1, locations, np.nan),
)
FAMILIES = {f.name: f for f in (GAUSSIAN, GAMMA, LOGNORMAL, WEIBULL, EXPONENTIAL, STUDENT_T)}

# A shape that only EM fits, on x and on log x, to see whether an answer depends on the family.
_SKEWS, _TAIL_WEIGHTS = (
    Parameter("skews", "skew", "identity"),
    Parameter("tails", "extra", "identity"),
)
RIVAL_SHAPES = {
    name: Family(
        name,
        title,
        (_LOCATIONS, _SCALES, _SKEWS, _TAIL_WEIGHTS),
        positive=name.startswith("log"),
        extra=Extra(1, 0.04, 9, gaussian=1),
        skew=Extra(0, -0.99, 0.99, gaussian=0),
    )
    for name, title in (("sinh_arcsinh", "sinh-arcsinh"), ("log_sinh_arcsinh", "log sinh-arcsinh"))
}


def family_named(name: str) -> Family:
    """Look a family up, or list the choices."""
    return FAMILIES[one_of("family", name, FAMILIES)]
