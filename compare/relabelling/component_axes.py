"""Which axes of a variable, in draws made elsewhere, are known to run over the components."""

import re
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import xarray as xr
from scipy.stats import rankdata

from mixcheck.core.arrays import Array, evenly
from mixcheck.core.errors import InputError
from mixcheck.core.mixture import permute_components

_MOST_ELEMENTS = 64
_BY_LABELS = 0.25  # of a variance; chance gives one over the number of draws for each order
_FEWEST_STEPS = 20  # chance puts this many in one direction less than once in 10¹⁸ times


@dataclass(frozen=True)
class AxisFinder:
    """An axis may have length K by chance, as two regression coefficients do when K is 2."""

    dimensions: set[Hashable]  # known to run over the components
    others: set[Hashable]  # known not to
    parameters: Array  # (chain, draw, K, all that is known of a component)
    few: tuple[slice, slice]  # the chains and draws that those are

    def unknown(self, variable: xr.DataArray) -> list[int]:
        """The axes of length K that may or may not run over the components."""
        return [
            axis
            for axis, dimension in enumerate(variable.dims[2:], 2)
            if variable.shape[axis] == self.parameters.shape[2]
            and dimension not in self.dimensions | self.others
        ]

    def unnamed(self, variable: xr.DataArray) -> list[int]:
        """Those of them without a name of their own, or with one such as k_bis beside k."""
        twins = (rf"^{re.escape(str(each))}(_.*|\d+)$" for each in self.dimensions)
        pattern = "|".join([r"dim_\d+$", *twins])
        return [a for a in self.unknown(variable) if re.search(pattern, str(variable.dims[a]))]

    def axes(self, name: str, variable: xr.DataArray, orders: Array, told: bool) -> tuple[int, ...]:
        """Empty if only a guess remains. `told` says that the user gave it a component axis."""
        known = tuple(a for a, each in enumerate(variable.dims) if each in self.dimensions)
        unknown, values = self.unknown(variable), variable.to_numpy()
        if not known and not told:
            return tuple(a for a in self.unnamed(variable) if self._is_derived(values, a))[:1]
        options = [
            known + more
            for size in range(0 if known else 1, len(unknown) + 1)
            for more in combinations(unknown, size)
        ]
        if not options:
            raise InputError(f"{name!r} has no axis of {orders.shape[2]} components.")
        if len(options) == 1 or not renumbers(orders):
            return options[0]
        sound = [a for a in options if not depends_on_labels(permuted(values, a, orders), orders)]
        if len(sound) == 1:
            return sound[0]
        if told:
            raise InputError(
                f"The draws do not show which axes of {name!r} run over the components. Count "
                f"them from 0 after chain and draw, as in also={{{name!r}: (0, 1)}}."
            )
        return () if self.unnamed(variable) else known

    def _is_derived(self, values: Array, axis: int) -> bool:
        """Whether each element rises or falls with one parameter exactly, as log weights do."""
        values = values[self.few]
        if values.shape[:2] != self.parameters.shape[:2] or not values.size:
            return False
        parameters = self.parameters.reshape(-1, self.parameters.shape[-1])
        elements = np.moveaxis(values, axis, 2).reshape(len(parameters), -1)
        varying = elements[:, (elements != elements[0]).any(axis=0)].T.astype(float)
        orders = parameters.argsort(axis=0)

        def follows(element: Array) -> bool:  # a few steps may go astray by rounding
            steps = np.nan_to_num(np.sign(np.diff(element[orders], axis=0)))
            return bool(np.abs(steps.sum(axis=0)).max() >= max(0.9 * len(steps), _FEWEST_STEPS))

        with np.errstate(invalid="ignore"):
            return len(varying) > 0 and all(map(follows, varying[evenly(len(varying), 16)]))


def renumbers(orders: Array) -> bool:
    return bool((orders != np.arange(orders.shape[-1])).any())


def permuted(values: Array, axes: Collection[int], orders: Array) -> Array:
    """Values (chain, draw, ...) with each draw's order applied along each of the axes."""
    for axis in axes:
        values = np.moveaxis(permute_components(np.moveaxis(values, axis, 2), orders), 2, axis)
    return values


def depends_on_labels(values: Array, orders: Array) -> bool:
    """Whether a draw's order of components tells much about a variable's value."""
    orders = orders.reshape(-1, orders.shape[-1])
    _, codes, sizes = np.unique(orders, axis=0, return_inverse=True, return_counts=True)
    if len(sizes) == 1 or not values.size:
        return False
    values = values.reshape(len(orders), -1)
    ranks = rankdata(values[:, evenly(values.shape[1], _MOST_ELEMENTS)], axis=0)
    ranks -= ranks.mean(axis=0)
    sums = np.zeros((len(sizes), ranks.shape[1]))
    np.add.at(sums, codes.ravel(), ranks)
    explained = (sums**2 / sizes[:, None]).sum(axis=0) / (np.square(ranks).sum(axis=0) + 1)
    return bool((explained > _BY_LABELS + len(sizes) / len(orders)).any())
