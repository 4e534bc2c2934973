"""From a sampler's variables to a batch of mixtures."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from mixcheck.compare.relabelling.draws import Names, as_tree, drawn_variables, told_sources
from mixcheck.compare.relabelling.implied import order_among, refuse_other_order, stated_model
from mixcheck.compare.relabelling.permutations import assign
from mixcheck.compare.request import Specification
from mixcheck.core.arrays import Array, evenly
from mixcheck.core.data.observations import Observations
from mixcheck.core.data.stand_ins import SAMPLE_ROWS
from mixcheck.core.data.usual_names import Sources, read_names
from mixcheck.core.data.validation import as_numbers
from mixcheck.core.errors import InputError
from mixcheck.core.lazy import xr
from mixcheck.core.mixture import Mixture
from mixcheck.core.model import COVARIANCE_TYPES, Model
from mixcheck.core.parameters import POOLED, SHARES, read_mixture, sources_in, with_pooled
from mixcheck.em.distribution import Distribution
from mixcheck.em.search.matching import gaps

Variables: TypeAlias = "Mapping[str, xr.DataArray]"  # by our names

_JOINED = "joined_dim_0"  # the components, where each has a variable of its own
_FEW = 8  # draws of each chain, which show how the variables are laid out
_DECISIVE = 5.0  # nats, by which the rows must prefer another layout to the documented one


@dataclass(frozen=True)
class Sampled:
    """A posterior made elsewhere, as it was handed in."""

    tree: xr.DataTree
    model: Model  # as the user and the variables' names state it
    mixture: Mixture  # (chain, draw), in the user's units
    arrays: Mapping[str, Array]  # the components' parameters by our names, (chain, draw, K, ...)
    sources: Sources
    dimensions: Mapping[Hashable, bool]  # the sources', and whether each runs over the components
    has_named_components: bool

    @classmethod
    def read(
        cls, draws: Any, rows: Observations, names: Names | None, asked: Specification
    ) -> Sampled:
        """A parameter without a component axis is shared, and one without a variable is `fixed`."""
        tree, fixed = as_tree(draws), dict(asked.fixed)
        drawn = drawn_variables(tree.children["posterior"])
        told = told_sources({} if names is None else names, drawn)
        family, sources = read_names(drawn, told, fixed, asked.family, n_batch_axes=2)
        variables = {ours: _variable(ours, drawn, theirs, rows) for ours, theirs in sources.items()}
        model = stated_model(asked, family, _n_components(variables, fixed), sources)
        try:
            whole, own = _likeliest(variables, model, rows)
            arrays, mixture = _arranged(whole, own, model, rows.n_columns)
        except InputError as error:
            raise InputError(f"{error} {describe_sources(sources)}".strip()) from error
        labels = {each: _labels(index) for each, index in tree["posterior"].indexes.items()}
        names_given = [labels[each] for each in own if labels.get(each)]
        # Dimensions with the same names for their elements are the components' too.
        dimensions = {each: True for each in labels if labels[each] in names_given}
        dimensions |= {each: each in own for variable in whole.values() for each in variable.dims}
        return cls(tree, model, mixture, arrays, sources, dimensions, bool(names_given))

    @property
    def divergent(self) -> float:
        """The share of transitions that diverged, or zero if the sampler did not say."""
        statistics: Any = self.tree.children.get("sample_stats", {})
        return float(statistics["diverging"].mean()) if "diverging" in statistics else 0.0

    def take(self, index: Any) -> Sampled:
        """With the mixtures of some chains and draws only."""
        arrays = {name: values[index] for name, values in self.arrays.items()}
        return replace(self, mixture=self.mixture.take(index), arrays=arrays)

    def constants(self) -> dict[str, list[Any]]:
        """The values that are the same in every draw, in the form of the option `fixed`."""
        used = [each.name for each in sources_in(self.arrays, self.model.family).values()]
        found = {}
        for name in ("weights", *used) if self.model.n_components > 1 else used:
            values = np.moveaxis(self.arrays[name], 2, 0)
            own = [each[0, 0].tolist() if (each == each[0, 0]).all() else None for each in values]
            if any(each is not None for each in own):
                found[name] = own
        return found


def describe_sources(sources: Mapping[str, list[str]]) -> str:
    """Which variables were taken for our parameters; empty if they have our names."""
    pairs = [f"{ours}={','.join(own)}" for ours, own in sources.items() if own != [ours]]
    return f"The draws were read with {', '.join(pairs)}." if pairs else ""


def _labels(index: Iterable[Any]) -> list[Any]:
    """A dimension's coordinates, unless they only count."""
    labels = list(index)
    return [] if labels in (list(range(first, first + len(labels))) for first in (0, 1)) else labels


