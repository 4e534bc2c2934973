"""The observed information: distance to the maximum, Newton steps and standard errors.

Louis's identity gives it in one pass, for any family and any kind of row. It is the information
that known labels would give, less what is lost to not knowing them: the variance of each row's
score over its possible labels.
"""

from typing import Any, NamedTuple

import numpy as np

from mixcheck.core import thresholds
from mixcheck.core.arrays import AnyArray, Array, diagonal
from mixcheck.core.data.strata import Stratum
from mixcheck.core.layout import HELD, Layout
from mixcheck.core.mixture import Mixture
from mixcheck.em.algorithm import responsibilities
from mixcheck.em.families.covariance import cholesky, invert
from mixcheck.em.problem import Block, Problem, by_row, of_components

_LEAST_FOR_A_ROW = 1e-4  # of known-label information, where censoring leaves hardly any
_APART = 1e4  # a held slot's eigenvalue, so that its direction comes last and mixes with no other
_LONGEST_STEP = 1.5  # in a logit, a log scale, or a location in units of its scale


class Information(NamedTuple):
    """The log-likelihood's slope and curvature at a vector, or at a batch of them."""

    directions: Array  # (..., P, P): columns, along which known labels would give unit information
    retained: Array  # (..., P), rising: the share of that information that unknown labels leave
    slopes: Array  # (..., P): the gradient along each direction
    pull_back: Array  # (..., K, m, m): from steps in coordinates to those of `derivatives`

    @property
    def kept(self) -> Array:
        """`retained`, with a floor that keeps the steps along a flat direction finite."""
        return np.maximum(self.retained, thresholds.SINGULAR)

    @property
    def gain(self) -> Array:
        """g'H⁻¹g / 2, and what one unit along each direction that curves upwards would add."""
        rising = np.where(self.retained > -thresholds.SINGULAR, 0, -self.retained)
        return (self.slopes**2 / self.kept + rising).sum(axis=-1) / 2

    @property
    def gap(self) -> Array:
        """The nats left to gain, infinite unless this is near a maximum."""
        return np.where(self.retained[..., 0] > -thresholds.SINGULAR, self.gain, np.inf)

    @property
    def singular(self) -> Array:
        return ~(self.retained[..., 0] > thresholds.SINGULAR)

    def take(self, index: Any) -> "Information":
        return Information(*(field[index] for field in self))

    def standard_steps(self) -> Array:
        """P independent steps of one standard error each, as rows, the weakest first."""
        return (self.directions / np.sqrt(self.kept)).T

    def length_of(self, layout: Layout, steps: Array) -> Array:
        """How far steps (..., P) move a logit (halved), a log scale or a location, in its scale."""
        own = self.pull_back @ (steps[..., layout.slots] * (layout.slots != HELD))[..., None]
        shares = np.abs(steps[..., : layout.n_shares]).max(axis=-1, initial=0) / 2
        return np.maximum(np.abs(own).max(axis=(-3, -2, -1)), shares)

    def newton_step(self, layout: Layout, vectors: Array, damping: Array) -> Array:
        """Where H⁻¹g leads, or with a `damping` of 1, a Newton step on EM's own objective.

        The latter is the M-step where there is no closed form. More damping shortens it.
        """
        damping = damping[..., None]
        # At a saddle the slope may vanish, so push at least one unit along the way out.
        push = np.copysign(np.maximum(np.abs(self.slopes), -self.retained), self.slopes)
        lengths = push / (np.abs(self.retained) * np.maximum(1 - damping, 0) + damping)
        step = (self.directions @ lengths[..., None])[..., 0]
        length = self.length_of(layout, step)
        return advance(layout, vectors, step / np.maximum(length / _LONGEST_STEP, 1)[..., None])


def advance(layout: Layout, vectors: Array, steps: Array) -> Array:
    """Take steps, keeping extras within their bounds.

    A log extra moves linearly in the extra itself, so a t reaches its Gaussian limit in one step.
    """
    moved, slots = vectors + steps, layout.extra_slots
    if layout.log_extras:
        moved[..., slots] = vectors[..., slots] + np.log(np.maximum(1 + steps[..., slots], 1e-300))
    moved[..., slots] = np.clip(moved[..., slots], *layout.extra_bounds)
    return moved


def expected_scores(block: Block, parameters: Any, y: AnyArray, counts: AnyArray) -> Any:
    """For a block: r, each component's scores, their weighted Hessian, and each row's r and r s."""
    xp = y.__array_namespace__()
    log_joint, residuals = block.log_joint(parameters, y)
    responsibility = responsibilities(log_joint)[1]
    own = of_components(parameters, responsibility)
    weights = own * counts[..., None, :]
    scores, complete = block.likelihood.derivatives(parameters[1:], residuals, weights)
    expected = (own[..., None, :] * scores).reshape(*own.shape[:-2], -1, own.shape[-1])
    return weights, scores, complete, xp.concatenate([responsibility, expected], axis=-2)


