"""Findings, and the verdict that follows from them alone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple


class Verdict(StrEnum):
    """From the worst to the best: the first that has a finding wins."""

    REJECTED = "rejected"
    CAUTION = "caution"
    INCONCLUSIVE = "inconclusive"
    TRUSTED = "trusted"


class Code(StrEnum):
    """In the order in which findings of one verdict are shown."""

    verdict: Verdict  # the best that a finding with this code allows, unless it has a `severity`
    meaning: str  # in a client's words

    def __new__(cls, name: str, verdict: Any = None, meaning: str = "") -> "Code":
        code = str.__new__(cls, name)
        code._value_, code.verdict, code.meaning = name, Verdict(verdict), meaning
        return code

    DEGENERATE = "degenerate", "rejected", "A component has collapsed, or holds no rows."
    NOT_CONVERGED = "not_converged", "rejected", "The fit has not reached a maximum."
    LOCAL_OPTIMUM = "local_optimum", "rejected", "A better fit exists."
    DISAGREEMENT = "disagreement", "rejected", "The two independent calculations disagree."
    DRAWS_DIFFER = "draws_differ", "caution", "Your draws differ from our posterior."
    TIES = "ties", "caution", "Rows are heaped on single values."
    ROUNDING = "rounding", "caution", "Rounding matters, and the fit does not allow for it."
    UNSUPPORTED_COMPONENT = "unsupported_component", "caution", "The data show fewer components."
    MISFIT = "misfit", "caution", "The model misses something in the data."
    RIVAL_MODES = "rival_modes", "caution", "The data can be read in more than one way."
    DEPENDENT_ROWS = "dependent_rows", "caution", "The rows are not independent."
    FAMILY_SENSITIVE = "family_sensitive", "caution", "A share depends on the components' shape."
    WEAKLY_IDENTIFIED = "weakly_identified", "caution", "The data do not pin down every component."
    PRIOR_SENSITIVE = "prior_sensitive", "caution", "The prior affects the answer."
    SEARCH_UNFINISHED = "search_unfinished", "inconclusive", "A better fit may yet exist."
    SAMPLER_UNRESOLVED = "sampler_unresolved", "inconclusive", "Sampling did not settle."
    NOT_CHECKED = "not_checked", "inconclusive", "One of the checks could not be run."
    LABEL_SWITCHING = "label_switching", "trusted", "Labels were swapped, and that is undone."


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
    advice: str,
    value: float | None = None,
    limit: float | None = None,
    components: Iterable[int | None] = (),
    severity: Verdict | None = None,
) -> Finding:
    """A diagnostic's finding, with plain numbers."""
    value, limit = (None if each is None else float(each) for each in (value, limit))
    return Finding(
        code, message, advice, indices(components), value, limit, cause, severity=severity
    )


class Reason(NamedTuple):
    """One of the tests behind a finding, which has failed."""

    text: str
    components: Iterable[int | None]
    value: float | None = None
    limit: float | None = None


def measures(reasons: Sequence[Reason]) -> tuple[float | None, float | None, tuple[int, ...]]:
    """For `found`: the first one's value and limit, and the components of all."""
    return *reasons[0][2:], indices(index for each in reasons for index in each.components)


def verdict_of(findings: Iterable[Finding]) -> Verdict:
    allowed = {finding.verdict for finding in findings}
    return next((verdict for verdict in Verdict if verdict in allowed), Verdict.TRUSTED)


def indices(components: Iterable[int | None]) -> tuple[int, ...]:
    """Sorted, distinct, plain ints. None stands for a parameter that all components share."""
    return tuple(sorted({int(index) for index in components if index is not None}))


# Advice that several diagnostics give.
ALLOWED_FOR = "The default intervals allow for this."
BARELY_DETERMINED = "This mostly comes of components that the data barely determine."
