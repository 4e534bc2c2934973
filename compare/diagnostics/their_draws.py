"""Can a posterior that was made elsewhere be believed?"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from mixcheck.compare import thresholds
from mixcheck.compare.diagnostics import posterior
from mixcheck.compare.evidence.records import Evidence
from mixcheck.compare.findings import Code, Finding, found
from mixcheck.compare.quantities import Quantity
from mixcheck.core.wording import figure, listed


def stuck_chains(evidence: Evidence) -> Iterator[Finding]:
    theirs = evidence.their_draws
    if theirs is None or not theirs.stuck.any():
        return
    chains, worst = np.flatnonzero(theirs.stuck), theirs.shortfalls[theirs.stuck].max()
    which = f"Your chain{'s' * (len(chains) > 1)} {listed(str(c + 1) for c in chains)}"
    if theirs.stuck.all():
        which = "Every chain of yours"
    message = (
        f"{which} stayed around a lower maximum. From there EM ends up to {figure(worst, 3)} below "
        "the best log-likelihood, and the posterior has next to no mass so low."
    )
    yield found(Code.LOCAL_OPTIMUM, "draws", message, worst, thresholds.STUCK_SHORTFALL)


def sampler_unresolved(evidence: Evidence) -> Iterator[Finding]:
    return _by_our_rule(posterior.sampler_unresolved, evidence)


def label_switching(evidence: Evidence) -> Iterator[Finding]:
    """Of the user's draws where there are any, since ours would only be mistaken for them."""
    if evidence.their_draws is None:
        return posterior.label_switching(evidence)
    return _by_our_rule(posterior.label_switching, evidence)


def _by_our_rule(
    diagnostic: Callable[[Evidence], Iterator[Finding]], evidence: Evidence
) -> Iterator[Finding]:
    if evidence.their_draws is None:
        return
    known = (evidence.model, evidence.names, evidence.n, evidence.starts)
    for each in diagnostic(Evidence(*known, sampling=evidence.their_draws.sampling)):
        message = f"In your draws, {each.message[0].lower()}{each.message[1:]}"
        yield replace(each, message=message, cause="draws")


def draws_differ(evidence: Evidence) -> Iterator[Finding]:
    theirs = evidence.their_draws
    if theirs is None or theirs.differences is None or theirs.stuck.any():
        return
    if not theirs.sampling.rhat_after <= thresholds.COMPARABLE_RHAT:
        return
    shifts, most_shift, ratios, most_ratio, groups = theirs.differences
    in_groups = (
        Quantity(f"weight in the group {name!r}", k)
        for k in range(evidence.model.n_components)
        for name in groups
    )
    evidence = replace(evidence, quantities=(*evidence.quantities, *in_groups))
    tests = (
        (
            "put {} {} of our sds from both our posterior and the MLE",
            abs(shifts),
            most_shift,
            "moved",
        ),
        (
            "are too sure of {}, with an interval {} times narrower than ours",
            1 / np.maximum(ratios, 1e-9),
            most_ratio,
            "sure",
        ),
        (
            "are too vague about {}, with an interval {} times as wide as ours",
            ratios,
            most_ratio,
            "vague",
        ),
    )
    failed = [
        (text, values, limits, cause, int((values / limits).argmax()))
        for text, values, limits, cause in tests
        if (values > limits).any()
    ]
    if not failed:
        return
    reasons = (
        text.format(evidence.describe(row), figure(values[row], 2))
        for text, values, _, _, row in failed
    )
    message = (
        f"Your draws {'; they '.join(reasons)}. That is more than a fair prior and Monte Carlo "
        "error explain."
    )
    _, values, limits, cause, row = failed[0]
    apart = np.any([each[1] > each[2] for each in failed], axis=0)
    yield found(Code.DRAWS_DIFFER, cause, message, values[row], limits[row], evidence.owners(apart))
