"""From a sampler's variables to a batch of mixtures, and the model that they imply."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, TypeAlias

import numpy as np
import xarray as xr

from mixcheck.compare.relabelling.draws import Names, as_tree, chains_first, find_sources
from mixcheck.compare.relabelling.permutations import assign
from mixcheck.compare.relabelling.structure import implied_model
from mixcheck.core.arrays import Array, evenly
from mixcheck.core.data.observations import Observations
from mixcheck.core.data.validation import as_numbers
from mixcheck.core.errors import InputError
from mixcheck.core.mixture import Mixture
from mixcheck.core.model import COVARIANCE_TYPES, Model, covariance_named, read_fixed
from mixcheck.core.parameters import family_of, read_mixture, sources_in
from mixcheck.em.distribution import Distribution
from mixcheck.em.search.matching import gaps

# By our names, each variable's axis of components; None if they share it.
Axes: TypeAlias = dict[str, int | None]

_FEW = 8  # draws of each chain, which show how the variables are laid out
_MOST_ROWS = 2048
_DECISIVE = 5.0  # nats, by which the rows must prefer another layout to the documented one
_AGAINST_NAMES = 100  # times that, to take two differently named dimensions for the components
_MASSES = ("point_mass", "group_point_masses")


@dataclass(frozen=True)
class Sampled:
    """A posterior made elsewhere, as it was handed in."""

    tree: xr.DataTree
    model: Model
    mixture: Mixture  # (chain, draw), in the user's units
    arrays: Mapping[str, Array]  # by our names, (chain, draw, K, ...)
    sources: Mapping[str, list[str]]  # the variables behind them: one, or one for each component
    axes: Mapping[str, tuple[int, ...]]  # each lone source's component axis, if it has one

    @classmethod
    def read(
        cls,
        draws: Any,
        rows: Observations,
        names: Names | None = None,
        family: str | None = None,
        covariance_type: str | None = None,
        fixed: Any = None,
        point_mass: str | None = None,
    ) -> "Sampled":
        """A parameter without a component axis is shared, and one without a variable is `fixed`."""
        tree, held = as_tree(draws), dict(read_fixed(fixed))
        posterior = tree["posterior"].to_dataset()
        sources = find_sources(posterior, {} if names is None else names, held, family)
        own = family_of(sources | held, family, "The posterior")
        variables = {ours: _joined(posterior, theirs) for ours, theirs in sources.items()}
        variables = {
            ours: _in_order(each, rows.group_names) if ours.startswith("group_") else each
            for ours, each in variables.items()
        }
        _refuse_other_order(variables, rows.names)
        if any(name in variables for name in _MASSES) != (point_mass is not None):
            raise InputError(
                "Give both the kind of point mass, as point_mass=, and the variable that holds its "
                'share, as names={"point_mass": ...}; or neither.'
            )
        k, covariance = _n_components(variables, held), covariance_named(covariance_type)
        stated = Model(own, k, covariance, **Model.read(fixed, None, point_mass))
        reader = _Reader(stated, rows)
        listed = [ours for ours, theirs in sources.items() if len(theirs) > 1]
        try:
            found, second = reader.layout(variables, listed)
            arrays, mixture = reader.mixture(variables, found, second)
        except InputError as error:
            if not (read := describe_sources(sources)):
                raise
            raise InputError(f"{error} {read}") from error
        axes = {
            sources[ours][0]: () if (axis := found.get(ours)) is None else (axis,)
            for ours in sources
            if ours not in listed
        }
        model = implied_model(stated, mixture, any_type=covariance_type is None)
        return cls(tree, model, mixture, arrays, sources, axes)

    @cached_property
    def posterior(self) -> xr.Dataset:
        return self.tree["posterior"].to_dataset()

    @property
    def divergent(self) -> float:
        """The share of transitions that diverged, or zero if the sampler did not say."""
        statistics: Any = self.tree.children.get("sample_stats", {})
        return float(statistics["diverging"].mean()) if "diverging" in statistics else 0.0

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


@dataclass(frozen=True)
class _Reader:
    model: Model
    rows: Observations

    def layout(self, variables: Mapping[str, xr.DataArray], listed: list[str]) -> tuple[Axes, bool]:
        """The component axes, and whether a single weight is the second component's.

        Shapes and named dimensions mostly leave one layout. With as many columns as components
        they may not, and one weight is the first's in Stan's log_mix and the second's in a
        Bernoulli. The likelihood then decides, and how closely the draws agree once relabelled.
        """
        few = {n: each.isel(draw=evenly(each.shape[1], _FEW)) for n, each in variables.items()}
        n_weights = few["weights"][0, 0].size if "weights" in few else 0
        single = (n_weights, self.model.n_components) == (1, 2)
        layouts, refusals = [], []
        for (axes, n_unusual), second in product(self._layouts(few, listed), {False, single}):
            try:
                layouts.append((axes, second, self.mixture(few, axes, second)[1], n_unusual))
            except InputError as refusal:
                refusals.append(refusal)
        if not layouts:
            raise refusals[0]
        if len(layouts) > 1:
            layouts.sort(
                key=lambda each: (
                    _DECISIVE * each[3] + _scatter(each[2]) - self._log_likelihood(each[2])
                )
            )
        return layouts[0][:2]

    def mixture(
        self, variables: Mapping[str, xr.DataArray], axes: Axes, second: bool
    ) -> tuple[dict[str, Array], Mixture]:
        k, held = self.model.n_components, dict(self.model.fixed)
        leading = (*next(iter(variables.values())).shape[:2], k)
        if k > 1 and not held and all(axes[n] is None for n in axes if "weights" not in n):
            raise InputError(
                "No parameter has a value for each component; they need the axes (chain, draw, K)."
            )
        arrays = {n: _per_component(n, variables[n].to_numpy(), axes[n], leading) for n in axes}
        if second:
            arrays["weights"] = arrays["weights"][..., ::-1]
        if "weights" not in axes and "group_weights" in axes:
            arrays["weights"] = arrays["group_weights"].mean(axis=-1)
        arrays |= {name: _with_fixed(name, arrays.get(name), held[name], leading) for name in held}
        masses = {name: variables[name].to_numpy() for name in _MASSES if name in variables}
        if "group_point_masses" in masses:
            masses.setdefault("point_mass", masses["group_point_masses"].mean(axis=-1))
        # Every array now has an axis of components, so none has the shape of a tied covariance.
        family, d, kind = self.model.family, self.rows.n_columns, COVARIANCE_TYPES["diag"]
        return arrays, read_mixture(arrays | masses, family, d, kind, n_batch_axes=2)

    def _layouts(
        self, variables: Mapping[str, xr.DataArray], listed: list[str]
    ) -> list[tuple[Axes, int]]:
        """Those in which no dimension has two meanings, and how unusual each is."""
        names = [name for name in variables if name not in _MASSES]
        options = [self._options(name, variables[name], name in listed) for name in names]
        layouts = []
        for chosen in product(*options):
            axes = dict(zip(names, chosen, strict=True))
            meanings = {(d, a == axes[n]) for n in names for a, d in enumerate(variables[n].dims)}
            # A model that puts one matrix's components last puts all of them last.
            places = {axis for n, axis in axes.items() if axis and variables[n].ndim == 4}
            unusual = any(axis != own[0] for axis, own in zip(chosen, options, strict=True))
            dimensions = (str(variables[n].dims[axis]) for n, axis in axes.items() if axis)
            named = {each for each in dimensions if not re.search(r"_dim_\d+$|,", each)}
            n_unusual = unusual + (len(places) > 1) + _AGAINST_NAMES * (len(named) > 1)
            if len(meanings) == len(dict(meanings)):
                layouts.append((axes, n_unusual))
        if not layouts:
            raise InputError("The components' dimension must have one length, and one meaning.")
        return layouts

    def _options(self, name: str, variable: xr.DataArray, is_listed: bool) -> list[int | None]:
        """The axes that could run over the components, from the likeliest."""
        k, d = self.model.n_components, self.rows.n_columns
        fitting = [axis for axis in range(2, variable.ndim) if variable.shape[axis] == k]
        if is_listed and variable.shape[2] != k:
            raise InputError(f"names lists {variable.shape[2]} {name} for {k} components.")
        if is_listed:
            return [2]
        if "weights" in name:
            return [_summing_axis(variable) if fitting else None]
        scale = sources_in({name: None}, self.model.family).get("scale")
        is_matrix = scale and scale.link == "matrix" and variable.shape[2:] == (d, d) and d > 1
        is_tied = is_matrix or (scale and self.model.covariance.shared)
        return [None, *fitting] if is_tied and k > 1 else [*fitting, None]

    def _log_likelihood(self, mixture: Mixture) -> float:
        """The median over the draws, as one of them may overflow."""
        rows = self.rows.take(evenly(len(self.rows), _MOST_ROWS))
        draws = Distribution.of(self.model, mixture.flatten())
        with np.errstate(all="ignore"):
            each = draws.explain(rows)[0] @ rows.counts
            return float(np.median(np.nan_to_num(each, nan=-np.inf)))


def _scatter(mixture: Mixture) -> float:
    """The nats by which draws of the sds lie apart, once each is matched with the first.

    A layout that takes columns for components swaps what never switched, and so scatters it.
    """
    draws = Mixture(*mixture.flatten()[:3])
    draws = draws._replace(weights=np.ones_like(draws.weights))
    with np.errstate(all="ignore"):
        apart = gaps(draws.take((slice(None), None)), draws.take(0).take((slice(None), None)))
        spreads = np.log(
            draws.permute(assign(-np.nan_to_num(apart, nan=1e9, posinf=1e9))[0]).sds
        ).std(axis=0)
    return float(len(apart) * np.nansum(np.log(spreads + 1e-3)))


def _joined(posterior: xr.Dataset, names: list[str]) -> xr.DataArray:
    """One variable, or one for each component put together."""
    variables = [chains_first(posterior[name]) for name in names]
    if len({variable.shape for variable in variables}) != 1:
        raise InputError(f"The variables {names} must have one shape, as each is a component's.")
    if len(variables) == 1:
        return variables[0]
    values = np.stack([variable.to_numpy() for variable in variables], axis=2)
    return xr.DataArray(values, dims=("chain", "draw", ",".join(names), *variables[0].dims[2:]))


def _in_order(variable: xr.DataArray, groups: tuple[Any, ...]) -> xr.DataArray:
    """With any dimension that is labelled by the groups' names in our order of them."""
    names = [str(name) for name in groups]
    for dimension in variable.dims[2:]:
        labels = [str(label) for label in variable.indexes.get(dimension, ())]
        if labels and sorted(labels) == sorted(names):
            variable = variable.isel({dimension: [labels.index(name) for name in names]})
    return variable


