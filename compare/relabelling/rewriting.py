"""Apply each draw's order of components to every variable that follows the labels."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import xarray as xr

from mixcheck.compare.relabelling.component_axes import (
    AxisFinder,
    depends_on_labels,
    permuted,
    renumbers,
)
from mixcheck.compare.relabelling.draws import chains_first
from mixcheck.compare.relabelling.reading import Sampled
from mixcheck.compare.relabelling.row_labels import first_labels, first_row_label, recode
from mixcheck.core.arrays import Array, evenly, last_axis
from mixcheck.core.data.observations import Observations
from mixcheck.core.errors import InputError
from mixcheck.core.mixture import permute_components
from mixcheck.em.distribution import Distribution

# Variables, or for each its component axes, counted from 0 after chain and draw.
Also: TypeAlias = str | Sequence[str] | Mapping[str, int | Sequence[int]]

_FEW = 128  # draws, which show whether a variable is a function of a parameter
# Groups whose draws are not the posterior's, or say nothing of a component.
_UNRELATED = ("prior", "warmup", "sample_stats", "log_likelihood", "chains")


class Rewritten(NamedTuple):
    """Variables outside the posterior are named "group/name"."""

    tree: xr.DataTree
    permuted: tuple[str, ...]
    recoded: tuple[str, ...]
    untouched: tuple[str, ...]
    still_switched: tuple[str, ...]


def component_dimensions(sampled: Sampled) -> set[Hashable]:
    """The dimensions that the components' parameters run over, and any with the same names."""
    posterior = sampled.posterior
    own = {chains_first(posterior[n]).dims[a] for n, axes in sampled.axes.items() for a in axes}
    named = [labels for dimension in own if (labels := _labels(posterior, dimension))]
    return own | {each for each in posterior.dims if _labels(posterior, each) in named}


def has_named_components(sampled: Sampled) -> bool:
    posterior = sampled.posterior
    return any(_labels(posterior, dimension) for dimension in component_dimensions(sampled))


def _labels(group: xr.Dataset, dimension: Hashable) -> list[Any]:
    """Its coordinates, unless they only count."""
    labels = list(group.indexes.get(dimension, ()))
    counting = (list(range(first, first + len(labels))) for first in (0, 1))
    return [] if labels in counting else labels


def rewrite(
    sampled: Sampled,
    orders: Array,
    rows: Observations | None,
    also: Also,
    leave: str | Sequence[str],
) -> Rewritten:
    tree, variables = sampled.tree.copy(), list(_variables(sampled.tree))
    also = [also] if isinstance(also, str) else also
    leave = [leave] if isinstance(leave, str) else leave
    told = also if isinstance(also, Mapping) else dict.fromkeys(also)
    _check_names([*told, *leave], variables)
    sources = [name for names in sampled.sources.values() for name in names]
    if both := [name for name in leave if name in sources or name in told]:
        raise InputError(f"{both[0]!r} belongs to the components, so it cannot be left as it is.")
    rewriter = _Rewriter(sampled, orders, rows, told)
    done = {}
    for title, group, name, variable in variables:
        if title not in leave and name not in leave:
            done[title], values = rewriter.rewritten(title, name, variable)
            if values is not None:
                tree[group][name] = variable.variable.copy(data=values)
    lists = (("permuted",), ("recoded",), ("untouched", "switched"), ("switched",))
    return Rewritten(tree, *(tuple(name for name in done if done[name] in own) for own in lists))


def _variables(tree: xr.DataTree) -> Iterator[tuple[str, str, str, xr.DataArray]]:
    for group in tree.children:
        if any(word in group for word in _UNRELATED):
            continue
        for name, variable in tree[group].to_dataset().items():
            if {"chain", "draw"} <= set(variable.dims) and variable.dtype.kind in "biuf":
                title = str(name) if group == "posterior" else f"{group}/{name}"
                yield title, group, str(name), chains_first(variable)


def _check_names(wanted: list[str], variables: list[tuple[str, str, str, xr.DataArray]]) -> None:
    for name in wanted:
        if not any(name in (title, own) for title, _, own, _ in variables):
            present = ", ".join(title for title, *_ in variables)
            raise InputError(f"The draws have no variable {name!r}; they have {present}.")


