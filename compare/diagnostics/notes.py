"""Remarks that are worth reading, but do not bear on the verdict."""

from collections.abc import Iterator

import numpy as np

from mixcheck.compare.evidence.records import Evidence
from mixcheck.core.wording import listed, name_components


def notes_on(evidence: Evidence) -> Iterator[str]:
    audit, unseen = evidence.audit, evidence.unseen
    if audit is not None and audit.order != tuple(range(len(audit.order))):
        theirs, ours = (
            listed(str(k + 1) for k in each) for each in (audit.order, sorted(audit.order))
        )
        yield f"Counting from 1, the estimate's components {theirs} are numbered {ours} here."
    if audit is not None and audit.is_rounded_maximum:
        yield f"The estimate is a maximum, rounded; that costs {audit.gain:z.2f} in log-likelihood."
    if unseen is not None and (unseen.shares > 0.5).any():
        mostly = np.flatnonzero(unseen.shares > 0.5)
        limits = [
            f"{side} {end:.4g}"
            for side, end in (("below", unseen.low), ("above", unseen.high))
            if np.isfinite(end)
        ]
        yield (
            f"Most of {name_components(mostly)} ({listed(f'{unseen.shares[k]:.0%}' for k in mostly)}) lies "
            f"{' or '.join(limits)}, beyond what was observed. Its shape there, and so the weights, are extrapolated."
        )
    if evidence.shares is not None and evidence.shares.is_sorted:
        yield "The rows seem sorted, so their order says nothing about dependence."
    if (
        evidence.prior is not None
        and evidence.prior.to_map is None
        and not evidence.prior.map_failed
    ):
        yield "There is no MAP: a weight concentration under 1 makes the density unbounded."
