"""Profile-likelihood intervals: the weights at which the best fit is still nearly as good."""

import numpy as np
from scipy import special

from mixcheck.compare.fitter import Solution
from mixcheck.core.arrays import Array
from mixcheck.core.constraints import hold_weight
from mixcheck.core.mixture import Mixture
from mixcheck.core.progress import report
from mixcheck.em.collapse import support_of
from mixcheck.em.problem import Problem
from mixcheck.em.search.driver import Status
from mixcheck.em.search.refit import refit

_LONGEST_STRIDE = 0.25  # in logit weight, near the MLE; short strides keep to one ridge
_EDGE = 14.0  # a logit at which a weight is as good as 0 or 1
_MOST_STEPS = 100


def profile_bounds(solution: Solution, level: float) -> Array:
    """(K, 2)."""
    layout, weights = solution.layout, solution.mle.mixture.weights
    bounds = np.column_stack([weights, weights])
    target = special.ndtri((1 + level) / 2)
    free = np.flatnonzero(layout.free_weights & (layout.n_logits > 0)).tolist()
    for done, component in enumerate(free):
        report("Profile likelihood", done, len(free))
        if len(free) == 2 and done:  # two free weights mirror each other
            bounds[component] = weights[free].sum() - bounds[free[0], ::-1]
        else:
            bounds[component] = [_end(solution, component, sign, target) for sign in (-1, 1)]
    return bounds


def _end(solution: Solution, component: int, sign: int, target: float) -> float:
    """Walk out from the MLE, then close in by interpolation.

    It aims at a root deviance, √(twice the drop in log-likelihood), which is nearly linear.
    """
    mixture = solution.mle.mixture
    room = solution.mle.mixture.weights[solution.layout.free_weights].sum()
    top = solution.log_likelihood_on(solution.rows)
    origin = special.logit(mixture.weights[component] / room)
    distance = stride = min(target * solution.errors.errors[component], _LONGEST_STRIDE)
    # The farthest (distance, root deviance) inside, and the nearest outside.
    inside, outside = np.zeros(2), np.full(2, np.inf)
    for _ in range(_MOST_STEPS):
        logit = origin + sign * distance
        log_likelihood, found = _best_with(
            solution, mixture, component, room * special.expit(logit)
        )
        root = np.sqrt(2 * max(top - log_likelihood, 0))
        if root < target and abs(logit) > _EDGE and sign * logit > 0:
            return room if sign > 0 else 0.0
        if root < target:
            inside, mixture = np.array([distance, root]), found
        else:
            outside = np.array([distance, root])
        span = outside - inside
        if abs(root - target) < 1e-4 or span[0] < 1e-6:
            break
        stride = min(1.5 * stride, _LONGEST_STRIDE * (1 + inside[0] / 2))
        share = np.clip((target - inside[1]) / span[1], 0.02, 0.98)
        distance = inside[0] + (share * span[0] if span[0] < np.inf else stride)
    return float(room * special.expit(origin + sign * distance))


def _best_with(
    solution: Solution, start: Mixture, component: int, weight: float
) -> tuple[float, Mixture]:
    """The best fit with one weight held. A run that collapses counts only its start."""
    layout = hold_weight(solution.layout, component, weight)
    problem, start = Problem(layout, solution.rows), layout.unpack(layout.pack(start)[None])
    found, support, status = refit(problem, start)
    if status[0] == Status.COLLAPSED:
        found, support = start, support_of(problem, start)
    return float(support.log_likelihood[0]), found.take(0)
