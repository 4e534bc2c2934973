"""From a sampler's variables to a batch of mixtures, and the model that they imply."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from mixcheck.compare.relabelling.draws import Names, as_tree, chains_first, find_sources
from mixcheck.compare.relabelling.structure import implied_model
from mixcheck.core.arrays import Array, evenly
from mixcheck.core.data.observations import Observations
from mixcheck.core.data.validation import as_numbers
from mixcheck.core.errors import InputError
from mixcheck.core.families import Parameter
from mixcheck.core.mixture import Mixture
from mixcheck.core.model import CovarianceType, Model, covariance_named, read_fixed
from mixcheck.core.parameters import covariance_by_shape, family_of, read_mixture, sources_in
from mixcheck.em.distribution import Distribution

_FEW = 32  # draws, which show whose weight a single one is
_MOST_ROWS = 2048
_MASSES = ("point_mass", "group_point_masses")


@dataclass(frozen=True)
class Sampled:
    """A posterior made elsewhere, as it was handed in."""

    tree: xr.DataTree
    model: Model
    mixture: Mixture  # (chain, draw), in the user's units
    arrays: Mapping[str, Array]  # by our names, (chain, draw, K, ...)
    axes: Mapping[str, tuple[int, ...]]  # each source variable's component axis, if it has one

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
        tree, held, d = as_tree(draws), dict(read_fixed(fixed)), rows.n_columns
        posterior = tree["posterior"].to_dataset()
        sources = find_sources(posterior, {} if names is None else names, list(held))
        own = family_of(sources | held, family, "The posterior")
        stated = None if covariance_type is None else covariance_named(covariance_type)
        variables = {ours: _joined(posterior, theirs) for ours, theirs in sources.items()}
        variables = {
            ours: _in_order(each, rows.group_names) if ours.startswith("group_") else each
            for ours, each in variables.items()
        }
        masses = {name: variables.pop(name).to_numpy() for name in _MASSES if name in variables}
        if bool(masses) != (point_mass is not None):
            raise InputError(
                "Give both the kind of point mass, as point_mass=, and the variable that holds its "
                'share, as names={"point_mass": ...}; or neither.'
            )
        k, dimension = _components(variables, held)
        leading = (posterior.sizes["chain"], posterior.sizes["draw"], k)
        parameters = {each.name: each for each in (*own.parameters, *own.aliases)}
        found = {
            ours: _component_axis(variable, parameters.get(ours), dimension, k, d, stated)
            for ours, variable in variables.items()
        }
        if k > 1 and not held and all(found.get(name) is None for name in parameters):
            raise InputError(
                "No parameter has a value for each component; they need the axes (chain, draw, K)."
            )
        arrays = {
            ours: _per_component(ours, variables[ours].to_numpy(), axis, leading)
            for ours, axis in found.items()
        }
        axes = {
            sources[ours][0]: () if axis is None else (axis,)
            for ours, axis in found.items()
            if len(sources[ours]) == 1
        }
        if "weights" not in variables and "group_weights" in variables:
            arrays["weights"] = arrays["group_weights"].mean(axis=-1)
        arrays |= {name: _with_fixed(name, arrays.get(name), held[name], leading) for name in held}
        if "group_point_masses" in masses:
            masses.setdefault("point_mass", masses["group_point_masses"].mean(axis=-1))
        mixture = read_mixture(arrays | masses, own, d, stated, n_batch_axes=2)
        if "weights" in variables and k == 2 and variables["weights"][0, 0].size == 1:
            mixture = _with_likelier_weights(Distribution.of(own, mixture, point_mass), rows)
        model = implied_model(own, mixture, stated, tuple(held.items()))
        return cls(tree, replace(model, point_mass=point_mass), mixture, arrays, axes)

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


def _joined(posterior: xr.Dataset, names: list[str]) -> xr.DataArray:
    """One variable, or one for each component put together."""
    variables = [chains_first(posterior[name]) for name in names]
    if len({variable.shape for variable in variables}) != 1:
        raise InputError(f"The variables {names} must have one shape, as each is a component's.")
    if len(variables) == 1:
        return variables[0]
    values = np.stack([variable.to_numpy() for variable in variables], axis=2)
    return xr.DataArray(values).rename(dim_0="chain", dim_1="draw")


def _in_order(variable: xr.DataArray, groups: tuple[Any, ...]) -> xr.DataArray:
    """With any dimension that is labelled by the groups' names in our order of them."""
    names = [str(name) for name in groups]
    for dimension in variable.dims[2:]:
        labels = [str(label) for label in variable.indexes.get(dimension, ())]
        if labels and sorted(labels) == sorted(names):
            variable = variable.isel({dimension: [labels.index(name) for name in names]})
    return variable


def _components(
    variables: Mapping[str, xr.DataArray], held: Mapping[str, tuple[Any, ...]]
) -> tuple[int, Hashable]:
    """K, and the name of the weights' dimension. A single weight that varies is one of two."""
    weights = variables.get("weights", variables.get("group_weights"))
    if weights is None:
        return len(held["weights"]), None
    values = as_numbers(weights.to_numpy(), "The weights")
    if values[0, 0].size == 1:
        return 1 if (values == 1).all() else 2, None
    axis = min(range(2, values.ndim), key=lambda axis: np.abs(values.sum(axis) - 1).max())
    return values.shape[axis], weights.dims[axis]


def _component_axis(
    variable: xr.DataArray,
    parameter: Parameter | None,
    dimension: Hashable,
    k: int,
    d: int,
    stated: CovarianceType | None,
) -> int | None:
    if dimension in variable.dims:
        return variable.dims.index(dimension)
    fitting = [axis for axis in range(2, variable.ndim) if variable.shape[axis] == k]
    if not fitting or parameter is None or d == 1:
        return next(iter(fitting), None)
    if parameter.link == "matrix":  # an axis of length K may be a tied covariance's columns
        leading = (*variable.shape[:2], k)
        if covariance_by_shape(parameter, variable.shape, leading, d, stated).shared:
            return None
    return fitting[0]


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
    if len(values) != leading[2]:
        raise InputError(f"fixed gives {len(values)} {name} for {leading[2]} components.")
    if drawn is not None and drawn.strides[2]:  # the draws hold every component's
        return drawn
    if drawn is None and None in values:
        raise InputError(f"Say which variable holds the {name} that are not fixed, with names=.")
    free = 0 if drawn is None else drawn[:, :, 0]
    parts = [free if v is None else np.full((*leading[:2], *np.shape(v)), v) for v in values]
    stacked = np.stack([np.reshape(part, (*leading[:2], -1)) for part in parts], axis=2)
    return stacked.reshape(*leading, *np.shape(parts[0])[2:])


def _with_likelier_weights(draws: Distribution, rows: Observations) -> Mixture:
    """One weight is the first component's in Stan's log_mix, and the second's in a Bernoulli."""
    first = draws.mixture
    readings = first, first._replace(weights=first.weights[..., ::-1])
    some = evenly(first.weights[..., 0].size, _FEW)
    rows = rows.take(evenly(len(rows), _MOST_ROWS))

    def log_likelihood(mixture: Mixture) -> float:
        each = replace(draws, mixture=mixture.flatten().take(some)).explain(rows)[0]
        return float((each @ rows.counts).sum())

    return max(readings, key=log_likelihood)
