"""One step of EM, for any family.

E-step: each row's responsibilities, r_k = w_k p_k(y) / Σ_j w_j p_j(y).
M-step: w_k = Σ r_k / n, and each component is fitted to the rows weighted by its r_k.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mixcheck.core.arrays import AnyArray, Array
from mixcheck.core.mixture import Mixture
from mixcheck.core.rows import Rows
from mixcheck.em.family import Components

# Working values are of order one, so a scale below this is lost in their rounding error.
_SMALLEST_SCALE = 1e-14


class Sums(NamedTuple):
    """All that the M-step needs from the rows."""

    log_likelihood: AnyArray
    counts: AnyArray  # (K,), the sum of each component's responsibilities
    statistics: Any


def e_step(components: Components, parameters: Any, y: AnyArray) -> tuple[AnyArray, AnyArray]:
    """The mixture's log density (..., B) and the responsibilities (..., K, B) of rows (d, B)."""
    xp = y.__array_namespace__()
    log_weights, terms = parameters
    log_joint = log_weights[..., None] + components.log_density(terms, y)
    largest = log_joint.max(axis=-2, keepdims=True)
    joint = xp.exp(log_joint - largest)
    marginal = joint.sum(axis=-2, keepdims=True)
    return (largest + xp.log(marginal))[..., 0, :], joint * (1 / marginal)


def sum_statistics(components: Components, parameters: Any, y: AnyArray, counts: AnyArray) -> Sums:
    """The E-step on one block of rows. This is the function that JAX compiles."""
    log_density, responsibility = e_step(components, parameters, y)
    responsibility = responsibility * counts
    statistics = components.statistics(parameters[1], y, responsibility)
    return Sums((counts * log_density).sum(), responsibility.sum(axis=-1), statistics)


def m_step(components: Components, mixture: Mixture, sums: Sums) -> Mixture:
    """The mixture that maximises the expected log-likelihood."""
    weights = sums.counts / sums.counts.sum(axis=-1, keepdims=True)
    return Mixture(weights, *components.maximize(mixture, sums.counts, sums.statistics))


def parameters_of(components: Components, mixture: Mixture) -> tuple[Array, Any]:
    """A mixture in the form that `e_step` takes."""
    return np.log(mixture.weights), components.terms(mixture)


def is_usable(mixture: Mixture) -> Array:
    """Which mixtures of a batch are finite, with no weight or scale shrunk to nothing."""
    return has_width(mixture) & (mixture.weights > 1e-200).all(axis=-1)


def has_width(mixture: Mixture) -> Array:
    """Which mixtures of a batch have only scales that float64 can resolve."""
    scales = np.diagonal(mixture.scales, axis1=-2, axis2=-1)
    wide = scales > _SMALLEST_SCALE * (1 + np.abs(mixture.locations))
    return (wide & np.isfinite(mixture.scales).all(axis=-1)).all(axis=(-2, -1))


@dataclass(frozen=True)
class Problem:
    """A likelihood to climb: a family and rows.

    `held` (runs, K) fixes some weights for each run, as a profile likelihood needs; the free
    ones are NaN.
    """

    components: Components
    rows: Rows
    held: Array | None = None

    def step(self, mixture: Mixture, runs: Array | None = None) -> tuple[Array, Mixture]:
        """The log-likelihoods of a batch of mixtures, and where one EM step takes each."""
        parameters = parameters_of(self.components, mixture)
        sums = self.rows.total(sum_statistics, self.components, parameters, runs)
        following = m_step(self.components, mixture, sums)
        if self.held is not None:
            following = hold_weights(following, self.held[runs])
        return sums.log_likelihood, following


def hold_weights(mixture: Mixture, held: Array) -> Mixture:
    """Set the weights in `held`, and share the rest among the free ones (NaN) in proportion."""
    free = np.isnan(held)
    rest = 1 - np.nansum(held, axis=-1, keepdims=True)
    scale = rest / (mixture.weights * free).sum(axis=-1, keepdims=True)
    return mixture._replace(weights=np.where(free, mixture.weights * scale, held))
