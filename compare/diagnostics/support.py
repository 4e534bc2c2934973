"""Do the data call for this many components, and tell them apart?"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from mixcheck.compare import thresholds
from mixcheck.compare.evidence.records import Evidence, Identification, Rival
from mixcheck.compare.findings import Code, Finding, found, indices
from mixcheck.core.wording import figure, name_components


class _Reason(NamedTuple):
    text: str
    components: Iterable[int | None]
    value: float | None = None
    limit: float | None = None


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
    spare, same = (
        evidence.spare_first[: k - best.model.n_components],
        best.model.family == evidence.model.family,
    )
    message = (
        f"The data do not support {k} components: BIC is lower by {best.bic_gain:.1f} with "
        f"{best.model.n_components}{'' if same else f' of the {best.model.family.name} family'}. "
        f"The fit would miss {name_components(indices(spare))} least."
    )
    yield found(
        Code.UNSUPPORTED_COMPONENT,
        "smaller" if same else "family",
        message,
        best.bic_gain,
        0,
        spare,
    )


def weakly_identified(evidence: Evidence) -> Iterator[Finding]:
    seen = evidence.identification
    if seen is None:
        return
    if not seen.defined:
        yield found(
            Code.NOT_CHECKED,
            "errors",
            "Identifiability could not be checked: a standard error is undefined.",
        )
        return
    reasons = list(_reasons(evidence, seen))
    if reasons:
        components = indices(index for each in reasons for index in each.components)
        message = (
            f"The data do not pin down {name_components(components)}: "
            f"{'; '.join(each.text for each in reasons)}."
            f"{f' {seen.weakest.text}' if seen.weakest.components else ''}"
        )
        yield found(
            Code.WEAKLY_IDENTIFIED, "", message, reasons[0].value, reasons[0].limit, components
        )


def _reasons(evidence: Evidence, seen: Identification) -> Iterator[_Reason]:
    times, ends, sampling = seen.times_known_labels, seen.weight_ends, evidence.sampling
    wide = (np.ptp(ends, axis=1) > thresholds.WIDE_WEIGHT) & (times > thresholds.TIMES_KNOWN_LABELS)
    if wide.any():
        worst = int((times * wide).argmax())
        text = (
            f"component {worst + 1}'s weight could be anywhere from {ends[worst, 0]:.2f} to "
            f"{ends[worst, 1]:.2f}, {times[worst]:.0f} times as wide as with known labels"
        )
        yield _Reason(text, np.flatnonzero(wide), times[worst], thresholds.TIMES_KNOWN_LABELS)
    if seen.singular:
        yield _Reason("the likelihood is flat in one direction", seen.weakest.components)
    if seen.shifts is not None and seen.shifts.max() > thresholds.POSTERIOR_SHIFT:
        text = (
            f"the MLE of {evidence.describe(int(seen.shifts.argmax()))} lies "
            f"{seen.shifts.max():.1f} posterior sds further from its posterior mean than known "
            "labels would put it"
        )
        shifted = evidence.owners(seen.shifts > thresholds.POSTERIOR_SHIFT)
        yield _Reason(text, shifted, seen.shifts.max(), thresholds.POSTERIOR_SHIFT)
    if (
        seen.sd_ratios is not None
        and (unlike := np.fmax(seen.sd_ratios, 1 / seen.sd_ratios)).max() > thresholds.SD_RATIO
    ):
        worst = int(unlike.argmax())
        text = (
            f"the posterior sd of {evidence.describe(worst)} is "
            f"{figure(seen.sd_ratios[worst], 2)} times its standard error"
        )
        yield _Reason(
            text, evidence.owners(unlike > thresholds.SD_RATIO), unlike[worst], thresholds.SD_RATIO
        )
    if (
        sampling
        and sampling.resolved
        and sampling.switched_within_chains > thresholds.SWITCHING_SHARE
    ):
        share = sampling.switched_within_chains
        yield _Reason(
            f"labels swap in {share:.0%} of draws",
            sampling.switched,
            share,
            thresholds.SWITCHING_SHARE,
        )
