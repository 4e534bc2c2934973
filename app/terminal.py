"""Results laid out for a terminal. All text goes through `text`, so none of it is markup."""

import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from rich.box import Box
from rich.console import Console, Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from mixcheck.compare.findings import Finding, Verdict
from mixcheck.compare.result import Result
from mixcheck.compare.thresholds import MAX_RHAT
from mixcheck.core.wording import listed
from mixcheck.display import answer, evidence, fits, recipes, shares
from mixcheck.display.grids import INDENT, Grid, frame_grid
from mixcheck.printable import printable

if TYPE_CHECKING:
    from mixcheck.compare.fit import Fit
    from mixcheck.compare.relabelling.relabel import Relabelling
    from mixcheck.compare.selection.candidates import Selection
    from mixcheck.compare.selection.prune import Pruned

WIDTH = 80
_MOST_ROWS, _MOST_GROUPS, _MOST_ADVISED = 12, 4, 2  # unless everything is asked for
_RULED_HEAD = Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)
_COLOURS = {
    Verdict.TRUSTED: "green",
    Verdict.CAUTION: "yellow",
    Verdict.REJECTED: "red",
    Verdict.INCONCLUSIVE: "magenta",
}


def text(words: str, style: str = "") -> Text:
    return Text(printable(words), style)


def paragraphs(parts: Iterable[RenderableType | None]) -> Group:
    """The parts that exist, with a blank line between them."""
    spaced = [piece for part in parts if part is not None for piece in (Text(), part)]
    return Group(*spaced[1:])


def lines(words: Sequence[str | None], style: str = "") -> Group | None:
    present = [text(line, style) for line in words if line]
    return Group(*present) if present else None


def table(grid: Grid | None, most_rows: int | None = None) -> Group | None:
    if grid is None or not grid.rows:
        return None
    grid = grid.head(most_rows)
    # Columns stand two spaces apart, or one if that saves wrapping.
    widths = [max(map(len, column)) for column in zip(grid.headers, *grid.rows, strict=True)]
    gap = int(sum(widths) + 2 * (len(widths) - 1) <= WIDTH)
    laid = Table(box=_RULED_HEAD, show_edge=False, padding=(0, gap, 0, 0), pad_edge=False)
    for index, header in enumerate(grid.headers):
        laid.add_column(
            text(header), justify="left" if index < grid.n_labels else "right", overflow="fold"
        )
    for row in grid.rows:
        laid.add_row(*map(text, row), style="dim" if row[0].startswith(INDENT) else None)
    title = [text(grid.title, "bold")] if grid.title else []
    return Group(*title, laid, *(text(note, "dim") for note in grid.notes))


def show_table(title: str, frame: pd.DataFrame) -> Group:
    """Any small table, such as quantiles or cut points, with components counted from 1."""
    return table(frame_grid(title, frame)) or Group(text(title, "bold"), text("There are none."))


def show_check(result: Result, everything: bool = False) -> Group:
    """The answer and the findings on about a screen; with `everything`, the evidence too."""
    heading = fits.model_line(result.request.model, result.names, result.n, result.n_skipped)
    more = "--everything" if result.provenance.command else "print(result.explain())"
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
    if result.mle is not None and result.n_components == 1 and not everything:
        only = fits.components(result.request.model, result.names, result.mle)
        yield table(only._replace(title="", notes=()), most_rows)


def _verdict(result: Result, everything: bool) -> Text:
    trusted, passed = result.verdict is Verdict.TRUSTED, answer.passed_checks(result)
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
    return Group(step, text(f"  {call}", "cyan")) if call else Group(step)


def _findings(result: Result, everything: bool) -> Table | None:
    shown = [
        _finding(each, each.advice != result.step.text and (everything or rank < _MOST_ADVISED))
        if everything or each.verdict is not Verdict.TRUSTED
        else text(f"{each.code}: {answer.HARMLESS}", "dim")
        for rank, each in enumerate(result.findings)
    ]
    return _bulleted(shown) if shown else None


def _finding(finding: Finding, advise: bool) -> Text:
    harmless = finding.verdict is Verdict.TRUSTED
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


def _bulleted(items: Iterable[Text]) -> Table:
    laid = Table.grid(Column(no_wrap=True), Column(overflow="fold"), padding=(0, 1, 0, 0))
    for item in items:
        laid.add_row("*", item)
    return laid


def show_fit(fit: "Fit", n_skipped: int = 0) -> Group:
    starts = fit.starts
    collapsed = f", and {starts.collapsed} collapsed" if starts.collapsed else ""
    closing = [
        f"Log-likelihood {fit.mle.log_likelihood:.3f}; BIC {fit.bic:.1f}.",
        f"{starts.at_mle} of {starts.total} starts reached this maximum{collapsed}.",
        "To learn whether it can be trusted, run mixcheck check with the same options.",
    ]
    return paragraphs(
        [
            lines([fits.model_line(fit.model, fit.names, fit.n, n_skipped), *fit.notes]),
            table(fits.components(fit.model, fit.names, fit.mle)),
            table(fits.group_weights(fit.groups, fit.mle)),
            lines(closing),
        ]
    )


def show_selection(chosen: "Selection", n_skipped: int = 0) -> Group:
    heading = f"Mixtures fitted to {fits.rows_line(chosen.names, chosen.n, n_skipped)}"
    return paragraphs(
        [text(heading), table(fits.candidates(chosen.table)), text(chosen.message, "bold")]
    )


def show_pruned(pruned: "Pruned", n_skipped: int = 0) -> Group:
    model, names = pruned.model, pruned.names
    closing = f"{pruned.n_occupied} of {pruned.max_components} components stayed occupied."
    if pruned.n_occupied == pruned.max_components:
        closing += " None was pruned, so start from more."
    return paragraphs(
        [
            text(fits.model_line(model, names, pruned.n, n_skipped)),
            table(fits.components(model, names, pruned.parameters)),
            text(closing, "bold"),
        ]
    )


def show_relabelling(fixed: "Relabelling", output: Path | None = None, n_skipped: int = 0) -> Group:
    switching = fixed.switching
    rows = [
        [str(k + 1), f"{switched:.1%}", f"{sure:.1%}"]
        for k, (switched, sure) in enumerate(
            zip(switching.by_component, fixed.certainty, strict=True)
        )
    ]
    heading = [
        f"R-hat went from {fixed.rhat_before:.3f} to {fixed.rhat_after:.3f}.",
        f"Labels {'differed' if switching.between_chains else 'agreed'} between chains, and "
        f"switched within them in {switching.within_chains:.1%} of draws.",
        f"R-hat is still above {MAX_RHAT}: the chains are too short, or sit in different modes."
        if fixed.rhat_after > MAX_RHAT
        else None,
        f"Rows of the data with an empty cell, skipped: {n_skipped:,}." if n_skipped else None,
    ]
    where = "Add --output PATH to keep the result." if output is None else f"Written to {output}."
    recoded = f" Recoded: {', '.join(fixed.recoded)}." if fixed.recoded else ""
    closing = f"Permuted: {', '.join(fixed.permuted)}.{recoded} {where}"
    return paragraphs(
        [
            lines(heading),
            table(Grid("Components", ["", "switched", "label sure"], rows)),
            text(closing),
        ]
    )


def as_text(shown: RenderableType) -> str:
    buffer = io.StringIO()
    Console(file=buffer, width=WIDTH, force_jupyter=False, force_terminal=False).print(shown)
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())


def print_out(shown: RenderableType) -> None:
    """To stdout, no wider than `WIDTH` or the terminal."""
    console = Console()
    console.print(shown, width=min(console.width, WIDTH))
