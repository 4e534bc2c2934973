"""The log-likelihood that optimisers and samplers use. It is held against the plain one."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mixcheck.core.arrays import IMPOSSIBLE, AnyArray
from mixcheck.core.compute.compiled import in_blocks, sum_blocks, with_room
from mixcheck.core.data.strata import Strata, Stratum
from mixcheck.core.layout import Held, Layout
from mixcheck.core.mixture import Mixture
from mixcheck.models.families import BY_FAMILY
from mixcheck.models.families.tails import both_tails, log_between

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(3)


class RowBlocks(NamedTuple):
    """All rows of one form, in blocks of one stratum each, as compiled code takes them."""

    # Values (room, c, B), counts (room, B), and each block's group, pattern and holds_point.
    arrays: tuple[AnyArray, ...]
    n_blocks: AnyArray
    seen: AnyArray  # (patterns, d): the columns that each pattern holds; None if all do

    @classmethod
    def of(cls, strata: list[Stratum]) -> "RowBlocks":
        width, patterns = strata[0].values.shape[1], sorted({s.kind.missing for s in strata})
        plain = len(strata) == 1 and strata[0].kind.form == "exact"
        size = 256 if width > 1 else 128
        size = size if plain or sum(map(len, strata)) > size * len(strata) else 32
        values, counts = zip(*(in_blocks(s.values, s.counts, size) for s in strata), strict=True)
        tags = [(s.kind.group, patterns.index(s.kind.missing), s.kind.holds_point) for s in strata]
        n_blocks = list(map(len, counts))
        arrays = np.concatenate(values), np.concatenate(counts), np.repeat(tags, n_blocks, axis=0)
        blocks = tuple(with_room(each, _room_for(len(each), 256)) for each in arrays)
        seen = np.ones((1 << max(len(patterns) - 1, 3).bit_length(), width))
        for index, pattern in enumerate(patterns):
            seen[index, list(pattern)] = 0
        return cls(blocks, np.int64(sum(n_blocks)), None if seen.all() else seen)


def blocks_by_form(rows: Strata, narrow: float) -> dict[str, RowBlocks]:
    """Intervals under the width `narrow` are a form of their own, which quadrature integrates."""
    by_form: dict[str, list[Stratum]] = {}
    for each in rows:
        forms: dict[str, Any] = {each.kind.form: slice(None)}
        if each.kind.form == "between":
            small = np.ptp(each.values, axis=1) < narrow
            forms = {"narrow": small, "between": ~small}
        for form, chosen in forms.items():
            own = Stratum(each.values[chosen], each.counts[chosen], each.kind)
            if len(own):
                by_form.setdefault(form, []).append(own)
    return {form: RowBlocks.of(strata) for form, strata in by_form.items()}


def _room_for(needed: int, least: int) -> int:
    """It grows fourfold at a time, so that similar sizes share compiled code."""
    return least if least >= needed else _room_for(needed, 4 * least)


def log_likelihood(
    layout: Layout, rows: dict[str, RowBlocks], held: Held, vector: AnyArray
) -> AnyArray:
    """At one vector, with a gradient. To be called under jit."""
    total = 0.0
    for form, blocks in rows.items():
        terms = _terms(layout, form, blocks.seen, held, vector)
        # Each block is differentiated as it is summed, so no reverse pass stores (K, n) values.
        frozen = jax.lax.stop_gradient(terms)
        block = jax.value_and_grad(partial(_of_block, layout, form, blocks.seen is not None))
        value, slopes = sum_blocks(partial(block, frozen), blocks.arrays, 0, blocks.n_blocks)
        # Zero in value, these hand the summed slopes on to the chain rule.
        zeros = jax.tree.map(lambda slope, x, x0: (slope * (x - x0)).sum(), slopes, terms, frozen)
        total += value + sum(jax.tree.leaves(zeros))
    return total


def log_likelihoods(
    layout: Layout, rows: dict[str, RowBlocks], held: Held, vectors: AnyArray
) -> AnyArray:
    """At a few vectors together, without gradients. To be called under jit."""
    total = 0.0
    for form, blocks in rows.items():
        terms = jax.vmap(partial(_terms, layout, form, blocks.seen, held))(vectors)
        of_block = partial(_of_block, layout, form, blocks.seen is not None)
        block = jax.vmap(of_block, in_axes=(0, None, None, None))
        total += sum_blocks(partial(block, terms), blocks.arrays, 0, blocks.n_blocks)
    return total


def _terms(layout: Layout, form: str, seen: AnyArray, held: Held, vector: AnyArray) -> Any:
    """What a block needs of the parameters: the labels' log shares, and the components."""
    parts, module = layout.split(vector, held), BY_FAMILY[layout.family.name]
    if form not in ("exact", "narrow"):
        scales = jnp.exp(parts.log_scales)[..., None]
        own = layout.family.values(Mixture(None, parts.locations, scales, parts.extras))
    else:
        own = module.constants(parts, seen)
    return parts.log_shares, own


def _of_block(
    layout: Layout,
    form: str,
    has_patterns: bool,
    terms: Any,
    y: AnyArray,
    counts: AnyArray,
    tags: AnyArray,
) -> AnyArray:
    module, (log_shares, own) = BY_FAMILY[layout.family.name], terms
    log_shares = log_shares[tags[0] if layout.n_groups > 1 else 0][:, None]
    log_weights, log_point = log_shares[: layout.n_components], log_shares[layout.n_components :]
    if form == "point":
        return log_point.sum() * counts.sum()
    if has_patterns:
        own = jax.tree.map(lambda leaf: leaf[tags[1]], own)
    if form == "exact":
        joint = log_weights + module.log_density(own, y)
    elif form == "narrow":
        half = (y[1] - y[0]) / 2
        nodes = (y[0] + half * (1 + _NODES[:, None])).reshape(1, -1)
        joint = (log_weights + module.log_density(own, nodes)).reshape(-1, len(_NODES), len(half))
        joint = (joint + jnp.log(_WEIGHTS[:, None] * half)).reshape(-1, len(half))
    else:
        x = jnp.exp(jnp.maximum(y, -300.0)) if layout.family.positive else jnp.maximum(y, -1e30)
        tails = [both_tails(*module.log_tail(own, end)) for end in x]
        log_p = log_between(*tails) if form == "between" else tails[0][form == "above"]
        joint = log_weights + log_p
    if len(log_point) and form != "exact":
        point = jnp.where(tags[2] > 0, log_point, IMPOSSIBLE)
        joint = jnp.concatenate([joint, jnp.broadcast_to(point, (len(point), len(counts)))])
    top = jax.lax.stop_gradient(joint.max(axis=0))
    return (counts * (top + jnp.log(jnp.exp(joint - top).sum(axis=0)))).sum()


def cost_of(layout: Layout, rows: dict[str, RowBlocks]) -> int:
    """Roughly, the arithmetic in one evaluation: rows times components times columns."""
    tail = 40 if BY_FAMILY[layout.family.name].COSTLY_TAILS else 3
    each: dict[str, int] = {"exact": layout.n_columns, "point": 0, "narrow": 3, "between": 2 * tail}
    sizes = {form: int(own.n_blocks) * own.arrays[1].shape[1] for form, own in rows.items()}
    n_patterns = sum(len(own.seen) for own in rows.values() if own.seen is not None)
    fixed = 256 + n_patterns * layout.correlated * layout.n_columns**3 // 2
    return layout.n_components * (
        sum(each.get(form, tail) * n for form, n in sizes.items()) + fixed
    )
