"""Do the data call for this many components, and tell them apart?"""

from collections.abc import Iterator

import numpy as np
from scipy import special

from mixcheck.compare.evidence import Evidence
from mixcheck.compare.findings import Code, Finding, figure, indices, name_components, not_checked
from mixcheck.compare.quantities import linked, quantities
from mixcheck.core.mixture import Mixture
from mixcheck.em import density
from mixcheck.em.regroup import spare_first

_SHIFT = 0.5  # posterior sds
_SD_RATIO = 1.5
_SWITCHING = 0.05
_WIDE_WEIGHT = 0.1
_TIMES_KNOWN_LABELS = 5.0

Reason = tuple[str, tuple[int, ...]]


def unsupported_component(evidence: Evidence) -> Iterator[Finding]:
    fits, k = evidence.fits, evidence.spec.n_components
    best = fits.best_up_to(k)
    if best == k:
        return
    mixture, table = evidence.mle.mixture, evidence.table
    membership = density.memberships(evidence.components, mixture, table.values)
    spare = indices(spare_first(mixture, membership, table)[: k - best])
    yield Finding(
        Code.UNSUPPORTED_COMPONENT,
        f"The data do not support {k} components: BIC is lower by "
        f"{fits.bic(k) - fits.bic(best):.1f} with {best}. The fit would miss "
        f"{name_components(spare)} least.",
        f"Check K={best}, unless you know from elsewhere that there are {k} groups.",
        spare,
    )


def weakly_identified(evidence: Evidence) -> Iterator[Finding]:
    precision, draws = evidence.precision, evidence.draws_near_mle
    if not np.isfinite(precision.errors).all():
        yield not_checked(
            "Identifiability", "a standard error is undefined", "Use fewer components."
        )
        return
    reasons = list(_wide_weights(evidence, draws))
    if precision.curvature.singular:
        reasons.append(("the likelihood is flat in one direction", evidence.weakest.components))
    if draws is not None:
        reasons += _unlike_the_mle(evidence, draws)
    if evidence.converged and evidence.pool and evidence.pool.switching.within_chains > _SWITCHING:
        switching = evidence.pool.switching
        swapped = np.flatnonzero(np.array(switching.by_component) > switching.within_chains / 4)
        reasons.append((f"labels swap in {switching.within_chains:.0%} of draws", indices(swapped)))
    if reasons:
        components = indices(index for _, own in reasons for index in own)
        weakest = f" {evidence.weakest.text}" if evidence.weakest.components else ""
        yield Finding(
            Code.WEAKLY_IDENTIFIED,
            f"The data do not pin down {name_components(components)}: "
            f"{'; '.join(text for text, _ in reasons)}.{weakest}",
            "Report posterior intervals, not the MLE and its standard errors. Read overlapping "
            "components as one group, or collect more rows.",
            components,
        )


def _wide_weights(evidence: Evidence, draws: Mixture | None) -> Iterator[Reason]:
    """Weights whose intervals are wide, and far wider than counting known labels would give."""
    k, precision = evidence.spec.n_components, evidence.precision
    if k == 1:
        return
    weights, z = precision.mixture.weights, special.ndtri(0.975)
    if draws is None:
        ends = special.expit(precision.linked[:k] + np.outer([-z, z], precision.errors[:k]))
    else:
        ends = np.quantile(draws.weights, [0.025, 0.975], axis=0)
    width = ends[1] - ends[0]
    times = width / (2 * z * np.sqrt(weights * (1 - weights) / evidence.data.n))
    wide = np.flatnonzero((width > _WIDE_WEIGHT) & (times > _TIMES_KNOWN_LABELS))
    if len(wide):
        worst = wide[times[wide].argmax()]
        yield (
            f"{evidence.describe(worst)} could be anywhere from {ends[0, worst]:.2f} to "
            f"{ends[1, worst]:.2f}, {times[worst]:.0f} times as wide as with known labels",
            indices(wide),
        )


def _unlike_the_mle(evidence: Evidence, draws: Mixture) -> Iterator[Reason]:
    """Where the posterior is not the bell around the MLE that its standard errors assume."""
    spec, precision, bayes = evidence.spec, evidence.precision, evidence.bayes
    values = linked(spec, draws)
    sds, lost = values.std(axis=0), precision.information_lost
    shift = values.mean(axis=0) - precision.linked
    # With known labels the prior would pull too, and a scale's posterior would still be skewed.
    if bayes is not None and bayes.map is not None:
        shift -= (linked(spec, bayes.map.mixture) - precision.linked) * (1 - lost)
    owners = [quantity.component for quantity in quantities(spec)]
    shares = np.array([1 if k is None else precision.mixture.weights[k] for k in owners])
    excess = np.abs(shift) / sds - np.sqrt(
        (1 + spec.n_columns) * (1 - lost) / (evidence.data.n * shares)
    )
    if excess.max() > _SHIFT:
        worst = int(excess.argmax())
        yield (
            f"the MLE of {evidence.describe(worst)} lies {abs(shift[worst]) / sds[worst]:.1f} "
            "posterior sds from its posterior mean",
            evidence.owners(excess > _SHIFT),
        )
    ratio = sds / precision.errors
    # Where labels are certain, only the prior can have narrowed the posterior.
    unlike = (ratio > _SD_RATIO) | ((ratio < 1 / _SD_RATIO) & (lost > 0.1))
    if unlike.any():
        worst = int((np.abs(np.log(ratio)) * unlike).argmax())
        yield (
            f"the posterior sd of {evidence.describe(worst)} is {figure(ratio[worst], 2)} times "
            "its standard error",
            evidence.owners(unlike),
        )
