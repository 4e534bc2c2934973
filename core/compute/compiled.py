"""Compiled sums over rows, for a batch of parameters.

Rows lie in blocks, and blocks and batches have room to spare. How much of that room is used is an
argument, so one compilation serves many sizes, and memory holds one block's values at a time.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from itertools import accumulate, count, pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from mixcheck.core.arrays import AnyArray, Array, jax_settings, last_axis, slices
from mixcheck.core.compute.compiler import Kernel, Program, kernel_of, shaped
from mixcheck.core.compute.threads import N_THREADS, in_order

Arrays = tuple[Array, ...]
Shapes = Sequence[tuple[int, ...]]

BLOCK_ROWS = 256
CHUNK_BLOCKS = 256
_MOST_ITEMS, _MOST_OUTPUTS = 64, 2**16  # of one compiled call
# In rows times components times columns: what is worth a thread, and what keeps Ctrl-C prompt.
_LEAST_COST, _MOST_COST = 10**6, 5 * 10**7


def in_blocks(values: Array, counts: Array, size: int = BLOCK_ROWS) -> tuple[Array, Array]:
    """Rows (..., m, c) as (blocks, c, size). Padding repeats a real row, and counts zero."""
    padding = [(0, 0)] * (counts.ndim - 1) + [(0, -counts.shape[-1] % size)]
    values = np.pad(values, [*padding, (0, 0)], mode="edge").reshape(-1, size, values.shape[-1])
    return values.swapaxes(1, 2), np.pad(counts, padding).reshape(-1, size)


def with_room(blocks: Array, capacity: int) -> Array:
    room = np.zeros((capacity, *blocks.shape[1:]), blocks.dtype)
    room[: len(blocks)] = blocks
    return room


def sum_blocks(function: Callable[..., Any], arrays: Any, first: Any, stop: Any) -> Any:
    """Sum `function` of each block of `arrays`, from `first` to `stop`. To be called under jit."""
    function = jax.jit(function, inline=True)  # traced once for the shapes and the loop

    def add(block: Any, so_far: Any) -> Any:
        return jax.tree.map(jnp.add, so_far, function(*(array[block] for array in arrays)))

    shapes = jax.eval_shape(function, *(array[0] for array in arrays))
    zeros = jax.tree.map(lambda shape: jnp.zeros(shape.shape), shapes)
    return jax.lax.fori_loop(first, stop, add, zeros)


def batched(function: Callable[..., Any], shared: Any, shapes: Shapes) -> Program:
    """`function(shared, *item)`, for a batch of items whose arrays have these shapes.

    It returns a tuple of arrays. Both travel as one row, since each array costs a transfer.
    """
    on_row = jax.jit(lambda shared, row: function(shared, *_cut(row, shapes)), inline=True)
    width = sum(map(math.prod, shapes))
    outputs = [each.shape for each in jax.eval_shape(on_row, shared, shaped(width))]
    size = sum(map(math.prod, outputs))

    def batch(shared: Any, rows: AnyArray, used: AnyArray) -> AnyArray:
        def fill(index: Any, found: AnyArray) -> AnyArray:
            row = jnp.concatenate([each.ravel() for each in on_row(shared, rows[index])])
            return found.at[index].set(row)

        return jax.lax.fori_loop(0, used, fill, jnp.zeros((len(rows), size)))

    return Program(batch, (shared, shaped(_room(size), width), 0), outputs)


def total(kernel: Kernel, items: Arrays, terms: Sequence[tuple[Any, Array]], cost: int) -> Arrays:
    """Each item's sum over the terms, by a `batched` kernel on all threads.

    A term is a `shared` and the numbers of the items that it serves, each at this `cost`.
    """
    rows = last_axis(list(items), (len(items[0]),))
    sums = np.zeros((len(rows), sum(map(math.prod, kernel.outputs))))
    room = _room(sums.shape[1])
    per_thread = math.ceil(sum(len(served) for _, served in terms) / N_THREADS)
    size = min(max(per_thread, _LEAST_COST // cost), max(_MOST_COST // cost, 1), room)
    calls = [(each, served[at]) for each, served in terms for at in slices(len(served), size)]

    def work(call: tuple[Any, Array]) -> Array:
        shared, served = call
        found = kernel.run(shared, with_room(rows[served], room), len(served))
        return np.asarray(found)[: len(served)]

    for (_, served), found in zip(calls, in_order(work, calls), strict=True):
        sums[served] += found
    return _cut(sums, kernel.outputs)


def _room(n_outputs: int) -> int:
    return min(max(_MOST_OUTPUTS // n_outputs, 1), _MOST_ITEMS)


class Chunks:
    """Rows, or replicates of them, on JAX's device, in chunks of blocks that all have one shape."""

    def __init__(self, values: Array, counts: Array) -> None:
        self.n_columns = values.shape[-1]
        self.blocks_each = math.ceil(counts.shape[-1] / BLOCK_ROWS)
        # A chunk at a time, so that very many rows are not copied twice.
        pieces = slices(len(counts), BLOCK_ROWS * CHUNK_BLOCKS)
        chunks = (
            [with_room(part[at], CHUNK_BLOCKS) for part in blocks]
            for blocks in (in_blocks(values[piece], counts[piece]) for piece in pieces)
            for at in slices(len(blocks[0]), CHUNK_BLOCKS)
        )
        with jax_settings():
            self.chunks = [
                jax.device_put((*chunk, np.int64(index * CHUNK_BLOCKS)))
                for index, chunk in enumerate(chunks)
            ]

    def sum(
        self, function: Any, static: Hashable, parameters: Arrays, tables: Array | None = None
    ) -> Arrays:
        """As `Blocks.sum`."""
        shapes = tuple(leaf.shape[1:] for leaf in parameters)
        kernel = kernel_of(_over_chunks, function, static, shapes, self.n_columns)
        first = self.blocks_each * (np.zeros(len(parameters[0])) if tables is None else tables)
        stop = first + self.blocks_each
        terms = [
            (chunk, np.flatnonzero((first < start + CHUNK_BLOCKS) & (stop > start)))
            for chunk, start in zip(self.chunks, count(0, CHUNK_BLOCKS))
        ]
        cost = min(self.blocks_each, CHUNK_BLOCKS) * BLOCK_ROWS * self.n_columns
        return total(kernel, (first, stop, *parameters), terms, cost * parameters[0][0].size)


def _over_chunks(function: Any, static: Hashable, shapes: Shapes, n_columns: int) -> Program:
    def over_chunk(chunk: Any, first: AnyArray, stop: AnyArray, *parameters: AnyArray) -> Any:
        *blocks, start = chunk
        ends = (jnp.clip(end.astype(int) - start, 0, CHUNK_BLOCKS) for end in (first, stop))
        return sum_blocks(partial(function, static, parameters), blocks, *ends)

    blocks = shaped(CHUNK_BLOCKS, n_columns, BLOCK_ROWS), shaped(CHUNK_BLOCKS, BLOCK_ROWS)
    return batched(over_chunk, (*blocks, np.int64(0)), ((), (), *shapes))


def _cut(flat: AnyArray, shapes: Shapes) -> tuple[AnyArray, ...]:
    ends = pairwise(accumulate(map(math.prod, shapes), initial=0))
    return tuple(
        flat[..., start:stop].reshape((*flat.shape[:-1], *shape))
        for (start, stop), shape in zip(ends, shapes, strict=True)
    )
