"""Undo label switching in draws made anywhere: NumPyro, PyMC or Stan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Unpack

import numpy as np
import xarray as xr

from mixcheck.compare.posterior.convergence import rhat_of
from mixcheck.compare.quantities import linked
from mixcheck.compare.records import plain
from mixcheck.compare.relabelling.draws import Names
from mixcheck.compare.relabelling.implied import implied_model
from mixcheck.compare.relabelling.permutations import (
    Anchors,
    Switching,
    assign,
    certainty,
    describe_switching,
    ecr,
    stephens,
    switching_of,
    usual_order,
)
from mixcheck.compare.relabelling.reading import Sampled, describe_sources
from mixcheck.compare.relabelling.rewriting import Also, renumbers, rewrite
from mixcheck.compare.request import AUTO, Specification
from mixcheck.core import thresholds
from mixcheck.core.arrays import Array, Seed, evenly
from mixcheck.core.constraints import layout_of
from mixcheck.core.data.points import points_of
from mixcheck.core.data.source import Source
from mixcheck.core.data.stand_ins import thinned
from mixcheck.core.data.strata import Strata, Stratum
from mixcheck.core.errors import InputError
from mixcheck.core.layout import Layout
from mixcheck.core.mixture import Mixture, permute_components
from mixcheck.core.model import ModelOptions
from mixcheck.core.options import generator, one_of
from mixcheck.core.wording import counted, listed
from mixcheck.em.distribution import evaluate
from mixcheck.em.families import components_of

METHODS = ("stephens", "ecr", "ordering")
_MOST_ANCHORS = 1024
_MOST_MEMBERSHIPS = 5 * 10**7
_N_CANDIDATES = 100
_N_PIVOTS = 4
_FAR = 8.0  # nats of standardised density, and two for each column: a normal's at over 4 sds
_MOST_FAR = 0.25  # of the rows


@dataclass(frozen=True, eq=False, repr=False)
class Relabelling:
    """Draws with their labels made consistent, and how much that changed.

    Variables outside the posterior group are named "group/name".
    """

    permutations: Array  # (chain, draw, K): new[..., j] = old[..., permutations[..., j]]
    posterior: xr.DataTree
    rhat_before: float  # the largest over the mixture's parameters
    rhat_after: float
    switching: Switching
    certainty: Array  # (K,), the mean probability that a component's label is right
    permuted: tuple[str, ...]  # the variables that belong to components
    recoded: tuple[str, ...]  # the variables whose values are labels
    untouched: tuple[str, ...]  # the others, apart from shared parameters and those in `leave`
    still_switched: tuple[str, ...]  # those of them that follow the labels, or may
    family: str
    names: Mapping[str, list[str]]  # the variables that were read as each of our parameters

    @property
    def renumbered(self) -> bool:
        """Whether any draw's components changed their numbers."""
        return renumbers(self.permutations)

    def to_dict(self) -> dict[str, Any]:
        """All but the draws and permutations, as plain values for JSON."""
        return plain({each.name: getattr(self, each.name) for each in fields(self)[2:]})

    def __repr__(self) -> str:
        n_chains, n_draws, k = self.permutations.shape
        switched = "did not switch, but were renumbered" if self.renumbered else "did not switch"
        if places := describe_switching(*self.switching[:2]):
            switched = f"switched {places}"
        lines = [
            f"Relabelled {counted(n_chains, 'chain')} of {counted(n_draws, 'draw')} from a "
            f"{self.family} mixture with K={k}.",
            f"Labels {switched}.",
            f"R-hat went from {self.rhat_before:.2f} to {self.rhat_after:.2f}.",
            f"The labels' certainty is {listed(f'{each:.0%}' for each in self.certainty)}.",
        ]
        if self.rhat_after > thresholds.MAX_RHAT:
            lines[2] += " The chains still differ; check(x, draws=...) says why."
        lines += filter(None, [describe_sources(self.names)])
        for names, title in (
            (self.permuted, "Permuted"),
            (self.recoded, "Recoded"),
            ([each for each in self.untouched if each not in self.still_switched], "Untouched"),
            (self.still_switched, "Untouched, and may still be switched"),
        ):
            if names:
                lines.append(f"{title}: {', '.join(map(repr, names))}.")
        if self.still_switched:
            lines.append(
                "Name in also= or --also those that hold a label, or a value for each component. "
                "Compute anew any other that depends on the labels."
            )
        return "\n".join(lines)


