"""Hold a posterior made elsewhere against EM's maxima and against our own posterior."""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from mixcheck.compare import quantities
from mixcheck.compare.elsewhere.audit import in_working_units
from mixcheck.compare.evidence.identifiability import comparable
from mixcheck.compare.fitter import Solution
from mixcheck.compare.posterior.exploration import Posterior
from mixcheck.compare.posterior.masses import Regions
from mixcheck.compare.posterior.modes import Mode
from mixcheck.compare.posterior.pooling import Draws, monitored, pool
from mixcheck.compare.posterior.records import Differences, TheirDraws
from mixcheck.compare.relabelling.permutations import usual_order
from mixcheck.compare.relabelling.reading import Sampled, describe_sources
from mixcheck.core import thresholds
from mixcheck.core.arrays import Array
from mixcheck.core.data.strata import Rows
from mixcheck.core.layout import Layout
from mixcheck.core.mixture import Mixture
from mixcheck.em.collapse import support_of
from mixcheck.em.problem import Problem
from mixcheck.em.search.maxima import Search

_N_EVALUATED = 32  # draws of a chain, whose log-likelihood is taken
# The sd of a normal's median, and of the log of its 80% width, from one independent draw.
_MEDIAN_ERROR, _WIDTH_ERROR = 1.25, 0.88
_SDS_IN_WIDTH = 2.563


@dataclass(frozen=True)
class RefinedChains:
    """Draws (chain, draw) in working units, and where EM goes from each chain's likeliest one."""

    mixture: Mixture
    sampled: Sampled
    destinations: tuple[Search, ...]

    @property
    def search(self) -> Search:
        return reduce(add, self.destinations)


def refine_chains(sampled: Sampled, solution: Solution) -> RefinedChains:
    mixture = in_working_units(sampled.mixture, solution, "The posterior")
    rows, few = solution.data.stand_ins.in_memory(), _thinned(mixture)
    best = _log_likelihoods(solution.layout, rows, few).argmax(axis=1)
    destinations = (solution.refine(few.take((chain, [at]))) for chain, at in enumerate(best))
    return RefinedChains(mixture, sampled, tuple(destinations))


def judge_draws(refined: RefinedChains, solution: Solution, posterior: Posterior) -> TheirDraws:
    layout, mle = solution.layout, solution.mle
    # All are relabelled into the MLE's order, so that chains in another mode fail R-hat.
    whole = Mode(posterior.target, layout.pack(mle.mixture), mle.log_likelihood)
    with np.errstate(all="ignore"):
        draws = pool(refined.mixture, {}, Regions([whole], solution.anchors), "theirs")
        sampling = draws.summary()._replace(divergent=refined.sampled.divergent)
        shown = quantities.values(layout, solution.data.scaling.restore(draws.relabelled.flatten()))
        mean, sd = shown.mean(axis=0), shown.std(axis=0)
        lower, upper = np.quantile(shown, [0.025, 0.975], axis=0)
        differences = _differences(draws, solution, posterior)
    return TheirDraws(
        sampling,
        tuple(usual_order(draws.orders.reshape(-1, layout.n_components)).tolist()),
        mean,
        sd,
        lower,
        upper,
        *_standing(refined, solution, posterior),
        differences,
        _misfit(refined.mixture, solution),
        describe_sources(refined.sampled.sources),
    )


def _thinned(draws: Mixture) -> Mixture:
    n_draws = draws.weights.shape[1]
    return draws.take((slice(None), np.linspace(0, n_draws - 1, _N_EVALUATED).astype(int)))


def _log_likelihoods(layout: Layout, rows: Rows, draws: Mixture) -> Array:
    """(chain, draw), with -inf for a draw that overflows."""
    with np.errstate(all="ignore"):
        found = support_of(Problem(layout, rows), draws.flatten()).log_likelihood
    return np.where(np.isnan(found), -np.inf, found).reshape(draws.weights.shape[:2])


