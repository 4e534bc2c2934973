"""NumPyro's optima held against EM's: the flat-prior optimum, and the MAP."""

import numpy as np

from mixcheck.compare.evidence.records import Agreement
from mixcheck.compare.fitter import Solution
from mixcheck.compare.posterior.modes import has_collapsed
from mixcheck.core import thresholds
from mixcheck.core.arrays import Array
from mixcheck.core.data.dataset import Dataset
from mixcheck.core.mixture import Mixture
from mixcheck.em.information import advance, information_at
from mixcheck.em.problem import Problem
from mixcheck.models.optimize import maximize
from mixcheck.models.plain_likelihood import plain_log_likelihood
from mixcheck.models.target import Density, Target

# Each start lies this many standard errors off the MLE, all well outside the tolerance. On a rough
# likelihood a far one can lie in another basin, and a faulty density misses from nearer too.
_DISTANCES = (1.0, 0.6, 0.4, 0.3)
_WELL_CURVED = 1e-3  # along a flatter direction, standard errors are too long to test
_LONGEST = 10.0  # nor can a longer one be tested, as where a scale is lost within rounding cells
_NUDGES = (0.02, 0.001)  # the first keeps more digits, and the second follows a sharper bend
_MOST_CURVATURES = 15


def plain_at(solution: Solution, mixtures: Mixture) -> Array:
    """The plain model's log-likelihood of a batch of working mixtures, back in working units."""
    data, model = solution.data, solution.model
    named = model.family.named(data.scaling.restore(mixtures))
    return plain_log_likelihood(model, data, named) - data.log_jacobian


def rounding_allowance(data: Dataset, mixture: Mixture) -> float:
    """The nats by which float64 alone can move a log-likelihood computed in the user's units."""
    eps, raw = np.finfo(float).eps, data.scaling.restore(mixture)
    offset = (4 * eps * np.abs(raw.locations) / raw.sds).max(axis=-1)
    # A plain Gamma or t density subtracts terms of the order of its shape times the log of it.
    shapes = raw.sds[:, 0] ** -2 * data.scaling.logarithmic + (
        0 if raw.extras is None else 1 / raw.extras
    )
    rows = data.n * mixture.weights
    return float((rows * (offset**2 + 100 * eps * (1 + shapes)) + np.sqrt(rows) * offset).sum())


def preconditioner(solution: Solution) -> Array:
    """Steps of one standard error, as columns. They speed the optimiser up, and decide nothing."""
    steps = solution.interior_errors.steps
    steps = steps / np.maximum(np.abs(steps).max(axis=1, keepdims=True), 1)
    at_bound = np.eye(len(steps))[~steps.any(axis=0)]  # which has no standard error
    return np.vstack([steps, at_bound]).T


def derivatives_at_mle(target: Target, solution: Solution) -> Agreement:
    """NumPyro's slope and curvature along the steps that EM calls one standard error.

    No other basin can confuse this test, so it catches an EM that stops short or misjudges itself.
    """
    errors, vector = solution.interior_errors, solution.layout.pack(solution.mle.mixture)
    lengths = errors.information.length_of(solution.layout, errors.steps)
    lengths = np.maximum(lengths, np.abs(errors.steps).max(axis=1))
    testable = (errors.information.retained > _WELL_CURVED) & (lengths > 0) & (lengths < _LONGEST)
    steps = errors.steps[testable]
    blurred = rounding_allowance(solution.data, solution.mle.mixture) > thresholds.LIKELIHOOD_ERROR
    if blurred or not solution.mle.converged or not len(steps):
        return Agreement()
    some, lengths = steps[:_MOST_CURVATURES], lengths[testable][:_MOST_CURVATURES, None]
    error = np.full(len(some), np.inf)
    for nudge in _NUDGES:
        moves = nudge / np.maximum(lengths, 1)
        points = np.vstack([vector, vector - moves * some, vector + moves * some])
        slopes = target.gradients(points, Density.FLAT)[1]
        below, above = np.split(slopes[1:], 2)
        error = np.minimum(error, np.abs(((below - above) * some / (2 * moves)).sum(axis=1) - 1))
        if error.max() <= thresholds.CURVATURE_ERROR:
            break
    slope = float(np.linalg.norm(steps @ slopes[0]))
    return Agreement(slope=slope, curvature_error=float(error.max()))


def flat_optimum(
    target: Target, solution: Solution, rng: np.random.Generator
) -> tuple[Agreement, Mixture]:
    """Maximise NumPyro's likelihood from a start off the MLE, and see whether it comes back."""
    layout, errors, mle = solution.layout, solution.errors, solution.mle
    seen = derivatives_at_mle(target, solution)
    vector, factor, refuted = layout.pack(mle.mixture), preconditioner(solution), None
    for distance in _DISTANCES:
        step = factor @ rng.standard_normal(factor.shape[1:])
        nudged = np.abs(errors.distances(layout.unpack(vector + 1e-2 * step))).max() / 1e-2
        with np.errstate(all="ignore"):
            step = step * min(distance / nudged, 1 / np.abs(step).max())
            top = maximize(target, advance(layout, vector, step), Density.FLAT, factor, 1e-4)
            found = layout.unpack(top.vector)
            distances = np.nan_to_num(np.abs(errors.distances(found)), nan=np.inf)
        agreement = seen._replace(
            optimum_gain=top.log_density - mle.log_likelihood, optimum_distances=distances
        )
        if top.converged and distances.max() <= thresholds.SAME_OPTIMUM:
            return agreement, found
        if top.converged and _em_denies(target, top.vector):
            refuted = agreement, found
    return refuted or (agreement._replace(optimiser_failed=True), found)


def _em_denies(target: Target, vector: Array) -> bool:
    """Whether EM sees another slope than NumPyro does, at a regular point.

    Otherwise NumPyro's optimiser has only stopped elsewhere, as on a ridge or at another maximum.
    """
    with np.errstate(all="ignore"):
        seen = information_at(Problem(target.layout, target.rows), vector[None]).take(0)
        theirs = target.gradients(vector[None], Density.FLAT)[1][0] @ seen.directions
    differs = np.square(seen.slopes - theirs).sum() / 2 > thresholds.SAME_SLOPE
    return bool(differs and not has_collapsed(target, vector[None])[0])


def find_map(target: Target, solution: Solution) -> tuple[Mixture, float] | None:
    """The MAP and its log-likelihood; None if the optimiser fails or collapses."""
    start = target.layout.pack(solution.mle.mixture)
    top = maximize(target, start, Density.STATED, preconditioner(solution), 1e-4)
    if not top.converged or has_collapsed(target, top.vector[None])[0]:
        return None
    log_likelihood = target.gradients(top.vector[None], Density.FLAT)[0][0]
    return target.layout.unpack(top.vector), float(log_likelihood)
