"""Sections laid out for a terminal. All text goes through `_text`, so none of it is markup."""

import io
from collections.abc import Iterable, Iterator

from rich.box import Box
from rich.console import Console, Group, RenderableType
from rich.table import Column, Table
from rich.text import Text as Styled

from mixcheck.compare.findings import Finding, Verdict
from mixcheck.display.grids import INDENT, Grid, Section, Text
from mixcheck.printable import printable

WIDTH = 80
_RULED_HEAD = Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)
_COLOURS = {
    Verdict.TRUSTED: "green",
    Verdict.CAUTION: "yellow",
    Verdict.REJECTED: "red",
    Verdict.INCONCLUSIVE: "magenta",
}
_STYLES = {"note": "dim", "strong": "bold"}


def as_text(sections: Iterable[Section | None]) -> str:
    buffer = io.StringIO()
    console = Console(file=buffer, width=WIDTH, force_jupyter=False, force_terminal=False)
    console.print(_laid_out(sections))
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())


def print_out(sections: Iterable[Section | None]) -> None:
    """To stdout, no wider than `WIDTH` or the terminal."""
    console = Console()
    console.print(_laid_out(sections), width=min(console.width, WIDTH))


def _laid_out(sections: Iterable[Section | None]) -> Group:
    """With a blank line between those that hold anything."""
    laid: list[RenderableType] = []
    for section in filter(None, sections):
        if parts := [part for block in section.blocks for part in _parts(block)]:
            style = f"bold {_COLOURS[section.verdict]}" if section.verdict else "bold"
            laid += [Styled(), *([_text(section.title, style)] if section.title else []), *parts]
    return Group(*laid[1:])


def _parts(block: Text | Grid | Finding | None) -> Iterator[RenderableType]:
    match block:
        case Grid() if block.rows:
            yield _table(block)
        case Finding():
            harmless = block.verdict is Verdict.TRUSTED and not block.advice
            code = _text(f"{block.code}: ", "" if harmless else f"bold {_COLOURS[block.verdict]}")
            advice = _text(f" -> {block.advice}" if block.advice else "", "italic")
            yield _bulleted(
                Styled.assemble(code, _text(block.message), advice, style="dim" * harmless)
            )
        case Text(words, "lead"):
            yield Group(_text(words), _text(""))
        case Text(words, "step"):
            yield Styled.assemble(("\nNext step: ", "bold"), _text(words))
        case Text(words, "code"):
            yield from (_text(f"  {line}", "cyan") for line in words.splitlines())
        case Text(words, "passed" | "unsure" as kind):
            yield _bulleted(_text(words, "dim" * (kind == "passed")))
        case Text(words, kind) if kind != "concern":  # the findings themselves come next
            yield _text(words, _STYLES.get(kind, ""))


def _table(grid: Grid) -> Group:
    headers = grid.headers or [""] * grid.n_labels
    # Columns stand two spaces apart, or one if that saves wrapping.
    widths = [max(map(len, column)) for column in zip(headers, *grid.rows, strict=True)]
    gap = int(sum(widths) + 2 * (len(widths) - 1) <= WIDTH)
    laid = Table(box=_RULED_HEAD, show_edge=False, padding=(0, gap, 0, 0), pad_edge=False)
    laid.show_header = bool(grid.headers)
    for index, header in enumerate(headers):
        laid.add_column(
            _text(header), justify="left" if index < grid.n_labels else "right", overflow="fold"
        )
    for row in grid.rows:
        laid.add_row(*map(_text, row), style="dim" if row[0].startswith(INDENT) else None)
    title = [_text(grid.title, "bold")] if grid.title else []
    return Group(*title, laid, *(_text(note, "dim") for note in grid.notes))


def _bulleted(item: Styled) -> Table:
    laid = Table.grid(Column(no_wrap=True), Column(overflow="fold"), padding=(0, 1, 0, 0))
    laid.add_row("*", item)
    return laid


def _text(words: str, style: str = "") -> Styled:
    return Styled(printable(words), style)
