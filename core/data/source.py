"""From what the user passed to a `Dataset`, refusing what no mixture can be fitted to."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.data.dataset import Dataset
from mixcheck.core.data.observations import Observations, is_scipys
from mixcheck.core.data.rounding import Margin, in_cells
from mixcheck.core.data.scaling import Scaling
from mixcheck.core.data.stand_ins import Part, Parts
from mixcheck.core.data.strata import stratify
from mixcheck.core.data.validation import Faults
from mixcheck.core.data.weights import WEIGHT_TYPES, plain_weight_type
from mixcheck.core.errors import InputError
from mixcheck.core.model import Model
from mixcheck.core.options import one_of
from mixcheck.core.partitioned.parts import (
    Partitions,
    read_partitions,
    sample_with_weights,
)
from mixcheck.core.partitioned.survey import WeightSums, refuse_faults


@dataclass(frozen=True)
class Source:
    """The user's rows, validated once. It makes a dataset for each scale that a model needs."""

    given: Observations | None  # in the user's order, if they are in memory
    local: Observations  # the distinct rows, or a sample of partitioned ones
    faults: Faults
    weight_type: str | None  # None without weights
    partitions: Partitions | None = None
    weighted: Observations | None = None  # with sampling weights: unmerged rows, or a sample
    # What a row of each group stands for in the population, relative to the other groups' rows.
    group_factors: Array = field(default_factory=lambda: np.ones(1))
    ordered: bool | None = None  # the rows are in time order; None if the user did not say
    is_in_cells: bool = False
    _datasets: dict[Any, Dataset] = field(default_factory=dict, repr=False)

    @classmethod
    def of(
        cls,
        x: Any,
        sample_weight: Any = None,
        *,
        weight_type: str | None = None,
        groups: Any = None,
        subjects: Any = None,
        ordered: Any = None,
    ) -> "Source":
        if weight_type is not None:
            weight_type = one_of("weight type", weight_type, WEIGHT_TYPES)
        if not isinstance(ordered, bool | np.bool_ | None):
            raise InputError(f"ordered takes True, False or None, not a {type(ordered).__name__}.")
        ordered = None if ordered is None else bool(ordered)
        rows, partitions = Observations.of(x, sample_weight, groups, subjects, bool(ordered)), None
        ordered = False if is_scipys(x) else ordered
        if in_memory := rows.partitioned is None:
            local, faults, sums = rows, rows.faults(), WeightSums.of(rows.counts)
            refuse_faults(len(rows), rows.n_columns, faults, sums)
        else:
            local, faults, sums, partitions = read_partitions(rows)
        if weight_type is None and sample_weight is not None:
            weight_type = plain_weight_type(local, sums)
        weighted, factors = None, np.ones(1)
        if weight_type == "sampling":
            # Kish's effective number of rows, so that the scale of the weights changes nothing.
            factor = sums.total / sums.squares
            if sample_weight is not None:
                unmerged = rows.counted() if in_memory else sample_with_weights(rows, sums)
                weighted = unmerged.scaled(factor)
            if partitions is None:
                local = local.scaled(factor)
            else:
                partitions = replace(partitions, factor=factor)
            if rows.group_names:
                factors = _group_factors(local)
                local = local.scaled(1 / factors[local.groups])
        given, local = (local, local.distinct()) if in_memory else (None, local)
        _refuse_unusable(local)
        weight_type = None if sample_weight is None else weight_type
        return cls(given, local, faults, weight_type, partitions, weighted, factors, ordered)

    @property
    def as_weighted(self) -> Observations | None:
        """`given`, with the weights of different groups in the user's proportions again."""
        rows = self.given
        if rows is None or len(self.group_factors) == 1:
            return rows
        return rows.scaled(self.group_factors[rows.groups])

    @property
    def n_columns(self) -> int:
        return self.local.n_columns

    def dataset(self, model: Model) -> Dataset:
        """Raises `InputError` if the rows lie outside the family's support."""
        self.faults.refuse_for(model, self.n_columns)
        isotropic = model.covariance.isotropic and self.n_columns > 1
        key = model.family.positive, isotropic, model.atoms
        if key not in self._datasets:
            self.faults.refuse_empty_atom(model, self.local.lower, self.local.upper)
            center, spread = self._center_and_spread(model.family.positive, isotropic)
            scaling = replace(Scaling.none(model), center=center, spread=spread)
            local = Part(self.local, stratify(self.local, scaling))
            parts = Parts(local, partial(self.partitions.map, scaling) if self.partitions else None)
            self._datasets[key] = replace(Dataset.of(parts, scaling), in_cells=self.is_in_cells)
        return self._datasets[key]

    @cached_property
    def margins(self) -> list[Margin]:
        """Each column's exact values, with how often each occurs."""
        rows = self.local if self.weighted is None else self.weighted.changed(weights=None)
        return [Margin.of(rows, column) for column in range(self.n_columns)]

    @property
    def is_on_a_grid(self) -> bool:
        """Whether this is one plain column that seems to have been rounded."""
        return self.n_columns == 1 and not self.local.stated and self.margins[0].is_rounded

    def in_cells(self, model: Model) -> "Source":
        """The same source, with each exact value of its one column put in its rounding cell."""
        rounded = partial(in_cells, margin=self.margins[0], keep_zeros=0 in model.atoms)
        given, local = None if self.given is None else rounded(self.given), rounded(self.local)
        return replace(self, given=given, local=local, is_in_cells=True, _datasets={})

    def _center_and_spread(self, logarithmic: bool, isotropic: bool) -> tuple[Array, Array]:
        """Real data are divided by their sd; positive data are only rescaled."""
        values, counts = self.local.values, self.local.counts
        if "upper" in self.local.roles:
            usable = np.isfinite(self.local.upper)
            values = np.where(usable, self.local.upper, self.local.lower)[:, None]
        if logarithmic:
            positive = values[values > 0] if values.min() <= 0 else values[:, 0]
            return np.log(positive[[len(positive) // 2]] if len(positive) else [1.0]), np.ones(1)
        # Subtracting the value nearest to zero costs no row a digit that it has.
        center = np.nan_to_num(np.clip(0, np.fmin.reduce(values), np.fmax.reduce(values)))
        variances = _variances(values - center, counts)
        if self.partitions is not None and self.local.all_exact:
            variances = self.partitions.variances  # a sample can miss a far-off group
        if isotropic:
            variances = np.full_like(variances, variances.mean())
        return center, np.sqrt(np.where(variances > 0, variances, 1.0))


def _group_factors(rows: Observations) -> Array:
    """Each group's total weight over its own effective rows.

    A group's weights rest on its rows alone, however little these weigh beside other groups'.
    """
    totals, squares = (np.bincount(rows.groups, rows.counts**power) for power in (1, 2))
    return np.divide(squares, totals, out=np.ones_like(totals), where=totals > 0)


def _variances(deviations: Array, counts: Array) -> Array:
    shares = counts / counts.sum()
    deviations -= shares @ np.nan_to_num(deviations, copy=False)
    return shares @ np.square(deviations, out=deviations)


def _refuse_unusable(rows: Observations) -> None:
    for beyond, side in ((rows.upper == np.inf, "right"), (rows.lower == -np.inf, "left")):
        if beyond.all():
            raise InputError(
                f"Every row is {side}-censored, so the data say only that all values lie beyond "
                "their limits. Check the coding: an event is 1 where it was seen, and 0 if not."
            )
    groups = np.unique(rows.groups) if rows.group_names else ()
    if len(groups) < len(rows.group_names):
        empty = next(name for code, name in enumerate(rows.group_names) if code not in groups)
        raise InputError(f"The group {empty!r} has no row with a weight above zero.")
