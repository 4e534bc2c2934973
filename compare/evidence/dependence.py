"""How much dependence among the rows, or sampling weights, add to the variance of any estimate.

An estimate is, to first order, a sum of each row's influence on it. Its variance follows from how
those influences are related: in the rows' order, or within subjects.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from mixcheck.compare.evidence.order import MOST_ROWS, Order, examine_order, starts_of_units
from mixcheck.compare.fitter import Solution
from mixcheck.compare.posterior.convergence import ess_of, in_pieces
from mixcheck.core import thresholds
from mixcheck.core.arrays import Array, blocks, evenly
from mixcheck.core.data.observations import Observations
from mixcheck.core.data.strata import placed_strata
from mixcheck.em.information import row_scores
from mixcheck.em.problem import Problem

_MOST_SUMS = 2048  # of neighbouring rows or of subjects; summing them first loses no variance


class Effects(NamedTuple):
    """The design effects of some quantities."""

    factors: Array  # on their variances; at least one, so that no interval is ever narrowed
    dfs: Array  # the degrees of freedom that each factor rests on
    cause: str = ""  # "order", "subjects" or "weights"


class _Memory(NamedTuple):
    """The scores in the rows' order, as uncorrelated series from the slowest to the fastest.

    A slow series that is a small part of some quantity's influence would be lost in its noise.
    """

    loadings: Array  # (F, P): how far each series moves the MLE, if its rows were independent
    factors: Array  # (F,): each one's long-run variance over its variance
    dfs: Array  # (F,)

    @classmethod
    def of(cls, stretches: Array) -> "_Memory":
        """Maximum autocorrelation factors (Switzer and Green, 1984)."""
        series, sizes, _ = np.linalg.svd(stretches, full_matrices=False)
        series = series[:, sizes >= 1e-8 * sizes[0]]
        steps = np.diff(series, axis=0)
        series = series @ np.linalg.eigh(steps.T @ steps)[1]
        factors = len(series) / ess_of(np.stack([in_pieces(each, 2) for each in series.T]))
        return cls(series.T @ stretches, factors, np.maximum(len(series) / factors / 2, 2))


class _Sums(NamedTuple):
    """Of the rows' scores, along independent steps of one standard error."""

    usual: Array  # (P, P): their products, as standard errors assume them
    units: Array  # (P, P): the products of weighted rows, or of runs of one subject's rows
    subjects: Array | None  # (m, P)
    memory: "_Memory | None"
    sampled: bool  # the weights are sampling weights, and no counts


