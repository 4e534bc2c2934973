"""The evidence that needs the posterior."""

from dataclasses import replace

import numpy as np

from mixcheck.compare.evidence.identifiability import identification, prior_pull
from mixcheck.compare.evidence.records import Evidence, RivalModes
from mixcheck.compare.findings import indices
from mixcheck.compare.fitter import Fitted
from mixcheck.compare.posterior.exploration import Posterior
from mixcheck.compare.posterior.records import Sampling
from mixcheck.compare.quantities import quantities
from mixcheck.core import thresholds
from mixcheck.em.search.maxima import Maximum
from mixcheck.models.prior import Prior


def with_posterior(
    known: Evidence, fitted: Fitted, posterior: Posterior, prior: Prior, estimated: Maximum | None
) -> Evidence:
    """`estimated` is the maximum that the user's estimate leads to, unless it is rejected."""
    map_, draws = None if posterior.map is None else posterior.map[0], posterior.near_mle
    return replace(
        known,
        agreement=posterior.agreement,
        identification=identification(fitted, map_, draws),
        prior=prior_pull(fitted, prior, map_, draws),
        sampling=_sampling(known, posterior),
        no_posterior=""
        if posterior.draws
        else "partitioned"
        if posterior.target.partitions
        else "collapsed",
        rival_modes=_rival_modes(fitted, posterior, estimated),
        mle_mode_sampled=draws is not None,
    )


def _sampling(known: Evidence, posterior: Posterior) -> Sampling | None:
    draws = posterior.draws
    if draws is None:
        return None
    (rhat, ess), orders = draws.convergence, draws.orders.reshape(-1, known.model.n_components)
    failing = (rhat > thresholds.MAX_RHAT) | (ess < thresholds.MIN_ESS)
    switching = draws.switching
    often = np.array(switching.by_component) > switching.within_chains / 4
    return Sampling(
        n_chains=draws.modes.shape[0],
        n_draws=draws.modes.shape[1],
        rhat_before=float(draws.rhat_before.max()),
        rhat_after=float(rhat.max()),
        ess=float(ess.min()),
        divergent=draws.divergent,
        n_collapsed_chains=draws.n_collapsed,
        n_massless_chains=int((draws.masses[draws.modes].max(axis=1) < 1e-3).sum()),
        reweighted=draws.reweighted,
        switched_between_chains=switching.between_chains,
        switched_within_chains=switching.within_chains,
        likelihood_error=float(posterior.agreement.sampled_gap),
        sampler=draws.sampler,
        unsettled=indices(known.owners(failing[: len(known.quantities)])),
        switched=indices(
            np.flatnonzero(often if often.any() else (orders != orders[0]).any(axis=0))
        ),
    )


def _rival_modes(
    fitted: Fitted, posterior: Posterior, estimated: Maximum | None
) -> RivalModes | None:
    """Of the MLE or the estimate, whichever leaves more mass to other modes."""
    if posterior.draws is None:
        return None
    found, masses, mle = [], posterior.draws.masses, fitted.mle.mixture
    for subject, maximum in (("The MLE", fitted.mle), ("The estimate", estimated)):
        if maximum is None:
            continue
        own = posterior.mode_of(fitted.search.index_of(maximum))
        others = np.where(np.arange(len(masses)) == own, 0, masses)
        rival = posterior.sampled_modes[others.argmax()].mixture
        aligned = maximum.mixture.permute(fitted.anchors.align(maximum.mixture.take(None), mle)[0])
        apart = np.abs(fitted.errors.distances(rival) - fitted.errors.distances(aligned))
        owners = [
            q.component
            for q, far in zip(quantities(fitted.layout), apart, strict=True)
            if far >= min(2, apart.max())
        ]
        found.append(
            RivalModes(
                subject, float(others.sum()), float(others.max()), rival.weights, indices(owners)
            )
        )
    return max(found, key=lambda each: each.mass)