def relabel(
    draws: Any,
    x: Any,
    family: str | None = None,
    method: str = "stephens",
    *,
    names: Names | None = None,
    also: Also = (),
    leave: str | Sequence[str] = (),
    sample_weight: Any = None,
    weight_type: str | None = None,
    random_state: Seed = 0,
    **options: Unpack[ModelOptions],
) -> Relabelling:
    """Give each component one label across all draws.

    `draws` is a mapping of (chain, draw, K, ...) arrays, a DataTree, a NumPyro `MCMC` or the paths
    of CmdStan's CSV files, and `x` the data. Usual names such as w, mu and sigma are recognised.
    `names` maps ours to any others, as in {"weights": "share", "sds": "spread"}; a list names one
    variable for each component. One weight will do for two components, a parameter without a
    component axis is shared, and `fixed` gives those that the model holds constant.

    Components are numbered by their means, unless their dimension has named coordinates: each name
    then stays with the component that it has in most draws. Other variables, in any group, are
    permuted if they have the components' dimension or are an exact function of a parameter, and
    recoded if they hold each row's label. The rest are listed as untouched. `also` names more to
    permute or recode, or maps them to their component axes, and `leave` names those to keep.
    """
    method = one_of("method", method, METHODS)
    source = Source.of(x, sample_weight, weight_type=weight_type)
    asked = Specification.of(family or AUTO, None, **options)
    sampled = Sampled.read(draws, source.local, names, asked)
    model = implied_model(sampled.model, sampled.mixture, any_type=asked.covariance_type is None)
    data = source.dataset(model)
    layout = layout_of(model, data.scaling)
    mixture = data.scaling.standardize(sampled.mixture)
    n_chains, n_draws, k = mixture.weights.shape
    rows = data.stand_ins.in_memory()

    with np.errstate(all="ignore"):  # an empty component's draws from a vague prior overflow
        centres = layout.family.centres(sampled.mixture.flatten())
        rng = generator(random_state)
        orders, sure = _find_orders(layout, rows, mixture.flatten(), centres, method, rng)
        if not source.local.roles and not np.isnan(source.local.values).any():
            some = thinned(points_of(rows), _MOST_ANCHORS, rng)
            _refuse_other_rows(layout, mixture.flatten(), some, data.sd)
        numbering = layout.ordering(permute_components(centres, orders).mean(axis=0))
        if sampled.has_named_components:
            numbering = usual_order(orders).argsort()
        orders = orders[:, numbering].reshape(n_chains, n_draws, k)
        before = float(rhat_of(linked(layout, mixture)).max())
        after = float(rhat_of(linked(layout, mixture.permute(orders))).max())
    tree, outcomes = rewrite(sampled, orders, source.given, also, leave)

    def those(*kinds: str) -> tuple[str, ...]:
        return tuple(name for name, outcome in outcomes.items() if outcome in kinds)

    return Relabelling(
        permutations=orders,
        posterior=tree,
        rhat_before=before,
        rhat_after=after,
        switching=switching_of(orders.reshape(-1, k), np.repeat(np.arange(n_chains), n_draws)),
        certainty=sure[numbering],
        permuted=those("permuted"),
        recoded=those("recoded"),
        untouched=those("untouched", "still_switched"),
        still_switched=those("still_switched"),
        family=layout.family.name,
        names=sampled.sources,
    )


def _refuse_other_rows(layout: Layout, draws: Mixture, rows: Stratum, sds: Array) -> None:
    """Rows far from every component all go to the widest, which would sort the draws by noise."""
    few = draws.take(evenly(len(draws.weights), _N_CANDIDATES)).continuous()
    densities = evaluate(components_of(layout), few, rows)[0] + np.log(sds).sum()
    far = (~(densities > -_FAR - 2 * len(sds))).all(axis=0)
    if np.average(far, weights=rows.counts) > _MOST_FAR:
        raise InputError(
            f"Read as a {layout.family.name} mixture, the draws do not describe these rows. Give "
            "the rows as the model saw them, in the same units, or give the family."
        )


def _find_orders(
    layout: Layout,
    rows: Strata,
    draws: Mixture,
    centres: Array,
    method: str,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """The orders (T, K), and the certainty of each label."""
    candidates = rng.permutation(len(centres))[:_N_CANDIDATES]
    points = points_of(rows)
    some = thinned(points, 2 * _MOST_ANCHORS, rng)
    each_row = evaluate(components_of(layout), draws.take(candidates).continuous(), some)[0]
    likeliest = candidates[np.nan_to_num(each_row @ some.counts, nan=-np.inf).argmax()]
    pivots = [likeliest, *candidates[: _N_PIVOTS - 1]]
    size = int(np.clip(_MOST_MEMBERSHIPS // centres.size, 128, _MOST_ANCHORS))
    anchors = Anchors.of(layout, draws.take(pivots[0]), points, rows, size, rng)
    memberships = anchors.memberships(draws)
    if method == "ordering":
        orders = layout.ordering(centres)
    elif method == "ecr":
        orders = ecr(anchors, memberships, memberships[pivots[0]])
    else:  # it has local optima of its own, so start it from several pivots
        tries = [stephens(anchors, memberships, memberships[pivot]) for pivot in pivots]
        orders, gains = max(tries, key=lambda found: assign(found[1])[1].sum())
        return orders, certainty(gains, orders)
    mean = memberships[np.arange(len(orders))[:, None], orders].mean(axis=0)
    return orders, certainty(anchors.agreement(memberships, mean), orders)
