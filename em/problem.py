"""A likelihood to maximise, and the passes over its rows."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from mixcheck.core.arrays import IMPOSSIBLE, AnyArray, Array
from mixcheck.core.compute.blocks import BlockFunction
from mixcheck.core.data.strata import Form, Kind, Rows, Stratum, Sums, add
from mixcheck.core.layout import Layout
from mixcheck.core.mixture import Mixture
from mixcheck.em.families import Components, components_of


class Block(NamedTuple):
    """What a function of a block of rows needs to know besides numbers.

    Its parameters are the log shares of the labels, and then the components' terms. The labels are
    the K components, and then the point mass if there is one.
    """

    components: Components
    form: Form = "exact"
    has_point_mass: bool = False

    def log_joint(self, parameters: Any, y: AnyArray) -> tuple[AnyArray, Any]:
        """log w_k p_k(y) as (..., labels, rows), and the rows' residuals from each component."""
        residuals = self.components.residuals(parameters[1:], y[..., None, :, :])
        log_p = self.components.log_probability(self.form, parameters[1:], residuals)
        if self.has_point_mass:
            xp = log_p.__array_namespace__()
            log_p = xp.concatenate([log_p, xp.zeros_like(log_p[..., :1, :])], axis=-2)
        return parameters[0][..., None] + log_p, residuals

    def of_components(self, responsibility: AnyArray) -> AnyArray:
        return responsibility[..., :-1, :] if self.has_point_mass else responsibility

    def statistics(self, parameters: Any, residuals: Any, responsibility: AnyArray) -> Any:
        own = self.of_components(responsibility)
        return self.components.statistics(parameters[1:], residuals, own)


class Totals(NamedTuple):
    """What a pass returns for each run."""

    log_likelihood: Array  # (runs,)
    counts: Array  # (runs, groups, labels), the sums of the responsibilities
    others: Sums


def arguments(components: Components, mixture: Mixture, kind: Kind) -> tuple[Block, Sums]:
    """A mixture in the form that block functions take for one kind of row."""
    own = mixture.in_group(kind.group)
    log_shares = np.log(np.maximum(own.weights, 1e-300))
    if own.point_mass is not None:
        mass = np.clip(own.point_mass, 1e-300, 1 - 1e-16)[..., None]
        point = np.log(mass) if kind.holds_point else np.full_like(mass, IMPOSSIBLE)
        log_shares = np.concatenate([log_shares + np.log1p(-mass), point], axis=-1)
    block = Block(components, kind.form, own.point_mass is not None)
    return block, (log_shares, *components.terms(mixture, kind.missing))


@dataclass(frozen=True)
class Problem:
    layout: Layout
    rows: Rows
    ridge: Any = 0.0  # added to each column's variance
    runs_per_table: int = 1  # where the rows are replicates, each with runs of its own

    @cached_property
    def components(self) -> Components:
        return components_of(self.layout, self.ridge)

    @cached_property
    def closed_form(self) -> bool:
        """Whether the M-step has one."""
        free = not self.layout.constrained and self.layout.free_weights.all()
        return bool(self.components.closed_form and free and self.rows.forms <= {"exact", "point"})

    def by_group(
        self, function: BlockFunction, mixture: Mixture, runs: Array | None
    ) -> dict[int, Sums]:
        """Sum a block function over each group's rows, for a batch. `runs` numbers the batch."""
        runs = np.arange(len(mixture.weights)) if runs is None else runs
        tables = runs // self.runs_per_table
        return self.rows.total(partial(_sum_stratum, function, self.components, mixture, tables))

    def total(self, function: BlockFunction, mixture: Mixture, runs: Array | None) -> Totals:
        """For a function that returns the log-likelihood and the labels' counts first."""
        groups = self.by_group(function, mixture, runs)
        log_likelihood, counts, *others = add(list(groups.values()))
        each = [groups[g][1] if g in groups else 0 * counts for g in range(self.layout.n_groups)]
        return Totals(log_likelihood, np.stack(each, axis=1), tuple(others))


def _sum_stratum(
    function: Any, components: Components, mixture: Mixture, tables: Array, stratum: Stratum
) -> Sums:
    with np.errstate(all="ignore"):  # a collapsing run overflows, and its NaN is caught later
        block, parameters = arguments(components, mixture, stratum.kind)
        compilable = components.compilable and stratum.kind.form == "exact"
        return stratum.blocks.total(function, block, parameters, tables, compilable=compilable)
