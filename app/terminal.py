"""Results laid out for a terminal. All text goes through `text`, so none of it is markup."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import rich.progress
from rich import box
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from mixcheck import display
from mixcheck.compare.convergence import MAX_RHAT
from mixcheck.compare.findings import MEANINGS, Finding, Verdict
from mixcheck.core.progress import Progress
from mixcheck.display import Grid
from mixcheck.printable import printable

if TYPE_CHECKING:
    from pathlib import Path

    from mixcheck.compare.fitting import Fit
    from mixcheck.compare.relabelling import Relabelling
    from mixcheck.compare.selection import Selection
    from mixcheck.compare.sparse import Pruned
    from mixcheck.result import Result

WIDTH = 80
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


def table(grid: Grid | None) -> Group | None:
    if grid is None or not grid.rows:
        return None
    # Columns stand two spaces apart, or one if that saves wrapping.
    widths = [max(map(len, column)) for column in zip(grid.headers, *grid.rows, strict=True)]
    gap = int(sum(widths) + 2 * (len(widths) - 1) <= WIDTH)
    laid = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, gap, 0, 0), pad_edge=False)
    for index, header in enumerate(grid.headers):
        laid.add_column(
            text(header), justify="left" if index < grid.n_labels else "right", overflow="fold"
        )
    for row in grid.rows:
        laid.add_row(*map(text, row))
    return Group(text(grid.title, "bold"), laid, *(text(note, "dim") for note in grid.notes))


def _finding(finding: Finding) -> Group:
    harmless = finding.verdict is Verdict.TRUSTED
    body = Group(text(finding.message), text(f"→ {finding.advice}", "dim" if harmless else "bold"))
    return Group(
        text(finding.code, "dim" if harmless else _COLOURS[finding.verdict]),
        Padding(body, (0, 0, 0, 2), expand=False),
    )


def show_check(result: "Result") -> Group:
    """The tables, then the verdict and its findings, where the eye lands when the run ends."""
    heading = display.model_line(result.spec, result.names, result.n, result.n_skipped)
    plain_sailing = result.verdict is Verdict.TRUSTED
    one_maximum = len(result.modes) == 1 and not result.starts.collapsed
    verdict = Text.assemble(
        (f"Verdict: {result.verdict}.", f"bold {_COLOURS[result.verdict]}"),
        f" {MEANINGS[result.verdict]}",
    )
    return paragraphs(
        [
            lines([heading, *result.notes, display.sampling_line(result)]),
            table(display.comparison(result)),
            table(display.estimate(result)),
            table(display.weight_intervals(result)),
            None if plain_sailing or one_maximum else table(display.modes(result)),
            None if plain_sailing else table(display.identifiability(result)),
            verdict,
            *map(_finding, result.findings),
        ]
    )


def show_fit(fit: "Fit", n_skipped: int) -> Group:
    search = fit.search
    collapsed = f", and {search.n_collapsed} collapsed" if search.n_collapsed else ""
    closing = [
        f"Log-likelihood {fit.mle.log_likelihood:.3f}; BIC {fit.bic:.1f}.",
        f"{search.maxima[0].n_starts} of {search.n_starts} starts reached this maximum{collapsed}.",
        "To learn whether it can be trusted, run mixcheck check with the same options.",
    ]
    heading = display.model_line(fit.spec, fit.names, fit.n, n_skipped)
    return paragraphs(
        [
            lines([heading, *fit.notes]),
            table(display.fit(fit.spec, fit.names, fit.mle)),
            lines(closing),
        ]
    )


def show_selection(chosen: "Selection", n_skipped: int) -> Group:
    heading = f"Mixtures fitted to {display.rows_line(chosen.names, chosen.n, n_skipped)}"
    return paragraphs(
        [text(heading), table(display.selection(chosen)), text(chosen.message, "bold")]
    )


def show_pruned(pruned: "Pruned", n_skipped: int) -> Group:
    spec, names = pruned.spec, pruned.names
    closing = f"{pruned.n_occupied} of {pruned.max_components} components stayed occupied."
    if pruned.n_occupied == pruned.max_components:
        closing += " None was pruned, so start from more."
    heading = display.model_line(spec, names, pruned.n, n_skipped)
    return paragraphs(
        [text(heading), table(display.fit(spec, names, pruned.parameters)), text(closing, "bold")]
    )


def show_relabelling(fixed: "Relabelling", output: "Path | None", n_skipped: int) -> Group:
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


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """One bar on stderr that follows the stages, and vanishes at the end."""
    console = Console(stderr=True)
    columns = (
        "{task.description:<22}",
        rich.progress.BarColumn(),
        rich.progress.TimeElapsedColumn(),
    )
    with rich.progress.Progress(
        *columns,
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("Compiling", total=None)

        def update(stage: str, done: float, total: float) -> None:
            # A full bar would count as finished, and stop the clock.
            bar.update(task, description=stage, completed=0.99 * done, total=total)

        yield update
