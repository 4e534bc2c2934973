"""Draws made elsewhere: their containers and their variables' names."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from mixcheck.compare.relabelling.cmdstan import read_cmdstan
from mixcheck.core.data.usual_names import Sources
from mixcheck.core.errors import InputError
from mixcheck.core.lazy import xr
from mixcheck.core.options import one_of
from mixcheck.core.parameters import NAMES, SHARES

# From our names to the model's: one variable, or one for each component.
Names: TypeAlias = Mapping[str, str | Sequence[str]]

_ARVIZ_NAMES = {
    "accept_prob": "acceptance_rate",
    "adapt_state.step_size": "step_size",
    "num_steps": "n_steps",
    "accept_stat__": "acceptance_rate",
    "divergent__": "diverging",
    "n_leapfrog__": "n_steps",
    "stepsize__": "step_size",
    "treedepth__": "tree_depth",
}


def as_tree(draws: Any) -> xr.DataTree:
    """A tree of our own, with a posterior group, that can be changed freely."""
    if not isinstance(draws, xr.DataTree) and hasattr(draws, "to_datatree"):  # InferenceData
        draws = draws.to_datatree()
    draws = getattr(getattr(draws, "runset", draws), "csv_files", draws)  # CmdStanPy 1 and 2
    places = draws if isinstance(draws, list | tuple) else [draws]
    if places and all(isinstance(each, str | os.PathLike) for each in places):
        tree = _from_stan(read_cmdstan(places))
    elif hasattr(draws, "get_extra_fields"):
        tree = _from_numpyro(draws)
    elif isinstance(draws, xr.DataTree):
        tree = draws.copy() if "posterior" in draws.children else _tree_of(draws.to_dataset())
    elif isinstance(draws, xr.Dataset):
        tree = _tree_of(draws)
    elif isinstance(draws, Mapping):
        tree = _tree_of(_dataset_of(draws))
    else:
        raise InputError(
            "The draws must be a mapping, a DataTree, an MCMC or the paths of CmdStan's files, "
            f"not a {type(draws).__name__}."
        )
    if not {"chain", "draw"} <= set(tree["posterior"].dims):
        raise InputError("The draws need a posterior with the dimensions chain and draw.")
    return tree


def _tree_of(posterior: xr.Dataset) -> xr.DataTree:
    return xr.DataTree.from_dict({"posterior": posterior})


def _from_numpyro(mcmc: Any) -> xr.DataTree:
    if mcmc.last_state is None:
        raise InputError("The MCMC has no draws yet; run it first.")
    tree = _tree_of(_dataset_of(mcmc.get_samples(group_by_chain=True)))
    statistics = {
        _ARVIZ_NAMES.get(name, name): values
        for name, values in mcmc.get_extra_fields(group_by_chain=True).items()
        if hasattr(values, "shape")  # a whole state is a tree of arrays
    }
    if "potential_energy" in statistics:
        statistics["lp"] = -np.asarray(statistics.pop("potential_energy"))
    if statistics:
        tree["sample_stats"] = _dataset_of(statistics)
    return tree


def _from_stan(arrays: Mapping[str, Any]) -> xr.DataTree:
    tree = _tree_of(_dataset_of({n: v for n, v in arrays.items() if not n.endswith("__")}))
    tree["sample_stats"] = _dataset_of(
        {
            _ARVIZ_NAMES.get(name, name[:-2]): values > 0 if name == "divergent__" else values
            for name, values in arrays.items()
            if name.endswith("__")
        }
    )
    return tree


def _dataset_of(draws: Mapping[str, Any]) -> xr.Dataset:
    arrays = {name: np.asarray(values) for name, values in draws.items()}
    leading = {values.shape[:2] for values in arrays.values()}
    if len(leading) != 1 or len(leading.pop()) != 2:
        shapes = ", ".join(f"{name} {values.shape}" for name, values in arrays.items())
        raise InputError(
            f"Every variable must begin with the same (chain, draw) axes: {shapes}. NumPyro gives "
            "them with get_samples(group_by_chain=True)."
        )
    return xr.Dataset(
        {
            name: (["chain", "draw", *(f"{name}_dim_{i}" for i in range(values.ndim - 2))], values)
            for name, values in arrays.items()
        }
    )


def drawn_variables(group: xr.DataTree) -> dict[str, xr.DataArray]:
    """Those that have draws, with the axes (chain, draw, ...)."""
    return {
        str(name): variable.transpose("chain", "draw", ...)
        for name, variable in group.to_dataset().items()
        if {"chain", "draw"} <= set(variable.dims)
    }


def told_sources(names: Names, variables: Collection[str]) -> Sources:
    """The option `names`, with a list of variables for each of ours."""
    if not isinstance(names, Mapping):
        raise InputError('names maps our names to the model\'s, as in names={"weights": "w"}.')
    told = {
        one_of("name", ours, (*SHARES, *NAMES)): (
            [theirs] if isinstance(theirs, str) or not np.iterable(theirs) else list(theirs)
        )
        for ours, theirs in names.items()
    }
    require_variables(chain(*told.values()), variables)
    return told


def require_variables(names: Iterable[str], variables: Collection[str]) -> None:
    for name in names:
        if name not in variables:
            present = ", ".join(sorted(variables))
            raise InputError(f"The draws have no variable {name!r}; they have {present}.")