def _variable(
    ours: str, drawn: Mapping[str, xr.DataArray], names: list[str], rows: Observations
) -> xr.DataArray:
    """One variable, or one for each component put together, with its groups in the rows' order."""
    if len({drawn[name].shape for name in names}) != 1:
        raise InputError(f"The variables {names} must have one shape, as each is a component's.")
    variable = drawn[names[0]]
    if len(names) > 1:
        values = np.stack([drawn[name] for name in names], axis=2)
        variable = variable.expand_dims({_JOINED: len(names)}, axis=2).copy(data=values)
    for dimension in variable.dims[2:]:
        labels = variable.indexes.get(dimension, ())
        refuse_other_order(labels, rows.names)
        if ours in POOLED and (order := order_among(labels, rows.group_names)):
            variable = variable.isel({dimension: order})
    return variable


def _n_components(variables: Variables, fixed: Mapping[str, tuple[Any, ...]]) -> int:
    """A single weight that varies is one of two."""
    weights = variables.get("weights", variables.get("group_weights"))
    if weights is None:
        return len(fixed["weights"])
    if weights[0, 0].size == 1:
        return 1 if (weights == 1).all() else 2
    return weights.sizes[_summing_dimension(weights)]


def _summing_dimension(weights: xr.DataArray) -> Hashable:
    values = as_numbers(weights.to_numpy(), "The weights")
    return weights.dims[min(range(2, values.ndim), key=lambda a: np.abs(values.sum(a) - 1).max())]


def _likeliest(
    variables: Variables, model: Model, rows: Observations
) -> tuple[Variables, set[Hashable]]:
    """The variables with a weight for each component, and the components' dimensions.

    Shapes and named dimensions mostly leave one reading. With as many columns as components they
    may not. The likelihood then decides, and how closely the draws agree once relabelled.
    """
    readings, refusals = [], []
    for whole in _with_both_weights(variables, model.n_components):
        few = {name: each[:, evenly(each.shape[1], _FEW)] for name, each in whole.items()}
        for dimensions, n_unusual in _layouts(few, model, rows.n_columns):
            try:
                mixture = _arranged(few, dimensions, model, rows.n_columns)[1]
                readings.append((whole, dimensions, n_unusual, mixture.flatten()))
            except InputError as refusal:
                refusals.append(refusal)
    if not readings:
        raise refusals[0]

    def cost(reading: tuple[Variables, set[Hashable], int, Mixture]) -> tuple[bool, float]:
        _, dimensions, n_unusual, draws = reading
        has_two_names = sum(not is_unnamed(each) for each in dimensions) > 1
        misfit = _scatter(draws) - _log_likelihood(model, draws, rows)
        return has_two_names, misfit + _DECISIVE * n_unusual

    whole, dimensions, _, draws = min(readings, key=cost) if len(readings) > 1 else readings[0]
    passed_over = set().union(*(each[1] for each in readings)) - dimensions
    if scale := sources_in(whole, model.family).get("scale"):
        axes = whole[scale.name].dims[2:]
        if len(axes) == 1 and axes[0] in passed_over and is_unnamed(axes[0]):
            _require_columns_scales(scale.name, model, draws, rows)
    return whole, dimensions


def _require_columns_scales(name: str, model: Model, draws: Mixture, rows: Observations) -> None:
    """Scales that are the columns' own leave nothing to gain by stretching one column.

    Those of spherical components that suit the rows badly may be likelier as the columns' too.
    """
    stretches = [1 + step * column for column in np.eye(rows.n_columns) for step in (-0.2, 0.25)]
    stretched = (draws._replace(scales=draws.scales * each[:, None]) for each in stretches)
    as_drawn, *others = (_log_likelihood(model, each, rows) for each in (draws, *stretched))
    if name not in model.shared and max(others) > as_drawn + _DECISIVE:
        raise InputError(
            f"The draws do not show whether the {name} are one for each component or for each "
            f'column. Pass covariance_type="spherical" or shared="{name}", or name the dimensions.'
        )


def is_unnamed(dimension: Hashable) -> bool:
    """Whether it has only the name that ArviZ or xarray makes up, such as mu_dim_0."""
    return re.search(r"dim_\d+$", str(dimension)) is not None


def _with_both_weights(variables: Variables, k: int) -> list[Variables]:
    """A single weight is the first component's in Stan's log_mix, the second's in a Bernoulli."""
    if k != 2 or "weights" not in variables or variables["weights"][0, 0].size != 1:
        return [variables]
    weight = variables["weights"].to_numpy().reshape(variables["weights"].shape[:2])
    if not ((weight >= 0) & (weight <= 1)).all():
        raise InputError("A single weight must lie between 0 and 1; or give (chain, draw, K).")
    both = xr.DataArray(np.stack([weight, 1 - weight], axis=2), dims=("chain", "draw", _JOINED))
    return [{**variables, "weights": each} for each in (both, both[..., ::-1])]


