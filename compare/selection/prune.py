"""A Bayesian mixture that prunes itself: many components, and a prior that likes empty ones.

Components are emptied one at a time, and each size is scored by a mean-field bound on the evidence.
The bound integrates the weights out exactly, and each component by a Laplace approximation, since
most families have no conjugate prior. An empty component keeps its prior and costs nothing; an
occupied one must earn its parameters.
"""

from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from typing import Any, NamedTuple, Unpack

import numpy as np
from scipy import special

from mixcheck.compare.fit import estimate_by_em
from mixcheck.compare.fitter import Fitter, Solution
from mixcheck.compare.records import plain
from mixcheck.compare.request import Options, Specification, prepare
from mixcheck.core.arrays import Array, Seed
from mixcheck.core.constraints import layout_of
from mixcheck.core.errors import DegenerateFitError, InputError
from mixcheck.core.layout import Layout
from mixcheck.core.mixture import Mixture, stack
from mixcheck.core.model import Model
from mixcheck.core.parameters import Parameters
from mixcheck.core.progress import report
from mixcheck.core.wording import figure
from mixcheck.em.algorithm import iterate
from mixcheck.em.collapse import fewest_distinct_rows, support_of
from mixcheck.em.information import information_at
from mixcheck.em.problem import Problem
from mixcheck.em.search.driver import CLOSE, ROUGH
from mixcheck.em.search.maxima import Search
from mixcheck.em.search.refit import refit
from mixcheck.em.search.regroup import spare_first
from mixcheck.em.search.searcher import Searcher
from mixcheck.models.prior import Prior

SPARSE_PRIOR = Prior(weight_concentration=0.01)
_A_FEW_STEPS = replace(ROUGH, max_iter=4, accelerate=False)  # after a component is emptied
_GLANCE = replace(ROUGH, max_iter=2)  # at a size next to the best
_SETTLING = replace(CLOSE, rough=True)
_WITHIN_REACH = 8.0  # the nats that further rounds may yet add to a glance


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
    **options: Unpack[Options],
) -> Pruned:
    """Start from `max_components` under a sparse prior, and report those that stay occupied.

    The other arguments are those of `check`.
    """
    fitter, of_model = prepare(x, random_state, options)
    if options.get("fixed") is not None or options.get("groups") is not None:
        raise InputError("prune takes neither fixed= nor groups=; use select.")
    model = Model.of(family, max_components, **of_model)
    if "weights" in model.shared:
        raise InputError("prune empties components, so their weights cannot be shared; use select.")
    if not isinstance(prior, Prior):
        raise InputError(f"prior must be a mixcheck.Prior, not a {type(prior).__name__}.")
    run = cache(lambda fitter: _Pruning(fitter, model, prior).run())
    specification = Specification.of(family, None, **of_model)
    choice = estimate_by_em(fitter, specification, lambda each: [run(each)[0]])
    best, notes = choice.solution, tuple(choice.notes_on_the_fit)
    data, mle = best.data, best.mle.mixture
    weights = prior.weight_concentration + data.n * mle.weights
    kept = mle._replace(weights=weights / weights.sum())
    log_likelihood = support_of(Problem(best.layout, data), kept.take(None)).log_likelihood[0]
    parameters = data.parameters(best.model, kept, log_likelihood)
    bounds = run(choice.fitter)[1]
    return Pruned(best.model, data.names, model.n_components, parameters, bounds, data.n, notes)


class _State(NamedTuple):
    bound: float  # minus infinity if a component has collapsed
    mixture: Mixture
    collapsed: Array  # (K,)
    search: Search | None = None  # None until it has been taken to its maximum


