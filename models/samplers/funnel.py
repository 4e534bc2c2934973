"""A change of variables that straightens the funnel between a component's scale and its location.

A wider component has a less certain location and less certain slopes. With known labels these are
Gaussian once they are measured in units of the scale (Bartlett's decomposition), so a Laplace
approximation in those units stays close to the posterior even with hundreds of parameters.
"""

from dataclasses import dataclass

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.layout import HELD, Layout, invert_triangles


@dataclass(frozen=True)
class Funnel:
    """It leaves `mode` in place, and to first order everything near it."""

    layout: Layout
    mode: Array

    @property
    def jacobian_slope(self) -> Array:
        """(P,): the log Jacobian of `bend` is this times the distance from the mode."""
        layout, d = self.layout, self.layout.n_columns
        stretched = np.zeros(layout.slots.shape)
        n_slopes = np.bincount(layout.pairs[0], minlength=d)
        stretched[:, d : 2 * d] = n_slopes * layout.uses[:, d : 2 * d] + self._own_location[:, None]
        return np.append(np.zeros(layout.n_shares), layout.sum_slots(stretched.ravel()))

    def bend(self, straight: Array) -> Array:
        """Vectors (S, P) of the layout."""
        return self._stretched(straight, 1)

    def straighten(self, vectors: Array) -> Array:
        return self._stretched(vectors, -1)

    @property
    def _own_location(self) -> Array:
        return self.layout.uses[:, 0] == 1

    def _stretched(self, vectors: Array, direction: int) -> Array:
        layout, d, (rows, _) = self.layout, self.layout.n_columns, self.layout.pairs
        at_mode, given, found = layout.split(self.mode), layout.split(vectors), vectors.copy()
        ratios = np.exp(direction * np.clip(given.log_scales - at_mode.log_scales, -300, 300))
        slopes = layout.slots[:, 2 * d : 2 * d + len(rows)]
        free, away = slopes != HELD, vectors - self.mode
        found[:, slopes[free]] = (
            self.mode[slopes[free]] + (away[:, slopes] * ratios[..., rows])[:, free]
        )
        moved, own = away[:, layout.slots[:, :d]], self._own_location
        if layout.correlated:
            before, after = at_mode.triangles, layout.split(found).triangles
            if direction < 0:
                before, after = given.triangles, at_mode.triangles
            residuals = ratios[..., None] * (before @ moved[..., None])
            moved = (invert_triangles(after) @ residuals)[..., 0]
        else:
            moved = moved * ratios
        found[:, layout.slots[own, :d]] = self.mode[layout.slots[own, :d]] + moved[:, own]
        return found
