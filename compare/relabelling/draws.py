"""Draws made elsewhere: their containers and their variables' names."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import xarray as xr

from mixcheck.compare.relabelling.cmdstan import read_cmdstan
from mixcheck.core.data.usual_names import usual_names
from mixcheck.core.errors import InputError
from mixcheck.core.parameters import NAMES, families_of

# From our names to the model's: one variable, or one for each component.
Names: TypeAlias = Mapping[str, str | Sequence[str]]

SHARES = ("weights", "group_weights", "point_mass", "group_point_masses")
_EXAMPLE = 'names={"weights": "w", "means": "mu", "sds": "sigma"}'
_FIXED = 'Give any that the model holds constant with fixed={"weights": [0.5, 0.5]} or --fixed.'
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


def chains_first(variable: xr.DataArray) -> xr.DataArray:
    if variable.dims[:2] == ("chain", "draw"):
        return variable
    return variable.transpose("chain", "draw", ...)


def find_sources(
    posterior: xr.Dataset, names: Names, fixed: Mapping[str, Sequence[Any]], family: str | None
) -> dict[str, list[str]]:
    """Which variables hold each of our parameters. One that is `fixed` needs none."""
    known, present = (*SHARES, *NAMES), ", ".join(map(str, posterior))
    if not isinstance(names, Mapping):
        raise InputError(f"names maps our names to the model's, as in {_EXAMPLE}.")
    given = {
        ours: [theirs] if isinstance(theirs, str) or not np.iterable(theirs) else list(theirs)
        for ours, theirs in names.items()
    }
    drawn = {
        str(name): chains_first(each)
        for name, each in posterior.items()
        if {"chain", "draw"} <= set(each.dims)
    }
    taken = [name for theirs in given.values() for name in theirs]
    for ours in given:
        if ours not in known:
            raise InputError(f"{ours!r} is not one of our names: {', '.join(known)}.")
    for name in taken:
        if name not in drawn:
            raise InputError(f"The draws have no variable {name!r}; they have {present}. {_FIXED}")
    # Where the user's names settle the family, a variable that happens to have ours is no rival.
    open_ = (*SHARES, "means") if families_of({"means": 0, **given}) else known
    free = {name: each for name, each in drawn.items() if name not in taken}
    settled = [*given, *(name for name, values in fixed.items() if None not in values)]
    usual = usual_names(free, settled, family, n_batch_axes=2)
    sources = {name: [name] for name in open_ if name in free and name not in usual.values()}
    sources |= {ours: [theirs] for ours, theirs in usual.items()} | given
    found = dict.fromkeys([*sources, *fixed])
    if not {"weights", "group_weights"} & set(found) or not families_of(found):
        raise InputError(
            f"Say which of the variables ({present}) are the weights and the components' "
            f"parameters, as in {_EXAMPLE} or --name weights=w. {_FIXED}"
        )
    return sources
