"""A Bayesian mixture that prunes itself: many components, and a prior that likes empty ones.

Components are emptied one at a time, and each size is scored by a mean-field bound on the evidence.
The bound integrates the weights out exactly, and each component by a Laplace approximation, since
most families have no conjugate prior. An empty component keeps its prior and costs nothing; an
occupied one must earn its parameters.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, Unpack

import numpy as np
from scipy import special

from mixcheck.compare.fitter import Fitter
from mixcheck.compare.records import plain
from mixcheck.compare.request import Options, parted
from mixcheck.compare.selection.growth import one_larger
from mixcheck.compare.selection.rounding import compare_by_rounding_rule
from mixcheck.core.arrays import Array, Seed
from mixcheck.core.constraints import layout_of
from mixcheck.core.data.dataset import Dataset
from mixcheck.core.data.source import Source
from mixcheck.core.data.stand_ins import SAMPLE_ROWS, thinned
from mixcheck.core.data.strata import Rows, Stratum
from mixcheck.core.errors import DegenerateFitError, InputError
from mixcheck.core.layout import Layout
from mixcheck.core.mixture import Mixture, stack
from mixcheck.core.model import Model
from mixcheck.core.options import seed_from
from mixcheck.core.parameters import Parameters
from mixcheck.core.progress import Progress, silent
from mixcheck.core.wording import figure
from mixcheck.em.algorithm import iterate
from mixcheck.em.collapse import fewest_distinct_rows, support_of
from mixcheck.em.distribution import claims
from mixcheck.em.families import components_of
from mixcheck.em.information import information_at
from mixcheck.em.problem import Problem
from mixcheck.em.search.driver import Settings, maximize
from mixcheck.em.search.regroup import spare_first
from mixcheck.em.search.searcher import Searcher
from mixcheck.em.search.starts import make_starts
from mixcheck.models.prior import Prior, ScaledPrior

SPARSE_PRIOR = Prior(weight_concentration=0.01)
_A_FEW_STEPS = Settings(tol=1e-2, max_iter=4, accelerate=False)
_TRYING = Settings(tol=1e-2, max_iter=2)
_SETTLING = Settings(tol=1e-3, max_iter=100)
_N_FRESH_STARTS = 5
_WITHIN_REACH = 8.0  # the nats that further rounds may yet add to a move that was tried


@dataclass(frozen=True, eq=False, repr=False)
class Pruned:
    """The components that stayed occupied."""

    model: Model  # of the occupied components
    names: tuple[str, ...]
    max_components: int
    parameters: Parameters  # posterior mean weights, renormalised, and each component's mode
    lower_bounds: dict[int, float]  # the best bound on the log evidence, by occupied components
    n: float
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        weights = ", ".join(figure(weight, 3) for weight in self.weights)
        counts = f"{self.n_occupied} of {self.max_components} {self.model.family.name} components"
        return "\n".join([f"{counts} stayed occupied, with weights {weights}.", *self.notes])

    @property
    def n_occupied(self) -> int:
        return len(self.weights)

    @property
    def weights(self) -> Array:
        return self.parameters.weights

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        model = {"family": self.model.family.name, "covariance_type": self.model.covariance_type}
        names = ("n", "max_components", "n_occupied", "parameters", "lower_bounds", "notes")
        own = {name: getattr(self, name) for name in names}
        return plain({**model, "columns": self.names, **own})


def prune(
    x: Any,
    family: str = "gaussian",
    max_components: int = 10,
    *,
    prior: Prior = SPARSE_PRIOR,
    random_state: Seed = 0,
    progress: Progress = silent,
    **options: Unpack[Options],
) -> Pruned:
    """Start from `max_components` under a sparse prior, and report those that stay occupied.

    The other arguments are those of `check`.
    """
    of_model, of_rows = parted(options)
    if options.get("fixed") is not None or options.get("groups") is not None:
        raise InputError("prune takes neither fixed= nor groups=; use select.")
    model = Model.of(family, max_components, **of_model)
    if "weights" in model.shared:
        raise InputError("prune empties components, so their weights cannot be shared; use select.")
    if not isinstance(prior, Prior):
        raise InputError(f"prior must be a mixcheck.Prior, not a {type(prior).__name__}.")
    source = Source.of(x, **of_rows)
    seed = seed_from(random_state)
    pruned, notes = compare_by_rounding_rule(
        Fitter(source, seed),
        lambda fitter: _Pruning(model, fitter.source.dataset(model), prior, seed).run(progress),
        lambda found: found.model,
    )
    return replace(pruned, notes=tuple(notes))


class _State(NamedTuple):
    bound: float  # minus infinity if a component has collapsed
    mixture: Mixture
    collapsed: Array  # (K,)
    settled: bool = False


@dataclass(frozen=True)
class _Pruning:
    model: Model  # with all its components
    data: Dataset
    prior: Prior
    seed: int
    _layouts: dict[int, Layout] = field(default_factory=dict)

    def run(self, progress: Progress) -> Pruned:
        most = self.model.n_components
        room = self.data.n_distinct / max(fewest_distinct_rows(self._layout(most))[0], 2)
        largest = int(np.clip(room, 1, most))
        self.data.layout(self.model.with_components(largest))
        states: dict[int, _State] = {}
        with np.errstate(all="ignore"):
            starts = make_starts(self._layout(largest), self._points, 1, self._rng)
            for k in range(largest, 0, -1):
                progress("Pruning", most - k, most)
                states[k] = self._scored(self._stepped(starts))
                starts = self._one_smaller(states[k])
            best = self._settle(states)
        progress("Pruning", most, most)
        return self._report(best, {k: states[k].bound for k in sorted(states)})

    def _settle(self, states: dict[int, _State]) -> _State:
        """A few steps rank the sizes only roughly, so go on from the best while that helps."""
        level = -np.inf
        while True:
            k = max(sorted(states), key=lambda size: states[size].bound)
            if not states[k].settled:
                states[k] = self._refined(states[k].mixture.take(None), _SETTLING)
                continue
            best = states[k]
            if not best.bound > level + _SETTLING.tol:
                return best
            level, moves = best.bound, {}
            if k > 1:
                moves[k - 1] = self._one_smaller(best)
            if k + 1 in states:
                layout = self._layout(k + 1)
                moves[k + 1] = one_larger(layout, best.mixture, self.data, self._points, self._rng)
            for size, starts in moves.items():
                found = [self._refined(starts, _TRYING)]
                if found[0].bound > level - _WITHIN_REACH:
                    found.append(self._refined(starts, _SETTLING, n_fresh=_N_FRESH_STARTS))
                states[size] = max(states[size], *found, key=lambda each: each.bound)

    @cached_property
    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    @cached_property
    def _rows(self) -> Rows:
        size = max(SAMPLE_ROWS // 2, 20 * self.model.n_components * self.data.n_columns)
        return self.data.stand_ins.for_search(size, self._rng, rough=True)[0] or self.data

    @cached_property
    def _points(self) -> Stratum:
        return thinned(self.data.points, SAMPLE_ROWS, self._rng)

    @cached_property
    def _scaled_prior(self) -> ScaledPrior:
        return self.prior.scaled_to(self.data, self._layout(self.model.n_components))

    def _layout(self, k: int) -> Layout:
        if k not in self._layouts:
            self._layouts[k] = layout_of(self.model.with_components(k), self.data.scaling)
        return self._layouts[k]

    def _one_smaller(self, state: _State) -> Mixture:
        """Starts that each lack one component: a collapsed one, or one that is missed least."""
        mixture, k = state.mixture, len(state.collapsed)
        membership = claims(components_of(self._layout(k)), mixture, self._points)
        spare = spare_first(mixture, membership, self._points)
        if state.collapsed.any():
            spare = spare[state.collapsed[spare]]
        return stack([mixture.permute(np.delete(np.arange(k), each)) for each in spare[:2]])

    def _stepped(self, starts: Mixture) -> Mixture:
        """The best of some starts after a few steps of EM."""
        layout = self._layout(starts.weights.shape[1])
        problem, vectors = Problem(layout, self._rows), layout.pack(starts)
        if problem.closed_form:
            steps = list(islice(iterate(problem, vectors), _A_FEW_STEPS.max_iter))
            vectors, levels = map(np.concatenate, zip(*steps, strict=True))
        else:
            vectors, levels = maximize(problem, vectors, _A_FEW_STEPS)[:2]
        return layout.unpack(vectors[np.where(np.isfinite(levels), levels, -np.inf).argmax()])

    def _refined(self, starts: Mixture, settings: Settings, n_fresh: int = 0) -> _State:
        layout = self._layout(starts.weights.shape[1])
        searcher = Searcher(layout, self.data, self._rng, settings, rough=True)
        maxima = (searcher.search(n_fresh, starts) if n_fresh else searcher.refine(starts)).maxima
        if not maxima:
            return _State(-np.inf, starts.take(0), np.ones(layout.n_components, bool), True)
        return self._scored(maxima[0].mixture)._replace(settled=settings is _SETTLING)

    def _scored(self, mixture: Mixture) -> _State:
        layout, n = self._layout(len(mixture.weights)), self.data.n
        support = support_of(Problem(layout, self.data), mixture.take(None))
        bound, counts = support.log_likelihood[0], support.counts[0]
        if support.collapsed.any() or not np.isfinite(bound):
            return _State(-np.inf, mixture, support.collapsed[0])
        bound += _cost_of_shares(counts, self.prior.weight_concentration, self.model.n_components)
        if layout.point_mass:
            bound += _cost_of_shares(np.array([counts.sum(), max(n - counts.sum(), 0)]), 1, 2)
        bound += self._log_volume(layout, mixture)
        bound = float(bound) if np.isfinite(bound) else -np.inf
        return _State(bound, mixture, support.collapsed[0])

    def _log_volume(self, layout: Layout, mixture: Mixture) -> float:
        """The log of the prior's mass where known labels would leave the components' parameters."""
        if extra := layout.family.extra:  # at a bound, the curvature says nothing of the width
            inside = np.clip(mixture.extras, extra.start / 5, extra.highest / 2)
            mixture = mixture._replace(extras=inside)
        vector = layout.pack(mixture)
        prior = self._scaled_prior
        own = slice(layout.n_shares, None)
        steps = information_at(Problem(layout, self._rows), vector[None]).directions[0, own]
        # Where the rows hardly bound a parameter, its prior does, with a width of about one.
        widths = np.ones(layout.n_parameters)
        widths[layout.slots[:, : layout.n_columns]] = prior.location_sd
        covariance = steps @ steps.T
        narrowing = np.eye(len(steps)) + covariance / widths[own] ** 2
        spread = np.linalg.slogdet(2 * np.pi * covariance)[1] - np.linalg.slogdet(narrowing)[1]
        density = prior.at(layout, vector)
        density = density.components + density.component_jacobian
        return float(density + prior.log_constant_of_components(layout) + spread / 2)

    def _report(self, state: _State, bounds: dict[int, float]) -> Pruned:
        if state.bound == -np.inf:
            raise DegenerateFitError("Every component collapsed onto a few tied values.")
        data, model = self.data, self.model.with_components(len(state.collapsed))
        weights = self.prior.weight_concentration + data.n * state.mixture.weights
        layout = self._layout(model.n_components)
        kept = layout.ordered(state.mixture._replace(weights=weights / weights.sum()))
        level = support_of(Problem(layout, data), kept.take(None)).log_likelihood[0]
        regular = {k: bound + data.log_jacobian for k, bound in bounds.items() if bound > -np.inf}
        parameters = data.parameters(model, kept, level)
        return Pruned(model, data.names, self.model.n_components, parameters, regular, data.n)


def _cost_of_shares(counts: Array, concentration: float, n_labels: int) -> float:
    """The labels' log probability under a symmetric Dirichlet, less that under their own shares."""
    n, total = counts.sum(), n_labels * concentration
    integrated = (special.gammaln(concentration + counts) - special.gammaln(concentration)).sum()
    integrated += special.gammaln(total) - special.gammaln(total + n)
    return float(integrated - special.xlogy(counts, counts / n).sum())
