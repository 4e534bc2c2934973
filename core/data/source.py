"""From what the user passed to a `Dataset`, refusing what no mixture can be fitted to."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.data import validation
from mixcheck.core.data.dataset import Dataset
from mixcheck.core.data.observations import Observations
from mixcheck.core.data.rounding import Margin, in_cells
from mixcheck.core.data.scaling import Scaling
from mixcheck.core.data.stand_ins import InMemory, Part, Parts
from mixcheck.core.data.strata import stratify
from mixcheck.core.data.validation import Faults
from mixcheck.core.errors import InputError
from mixcheck.core.model import Model
from mixcheck.core.options import one_of
from mixcheck.core.partitioned.parts import Partitions, read_partitions, sample_with_weights
from mixcheck.core.partitioned.survey import WeightSums

WEIGHT_TYPES = ("counts", "sampling")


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
    ) -> "Source":
        """Weights are counts if they are whole numbers, and otherwise sampling weights."""
        if weight_type is not None:
            weight_type = one_of("weight type", weight_type, WEIGHT_TYPES)
        rows, given, partitions = Observations.of(x, sample_weight, groups, subjects), None, None
        if rows.partitioned is None:
            validation.check_shape(len(rows), rows.n_columns)
            faults, sums = rows.faults(), WeightSums.of(rows.counts)
            sums.refuse_empty()
            faults.refuse(rows.n_columns)
        else:
            local, faults, sums, partitions = read_partitions(rows)
        if weight_type is None:
            weight_type = "sampling" if sums.n_fractional else "counts"
        # Kish's effective number of rows, so that the scale of sampling weights changes nothing.
        factor = sums.total / sums.squares if weight_type == "sampling" else 1.0
        factors = np.ones(1)
        if rows.partitioned is None:
            given = rows if factor == 1 else rows.changed(weights=rows.counts * factor)
            if weight_type == "sampling" and rows.group_names:
                factors = _group_factors(given)
                given = given.changed(weights=given.counts / factors[given.groups])
            local = given.distinct()
        elif partitions is None:
            local = local.changed(weights=local.counts * factor)
        else:
            partitions = replace(partitions, factor=factor)
        _refuse_unusable(local)
        if sample_weight is None or weight_type == "counts":
            counts = None if sample_weight is None else weight_type
            return cls(given, local, faults, counts, partitions)
        own = rows.counted() if rows.partitioned is None else sample_with_weights(rows, sums)
        weighted = own.changed(weights=own.counts * factor)
        return cls(given, local, faults, weight_type, partitions, weighted, factors)

    @property
    def as_weighted(self) -> Observations | None:
        """`given`, with the weights of different groups in the user's proportions again."""
        rows = self.given
        if rows is None or len(self.group_factors) == 1:
            return rows
        return rows.changed(weights=rows.counts * self.group_factors[rows.groups])

    @property
    def n_columns(self) -> int:
        return self.local.n_columns

    def dataset(self, model: Model) -> Dataset:
        """Raises `InputError` if the rows lie outside the family's support."""
        self.faults.refuse_for(model, self.n_columns)
        isotropic = model.covariance.isotropic and self.n_columns > 1
        key = model.family.positive, isotropic, model.point_mass
        if key not in self._datasets:
            self._refuse_absent_point_mass(model.point_mass)
            scaling = self._scaling(model.family.positive, isotropic)
            scaling = replace(scaling, point_mass=model.point_mass)
            local = Part(self.local, stratify(self.local, scaling))
            parts: Parts = InMemory(local)
            if self.partitions is not None:
                parts = self.partitions.parts(local, scaling)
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
        rounded = partial(in_cells, margin=self.margins[0], keep_zeros=model.point_mass == "zero")
        given, local = None if self.given is None else rounded(self.given), rounded(self.local)
        return replace(self, given=given, local=local, is_in_cells=True, _datasets={})

    def _refuse_absent_point_mass(self, point_mass: str | None) -> None:
        if point_mass == "never" and not (self.local.upper == np.inf).any():
            raise InputError(
                'point_mass="never" needs right-censored rows, and every row here has failed; '
                "give the events with mixcheck.Observations(time, event=...) or --event."
            )
        if point_mass == "zero" and not self.faults.zeros and not (self.local.lower < 0).any():
            raise InputError('point_mass="zero" needs rows at zero, and the data hold none.')

    def _scaling(self, logarithmic: bool, isotropic: bool) -> Scaling:
        """Real data are divided by their sd; positive data are only rescaled."""
        values, counts = self.local.values, self.local.counts
        if "upper" in self.local.roles:
            usable = np.isfinite(self.local.upper)
            values = np.where(usable, self.local.upper, self.local.lower)[:, None]
        if logarithmic:
            positive = values[values > 0] if values.min() <= 0 else values[:, 0]
            return Scaling(
                True, np.log(positive[[len(positive) // 2]] if len(positive) else [1.0]), np.ones(1)
            )
        # Subtracting the value nearest to zero costs no row a digit that it has.
        center = np.nan_to_num(np.clip(0, np.fmin.reduce(values), np.fmax.reduce(values)))
        variances = _variances(values - center, counts)
        if self.partitions is not None and self.local.all_exact:
            variances = self.partitions.variances  # a sample can miss a far-off group
        if isotropic:
            variances = np.full_like(variances, variances.mean())
        return Scaling(False, center, np.sqrt(np.where(variances > 0, variances, 1.0)))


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
