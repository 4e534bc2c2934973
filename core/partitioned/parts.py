"""Rows that stay in their partitions, with a sample of them on the client."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TypeVar

import numpy as np

from mixcheck.core.arrays import Array, systematic_hits
from mixcheck.core.data.observations import Observations
from mixcheck.core.data.scaling import Scaling
from mixcheck.core.data.stand_ins import Part
from mixcheck.core.data.strata import stratify
from mixcheck.core.data.validation import Faults
from mixcheck.core.partitioned.collection import Collection, Partition
from mixcheck.core.partitioned.survey import SAMPLE_ROWS, WeightSums, joined, stacked, survey

Outcome = TypeVar("Outcome")

_ISOLATED_ROWS = 20_000  # from all partitions
_ISOLATED_ROWS_EACH = (4, 64)  # the least and the most from one


@dataclass(frozen=True)
class Partitions:
    """Each partition is a part, less the repeated rows, which form one more part on the client.

    The collapse rule counts distinct rows part by part, so it would take a value that ten
    partitions hold for ten values.
    """

    collection: Collection
    repeated: Observations  # rows that the sample saw more than once, with their full counts
    variances: Array
    factor: float = 1.0  # by which sampling weights are rescaled

    def map(self, scaling: Scaling, function: Callable[[Part], Outcome]) -> list[Outcome]:
        on_rows = partial(_on_rows, function, scaling, self.factor)
        found = self.collection.map(partial(_on_the_rest, on_rows, self.repeated.table))
        return list(chain(on_rows(self.repeated), *found))


def read_partitions(
    rows: Observations,
) -> tuple[Observations, Faults, WeightSums, Partitions | None]:
    """The distinct rows if they are few; otherwise a sample, and the partitions."""
    collection = Collection.of(rows)
    found = survey(collection)
    if found.distinct is not None:
        return found.distinct, found.faults, found.weights, None
    stride = found.weights.total / SAMPLE_ROWS
    n_isolated = int(np.clip(_ISOLATED_ROWS // len(collection), *_ISOLATED_ROWS_EACH))
    drawn = collection.map(partial(_draw, stride, n_isolated, np.sqrt(found.variances)))
    sightings = joined([part.changed(weights=np.maximum(part.counts, 1)) for part in drawn])
    repeated = sightings.take(sightings.counts > 1)
    if len(repeated):
        counts = collection.reduce(partial(_count, repeated.table), _added)
        repeated = repeated.changed(weights=counts)
    # A draw counts as one row, so that tests on the sample see no more evidence than it holds.
    partitions = Partitions(collection, repeated, found.variances)
    return joined(drawn), found.faults, found.weights, partitions


def sample_with_weights(rows: Observations, weights: WeightSums) -> Observations:
    """Up to about `SAMPLE_ROWS` rows, all equally likely, unmerged and with their own weights.

    What sampling weights add to a variance depends on each row's own, which merging loses.
    """
    drawn = Collection.of(rows).map(partial(_thin, min(SAMPLE_ROWS / weights.n_positive, 1)))
    return stacked(drawn)


def _thin(chance: float, partition: Partition) -> Observations:
    rows = partition.rows.counted()
    rows = rows.take(np.lexsort([rows.counts, rows.lower]))  # a shuffle's order is not repeatable
    hits = systematic_hits(np.full(len(rows), chance), np.random.default_rng(partition.number))
    return rows.take(hits > 0)


def _draw(stride: float, n_isolated: int, sds: Array, partition: Partition) -> Observations:
    """Every `stride`th of the sorted rows with its hits, and the most isolated rows with none."""
    rows = partition.rows.distinct()
    hits = systematic_hits(rows.counts / stride, np.random.default_rng(partition.number))
    chosen = hits > 0
    chosen[_most_isolated(np.nan_to_num(rows.values, posinf=0, neginf=0), sds, n_isolated)] = True
    return rows.changed(weights=hits).take(chosen)


def _most_isolated(values: Array, sds: Array, count: int) -> Array:
    """The rows beside the widest gaps. A component can collapse on these, however rare they are."""
    if len(values) <= count:
        return np.arange(len(values))
    isolation = np.zeros(len(values))
    for column, sd in zip(values.T, sds, strict=True):
        order = np.argsort(column, kind="stable")
        gaps = np.diff(column[order], prepend=-np.inf, append=np.inf) / (sd or 1)
        isolation[order] = np.maximum(isolation[order], np.maximum(gaps[:-1], gaps[1:]))
    return np.argpartition(isolation, -count)[-count:]


def _count(sought: Array, partition: Partition) -> Array:
    rows = partition.rows.distinct()
    present, places = _find(sought, rows.table)
    totals = np.zeros(len(sought))
    totals[present] = rows.counts[places]
    return totals


def _on_the_rest(
    on_rows: Callable[[Observations], Outcome], repeated: Array, partition: Partition
) -> Outcome:
    rows = partition.rows.distinct()
    _, places = _find(repeated, rows.table)
    return on_rows(rows.take(np.delete(np.arange(len(rows)), places)) if len(places) else rows)


def _on_rows(
    function: Callable[[Part], Outcome], scaling: Scaling, factor: float, rows: Observations
) -> list[Outcome]:
    """The outcome for these rows as one part, or none if there are no rows."""
    rows = rows.scaled(factor)
    return [function(Part(rows, stratify(rows, scaling)))] if len(rows) else []


def _find(sought: Array, rows: Array) -> tuple[Array, Array]:
    """Which of `sought` are among the sorted `rows`, and where those are."""
    if not len(sought) or not len(rows):
        return np.empty(0, dtype=int), np.empty(0, dtype=int)
    places = np.minimum(np.searchsorted(_sortable(rows), _sortable(sought)), len(rows) - 1)
    present = np.flatnonzero(np.isclose(rows[places], sought, 0, 0, equal_nan=True).all(axis=1))
    return present, places[present]


def _sortable(rows: Array) -> Array:
    """One item for each row. Records compare field by field, as `merge_duplicates` sorts."""
    if rows.shape[1] == 1:
        return rows[:, 0]
    return np.ascontiguousarray(rows).view([("", float)] * rows.shape[1])[:, 0]


def _added(*counts: Array) -> Array:
    return np.asarray(counts).sum(axis=0)
