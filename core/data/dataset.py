"""Validated data in working units, whether in memory or spread over partitions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress
from typing import Any

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.constraints import layout_of
from mixcheck.core.data.points import points_of
from mixcheck.core.data.scaling import Scaling
from mixcheck.core.data.stand_ins import Part, Parts, StandIns
from mixcheck.core.data.strata import (
    FAR_BELOW,
    Form,
    PassFunction,
    Strata,
    Stratum,
    Sums,
    add_by_group,
)
from mixcheck.core.data.validation import LARGEST_VALUE
from mixcheck.core.errors import InputError
from mixcheck.core.layout import Layout
from mixcheck.core.mixture import Mixture
from mixcheck.core.model import Model
from mixcheck.core.parameters import Parameters
from mixcheck.core.wording import counted

# A column is a linear function of others if they leave this share of its sd unexplained.
COLLINEAR = 1e-6


@dataclass(frozen=True)
class Dataset:
    """All the rows, and what is known of them. It is one kind of `Rows`."""

    parts: Parts
    scaling: Scaling
    n: float  # rows, or the sum of their weights
    n_distinct: int  # across partitions, an upper bound
    log_jacobian: float  # turns a log-likelihood in working units into one in the user's
    mean: Array  # (d,), in working units like the rest
    covariance: Array
    stand_ins: StandIns
    in_cells: bool = False  # values that were given as exact stand for their rounding cells

    @classmethod
    def of(cls, parts: Parts, scaling: Scaling) -> "Dataset":
        """Measure the rows in one pass, and refuse a column without spread."""
        local = parts.local
        if local.rows.forms == {"point"}:
            raise InputError("Every row lies at the point mass, which leaves nothing to fit.")
        points = points_of(local.rows)
        anchor = points.counts @ points.values / points.n
        fields = zip(*parts.map(partial(_measure, scaling, anchor)), strict=True)
        sizes, totals, jacobians, lows, highs, *sums = map(np.array, fields)
        n_exact, first, second = (each.sum(axis=0) for each in sums)
        if not is_complete(local.rows):
            n_exact, first, second = _moments(points, anchor)
        n, lowest, highest = float(totals.sum()), lows.min(axis=0), highs.max(axis=0)
        covariance = second / n_exact - np.outer(first, first) / n_exact**2
        for column, name in enumerate(local.raw.names):
            if not lowest[column] < highest[column] or not covariance[column, column] > 0:
                value = scaling.to_user(lowest)[column]
                what = f"constant (every value is {value:.10g})" if np.isfinite(value) else "empty"
                raise InputError(
                    f"Column {name!r} is {what}, so it has no spread to fit; leave it out."
                )
            if np.sqrt(covariance[column, column]) * scaling.spread[column] < 1 / LARGEST_VALUE:
                raise InputError(f"Column {name!r} varies by under 1e-150; use smaller units.")
        stand_ins = StandIns(parts, n, lowest, highest)
        mean, jacobian = anchor + first / n_exact, float(jacobians.sum())
        return cls(parts, scaling, n, int(sizes.sum()), jacobian, mean, covariance, stand_ins)

    @property
    def names(self) -> tuple[str, ...]:
        return self.parts.local.raw.names

    @property
    def n_columns(self) -> int:
        return len(self.names)

    @property
    def sd(self) -> Array:
        return np.sqrt(np.diag(self.covariance))

    @property
    def local(self) -> Strata:
        return self.parts.local.rows

    @property
    def resolution(self) -> Array:
        return self.local.resolution

    @property
    def forms(self) -> set[Form]:
        """Every form that may occur: a sample of partitioned rows can miss a rare one."""
        unseen = not self.parts.all_local and self.parts.local.raw.roles
        return self.local.forms | {"above"} if unseen else self.local.forms

    @cached_property
    def points(self) -> Stratum:
        return points_of(self.local)

    @cached_property
    def group_sizes(self) -> tuple[float, ...]:
        raw = self.parts.local.raw
        if not raw.group_names:
            return (self.n,)
        sizes = np.bincount(raw.groups, raw.counts, len(raw.group_names))
        return tuple(sizes.tolist())

    def total(self, function: PassFunction) -> dict[int, Sums]:
        return add_by_group(self.parts.map(partial(_total, function)))

    def layout(self, model: Model) -> Layout:
        """Raises `InputError` if the model cannot be fitted to these rows."""
        if model.covariance.correlated and self.n_columns > 1:
            correlation = self.covariance / np.outer(self.sd, self.sd)
            _refuse_collinear(correlation, self.names, self.n_distinct)
        if self.n_distinct < model.n_components:
            raise InputError(
                f"The data have only {counted(self.n_distinct, 'distinct row')}, too few for "
                f"{model.n_components} components; ask for fewer."
            )
        return layout_of(model, self.scaling, self.group_sizes)

    def parameters(self, model: Model, mixture: Mixture, log_likelihood: float) -> Parameters:
        """A working mixture and its log-likelihood, in the user's units."""
        named = model.family.named(self.scaling.restore(mixture))
        total = float(log_likelihood + self.log_jacobian)
        options = model.beside_estimates() | ({"in_cells": True} if self.in_cells else {})
        return Parameters(named, total, model.family.name, model.covariance_type, options)


def is_complete(rows: Strata) -> bool:
    """Whether every row is exact, whole and untruncated, or else lies at the point mass."""
    return all(each.kind.form in ("exact", "point") and not each.kind.missing for each in rows)


def _total(function: PassFunction, part: Part) -> dict[int, Sums]:
    return part.rows.total(function)


def _moments(rows: Stratum, anchor: Array) -> tuple[Any, ...]:
    deviations = rows.values - anchor
    weighted = deviations * rows.counts[:, None]
    return rows.n, weighted.sum(axis=0), weighted.T @ deviations


def _measure(scaling: Scaling, anchor: Array, part: Part) -> tuple[Any, ...]:
    d, jacobian = len(anchor), 0.0
    lowest, highest = np.full(d, np.inf), np.full(d, -np.inf)
    sums: Any = 0.0, np.zeros(d), np.zeros((d, d))
    for each in (each for each in part.rows if each.kind.form != "point"):
        y, seen = each.values, ~np.isin(np.arange(d), each.kind.missing)
        if each.kind.form == "exact":
            jacobian += float((each.counts * scaling.log_jacobian(y, each.kind.missing)).sum())
            sums = tuple(a + b for a, b in zip(sums, _moments(each, anchor), strict=True))
        else:
            y = y[y > FAR_BELOW][:, None]
        np.minimum(lowest, y.min(axis=0, initial=np.inf), out=lowest, where=seen)
        np.maximum(highest, y.max(axis=0, initial=-np.inf), out=highest, where=seen)
    return len(part.raw), part.raw.counts.sum(), jacobian, lowest, highest, *sums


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
