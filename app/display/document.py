"""A result as one document, which the terminal, a notebook and the report each lay out."""

from collections.abc import Iterator
from dataclasses import replace

from mixcheck.compare.findings import Finding, Verdict
from mixcheck.core.wording import counted, listed
from mixcheck.display import answer, evidence, fits, recipes, shares
from mixcheck.display.grids import Section, Text, untitled
from mixcheck.result import Result

_MOST_ROWS, _MOST_GROUPS, _MOST_ADVISED = 12, 4, 2  # in a brief one
_HARMLESS = "Harmless. Our sampler swapped labels, and that is undone."


def heading(result: Result) -> str:
    return fits.model_line(result.model, result.names, result.n)


def in_words(result: Result, everything: bool = False) -> list[Section]:
    """The document where there are no pictures: on about a screen, or with `everything`."""
    more = "--all" if result.command else "print(result.explain())"
    closing = Text(f"For the parameters and all the evidence, use {more}.", "note")
    return [
        untitled(Text(heading(result), "strong")),
        *front(result, brief=not everything),
        *(back(result) if everything else [untitled(closing)]),
    ]


def front(result: Result, brief: bool = False) -> list[Section]:
    """The answer and the findings; if `brief`, on about a screen."""
    sections = [_answer(result, brief), _verdict(result)]
    if result.findings:
        findings = [
            _as_shown(result, finding, advise=not brief or rank < _MOST_ADVISED)
            for rank, finding in enumerate(result.findings)
        ]
        sections.append(Section("findings", "What was found", findings))
    if result.groups and shares.has_shares(result):
        grid = shares.group_grid(result, _MOST_GROUPS if brief else None)
        shown = grid.head(_MOST_ROWS if brief else None)
        sections.append(Section("groups", "Shares by group", [shown]))
    return sections


def back(result: Result) -> list[Section]:
    """The evidence."""
    sections = (
        evidence.estimate,
        evidence.their_draws,
        evidence.checks,
        evidence.shapes,
        evidence.methods,
        evidence.goodness,
        evidence.parameter_intervals,
        evidence.parameters,
        evidence.modes,
        evidence.switching,
        evidence.identifiability,
        evidence.record,
    )
    return [section for each in sections if (section := each(result))]


def _answer(result: Result, brief: bool) -> Section:
    only = None
    if result.n_components == 1 and result.mle is not None:
        own = [row for row in result.parameters if row.quantity.role != "point mass"]
        only = evidence.interval_grid(result, own)._replace(title="The component")
    grid = shares.share_grid(result) if shares.has_shares(result) else None
    notes = [answer.observed(result), *result.notes]
    if result.n_skipped:
        notes.append(f"{counted(result.n_skipped, 'row')} with an empty cell skipped.")
    most = _MOST_ROWS if brief else None
    blocks = [
        Text(" ".join(answer.sentences(result)), "lead"),
        grid and grid.head(most),
        Text(answer.basis(result), "note") if grid else None,
        only and only.head(most),
        *(Text(note, "note") for note in notes if note),
    ]
    return Section("answer", "", blocks)


def _verdict(result: Result) -> Section:
    concerns = dict.fromkeys(f.code for f in result.findings if f.verdict is not Verdict.TRUSTED)
    call = recipes.next_call(result)
    blocks = [
        Text(answer.meaning(result)),
        *(Text(f"{code.meaning} ({code})", "concern") for code in concerns),
        *_checks(result, with_passed=not concerns),
        Text(result.step.text, "step"),
        Text(call, "code") if call else None,
    ]
    return Section("verdict", f"Verdict: {result.verdict}", blocks, result.verdict)


def _checks(result: Result, with_passed: bool) -> Iterator[Text]:
    for each in answer.main_checks(result) if result.mle else ():
        if each.status == "passed" and with_passed:
            yield Text(each.detail, "passed")
        elif each.status == "failed" or (each.status == "not_run" and with_passed):
            yield Text(
                f"Not run: {each.name}. " * (each.status == "not_run") + each.detail, "unsure"
            )


def _as_shown(result: Result, finding: Finding, advise: bool) -> Finding:
    """Label switching in our own draws is an aside. In the user's, it has consequences."""
    if finding.verdict is Verdict.TRUSTED and finding.cause != "draws":
        return replace(finding, message=_HARMLESS, advice="")
    explains = f" This also explains {listed(finding.explains)}." if finding.explains else ""
    advice = finding.advice if advise and finding.advice != result.step.text else ""
    return replace(finding, message=finding.message + explains, advice=advice)
