"""A check: the answer first, then the findings, and on request the evidence."""

from collections.abc import Iterator

from rich.console import Group
from rich.table import Table
from rich.text import Text

from mixcheck.compare.findings import Finding, Verdict
from mixcheck.compare.result import Result
from mixcheck.core.wording import listed
from mixcheck.display import answer, evidence, fits, recipes, shares
from mixcheck.terminal.layout import bulleted, lines, paragraphs, table, text

_MOST_ROWS, _MOST_GROUPS, _MOST_ADVISED = 12, 4, 2  # unless everything is asked for
_COLOURS = {
    Verdict.TRUSTED: "green",
    Verdict.CAUTION: "yellow",
    Verdict.REJECTED: "red",
    Verdict.INCONCLUSIVE: "magenta",
}


def show_check(result: Result, everything: bool = False) -> Group:
    """The answer and the findings on about a screen; with `everything`, the evidence too."""
    heading = fits.model_line(result.request.model, result.names, result.n, result.n_skipped)
    more = "--all" if result.provenance.command else "print(result.explain())"
    closing = [text(f"For the parameters and all the evidence, use {more}.", "dim")]
    return paragraphs(
        [
            Group(text(heading, "bold"), *(text(note, "dim") for note in answer.notes(result))),
            text(" ".join(answer.sentences(result))),
            *_shares(result, everything),
            _verdict(result, everything),
            _next_step(result),
            _findings(result, everything),
            *(_evidence(result) if everything else closing),
        ]
    )


def _shares(result: Result, everything: bool) -> Iterator[Group | None]:
    most_rows = None if everything else _MOST_ROWS
    if answer.has_shares(result):
        notes = list(filter(None, [answer.basis(result)]))
        grid = shares.share_grid(result)
        yield table(grid._replace(title="", notes=[*grid.notes, *notes]), most_rows)
        yield table(shares.group_grid(result, None if everything else _MOST_GROUPS), most_rows)
    if not everything:
        yield table(fits.only_component(result.request.model, result.names, result.mle), most_rows)


def _verdict(result: Result, everything: bool) -> Text:
    trusted = result.verdict is Verdict.TRUSTED
    passed = answer.passed_checks(result)
    listing = f"{'' if trusted else ' These checks passed:'} {'; '.join(passed)}."
    meaning = answer.meaning(result)
    return Text.assemble(
        (f"Verdict: {result.verdict}.", f"bold {_COLOURS[result.verdict]}"),
        f" {meaning.removesuffix('.')}:" if trusted and passed else f" {meaning}",
        (listing if passed and (trusted or everything) else "", "dim"),
    )


def _next_step(result: Result) -> Group:
    step = Text.assemble(("Next step: ", "bold"), text(result.step.text))
    call = recipes.next_call(result)
    return Group(step, *(text(f"  {line}", "cyan") for line in (call or "").splitlines()))


def _findings(result: Result, everything: bool) -> Table | None:
    shown = [
        _finding(each, each.advice != result.step.text and (everything or rank < _MOST_ADVISED))
        if everything or not answer.is_aside(each)
        else text(f"{each.code}: {answer.HARMLESS}", "dim")
        for rank, each in enumerate(result.findings)
    ]
    return bulleted(shown) if shown else None


def _finding(finding: Finding, advise: bool) -> Text:
    harmless = answer.is_aside(finding)
    explains = f" This also explains {listed(finding.explains)}." if finding.explains else ""
    return Text.assemble(
        (f"{finding.code}: ", "" if harmless else f"bold {_COLOURS[finding.verdict]}"),
        text(finding.message + explains),
        text(f" -> {finding.advice}" if advise and finding.advice else "", "italic"),
        style="dim" if harmless else "",
    )


def _evidence(result: Result) -> Iterator[Group | None]:
    for grid in (
        evidence.estimate,
        evidence.their_draws,
        evidence.comparison,
        evidence.methods,
        evidence.shapes,
        evidence.modes,
        evidence.identifiability,
    ):
        yield table(grid(result))
    yield lines(
        [
            evidence.goodness_line(result),
            evidence.sampling_line(result),
            evidence.switching_line(result),
            f"Seed {result.request.seed}.",
        ]
    )
