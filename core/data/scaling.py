"""The map between the user's units and the working units, in which no constant has a unit."""

from dataclasses import dataclass

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.mixture import Mixture


@dataclass(frozen=True)
class Scaling:
    """y = (x - center) / spread for each column, with log x in place of x if `logarithmic`."""

    logarithmic: bool
    center: Array  # (d,)
    spread: Array  # (d,)

    def to_working(self, x: Array) -> Array:
        """Rows (..., d) in working units."""
        y = (np.log(x) if self.logarithmic else x) - self.center
        y /= self.spread
        return y

    def column_to_working(self, x: Array, column: int = 0) -> Array:
        """Values of one column in working units; -inf below the support of positive data."""
        with np.errstate(divide="ignore"):
            y = np.log(np.maximum(x, 0)) if self.logarithmic else x
        return (y - self.center[column]) / self.spread[column]

    def to_user(self, y: Array) -> Array:
        """The inverse of `to_working`."""
        x = y * self.spread + self.center
        return np.exp(x) if self.logarithmic else x

    def log_jacobian(self, y: Array) -> Array:
        """What turns a log density at working rows (n, d) into one in the user's units."""
        constant = -np.log(self.spread).sum()
        if self.logarithmic:
            return constant - (y * self.spread + self.center).sum(axis=-1)
        return np.full(y.shape[:-1], constant)

    def standardize(self, mixture: Mixture) -> Mixture:
        """A mixture in the user's units, in working units."""
        locations = (mixture.locations - self.center) / self.spread
        return Mixture(mixture.weights, locations, mixture.scales / self.spread[:, None])

    def restore(self, mixture: Mixture) -> Mixture:
        """The inverse of `standardize`."""
        locations = mixture.locations * self.spread + self.center
        return Mixture(mixture.weights, locations, mixture.scales * self.spread[:, None])