def sum_scores(block: Block, parameters: Any, y: AnyArray, counts: AnyArray) -> tuple[Any, ...]:
    """Σ (r, r s), the Σ r of rows alone, -Σ r ∇², Σ r s sᵀ, and Σ (r, r s)(r, r s)ᵀ."""
    weights, scores, complete, expected = expected_scores(block, parameters, y, counts)
    counts, n_labels = counts[..., None, :], parameters[0].shape[-1]
    seen = (expected[..., :n_labels, :] * (counts * (counts > 0))).sum(axis=-1)
    within = (scores * weights[..., None, :]) @ scores.swapaxes(-1, -2)
    weighted = expected * counts
    return weighted.sum(axis=-1), seen, complete, within, weighted @ expected.swapaxes(-1, -2)


def row_scores(problem: Problem, vector: Array, rows: Stratum, along: Array) -> Array:
    """(m, Q): the slope of each row's log-likelihood along the columns of `along` (P, Q)."""
    layout, mixture = problem.layout, problem.layout.unpack(vector[None])
    group, own = rows.kind.group, along[layout.slots] * (layout.slots != HELD)[..., None]
    labels = label_slopes(layout, vector)[0][group] @ along[np.hstack(layout.share_slots)[group]]
    chain = np.vstack([labels, *(pull_back(layout, mixture)[0] @ own)])

    def slopes(block: Block, parameters: Any, y: Array) -> tuple[Array]:
        return (chain.T @ expected_scores(block, parameters, y, np.ones(y.shape[1]))[3],)

    return by_row(slopes, problem.components, mixture.take(0), rows)[0].T


def information_at(
    problem: Problem, vectors: Array, runs: Array | None = None, held: Any = False
) -> Information:
    """At each of a batch of vectors, from one pass over the rows. No step moves a `held` slot."""
    layout, mixture, n_runs = problem.layout, problem.layout.unpack(vectors), len(vectors)
    k, n_labels, size = layout.n_components, layout.n_labels, layout.n_parameters
    by_group = problem.by_group(sum_scores, mixture, runs)
    sums, seen, complete, within, across = (
        np.stack(each, axis=1) for each in zip(*by_group.values(), strict=True)
    )
    slopes, shares = (each[:, list(by_group)] for each in label_slopes(layout, vectors))
    counts, scores = sums[..., :n_labels], sums[..., n_labels:].reshape(*sums.shape[:2], k, -1)
    local, rest = pull_back(layout, mixture), slice(layout.n_shares, None)
    gradient, observed, known = np.zeros((n_runs, size)), *np.zeros((2, n_runs, size, size))

    # A group's shares meet no other group's, so each has a small block of its own.
    own = np.hstack(layout.share_slots)[list(by_group)]
    blocks = slice(None), own[..., None], own[:, None]
    gradient[:, own] = (counts[..., None, :] @ slopes)[..., 0, :]
    lost = counts[..., None] * np.eye(n_labels) - across[..., :n_labels, :n_labels]
    observed[blocks] = (
        _share_information(layout, slopes, shares, counts) - slopes.mT @ lost @ slopes
    )
    known[blocks] = _weighted_square(slopes, np.maximum(seen, seen.sum(-1, keepdims=True) * shares))

    together = (slopes.mT[..., :k, None] * scores[:, :, None]).reshape(
        n_runs, own.size, sums.shape[2] - n_labels
    )
    together -= (slopes.mT @ across[..., :n_labels, n_labels:]).reshape(together.shape)
    observed[:, own.ravel(), rest] = -_on_slots(layout, local, together)
    observed[:, rest, : layout.n_shares] = observed[:, : layout.n_shares, rest].mT

    complete, rows = complete.sum(axis=1), seen.sum(axis=1)[:, :k]
    gradient[:, rest] = _on_slots(layout, local, sums[..., n_labels:].sum(axis=1)[:, None])[:, 0]
    apart = _on_slots(layout, local, across[..., n_labels:, n_labels:].sum(axis=1))
    observed[:, rest, rest] = _on_slots(layout, local, apart.mT)
    observed[:, rest, rest] += _block_diagonal(layout, local, complete - within.sum(axis=1))
    known[:, rest, rest] = _block_diagonal(
        layout, local, _positive(complete, _LEAST_FOR_A_ROW * rows)
    )
    return _decompose(
        _at_bounds(layout, vectors, gradient) | held, gradient, observed, known, local
    )


