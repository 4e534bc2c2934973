"""What the posterior says: other modes, the prior's pull, and whether the draws can be believed."""

from collections.abc import Iterator

import numpy as np

from mixcheck.compare.bayes import Bayes
from mixcheck.compare.convergence import MAX_DIVERGENT, MAX_RHAT, MIN_ESS
from mixcheck.compare.diagnostics.maximum import local_optimum
from mixcheck.compare.evidence import Evidence
from mixcheck.compare.findings import Code, Finding, indices, listed, name_components, not_checked
from mixcheck.compare.pooling import RIVAL_MASS
from mixcheck.compare.quantities import linked
from mixcheck.core.arrays import Array
from mixcheck.core.coordinates import pack, split
from mixcheck.core.mixture import Mixture
from mixcheck.em.search import index_of
from mixcheck.models.prior import log_weights

_PULL = 0.5  # standard errors, or posterior sds
_PRIOR_SHARE = 0.4  # of a precision; the interval is then over a fifth narrower for it


def rival_modes(evidence: Evidence) -> Iterator[Finding]:
    bayes, pool = evidence.bayes, evidence.pool
    if bayes is None or pool is None or not evidence.converged:
        return
    judged: dict[str, int | None] = {"The MLE": 0}
    # An estimate that is not rejected may still sit on a maximum other than the MLE.
    if evidence.audit and evidence.audit.destination and not any(local_optimum(evidence)):
        judged["The estimate"] = index_of(evidence.search.maxima, evidence.audit.destination)
    for subject, maximum in judged.items():
        mode = None if maximum is None else evidence.mode_of(maximum)
        others = np.where(np.arange(len(pool.masses)) == mode, 0, pool.masses)
        if maximum is None or others.sum() < RIVAL_MASS:
            continue
        rival = bayes.sampled_peaks[others.argmax()].mixture
        own = evidence.search.maxima[maximum].mixture
        own = own.permute(bayes.probes.align(own.take(None), evidence.mle.mixture)[0])
        apart = np.abs(evidence.precision.distances(rival) - evidence.precision.distances(own))
        rows = np.flatnonzero(apart >= min(2, apart.max()))
        components = evidence.owners(rows)
        yield Finding(
            Code.RIVAL_MODES,
            f"The data can be read in more than one way. {subject}'s mode holds "
            f"{1 - others.sum():.0%} of the posterior. The largest other, with weights "
            f"{listed(f'{weight:.2f}' for weight in rival.weights)}, holds {others.max():.0%} and "
            f"differs in {name_components(components)}.",
            "Report each mode, not one estimate: posterior means fall between them. Rival modes "
            "often mean that K is too small or too large.",
            components,
        )
        return


def prior_sensitive(evidence: Evidence) -> Iterator[Finding]:
    bayes, draws = evidence.bayes, evidence.draws_near_mle
    if bayes is None:
        return
    # Each entry: a sentence, its figure for every quantity, and the figure that is too much.
    pulls: list[tuple[str, Array, float]] = []
    if bayes.map is not None:
        text = "the prior moves {} by {:.1f} standard errors, from the MLE to the MAP"
        pulls.append((text, np.abs(evidence.precision.distances(bayes.map.mixture)), _PULL))
    elif bayes.target.prior.weight_concentration >= 1:
        yield not_checked("The MAP", "it collapses onto a few rows", "Use fewer components.")
    if draws is not None:
        pulls += _power_scaling(evidence, bayes, draws)
    reasons = [
        text.format(evidence.describe(int(pull.argmax())), pull.max())
        for text, pull, limit in pulls
        if pull.max() > limit
    ]
    if reasons:
        yield Finding(
            Code.PRIOR_SENSITIVE,
            f"The answer depends on the prior: {'; '.join(reasons)}.",
            "If you chose the prior, make sure that you mean it. Otherwise the data say little "
            "here: collect more rows, or use fewer components.",
            evidence.owners(np.any([pull > limit for _, pull, limit in pulls], axis=0)),
        )


def _power_scaling(
    evidence: Evidence, bayes: Bayes, draws: Mixture
) -> list[tuple[str, Array, float]]:
    """How the posterior would change under other priors.

    Multiplying the prior by exp(f) moves a mean by its covariance with f, to first order. The
    share by which squaring the prior cuts a variance is the prior's share of the precision.
    """
    spec, prior = evidence.spec, bayes.target.prior
    parts, values = split(spec, pack(spec, draws)), linked(spec, draws)
    standard = (values - values.mean(axis=0)) / values.std(axis=0)
    tilts = [prior.log_density(parts), -prior.weight_concentration / 2 * log_weights(parts).sum(-1)]
    squared, halved = ((tilt - tilt.mean()) / len(tilt) for tilt in tilts)
    return [
        ("doubling its strength moves {} by {:.1f} posterior sds", abs(squared @ standard), _PULL),
        (
            "halving the weights' concentration moves {} by {:.1f} posterior sds",
            abs(halved @ standard),
            _PULL,
        ),
        (
            "the certainty about {} is {:.0%} the prior's",
            np.minimum(-squared @ standard**2, 1),
            _PRIOR_SHARE,
        ),
    ]


def sampler_unresolved(evidence: Evidence) -> Iterator[Finding]:
    bayes, pool = evidence.bayes, evidence.pool
    if bayes is None:
        yield not_checked(
            "The posterior",
            "sampling would take too many passes over partitioned rows with several columns",
            "Rely on the Wald intervals, or check a random sample that fits in memory.",
        )
    elif pool is None:
        yield Finding(
            Code.SAMPLER_UNRESOLVED,
            "There is no posterior: the chains collapsed onto a few tied values or outliers.",
            "Use fewer components, or treat heaped values and outliers apart.",
        )
    elif not evidence.converged:
        rhat, ess = pool.convergence
        faults = {
            f"R-hat is {rhat.max():.3f} (at most {MAX_RHAT} will do)": rhat.max() > MAX_RHAT,
            f"the draws are worth {ess.min():.0f} independent ones ({MIN_ESS} are needed)": (
                ess.min() < MIN_ESS
            ),
            f"{pool.divergent:.1%} of the steps diverged": pool.divergent > MAX_DIVERGENT,
        }
        yield Finding(
            Code.SAMPLER_UNRESOLVED,
            f"The chains have not settled after {pool.modes.shape[1]:,} draws each: "
            f"{listed(text for text, found in faults.items() if found)}.",
            "Do not rely on the posterior intervals. This mostly comes of too many components; "
            "otherwise raise max_draws.",
            evidence.owners((rhat > MAX_RHAT) | (ess < MIN_ESS)),
        )
    elif evidence.draws_near_mle is None and not any(rival_modes(evidence)):
        yield not_checked(
            "The posterior around the MLE", "too few draws fell there", "Raise max_draws."
        )


def label_switching(evidence: Evidence) -> Iterator[Finding]:
    pool = evidence.pool
    if pool is None:
        return
    switching = pool.switching
    places = ["between chains"] if switching.between_chains else []
    if switching.within_chains:
        places.append(f"within chains in {switching.within_chains:.1%} of draws")
    if places:
        orders = pool.orders.reshape(-1, evidence.spec.n_components)
        yield Finding(
            Code.LABEL_SWITCHING,
            f"The components' labels were permuted {listed(places)}, and this was undone: R-hat "
            f"went from {pool.rhat_before.max():.2f} to {pool.convergence.rhat.max():.2f}.",
            "Nothing to do. Labels are arbitrary, and all results follow the MLE's order.",
            indices(np.flatnonzero((orders != orders[0]).any(axis=0))),
        )
