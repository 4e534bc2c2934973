"""Rows that stay in their partitions, with a sample of them on the client."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.collection import Collection, Partition
from mixcheck.core.data import Part
from mixcheck.core.rows import Table, merge_duplicates
from mixcheck.core.scaling import Scaling
from mixcheck.core.survey import Survey, counted_rows, merge_tables

Outcome = TypeVar("Outcome")

SAMPLE_ROWS = 100_000
_ISOLATED_ROWS = 20_000  # from all partitions
_ISOLATED_ROWS_EACH = (4, 64)  # the least and the most from one


class Sample(NamedTuple):
    """What the client learns of the rows themselves, in the user's units."""

    drawn: Table
    repeated: Array  # (m, d), sorted: rows that were seen more than once


@dataclass(frozen=True)
class Partitioned:
    """Each partition is a part, less the repeated rows, which form one more part on the client.

    The collapse rule counts distinct rows part by part, so it would take a value that ten
    partitions hold for ten values.
    """

    collection: Collection
    scaling: Scaling
    local: Part
    repeated: Part
    all_local: bool = False

    @classmethod
    def of(cls, collection: Collection, sample: Sample, scaling: Scaling) -> "Partitioned":
        counts = np.empty(0)
        if len(sample.repeated):
            counts = collection.reduce(partial(_count, sample.repeated), _added)
        local = Part.of(sample.drawn.values, sample.drawn.counts, scaling)
        return cls(collection, scaling, local, Part.of(sample.repeated, counts, scaling))

    def map(self, function: Callable[[Part], Outcome]) -> list[Outcome]:
        own = [function(self.repeated)] if len(self.repeated.raw) else []
        found = self.collection.map(partial(_on_part, function, self.scaling, self.repeated.raw))
        return own + [outcome for outcomes in found for outcome in outcomes]


def draw_sample(collection: Collection, found: Survey) -> Sample:
    """About `SAMPLE_ROWS` rows, each with a chance in proportion to its weight."""
    stride = found.n / SAMPLE_ROWS
    n_isolated = int(np.clip(_ISOLATED_ROWS // len(collection), *_ISOLATED_ROWS_EACH))
    tables = collection.map(partial(_draw, stride, n_isolated, np.sqrt(found.variances)))
    hits = merge_tables(tables)
    sightings = merge_tables([Table(table.values, np.maximum(table.counts, 1)) for table in tables])
    drawn = hits.counts > 0
    # A draw counts as one row, so that tests on the sample see no more evidence than it holds.
    # Only fractional weights can make it stand for less.
    return Sample(
        Table(hits.values[drawn], hits.counts[drawn] * min(stride, 1)),
        sightings.values[sightings.counts > 1],
    )


def _draw(stride: float, n_isolated: int, sds: Array, partition: Partition) -> Table:
    """Every `stride`th of the sorted rows with its hits, and the most isolated rows with none."""
    raw, counts = _distinct_rows(partition)
    start = np.random.default_rng(partition.number).random()
    hits = np.diff(np.floor(np.cumsum(counts) / stride + start), prepend=0)
    chosen = hits > 0
    chosen[_most_isolated(raw, sds, n_isolated)] = True
    return Table(raw[chosen], hits[chosen])


def _most_isolated(raw: Array, sds: Array, count: int) -> Array:
    """The rows beside the widest gaps. A component can collapse on these, however rare they are."""
    if len(raw) <= count:
        return np.arange(len(raw))
    isolation = np.zeros(len(raw))
    for column, sd in zip(raw.T, sds, strict=True):
        order = np.argsort(column, kind="stable")
        gaps = np.diff(column[order], prepend=-np.inf, append=np.inf) / (sd or 1)
        isolation[order] = np.maximum(isolation[order], np.maximum(gaps[:-1], gaps[1:]))
    return np.argpartition(isolation, -count)[-count:]


def _count(wanted: Array, partition: Partition) -> Array:
    raw, counts = _distinct_rows(partition)
    present, places = _find(wanted, raw)
    totals = np.zeros(len(wanted))
    totals[present] = counts[places]
    return totals


def _on_part(
    function: Callable[[Part], Outcome], scaling: Scaling, repeated: Array, partition: Partition
) -> list[Outcome]:
    """The outcome for the partition's own rows, or none if it has no such rows."""
    raw, counts = _distinct_rows(partition)
    _, places = _find(repeated, raw)
    if len(places):
        raw, counts = np.delete(raw, places, axis=0), np.delete(counts, places)
    return [function(Part.of(raw, counts, scaling))] if len(raw) else []


def _distinct_rows(partition: Partition) -> tuple[Array, Array]:
    return merge_duplicates(*counted_rows(partition))


def _find(wanted: Array, rows: Array) -> tuple[Array, Array]:
    """Which of `wanted` are among the sorted `rows`, and where those are."""
    if not len(wanted) or not len(rows):
        return np.empty(0, dtype=int), np.empty(0, dtype=int)
    places = np.minimum(np.searchsorted(_sortable(rows), _sortable(wanted)), len(rows) - 1)
    present = np.flatnonzero((rows[places] == wanted).all(axis=1))
    return present, places[present]


def _sortable(rows: Array) -> Array:
    """One item for each row. Records compare field by field, as `merge_duplicates` sorts."""
    if rows.shape[1] == 1:
        return rows[:, 0]
    return np.ascontiguousarray(rows).view([("", float)] * rows.shape[1])[:, 0]


def _added(counts: list[Array]) -> Array:
    return np.asarray(counts).sum(axis=0)
