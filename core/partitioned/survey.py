"""The first pass over partitioned rows: their faults, their spread, and all of them if few."""

from functools import partial
from typing import NamedTuple

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.data import validation
from mixcheck.core.data.observations import Observations
from mixcheck.core.data.validation import Faults
from mixcheck.core.errors import InputError
from mixcheck.core.partitioned.collection import Collection, Partition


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

    def refuse_empty(self) -> None:
        if not self.total:
            raise InputError("The weights are all zero, which leaves no rows.")


class Survey(NamedTuple):
    """What some partitions hold, in the user's units."""

    n_rows: int
    faults: Faults
    weights: WeightSums
    mean: Array  # (d,), like the next
    variances: Array
    distinct: Observations  # none of them, if there are too many
    complete: bool  # `distinct` holds them all


def survey(collection: Collection, most_rows: int) -> Survey:
    """Refuse bad data as in memory, and keep the distinct rows if there are up to `most_rows`."""
    found = collection.reduce(partial(_survey, most_rows), partial(_merge, most_rows))
    validation.check_shape(found.n_rows, len(found.mean))
    found.weights.refuse_empty()
    found.faults.refuse(len(found.mean))
    return found


def joined(parts: list[Observations]) -> Observations:
    """The distinct rows of several parts, and their total counts."""
    return stacked(parts).distinct()


def stacked(parts: list[Observations]) -> Observations:
    table = np.concatenate([part.table for part in parts])
    counts = np.concatenate([part.counts for part in parts])
    return parts[0].changed(table=table, weights=counts)


def _survey(most_rows: int, partition: Partition) -> Survey:
    rows, distinct = partition.rows, partition.rows.distinct()
    with np.errstate(all="ignore"):  # faulty values are refused before their moments are used
        values = np.nan_to_num(distinct.values, posinf=0, neginf=0)
        moments = _moments(distinct.counts, values, np.zeros_like(values[:1]))
    return _limited(
        most_rows, len(rows), rows.faults(), WeightSums.of(rows.counts), moments, distinct
    )


def _merge(most_rows: int, surveys: list[Survey]) -> Survey:
    n_rows, faults, weights, means, variances, distinct, complete = zip(*surveys, strict=True)
    with np.errstate(all="ignore"):
        moments = _moments(np.array(weights)[:, 0], np.array(means), np.array(variances))
    sums = Faults(*np.sum(faults, axis=0).tolist()), WeightSums(*np.sum(weights, axis=0).tolist())
    limit = most_rows if all(complete) else -1
    return _limited(limit, sum(n_rows), *sums, moments, joined(list(distinct)))


def _limited(
    most_rows: int,
    n_rows: int,
    faults: Faults,
    weights: WeightSums,
    moments: tuple[Array, Array],
    distinct: Observations,
) -> Survey:
    few = len(distinct) <= most_rows
    return Survey(n_rows, faults, weights, *moments, distinct if few else distinct.take([]), few)


def _moments(counts: Array, means: Array, variances: Array) -> tuple[Array, Array]:
    """The mean and variances of groups of rows taken together."""
    if not counts.any():
        return np.zeros(means.shape[1]), np.zeros(means.shape[1])
    # Deviations from a real value do not cancel, however far from zero the rows lie.
    anchor, shares = means[counts.argmax()], counts / counts.sum()
    shift = shares @ (means - anchor)
    return anchor + shift, shares @ (np.square(means - anchor - shift) + variances)
