"""Read one sheet of a spreadsheet as lines of text."""

import re
import zipfile
from pathlib import Path

import python_calamine as calamine

from mixcheck.core.errors import InputError
from mixcheck.files.delimited import Text
from mixcheck.files.grid import CELL_BREAK
from mixcheck.files.notation import STORED, is_value, quoted
from mixcheck.files.request import Request
from mixcheck.files.selection import SAMPLE_ROWS, name_key

# A formula cell with no value. One of type str may rightly hold empty text.
_UNCALCULATED = re.compile(
    rb'<(?:\w+:)?c (?![^>]*t="str")([^>]*)>\s*<(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*</[\w:]+>)'
    rb"(?!\s*<(?:\w+:)?v>[^<])"
)


def read_sheet(path: Path, request: Request) -> Text:
    try:
        # Given a path, calamine would go by its extension rather than its contents.
        with path.open("rb") as file, calamine.CalamineWorkbook.from_filelike(file) as book:
            name = _choose_sheet(book, request)
            rows = _rows(book, name)
        if zipfile.is_zipfile(path):
            _refuse_uncalculated(path)
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"The file is not a readable workbook ({error}). "
            "It may be cut short: copy or save it again, without a password."
        ) from None
    left = min((i for row in rows for i, cell in enumerate(row) if cell), default=0)
    lines = [CELL_BREAK.join(row[left:]) for row in rows]
    while lines and not lines[-1].strip():
        lines.pop()
    first = request.skip_rows or 0
    return Text("\n".join(lines[first:]), lines[:first], CELL_BREAK, "none")


def _choose_sheet(book: calamine.CalamineWorkbook, request: Request) -> str:
    """The one named, or the one visible sheet that has numbers under the columns asked for."""
    if (sheet := request.sheet) is not None:
        if named := [name for name in book.sheet_names if name_key(name) == name_key(sheet)]:
            return named[0]
        choices = ", ".join(map(quoted, book.sheet_names))
        raise InputError(f"There is no sheet {quoted(sheet)}. Choose from {choices}.")
    asked, ranks = set(map(name_key, request.names)), {}
    shown = (calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible)
    for about in (about for about in book.sheets_metadata if (about.typ, about.visible) == shown):
        head = _rows(book, about.name, SAMPLE_ROWS)
        has_names = any(asked <= set(map(name_key, row)) for row in head)
        ranks[about.name] = (sum(any(map(is_value, row)) for row in head) > 1, has_names)
    best = [name for name, rank in ranks.items() if rank == max(ranks.values())]
    if len(best) > 1 and ranks[best[0]][0]:
        choices = ", ".join(map(quoted, best))
        raise InputError(f"Several sheets hold numbers: {choices}. Choose one with --sheet.")
    return (best or book.sheet_names)[0]


def _rows(book: calamine.CalamineWorkbook, name: str, count: int | None = None) -> list[list[str]]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    rows = sheet.to_python(skip_empty_area=False, nrows=count, preserve_errors=True)
    return [list(map(_as_text, row)) for row in rows]


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        # The mark keeps --decimal from taking the point of 1.234 for a thousands separator.
        return f"{cell:.0f}" if cell.is_integer() else f"{STORED}{cell!r}"
    return cell.value if isinstance(cell, calamine.CellError) else " ".join(str(cell).split())


def _refuse_uncalculated(path: Path) -> None:
    """Calamine gives such a formula as an empty cell, so its row would be skipped."""
    with zipfile.ZipFile(path) as archive:
        sheets = (archive.read(n) for n in archive.namelist() if n.startswith("xl/worksheets/"))
        if cell := next(filter(None, map(_UNCALCULATED.search, sheets)), None):
            place = b"".join(re.findall(rb'\br="(\w+)"', cell[1])).decode()
            raise InputError(
                f"The formula in cell {place} has no stored value. "
                "Open the workbook in a spreadsheet and save it."
            )
