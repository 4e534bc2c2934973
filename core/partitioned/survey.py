"""The first pass over partitioned rows: their faults, their spread, and all of them if few."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.data import validation
from mixcheck.core.data.observations import Observations
from mixcheck.core.data.validation import Faults
from mixcheck.core.errors import InputError
from mixcheck.core.partitioned.collection import Collection, Partition

SAMPLE_ROWS = 100_000


class WeightSums(NamedTuple):
    """What tells counts from sampling weights. Those of partitions add up."""

    total: float
    squares: float
    n_fractional: float
    n_positive: float

    @classmethod
    def of(cls, weights: Array) -> "WeightSums":
        if len(weights) and not weights.strides[0]:  # all ones, which take no memory
            return cls(len(weights), len(weights), 0, len(weights))
        fractional = np.abs(weights - np.round(weights)) > 1e-12 * weights
        sums = weights.sum(), weights @ weights, fractional.sum(), np.count_nonzero(weights)
        return cls(*map(float, sums))


class Survey(NamedTuple):
    """What some partitions hold, in the user's units."""

    n_rows: int
    faults: Faults
    weights: WeightSums
    mean: Array  # (d,), like the next
    variances: Array
    distinct: Observations | None  # None if there are over `SAMPLE_ROWS`


def survey(collection: Collection) -> Survey:
    found = collection.reduce(_survey, _merge)
    refuse_faults(found.n_rows, len(found.mean), found.faults, found.weights)
    return found


def refuse_faults(n_rows: int, n_columns: int, faults: Faults, weights: WeightSums) -> None:
    """Raise for rows that no mixture can be fitted to, in memory or not."""
    validation.check_shape(n_rows, n_columns)
    if not weights.total:
        raise InputError("The weights are all zero, which leaves no rows.")
    faults.refuse(n_columns)


def joined(parts: Sequence[Observations]) -> Observations:
    """The distinct rows of several parts, and their total counts."""
    return stacked(parts).distinct()


def stacked(parts: Sequence[Observations]) -> Observations:
    table = np.concatenate([part.table for part in parts])
    counts = np.concatenate([part.counts for part in parts])
    return parts[0].changed(table=table, weights=counts)


def _survey(partition: Partition) -> Survey:
    rows, distinct = partition.rows, partition.rows.distinct()
    values = np.nan_to_num(distinct.values, posinf=0, neginf=0)
    moments = _moments(distinct.counts, values, np.zeros_like(values[:1]))
    return Survey(len(rows), rows.faults(), WeightSums.of(rows.counts), *moments, _if_few(distinct))


def _merge(*surveys: Survey) -> Survey:
    n_rows, faults, weights, means, variances, distinct = zip(*surveys, strict=True)
    moments = _moments(np.array(weights)[:, 0], np.array(means), np.array(variances))
    sums = Faults(*np.sum(faults, axis=0).tolist()), WeightSums(*np.sum(weights, axis=0).tolist())
    together = None if None in distinct else _if_few(joined(distinct))
    return Survey(sum(n_rows), *sums, *moments, together)


def _if_few(distinct: Observations) -> Observations | None:
    return distinct if len(distinct) <= SAMPLE_ROWS else None


@np.errstate(all="ignore")  # faulty values are refused before their moments are used
def _moments(counts: Array, means: Array, variances: Array) -> tuple[Array, Array]:
    """The mean and variances of groups of rows taken together."""
    if not counts.any():
        return np.zeros(means.shape[1]), np.zeros(means.shape[1])
    # Deviations from a real value do not cancel, however far from zero the rows lie.
    anchor, shares = means[counts.argmax()], counts / counts.sum()
    shift = shares @ (means - anchor)
    return anchor + shift, shares @ (np.square(means - anchor - shift) + variances)
