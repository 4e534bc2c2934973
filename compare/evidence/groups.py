"""Are the components the same in every group? Each group is refitted on its own."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from mixcheck.compare.evidence.dependence import Design
from mixcheck.compare.evidence.records import GroupShift
from mixcheck.compare.fitter import Solution
from mixcheck.compare.quantities import linked, quantities
from mixcheck.compare.simulation import Simulator
from mixcheck.core import thresholds
from mixcheck.core.arrays import Array
from mixcheck.core.constraints import hold_components
from mixcheck.core.data.strata import Strata, stratify
from mixcheck.em.problem import Problem
from mixcheck.em.search.driver import ROUGH
from mixcheck.em.search.refit import refit

_LARGE_GROUP = 500  # rows, for which χ² holds
_MOST_INFLATION = 2.0  # the smallest groups that are tested reach about 1.3
_SIMULATED_GROUPS, _SIMULATED_ROWS = 300, 100_000


def group_shift(solution: Solution) -> GroupShift | None:
    """A likelihood-ratio test over all groups together, and of the worst one alone."""
    layout = solution.layout
    if layout.n_groups == 1:
        return None
    gains, dfs, moves = _refits(solution, solution.rows)
    worst = int(gains.argmax())
    quantity = quantities(layout)[int(moves[worst].argmax())]
    name, label = str(solution.source.local.group_names[worst]), quantity.label(solution.data.names)
    p_value = _p_value(solution, gains / _within_subjects(solution), dfs)
    return GroupShift(float(gains.sum()), p_value, name, quantity.component or 0, label)


def _p_value(solution: Solution, gains: Array, dfs: Array) -> float:
    """Small groups gain more by chance than χ² allows, and over many groups that adds up.

    Where it could matter, data simulated from the fit measure that excess (Bartlett, 1937).
    """
    layout = solution.layout
    pooled_dfs = max(dfs.sum() - (layout.n_parameters - layout.n_shares), 1)

    def p_value(inflation: float, measured_on: float = 1e9) -> float:
        def tail(gain: Any, df: Any) -> Any:
            return special.fdtrc(df, measured_on, 2 * gain / df / inflation)

        alone = tail(gains, np.maximum(dfs, 1)).min() * layout.n_groups
        return float(min(2 * min(tail(gains.sum(), pooled_dfs), alone), 1))

    in_doubt = p_value(1) <= thresholds.GROUP_P_VALUE < p_value(_MOST_INFLATION)
    if not in_doubt or min(layout.group_sizes) >= _LARGE_GROUP:
        return p_value(1)
    simulator, rng, n = Simulator(solution), solution.rng(12), round(solution.data.n)
    n_replicates = max(min(_SIMULATED_GROUPS // layout.n_groups, _SIMULATED_ROWS // n), 2)
    tables = (stratify(simulator.rows(n, rng), solution.data.scaling) for _ in range(n_replicates))
    gain, df = np.sum([_refits(solution, rows)[:2] for rows in tables], axis=(0, 2))
    return p_value(max(2 * gain / max(df, 1), 1), max(df, 1))


def _within_subjects(solution: Solution) -> float:
    """The components' mean design effect, which is Rao and Scott's correction of such a test."""
    rows, layout = solution.source.given, solution.layout
    if rows is None or "subject" not in rows.roles:
        return 1.0
    changes = solution.errors.changes(lambda batch: layout.pack(batch)[..., layout.n_shares :])
    return float(Design.of(solution).effects(changes).factors.mean()) if changes.size else 1.0


def _refits(solution: Solution, rows: Strata) -> tuple[Array, ...]:
    found = [_refit_alone(solution, rows, group) for group in range(solution.layout.n_groups)]
    return tuple(map(np.array, zip(*found, strict=True)))


def _refit_alone(solution: Solution, everyone: Strata, group: int) -> tuple[float, int, Array]:
    """The gain, the components' parameters that were freed, and how far each quantity moved."""
    own = [replace(s, kind=s.kind._replace(group=0)) for s in everyone if s.kind.group == group]
    rows, start = Strata(tuple(own)), solution.mle.mixture.in_group(group)
    alone = replace(solution.layout, n_groups=1, group_sizes=(1.0,))
    still = np.zeros(len(solution.errors.linked))
    if rows.n < thresholds.GROUP_ROWS:
        return 0.0, 0, still
    # The weights are refitted first, since simulated rows have other shares than the real ones.
    known = hold_components(alone, start, np.ones(alone.n_components, dtype=bool))
    before = refit(Problem(known, rows), start.take(None), ROUGH)
    too_small = before.support.closed[0] < thresholds.ROWS_FOR_A_PARAMETER * alone.slots.shape[1]
    freed = hold_components(alone, start, too_small)
    after = refit(Problem(freed, rows), before.mixtures, ROUGH)
    n_free = freed.n_parameters - freed.n_shares
    if not n_free or not after.support.regular[0]:
        return 0.0, n_free, still
    shift = linked(alone, after.mixtures) - linked(alone, before.mixtures)
    moved = solution.errors.standardized(shift)[0]
    is_share = [each.role in ("weight", "point mass") for each in quantities(alone)]
    gain = max(float(after.support.log_likelihood[0] - before.support.log_likelihood[0]), 0.0)
    return gain, n_free, np.where(is_share, 0, np.abs(moved))
