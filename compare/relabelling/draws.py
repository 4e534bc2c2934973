"""Draws made elsewhere: their containers and their variables' names."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from mixcheck.core.arrays import Array
from mixcheck.core.errors import InputError
from mixcheck.core.families import AXES
from mixcheck.core.parameters import SPREADS, families_of


def as_tree(draws: Any) -> xr.DataTree:
    """A tree of our own, with a posterior group, that can be changed freely."""
    if hasattr(draws, "get_samples"):
        draws = draws.get_samples(group_by_chain=True)
    if hasattr(draws, "to_datatree"):  # ArviZ's older InferenceData
        draws = draws.to_datatree()
    if isinstance(draws, xr.DataTree):
        tree = draws.copy() if "posterior" in draws.children else _tree_of(draws.to_dataset())
    elif isinstance(draws, xr.Dataset):
        tree = _tree_of(draws)
    elif isinstance(draws, Mapping):
        tree = _tree_of(_dataset_of(draws))
    else:
        raise InputError(
            f"The draws must be a mapping, a DataTree or an MCMC, not a {type(draws).__name__}."
        )
    if not {"chain", "draw"} <= set(tree["posterior"].dims):
        raise InputError("The draws need a posterior with the dimensions chain and draw.")
    return tree


def _tree_of(posterior: xr.Dataset) -> xr.DataTree:
    return xr.DataTree.from_dict({"posterior": posterior})


def _dataset_of(draws: Mapping[str, Any]) -> xr.Dataset:
    arrays = {name: np.asarray(values) for name, values in draws.items()}
    leading = {values.shape[:2] for values in arrays.values()}
    if len(leading) != 1 or len(leading.pop()) != 2:
        shapes = ", ".join(f"{name} {values.shape}" for name, values in arrays.items())
        raise InputError(f"Every variable must begin with the same (chain, draw) axes: {shapes}.")
    return xr.Dataset(
        {
            name: (["chain", "draw", *(f"{name}_dim_{i}" for i in range(values.ndim - 2))], values)
            for name, values in arrays.items()
        }
    )


def find_sources(
    posterior: xr.Dataset, names: Mapping[str, str], others: Sequence[str]
) -> dict[str, str]:
    """Which variable holds each of our parameters. The `others` must exist too."""
    known, present = list(dict.fromkeys([*AXES, *SPREADS])), ", ".join(map(str, posterior))
    for ours in names:
        if ours not in known:
            raise InputError(f"{ours!r} is not one of our names: {', '.join(known)}.")
    for theirs in (*names.values(), *others):
        if theirs not in posterior:
            raise InputError(f"The draws have no variable {theirs!r}; they have {present}.")
    sources = {name: name for name in known if name in posterior} | dict(names)
    if "weights" not in sources or not families_of(sources):
        raise InputError(
            f"Say which of the variables ({present}) are the weights and the components' "
            'parameters, as in names={"weights": "w", "means": "mu", "sds": "sigma"} '
            "or --name weights=w."
        )
    return sources


def component_first(posterior: xr.Dataset, sources: Mapping[str, str], name: str) -> Array:
    """One of our parameters as (chain, draw, K, ...)."""
    variable, dimension = posterior[sources[name]], posterior[sources["weights"]].dims[-1]
    if dimension in variable.dims[2:]:
        variable = variable.transpose("chain", "draw", dimension, ...)
    return variable.to_numpy()
