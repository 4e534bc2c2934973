"""Optima of the model's density, found with autodiff gradients and SciPy's L-BFGS."""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from mixcheck.core.arrays import Array
from mixcheck.core.coordinates import pack, unpack
from mixcheck.core.mixture import Mixture
from mixcheck.models.target import Density, Target

_RESTARTS = 5
_NARROWEST = 1e-14  # a scale below this is a spike, on which the density has no maximum


class Optimum(NamedTuple):
    vector: Array
    log_density: float
    converged: bool


def natural_units(target: Target, vector: Array) -> Array:
    """About one standard error along each coordinate, if labels were known."""
    spec = target.spec
    mixture = unpack(spec, vector)
    errors = (1 + target.table.n * mixture.weights) ** -0.5
    shared = np.array([(1 + target.table.n) ** -0.5]) if spec.covariance.shared else errors
    return np.concatenate(
        [
            errors[:-1],
            (mixture.sds * errors[:, None]).ravel(),
            np.repeat(shared, spec.n_sds),
            np.repeat(shared, spec.n_correlations),
        ]
    )


def maximize(target: Target, start: Array, density: Density, tolerance: float = 1e-5) -> Optimum:
    """Climb until no slope exceeds `tolerance` nats per natural unit.

    The units change along the way, so L-BFGS is restarted with new ones.
    """
    vector, height = start, -np.inf
    for _ in range(_RESTARTS):
        with np.errstate(all="ignore"):
            units = natural_units(target, vector)
            if not np.isfinite(units).all() or unpack(target.spec, vector).sds.min() < _NARROWEST:
                break

        def descent(
            step: Array, origin: Array = vector, units: Array = units
        ) -> tuple[float, Array]:
            values, gradients = target.evaluate((origin + units * step)[None], density)
            # L-BFGS stops at an infinite value, but backs away from a large one.
            return min(-values[0], 1e100), -gradients[0] * units

        options = {"gtol": tolerance, "ftol": 0, "maxiter": 200, "maxcor": 20}
        found = optimize.minimize(descent, 0 * units, jac=True, method="L-BFGS-B", options=options)
        vector, gain, height = vector + units * found.x, -found.fun - height, -float(found.fun)
        if found.nit == 0 or gain < 1e-7 or (found.success and np.abs(found.x).max() < 3):
            return Optimum(vector, height, height > -1e100)
    return Optimum(vector, height, False)


def laplace_factor(target: Target, peak: Array) -> Array:
    """A (P, P) matrix F such that F Fᵀ is the covariance that a peak's curvature implies."""
    units = natural_units(target, peak)
    nudges = 1e-3 * np.diag(units)
    _, gradients = target.evaluate(np.vstack([peak, peak + nudges]), Density.SAMPLED)
    precision = (gradients[0] - gradients[1:]) * units / 1e-3
    curvatures, directions = np.linalg.eigh((precision + precision.T) / 2)
    # The prior bounds even the flattest direction, at a few units of the vector itself.
    floor = np.square(units[:, None] * directions).sum(axis=0) / 25
    return units[:, None] * directions / np.sqrt(np.maximum(curvatures, floor))


def dispersed_start(target: Target, rng: np.random.Generator) -> Array:
    """A point that owes nothing to EM: components of the prior's typical scale on random rows."""
    spec, table = target.spec, target.table
    k, d = spec.n_components, spec.n_columns
    rows = rng.choice(len(table), k, replace=k > len(table), p=table.counts / table.n)
    scale = np.exp(target.prior.log_scale_median) * np.eye(d)
    return pack(spec, Mixture(np.full(k, 1 / k), table.values[rows], np.array([scale] * k)))
