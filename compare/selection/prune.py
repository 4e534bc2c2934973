"""A Bayesian mixture that prunes itself: many components, and a prior that likes empty ones.

This is mean-field variational inference with a Dirichlet for the weights and, since a Gamma has
no handy conjugate prior, a Laplace approximation around each component's weighted MLE. An
empty component keeps its prior and costs nothing; an occupied one must earn its parameters.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from mixcheck.compare.fitting import fits_for, spec_for
from mixcheck.compare.records import plain
from mixcheck.core.arrays import Array, Seed
from mixcheck.core.coordinates import pack, split
from mixcheck.core.data import Dataset
from mixcheck.core.mixture import Mixture, stack
from mixcheck.core.parameters import Parameters
from mixcheck.core.progress import Progress, silent
from mixcheck.core.rows import Rows
from mixcheck.core.spec import Spec
from mixcheck.em.collapse import take_census
from mixcheck.em.curvature import changes
from mixcheck.em.family import Components, components_of
from mixcheck.em.starts import make_starts
from mixcheck.em.step import is_usable, m_step, sum_statistics
from mixcheck.models.prior import Prior, ScaledPrior, log_jacobian_of_correlations

SPARSE_PRIOR = Prior(weight_concentration=0.01)
_N_STARTS = 4
_EXPLORING, _FINISHING = 20, 1000  # rounds
_SETTLED = 1e-3  # nats in one round


@dataclass(frozen=True, eq=False)
class Pruned:
    """The components that stayed occupied."""

    spec: Spec  # of the occupied components
    names: tuple[str, ...]
    max_components: int
    parameters: Parameters  # posterior mean weights, renormalised, and each component's mode
    lower_bounds: dict[int, float]  # the best bound on the log evidence, by occupied components
    n: float

    @property
    def n_occupied(self) -> int:
        return len(self.weights)

    @property
    def weights(self) -> Array:
        return self.parameters.weights

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        model = {"family": self.spec.family.name, "covariance_type": self.spec.covariance_type}
        names = ("n", "max_components", "n_occupied", "parameters", "lower_bounds")
        return plain(
            {**model, "columns": self.names, **{name: getattr(self, name) for name in names}}
        )


def prune(
    x: Any,
    family: str = "gaussian",
    max_components: int = 10,
    *,
    covariance_type: str = "full",
    sample_weight: Any = None,
    prior: Prior = SPARSE_PRIOR,
    random_state: Seed = 0,
    progress: Progress = silent,
) -> Pruned:
    """Start from `max_components` under a sparse prior, and report those that stay occupied."""
    spec = spec_for(x, family, max_components, covariance_type)
    fits = fits_for(x, spec.with_components(1), sample_weight, random_state, silent)
    data, kind = fits.data, spec.family
    rng, components = np.random.default_rng(fits.seed), components_of(spec)
    rows = data.summary(level=1) if data.summarizable else data
    problem = _Variational(components, rows, data, prior.scaled_to(data, spec))

    with np.errstate(all="ignore"):
        batch = make_starts(components, data.sample(2048, rng), _N_STARTS, rng)
        # Two halves of one cluster take very long to merge, so try emptying each component.
        while (state := problem.best_of(batch, _EXPLORING)) and np.count_nonzero(state.weights) > 1:
            occupied = np.flatnonzero(state.weights)
            progress("Pruning", max_components - len(occupied), max_components)
            batch = state.repeat(len(occupied))
            batch.weights[np.arange(len(occupied)), occupied] = 0
        # These rounds crawl along ridges, so EM's own maxima stand for the smaller sizes too.
        maxima = [fits.best(k) for k in range(1, problem.best_size + 1)]
        starts = [_padded(found.mixture, max_components) for found in maxima if found]
        problem.best_of(stack(starts), _EXPLORING)
        problem.best_of(problem.best[problem.best_size][1].take(None), _FINISHING)
    progress("Pruning", max_components, max_components)

    state = problem.best[problem.best_size][1]
    kept = state.take(state.weights > 0)
    weights = prior.weight_concentration + data.n * kept.weights
    kept = kind.ordered(kept._replace(weights=weights / weights.sum()))
    with np.errstate(all="ignore"):
        height = take_census(
            components, data, _padded(kept, max_components).take(None)
        ).log_likelihood[0]
    bounds = {size: problem.best[size][0] + data.log_jacobian for size in sorted(problem.best)}
    return Pruned(
        spec.with_components(len(weights)),
        data.names,
        max_components,
        fits.parameters(kept, height),
        bounds,
        data.n,
    )


def _padded(mixture: Mixture, size: int) -> Mixture:
    """With empty components added."""
    k = len(mixture.weights)
    padded = mixture.take(np.minimum(np.arange(size), k - 1))
    return padded._replace(weights=padded.weights * (np.arange(size) < k))


class _Variational:
    """Coordinate ascent on states, which are mixtures whose weights are shares of the rows."""

    def __init__(
        self, components: Components, rows: Rows, data: Dataset, prior: ScaledPrior
    ) -> None:
        self.components, self.rows, self.data, self.prior = components, rows, data, prior
        spec = components.spec
        own_scales = 0 if spec.covariance.shared else spec.n_sds + spec.n_correlations
        self.n_own = spec.n_columns + own_scales
        self.best: dict[int, tuple[float, Mixture]] = {}  # by the number of occupied components

    @property
    def best_size(self) -> int:
        return max(self.best, key=lambda size: self.best[size][0], default=1)

    def best_of(self, states: Mixture, n_rounds: int) -> Mixture | None:
        """Improve a batch, remember the best state of each size, and return the batch's best."""
        heights = np.full(len(states.weights), -np.inf)
        for _ in range(n_rounds):
            previous, (heights, states) = heights, self._round(states)
            if not (np.abs(heights - previous) > _SETTLED).any():
                break
        census = take_census(self.components, self.data, states)
        spikes = (states.weights > 0) & census.collapsed
        spikes &= (states.weights > 0).sum(axis=1, keepdims=True) > 1
        heights, bounds = self._round(states)[0], []
        for index, height in enumerate(heights):
            state = states.take(index)
            bounds.append(height + self._complexity(state) if np.isfinite(height) else -np.inf)
            size = int(np.count_nonzero(state.weights))
            if not spikes[index].any() and bounds[-1] > self.best.get(size, (-np.inf,))[0]:
                self.best[size] = (float(bounds[-1]), state)
        return states.take(int(np.nanargmax(bounds))) if np.isfinite(bounds).any() else None

    def _round(self, states: Mixture) -> tuple[Array, Mixture]:
        """The bound's terms from rows and weights, and the next states."""
        alpha, n, k = self.prior.weight_concentration, self.data.n, states.weights.shape[1]
        counts = n * states.weights / states.weights.sum(axis=1, keepdims=True)
        expected_log_weights = special.digamma(alpha + counts) - special.digamma(k * alpha + n)
        # Uncertainty about m parameters lowers a component's expected log density by m / 2n_k.
        offsets = np.where(counts > 0, expected_log_weights - self.n_own / (2 * counts), -np.inf)
        sums = self.rows.total(
            sum_statistics, self.components, (offsets, self.components.terms(states))
        )
        dirichlet = (special.gammaln(alpha + counts) - special.gammaln(alpha)).sum(axis=1)
        dirichlet += special.gammaln(k * alpha) - special.gammaln(k * alpha + n)
        heights = sums.log_likelihood + dirichlet - (counts * expected_log_weights).sum(axis=1)

        following = m_step(self.components, states, sums._replace(counts=sums.counts + 1e-100))
        one_by_one = Mixture(*(np.expand_dims(field, 2) for field in following))
        occupied = is_usable(one_by_one) & (sums.counts > 1)
        heaviest = (following.weights * occupied).argmax(axis=1)[:, None]
        following = following.permute(np.where(occupied, np.arange(k), heaviest))
        return heights, following._replace(weights=following.weights * occupied)

    def _complexity(self, state: Mixture) -> float:
        """Minus the divergence of the occupied components' approximations from their prior."""
        kept = state.take(state.weights > 0)
        spec = self.components.spec.with_components(len(kept.weights))
        parts, single, d = split(spec, pack(spec, kept)), spec.with_components(1), spec.n_columns
        total = self.prior.log_density_of_components(parts) + log_jacobian_of_correlations(parts)
        total += self.prior.log_constant_of_components(spec)
        variances = self.components.score_variances(kept)
        for index, share in enumerate(kept.weights):
            alone = kept.take([index])._replace(weights=np.ones(1))
            steps = np.eye(1 + single.n_parameters)[1:]
            jacobian = changes(single, alone, steps, partial(pack, single))
            entropies = np.log(2 * np.pi * np.exp(1) / (self.data.n * share * variances[index])) / 2
            total += entropies[:d].sum() + np.linalg.slogdet(jacobian[:d, :d])[1]
            if index < spec.n_covariances:
                total += entropies[d:].sum() + np.linalg.slogdet(jacobian[d:, d:])[1]
                # A shared covariance learns from all rows, and its m / 2n is not in the offsets.
                total += (
                    len(entropies[d:]) * (np.log(share) - 1) / 2 if spec.covariance.shared else 0
                )
        return float(total)
