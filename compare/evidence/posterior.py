"""The evidence that needs the posterior."""

from dataclasses import replace

import numpy as np

from mixcheck.compare.evidence.identifiability import identification, prior_pull
from mixcheck.compare.evidence.records import Evidence, RivalModes
from mixcheck.compare.findings import indices
from mixcheck.compare.fitter import Solution
from mixcheck.compare.posterior.exploration import Posterior
from mixcheck.compare.posterior.records import Sampling
from mixcheck.compare.quantities import quantities
from mixcheck.em.search.maxima import Maximum
from mixcheck.models.prior import Prior


def with_posterior(
    known: Evidence,
    solution: Solution,
    posterior: Posterior,
    prior: Prior,
    estimated: Maximum | None,
) -> Evidence:
    """`estimated` is the maximum that the user's estimate leads to, unless it is rejected."""
    map_, draws = None if posterior.map is None else posterior.map[0], posterior.near_mle
    return replace(
        known,
        agreement=posterior.agreement,
        identification=identification(solution, map_, draws),
        prior=prior_pull(solution, prior, map_, draws),
        sampling=_sampling(posterior),
        no_posterior=""
        if posterior.draws
        else "partitioned"
        if posterior.target.partitions
        else "collapsed",
        rival_modes=_rival_modes(solution, posterior, estimated),
        mle_mode_sampled=draws is not None,
    )


def _sampling(posterior: Posterior) -> Sampling | None:
    if posterior.draws is None:
        return None
    error = float(posterior.agreement.sampled_gap)
    return posterior.draws.summary()._replace(likelihood_error=error)


def _rival_modes(
    solution: Solution, posterior: Posterior, estimated: Maximum | None
) -> RivalModes | None:
    """Of the MLE or the estimate, whichever leaves more mass to other modes."""
    if posterior.draws is None:
        return None
    found, masses, mle = [], posterior.draws.masses, solution.mle.mixture
    for subject, maximum in (("The MLE", solution.mle), ("The estimate", estimated)):
        if maximum is None:
            continue
        own = posterior.mode_of(solution.search.index_of(maximum))
        others = np.where(np.arange(len(masses)) == own, 0, masses)
        rival = posterior.sampled_modes[others.argmax()].mixture
        aligned = maximum.mixture.permute(
            solution.anchors.align(maximum.mixture.take(None), mle)[0]
        )
        apart = np.abs(solution.errors.distances(rival) - solution.errors.distances(aligned))
        owners = [
            q.component
            for q, far in zip(quantities(solution.layout), apart, strict=True)
            if far >= min(2, apart.max())
        ]
        found.append(
            RivalModes(
                subject, float(others.sum()), float(others.max()), rival.weights, indices(owners)
            )
        )
    return max(found, key=lambda each: each.mass)