def _standing(
    refined: RefinedChains, solution: Solution, posterior: Posterior
) -> tuple[Array, Array]:
    """Each chain's shortfall, and the share of our draws that fit worse than its median."""
    shortfalls = np.zeros(len(refined.destinations))
    for chain, search in enumerate(refined.destinations):
        for there in search.maxima[:1]:
            higher = solution.search.best_beyond_chance(than=there)
            shortfalls[chain] = max(higher.log_likelihood - there.log_likelihood, 0)
    if posterior.weighed is None or shortfalls.max() <= thresholds.SAME_HEIGHT:
        return shortfalls, np.full(len(shortfalls), np.nan)
    theirs, ours = (
        _log_likelihoods(solution.layout, solution.rows, _thinned(draws))
        for draws in (refined.mixture, posterior.weighed)
    )
    return shortfalls, (ours.ravel() < np.median(theirs, axis=1)[:, None]).mean(axis=1)


def _misfit(draws: Mixture, solution: Solution) -> float:
    """The likelihood shows a gross fault even in what is not compared with our posterior."""
    if solution.source.partitions is not None and not solution.data.stand_ins.summarizable:
        return 0.0  # the error of a sample of the rows would swamp it
    best, theirs = (
        np.median(_log_likelihoods(solution.layout, solution.rows, each))
        for each in (solution.mle.mixture.take((None, None)), _thinned(draws))
    )
    return float(best - theirs - solution.layout.n_parameters)


def _differences(theirs: Draws, solution: Solution, posterior: Posterior) -> Differences | None:
    """By quantiles, which a heavy tail does not move. None if our own draws cannot be believed."""
    if posterior.draws is None or posterior.weighed is None or not posterior.draws.resolved:
        return None
    layout = solution.layout
    (low, middle, high), (their_low, their_middle, their_high) = (
        np.quantile(monitored(layout, each), [0.1, 0.5, 0.9], axis=(0, 1))
        for each in (posterior.weighed, theirs.relabelled)
    )
    rows = _rows_behind(solution)
    judged, rows = (rows > 0) & (high > low), np.maximum(rows, 1)
    width = np.where(judged, high - low, np.inf)
    # A flat prior is as fair as ours, so anything between the MLE and our median is no shift.
    fair = np.clip(
        their_middle, *np.sort([middle, monitored(layout, solution.mle.mixture)], axis=0)
    )
    prior_rows = thresholds.FAIR_PRIOR_ROWS * (1 + layout.n_columns) / 2
    our_ess = posterior.draws.convergence.ess.min()
    chance = thresholds.MONTE_CARLO_Z * np.sqrt(
        1 / np.maximum(theirs.convergence.ess, 1) + 1 / our_ess
    )
    return Differences(
        (their_middle - fair) / width * _SDS_IN_WIDTH,
        thresholds.POSTERIOR_SHIFT + prior_rows / np.sqrt(rows) + _MEDIAN_ERROR * chance,
        np.where(judged, (their_high - their_low) / width, 1),
        thresholds.DRAWS_WIDTH * (1 + 2 * prior_rows / rows) * np.exp(_WIDTH_ERROR * chance),
        tuple(map(str, solution.source.local.group_names)),
    )


def _rows_behind(solution: Solution) -> Array:
    """The labelled rows that the data are worth for each of `monitored`; 0 if not judged."""
    errors = solution.errors
    mle = solution.mle.mixture
    listing = quantities.quantities(solution.layout)
    shares = np.array([1 if q.component is None else mle.weights[q.component] for q in listing])
    kept = np.maximum(1 - errors.information_lost, 1e-9)
    rows = solution.data.n * shares * kept * comparable(solution)
    if mle.group_weights is None:
        return rows
    weights = np.minimum(mle.group_weights, 1 - mle.group_weights)
    return np.append(rows, np.maximum(weights * solution.data.group_sizes * kept[0], 1e-9))
