"""Profile-likelihood intervals: the weights at which the best fit is still nearly as good."""

import numpy as np
from scipy import special

from mixcheck.core.arrays import Array
from mixcheck.core.mixture import Mixture
from mixcheck.core.progress import Progress, silent
from mixcheck.core.rows import Table
from mixcheck.em.driver import Settings, Status, climb
from mixcheck.em.family import Components
from mixcheck.em.step import Problem, hold_weights

_LONGEST_STRIDE = 0.25  # in logit weight, near the MLE; short strides keep to one ridge
_EDGE = 14.0  # a logit at which a weight is as good as 0 or 1
_MOST_ROUNDS = 100
_SETTINGS = Settings(tol=1e-6, max_iter=100)


def profile_bounds(
    components: Components, table: Table, mle: Mixture, level: float, progress: Progress = silent
) -> Array:
    """(K, 2). All 2K ends walk out from the MLE together, then close in by interpolation.

    They aim at a root deviance, √(twice the drop in log-likelihood), which is nearly linear.
    """
    k, wanted = len(mle.weights), special.ndtri((1 + level) / 2)
    owner, sign = np.repeat(np.arange(k), 2), np.tile([-1, 1], k)
    origin, weights = special.logit(mle.weights)[owner], mle.weights[owner]
    top = Problem(components, table).step(mle.take(None))[0][0]
    stride = np.minimum(wanted / np.sqrt(table.n * weights * (1 - weights)), _LONGEST_STRIDE)
    # For each end, the farthest (distance, root deviance) inside and the nearest outside.
    inside, outside = np.zeros((2 * k, 2)), np.full((2 * k, 2), np.inf)
    mixtures, distance, open_ends = mle.repeat(2 * k), stride.copy(), np.arange(2 * k)
    for _ in range(_MOST_ROUNDS):
        held = np.full((len(open_ends), k), np.nan)
        logits = (origin + sign * distance)[open_ends]
        held[np.arange(len(open_ends)), owner[open_ends]] = special.expit(logits)
        heights, found = _best_with(
            Problem(components, table, held), mixtures.take(open_ends), held
        )
        root = np.sqrt(2 * np.maximum(top - heights, 0))
        within, points = root < wanted, np.column_stack([distance[open_ends], root])
        inside[open_ends[within]], outside[open_ends[~within]] = points[within], points[~within]
        mixtures.put(open_ends[within], found.take(within))

        at_edge = within & (np.abs(logits) > _EDGE)
        distance[open_ends[at_edge]] = np.inf
        closed = (np.abs(root - wanted) < 1e-4) | ((outside - inside)[open_ends, 0] < 1e-6)
        open_ends = open_ends[~(at_edge | closed)]
        progress("Profile likelihood", 2 * k - len(open_ends), 2 * k)
        if not len(open_ends):
            break
        stride = np.minimum(1.5 * stride, _LONGEST_STRIDE * (1 + inside[:, 0] / 2))
        for end in open_ends:
            span = outside[end] - inside[end]
            share = np.clip((wanted - inside[end, 1]) / span[1], 0.02, 0.98)
            distance[end] = inside[end, 0] + (share * span[0] if span[0] < np.inf else stride[end])
    return special.expit(origin + sign * distance).reshape(k, 2)


def _best_with(problem: Problem, previous: Mixture, held: Array) -> tuple[Array, Mixture]:
    """The best fits with some weights held. A run that collapses counts only its start."""
    starts = hold_weights(previous, held)
    runs = climb(problem, starts, _SETTINGS)
    collapsed = np.flatnonzero(runs.status == Status.COLLAPSED)
    if len(collapsed):
        runs.mixture.put(collapsed, starts.take(collapsed))
        with np.errstate(all="ignore"):
            runs.log_likelihood[collapsed] = problem.step(starts.take(collapsed), collapsed)[0]
    return runs.log_likelihood, runs.mixture
