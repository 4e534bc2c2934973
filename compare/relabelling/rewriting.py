"""Apply each draw's order of components to every variable that is known to follow the labels."""

import re
from collections.abc import Collection, Hashable, Mapping, Sequence
from itertools import chain, combinations
from typing import Any, Literal, TypeAlias

import numpy as np
import xarray as xr

from mixcheck.compare.relabelling.draws import drawn_variables, require_variables
from mixcheck.compare.relabelling.reading import Sampled, is_unnamed
from mixcheck.core.arrays import Array, evenly, last_axis, mid_ranks
from mixcheck.core.data.observations import Observations
from mixcheck.core.errors import InputError
from mixcheck.core.mixture import permute_components
from mixcheck.em.distribution import Distribution

# Variables, or for each its component axes, counted from 0 after chain and draw.
Also: TypeAlias = str | Sequence[str] | Mapping[str, int | Sequence[int]]
Outcome: TypeAlias = Literal["permuted", "recoded", "shared", "untouched", "still_switched"]

# Groups whose draws are not the posterior's, or say nothing of a component.
_UNRELATED = re.compile("prior|warmup|sample_stats|log_likelihood|chains")
_FEW = 128  # draws, rows or elements, which show how a variable follows the labels
_BY_LABELS = 0.25  # of a variance; chance gives one over the number of draws for each order
_FEWEST_STEPS = 20  # chance puts this many in one direction less than once in 10¹⁸ times


def rewrite(
    sampled: Sampled,
    orders: Array,
    rows: Observations | None,
    also: Also,
    leave: str | Sequence[str],
) -> tuple[xr.DataTree, dict[str, Outcome]]:
    """The new tree, and what became of each variable. Outside the posterior it is "group/name"."""
    tree, outcomes = sampled.tree.copy(), {}
    if not isinstance(also, Mapping):
        also = dict.fromkeys([also] if isinstance(also, str) else also, ())
    told = {name: [int(axis) + 2 for axis in np.atleast_1d(axes)] for name, axes in also.items()}
    leave = [leave] if isinstance(leave, str) else leave
    variables = {
        name if group == "posterior" else f"{group}/{name}": (group, name, variable)
        for group, node in tree.children.items()
        for name, variable in drawn_variables(node).items()
        if variable.dtype.kind in "biuf" and variable.size and not _UNRELATED.search(group)
    }
    require_variables([*told, *leave], {*variables, *(n for _, n, _ in variables.values())})
    if both := [name for name in leave if name in chain(told, *sampled.sources.values())]:
        raise InputError(f"{both[0]!r} belongs to the components, so it cannot be left as it is.")
    for title, (group, name, variable) in variables.items():
        if title not in leave and name not in leave:
            axes = told.get(title, told.get(name))
            outcomes[title], values = _rewritten(title, variable, axes, sampled, orders, rows)
            if values is not None:
                tree[group][name] = variable.variable.copy(data=values)
    return tree, outcomes


