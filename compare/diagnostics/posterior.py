"""What the posterior says: other modes, the prior's pull, and whether the draws can be believed."""

from collections.abc import Iterator

import numpy as np

from mixcheck.compare import thresholds
from mixcheck.compare.evidence.records import Evidence
from mixcheck.compare.findings import Code, Finding, found
from mixcheck.core.wording import listed, name_components


def rival_modes(evidence: Evidence) -> Iterator[Finding]:
    seen, sampling = evidence.rival_modes, evidence.sampling
    if (
        seen is None
        or sampling is None
        or not sampling.resolved
        or seen.mass < thresholds.RIVAL_MASS
    ):
        return
    message = (
        f"The data can be read in more than one way. {seen.subject}'s mode holds "
        f"{1 - seen.mass:.0%} of the posterior. The largest other, with weights "
        f"{listed(f'{w:.2f}' for w in seen.weights)}, holds {seen.largest:.0%} and differs in "
        f"{name_components(seen.components)}."
    )
    yield found(Code.RIVAL_MODES, "", message, seen.mass, thresholds.RIVAL_MASS, seen.components)


def prior_sensitive(evidence: Evidence) -> Iterator[Finding]:
    seen = evidence.prior
    if seen is None:
        return
    if seen.map_failed:
        yield found(
            Code.NOT_CHECKED,
            "map",
            "The MAP could not be checked: the optimiser reached no regular mode.",
        )
    pulls = (
        (
            "the prior moves {} by {:.1f} standard errors, from the MLE to the MAP",
            seen.to_map,
            thresholds.PRIOR_PULL,
        ),
        (
            "doubling its strength moves {} by {:.1f} posterior sds",
            seen.when_squared,
            thresholds.PRIOR_PULL,
        ),
        (
            "halving the weights' concentration moves {} by {:.1f} posterior sds",
            seen.when_halved,
            thresholds.PRIOR_PULL,
        ),
        (
            "the certainty about {} is {:.0%} the prior's",
            seen.precision_share,
            thresholds.PRIOR_SHARE,
        ),
    )
    strong = [
        (text, pull, limit)
        for text, pull, limit in pulls
        if pull is not None and pull.max() > limit
    ]
    if strong:
        reasons = [
            text.format(evidence.describe(int(pull.argmax())), pull.max())
            for text, pull, _ in strong
        ]
        yield found(
            Code.PRIOR_SENSITIVE,
            "default" if seen.is_default else "chosen",
            f"The answer depends on the prior: {'; '.join(reasons)}.",
            strong[0][1].max(),
            strong[0][2],
            evidence.owners(np.any([pull > limit for _, pull, limit in strong], axis=0)),
        )


def sampler_unresolved(evidence: Evidence) -> Iterator[Finding]:
    sampling = evidence.sampling
    if evidence.no_posterior == "partitioned":
        message = (
            "The posterior could not be checked: it is too far from a bell for the sampler that "
            "partitioned rows allow."
        )
        yield found(Code.NOT_CHECKED, "partitioned", message)
    elif evidence.no_posterior:
        message = "There is no posterior: the chains collapsed onto a few tied values or outliers."
        yield found(Code.SAMPLER_UNRESOLVED, "collapsed", message)
    elif sampling is not None and not sampling.resolved:
        rhat, ess, divergent = sampling.rhat_after, sampling.ess, sampling.divergent
        tests = (
            (
                f"R-hat is {rhat:.3f} (at most {thresholds.MAX_RHAT} will do)",
                rhat,
                thresholds.MAX_RHAT,
                1,
            ),
            (
                f"the draws are worth {ess:.0f} independent ones ({thresholds.MIN_ESS} are needed)",
                ess,
                thresholds.MIN_ESS,
                -1,
            ),
            (f"{divergent:.1%} of the steps diverged", divergent, thresholds.MAX_DIVERGENT, 1),
        )
        failed = [test for test in tests if not test[3] * (test[1] - test[2]) <= 0]
        message = (
            f"The chains have not settled after {sampling.n_draws:,} draws each: "
            f"{listed(test[0] for test in failed)}."
        )
        _, value, limit, _ = failed[0]
        yield found(Code.SAMPLER_UNRESOLVED, "unsettled", message, value, limit, sampling.unsettled)
    elif sampling is not None and not evidence.mle_mode_sampled and not any(rival_modes(evidence)):
        yield found(
            Code.NOT_CHECKED,
            "mode",
            "The posterior around the MLE could not be checked: too few draws fell there.",
        )


def label_switching(evidence: Evidence) -> Iterator[Finding]:
    sampling = evidence.sampling
    if sampling is None:
        return
    places = ["between chains"] if sampling.switched_between_chains else []
    if sampling.switched_within_chains:
        places.append(f"within chains in {sampling.switched_within_chains:.1%} of draws")
    if places:
        message = (
            f"The components' labels were permuted {listed(places)}, and this was undone: R-hat "
            f"went from {sampling.rhat_before:.2f} to {sampling.rhat_after:.2f}."
        )
        yield found(
            Code.LABEL_SWITCHING, "", message, sampling.rhat_before, components=sampling.switched
        )
