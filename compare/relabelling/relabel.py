"""Undo label switching in draws made anywhere: NumPyro, PyMC or Stan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from mixcheck.compare.component_axes import component_axes
from mixcheck.compare.convergence import rhat_of
from mixcheck.compare.draws import as_tree, component_first, find_sources
from mixcheck.compare.permutations import (
    Probes,
    Switching,
    assign,
    certainty,
    ecr,
    stephens,
    switching_of,
)
from mixcheck.compare.quantities import linked
from mixcheck.compare.records import plain
from mixcheck.compare.row_labels import first_label, recode
from mixcheck.core.arrays import Array, Seed
from mixcheck.core.data import Dataset
from mixcheck.core.errors import InputError
from mixcheck.core.families import family_named
from mixcheck.core.mixture import Mixture, permute_components
from mixcheck.core.parameters import SPREADS, covariance_by_shape, families_of, read_mixture
from mixcheck.core.prepare import prepare
from mixcheck.core.spec import COVARIANCE_TYPES, Spec, covariance_named
from mixcheck.core.validation import generator
from mixcheck.em import density
from mixcheck.em.family import components_of

METHODS = ("stephens", "ecr", "ordering")
_MOST_PROBES = 1024
_MOST_MEMBERSHIPS = 5 * 10**7
_N_PIVOTS = 4


@dataclass(frozen=True, eq=False)
class Relabelling:
    """Draws with their labels made consistent, and how much that changed."""

    permutations: Array  # (chain, draw, K): new[..., j] = old[..., permutations[..., j]]
    posterior: xr.DataTree
    rhat_before: float  # the largest over the mixture's parameters
    rhat_after: float
    switching: Switching
    certainty: Array  # (K,), the mean probability that a component's label is right
    permuted: tuple[str, ...]  # the variables that have a component axis
    recoded: tuple[str, ...]  # the variables whose values are the rows' labels

    def to_dict(self) -> dict[str, Any]:
        """All but the draws and permutations, as plain values for JSON."""
        names = ("rhat_before", "rhat_after", "switching", "certainty", "permuted", "recoded")
        return plain({name: getattr(self, name) for name in names})


def relabel(
    draws: Any,
    x: Any,
    family: str | None = None,
    method: str = "stephens",
    *,
    names: Mapping[str, str] | None = None,
    also: str | Sequence[str] = (),
    leave: str | Sequence[str] = (),
    covariance_type: str | None = None,
    sample_weight: Any = None,
    random_state: Seed = 0,
) -> Relabelling:
    """Give each component one label across all draws, numbered by the mean of its means.

    `draws` is a mapping of (chain, draw, K, ...) arrays, a DataTree or a NumPyro `MCMC`, and `x`
    the data. `names` maps our names to the model's, such as {"weights": "w", "sds": "sigma"}.
    Other variables are permuted along if they share the component dimension, or have an unnamed
    axis of length K that is seen to follow the labels. `also` names more to permute, and `leave`
    those to keep as they are. A variable that holds each row's label is recoded.
    """
    if method not in METHODS:
        raise InputError(f"Unknown method {method!r}; choose from {', '.join(METHODS)}.")
    also, leave = ([given] if isinstance(given, str) else given for given in (also, leave))
    tree = as_tree(draws)
    posterior = tree["posterior"].to_dataset().transpose("chain", "draw", ...)
    sources = find_sources(posterior, names or {}, [*also, *leave])
    kind = family_named(family) if family else families_of(sources)[0]
    data = prepare(x, kind, COVARIANCE_TYPES["diag"], sample_weight)
    arrays = {ours: component_first(posterior, sources, ours) for ours in sources}
    stated = None if covariance_type is None else covariance_named(covariance_type)
    mixture = data.scaling.standardize(read_mixture(arrays, kind, data.n_columns, stated, 2))
    n_chains, n_draws, k = mixture.weights.shape
    spec = Spec(kind, k, data.n_columns)

    orders, sure = _find_orders(spec, data, mixture.flatten(), method, generator(random_state))
    orders = orders.reshape(n_chains, n_draws, k)
    shared = set()
    if (
        "covariances" in kind.parameters
        and covariance_by_shape(arrays, data.n_columns, stated).shared
    ):
        shared = {sources.get(name) for name in SPREADS}
    axes = component_axes(posterior, sources, orders, also, leave, shared)
    for name, axis in axes.items():
        moved = permute_components(np.moveaxis(posterior[name].to_numpy(), axis, 2), orders)
        posterior[name] = posterior[name].copy(data=np.moveaxis(moved, 2, axis))
    recoded = []
    for name in [str(name) for name in posterior if name not in (*axes, *leave)]:
        values = posterior[name].to_numpy()
        first = first_label(values, components_of(spec), mixture, data)
        if first is not None:
            posterior[name] = posterior[name].copy(data=recode(values, first, orders))
            recoded.append(name)
    tree["posterior"].dataset = posterior
    return Relabelling(
        orders,
        tree,
        float(rhat_of(linked(spec, mixture)).max()),
        float(rhat_of(linked(spec, mixture.permute(orders))).max()),
        switching_of(orders.reshape(-1, k), np.repeat(np.arange(n_chains), n_draws)),
        sure,
        tuple(axes),
        tuple(recoded),
    )


def _find_orders(
    spec: Spec, data: Dataset, draws: Mixture, method: str, rng: np.random.Generator
) -> tuple[Array, Array]:
    components, means = components_of(spec), spec.family.named(draws)["means"][..., 0]
    table = data.summary() if data.summarizable else data.sample(20 * _MOST_PROBES, rng)
    candidates = rng.permutation(len(means))[:100]
    heights = density.log_density(components, draws.take(candidates), table.values) @ table.counts
    pivots = [candidates[heights.argmax()], *candidates[: _N_PIVOTS - 1]]
    size = int(np.clip(_MOST_MEMBERSHIPS // means.size, 128, _MOST_PROBES))
    probes = Probes(
        components, density.fair_sample(components, draws.take(pivots[0]), table, size, rng)
    )
    memberships = probes.memberships(draws)
    if method == "ordering":
        orders = means.argsort(axis=1)
    elif method == "ecr":
        orders = ecr(probes, memberships, memberships[pivots[0]])
    else:  # it has local optima of its own, so start it from several pivots
        tries = [stephens(probes, memberships, memberships[pivot]) for pivot in pivots]
        orders = max(tries, key=lambda found: assign(found[1])[1].sum())[0]
    orders = orders[:, permute_components(means, orders).mean(axis=0).argsort()]
    mean = memberships[np.arange(len(orders))[:, None], orders].mean(axis=0)
    return orders, certainty(probes.agreement(memberships, mean), orders)