def _rewritten(
    title: str,
    variable: xr.DataArray,
    told: list[int] | None,
    sampled: Sampled,
    orders: Array,
    rows: Observations | None,
) -> tuple[Outcome, Array | None]:
    """What becomes of one variable, and its new values if it has any.

    `told` is None unless `also` names it, and then has the axes that it gives, if any.
    """
    values, k = variable.to_numpy(), orders.shape[2]
    known, unnamed, named = _axes_of_length_k(variable, sampled.dimensions, k)
    firsts = _first_labels(values, k)
    may_follow = (known or unnamed or firsts) and renumbers(orders)
    if (places := _places(variable, sampled.tree["posterior"])) is None:
        return "still_switched" if may_follow else "untouched", None
    sampled, orders = sampled.take(places), orders[places]

    is_source = title in chain(*sampled.sources.values())
    varies = (values != values[0, 0]).any()  # a constant equals a fixed value only by chance
    if (is_source or varies) and (copy := _as_copy(values, sampled, orders)) is not None:
        return "permuted", copy
    if is_source:
        return ("permuted", _permuted(values, known, orders)) if known else ("shared", None)

    if told == [] and len(firsts) == 1 and not known:
        return "recoded", _recoded(values, firsts[0], orders)
    if told is not None:
        axes = told or _shown_axes(values, known, unnamed + named, orders)
        if not axes or any(axis < 2 or values.shape[axis : axis + 1] != (k,) for axis in axes):
            raise InputError(
                f"Say which axes of {title!r} run over the {k} components. After chain and draw it "
                f"has the shape {values.shape[2:]}; count from 0, as in also={{{title!r}: (0, 1)}}."
            )
    elif known:
        axes = _shown_axes(values, known, unnamed + named, orders) or ([] if unnamed else known)
    else:
        axes = [axis for axis in unnamed if _is_derived(values, axis, sampled)][:1]
    if axes:
        return "permuted", _permuted(values, axes, orders)

    for first in (each for each in firsts if _are_row_labels(values, each, sampled, rows)):
        recoded = _recoded(values, first, orders)
        if not _depends_on_labels(recoded, orders):  # a model may sort its own
            return "recoded", recoded
    is_switched = may_follow or _depends_on_labels(values, orders)
    return "still_switched" if is_switched else "untouched", None


def renumbers(orders: Array) -> bool:
    return bool((orders != np.arange(orders.shape[-1])).any())


def _places(variable: xr.DataArray, posterior: Any) -> Any:
    """Which of the posterior's draws it has, as predictions are often made for a few."""
    axes = ("chain", "draw")
    if variable.shape[:2] == tuple(posterior.sizes[axis] for axis in axes):
        return slice(None)
    if not set(axes) <= set(variable.indexes):
        return None
    found = [posterior[axis].to_index().get_indexer(variable.indexes[axis]) for axis in axes]
    return None if any((each < 0).any() for each in found) else np.ix_(*found)


def _depends_on_labels(values: Array, orders: Array) -> bool:
    """Whether a draw's order of components tells much about a variable's value."""
    orders = orders.reshape(-1, orders.shape[-1])
    _, codes, sizes = np.unique(orders, axis=0, return_inverse=True, return_counts=True)
    values = values.reshape(len(orders), -1)
    ranks = mid_ranks(values[:, evenly(values.shape[1], _FEW)])
    ranks -= ranks.mean(axis=0)
    sums = np.zeros((len(sizes), ranks.shape[1]))
    np.add.at(sums, codes.ravel(), ranks)
    explained = (sums**2 / sizes[:, None]).sum(axis=0) / (np.square(ranks).sum(axis=0) + 1)
    return bool((explained > _BY_LABELS + len(sizes) / len(orders)).any())


# Variables with a value for each component.


def _permuted(values: Array, axes: Collection[int], orders: Array) -> Array:
    """Values (chain, draw, ...) with each draw's order applied along each of the axes."""
    for axis in axes:
        values = np.moveaxis(permute_components(np.moveaxis(values, axis, 2), orders), 2, axis)
    return values


def _axes_of_length_k(
    variable: xr.DataArray, dimensions: Mapping[Hashable, bool], k: int
) -> tuple[list[int], list[int], list[int]]:
    """The components' axes; others without a name, or with one such as k_bis beside k; the rest.

    An axis may have length K by chance, as two regression coefficients do when K is 2.
    """
    twin = "|".join(rf"{re.escape(str(d))}(_.*|\d+)" for d in dimensions if dimensions[d])
    axes = {a: each for a, each in enumerate(variable.dims) if a > 1 and variable.shape[a] == k}
    unknown = [a for a in axes if axes[a] not in dimensions]
    unnamed = [a for a in unknown if is_unnamed(axes[a]) or re.fullmatch(twin, str(axes[a]))]
    named = [a for a in unknown if a not in unnamed]
    return [a for a in axes if dimensions.get(axes[a])], unnamed, named


