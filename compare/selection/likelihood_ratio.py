"""The bootstrap likelihood-ratio test of one number of components against a larger one.

The test is McLachlan's. The data and every replicate get the same search: a better one for the data
alone would find higher chance maxima, and make the test reject too often.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mixcheck.compare.fitter import Solution
from mixcheck.compare.simulation import Simulator
from mixcheck.core.arrays import Array
from mixcheck.core.data.dataset import Dataset
from mixcheck.core.data.stand_ins import Part, Parts
from mixcheck.core.data.strata import side_by_side, stratify
from mixcheck.core.errors import InputError
from mixcheck.core.layout import Layout
from mixcheck.core.mixture import Mixture, concatenate
from mixcheck.core.progress import report
from mixcheck.em.collapse import support_of
from mixcheck.em.problem import Problem
from mixcheck.em.search.driver import ROUGH
from mixcheck.em.search.refit import refit
from mixcheck.em.search.searcher import N_ROUGH_STARTS, Searcher
from mixcheck.em.search.starts import joined

N_REPLICATES = 99
_ENOUGH_AS_LARGE = 10  # replicates that gain as much as the data, after which p is 0.1 or more
_BATCH = 20
_SHORT = replace(ROUGH, max_iter=12)  # there are a hundred searches
_MOST_GROWN = 7  # of the starts
_MOST_ROWS = 100_000  # in a replicate; the null gain grows only as log log n


def likelihood_ratio_test(null: Solution, larger: Layout) -> float:
    """The p-value of a fit against a model with more components.

    It stops early where the p-value is large, by Besag and Clifford's rule, which keeps it exact.
    """
    rng, stage = null.rng(10), "Likelihood-ratio test"
    observed = gains([null.data], null, larger, rng)[0]
    as_large: list[bool] = []
    while len(as_large) < N_REPLICATES and sum(as_large) < _ENOUGH_AS_LARGE:
        report(stage, len(as_large), N_REPLICATES)
        size = min(_BATCH, N_REPLICATES - len(as_large))
        data_sets = list(_replicates(null, size, rng))
        as_large += (gains(data_sets, null, larger, rng) >= observed).tolist() if data_sets else []
        as_large += [True] * (size - len(data_sets))  # what cannot be fitted cannot help to reject
    report(stage, N_REPLICATES, N_REPLICATES)
    if sum(as_large) < _ENOUGH_AS_LARGE:
        return (sum(as_large) + 1) / (N_REPLICATES + 1)
    return _ENOUGH_AS_LARGE / float(np.flatnonzero(as_large)[_ENOUGH_AS_LARGE - 1] + 1)


def gains(
    data_sets: Sequence[Dataset], null: Solution, larger: Layout, rng: np.random.Generator
) -> Array:
    """The log-likelihood that the larger model gains on each data set, in the null's units.

    It is infinite where the null collapses.
    """
    of_null = [Searcher(null.layout, data, rng, _SHORT) for data in data_sets]
    of_larger = [replace(each, layout=larger) for each in of_null]
    with np.errstate(all="ignore"):
        fits, before = _search(of_null, [null.mle.mixture.take(None)] * len(data_sets))
        after = _search(of_larger, list(map(_starts, of_larger, fits)))[1]
        found = np.maximum(after - before, 0)
    return np.where(np.isnan(found), np.inf, found)


def _replicates(null: Solution, size: int, rng: np.random.Generator) -> Iterator[Dataset]:
    """Recorded as the data were, less any that have no spread."""
    real, scaling = null.source.local, null.data.scaling
    simulator = Simulator(null, rounded=bool((real.lower == real.upper).any()))
    for _ in range(size):
        rows = simulator.rows(min(round(null.data.n), _MOST_ROWS), rng)
        part = Part(rows, stratify(rows, scaling))
        with suppress(InputError):
            yield Dataset.of(Parts(part), scaling)


def _starts(searcher: Searcher, smaller: Mixture) -> Mixture:
    layout, batches = searcher.layout, []
    if layout.n_components == len(smaller.weights) + 1:
        batches.append(searcher.grown(smaller).take(slice(_MOST_GROWN)))
    n_fresh = N_ROUGH_STARTS - sum(len(each.weights) for each in batches)
    return joined(layout, [*batches, searcher.starts(n_fresh)])


def _search(searchers: list[Searcher], starts: list[Mixture]) -> tuple[list[Mixture], Array]:
    """Each data set's best regular fit from its own batch of starts, and its log-likelihood.

    For speed all runs go in one batch, on stand-ins. Where they end is judged on the real rows.
    """
    stand_ins = [s.stand_in(own.take(slice(2))) for s, own in zip(searchers, starts, strict=True)]
    tables = [own.rows or s.data.local for s, own in zip(searchers, stand_ins, strict=True)]
    size = len(starts[0].weights)
    problem = Problem(searchers[0].layout, side_by_side(tables), runs_per_table=size)
    ends = refit(problem, concatenate(starts), _SHORT).mixtures
    found = []
    for index, (searcher, stand_in) in enumerate(zip(searchers, stand_ins, strict=True)):
        real = searcher.problem
        best = _best_regular(real, ends.take(slice(index * size, (index + 1) * size)))
        if stand_in.is_sample:
            start = best[0].take(None)
            best = _best_regular(real, concatenate([start, refit(real, start, _SHORT).mixtures]))
        found.append(best)
    return [fit for fit, _ in found], np.array([log_likelihood for _, log_likelihood in found])


def _best_regular(problem: Problem, mixtures: Mixture) -> tuple[Mixture, float]:
    support = support_of(problem, mixtures)
    log_likelihoods = np.where(support.regular, support.log_likelihood, -np.inf)
    return mixtures.take(log_likelihoods.argmax()), float(log_likelihoods.max())
