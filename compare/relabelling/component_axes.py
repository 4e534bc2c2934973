"""Which axes of a variable, in draws made elsewhere, run over the components."""

import re
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy.stats import rankdata

from mixcheck.core.arrays import Array, evenly
from mixcheck.core.errors import InputError
from mixcheck.core.mixture import permute_components

_NOTICEABLE = 0.1  # of a variance, or a shift of about a third of a posterior sd
_MOST_ELEMENTS = 64
_BY_LABELS = 0.25  # of a variance; chance gives one over the number of draws for each order


class _Effect(NamedTuple):
    """What permuting does to a variable, summed over the components."""

    scatter: float  # the change in log variance over the draws
    shift: float  # the squared change in the mean, over the variance


@dataclass(frozen=True)
class AxisFinder:
    """An axis may have length K by chance, as two regression coefficients do when K is 2.

    Where relabelling gathers the mixture's parameters, it gathers whatever follows the labels and
    scatters whatever does not.
    """

    dimensions: set[Hashable]  # known to run over the components
    others: set[Hashable]  # known not to
    switched: bool  # relabelling gathers the mixture's parameters

    def axes(self, name: str, variable: xr.DataArray, orders: Array, told: bool) -> tuple[int, ...]:
        """`told` says that the user named it as having a component axis."""
        dims, k = variable.dims, orders.shape[-1]
        fitting = [a for a in range(2, len(dims)) if variable.shape[a] == k]
        known = tuple(axis for axis in fitting if dims[axis] in self.dimensions)
        open_ = [a for a in fitting if a not in known and (told or dims[a] not in self.others)]
        suspects = [axis for axis in open_ if self._may_be_components(str(dims[axis]))]
        candidates = open_ if known or told else suspects
        if told and not fitting:
            raise InputError(f"{name!r} has no axis of {k} components after chain and draw.")
        if not candidates or k == 1:
            return known
        values = _thinned(variable.to_numpy(), fitting)
        places = {a: fitting.index(a) + 2 for a in fitting}
        fewest = 1 if told and not known else 0
        options = [
            known + more
            for size in range(fewest, len(candidates) + 1)
            for more in combinations(candidates, size)
        ]

        def cost(axes: tuple[int, ...]) -> float:
            scatter = _effect(values, [places[axis] for axis in axes], orders).scatter
            return scatter + _NOTICEABLE * len(axes)

        best = min(options, key=cost)
        settled = permuted(values, [places[axis] for axis in best], orders)
        harmless = []
        for axis in (axis for axis in suspects if axis not in best):
            effect = _effect(settled, [places[axis]], orders)
            if effect.scatter < _NOTICEABLE and effect.shift < _NOTICEABLE:
                harmless.append(axis)
            elif not (self.switched and effect.scatter > _NOTICEABLE):
                raise _undecided(name, len(fitting))
        return best or tuple(harmless[:1])

    def _may_be_components(self, dimension: str) -> bool:
        """It has no name of its own, or one such as k_bis beside k."""
        twin = any(
            re.fullmatch(rf"{re.escape(str(d))}(_.*|\d+)", dimension) for d in self.dimensions
        )
        return twin or re.search(r"_dim_\d+$", dimension) is not None


def gathers(arrays: Collection[Array], orders: Array) -> bool:
    """Whether relabelling narrows some of these (chain, draw, K, ...), and widens none."""
    scatters = [_effect(_thinned(values, [2]), [2], orders).scatter for values in arrays]
    return min(scatters) < -_NOTICEABLE and max(scatters) < _NOTICEABLE


def permuted(values: Array, axes: Collection[int], orders: Array) -> Array:
    """Values (chain, draw, ...) with each draw's order applied along each of the axes."""
    for axis in axes:
        values = np.moveaxis(permute_components(np.moveaxis(values, axis, 2), orders), 2, axis)
    return values


def depends_on_labels(values: Array, orders: Array) -> bool:
    """Whether a draw's order of components tells much about a variable's value."""
    orders = orders.reshape(-1, orders.shape[-1])
    _, codes, sizes = np.unique(orders, axis=0, return_inverse=True, return_counts=True)
    if len(sizes) == 1:
        return False
    ranks = rankdata(_thinned(values, []).reshape(len(orders), -1), axis=0)
    ranks -= ranks.mean(axis=0)
    sums = np.zeros((len(sizes), ranks.shape[1]))
    np.add.at(sums, codes.ravel(), ranks)
    explained = (sums**2 / sizes[:, None]).sum(axis=0) / (np.square(ranks).sum(axis=0) + 1)
    return bool((explained > _BY_LABELS + len(sizes) / len(orders)).any())


def _undecided(name: str, n_fitting: int) -> InputError:
    if n_fitting > 1:
        return InputError(
            f"The draws do not show which axes of {name!r} run over the components. Count them "
            f"from 0 after chain and draw, as in also={{{name!r}: (0, 1)}}; or pass leave={name!r} "
            f"or --leave {name}."
        )
    return InputError(
        f"The draws do not show whether {name!r} has one value for each component. If it has, pass "
        f"also={name!r} or --also {name}; if not, leave={name!r} or --leave {name}."
    )


def _thinned(values: Array, axes: list[int]) -> Array:
    """(chain, draw, the axes, a few of the other elements)."""
    values = np.moveaxis(values, axes, range(2, 2 + len(axes)))
    values = values.reshape(*values.shape[: 2 + len(axes)], -1)
    return values[..., evenly(values.shape[-1], _MOST_ELEMENTS)].astype(float)


def _effect(values: Array, axes: list[int], orders: Array) -> _Effect:
    if not axes or (values == values[0, 0]).all():  # a constant stays with its component
        return _Effect(0, 0)
    # Ranks have no units and no tails. The 1 keeps the variance of tied ranks above zero.
    before = rankdata(values.reshape(-1, values.shape[-1]), axis=0).reshape(values.shape)
    after, draws = permuted(before, axes, orders), (0, 1)
    old, new = before.var(axis=draws) + 1, after.var(axis=draws) + 1
    moved = (after.mean(axis=draws) - before.mean(axis=draws)) ** 2
    # Ranks miss a few draws that are thrown far, which the plain variance shows.
    with np.errstate(all="ignore"):
        plain = permuted(values, axes, orders).var(axis=draws).sum() / values.var(axis=draws).sum()
        scatter = max(np.log(new / old).sum(axis=0).mean(), np.log(plain), key=abs)
    return _Effect(scatter, (moved / old).sum(axis=0).mean())
