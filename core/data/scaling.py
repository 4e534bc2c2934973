"""The map between the user's units and the working units, in which no constant has a unit."""

from dataclasses import dataclass, replace

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.mixture import Mixture
from mixcheck.core.model import Model, Structure


@dataclass(frozen=True)
class Scaling:
    """y = (x - center) / spread for each column, with log x in place of x if `logarithmic`.

    Rows at a point mass have no y, and keep only their label.
    """

    logarithmic: bool
    center: Array  # (d,)
    spread: Array  # (d,)
    point_mass: str | None = None

    @classmethod
    def none(cls, model: Model, n_columns: int = 1) -> "Scaling":
        """For a mixture that is in the user's units already."""
        return cls(model.family.positive, np.zeros(n_columns), np.ones(n_columns), model.point_mass)

    @property
    def atoms(self) -> tuple[float, ...]:
        """Where any point mass lies, so that `np.isin(x, atoms)` marks the values without a y."""
        return Structure(point_mass=self.point_mass).atoms

    def holds_atom(self, lower: Array, upper: Array, closed: Array) -> Array:
        """Which of the intervals (lower, upper], or [lower, upper] where `closed`, hold an atom."""
        atoms = np.array(self.atoms)[:, None]
        return np.any(((lower < atoms) | (closed & (lower == atoms))) & (atoms <= upper), axis=0)

    def continuous(self) -> "Scaling":
        """For the components alone."""
        return replace(self, point_mass=None)

    def column(self, index: int) -> "Scaling":
        return replace(self, center=self.center[[index]], spread=self.spread[[index]])

    def to_working(self, x: Array) -> Array:
        """Rows (..., d) in working units; -inf below the support of positive data."""
        with np.errstate(divide="ignore"):
            y = (np.log(np.maximum(x, 0)) if self.logarithmic else x) - self.center
        y /= self.spread
        return y

    def to_user(self, y: Array) -> Array:
        """The inverse of `to_working`."""
        x = y * self.spread + self.center
        with np.errstate(over="ignore"):
            return np.exp(x) if self.logarithmic else x

    def log_jacobian(self, y: Array, missing: tuple[int, ...] = ()) -> Array:
        """What turns a log density at exact working rows (n, d) into one in the user's units."""
        constant = -np.delete(np.log(self.spread), missing).sum()
        if self.logarithmic:
            return constant - (y * self.spread + self.center).sum(axis=-1)
        return np.broadcast_to(constant, y.shape[:-1])

    def standardize(self, mixture: Mixture) -> Mixture:
        """A mixture in the user's units, in working units."""
        locations = (mixture.locations - self.center) / self.spread
        return mixture._replace(locations=locations, scales=mixture.scales / self.spread[:, None])

    def restore(self, mixture: Mixture) -> Mixture:
        """The inverse of `standardize`."""
        locations = mixture.locations * self.spread + self.center
        return mixture._replace(locations=locations, scales=mixture.scales * self.spread[:, None])
