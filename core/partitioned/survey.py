"""The first pass over partitioned rows: their faults, their spread, and all of them if few."""

from functools import partial
from typing import NamedTuple

import numpy as np

from mixcheck.core import validation
from mixcheck.core.arrays import Array
from mixcheck.core.collection import Collection, Partition
from mixcheck.core.errors import InputError
from mixcheck.core.families import Family
from mixcheck.core.rows import Table, merge_duplicates


class Survey(NamedTuple):
    """What some partitions hold, in the user's units."""

    n_rows: int
    faults: Array  # as `validation.count_faults` gives them
    weight_range: Array  # the lowest weight and the highest; empty without weights
    n_negative_weights: int
    n: float  # the sum of the weights
    mean: Array  # (d,)
    variances: Array
    distinct: Table | None  # None if there are too many


def survey(collection: Collection, family: Family, most_rows: int) -> Survey:
    """Refuse bad data as in memory, and keep the distinct rows if there are up to `most_rows`."""
    found = collection.reduce(partial(_survey, most_rows), partial(_merge, most_rows))
    validation.check_shape(found.n_rows, len(found.mean), family)
    if found.n_negative_weights and np.isfinite(found.weight_range).all():
        negatives = validation.counted(found.n_negative_weights, "negative value")
        raise InputError(f"The weights hold {negatives}; a weight counts rows.")
    if len(found.weight_range):  # every other fault of the weights shows in their extremes
        validation.as_counts(found.weight_range, 2)
    validation.refuse_faults(found.faults, family)
    return found


def counted_rows(partition: Partition) -> tuple[Array, Array | None]:
    """The rows that have a weight above zero, and their weights."""
    _, values, weights = partition
    return (values, None) if weights is None else (values[weights > 0], weights[weights > 0])


def _survey(most_rows: int, partition: Partition) -> Survey:
    weights = np.empty(0) if partition.weights is None else partition.weights
    values, counts = counted_rows(partition)
    faults = validation.count_faults(values)
    raw, counts = merge_duplicates(values, counts)
    with np.errstate(all="ignore"):  # faulty values are refused before their moments are used
        moments = _moments(counts, raw, np.zeros_like(raw[:1]))
    return Survey(
        len(partition.values),
        faults,
        _range(weights),
        int((weights < 0).sum()),
        *moments,
        Table(raw, counts) if len(raw) <= most_rows else None,
    )


def _merge(most_rows: int, surveys: list[Survey]) -> Survey:
    n_rows, faults, ranges, negatives, n, means, variances, tables = zip(*surveys, strict=True)
    with np.errstate(all="ignore"):
        moments = _moments(np.array(n), np.array(means), np.array(variances))
        distinct = None if any(table is None for table in tables) else merge_tables(list(tables))
    return Survey(
        sum(n_rows),
        np.sum(faults, axis=0),
        _range(np.concatenate(ranges)),
        sum(negatives),
        *moments,
        distinct if distinct is not None and len(distinct) <= most_rows else None,
    )


def merge_tables(tables: list[Table]) -> Table:
    """The distinct rows of several tables, and their total counts."""
    values = np.concatenate([table.values for table in tables])
    counts = np.concatenate([table.counts for table in tables])
    return Table(*merge_duplicates(values, counts))


def _range(weights: Array) -> Array:
    return np.array([weights.min(), weights.max()]) if len(weights) else np.empty(0)


def _moments(counts: Array, means: Array, variances: Array) -> tuple[float, Array, Array]:
    """The count, mean and variances of groups of rows taken together."""
    n = float(counts.sum())
    if not n:
        return 0.0, np.zeros(means.shape[1]), np.zeros(means.shape[1])
    # Deviations from a real value do not cancel, however far from zero the rows lie.
    anchor, shares = means[counts.argmax()], counts / n
    shift = shares @ (means - anchor)
    return n, anchor + shift, shares @ (np.square(means - anchor - shift) + variances)
