"""Which variables of draws made elsewhere have a component axis, and where."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy.stats import rankdata

from mixcheck.core.arrays import Array
from mixcheck.core.errors import InputError
from mixcheck.core.mixture import permute_components

_NOTICEABLE = 0.1  # of a variance, or a shift of about a third of a posterior sd
_MOST_ELEMENTS = 64


class _Effect(NamedTuple):
    """What permuting an axis does to a variable, summed over the components."""

    scatter: float  # the change in log variance over the draws
    shift: float  # the squared change in the mean, over the variance


def component_axes(
    posterior: xr.Dataset,
    sources: Mapping[str, str],
    orders: Array,
    also: Collection[str],
    leave: Collection[str],
    shared: Collection[str | None],
) -> dict[str, int]:
    """The component axis of each variable that has one.

    `shared` names parameters that all components have in common, such as a tied covariance.
    """
    dimension, wanted = posterior[sources["weights"]].dims[-1], {*sources.values(), *also}
    if both := sorted(wanted.intersection(leave)):
        raise InputError(f"{both[0]!r} belongs to the components, so it cannot be left as it is.")
    axes, unnamed = {}, {}
    for name in [str(name) for name in posterior if name not in leave]:
        dims, shape = posterior[name].dims, posterior[name].shape
        fitting = [axis for axis in range(2, len(dims)) if shape[axis] == orders.shape[-1]]
        if dimension in dims:
            axes[name] = dims.index(dimension)
        elif name not in wanted:
            unnamed[name] = [axis for axis in fitting if dims[axis] == f"{name}_dim_{axis - 2}"]
        elif fitting and name not in shared:
            axes[name] = fitting[0]
        elif name in also:
            raise InputError(
                f"{name!r} has no axis of {orders.shape[-1]} components after chain and draw."
            )
    if not any(unnamed.values()):
        return axes
    scatters = [
        _effect(posterior[name], axes[name], orders).scatter
        for name in sources.values()
        if name in axes
    ]
    switched = min(scatters) < -_NOTICEABLE and max(scatters) < _NOTICEABLE
    for name, candidates in unnamed.items():
        for axis in candidates:
            if _follows_labels(name, _effect(posterior[name], axis, orders), switched):
                axes[name] = axis
                break
    return {str(name): axes[str(name)] for name in posterior if name in axes}


def _follows_labels(name: str, effect: _Effect, switched: bool) -> bool:
    """An axis may have length K by chance, as two regression coefficients do when K is 2.

    Where relabelling gathers the mixture's parameters, it gathers whatever follows the labels and
    scatters whatever does not.
    """
    harmless = effect.scatter < _NOTICEABLE and effect.shift < _NOTICEABLE
    if effect.scatter < -_NOTICEABLE or harmless:
        return True
    if switched and effect.scatter > _NOTICEABLE:
        return False
    raise InputError(
        f"The draws do not show whether {name!r} has one value for each component. If it has, pass "
        f"also={name!r} or --also {name}; if not, leave={name!r} or --leave {name}."
    )


def _effect(variable: xr.DataArray, axis: int, orders: Array) -> _Effect:
    orders = orders.reshape(-1, orders.shape[-1])
    values = np.moveaxis(variable.to_numpy(), axis, 2).reshape(*orders.shape, -1)
    values = values[..., :: -(-values.shape[-1] // _MOST_ELEMENTS)]
    if (values == values[0]).all():  # a constant, such as a prior's, stays with its component
        return _Effect(0, 0)
    # Ranks have no units and no tails. The 1 keeps the variance of tied ranks above zero.
    before = rankdata(values.reshape(orders.size, -1), axis=0).reshape(values.shape)
    after = permute_components(before, orders)
    old, new = before.var(axis=0) + 1, after.var(axis=0) + 1
    moved = (after.mean(axis=0) - before.mean(axis=0)) ** 2
    # Ranks miss a few draws that are thrown far, which the plain variance shows.
    with np.errstate(all="ignore"):
        plain = permute_components(values, orders).var(axis=0).sum() / values.var(axis=0).sum()
        scatter = max(np.log(new / old).sum(axis=0).mean(), np.log(plain), key=abs)
    return _Effect(scatter, (moved / old).sum(axis=0).mean())
