"""Do the data call for this many components, and tell them apart?"""

from collections.abc import Iterator

import numpy as np

from mixcheck.compare.evidence.records import Evidence, Identification, Rival
from mixcheck.compare.findings import (
    BARELY_DETERMINED,
    Code,
    Finding,
    Reason,
    found,
    indices,
    measures,
)
from mixcheck.core import thresholds
from mixcheck.core.wording import figure, name_components


def best_smaller(evidence: Evidence) -> Rival | None:
    """A mixture of fewer components that BIC prefers: of this family if there is one."""
    model = evidence.model
    smaller = [
        r for r in evidence.rivals if r.model.n_components < model.n_components and r.bic_gain > 0
    ]
    return max(
        smaller, key=lambda each: (each.model.family == model.family, each.bic_gain), default=None
    )


def unsupported_component(evidence: Evidence) -> Iterator[Finding]:
    best, k = best_smaller(evidence), evidence.model.n_components
    if best is None:
        return
    spare = evidence.spare_first[: k - best.model.n_components]
    cause, which = "smaller", ""
    if best.model.family != evidence.model.family:
        cause, which = "family", f" of the {best.model.family.name} family"
    message = (
        f"The data do not support {k} components: BIC is lower by {best.bic_gain:.1f} with "
        f"{best.model.n_components}{which}. "
        f"The fit would miss {name_components(indices(spare))} least."
    )
    advice = (
        "Do not read the single weights as sizes of groups, unless you know from elsewhere that "
        "there are this many."
    )
    yield found(Code.UNSUPPORTED_COMPONENT, cause, message, advice, best.bic_gain, 0, spare)


def weakly_identified(evidence: Evidence) -> Iterator[Finding]:
    seen = evidence.identification
    if seen is None:
        return
    if not seen.defined:
        message = "Identifiability could not be checked: a standard error is undefined."
        yield found(Code.NOT_CHECKED, "errors", message, BARELY_DETERMINED)
    elif reasons := list(_reasons(evidence, seen)):
        measured, texts = measures(reasons), "; ".join(each.text for each in reasons)
        message = f"The data do not pin down {name_components(measured[2])}: {texts}."
        if seen.weakest.components:
            message += f" {seen.weakest.text}"
        advice = "Report the default intervals, not the MLE and its standard errors."
        if evidence.model.n_components > 1:
            advice += " Read overlapping components as one group."
        yield found(Code.WEAKLY_IDENTIFIED, "", message, advice, *measured)


def _reasons(evidence: Evidence, seen: Identification) -> Iterator[Reason]:
    times, ends, sampling = seen.times_known_labels, seen.weight_ends, evidence.sampling
    wide = (np.ptp(ends, axis=1) > thresholds.WIDE_WEIGHT) & (times > thresholds.TIMES_KNOWN_LABELS)
    if wide.any():
        worst = int((times * wide).argmax())
        text = (
            f"component {worst + 1}'s weight could be anywhere from {ends[worst, 0]:.2f} to "
            f"{ends[worst, 1]:.2f}, {times[worst]:.0f} times as wide as with known labels"
        )
        yield Reason(text, np.flatnonzero(wide), times[worst], thresholds.TIMES_KNOWN_LABELS)
    if seen.singular:
        yield Reason("the likelihood is flat in one direction", seen.weakest.components)
    text = (
        "the MLE of {} lies {:.1f} posterior sds further from its posterior mean than known "
        "labels would put it"
    )
    yield from evidence.exceeding(text, seen.shifts, thresholds.POSTERIOR_SHIFT)
    ratios, limit = seen.sd_ratios, thresholds.SD_RATIO
    if ratios is not None and (unlike := np.fmax(ratios, 1 / ratios)).max() > limit:
        worst = int(unlike.argmax())
        text = (
            f"the posterior sd of {evidence.describe(worst)} is "
            f"{figure(ratios[worst], 2)} times its standard error"
        )
        yield Reason(text, evidence.owners(unlike > limit), unlike[worst], limit)
    if sampling is not None and sampling.resolved:
        share, limit = sampling.switched_within_chains, thresholds.SWITCHING_SHARE
        if share > limit:
            yield Reason(f"labels swap in {share:.0%} of draws", sampling.switched, share, limit)
