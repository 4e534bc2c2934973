"""The bootstrap likelihood-ratio test of one number of components against a larger one.

The test is McLachlan's. The data and every replicate get the same search: a better one for the data
alone would find higher chance maxima, and make the test reject too often.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from mixcheck.compare.fitter import Fitted
from mixcheck.compare.selection.growth import one_larger
from mixcheck.compare.simulation import Simulator
from mixcheck.core.arrays import Array
from mixcheck.core.data.dataset import Dataset
from mixcheck.core.data.stand_ins import InMemory, Part, thinned
from mixcheck.core.data.strata import side_by_side, stratify
from mixcheck.core.errors import InputError
from mixcheck.core.layout import Layout
from mixcheck.core.mixture import Mixture
from mixcheck.core.progress import Progress, silent
from mixcheck.em.collapse import support_of
from mixcheck.em.problem import Problem
from mixcheck.em.search.driver import Settings, maximize
from mixcheck.em.search.starts import make_starts

N_REPLICATES = 99
_ENOUGH_AS_LARGE = 10  # replicates that gain as much as the data, after which p is 0.1 or more
_BATCH = 20
_SEARCH = Settings(tol=1e-2, max_iter=12)
_N_STARTS, _MOST_GROWN = 10, 7
_START_ROWS, _SEARCH_ROWS = 512, 2048
_MOST_ROWS = 100_000  # in a replicate; the null gain grows only as log log n


def likelihood_ratio_test(null: Fitted, larger: Layout, progress: Progress = silent) -> float:
    """The p-value of a fit against a model with more components.

    It stops early where the p-value is large, by Besag and Clifford's rule, which keeps it exact.
    """
    rng, stage = null.rng(10), "Likelihood-ratio test"
    observed = gains([null.data], null, larger, rng)[0]
    as_large: list[bool] = []
    while len(as_large) < N_REPLICATES and sum(as_large) < _ENOUGH_AS_LARGE:
        progress(stage, len(as_large), N_REPLICATES)
        size = min(_BATCH, N_REPLICATES - len(as_large))
        data_sets = list(_replicates(null, size, rng))
        as_large += (gains(data_sets, null, larger, rng) >= observed).tolist() if data_sets else []
        as_large += [True] * (size - len(data_sets))  # what cannot be fitted cannot help to reject
    progress(stage, N_REPLICATES, N_REPLICATES)
    if sum(as_large) < _ENOUGH_AS_LARGE:
        return (sum(as_large) + 1) / (N_REPLICATES + 1)
    return _ENOUGH_AS_LARGE / float(np.flatnonzero(as_large)[_ENOUGH_AS_LARGE - 1] + 1)


def gains(
    data_sets: Sequence[Dataset], null: Fitted, larger: Layout, rng: np.random.Generator
) -> Array:
    """The log-likelihood that the larger model gains on each data set, in the null's units.

    It is infinite where the null collapses.
    """
    with np.errstate(all="ignore"):
        starts = [null.mle.mixture.take(None)] * len(data_sets)
        fits, null_levels = _search(null.layout, data_sets, starts, rng)
        starts = [
            _starts(larger, fit if np.isfinite(level) else null.mle.mixture, data, rng)
            for fit, level, data in zip(fits, null_levels, data_sets, strict=True)
        ]
        found = np.maximum(_search(larger, data_sets, starts, rng)[1] - null_levels, 0)
    return np.where(np.isnan(found), np.inf, found)


def _replicates(null: Fitted, size: int, rng: np.random.Generator) -> Iterator[Dataset]:
    """Recorded as the data were, less any that have no spread."""
    real, scaling = null.source.local, null.data.scaling
    simulator = Simulator(null, rounded=bool((real.lower == real.upper).any()))
    for _ in range(size):
        rows = simulator.rows(min(round(null.data.n), _MOST_ROWS), rng)
        part = Part(rows, stratify(rows, scaling))
        with suppress(InputError):
            yield Dataset.of(InMemory(part), scaling)


def _starts(layout: Layout, smaller: Mixture, data: Dataset, rng: np.random.Generator) -> Mixture:
    points = thinned(data.points, _START_ROWS, rng)
    vectors = np.empty((0, layout.n_parameters))
    if layout.n_components == len(smaller.weights) + 1:
        vectors = layout.pack(one_larger(layout, smaller, data, points, rng))[:_MOST_GROWN]
    fresh = make_starts(layout, points, _N_STARTS - len(vectors), rng)
    return layout.unpack(np.vstack([vectors, layout.pack(fresh)]))


def _search(
    layout: Layout, data_sets: Sequence[Dataset], starts: list[Mixture], rng: np.random.Generator
) -> tuple[list[Mixture], Array]:
    """Each data set's best regular fit from its own batch of starts, and its log-likelihood.

    All runs go in one batch, on stand-ins. Where they end is judged on the real rows.
    """
    stand_ins = [
        data.stand_ins.for_search(_SEARCH_ROWS, rng, own.take(slice(2)), rough=True)
        for data, own in zip(data_sets, starts, strict=True)
    ]
    tables = [rows or data.local for (rows, _), data in zip(stand_ins, data_sets, strict=True)]
    problem = Problem(layout, side_by_side(tables), runs_per_table=len(starts[0].weights))
    ends = maximize(problem, np.vstack([layout.pack(own) for own in starts]), _SEARCH).vectors
    fits, log_likelihoods = [], []
    for data, stand_in, own in zip(data_sets, stand_ins, np.split(ends, len(starts)), strict=True):
        real = Problem(layout, data)
        best, log_likelihood = _best_regular(real, own)
        if stand_in[1]:  # it was a sample
            finished = maximize(real, best[None], _SEARCH).vectors
            best, log_likelihood = _best_regular(real, np.vstack([best, finished]))
        fits.append(layout.unpack(best))
        log_likelihoods.append(log_likelihood)
    return fits, np.array(log_likelihoods)


def _best_regular(problem: Problem, vectors: Array) -> tuple[Array, float]:
    support = support_of(problem, problem.layout.unpack(vectors))
    regular = np.isfinite(support.log_likelihood) & ~support.collapsed.any(axis=1)
    levels = np.where(regular, support.log_likelihood, -np.inf)
    return vectors[levels.argmax()], float(levels.max())
