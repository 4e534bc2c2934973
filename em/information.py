"""The observed information: distance to the maximum, Newton steps and standard errors.

Louis's identity gives it in one pass. It is the information that known labels would give,
less what is lost to not knowing them: the variance of each row's score over its possible labels.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mixcheck.core.arrays import AnyArray, Array, softmax
from mixcheck.core.mixture import Mixture
from mixcheck.core.spec import Spec
from mixcheck.em.covariance import stretch
from mixcheck.em.family import Components
from mixcheck.em.step import Problem, e_step, parameters_of

# A direction that keeps less than this share of its information is flat.
FLAT = 1e-7


class Curvature(NamedTuple):
    """The log-likelihood's slope and curvature at a mixture, or a batch of them.

    Steps are scaled so that the information with known labels is the identity.
    """

    units: Array  # (..., P): one scaled unit along each coordinate of `move`
    directions: Array  # (..., P, P): the information's eigenvectors, as columns
    retained: Array  # (..., P): its eigenvalues, rising; the share that unknown labels leave
    slopes: Array  # (..., P): the gradient along each direction

    @property
    def gap(self) -> Array:
        """g'H⁻¹g / 2: the nats left to gain, infinite unless this is near a maximum."""
        gap = (self.slopes**2 / np.maximum(self.retained, FLAT)).sum(axis=-1) / 2
        return np.where(self.retained[..., 0] > -FLAT, gap, np.inf)

    @property
    def singular(self) -> Array:
        return ~(self.retained[..., 0] > FLAT)

    def take(self, index: Any) -> "Curvature":
        return Curvature(*(field[index] for field in self))

    def newton_step(self, damping: Array) -> Array:
        """H⁻¹g, shortened by `damping`, and uphill even at a saddle."""
        # At a saddle the slope may vanish, so push at least one unit along the way out.
        push = np.copysign(np.maximum(np.abs(self.slopes), -self.retained), self.slopes)
        lengths = push / (np.abs(self.retained) + damping[..., None])
        return self.units * (self.directions @ lengths[..., None])[..., 0]

    def standard_steps(self) -> Array:
        """P independent steps of one standard error each, as rows, the weakest first."""
        return self.units * (self.directions / np.sqrt(np.maximum(self.retained, FLAT))).T


def slots(spec: Spec) -> Array:
    """Where each component finds its weight, location and scale in a step, (K, 1 + m)."""
    k, own = spec.n_components, 1 + spec.n_columns
    n_scale = spec.n_sds + spec.n_correlations
    if not spec.covariance.shared:
        return np.arange(k * (own + n_scale)).reshape(k, -1)
    shared = np.broadcast_to(k * own + np.arange(n_scale), (k, n_scale))
    return np.hstack([np.arange(k * own).reshape(k, own), shared])


def move(spec: Spec, mixture: Mixture, step: Array) -> Mixture:
    """Take steps (..., P) in log weight, in location as measured by the scale, and in log scale."""
    parts, own = step[..., slots(spec)], 1 + spec.n_columns
    return Mixture(
        softmax(np.log(mixture.weights) + parts[..., 0]),
        mixture.locations + (mixture.scales @ parts[..., 1:own, None])[..., 0],
        stretch(spec, mixture.scales, parts[..., own:]),
    )


def changes(
    spec: Spec, mixture: Mixture, steps: Array, quantity: Callable[[Mixture], Array]
) -> Array:
    """How far each step (S, P) moves a quantity, to first order: the delta method."""
    shrink = 1e-4 / np.maximum(np.abs(steps).max(axis=-1, keepdims=True), 1e-300)
    up, down = (quantity(move(spec, mixture, sign * shrink * steps)) for sign in (1, -1))
    return ((up - down).T / (2 * shrink[:, 0])).T


def sum_scores(
    components: Components, parameters: Any, y: AnyArray, counts: AnyArray
) -> tuple[AnyArray, AnyArray]:
    """For one block: Σ r s sᵀ within each component, and Σ (r s)(r s)ᵀ across them all."""
    xp = y.__array_namespace__()
    _, responsibility = e_step(components, parameters, y)
    scores = components.scores(parameters[1], y)
    scores = xp.concatenate([xp.ones_like(scores[:, :1]), scores], axis=1)  # 1 for the weight
    expected = responsibility[:, None] * scores
    flat = expected.reshape(-1, len(counts))
    return (expected * counts) @ scores.swapaxes(1, 2), (flat * counts) @ flat.T


def curvature_at(problem: Problem, mixture: Mixture, runs: Array | None = None) -> Curvature:
    """The curvature at each mixture of a batch, from one pass over the rows."""
    components = problem.components
    parameters = parameters_of(components, mixture)
    within, across = problem.rows.total(sum_scores, components, parameters, runs)
    n_runs, k, width, _ = within.shape
    gradient, counts = within[:, :, 0].copy(), within[:, :, 0, 0]
    missing = -across.reshape(n_runs, k, width, k, width)
    for component in range(k):
        missing[:, component, :, component] += within[:, component]

    # Steps in log weight are renormalised among the free weights, and leave held ones alone.
    free = np.ones((n_runs, k)) if problem.held is None else np.isnan(problem.held[runs])
    shares = mixture.weights * free / (mixture.weights * free).sum(axis=-1, keepdims=True)
    expected = shares * (counts * free).sum(axis=-1, keepdims=True)
    gradient[..., 0] = (counts - expected) * free
    if problem.held is not None:
        jacobian = free[:, :, None] * (np.eye(k) - shares[:, None, :])
        missing[:, :, 0] = np.einsum("ska,sk...->sa...", jacobian, missing[:, :, 0])
        missing[..., 0] = np.einsum("ska,s...k->s...a", jacobian, missing[..., 0])
    per_row = components.score_variances(mixture)
    complete = np.dstack([np.where(free, expected, 1), counts[..., None] * per_row])

    size = k * width
    gradient, complete = gradient.reshape(n_runs, size), complete.reshape(n_runs, size)
    missing = missing.reshape(n_runs, size, size)
    if components.spec.covariance.shared:
        places = slots(components.spec).ravel()
        tie = np.eye(places.max() + 1)[places]
        gradient, complete, missing = gradient @ tie, complete @ tie, tie.T @ missing @ tie
    return _decompose(gradient, complete, missing)


def _decompose(gradient: Array, complete: Array, missing: Array) -> Curvature:
    units = np.maximum(complete, 1e-300) ** -0.5
    information = np.eye(units.shape[1]) - missing * units[:, :, None] * units[:, None, :]
    information[~np.isfinite(information).all(axis=(1, 2))] = -1  # no maximum, and no crash
    retained, directions = np.linalg.eigh(information)
    slopes = ((gradient * units)[:, None] @ directions)[:, 0]
    return Curvature(units, directions, retained, slopes)
