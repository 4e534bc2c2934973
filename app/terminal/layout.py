"""Text and tables for a terminal. All text goes through `text`, so none of it is markup."""

import io
from collections.abc import Iterable, Sequence

import pandas as pd
from rich.box import Box
from rich.console import Console, Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from mixcheck.display.grids import INDENT, Grid, frame_grid
from mixcheck.printable import printable

WIDTH = 80
_RULED_HEAD = Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)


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
    headers = grid.headers or [""] * grid.n_labels
    # Columns stand two spaces apart, or one if that saves wrapping.
    widths = [max(map(len, column)) for column in zip(headers, *grid.rows, strict=True)]
    gap = int(sum(widths) + 2 * (len(widths) - 1) <= WIDTH)
    laid = Table(box=_RULED_HEAD, show_edge=False, padding=(0, gap, 0, 0), pad_edge=False)
    laid.show_header = bool(grid.headers)
    for index, header in enumerate(headers):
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


def bulleted(item: Text) -> Table:
    laid = Table.grid(Column(no_wrap=True), Column(overflow="fold"), padding=(0, 1, 0, 0))
    laid.add_row("*", item)
    return laid


def as_text(shown: RenderableType) -> str:
    buffer = io.StringIO()
    Console(file=buffer, width=WIDTH, force_jupyter=False, force_terminal=False).print(shown)
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())


def print_out(shown: RenderableType) -> None:
    """To stdout, no wider than `WIDTH` or the terminal."""
    console = Console()
    console.print(shown, width=min(console.width, WIDTH))
