"""How much dependence among the rows, or sampling weights, add to each share's variance.

An estimate is, to first order, a sum of each row's influence on it. Its variance follows from how
those influences are related: in the rows' order, or within subjects.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mixcheck.compare.evidence.order import (
    blocks_of_one_component,
    is_sorted_by_value,
    long_run,
    values_are_dependent,
)
from mixcheck.compare.fitter import Solution
from mixcheck.core import thresholds
from mixcheck.core.arrays import Array, evenly, slices
from mixcheck.core.data.observations import Observations
from mixcheck.core.data.strata import placed_strata
from mixcheck.core.mixture import Mixture
from mixcheck.em.information import row_scores
from mixcheck.em.problem import Problem

_MOST_ROWS = 50_000
_MOST_VALUES = 10**7
_STRETCHES = 20


class Design(NamedTuple):
    effects: Array  # at least one, so that no interval is ever narrowed
    dfs: Array
    cause: str = ""  # "order", "subjects" or "weights"
    is_sorted: bool = False


def design_effects(solution: Solution, shares: Callable[[Mixture], Array]) -> Design:
    """For each entry of `shares`, a function of a mixture."""
    shape, source = shares(solution.mle.mixture).shape, solution.source
    rows = source.weighted if source.given is None else source.given
    effects: Array = np.ones(shape).ravel()
    dfs, cause, is_sorted = effects * np.inf, "", False
    if rows is None or not solution.layout.n_shares:
        return Design(effects.reshape(shape), dfs.reshape(shape))
    errors, rows = solution.errors, rows.counted()
    along = errors.steps.T @ np.nan_to_num(errors.changes(shares)).reshape(len(errors.steps), -1)
    sampled, most = source.weight_type == "sampling", min(_MOST_ROWS, _MOST_VALUES // len(effects))

    def influence(chosen: Observations) -> Array:
        return _influence(solution, chosen, along) * (chosen.counts[:, None] if sampled else 1)

    if "subject" in rows.roles:
        effects, dfs, cause = *_within_subjects(solution, rows, along), "subjects"
    elif sampled:
        some = rows.take(evenly(len(rows), most))
        squares = np.square(influence(some))
        effects, cause = _ratio(squares.sum(axis=0), (1 / some.counts) @ squares), "weights"
    ordered = "subject" not in rows.roles and (
        sampled or rows.weights is None or (rows.weights == 1).all()
    )
    if ordered and source.given is not None and len(rows) >= thresholds.ORDER_ROWS:
        in_order, lengths, is_sorted = _in_order(solution, rows, most, influence)
        if in_order.max() > 1:
            effects, dfs, cause = np.maximum(effects, 1) * in_order, lengths, "order"
    effects = np.maximum(effects, 1).reshape(shape)
    return Design(effects, dfs.reshape(shape), cause if effects.max() > 1.02 else "", is_sorted)


def _influence(solution: Solution, rows: Observations, along: Array) -> Array:
    """(n, Q): how far one more row like each would move each share."""
    problem, vector = (
        Problem(solution.layout, solution.rows),
        solution.layout.pack(solution.mle.mixture),
    )
    found = np.zeros((len(rows), along.shape[1]))
    for stratum, places in placed_strata(rows, solution.data.scaling):
        scores = np.nan_to_num(row_scores(problem, vector, stratum, along))
        found[places] += -scores if stratum.kind.window else scores
    return found


def _ratio(top: Array, bottom: Array) -> Array:
    """One for a share that is constant, whose influences are all rounding error."""
    return np.where(bottom > 1e-24, top / np.maximum(bottom, 1e-300), 1)


def _within_subjects(solution: Solution, rows: Observations, along: Array) -> tuple[Array, Array]:
    """The cluster-robust variance over the usual one, and its degrees of freedom."""
    subjects = np.unique(rows.column("subject"), return_inverse=True)[1]
    sums, usual = np.zeros((2, subjects.max() + 1, along.shape[1]))
    for piece in slices(len(rows), _MOST_ROWS):
        own = _influence(solution, rows.take(piece), along)
        np.add.at(sums, subjects[piece], own * rows.counts[piece, None])
        np.add.at(usual, subjects[piece], own * own * rows.counts[piece, None])
    # Subjects that bear on a share count towards it, each by how much.
    n_subjects = np.maximum(
        np.minimum(3 * _ratio(usual.sum(axis=0) ** 2, np.square(usual).sum(axis=0)), len(sums)), 2
    )
    effects = _ratio(np.square(sums).sum(axis=0), usual.sum(axis=0)) * n_subjects / (n_subjects - 1)
    return effects, np.where(effects > 1, n_subjects - 1, np.inf)


def _in_order(
    solution: Solution, rows: Observations, most: int, influence: Callable[[Observations], Array]
) -> tuple[Array, Array, bool]:
    """The long-run variance over the usual one, its degrees of freedom, and if it is sorted."""
    stride = -(-len(rows) // most)
    spread = rows.take(slice(None, None, stride))
    series = influence(spread)
    # A small component has too few rows to prove its dependence, which the values still show.
    effects = long_run(series, values_are_dependent(spread))
    if effects.max() > 1 and is_sorted_by_value(spread):
        return np.ones_like(effects), np.full_like(effects, np.inf), True
    blocks = blocks_of_one_component(solution, spread) if effects.max() > 1 else []
    if blocks:
        effects = long_run(np.vstack([series[own] - series[own].mean(axis=0) for own in blocks]))
    effects = 1 + stride * (effects - 1)
    if stride > 1 and not blocks:  # thinning hides a short memory, which whole stretches show
        firsts = np.linspace(0, len(rows) - most // _STRETCHES, _STRETCHES).astype(int)
        stretches = influence(rows.take((firsts[:, None] + np.arange(most // _STRETCHES)).ravel()))
        effects = np.maximum(effects, long_run(stretches))
    return (
        effects,
        np.where(effects > 1, np.maximum(len(rows) / effects / 2, 2), np.inf),
        bool(blocks),
    )
