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
    DEGENERATE = "degenerate"
    NOT_CONVERGED = "not_converged"
    LOCAL_OPTIMUM = "local_optimum"
    DISAGREEMENT = "disagreement"
    TIES = "ties"
    UNSUPPORTED_COMPONENT = "unsupported_component"
    RIVAL_MODES = "rival_modes"
    WEAKLY_IDENTIFIED = "weakly_identified"
    PRIOR_SENSITIVE = "prior_sensitive"
    MISFIT = "misfit"
    SAMPLER_UNRESOLVED = "sampler_unresolved"
    NOT_CHECKED = "not_checked"
    LABEL_SWITCHING = "label_switching"


_VERDICTS = {
    Code.DEGENERATE: Verdict.REJECTED,
    Code.NOT_CONVERGED: Verdict.REJECTED,
    Code.LOCAL_OPTIMUM: Verdict.REJECTED,
    Code.DISAGREEMENT: Verdict.REJECTED,
    Code.TIES: Verdict.CAUTION,
    Code.UNSUPPORTED_COMPONENT: Verdict.CAUTION,
    Code.RIVAL_MODES: Verdict.CAUTION,
    Code.WEAKLY_IDENTIFIED: Verdict.CAUTION,
    Code.PRIOR_SENSITIVE: Verdict.CAUTION,
    Code.MISFIT: Verdict.CAUTION,
    Code.SAMPLER_UNRESOLVED: Verdict.INCONCLUSIVE,
    Code.NOT_CHECKED: Verdict.INCONCLUSIVE,
    Code.LABEL_SWITCHING: Verdict.TRUSTED,
}

MEANINGS = {
    Verdict.REJECTED: "Do not use this fit as it stands.",
    Verdict.CAUTION: "The fit is a maximum of the likelihood, but do not take it at face value.",
    Verdict.INCONCLUSIVE: "No fault was found, but the check could not be completed.",
    Verdict.TRUSTED: "EM and the posterior agree, and every check passed.",
}


@dataclass(frozen=True)
class Finding:
    """Something that a diagnostic saw, with its evidence and what to do about it.

    `components` index the arrays of `result.mle`, from 0. Text counts components from 1.
    """

    code: Code
    message: str
    advice: str
    components: tuple[int, ...] = ()

    @property
    def verdict(self) -> Verdict:
        """The best verdict that this finding allows."""
        return _VERDICTS[self.code]


def verdict_of(findings: Iterable[Finding]) -> Verdict:
    allowed = {finding.verdict for finding in findings}
    return next((verdict for verdict in Verdict if verdict in allowed), Verdict.TRUSTED)


def not_checked(what: str, why: str, advice: str) -> Finding:
    return Finding(Code.NOT_CHECKED, f"{what} could not be checked: {why}.", advice)


def indices(components: Iterable[int | None]) -> tuple[int, ...]:
    """Sorted, distinct, plain ints. None stands for a parameter that all components share."""
    return tuple(sorted({int(index) for index in components if index is not None}))


def figure(value: float, digits: int) -> str:
    """'1,200' where a plain format with two digits would give '1.2e+03'."""
    return f"{float(f'{value:.{digits}g}'):,.9g}"


def listed(words: Iterable[str]) -> str:
    """'a, b and c'."""
    *most, last = words
    return f"{', '.join(most)} and {last}" if most else last


def name_components(components: Iterable[int]) -> str:
    """'component 2', 'components 2 and 3'."""
    numbers = [str(index + 1) for index in components]
    return (
        f"component{'s' if len(numbers) != 1 else ''} {listed(numbers)}" if numbers else "the fit"
    )
