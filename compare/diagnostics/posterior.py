"""What the posterior says: other modes, the prior's pull, and whether the draws can be believed."""

from collections.abc import Iterator

from mixcheck.compare import thresholds
from mixcheck.compare.evidence.records import Evidence, Sampling
from mixcheck.compare.findings import Code, Finding, found
from mixcheck.compare.relabelling.permutations import describe_switching
from mixcheck.core.wording import listed, name_components


def rival_modes(evidence: Evidence) -> Iterator[Finding]:
    seen, sampling = evidence.rival_modes, evidence.sampling
    if seen is None or sampling is None or not sampling.resolved:
        return
    if seen.mass < thresholds.RIVAL_MASS:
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
        message = "The MAP could not be checked: the optimiser reached no regular mode."
        yield found(Code.NOT_CHECKED, "map", message)
    pulls = {
        "the prior moves {} by {:.1f} standard errors, from the MLE to the MAP": seen.to_map,
        "doubling its strength moves {} by {:.1f} posterior sds": seen.when_squared,
        "halving the weights' concentration moves {} by {:.1f} posterior sds": seen.when_halved,
    }
    tests = [(text, pull, thresholds.PRIOR_PULL) for text, pull in pulls.items()]
    text = "the certainty about {} is {:.0%} the prior's"
    tests.append((text, seen.precision_share, thresholds.PRIOR_SHARE))
    reasons, measured, owners = [], [], []
    for text, pull, limit in tests:
        if pull is not None and pull.max() > limit:
            reasons.append(text.format(evidence.describe(int(pull.argmax())), pull.max()))
            measured.append((pull.max(), limit))
            owners += evidence.owners(pull > limit)
    if reasons:
        cause = "default" if seen.is_default else "chosen"
        message = f"The answer depends on the prior: {'; '.join(reasons)}."
        yield found(Code.PRIOR_SENSITIVE, cause, message, *measured[0], owners)


def sampler_unresolved(evidence: Evidence) -> Iterator[Finding]:
    sampling = evidence.sampling
    if evidence.no_posterior == "partitioned":
        message = (
            "The posterior could not be checked: it is too far from normal for the sampler that "
            "partitioned rows allow."
        )
        yield found(Code.NOT_CHECKED, "partitioned", message)
    elif evidence.no_posterior:
        message = "There is no posterior: the chains collapsed onto a few tied values or outliers."
        yield found(Code.SAMPLER_UNRESOLVED, "collapsed", message)
    elif sampling is not None and not sampling.resolved:
        texts, values, limits = zip(*_failures(sampling), strict=True)
        message = (
            f"The chains have not settled after {sampling.n_draws:,} draws each: {listed(texts)}."
        )
        yield found(
            Code.SAMPLER_UNRESOLVED, "unsettled", message, values[0], limits[0], sampling.unsettled
        )
    elif sampling is not None and not evidence.mle_mode_sampled and not any(rival_modes(evidence)):
        message = "The posterior around the MLE could not be checked: too few draws fell there."
        yield found(Code.NOT_CHECKED, "mode", message)


def _failures(sampling: Sampling) -> Iterator[tuple[str, float, float]]:
    """Each test that the draws fail, with its value and its limit. NaN fails."""
    rhat, ess, divergent = sampling.rhat_after, sampling.ess, sampling.divergent
    if not rhat <= (limit := thresholds.MAX_RHAT):
        yield f"R-hat is {rhat:.3f} (at most {limit} will do)", rhat, limit
    if not ess >= (limit := thresholds.MIN_ESS):
        yield f"the draws are worth {ess:.0f} independent ones ({limit} are needed)", ess, limit
    if not divergent <= (limit := thresholds.MAX_DIVERGENT):
        yield f"{divergent:.1%} of the steps diverged", divergent, limit


def label_switching(evidence: Evidence) -> Iterator[Finding]:
    sampling = evidence.sampling
    if sampling is None:
        return
    if places := describe_switching(
        sampling.switched_between_chains, sampling.switched_within_chains
    ):
        before, after = sampling.rhat_before, sampling.rhat_after
        message = (
            f"The components' labels were permuted {places}, and this was undone: R-hat went from "
            f"{before:.2f} to {after:.2f}."
        )
        yield found(Code.LABEL_SWITCHING, "", message, before, components=sampling.switched)
