"""Can a posterior that was made elsewhere be believed?"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from mixcheck.compare.diagnostics import posterior
from mixcheck.compare.evidence.records import Evidence
from mixcheck.compare.findings import Code, Finding, Verdict, found, measures
from mixcheck.compare.posterior.records import TheirDraws
from mixcheck.compare.quantities import Quantity
from mixcheck.core import thresholds
from mixcheck.core.wording import figure, listed

_DIFFERENCES = {
    "moved": "put {0} {2} of our sds from both our posterior and the MLE",
    "sure": "are too sure of {0}, with an interval {2} times narrower than ours",
    "vague": "are too vague about {0}, with an interval {2} times as wide as ours",
}
_ADVICE = {
    "moved": (
        "Make sure that your priors suit the data's units, and that your model has these "
        "rows and this likelihood. If you mean the prior, say so beside the result."
    ),
    "far": (
        "Give the rows as your model saw them, in the same units. Make sure that the priors "
        "suit those units, and that family= and names= say what the variables are."
    ),
    "sure": (
        "Look for a tight prior, rows counted twice, a variational approximation, or chains "
        "that missed a mode. Otherwise report the intervals shown here."
    ),
    "vague": (
        "Make sure that your model saw all of these rows, and that warm-up draws were left out."
    ),
}


def stuck_chains(evidence: Evidence) -> Iterator[Finding]:
    theirs = evidence.their_draws
    if theirs is None or not theirs.stuck.any():
        return
    chains = np.flatnonzero(theirs.stuck)
    worst = theirs.shortfalls[theirs.stuck].max()
    numbers = listed(str(chain + 1) for chain in chains)
    which = f"Your chains {numbers}" if len(chains) > 1 else f"Your chain {numbers}"
    if theirs.stuck.all():
        which = "Every chain of yours"
    message = (
        f"{which} stayed around a lower maximum. From there EM ends up to {figure(worst, 3)} below "
        "the best log-likelihood, and the posterior has next to no mass so low."
    )
    advice = "Start your chains near the MLE shown here, and sample again."
    yield found(Code.LOCAL_OPTIMUM, "draws", message, advice, worst, thresholds.STUCK_SHORTFALL)


def sampler_unresolved(evidence: Evidence) -> Iterator[Finding]:
    theirs = evidence.their_draws
    apart = theirs is not None and not theirs.sampling.rhat_after <= thresholds.COMPARABLE_RHAT
    advice = (
        "Run your chains for longer, from near the MLE shown here; against divergences, raise the "
        "target acceptance rate. Until then, report the intervals shown here."
    )
    for each in _by_our_rule(posterior.sampler_unresolved, evidence, advice):
        yield replace(each, severity=Verdict.REJECTED if apart else None)


def label_switching(evidence: Evidence) -> Iterator[Finding]:
    """Of the user's draws where there are any, since ours would only be mistaken for them."""
    if evidence.their_draws is None:
        return posterior.label_switching(evidence)
    advice = "Pass your draws through mixcheck.compare.relabel before you summarise a component."
    return _by_our_rule(posterior.label_switching, evidence, advice)


def _by_our_rule(
    diagnostic: Callable[[Evidence], Iterator[Finding]], evidence: Evidence, advice: str
) -> Iterator[Finding]:
    if evidence.their_draws is None:
        return
    known = (evidence.model, evidence.names, evidence.n, evidence.starts)
    for each in diagnostic(Evidence(*known, sampling=evidence.their_draws.sampling)):
        message = f"In your draws, {each.message[0].lower()}{each.message[1:]}"
        yield replace(each, message=message, advice=advice, cause="draws")


def draws_differ(evidence: Evidence) -> Iterator[Finding]:
    theirs = evidence.their_draws
    if theirs is None or theirs.stuck.any():
        return
    compared, limit = list(_against_ours(theirs, evidence)), thresholds.GRAVE_MISFIT
    if not theirs.misfit > limit or any(each.cause == "far" for each in compared):
        yield from compared
        return
    message = (
        "Your draws do not describe these rows: their log-likelihood is "
        f"{figure(theirs.misfit, 3)} below anything that a posterior's spread explains."
    )
    measured = theirs.misfit, limit, (), Verdict.REJECTED
    yield found(Code.DRAWS_DIFFER, "far", message, _ADVICE["far"], *measured)


def _against_ours(theirs: TheirDraws, evidence: Evidence) -> Iterator[Finding]:
    if theirs.differences is None or not theirs.sampling.rhat_after <= thresholds.COMPARABLE_RHAT:
        return
    seen = theirs.differences
    in_groups = (
        Quantity(f"weight in the group {name!r}", k)
        for k in range(evidence.model.n_components)
        for name in seen.groups
    )
    evidence = replace(evidence, quantities=(*evidence.quantities, *in_groups))
    tests = {
        "moved": (abs(seen.shifts), seen.shifts_allowed),
        "sure": (1 / np.maximum(seen.width_ratios, 1e-9), seen.ratios_allowed),
        "vague": (seen.width_ratios, seen.ratios_allowed),
    }
    reasons = {c: r for c in tests for r in evidence.exceeding(_DIFFERENCES[c], *tests[c])}
    # The graver limits make the same allowance for a fair prior and for chance.
    shift = abs(seen.shifts) - seen.shifts_allowed + thresholds.POSTERIOR_SHIFT
    width = np.maximum(tests["sure"][0], seen.width_ratios) / seen.ratios_allowed
    far = shift.max() > thresholds.GRAVE_SHIFT
    grave = far or width.max() * thresholds.DRAWS_WIDTH > thresholds.GRAVE_WIDTH
    if reasons:
        message = (
            f"Your draws {'; they '.join(each.text for each in reasons.values())}. That is more "
            "than a fair prior and Monte Carlo error explain."
        )
        cause, severity = "far" if far else next(iter(reasons)), Verdict.REJECTED if grave else None
        measured = measures(list(reasons.values()))
        yield found(Code.DRAWS_DIFFER, cause, message, _ADVICE[cause], *measured, severity)
