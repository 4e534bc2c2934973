"""Leave-one-out cross-validation by Pareto-smoothed importance sampling (Vehtari and others)."""

from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats

from mixcheck.compare.fitter import Solution
from mixcheck.compare.posterior.budget import Budget
from mixcheck.compare.posterior.convergence import untied
from mixcheck.compare.posterior.exploration import explore_posterior
from mixcheck.core import thresholds
from mixcheck.core.data.stand_ins import thinned
from mixcheck.core.data.strata import Stratum
from mixcheck.models.prior import Prior

_MAX_DRAWS = 2000
_MOST_ROWS = 5000
_BLOCK_ROWS = 500


class Loo(NamedTuple):
    elpd: float
    standard_error: float
    doubt: str | None = None


def psis_loo(solution: Solution) -> Loo:
    """Leaving out one copy of a repeated row is the same for each copy.

    Of many rows, a sample estimates how far the sum lies below the MLE's log-likelihood: the
    difference estimator of Magnusson and others.
    """
    posterior = explore_posterior(solution, Prior(), "auto", Budget(_MAX_DRAWS))
    if posterior.draws is None:
        return Loo(np.nan, np.nan, "no posterior for LOO")
    rows, draws = solution.source.local, solution.distribution(posterior.weighed)
    counts = rows.counts * (solution.data.n / rows.counts.sum())
    at_mle, responsibility = solution.distribution().explain(rows)
    # A small component's rows matter most, so each component gets an equal share of the sample.
    mass = responsibility * counts
    odds = (mass / np.maximum(mass.sum(axis=1, keepdims=True), 1e-300)).mean(axis=0)
    numbered = Stratum(np.arange(len(rows))[:, None], counts)
    sample = thinned(numbered, _MOST_ROWS, solution.rng(11), lambda _: odds)
    chosen = sample.values[:, 0]
    blocks = [
        array_stats.loo(untied(draws.explain(rows.take(block))[0]), chain_axis=0, draw_axis=1)[:2]
        for block in np.split(chosen, range(_BLOCK_ROWS, len(chosen), _BLOCK_ROWS))
    ]
    elpd, pareto_k = np.concatenate(blocks, axis=1)
    total = solution.log_likelihood + float(sample.counts @ (elpd - at_mle[chosen]))
    error = float(np.sqrt(sample.counts @ (elpd - total / solution.data.n) ** 2))
    if not posterior.draws.resolved:
        return Loo(total, error, "LOO is rough: chains unsettled")
    if pareto_k.max() > thresholds.MAX_PARETO_K:
        return Loo(total, error, f"LOO is rough: Pareto k {pareto_k.max():.1f}")
    return Loo(total, error)
