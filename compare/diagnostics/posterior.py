"""What the posterior says: other modes, the prior's pull, and whether the draws can be believed."""

from collections.abc import Iterator

from mixcheck.compare.evidence.records import Evidence
from mixcheck.compare.findings import ALLOWED_FOR, BARELY_DETERMINED, Code, Finding, found, measures
from mixcheck.compare.posterior.records import Sampling
from mixcheck.compare.relabelling.permutations import describe_switching
from mixcheck.core import thresholds
from mixcheck.core.wording import listed, name_components

_WIDENED = (
    "The default intervals are widened to hold the likelihood's too. Take the posterior's own "
    "figures as rough."
)


def rival_modes(evidence: Evidence) -> Iterator[Finding]:
    seen, sampling = evidence.rival_modes, evidence.sampling
    if seen is None or sampling is None or not sampling.resolved:
        return
    if seen.mass < (limit := thresholds.RIVAL_MASS):
        return
    message = (
        f"The data can be read in more than one way. {seen.subject}'s mode holds "
        f"{1 - seen.mass:.0%} of the posterior. The largest other, with weights "
        f"{listed(f'{w:.2f}' for w in seen.weights)}, holds {seen.largest:.0%} and differs in "
        f"{name_components(seen.components)}."
    )
    advice = (
        f"{ALLOWED_FOR} Report each mode, as result.modes lists them: posterior means fall between "
        "them."
    )
    yield found(Code.RIVAL_MODES, "", message, advice, seen.mass, limit, seen.components)


def prior_sensitive(evidence: Evidence) -> Iterator[Finding]:
    seen = evidence.prior
    if seen is None:
        return
    if seen.map_failed:
        message = "The MAP could not be checked: the optimiser reached no regular mode."
        yield found(Code.NOT_CHECKED, "map", message, BARELY_DETERMINED)
    pulls = {
        "the prior moves {} by {:.1f} standard errors, from the MLE to the MAP": seen.to_map,
        "doubling its strength moves {} by {:.1f} posterior sds": seen.when_squared,
        "halving the weights' concentration moves {} by {:.1f} posterior sds": seen.when_halved,
    }
    reasons = [
        r for each in pulls.items() for r in evidence.exceeding(*each, thresholds.PRIOR_PULL)
    ]
    text = "the certainty about {} is {:.0%} the prior's"
    reasons += evidence.exceeding(text, seen.precision_share, thresholds.PRIOR_SHARE)
    if reasons:
        cause, advice = "chosen", "Make sure that you mean the prior that you chose."
        if seen.is_default:
            cause = "default"
            advice = "The data say little here; only more rows or fewer components would help."
        message = f"The answer depends on the prior: {'; '.join(each.text for each in reasons)}."
        yield found(Code.PRIOR_SENSITIVE, cause, message, advice, *measures(reasons))


def sampler_unresolved(evidence: Evidence) -> Iterator[Finding]:
    sampling = evidence.sampling
    if evidence.no_posterior == "partitioned":
        message = (
            "The posterior could not be checked: it is too far from normal for the sampler that "
            "partitioned rows allow."
        )
        advice = (
            "The default intervals rest on the likelihood alone. For a posterior, check a random "
            "sample that fits in memory."
        )
        yield found(Code.NOT_CHECKED, "partitioned", message, advice)
    elif evidence.no_posterior:
        message = "There is no posterior: the chains collapsed onto a few tied values or outliers."
        yield found(Code.SAMPLER_UNRESOLVED, "collapsed", message, _WIDENED)
    elif sampling is not None and not sampling.resolved:
        texts, values, limits = zip(*_failures(sampling), strict=True)
        message = (
            f"The chains have not settled after {sampling.n_draws:,} draws each: {listed(texts)}."
        )
        measured = values[0], limits[0], sampling.unsettled
        advice = _WIDENED
        if sampling.cut_short:
            message += " Sampling was cut short there, at the limit on work."
            advice += (
                " To sample on, which can take minutes, give max_draws (--max-draws) 8000 or more."
            )
        yield found(Code.SAMPLER_UNRESOLVED, "unsettled", message, advice, *measured)
    elif sampling is not None and not evidence.mle_mode_sampled and not any(rival_modes(evidence)):
        message = "The posterior around the MLE could not be checked: too few draws fell there."
        yield found(Code.NOT_CHECKED, "mode", message, BARELY_DETERMINED)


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
        advice = "Nothing to do. Labels are arbitrary, and all results follow the MLE's order."
        yield found(Code.LABEL_SWITCHING, "", message, advice, before, components=sampling.switched)
