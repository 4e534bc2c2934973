"""Are the components the same in every group? Each group is refitted on its own."""

from dataclasses import replace

import numpy as np
from scipy import special

from mixcheck.compare.evidence.records import GroupShift
from mixcheck.compare.fitter import Fitted
from mixcheck.compare.quantities import linked, quantities
from mixcheck.core.arrays import Array
from mixcheck.core.constraints import hold_components
from mixcheck.core.data.strata import Strata
from mixcheck.core.mixture import stack
from mixcheck.em.collapse import support_of
from mixcheck.em.problem import Problem
from mixcheck.em.search.driver import Settings, Status, maximize

_REFIT = Settings(tol=1e-2, max_iter=30, certify=False)
_FEWEST_ROWS = 15  # in a smaller group the test has no power, and does not keep its level
_ROWS_FOR_A_PARAMETER = 3  # a component with fewer in a group keeps the values of all groups


def group_shift(fitted: Fitted) -> GroupShift | None:
    """A likelihood-ratio test over all groups together, and of the worst one alone."""
    layout = fitted.layout
    if layout.n_groups == 1:
        return None
    gains, dfs, moves = zip(*(_refit_alone(fitted, g) for g in range(layout.n_groups)), strict=True)
    n_shared = layout.n_parameters - layout.n_shares
    together = special.chdtrc(max(sum(dfs) - n_shared, 1), 2 * sum(gains))
    alone = special.chdtrc(np.maximum(dfs, 1), 2 * np.array(gains)) * layout.n_groups
    worst = int(np.argmax(gains))
    quantity = quantities(layout)[int(np.argmax(moves[worst]))]
    name = str(fitted.source.local.group_names[worst])
    p_value = float(min(2 * min(together, alone.min()), 1))
    label = quantity.label(fitted.data.names)
    return GroupShift(float(sum(gains)), p_value, name, quantity.component or 0, label)


def _refit_alone(fitted: Fitted, group: int) -> tuple[float, int, Array]:
    """The gain, the components' parameters that were freed, and how far each quantity moved."""
    own = [replace(s, kind=s.kind._replace(group=0)) for s in fitted.rows if s.kind.group == group]
    rows = Strata(tuple(own))
    start = fitted.mle.mixture.in_group(group)
    alone = replace(fitted.layout, n_groups=1, group_sizes=(1.0,))
    still = np.zeros(len(fitted.errors.linked))
    if rows.n < _FEWEST_ROWS:
        return 0.0, 0, still
    before = support_of(Problem(alone, rows), start.take(None))
    enough = before.closed[0] >= _ROWS_FOR_A_PARAMETER * alone.slots.shape[1]
    layout = hold_components(alone, start, ~enough)
    n_free = layout.n_parameters - layout.n_shares
    if not n_free:
        return 0.0, 0, still
    problem = Problem(layout, rows)
    ends = maximize(problem, layout.pack(stack([start])), _REFIT)
    with np.errstate(all="ignore"):
        found = layout.unpack(ends.vectors)
        if ends.status[0] == Status.COLLAPSED or support_of(problem, found).collapsed.any():
            return 0.0, n_free, still
    moved = fitted.errors.standardized(linked(alone, found.take(0)) - linked(alone, start))
    is_share = [each.role in ("weight", "point mass") for each in quantities(alone)]
    return (
        max(float(ends.log_likelihood[0] - before.log_likelihood[0]), 0.0),
        n_free,
        np.where(is_share, 0, np.abs(moved)),
    )
