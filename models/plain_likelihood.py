"""The plain model's likelihood of the rows as the user gave them.

It passes through neither the shared scaling and strata nor any summary, so it can expose their
faults.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import numpyro
from jax.scipy.special import logsumexp
from numpyro import distributions as dist

from mixcheck.core.arrays import AnyArray, Array, slices
from mixcheck.core.compute.compiled import Chunks
from mixcheck.core.data.dataset import Dataset
from mixcheck.core.data.observations import WINDOW, Observations
from mixcheck.core.data.stand_ins import Part
from mixcheck.core.families import FAMILIES
from mixcheck.core.model import Model
from mixcheck.models.families import BY_FAMILY
from mixcheck.models.families.tails import both_tails, log_between

_PIECE_ROWS = 2**20  # at a time, so that the device never holds a second copy of all the rows


def mixture_of(family: str, named: Mapping[str, AnyArray]) -> Any:
    """The distribution of one exact row, with its label summed out."""
    components = BY_FAMILY[family].distribution(dict(named))
    return dist.MixtureSameFamily(dist.Categorical(probs=named["weights"]), components)


def row_log_likelihoods(
    family: str, point_mass: str | None, named: Mapping[str, AnyArray], rows: Observations
) -> AnyArray:
    """(n,), for one set of parameters."""
    total = jnp.zeros(len(rows))
    for term in _terms(rows, point_mass):
        own = _log_likelihood(family, term.exact, _for_term(family, named, term), term.values.T)
        total = total.at[term.places].add(term.sign * own)
    return total


def group_sizes(
    family: str, point_mass: str | None, named: Mapping[str, AnyArray], rows: Observations
) -> AnyArray:
    """(groups,): the rows of each, with those that truncation is expected to have hidden."""
    sizes = jnp.asarray(np.bincount(rows.groups, rows.counts))
    for term in (term for term in _terms(rows, point_mass) if term.sign < 0):
        seen = _log_likelihood(family, False, _for_term(family, named, term), term.values.T)
        sizes = sizes.at[term.group].add(rows.counts[term.places] @ jnp.expm1(-seen))
    return sizes


def plain_log_likelihood(model: Model, data: Dataset, named: Mapping[str, Array]) -> Array:
    """Of all rows, for a batch of parameters in the user's units."""
    of_part = partial(_of_part, model.family.name, model.point_mass, dict(named))
    return np.sum(data.parts.map(of_part), axis=0)


class _Term(NamedTuple):
    """Rows of one group that enter the likelihood in the same way."""

    places: Array
    exact: bool
    values: Array  # the columns seen; or the two ends, and whether they hold the point mass
    group: int
    seen: Array
    sign: float


def _terms(rows: Observations, point_mass: str | None) -> Iterator[_Term]:
    missing = np.isnan(rows.values)
    at_zero = (rows.upper == 0) & (point_mass == "zero")
    exact = ~((rows.lower < rows.upper) | at_zero)
    for group in range(max(len(rows.group_names), 1)):
        member = (rows.counts > 0) & (rows.column("group") == group)
        patterns = np.unique(missing[member], axis=0) if missing.any() else missing[:1]
        for pattern in patterns:
            places = np.flatnonzero(member & exact & (missing == pattern).all(axis=1))
            if len(places):
                yield _Term(places, True, rows.values[places][:, ~pattern], group, ~pattern, 1)
        for sign, chosen, (lower, upper) in (
            (1, member & ~exact, (rows.lower, rows.upper)),
            (-1, member & rows.truncated, map(rows.column, WINDOW)),
        ):
            if chosen.any():
                lower, upper = lower[chosen], upper[chosen]
                holds = (upper == np.inf) & (point_mass == "never")
                if point_mass == "zero":  # a window holds its lower end; a row's interval does not
                    from_zero = (lower < 0) | (lower == upper) | ((lower == 0) & (sign < 0))
                    holds = from_zero & (upper >= 0)
                values = np.column_stack([lower, upper, holds])
                yield _Term(np.flatnonzero(chosen), False, values, group, ~missing[0], sign)


def _for_term(family: str, named: Mapping[str, AnyArray], term: _Term) -> dict[str, AnyArray]:
    """The parameters of the term's group and columns."""
    own = {}
    for name, by_group in (("weights", "group_weights"), ("point_mass", "group_point_masses")):
        if by_group in named:
            own[name] = named[by_group][..., term.group]
        else:
            own[name] = named[name] if name in named else 0 * own["weights"][..., 0]
    for parameter in FAMILIES[family].parameters:
        value, seen = named[parameter.name], np.flatnonzero(term.seen)
        if not term.seen.all() and parameter.role != "extra":
            is_matrix = parameter.link == "matrix"
            value = value[..., seen[:, None], seen] if is_matrix else value[..., seen]
        own[parameter.name] = value
    return own


def _log_likelihood(family: str, exact: bool, named: dict[str, AnyArray], x: AnyArray) -> AnyArray:
    """Of the values (c, B) of one term."""
    rest = jnp.log1p(-named["point_mass"])
    if exact:
        return rest + mixture_of(family, named).log_prob(x[0] if len(x) == 1 else x.T)
    floor = 0 if FAMILIES[family].positive else -np.inf
    tails = []
    for end in x[:2]:
        lowest, highest = end <= floor, end == np.inf
        usable = jnp.where(lowest | highest, 1.0, end)
        below, above = both_tails(*BY_FAMILY[family].log_tail(named, usable))
        nothing = jnp.full_like(below, -1e30)
        below = jnp.where(lowest, nothing, jnp.where(highest, 0, below))
        above = jnp.where(highest, nothing, jnp.where(lowest, 0, above))
        tails.append((below, above))
    inside = logsumexp(jnp.log(named["weights"])[:, None] + log_between(*tails), axis=0)
    point = jnp.log(jnp.where(x[2] > 0, named["point_mass"], 1)) + jnp.where(x[2] > 0, 0, -1e30)
    return jnp.logaddexp(rest + inside, point)


def _of_part(family: str, point_mass: str | None, named: dict[str, Array], part: Part) -> Array:
    total = np.zeros(len(named["weights"]))
    for rows in map(part.raw.take, slices(len(part.raw), _PIECE_ROWS)):
        for term in _terms(rows, point_mass):
            own = _for_term(family, named, term)
            chunks = Chunks(term.values, rows.counts[term.places])
            static = (family, term.exact, tuple(own))
            total += term.sign * chunks.sum(_of_block, static, tuple(own.values()))[0]
    return total


def _of_block(static: Any, parameters: Any, x: AnyArray, counts: AnyArray) -> tuple[AnyArray]:
    family, exact, names = static
    with numpyro.validation_enabled(False):
        named = dict(zip(names, parameters, strict=True))
        return ((counts * _log_likelihood(family, exact, named, x)).sum(),)