@dataclass(frozen=True)
class Design:
    """How the rows were sampled. Without `sums`, every quantity has the same effect."""

    order: Order
    cause: str = ""
    sums: _Sums | None = None
    common: tuple[float, float] = (1.0, np.inf)

    @classmethod
    def of(cls, solution: Solution) -> "Design":
        source, order = solution.source, examine_order(solution)
        rows = order.dependent or source.given or source.weighted
        if order.dependent:
            return cls(order, "order", _sums(solution, order.dependent, order.blocks))
        if rows is not None and "subject" in rows.roles:
            return cls(order, "subjects", _sums(solution, rows.counted()))
        if rows is not None and source.weight_type == "sampling":
            return cls(order, "weights", _sums(solution, rows.take(evenly(len(rows), MOST_ROWS))))
        return cls(order)

    def drift(self, tail: float) -> Array | None:
        """(P,): in standard steps, how far off the slowest memory alone could have left the MLE."""
        if self.sums is None or self.sums.memory is None:
            return None
        loadings, factors, dfs = self.sums.memory
        at = factors.argmax()
        return loadings[at] * np.sqrt(max(factors[at] - 1, 0)) * special.stdtrit(dfs[at], tail)

    def effects(self, changes: Array) -> Effects:
        """Of quantities that the steps move by `changes` (P, ...)."""
        shape, sums = changes.shape[1:], self.sums
        if sums is None:
            return Effects(
                np.full(shape, self.common[0]), np.full(shape, self.common[1]), self.cause
            )
        along = np.nan_to_num(changes, posinf=0, neginf=0).reshape(len(changes), -1)
        along = along / np.maximum(np.abs(along).max(axis=0), 1e-300)
        usual, units = ((along * (each @ along)).sum(axis=0) for each in sums[:2])
        variance, dfs = units if sums.sampled else usual, np.full(len(usual), np.inf)
        if sums.subjects is not None:  # the cluster-robust variance, on Satterthwaite's count
            squares = np.square(sums.subjects @ along)
            count = 3 * _ratio(squares.sum(axis=0) ** 2, np.square(squares).sum(axis=0))
            dfs = np.clip(count - 1, 1, max(len(squares) - 1, 1))
            variance = squares.sum(axis=0) * (1 + 1 / dfs)
        variance, dfs = np.maximum(variance, usual), np.where(variance > usual, dfs, np.inf)
        if sums.memory is not None:
            loadings, factors, own_dfs = sums.memory
            parts = np.square(loadings @ along) * factors[:, None]
            added = np.maximum(parts.sum(axis=0) - units, 0)
            variance = variance + added
            count = _ratio(parts.sum(axis=0) ** 2, (1 / own_dfs) @ np.square(parts))
            dfs = np.where(added > 0, np.clip(count, 2, dfs), dfs)
        return Effects(_ratio(variance, usual).reshape(shape), dfs.reshape(shape), self.cause)


def _sums(solution: Solution, rows: Observations, parts: Array | None = None) -> _Sums:
    """With `parts`, also along the order, once each part has lost its own mean."""
    size, n = solution.layout.n_parameters, len(rows)
    codes = {}
    if "subject" in rows.roles:
        codes["subjects"] = np.unique(rows.column("subject"), return_inverse=True)[1] % _MOST_SUMS
    if parts is not None:
        # Where groups take turns, a stretch holds a row of each.
        length = max(-(-n // _MOST_SUMS), min(len(rows.group_names), n // thresholds.ORDER_ROWS))
        codes |= {"stretches": np.arange(n) // length, "parts": parts}
    adding = {name: sparse.csc_array((np.ones(n), (c, np.arange(n)))) for name, c in codes.items()}
    totals = {name: np.zeros((each.shape[0], size)) for name, each in adding.items()}
    usual, units = np.zeros((2, size, size))
    for piece in blocks(n, size):
        own = rows.take(piece)
        scores = _scores(solution, own)
        weighted = scores * own.counts[:, None]
        by_unit = np.add.reduceat(weighted, starts_of_units(own))
        usual, units = usual + weighted.T @ scores, units + by_unit.T @ by_unit
        for name, each in adding.items():
            totals[name] += each[:, piece] @ weighted
    if parts is not None:
        counts = (adding["stretches"] * rows.counts) @ adding["parts"].T
        totals["stretches"] -= counts @ (totals["parts"] / (counts.sum(axis=0) + 1e-300)[:, None])
    sampled = solution.source.weight_type == "sampling"
    memory = None if parts is None else _Memory.of(totals["stretches"])
    return _Sums(usual, units, totals.get("subjects"), memory, sampled)


def _scores(solution: Solution, rows: Observations) -> Array:
    """(n, P): the standard errors by which one more row like each would move the MLE."""
    problem, along = Problem(solution.layout, solution.rows), solution.errors.steps.T
    vector, found = solution.layout.pack(solution.mle.mixture), np.zeros((len(rows), len(along)))
    for stratum, places in placed_strata(rows, solution.data.scaling):
        scores = np.nan_to_num(row_scores(problem, vector, stratum, along))
        found[places] += -scores if stratum.kind.window else scores
    return found


def _ratio(top: Array, bottom: Array) -> Array:
    """One for a quantity that is constant, whose influences are all rounding error."""
    return np.where(bottom > 1e-24, top / np.maximum(bottom, 1e-300), 1)
