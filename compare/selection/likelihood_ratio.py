"""The bootstrap likelihood-ratio test of one number of components against a larger one.

The test is McLachlan's. The data and every replicate get the same search: a better one for the data
alone would find higher chance maxima, and make the test reject too often.
"""

from dataclasses import replace

import numpy as np

from mixcheck.compare.fitter import Fitted
from mixcheck.compare.simulation import Simulator
from mixcheck.core.data.source import Source
from mixcheck.core.errors import MixcheckError
from mixcheck.core.model import Model
from mixcheck.core.progress import Progress, silent
from mixcheck.em.search.driver import Settings
from mixcheck.em.search.regroup import grown
from mixcheck.em.search.searcher import Searcher

N_REPLICATES = 99
_ENOUGH_AS_LARGE = 10  # replicates that gain as much as the data, after which p is 0.1 or more
_SEARCH = Settings(tol=1e-2, max_iter=20)
_N_STARTS = 10
_MOST_ROWS = 100_000  # in a replicate; the null gain grows only as log log n


def likelihood_ratio_test(null: Fitted, larger: Model, progress: Progress = silent) -> float:
    """The p-value of a fit against a model with more components, or NaN if that cannot be fitted.

    It stops early where the p-value is large, by Besag and Clifford's rule, which keeps it exact.
    """
    source, rng = null.source, null.rng(10)
    observed = _gain(source, null, larger, rng)
    if observed == np.inf:
        return np.nan
    simulator = Simulator(null, rounded=bool((source.local.lower == source.local.upper).any()))
    n_rows, n_as_large = min(round(null.data.n), _MOST_ROWS), 0
    for number in range(1, N_REPLICATES + 1):
        rows = simulator.rows(n_rows, rng)
        replicate = Source(rows, rows, rows.faults(), None)
        n_as_large += _gain(replicate, null, larger, rng) >= observed
        if n_as_large == _ENOUGH_AS_LARGE:
            break
        progress("Likelihood-ratio test", number, N_REPLICATES)
    else:
        return (n_as_large + 1) / (N_REPLICATES + 1)
    progress("Likelihood-ratio test", N_REPLICATES, N_REPLICATES)
    return n_as_large / number


def _gain(source: Source, null: Fitted, larger: Model, rng: np.random.Generator) -> float:
    """The log-likelihood that the larger model gains.

    It is infinite where the null cannot be fitted, so that such a replicate cannot help to reject.
    """
    try:
        data = source.dataset(null.model)
        searcher = Searcher(data.layout(null.model), data, rng, _SEARCH, rough=True)
        known = data.scaling.standardize(null.data.scaling.restore(null.mle.mixture))
        smaller = searcher.search(1, known.take(None)).best()
        searcher = replace(searcher, layout=data.layout(larger))
    except MixcheckError:
        return np.inf
    splits = None
    if larger.n_components == null.model.n_components + 1:
        with np.errstate(all="ignore"):
            splits = grown(searcher.layout, smaller.mixture, searcher.points, rng)
    maxima = searcher.search(_N_STARTS, splits).maxima
    return max(maxima[0].log_likelihood - smaller.log_likelihood, 0) if maxima else 0
