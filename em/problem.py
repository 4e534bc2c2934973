"""A likelihood to maximise, and the passes over its rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from mixcheck.core.arrays import IMPOSSIBLE, AnyArray, Array, slices
from mixcheck.core.compute.blocks import BlockFunction
from mixcheck.core.data.strata import Bundle, Form, Kind, Rows, Stratum, Sums, add, add_by_group
from mixcheck.core.layout import Layout
from mixcheck.core.mixture import Mixture
from mixcheck.em.families import Components, components_of
from mixcheck.em.families.components import Censored, RowLikelihood

_UNCENSORED = {"exact", "point"}
_BLOCK_VALUES, _BUNDLE_VALUES = 2**17, 2**19


class Block(NamedTuple):
    """What a function of a block of rows needs to know besides numbers.

    Its parameters are the log shares of the labels, and then the components' terms. The labels are
    the K components, and then the point mass if there is one.
    """

    likelihood: RowLikelihood
    form: Form

    def log_joint(self, parameters: Any, y: AnyArray) -> tuple[AnyArray, Any]:
        """log w_k p_k(y) as (..., labels, rows), and the rows' residuals from each component."""
        log_shares, *terms = parameters
        residuals = self.likelihood.residuals(terms, y[..., None, :, :])
        log_p = self.likelihood.log_probability(terms, residuals)
        if log_shares.shape[-1] > log_p.shape[-2]:  # a point mass gives its rows for certain
            xp = log_p.__array_namespace__()
            log_p = xp.concatenate([log_p, xp.zeros_like(log_p[..., :1, :])], axis=-2)
        return log_shares[..., None] + log_p, residuals

    def statistics(self, parameters: Any, residuals: Any, responsibility: AnyArray) -> Any:
        own = of_components(parameters, responsibility)
        return self.likelihood.statistics(parameters[1:], residuals, own)


def of_components(parameters: Any, responsibility: AnyArray) -> AnyArray:
    """From (..., labels, rows) to (..., K, rows)."""
    return responsibility[..., : parameters[1].shape[-2], :]


class Totals(NamedTuple):
    """What a pass returns for each run."""

    log_likelihood: Array  # (runs,)
    counts: Array  # (runs, groups, labels), the sums of the responsibilities
    others: Sums


def arguments(components: Components, mixture: Mixture, kind: Kind) -> tuple[Block, Sums]:
    """A mixture as block functions take it, with no share for labels that cannot give the rows."""
    seen = np.delete(np.eye(components.n_columns), kind.missing, 0).sum(0) if kind.missing else None
    return _arguments(components, mixture.in_group(kind.group), kind, seen)


def _arguments(
    components: Components, mixture: Mixture, kind: Kind, seen: Array | None
) -> tuple[Block, Sums]:
    k, log_shares = mixture.weights.shape[-1], np.log(np.maximum(mixture.shares, 1e-300))
    if kind.form == "point":
        log_shares[..., :k] = IMPOSSIBLE
    if not kind.holds_point:
        log_shares[..., k:] = IMPOSSIBLE
    own = components if kind.form in _UNCENSORED else Censored(components, kind.form)
    return Block(own, kind.form), (log_shares, *own.terms(mixture, seen))


def by_row(
    function: Callable[[Block, Any, Array], Sums],
    components: Components,
    mixture: Mixture,
    rows: Stratum,
) -> Sums:
    """Join what a function gives for each row, as arrays (..., rows), over blocks of the rows."""
    size = max(_BLOCK_VALUES // mixture.locations.size, 1)
    with np.errstate(all="ignore"):
        block, parameters = arguments(components, mixture, rows.kind)
        pieces = (rows.values[piece].T.copy() for piece in slices(len(rows.values) or 1, size))
        found = [function(block, parameters, y) for y in pieces]
    return tuple(np.concatenate(part, axis=-1) for part in zip(*found, strict=True))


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
        return bool(self.components.closed_form and free and self.rows.forms <= _UNCENSORED)

    def by_group(
        self, function: BlockFunction, mixture: Mixture, runs: Array | None
    ) -> dict[int, Sums]:
        """Sum a block function over each group's rows, for a batch. `runs` numbers the batch."""
        runs = np.arange(len(mixture.weights)) if runs is None else runs
        tables = runs // self.runs_per_table
        return self.rows.total(partial(_sum_rows, function, self.components, mixture, tables))

    def total(self, function: BlockFunction, mixture: Mixture, runs: Array | None) -> Totals:
        """For a function that returns the log-likelihood and the labels' counts first."""
        groups = self.by_group(function, mixture, runs)
        log_likelihood, counts, *others = add(list(groups.values()))
        each = [groups[g][1] if g in groups else 0 * counts for g in range(self.layout.n_groups)]
        return Totals(log_likelihood, np.array(each).swapaxes(0, 1), tuple(others))


@np.errstate(all="ignore")  # a collapsing run overflows, and its NaN is caught later
def _sum_rows(
    function: Any, components: Components, mixture: Mixture, tables: Array, rows: Stratum | Bundle
) -> dict[int, Sums]:
    if isinstance(rows, Bundle):
        return add_by_group(list(_sum_bundle(function, components, mixture, rows)))
    block, parameters = arguments(components, mixture, rows.kind)
    return {
        rows.kind.group: rows.sum(function, block, parameters, tables, block.likelihood.compilable)
    }


def _sum_bundle(
    function: Any, components: Components, mixture: Mixture, bundle: Bundle
) -> Iterator[dict[int, Sums]]:
    """Each pair of a stratum and a run is a run of its own, with that group and those columns."""
    n_runs, groups = len(mixture.weights), np.array([kind.group for kind in bundle.kinds])
    seen = np.ones((len(groups), components.n_columns))
    for columns, kind in zip(seen, bundle.kinds, strict=True):
        columns[list(kind.missing)] = 0
    piece = slice(0, 1)
    while len(own := groups[piece]):
        tables, runs = np.indices((len(own), n_runs)).reshape(2, -1)
        tables += piece.start
        batch, patterns = (
            mixture.in_groups(runs, groups[tables]),
            None if seen.all() else seen[tables],
        )
        block, parameters = _arguments(components, batch, bundle.kinds[0], patterns)
        sums = bundle.sum(function, block, parameters, tables, compilable=False)
        firsts = np.flatnonzero(np.diff(own, prepend=-1))
        totals = [
            np.add.reduceat(each.reshape(len(own), n_runs, *each.shape[1:]), firsts)
            for each in sums
        ]
        for group, *of_group in zip(own[firsts].tolist(), *totals, strict=True):
            yield {group: tuple(of_group)}
        values_each = sum(each.size for each in (*parameters, *sums)) // len(own)
        piece = slice(piece.stop, piece.stop + max(_BUNDLE_VALUES // values_each, 1))