class _Pruning:
    """The best state that has been found for each number of occupied components."""

    def __init__(self, fitter: Fitter, model: Model, prior: Prior) -> None:
        self.fitter, self.model, self.data = fitter, model, fitter.source.dataset(model)
        whole = layout_of(model, self.data.scaling)
        self.concentration = prior.weight_concentration
        self.prior = prior.scaled_to(self.data, whole)
        room = self.data.n_distinct / max(fewest_distinct_rows(whole)[0], 2)
        largest, rng = int(np.clip(room, 1, model.n_components)), np.random.default_rng(fitter.seed)
        self.data.layout(model.with_components(largest))  # it raises if the rows do not allow it
        self.searchers: dict[int, Searcher] = {}
        for k in range(1, largest + 1):
            layout = layout_of(model.with_components(k), self.data.scaling)
            self.searchers[k] = Searcher(layout, self.data, rng, _SETTLING)
        self.rows = self.searchers[largest].stand_in().rows or self.data
        self.states: dict[int, _State] = {}

    @np.errstate(all="ignore")
    def run(self) -> tuple[Solution, dict[int, float]]:
        """Empty the components one at a time, and settle the best size. Gives each size's bound."""
        most, largest = self.model.n_components, max(self.searchers)
        starts = self.searchers[largest].starts(1)
        for k in range(largest, 0, -1):
            report("Pruning", most - k, most)
            self.states[k] = self._scored(self._stepped(starts))
            starts = self._one_smaller(self.states[k])
        search = self._settle()
        report("Pruning", most, most)
        if not search.maxima:
            raise DegenerateFitError("Every component collapsed onto a few tied values.")
        model = self.model.with_components(search.layout.n_components)
        bounds = {k: self.states[k].bound + self.data.log_jacobian for k in self.searchers}
        regular = {k: bound for k, bound in bounds.items() if bound > -np.inf}
        return Solution(self.fitter.source, model, search, self.fitter.seed), regular

    def _settle(self) -> Search:
        """A few steps rank the sizes only roughly, so go on from the best while that helps."""
        states, bound = self.states, -np.inf
        while True:
            k = max(sorted(states), key=lambda size: states[size].bound)
            best = states[k]
            if best.search is None:
                search = self.searchers[k].refine(best.mixture.take(None))
                states[k] = self._at_best(search, best.mixture)
                continue
            if not best.bound > bound + ROUGH.tol:
                return best.search
            bound = best.bound
            for size in sorted({k - 1, k + 1} & set(states)):
                searcher = self.searchers[size]
                starts = self._one_smaller(best) if size < k else searcher.grown(best.mixture)
                glance = replace(searcher, settings=_GLANCE).refine(starts)
                found = [self._at_best(glance, starts.take(0))._replace(search=None)]
                if found[0].bound > bound - _WITHIN_REACH:
                    found.append(self._at_best(searcher.screen(starts), starts.take(0)))
                states[size] = max(states[size], *found, key=lambda each: each.bound)

    def _one_smaller(self, state: _State) -> Mixture:
        """Starts that each lack one component: a collapsed one, or one that is missed least."""
        mixture, k = state.mixture, len(state.collapsed)
        spare = spare_first(self.searchers[k].layout, mixture, self.searchers[1].points)
        if state.collapsed.any():
            spare = spare[state.collapsed[spare]]
        return stack([mixture.permute(np.delete(np.arange(k), each)) for each in spare[:2]])

    def _stepped(self, starts: Mixture) -> Mixture:
        """The best of some starts after a few steps of EM."""
        problem = Problem(self.searchers[starts.weights.shape[1]].layout, self.rows)
        if problem.closed_form:
            steps = islice(iterate(problem, problem.layout.pack(starts)), _A_FEW_STEPS.max_iter)
            vectors, log_likelihoods = map(np.concatenate, zip(*steps, strict=True))
            ends = problem.layout.unpack(vectors)
        else:
            ends, support, _ = refit(problem, starts, _A_FEW_STEPS)
            log_likelihoods = support.log_likelihood
        return ends.take(np.where(np.isfinite(log_likelihoods), log_likelihoods, -np.inf).argmax())

    def _at_best(self, search: Search, start: Mixture) -> _State:
        if not search.maxima:
            return _State(-np.inf, start, np.ones(len(start.weights), bool), search)
        return self._scored(search.best().mixture)._replace(search=search)

    def _scored(self, mixture: Mixture) -> _State:
        problem = self.searchers[len(mixture.weights)].problem
        support, layout = support_of(problem, mixture.take(None)), problem.layout
        if not support.regular[0]:
            return _State(-np.inf, mixture, support.collapsed[0])
        bound, counts = support.log_likelihood[0], support.counts[0]
        bound += _cost_of_shares(counts, self.concentration, self.model.n_components)
        if layout.n_labels > layout.n_components:
            rest = max(self.data.n - counts.sum(), 0)
            bound += _cost_of_shares(np.array([counts.sum(), rest]), 1, 2)
        bound += self._log_volume(layout, mixture)
        bound = float(bound) if np.isfinite(bound) else -np.inf
        return _State(bound, mixture, support.collapsed[0])

    def _log_volume(self, layout: Layout, mixture: Mixture) -> float:
        """The log of the prior's mass where known labels would leave the components' parameters."""
        if extra := layout.family.extra:  # at a bound, the curvature says nothing of the width
            inside = np.clip(mixture.extras, extra.start / 5, extra.highest / 2)
            mixture = mixture._replace(extras=inside)
        vector, prior, own = layout.pack(mixture), self.prior, slice(layout.n_shares, None)
        steps = information_at(Problem(layout, self.rows), vector[None]).directions[0, own]
        # Where the rows hardly bound a parameter, its prior does, with a width of about one.
        widths = np.ones(layout.n_parameters)
        widths[layout.slots[:, : layout.n_columns]] = prior.location_sd
        covariance = steps @ steps.T
        narrowing = np.eye(len(steps)) + covariance / widths[own] ** 2
        spread = np.linalg.slogdet(2 * np.pi * covariance)[1] - np.linalg.slogdet(narrowing)[1]
        density = prior.at(layout, vector)
        density = density.components + density.component_jacobian
        return float(density + prior.log_constant_of_components(layout) + spread / 2)


def _cost_of_shares(counts: Array, concentration: float, n_labels: int) -> float:
    """The labels' log probability under a symmetric Dirichlet, less that under their own shares."""
    n, total = counts.sum(), n_labels * concentration
    integrated = (special.gammaln(concentration + counts) - special.gammaln(concentration)).sum()
    integrated += special.gammaln(total) - special.gammaln(total + n)
    return float(integrated - special.xlogy(counts, counts / n).sum())
