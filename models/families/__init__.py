"""NumPyro's code for each family."""

from typing import Any, Protocol

from mixcheck.core.arrays import AnyArray
from mixcheck.core.layout import Coordinates
from mixcheck.models.families import exponential, gamma, gaussian, lognormal, student_t, weibull


class FamilyModule(Protocol):
    """What a family's file offers. `named` holds its parameters under their users' names."""

    COSTLY_TAILS: bool

    def distribution(self, named: dict[str, AnyArray]) -> Any:
        """The K components as a NumPyro distribution. This defines the model."""

    def log_tail(self, named: dict[str, AnyArray], x: AnyArray) -> tuple[AnyArray, Any]:
        """At values (B,): the log of one tail (K, B), and whether that is the upper one."""

    def constants(self, parts: Coordinates, seen: AnyArray) -> Any:
        """What `log_density` needs of the parameters.

        Where cells are missing, `seen` (patterns, d) marks the columns, and it is for each pattern.
        """

    def log_density(self, constants: Any, y: AnyArray) -> AnyArray:
        """A faster form of the density for the samplers, of working rows (d, B), as (K, B)."""


BY_FAMILY: dict[str, FamilyModule] = {
    "gaussian": gaussian,
    "gamma": gamma,
    "lognormal": lognormal,
    "weibull": weibull,
    "exponential": exponential,
    "student_t": student_t,
}
