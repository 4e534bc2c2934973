"""From what the user passed to a `Dataset`, refusing what no mixture can be fitted to."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from mixcheck.core import validation
from mixcheck.core.arrays import Array
from mixcheck.core.collection import Collection, columns_of, is_collection
from mixcheck.core.data import Dataset, InMemory, Part, Parts
from mixcheck.core.errors import InputError
from mixcheck.core.families import Family
from mixcheck.core.partitioned import SAMPLE_ROWS, Partitioned, draw_sample
from mixcheck.core.rows import Table, merge_duplicates
from mixcheck.core.scaling import Scaling
from mixcheck.core.spec import CovarianceType, Spec
from mixcheck.core.survey import survey
from mixcheck.core.validation import counted

# A column is a linear function of others if they leave this share of its sd unexplained.
COLLINEAR = 1e-6


def prepare(
    x: Any, family: Family, covariance: CovarianceType, sample_weight: Any = None
) -> Dataset:
    """Validate and standardise `x` for a family and covariance type."""
    if is_collection(x):
        return _prepare_partitioned(x, family, covariance, sample_weight)
    if is_collection(sample_weight):
        raise InputError("The weights are a Dask collection but the data are not; compute them.")
    values = validation.as_matrix(x)
    validation.check_shape(len(values), values.shape[1], family)
    names = validation.column_names(x, values.shape[1])
    counts = None
    if sample_weight is not None:
        counts = validation.as_counts(sample_weight, len(values))
        values, counts = values[counts > 0], counts[counts > 0]
    validation.refuse_faults(validation.count_faults(values), family)
    given = Table(values, np.broadcast_to(1.0, len(values)) if counts is None else counts)
    raw, counts = merge_duplicates(values, counts)
    scaling = choose_scaling(raw, counts, family, covariance)
    parts = InMemory(Part.of(raw, counts, scaling))
    return replace(describe(parts, scaling, names, covariance), given=given)


def _prepare_partitioned(
    x: Any, family: Family, covariance: CovarianceType, sample_weight: Any
) -> Dataset:
    n_columns, names = n_columns_of(x, family), columns_of(x)
    collection = Collection.of(x, sample_weight)
    found = survey(collection, family, SAMPLE_ROWS)
    parts: Parts
    if found.distinct is None:
        sample = draw_sample(collection, found)
        raw, counts = sample.drawn.values, sample.drawn.counts
        scaling = choose_scaling(raw, counts, family, covariance, found.variances)
        parts = Partitioned.of(collection, sample, scaling)
    else:
        raw, counts = found.distinct.values, found.distinct.counts
        scaling = choose_scaling(raw, counts, family, covariance)
        # Several columns never get a posterior, so that no verdict turns on the sample's size.
        parts = InMemory(Part.of(raw, counts, scaling), all_local=n_columns == 1)
    return describe(parts, scaling, names, covariance)


def n_columns_of(x: Any, family: Family) -> int:
    """How many columns `prepare` will find, without reading more than it must."""
    if is_collection(x):
        n_columns = len(columns_of(x))
        known = hasattr(x, "chunks") and not np.isnan(x.shape[0])
        validation.check_shape(x.shape[0] if known else sys.maxsize, n_columns, family)
        return n_columns
    n_rows, n_columns = validation.as_matrix(x).shape
    validation.check_shape(n_rows, n_columns, family)
    return n_columns


def choose_scaling(
    raw: Array,
    counts: Array,
    family: Family,
    covariance: CovarianceType,
    variances: Array | None = None,
) -> Scaling:
    """Centre on a middle row and divide by the sd; positive data are only rescaled.

    If `raw` is only a sample, which can miss a far-off group, give all the rows' `variances`.
    """
    # The median of the distinct values is a real value, so subtracting it loses no digits.
    middle = len(raw) // 2
    center = raw[middle] if raw.shape[1] == 1 else np.partition(raw, middle, axis=0)[middle]
    if family.positive:
        return Scaling(True, np.log(center), np.ones(1))
    if variances is None:
        shares, deviations = counts / counts.sum(), raw - center
        deviations -= shares @ deviations
        variances = shares @ np.square(deviations, out=deviations)
    if covariance.isotropic:
        variances = np.full_like(variances, variances.mean())
    return Scaling(False, center, np.sqrt(np.where(variances > 0, variances, 1.0)))


def describe(
    parts: Parts, scaling: Scaling, names: Sequence[str], covariance: CovarianceType
) -> Dataset:
    """Measure the rows in one pass, and refuse constant and collinear columns."""
    local = parts.local.table
    anchor = local.counts @ local.values / local.n
    sizes, totals, lows, highs, firsts, seconds = (
        np.array(field) for field in zip(*parts.map(partial(_moments, anchor)), strict=True)
    )
    n, lowest, highest = totals.sum(), lows.min(axis=0), highs.max(axis=0)
    shift = firsts.sum(axis=0) / n
    scatter = seconds.sum(axis=0) / n - np.outer(shift, shift)
    sd = np.sqrt(np.maximum(np.diag(scatter), 0))
    for column, name in enumerate(names):
        if lowest[column] == highest[column]:
            value = scaling.to_user(lowest)[column]
            raise InputError(
                f"Column {name!r} is constant (every value is {value:.10g}), "
                "so it has no spread to fit; leave it out."
            )
        if sd[column] * scaling.spread[column] < 1 / validation.LARGEST_VALUE:
            raise InputError(f"Column {name!r} varies by under 1e-150; use smaller units.")
    if covariance.correlated and len(names) > 1:
        _refuse_collinear(scatter / np.outer(sd, sd), names, int(sizes.sum()))
    return Dataset(
        parts,
        scaling,
        tuple(names),
        float(n),
        int(sizes.sum()),
        anchor + shift,
        sd,
        lowest,
        highest,
    )


def _moments(anchor: Array, part: Part) -> tuple[Any, ...]:
    y, counts = part.table.values, part.table.counts
    deviations = y - anchor
    weighted = deviations * counts[:, None]
    extremes = y.min(axis=0), y.max(axis=0)
    return len(y), counts.sum(), *extremes, weighted.sum(axis=0), weighted.T @ deviations


def _refuse_collinear(correlation: Array, names: Sequence[str], n_distinct: int) -> None:
    if n_distinct <= len(names):
        raise InputError(
            f"The data have {counted(n_distinct, 'distinct row')} for {len(names)} columns, "
            "too few for a covariance; transpose them if the rows are the variables."
        )
    variances, directions = np.linalg.eigh(correlation)
    if variances[0] < COLLINEAR**2:
        involved = [repr(name) for name in compress(names, np.abs(directions[:, 0]) > 1e-4)]
        raise InputError(
            f"Columns {', '.join(involved)} are collinear (one is a linear function of the "
            "rest); leave one out."
        )


def require_rows(data: Dataset, spec: Spec) -> None:
    """Refuse more components than the data have distinct rows for."""
    if data.n_distinct < spec.n_components:
        raise InputError(
            f"The data have only {counted(data.n_distinct, 'distinct row')}, too few for "
            f"{spec.n_components} components; ask for fewer."
        )
