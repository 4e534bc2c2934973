"""The compiled loop that sums a function over blocks of rows.

Rows lie in chunks of one fixed shape, and the loop's bounds are arguments. So one compilation
serves data of every size, and memory holds one block's (K, rows) values at a time.
"""

import math
from collections.abc import Callable, Hashable, Iterator
from functools import lru_cache
from threading import Lock, RLock
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mixcheck.core.arrays import AnyArray, Array, jax_settings, slices
from mixcheck.core.compute.threads import N_THREADS, in_parallel

BLOCK_ROWS = 256
CHUNK_BLOCKS = 256
_MAX_RUNS = 64  # in one compiled call
_MAX_OUTPUT_VALUES = 2**16
_BLOCKS_WORTH_A_THREAD = 48
# Dask's threads would each compile the same kernel, and race on NumPyro's global state.
COMPILING = RLock()
_IN_LAPACK = Lock()


def compile_for(function: Callable[..., Any], *arguments: Any) -> Callable[..., Any]:
    """Compile a function that several threads may call at once.

    jaxlib's LAPACK kernels block a thread of XLA's pool until that same pool has worked through
    their batch. As many of them at once as the pool has threads wait for ever, so they take turns.
    """
    with jax_settings():
        lowered = jax.jit(function).lower(*arguments)
        compiled = lowered.compile()

    def in_turn(*values: Any) -> Any:
        with _IN_LAPACK:
            return jax.block_until_ready(compiled(*values))

    return in_turn if "@lapack_" in lowered.as_text() else compiled


def shaped(*shape: int) -> Any:
    """A stand-in for a float64 array, from which code is compiled."""
    return jax.ShapeDtypeStruct(shape, np.float64)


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

    def add(block: Any, total: Any) -> Any:
        return jax.tree.map(jnp.add, total, function(*(array[block] for array in arrays)))

    shapes = jax.eval_shape(function, *(array[0] for array in arrays))
    zeros = jax.tree.map(lambda shape: jnp.zeros(shape.shape), shapes)
    return jax.lax.fori_loop(first, stop, add, zeros)


class _Job(NamedTuple):
    """Some runs of a batch, each to be summed over its own range of one chunk's blocks."""

    chunk: Any
    runs: Array
    first: Array
    stop: Array


class Chunks:
    """Rows, or replicates of them, on JAX's device."""

    def __init__(self, values: Array, counts: Array) -> None:
        self.n_columns = values.shape[-1]
        self.blocks_each = -(-counts.shape[-1] // BLOCK_ROWS)
        pieces = [(values, counts)]
        if counts.ndim == 1:  # a chunk at a time, so that very many rows are not copied twice
            cuts = range(BLOCK_ROWS * CHUNK_BLOCKS, len(counts), BLOCK_ROWS * CHUNK_BLOCKS)
            pieces = list(zip(np.split(values, cuts), np.split(counts, cuts), strict=True))
        with jax_settings():
            self.chunks = [
                jax.device_put(
                    [with_room(part[at : at + CHUNK_BLOCKS], CHUNK_BLOCKS) for part in laid]
                )
                for laid in (in_blocks(*piece) for piece in pieces)
                for at in range(0, len(laid[1]), CHUNK_BLOCKS)
            ]

    def total(
        self,
        function: Callable[..., Any],
        static: Hashable,
        parameters: tuple[Array, ...],
        tables: Array | None,
    ) -> tuple[Array, ...]:
        n_runs = len(parameters[0])
        shapes = tuple(leaf.shape[1:] for leaf in parameters)
        with COMPILING:
            compiled, room, outputs = _compile(function, static, shapes, self.n_columns)
        packed = np.hstack([leaf.reshape(n_runs, -1) for leaf in parameters])

        def work(job: _Job) -> Array:
            inputs = with_room(np.column_stack([job.first, job.stop, packed[job.runs]]), room)
            return np.asarray(compiled(job.chunk, inputs, len(job.runs)))[: len(job.runs)]

        jobs = list(self._jobs(np.zeros(n_runs, dtype=int) if tables is None else tables, room))
        total = np.zeros((n_runs, sum(map(math.prod, outputs))))
        # A few jobs at a time, so that their sums do not pile up in memory.
        wave = 16 * N_THREADS if room > 1 else N_THREADS
        for running in (jobs[piece] for piece in slices(len(jobs), wave)):
            for job, sums in zip(running, in_parallel(work, running), strict=True):
                total[job.runs] += sums
        return _cut(total, outputs)

    def _jobs(self, tables: Array, room: int) -> Iterator[_Job]:
        if len(self.chunks) == 1:
            worthwhile = -(-_BLOCKS_WORTH_A_THREAD // (self.blocks_each * self.n_columns))
            room = min(room, max(worthwhile, -(-len(tables) // N_THREADS)))
        for index, chunk in enumerate(self.chunks):
            start = tables * self.blocks_each - index * CHUNK_BLOCKS
            first = np.maximum(start, 0)
            stop = np.minimum(start + self.blocks_each, CHUNK_BLOCKS)
            here = np.flatnonzero(first < stop)
            for runs in (here[piece] for piece in slices(len(here), room)):
                yield _Job(chunk, runs, first[runs], stop[runs])


def _cut(flat: AnyArray, shapes: Any) -> tuple[AnyArray, ...]:
    ends = np.cumsum([0, *map(math.prod, shapes)])
    return tuple(
        flat[..., start:stop].reshape((*flat.shape[:-1], *shape))
        for start, stop, shape in zip(ends, ends[1:], shapes, strict=False)
    )


@lru_cache(maxsize=512)
def _compile(
    function: Callable[..., Any], static: Hashable, shapes: Any, n_columns: int
) -> tuple[Any, int, list[tuple[int, ...]]]:
    """The compiled loop, the runs that it has room for, and the shapes of one run's sums."""

    @jax.jit
    def one_run(chunk: Any, row: AnyArray) -> Any:
        first, stop = row[:2].astype(int)
        parameters = _cut(row[2:], shapes)
        return sum_blocks(lambda *block: function(static, parameters, *block), chunk, first, stop)

    with jax_settings():
        chunk = [shaped(CHUNK_BLOCKS, n_columns, BLOCK_ROWS), shaped(CHUNK_BLOCKS, BLOCK_ROWS)]
        width = 2 + sum(map(math.prod, shapes))
        outputs = jax.eval_shape(one_run, chunk, shaped(width))
        size = sum(leaf.size for leaf in outputs)
        room = int(np.clip(_MAX_OUTPUT_VALUES // size, 1, _MAX_RUNS))

        def all_runs(chunk: Any, inputs: AnyArray, used: AnyArray) -> AnyArray:
            def fill(run: Any, sums: AnyArray) -> AnyArray:
                leaves = one_run(chunk, inputs[run])
                return sums.at[run].set(jnp.concatenate([leaf.ravel() for leaf in leaves]))

            return jax.lax.fori_loop(0, used, fill, jnp.zeros((room, size)))

    compiled = compile_for(all_runs, chunk, shaped(room, width), 0)
    return compiled, room, [leaf.shape for leaf in outputs]