def _layouts(variables: Variables, model: Model, d: int) -> list[tuple[set[Hashable], int]]:
    """Each set of dimensions that could be the components', and how unusual that is."""
    options = [_options(name, each, model, d) for name, each in variables.items()]
    layouts = []
    for chosen in product(*options):
        dimensions, pairs = {*chosen} - {None}, list(zip(variables.values(), chosen, strict=True))
        if all(dimensions.intersection(each.dims) <= {own} for each, own in pairs):
            # A model that puts one matrix's components last puts all of them last.
            places = {each.dims.index(own) for each, own in pairs if own and each.ndim == 4}
            is_unusual = chosen != tuple(each[0] for each in options)
            layouts.append((dimensions, is_unusual + (len(places) > 1)))
    if not layouts:
        raise InputError("The components' dimension must have one length, and one meaning.")
    return layouts


def _options(name: str, variable: xr.DataArray, model: Model, d: int) -> list[Hashable]:
    """The dimensions that could be the components', from the likeliest. None is for shared."""
    k = model.n_components
    fitting = [each for each in variable.dims[2:] if variable.sizes[each] == k]
    if _JOINED in variable.dims:
        if _JOINED not in fitting:
            raise InputError(f"names lists {variable.shape[2]} {name} for {k} components.")
        return [_JOINED]
    if name in SHARES:
        return [_summing_dimension(variable) if fitting and "weights" in name else None]
    scale = sources_in([name], model.family).get("scale")
    is_matrix = scale and scale.link == "matrix" and variable.shape[2:] == (d, d) and d > 1
    if k > 1 and (is_matrix or name in model.shared or (scale and model.covariance.shared)):
        return [None, *fitting]
    return fitting if fitting and scale and model.covariance.isotropic else [*fitting, None]


def _arranged(
    variables: Variables, dimensions: set[Hashable], model: Model, d: int
) -> tuple[dict[str, Array], Mixture]:
    """The components' parameters as (chain, draw, K, ...), and the mixtures."""
    leading = (*next(iter(variables.values())).shape[:2], model.n_components)
    parameters = (each for name, each in variables.items() if name not in SHARES)
    are_shared = all(dimensions.isdisjoint(each.dims) for each in parameters)
    if are_shared and model.n_components > 1 and not model.fixed:
        raise InputError(
            "No parameter has a value for each component; they need the axes (chain, draw, K)."
        )
    arrays = {}
    for name, variable in variables.items():
        own = dimensions.intersection(variable.dims)
        arrays[name] = values = variable.transpose("chain", "draw", *own, ...).to_numpy()
        if not own and "component" in model.family.axes(name):
            arrays[name] = np.broadcast_to(values[:, :, None], (*leading, *values.shape[2:]))
    arrays = with_pooled(arrays)
    arrays |= {name: _with_fixed(name, arrays.get(name), own, leading) for name, own in model.fixed}
    # Every array now has an axis of components, so none has the shape of a tied covariance.
    mixture = read_mixture(arrays, model.family, d, COVARIANCE_TYPES["diag"], n_batch_axes=2)
    return {n: each for n, each in arrays.items() if "component" in model.family.axes(n)}, mixture


def _with_fixed(
    name: str, drawn: Array | None, values: tuple[Any, ...], leading: tuple[int, ...]
) -> Array:
    if drawn is not None and drawn.strides[2]:  # the draws hold every component's
        return drawn
    if drawn is None and None in values:
        raise InputError(f"Say which variable holds the {name} that are not fixed, with names=.")
    free = 0 if drawn is None else drawn[:, :, 0]
    parts = [free if v is None else np.full((*leading[:2], *np.shape(v)), v) for v in values]
    stacked = np.stack([np.reshape(part, (*leading[:2], -1)) for part in parts], axis=2)
    return stacked.reshape(*leading, *np.shape(parts[0])[2:])


def _log_likelihood(model: Model, draws: Mixture, rows: Observations) -> float:
    """The median over the draws, as one of them may overflow."""
    rows = rows.take(evenly(len(rows), SAMPLE_ROWS))
    with np.errstate(all="ignore"):
        each = Distribution.of(model, draws).explain(rows)[0] @ rows.counts
    return float(np.median(np.nan_to_num(each, nan=-np.inf)))


def _scatter(draws: Mixture) -> float:
    """The nats by which draws of the sds lie apart, once each is matched with the first.

    A layout that takes columns for components swaps what never switched, and so scatters it.
    """
    draws = Mixture(np.ones_like(draws.weights), draws.locations, draws.scales)
    with np.errstate(all="ignore"):
        apart = gaps(draws.take((slice(None), None)), draws.take(0).take((slice(None), None)))
        orders = assign(-np.nan_to_num(apart, nan=1e9, posinf=1e9))[0]
        spreads = np.log(draws.permute(orders).sds).std(axis=0)
    return float(len(apart) * np.nansum(np.log(spreads + 1e-3)))