@dataclass(frozen=True)
class _Rewriter:
    sampled: Sampled
    orders: Array
    rows: Observations | None
    told: Mapping[str, Any]

    def rewritten(self, title: str, name: str, variable: xr.DataArray) -> tuple[str, Array | None]:
        """What was done to one variable, and its new values if it has any."""
        values, places, k = variable.to_numpy(), self._places(variable), self.orders.shape[2]
        firsts = first_labels(values, k) if values.size else []
        has_dimension = self._finder.dimensions & set(variable.dims)
        may_follow = firsts or has_dimension or self._finder.unnamed(variable)
        left = "switched" if may_follow and renumbers(self.orders) else "untouched"
        if places is None:
            return left, None
        orders, told = self.orders[places], bool({title, name} & set(self.told))
        if (own := self._of_one_component(title, values, places)) is not None:
            return "permuted", own.reshape(values.shape).astype(values.dtype)
        if title in self.sampled.axes:
            axes = self.sampled.axes[title]
            return ("permuted", permuted(values, axes, orders)) if axes else ("shared", None)
        has_axis = has_dimension or self.told.get(title, self.told.get(name)) is not None
        if told and len(firsts) == 1 and not has_axis:
            return "recoded", recode(values, firsts[0], orders)
        if axes := self._axes(title, name, variable, orders, told):
            return "permuted", permuted(values, axes, orders)
        model, mixture = self.sampled.model, self.sampled.mixture.take(places)
        draws = Distribution.of(model, mixture)
        first = first_row_label(values, draws, self.rows)
        new = None if first is None else recode(values, first, orders)
        if new is not None and not depends_on_labels(new, orders):  # a model may sort its own
            return "recoded", new
        return "switched" if depends_on_labels(values, orders) else left, None

    def _of_one_component(self, title: str, values: Array, places: Any) -> Array | None:
        """The new values of a variable that `names` lists for one component, or that copies one."""
        varies = (values != values[0, 0]).any()  # a constant equals a fixed value only by chance
        for ours, whole in self.sampled.arrays.items():
            listed = self.sampled.sources.get(ours, [])
            component = listed.index(title) if title in listed and len(listed) > 1 else None
            if component is None and (varies or title in listed):
                component = _copied_component(values, whole[places])
            if component is not None:
                return permute_components(whole[places], self.orders[places])[:, :, component]
        return None

    def _axes(
        self, title: str, name: str, variable: xr.DataArray, orders: Array, told: bool
    ) -> tuple[int, ...]:
        stated = self.told.get(title, self.told.get(name))
        if stated is None:
            return self._finder.axes(title, variable, orders, told)
        axes = tuple(int(axis) + 2 for axis in np.atleast_1d(stated))
        if not all(
            axis >= 2 and variable.shape[axis : axis + 1] == orders.shape[2:] for axis in axes
        ):
            raise InputError(
                f"{title!r} has the shape {variable.shape[2:]} after chain and draw, so its axes "
                f"{stated} cannot run over {orders.shape[2]} components."
            )
        return axes

    def _places(self, variable: xr.DataArray) -> Any:
        """Which of the posterior's draws it has, as predictions are often made for a few."""
        if variable.shape[:2] == self.orders.shape[:2]:
            return slice(None)
        posterior, axes = self.sampled.posterior, ("chain", "draw")
        if not set(axes) <= set(variable.indexes):
            return None
        found = [posterior[axis].to_index().get_indexer(variable.indexes[axis]) for axis in axes]
        return None if any((each < 0).any() for each in found) else np.ix_(*found)

    @cached_property
    def _finder(self) -> AxisFinder:
        sampled, mixture = self.sampled, self.sampled.mixture
        own = component_dimensions(sampled)
        sources = (sampled.posterior[name] for names in sampled.sources.values() for name in names)
        others = {dimension for source in sources for dimension in source.dims} - own
        few = slice(None), evenly(mixture.weights.shape[1], _FEW // len(mixture.weights) + 1)
        mixture, given = mixture.take(few), [each[few] for each in sampled.arrays.values()]
        correlation_factors = mixture.scales / mixture.sds[..., None]
        known = [*given, mixture.locations, mixture.sds, mixture.scales, correlation_factors]
        return AxisFinder(own, others, last_axis(known, mixture.weights.shape), few)


def _copied_component(values: Array, whole: Array) -> int | None:
    """The component whose parameter this variable is, as the p of weights (p, 1 - p)."""
    if values.size != whole[:, :, 0].size:
        return None
    own = values.reshape(whole[:, :, :1].shape)
    same = np.abs(whole - own) <= 1e-3 * own.std() + 1e-6 * np.abs(own)  # float32 passes
    matching = [k for k in range(whole.shape[2]) if same[:, :, k].all()]
    return matching[0] if len(matching) == 1 else None  # a shared parameter matches all
