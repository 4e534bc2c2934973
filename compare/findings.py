"""Findings, and the verdict that follows from them alone."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum


class Verdict(StrEnum):
    """From the worst to the best: the first that has a finding wins."""

    REJECTED = "rejected"
    CAUTION = "caution"
    INCONCLUSIVE = "inconclusive"
    TRUSTED = "trusted"


class Code(StrEnum):
    """In the order in which findings of one verdict are shown."""

    DEGENERATE = "degenerate"
    NOT_CONVERGED = "not_converged"
    LOCAL_OPTIMUM = "local_optimum"
    DISAGREEMENT = "disagreement"
    DRAWS_DIFFER = "draws_differ"
    TIES = "ties"
    ROUNDING = "rounding"
    UNSUPPORTED_COMPONENT = "unsupported_component"
    MISFIT = "misfit"
    RIVAL_MODES = "rival_modes"
    DEPENDENT_ROWS = "dependent_rows"
    FAMILY_SENSITIVE = "family_sensitive"
    WEAKLY_IDENTIFIED = "weakly_identified"
    PRIOR_SENSITIVE = "prior_sensitive"
    SEARCH_UNFINISHED = "search_unfinished"
    SAMPLER_UNRESOLVED = "sampler_unresolved"
    NOT_CHECKED = "not_checked"
    LABEL_SWITCHING = "label_switching"

    @property
    def verdict(self) -> Verdict:
        """The best verdict that a finding with this code allows, unless it has a `severity`."""
        return _VERDICTS.get(self, Verdict.CAUTION)


_VERDICTS = {
    **dict.fromkeys(
        (Code.DEGENERATE, Code.NOT_CONVERGED, Code.LOCAL_OPTIMUM, Code.DISAGREEMENT),
        Verdict.REJECTED,
    ),
    **dict.fromkeys(
        (Code.SEARCH_UNFINISHED, Code.SAMPLER_UNRESOLVED, Code.NOT_CHECKED), Verdict.INCONCLUSIVE
    ),
    Code.LABEL_SWITCHING: Verdict.TRUSTED,
}


@dataclass(frozen=True)
class Finding:
    """Something that a diagnostic saw, with its evidence and what to do about it.

    `components` index the arrays of `result.mle`, from 0. Text counts components from 1.
    """

    code: Code
    message: str
    advice: str = ""
    components: tuple[int, ...] = ()
    value: float | None = None  # what was measured
    limit: float | None = None  # and the threshold that it crossed
    cause: str = ""  # which of the code's rules fired
    explains: tuple[Code, ...] = ()  # findings with the same cause, which this one stands for
    severity: Verdict | None = None  # where the harm to a fit made elsewhere overrules the code's

    @property
    def verdict(self) -> Verdict:
        return self.severity or self.code.verdict


def found(
    code: Code,
    cause: str,
    message: str,
    value: float | None = None,
    limit: float | None = None,
    components: Iterable[int | None] = (),
    severity: Verdict | None = None,
) -> Finding:
    """A diagnostic's finding. Its advice is added once all findings are known."""
    value, limit = (None if each is None else float(each) for each in (value, limit))
    return Finding(code, message, "", indices(components), value, limit, cause, severity=severity)


def verdict_of(findings: Iterable[Finding]) -> Verdict:
    allowed = {finding.verdict for finding in findings}
    return next((verdict for verdict in Verdict if verdict in allowed), Verdict.TRUSTED)


def indices(components: Iterable[int | None]) -> tuple[int, ...]:
    """Sorted, distinct, plain ints. None stands for a parameter that all components share."""
    return tuple(sorted({int(index) for index in components if index is not None}))
