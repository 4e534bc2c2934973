"""A truncated mixture as it shows among the rows that are recorded.

Those follow the average, over the data's own windows, of the mixture within each window.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.data.observations import WINDOW
from mixcheck.core.data.source import Source
from mixcheck.core.data.stand_ins import thinned
from mixcheck.core.data.strata import Stratum
from mixcheck.em.distribution import Distribution

_MOST_WINDOWS = 400


def windows_of(source: Source) -> Stratum:
    """The group and the two limits of each window, with its rows. Of many, an even sample."""
    rows = source.local
    table = np.column_stack([rows.groups, *map(rows.column, WINDOW)])
    windows = Stratum(
        table, rows.counts * source.group_factors[rows.groups % len(source.group_factors)]
    ).merged()
    return thinned(windows, _MOST_WINDOWS, np.random.default_rng(0))


@dataclass(frozen=True)
class Recorded:
    """It answers as a `Distribution` does, for the whole mixture or for one `component`."""

    fit: Distribution
    windows: Stratum
    component: int | None = None

    @property
    def weights(self) -> Array:
        """(..., K): the components' shares of the recorded rows that any point mass leaves."""
        rows = (self._factors * self._inside).sum(axis=-1)[
            ..., : self.fit.mixture.weights.shape[-1]
        ]
        return rows / rows.sum(axis=-1, keepdims=True)

    def sf(self, x: Array) -> Array:
        _, below, above = self.windows.values.T[..., None]
        is_above, holds = x[..., None, :] < below, x[..., None, :] < above
        holds = (holds & ~is_above).astype(float)
        whole = (self._factors * self._inside) @ is_above
        parts = (self._factors @ holds) * self._tails(x) - (self._factors * self._ends[1]) @ holds
        return np.clip((whole + parts).sum(axis=-2), 0, 1)

    def cdf(self, x: Array) -> Array:
        return 1 - self.sf(x)

    def log_density(self, x: Array) -> Array:
        (_, below, above), own = self.windows.values.T[..., None], self.fit.mixture.continuous()
        each = replace(self.fit, mixture=own._replace(weights=np.ones_like(own.weights)))
        densities = each.weighted_densities(x[:, 0])
        factors = self._factors[..., : densities.shape[-2], :] @ ((below <= x.T) & (above >= x.T))
        return np.log((densities * factors).sum(axis=-2))

    def ppf(self, probability: Array) -> Array:
        """Sought along the working value's inverse sinh, so that one bracket suits any units."""
        from scipy.optimize import elementwise

        scaling = self.fit.scaling
        points = np.zeros((*self.fit.mixture.weights.shape[:-1], len(probability)))

        def values(t: Array) -> Array:
            return scaling.to_user(np.sinh(t)[..., None])[..., 0]

        def excess(t: Array, index: Array) -> Array:
            points.flat[index.astype(int)] = t
            return (self.cdf(values(points)) - probability).flat[index.astype(int)]

        end, index = (
            7.0 if scaling.logarithmic else 345.0,
            np.arange(points.size).reshape(points.shape),
        )
        roots = elementwise.find_root(
            excess, (-end, end), args=(index,), tolerances={"xatol": 1e-13}
        )
        # Without a change of sign, the quantile lies in a point mass at that end.
        return values(np.where(roots.success, roots.x, -np.inf * np.sign(roots.f_bracket[0])))

    def _tails(self, x: Array) -> Array:
        """(..., labels, n): the share above, or less that below where that keeps more digits."""
        return np.where(self._is_upper, 1, -1) * self.fit.label_tails(self._is_upper, x)

    @cached_property
    def _is_upper(self) -> Array:
        return self.fit.label_tails(True, self.windows.values[:, 2].max(keepdims=True)) < 0.5

    @cached_property
    def _ends(self) -> tuple[Array, Array]:
        _, below, above = self.windows.values.T
        return self._tails(np.nextafter(below, -np.inf)), self._tails(above)

    @cached_property
    def _inside(self) -> Array:
        """(..., labels, windows): each label's chance of a value in each."""
        return self._ends[0] - self._ends[1]

    @cached_property
    def _factors(self) -> Array:
        """What turns such a chance into a share of the recorded rows that are asked about."""
        mixture, groups = self.fit.mixture, self.windows.values[:, 0].astype(int)
        shares = np.stack([mixture.in_group(g).shares for g in range(groups.max() + 1)], axis=-1)
        shares = shares[..., groups]
        seen = np.maximum((shares * self._inside).sum(axis=-2, keepdims=True), 1e-280)
        factors = shares / seen * (self.windows.counts / self.windows.n)
        if self.component is not None:
            factors = factors * (np.arange(factors.shape[-2]) == self.component)[:, None]
        return factors / (factors * self._inside).sum(axis=(-2, -1), keepdims=True)