def _shown_axes(values: Array, known: list[int], unknown: list[int], orders: Array) -> list[int]:
    """Of a variable that has component axes: the only ones that undo its switching, if any."""
    subsets = (more for size in range(len(unknown) + 1) for more in combinations(unknown, size))
    options = [[*known, *more] for more in subsets if known or more]
    if len(options) == 1 or not renumbers(orders):
        return next(iter(options), [])
    sound = [a for a in options if not _depends_on_labels(_permuted(values, a, orders), orders)]
    return sound[0] if len(sound) == 1 else []


def _is_derived(values: Array, axis: int, sampled: Sampled) -> bool:
    """Whether each element rises or falls with one parameter exactly, as log weights do."""
    few = slice(None), evenly(values.shape[1], _FEW // len(values) + 1)
    mixture, given = sampled.mixture.take(few), [each[few] for each in sampled.arrays.values()]
    correlation_factors = mixture.scales / mixture.sds[..., None]
    known = [*given, mixture.locations, mixture.sds, mixture.scales, correlation_factors]
    parameters = last_axis(known, mixture.weights.shape).reshape(mixture.weights.size, -1)
    elements = np.moveaxis(values[few], axis, 2).reshape(len(parameters), -1)
    varying = elements[:, (elements != elements[0]).any(axis=0)].T.astype(float)
    orders = parameters.argsort(axis=0)

    def follows(element: Array) -> bool:  # a few steps may go astray by rounding
        steps = np.nan_to_num(np.sign(np.diff(element[orders], axis=0)))
        return bool(np.abs(steps.sum(axis=0)).max() >= max(0.9 * len(steps), _FEWEST_STEPS))

    with np.errstate(invalid="ignore"):
        return len(varying) > 0 and all(map(follows, varying[evenly(len(varying), 16)]))


def _as_copy(values: Array, sampled: Sampled, orders: Array) -> Array | None:
    """The new values, if it is one component's parameter, as the p of weights (p, 1 - p) is."""
    for whole in (each for each in sampled.arrays.values() if each[:, :, 0].size == values.size):
        own = values.reshape(whole[:, :, :1].shape)
        same = np.abs(whole - own) <= 1e-3 * own.std() + 1e-6 * np.abs(own)  # float32 passes
        matching = [k for k in range(whole.shape[2]) if same[:, :, k].all()]
        if 0 < len(matching) < whole.shape[2]:  # a shared parameter matches all
            new = permute_components(whole, orders)[:, :, matching[0]]
            return new.reshape(values.shape).astype(values.dtype)
    return None


# Variables whose values are labels, such as the z of a PyMC or Stan model.


def _first_labels(values: Array, k: int) -> list[int]:
    """Which of 0 and 1 these values could count from, if they were labels."""
    parts = values[0, 0], values  # one draw rules most variables out
    return [first for first in (0, 1) if all(np.isin(p, first + np.arange(k)).all() for p in parts)]


def _are_row_labels(values: Array, first: int, sampled: Sampled, rows: Observations | None) -> bool:
    """Whether values (chain, draw, rows) follow each draw's own responsibilities.

    Small whole numbers can be anything else too, such as an outlier flag.
    """
    if rows is None or values.shape[2:] != (len(rows),):
        return False
    flat, k = values.reshape(-1, len(rows)), sampled.model.n_components
    few, some = evenly(len(flat), _FEW), evenly(len(rows), 8 * _FEW)
    draws = Distribution.of(sampled.model, sampled.mixture.flatten().take(few))
    chances = draws.explain(rows.take(some))[1][:, :k]
    chosen = flat[few, None, some] == first + np.arange(k)[:, None]
    seen, if_labels = (chances * chosen).mean(), (chances * chances).mean()
    if_unrelated = (chances.mean(axis=-1) * chosen.mean(axis=-1)).mean()
    return bool(seen > (if_labels + if_unrelated) / 2)


def _recoded(values: Array, first: int, orders: Array) -> Array:
    """The labels (chain, draw, ...) once each draw's components have taken their new order."""
    old = values.reshape(*values.shape[:2], -1).astype(int) - first
    new = np.take_along_axis(orders.argsort(axis=-1), old, axis=-1)
    return (new + first).astype(values.dtype).reshape(values.shape)