def pull_back(layout: Layout, mixture: Mixture) -> Array:
    """(runs, K, m, m): how a component's coordinates move it, in the steps of `derivatives`."""
    d, m, factors = layout.n_columns, layout.slots.shape[1], mixture.scales
    jacobian = np.tile(np.eye(m), (*mixture.weights.shape, 1, 1))
    jacobian[..., :d, :d] = (
        invert(factors) if layout.correlated else np.eye(d) / diagonal(factors)[..., None]
    )
    if layout.shear:
        jacobian[..., 0, 1] = -layout.shear * jacobian[..., 0, 0]
    for row in range(1, d if layout.correlated else 0):
        own = slice(2 * d + row * (row - 1) // 2, 2 * d + row * (row + 1) // 2)
        jacobian[..., own, own] = (
            -factors[..., :row, :row].swapaxes(-1, -2) / factors[..., row, row, None, None]
        )
    if layout.log_extras:
        jacobian[..., -1, -1] = mixture.extras
    return jacobian


def label_slopes(layout: Layout, vectors: Array) -> tuple[Array, Array]:
    """The log shares' gradients (..., groups, labels, its logits) in each group, and the shares."""
    parts, free, n_logits = (
        layout.split(vectors),
        np.flatnonzero(layout.free_weights),
        layout.n_logits,
    )
    shares, among_free = np.exp(parts.log_shares), np.exp(parts.log_weights[..., None, free])
    among_free /= among_free.sum(axis=-1, keepdims=True)
    slopes = np.zeros((*shares.shape, layout.n_shares // layout.n_groups))
    slopes[..., free, :n_logits] = (np.eye(len(free)) - among_free)[..., :-1]
    of_labels = np.eye(layout.n_labels) - shares[..., None, :]
    slopes[..., n_logits:] = of_labels[..., layout.n_components :]
    return slopes, shares


def _share_information(layout: Layout, slopes: Array, shares: Array, counts: Array) -> Array:
    """-Σ N ∇² log share. For a softmax, each label's Hessian is minus the slopes' variance."""
    free, masses = layout.free_weights.nonzero()[0], shares[..., layout.n_components :]
    points = np.arange(layout.n_logits, slopes.shape[-1])
    logits = slopes[..., free, :] * (np.arange(slopes.shape[-1]) < layout.n_logits)
    rows = counts[..., free].sum(axis=-1) / np.maximum(shares[..., free].sum(axis=-1), 1e-300)
    found = _weighted_square(logits, rows[..., None] * shares[..., free])
    found[..., points, points] = counts.sum(axis=-1, keepdims=True) * masses * (1 - masses)
    return found


def _weighted_square(rows: Array, weights: Array) -> Array:
    return (rows * weights[..., None]).mT @ rows


def _on_slots(layout: Layout, local: Array, rows: Array) -> Array:
    """The chain rule, from rows (runs, n, K m) in the steps of `derivatives` to the free vector."""
    by_component = rows.reshape(*rows.shape[:2], *layout.slots.shape).swapaxes(1, 2)
    return layout.sum_slots((by_component @ local).swapaxes(1, 2).reshape(rows.shape))


def _block_diagonal(layout: Layout, local: Array, blocks: Array) -> Array:
    """Each component's own matrix (runs, K, m, m), on the components' part of the free vector."""
    spread = (local.mT @ blocks @ local)[:, :, :, None] * np.eye(layout.n_components)[
        :, None, :, None
    ]
    return layout.sum_slots(layout.sum_slots(spread.reshape(len(local), layout.slots.size, -1)).mT)


def _positive(matrices: Array, floor: Array) -> Array:
    """With each eigenvalue made positive, and at least `floor`."""
    values, vectors = np.linalg.eigh(np.nan_to_num(matrices, posinf=0, neginf=0))
    values = np.maximum(np.abs(values), floor[..., None])
    return (vectors * values[..., None, :]) @ vectors.swapaxes(-1, -2)


def _at_bounds(layout: Layout, vectors: Array, gradient: Array) -> Array:
    """Which slots sit at a bound that the likelihood would have them cross."""
    stuck, slots = np.zeros(vectors.shape, dtype=bool), layout.extra_slots
    values, rising, (low, high) = vectors[:, slots], gradient[:, slots] > 0, layout.extra_bounds
    stuck[:, slots] = np.where(rising, values > high - 1e-6, values < low + 1e-2)
    return stuck


def _decompose(
    stuck: Array, gradient: Array, observed: Array, known: Array, local: Array
) -> Information:
    """Solve the eigenproblem of the observed information relative to the known-label one."""
    identity = np.eye(gradient.shape[1])
    units = np.where(stuck, 0, np.maximum(diagonal(known), 1e-300) ** -0.5)
    scale, held = units[:, :, None] * units[:, None, :], stuck[..., None] * identity
    factors = cholesky(known * scale + held + 1e-12 * identity)
    whitening = np.linalg.inv(np.where(np.isfinite(factors), factors, identity))
    relative = whitening @ (observed * scale + _APART * held) @ whitening.swapaxes(1, 2)
    broken = ~np.isfinite(relative).all(axis=(1, 2))
    relative[broken], whitening[broken] = -identity, identity  # no maximum, and no crash
    retained, rotation = np.linalg.eigh(relative)
    is_held = np.arange(len(identity)) >= (~stuck).sum(axis=1, keepdims=True)
    directions = units[..., None] * (whitening.swapaxes(1, 2) @ rotation) * ~is_held[:, None]
    retained = np.where(is_held & ~broken[:, None], 1, retained)
    return Information(directions, retained, (gradient[:, None] @ directions)[:, 0], local)