def _refuse_other_order(variables: Mapping[str, xr.DataArray], columns: tuple[str, ...]) -> None:
    for index in (index for each in variables.values() for index in each.indexes.values()):
        labels = [str(label) for label in index[: len(columns) + 1]]
        if labels != list(columns) and sorted(labels) == sorted(columns):
            raise InputError(f"The draws are of the columns {labels}; give the data in that order.")


def _n_components(
    variables: Mapping[str, xr.DataArray], held: Mapping[str, tuple[Any, ...]]
) -> int:
    """A single weight that varies is one of two."""
    weights = variables.get("weights", variables.get("group_weights"))
    if weights is None:
        return len(held["weights"])
    if weights[0, 0].size == 1:
        return 1 if (weights == 1).all() else 2
    return weights.shape[_summing_axis(weights)]


def _summing_axis(weights: xr.DataArray) -> int:
    values = as_numbers(weights.to_numpy(), "The weights")
    return min(range(2, values.ndim), key=lambda axis: np.abs(values.sum(axis) - 1).max())


def _per_component(name: str, values: Array, axis: int | None, leading: tuple[int, ...]) -> Array:
    if axis is not None:
        return np.moveaxis(values, axis, 2)
    if name == "weights" and leading[2] == 2:
        weight = values.reshape(leading[:2])
        if not ((weight >= 0) & (weight <= 1)).all():
            raise InputError("A single weight must lie between 0 and 1; or give (chain, draw, K).")
        return np.stack([weight, 1 - weight], axis=-1)
    return np.broadcast_to(values[:, :, None], (*leading, *values.shape[2:]))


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
