"""The interface through which EM sees data, and its in-memory forms."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import jax
import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.blocks import (
    CHUNK_BLOCKS,
    CHUNK_ROWS,
    BlockFunction,
    Chunk,
    blocks_for,
    kernel_for,
    make_chunk,
)
from mixcheck.core.threads import N_THREADS, in_parallel

# Below this many blocks, handing work to another thread costs more than it saves.
_BLOCKS_WORTH_A_THREAD = 48


class Rows(Protocol):
    """Weighted rows in working units, over which a function can be summed."""

    @property
    def n(self) -> float:
        """The number of rows that they stand for."""

    @property
    def resolution(self) -> Array:
        """(d,): the smallest step between each column's values, or 0 if they are exact."""

    def total(
        self, function: BlockFunction, static: Hashable, parameters: Any, runs: Array | None = None
    ) -> Any:
        """Sum `function` over all rows, once for each set in a batch of parameters.

        `runs` numbers the sets, for rows that differ from one run to another.
        """


@dataclass(frozen=True)
class Table:
    """Rows in memory, each with a count."""

    values: Array  # (m, d)
    counts: Array  # (m,)

    def __len__(self) -> int:
        return len(self.counts)

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (self.values, self.counts)  # device arrays would come back as float32

    @cached_property
    def n(self) -> float:
        return float(self.counts.sum())

    @cached_property
    def resolution(self) -> Array:
        steps = [np.diff(np.unique(column)) for column in self.values.T]
        return np.array([each.min() if len(each) else 0 for each in steps])

    @cached_property
    def chunks(self) -> list[tuple[Chunk, int]]:
        """The rows on JAX's device, with the number of blocks that each chunk uses."""
        pieces = [slice(start, start + CHUNK_ROWS) for start in range(0, len(self), CHUNK_ROWS)]
        return [
            (
                make_chunk(self.values[None, piece], self.counts[None, piece]),
                blocks_for(len(self.counts[piece])),
            )
            for piece in pieces
        ]

    def total(
        self, function: BlockFunction, static: Hashable, parameters: Any, runs: Array | None = None
    ) -> Any:
        lanes = np.arange(len(jax.tree.leaves(parameters)[0]))
        jobs = [_Job(chunk, lanes, 0 * lanes, n_blocks) for chunk, n_blocks in self.chunks]
        return _run(jobs, function, static, parameters)


@dataclass(frozen=True)
class Replicates:
    """Many tables of one size, each for its own runs of a batch, as the bootstrap needs them."""

    values: Array  # (tables, m, d), with m at most CHUNK_ROWS
    counts: Array  # (tables, m)
    runs_per_table: int = 1

    @cached_property
    def n(self) -> float:
        return float(self.counts[0].sum())

    @property
    def resolution(self) -> Array:
        return np.zeros(self.values.shape[-1])

    @cached_property
    def _chunks(self) -> list[Chunk]:
        step = CHUNK_BLOCKS // blocks_for(self.counts.shape[1])
        return [
            make_chunk(self.values[start : start + step], self.counts[start : start + step])
            for start in range(0, len(self.counts), step)
        ]

    def total(
        self, function: BlockFunction, static: Hashable, parameters: Any, runs: Array | None = None
    ) -> Any:
        n_blocks = blocks_for(self.counts.shape[1])
        if runs is None:
            runs = np.arange(len(self.counts) * self.runs_per_table)
        homes, places = np.divmod(runs // self.runs_per_table, CHUNK_BLOCKS // n_blocks)
        jobs = []
        for home in np.unique(homes):
            lanes = np.flatnonzero(homes == home)
            jobs.append(_Job(self._chunks[home], lanes, places[lanes] * n_blocks, n_blocks))
        return _run(jobs, function, static, parameters)


@dataclass(frozen=True)
class _Job:
    """Some of a batch's parameters, each to be summed over a range of one chunk's blocks."""

    chunk: Chunk
    lanes: Array
    first: Array
    n_blocks: int

    def pieces(self, size: int) -> list["_Job"]:
        cuts = [slice(start, start + size) for start in range(0, len(self.lanes), size)]
        return [_Job(self.chunk, self.lanes[cut], self.first[cut], self.n_blocks) for cut in cuts]


def _run(jobs: list[_Job], function: BlockFunction, static: Hashable, parameters: Any) -> Any:
    leaves = jax.tree.leaves(parameters)
    d = jobs[0].chunk.values.shape[1]
    kernel = kernel_for(function, static, parameters, d)
    size = kernel.n_lanes
    if len(jobs) == 1:
        worthwhile = -(-_BLOCKS_WORTH_A_THREAD // (jobs[0].n_blocks * d))
        size = min(size, max(worthwhile, -(-len(leaves[0]) // N_THREADS)))
    jobs = [piece for job in jobs for piece in job.pieces(size)]

    def work(job: _Job) -> Array:
        own = [leaf[job.lanes] for leaf in leaves]
        return kernel(job.chunk, own, job.first, job.first + job.n_blocks)

    total = None
    # A few jobs at a time, so that their sums do not pile up in memory.
    wave = 16 * N_THREADS if kernel.n_lanes > 1 else N_THREADS
    for start in range(0, len(jobs), wave):
        running = jobs[start : start + wave]
        for job, sums in zip(running, in_parallel(work, running), strict=True):
            if total is None:
                total = np.zeros((len(leaves[0]), sums.shape[1]))
            total[job.lanes] += sums
    assert total is not None
    return kernel.unflatten(total)


def merge_duplicates(values: Array, counts: Array | None = None) -> tuple[Array, Array]:
    """The distinct rows of (n, d) in sorted order, and their total counts.

    All work starts from this form, so that neither the order of rows nor the choice between a
    weight and a repeated row can change a result.
    """
    if values.shape[1] == 1 and counts is None:
        values = np.sort(values, axis=0)
    else:
        order = np.argsort(values[:, 0])
        if values.shape[1] > 1 and not np.diff(values[order, 0]).all():
            order = np.lexsort(values.T[::-1])
        values, counts = values[order], None if counts is None else counts[order]
    is_first = np.ones(len(values), dtype=bool)
    is_first[1:] = (values[1:] != values[:-1]).any(axis=1)
    if is_first.all():
        return values, np.ones(len(values)) if counts is None else counts
    firsts = np.flatnonzero(is_first)
    if counts is None:
        return values[firsts], np.diff(firsts, append=len(values)).astype(float)
    return values[firsts], np.add.reduceat(counts, firsts)
