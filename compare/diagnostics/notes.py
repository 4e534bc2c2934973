"""Remarks that are worth reading, but do not bear on the verdict."""

from collections.abc import Iterator

import numpy as np

from mixcheck.compare.evidence.records import Audit, Evidence
from mixcheck.core.wording import counted, listed, name_components


def notes_on(evidence: Evidence) -> Iterator[str]:
    audit, unseen = evidence.audit, evidence.unseen
    if audit is not None:
        yield from _on_the_estimate(audit, evidence)
    theirs = evidence.their_draws
    if theirs is not None and theirs.reading:
        yield theirs.reading
    if theirs is not None and not theirs.sampling.switched:
        yield from _numbering("your draws'", theirs.order)
    if unseen is not None and (unseen.shares > 0.5).any():
        mostly = np.flatnonzero(unseen.shares > 0.5)
        limits = [
            f"{side} {end:.4g}"
            for side, end in (("below", unseen.low), ("above", unseen.high))
            if np.isfinite(end)
        ]
        yield (
            f"Most of {name_components(mostly)} "
            f"({listed(f'{unseen.shares[k]:.0%}' for k in mostly)}) lies {' or '.join(limits)}, "
            "beyond what was observed. Its shape there, and so the weights, are extrapolated."
        )
    if evidence.shares is not None and evidence.shares.is_sorted:
        yield (
            f"The rows are taken as a sorted file, since {evidence.shares.order_untested}. If they "
            "are in time order, pass ordered=True (--ordered)."
        )
    prior = evidence.prior
    if prior is not None and prior.to_map is None and not prior.map_failed:
        yield "There is no MAP: a weight concentration under 1 makes the density unbounded."


def _on_the_estimate(audit: Audit, evidence: Evidence) -> Iterator[str]:
    if audit.n_switched_off:
        yield (
            f"The estimate's prior switched off {counted(audit.n_switched_off, 'component')}, with "
            f"under one row; it is judged by the other {len(audit.order)}."
        )
    yield from _numbering("the estimate's", audit.order)
    if audit.is_rounded_maximum and audit.gain > 1e-6 and not audit.identical:
        yield f"The estimate is a maximum, rounded; that costs {audit.gain:z.2f} in log-likelihood."
    elif audit.is_close and round(audit.gain, 2) > 0:
        yield (
            f"The estimate stopped {audit.gain:.2f} short in log-likelihood, which moves no "
            f"parameter by more than {audit.moves.max():.2f} standard errors."
        )
    if audit.own_type:
        yield (
            f"The pipeline's covariances are {audit.own_type} only in its own units. The estimate "
            "is judged as a maximum of that model; the fit shown has "
            f"{evidence.model.covariance_type} covariances, which hold it in yours."
        )


def _numbering(whose: str, order: tuple[int, ...]) -> Iterator[str]:
    if order != tuple(range(len(order))):
        theirs, ours = (listed(str(k + 1) for k in each) for each in (order, range(len(order))))
        yield f"Counting from 1, {whose} components {theirs} are numbered {ours} here."
