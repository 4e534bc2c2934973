"""The compiled loop that sums a function over blocks of rows.

Rows lie in chunks of one fixed shape, and the loop's bounds are arguments. So one compilation
serves data of every size, and memory holds one block's (K, rows) values at a time.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import lru_cache
from threading import Lock
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from mixcheck.core.arrays import AnyArray, Array, float64

BLOCK_ROWS = 256
CHUNK_BLOCKS = 256
CHUNK_ROWS = BLOCK_ROWS * CHUNK_BLOCKS
MAX_LANES = 64
_MAX_OUTPUT_VALUES = 2**16
# Dask's threads would each compile the same kernel, and race on NumPyro's global state.
_COMPILING = Lock()

# (static, parameters, rows as (d, BLOCK_ROWS), their counts) -> arrays to be summed
BlockFunction: TypeAlias = Callable[[Any, Any, AnyArray, AnyArray], Any]


class Chunk(NamedTuple):
    """Rows on JAX's device, padded with rows that count zero."""

    values: AnyArray  # (blocks, d, BLOCK_ROWS)
    counts: AnyArray  # (blocks, BLOCK_ROWS)


def blocks_for(n_rows: int) -> int:
    return -(-n_rows // BLOCK_ROWS)


def shaped(*shape: int) -> Any:
    """A stand-in for a float64 array, from which code is compiled."""
    return jax.ShapeDtypeStruct(shape, np.float64)


def chunk_shapes(d: int, capacity: int = CHUNK_BLOCKS) -> Chunk:
    return Chunk(shaped(capacity, d, BLOCK_ROWS), shaped(capacity, BLOCK_ROWS))


def make_chunk(values: Array, counts: Array, capacity: int = CHUNK_BLOCKS) -> Chunk:
    """Lay out tables (T, m, d) with counts (T, m), each starting on a new block."""
    n_tables, n_rows, d = values.shape
    used = n_tables * blocks_for(n_rows)
    # Padding repeats a real row, so that its density is finite.
    padding = ((0, 0), (0, -n_rows % BLOCK_ROWS))
    laid_values = np.zeros((capacity, d, BLOCK_ROWS))
    laid_counts = np.zeros((capacity, BLOCK_ROWS))
    padded = np.pad(values, (*padding, (0, 0)), mode="edge")
    laid_values[:used] = padded.reshape(used, BLOCK_ROWS, d).swapaxes(1, 2)
    laid_counts[:used] = np.pad(counts, padding).reshape(used, BLOCK_ROWS)
    with float64():
        return Chunk(*jax.device_put((laid_values, laid_counts)))


def sum_blocks(function: Callable[..., Any], chunk: Chunk, first: Any, stop: Any) -> Any:
    """Sum `function(rows, counts)` over blocks `first` to `stop`. To be called under jit."""
    function = jax.jit(function, inline=True)  # traced once for the shapes and the loop

    def add(block: Any, total: Any) -> Any:
        return jax.tree.map(jnp.add, total, function(chunk.values[block], chunk.counts[block]))

    shapes = jax.eval_shape(function, chunk.values[0], chunk.counts[0])
    zeros = jax.tree.map(lambda shape: jnp.zeros(shape.shape), shapes)
    return jax.lax.fori_loop(first, stop, add, zeros)


@dataclass(frozen=True)
class Kernel:
    """A block function compiled for a batch of up to `n_lanes` sets of parameters."""

    n_lanes: int
    compiled: Any
    outputs: Any  # the shapes of one lane's sums

    def __call__(self, chunk: Chunk, parameters: list[Array], first: Array, stop: Array) -> Array:
        """Each lane's sums over its own range of blocks, flattened to (lanes, values)."""
        used = len(first)
        packed = np.column_stack([first, stop, *(leaf.reshape(used, -1) for leaf in parameters)])
        lanes = np.zeros((self.n_lanes, packed.shape[1]))
        lanes[:used] = packed
        return np.asarray(self.compiled(chunk, lanes, used))[:used]

    def unflatten(self, sums: Array) -> Any:
        shapes, tree = jax.tree.flatten(self.outputs)
        return jax.tree.unflatten(tree, _cut(sums, [shape.shape for shape in shapes]))


def _cut(flat: AnyArray, shapes: list[tuple[int, ...]]) -> list[AnyArray]:
    pieces, start = [], 0
    for shape in shapes:
        stop = start + int(np.prod(shape))
        pieces.append(flat[..., start:stop].reshape((*flat.shape[:-1], *shape)))
        start = stop
    return pieces


def kernel_for(function: BlockFunction, static: Hashable, parameters: Any, d: int) -> Kernel:
    """Compile `function` for a batch of parameters, or find it compiled."""
    leaves, tree = jax.tree.flatten(parameters)
    with _COMPILING:
        return _compile(function, static, tree, tuple(leaf.shape[1:] for leaf in leaves), d)


@lru_cache(maxsize=512)
def _compile(
    function: BlockFunction,
    static: Hashable,
    tree: Any,
    shapes: tuple[tuple[int, ...], ...],
    d: int,
) -> Kernel:
    @jax.jit
    def one_lane(chunk: Chunk, lane: AnyArray) -> Any:
        parameters = tree.unflatten(_cut(lane[2:], list(shapes)))
        first, stop = lane[:2].astype(int)
        return sum_blocks(lambda *block: function(static, parameters, *block), chunk, first, stop)

    with float64():
        chunk = chunk_shapes(d)
        width = 2 + sum(int(np.prod(shape)) for shape in shapes)
        outputs = jax.eval_shape(one_lane, chunk, shaped(width))
        size = sum(leaf.size for leaf in jax.tree.leaves(outputs))
        n_lanes = int(np.clip(_MAX_OUTPUT_VALUES // size, 1, MAX_LANES))

        def all_lanes(chunk: Chunk, lanes: AnyArray, used: AnyArray) -> AnyArray:
            def fill(lane: Any, sums: AnyArray) -> AnyArray:
                leaves = jax.tree.leaves(one_lane(chunk, lanes[lane]))
                return sums.at[lane].set(jnp.concatenate([leaf.ravel() for leaf in leaves]))

            return jax.lax.fori_loop(0, used, fill, jnp.zeros((n_lanes, size)))

        compiled = jax.jit(all_lanes).lower(chunk, shaped(n_lanes, width), 0).compile()
    return Kernel(n_lanes, compiled, outputs)
