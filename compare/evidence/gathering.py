"""Gather the evidence: first what EM alone can show, then what needs the posterior."""

from dataclasses import replace

import numpy as np

from mixcheck.compare import thresholds
from mixcheck.compare.evidence import crowding
from mixcheck.compare.evidence.goodness import goodness_of_fit
from mixcheck.compare.evidence.groups import group_shift
from mixcheck.compare.evidence.identifiability import identification, prior_pull
from mixcheck.compare.evidence.outliers import gross_outliers, outliers
from mixcheck.compare.evidence.records import Evidence, Rival, RivalModes, Sampling, Unseen
from mixcheck.compare.evidence.shapes import rival_of, smaller_mixtures
from mixcheck.compare.evidence.shares import measure_shares
from mixcheck.compare.findings import indices
from mixcheck.compare.fit import Estimation, starts_of
from mixcheck.compare.fitter import Fitted
from mixcheck.compare.posterior.exploration import Posterior
from mixcheck.compare.quantities import quantities
from mixcheck.core.data.observations import WINDOW
from mixcheck.core.model import MAX_COMPONENTS
from mixcheck.em.distribution import claims
from mixcheck.em.families import components_of
from mixcheck.em.search.maxima import Maximum
from mixcheck.em.search.regroup import spare_first
from mixcheck.models.prior import Prior


def em_evidence(estimation: Estimation) -> Evidence:
    fitted, rows = estimation.fitted, estimation.as_given
    data, model, points = (
        fitted.data,
        fitted.model,
        fitted.anchors.points if fitted.search.maxima else None,
    )
    known = Evidence(model, data.names, data.n, starts_of(fitted.search), grid=estimation.grid)
    if points is None:
        heaps = crowding.heaps(rows, None, model.point_mass, data.n)
        return replace(known, heaps=heaps, outliers=outliers(rows))
    estimation.fitter.progress("Diagnostics", 0, 1)
    fit, mle, shares = fitted.distribution(), fitted.mle.mixture, measure_shares(fitted)
    return replace(
        known,
        quantities=quantities(fitted.layout),
        heaps=crowding.heaps(rows, fit, model.point_mass, data.n),
        goodness=goodness_of_fit(fitted),
        fewest_values=min(len(m.values) for m in rows.margins)
        if rows.local.all_exact
        else data.n_distinct,
        strays=crowding.strays(rows, fit, data.n),
        gross=tuple(gross_outliers(rows, fit)),
        edge=crowding.sharp_edge(rows, fit),
        group_shift=group_shift(fitted),
        rivals=(*shares.rivals, *smaller_mixtures(fitted, estimation.fitter)),
        spare_first=tuple(
            spare_first(mle, claims(components_of(fitted.layout), mle, points), points).tolist()
        ),
        shares=shares,
        unseen=_unseen(fitted),
    )


def one_more(estimation: Estimation) -> Rival | None:
    """The same family with one more component."""
    fitted, k = estimation.fitted, estimation.fitted.model.n_components + 1
    if k > MAX_COMPONENTS or not estimation.fitter.allows(fitted.model.with_components(k)):
        return None
    return rival_of(fitted, estimation.fitter.screen(fitted.model.with_components(k)))


def _unseen(fitted: Fitted) -> Unseen | None:
    """How much of each component lies beyond the censoring limits or the truncation window."""
    rows = fitted.source.local
    if rows.n_columns > 1 or (rows.all_exact and not rows.truncated):
        return None
    ends = np.append(rows.lower, rows.upper)
    ends = ends[np.isfinite(ends)]
    below, above = map(rows.column, WINDOW)
    low = ends.min() if (rows.lower == -np.inf).any() else below.min()
    high = ends.max() if (rows.upper == np.inf).any() else above.max()
    parts = [fitted.distribution().component(k) for k in range(fitted.model.n_components)]
    shares = [(part.cdf(np.array([low])) + part.sf(np.array([high])))[0] for part in parts]
    return Unseen(float(low), float(high), np.array(shares))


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
