"""Can a posterior that was made elsewhere be believed?"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mixcheck.compare import thresholds
from mixcheck.compare.diagnostics import posterior
from mixcheck.compare.evidence.records import Evidence
from mixcheck.compare.findings import Code, Finding, found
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


def their_sampling(evidence: Evidence) -> Iterator[Finding]:
    """Their convergence and label switching, by the rules for our own."""
    if evidence.their_draws is None:
        return
    alone = Evidence(
        evidence.model,
        evidence.names,
        evidence.n,
        evidence.starts,
        sampling=evidence.their_draws.sampling,
    )
    for each in (*posterior.sampler_unresolved(alone), *posterior.label_switching(alone)):
        message = f"In your draws, {each.message[0].lower()}{each.message[1:]}"
        yield replace(each, message=message, cause="draws")


def draws_differ(evidence: Evidence) -> Iterator[Finding]:
    theirs = evidence.their_draws
    if theirs is None or theirs.differences is None or theirs.stuck.any():
        return
    if not theirs.sampling.rhat_after <= thresholds.COMPARABLE_RHAT:
        return
    shifts, most_shift, ratios, most_ratio = theirs.differences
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
