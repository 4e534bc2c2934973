"""Optima of the model's density, found with autodiff gradients and SciPy's L-BFGS."""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from mixcheck.core.arrays import Array, diagonal
from mixcheck.core.data.strata import Stratum
from mixcheck.core.layout import HELD
from mixcheck.core.mixture import Mixture
from mixcheck.models.target import Density, Target

_LEGS = (12, 12, 25, 50, 100, 200, 200, 200, 200)  # the steps of L-BFGS before each restart
_HOPE = 20  # legs like the last
_SETTLED = 0.02  # nats for each natural unit; a steeper slope where L-BFGS gives up is a failure


class Optimum(NamedTuple):
    vector: Array
    log_density: float
    converged: bool  # the gradient vanishes there


def natural_units(target: Target, vector: Array) -> Array:
    """About one standard error along each coordinate, if labels were known."""
    layout = target.layout
    mixture, sizes = layout.unpack(vector), np.array(layout.group_sizes)
    rows, sizes = target.rows.n * mixture.weights, sizes * target.rows.n / sizes.sum()
    scales, (i, j) = diagonal(mixture.scales), layout.pairs
    extras = np.ones((len(rows), 0)) if mixture.extras is None else mixture.extras[:, None] ** 2
    sheared = 1 + (layout.shear / scales) ** 2
    for_a_row = np.hstack([scales**-2, sheared, (mixture.sds[:, j] / scales[:, i]) ** 2, extras])
    own = layout.sum_slots((for_a_row * (1 + rows[:, None])).ravel())
    own[layout.extra_slots - layout.n_shares] += 1
    weights = np.exp(layout.split(vector).log_weights[:, layout.free_weights][:, :-1])
    # A label without parameters has a logit of its own in each group, after those of the weights.
    shares = np.append(sizes[:, None] * weights, sizes / 10)[: layout.n_shares]
    return np.append(1 + shares, own) ** -0.5


def natural_steps(target: Target, vector: Array) -> Array:
    """(P, P): `natural_units` as columns, turned so that correlated columns slow nothing down."""
    layout, steps = target.layout, np.diag(natural_units(target, vector))
    if not layout.correlated:
        return steps
    d, (rows, columns), parts = layout.n_columns, layout.pairs, layout.split(vector)
    factors = layout.unpack(vector).scales
    sds, scales = np.linalg.norm(factors, axis=-1), np.exp(parts.log_scales)
    # A location is as unsure as its component is wide, and slopes are regression coefficients.
    regression = (parts.triangles * sds[:, None] / scales[..., None]).mT
    turns = (
        factors / scales[..., None],
        regression[:, columns[:, None], columns] * (rows[:, None] == rows),
    )
    for block, turn in zip((slice(d), slice(2 * d, 2 * d + len(rows))), turns, strict=True):
        slots, first = np.unique(layout.slots[:, block], axis=0, return_index=True)
        for own, matrix in zip(slots, turn[first], strict=True):
            if own[0] != HELD:
                steps[np.ix_(own, own)] = matrix * steps[own, own][:, None]
    return steps


def maximize(
    target: Target,
    start: Array,
    density: Density,
    factor: Array | None = None,
    tolerance: float = 1e-5,
    least: float = -np.inf,
) -> Optimum:
    """Rise until no slope exceeds `tolerance` nats per unit, or the `least` is out of reach.

    The columns of `factor` are the first units, if it is given; a good one saves steps. Natural
    units change along the way, so L-BFGS is restarted with new ones.
    """
    vector, height, steepest = start, -np.inf, np.inf
    for leg, n_steps in enumerate(_LEGS if factor is None else _LEGS[-5:]):
        with np.errstate(all="ignore"):
            units = natural_steps(target, vector) if leg or factor is None else factor
        if not np.isfinite(units).all():
            break

        def descent(
            step: Array, origin: Array = vector, units: Array = units
        ) -> tuple[float, Array]:
            values, gradients = target.gradients((origin + units @ step)[None], density)
            # L-BFGS stops at an infinite value, but backs away from a large one.
            return min(-values[0], 1e100), -gradients[0] @ units

        options = {"gtol": tolerance, "ftol": 0, "maxiter": n_steps, "maxcor": 20, "maxls": 10}
        found = optimize.minimize(
            descent, 0 * units[0], jac=True, method="L-BFGS-B", options=options
        )
        vector, gain, height = vector + units @ found.x, -found.fun - height, -float(found.fun)
        steepest = np.abs(found.jac).max()
        is_near = found.nit < n_steps and steepest < 100 * tolerance and np.abs(found.x).max() < 5
        if found.nit == 0 or gain < 1e-7 or is_near or height + _HOPE * gain < least:
            break
    return Optimum(vector, height, bool(height > -1e100 and steepest < _SETTLED))


def laplace_factor(target: Target, mode: Array) -> Array:
    """A (P, P) matrix F such that F Fᵀ is the covariance that the curvature at a mode implies."""
    units, nudge = natural_units(target, mode), 1e-3
    _, gradients = target.gradients(
        np.vstack([mode, mode + nudge * np.diag(units)]), Density.SAMPLED
    )
    precision = (gradients[0] - gradients[1:]) * units / nudge
    curvatures, directions = np.linalg.eigh((precision + precision.T) / 2)
    # The prior bounds even the flattest direction, at a few units of the vector itself.
    floor = np.square(np.minimum(units, 1)[:, None] * directions).sum(axis=0) / 25
    return units[:, None] * directions / np.sqrt(np.maximum(curvatures, floor))


def dispersed_start(target: Target, points: Stratum, rng: np.random.Generator) -> Array:
    """A point that owes nothing to EM: components of the prior's typical scale on random rows."""
    k = target.layout.n_components
    rows = rng.choice(len(points), k, replace=k > len(points), p=points.counts / points.n)
    scale = np.diag(np.exp(target.prior.log_scale_median))
    return target.layout.pack(
        Mixture(np.full(k, 1 / k), points.values[rows], np.array([scale] * k))
    )
