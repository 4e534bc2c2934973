"""Read one sheet of a spreadsheet as rows of text."""

import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from mixcheck.core.errors import InputError
from mixcheck.files.grid import Grid
from mixcheck.files.notation import STORED, is_value, quoted
from mixcheck.files.request import CELL_BREAK, UNCALCULATED, Request, check_size
from mixcheck.files.selection import SAMPLE_ROWS, name_key


def read_workbook(path: Path, request: Request, sheet: str | None) -> Grid:
    try:
        if is_archive := zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                check_size(sum(member.file_size for member in archive.infolist()))
        # Given a path, calamine would go by its extension rather than its contents.
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            name = _data_sheet(book, request) if sheet is None else _named_sheet(book, sheet)
            found = book.get_sheet_by_name(name, load_merged_cells=False)
            cells = found.to_python(skip_empty_area=False, preserve_errors=True)
        formulas = list(_uncalculated(path, name)) if is_archive else []
    except (CalamineError, zipfile.BadZipFile, ElementTree.ParseError) as error:
        raise InputError(
            f"The file is not a readable workbook ({error}). "
            "Copy the table to a new workbook and save it again, without a password."
        ) from None
    texts = [list(map(_as_text, row)) for row in cells]
    for row, column in formulas:
        texts += [[] for _ in range(row + 1 - len(texts))]
        texts[row] += [""] * (column + 1 - len(texts[row]))
        texts[row][column] = UNCALCULATED
    width = max(map(len, texts), default=0)
    left = min((next((i for i, c in enumerate(row) if c), width) for row in texts), default=0)
    rows = [CELL_BREAK.join(row[left:] + [""] * (width - max(len(row), left))) for row in texts]
    while rows and not rows[-1].strip():
        rows.pop()
    first = request.skip_rows or 0
    skipped = [row.replace(CELL_BREAK, " ") for row in rows[:first]]
    return Grid(rows[first:], np.arange(first, len(rows)) + 1, skipped)


def _named_sheet(book: CalamineWorkbook, name: str) -> str:
    for known in book.sheet_names:
        if name_key(known) == name_key(name):
            return known
    choices = ", ".join(map(quoted, book.sheet_names))
    raise InputError(f"There is no sheet {quoted(name)}. Choose from {choices}.")


def _data_sheet(book: CalamineWorkbook, request: Request) -> str:
    """The one visible sheet that has the columns asked for, or else a table of numbers."""
    wanted = set(map(name_key, request.names))
    ranks = {}
    for about in book.sheets_metadata:
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible:
            head = _head(book.get_sheet_by_name(about.name, load_merged_cells=False))
            has_names = any(wanted <= set(map(name_key, row)) for row in head)
            ranks[about.name] = (sum(any(map(is_value, row)) for row in head) > 1, has_names)
    best = [name for name, rank in ranks.items() if rank == max(ranks.values())]
    if len(best) > 1 and ranks[best[0]][0]:
        choices = ", ".join(map(quoted, best))
        raise InputError(f"Several sheets hold numbers: {choices}. Choose one with --sheet.")
    return (best or book.sheet_names)[0]


def _head(sheet: CalamineSheet) -> list[list[str]]:
    rows = islice(sheet.iter_rows(), SAMPLE_ROWS) if sheet.start else ()
    return [list(map(_as_text, row)) for row in rows]


def _uncalculated(path: Path, sheet: str) -> Iterator[tuple[int, int]]:
    """The row and column of each xlsx formula with no stored value: calamine gives it as empty."""
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return
        entries = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        entry = next(entry for entry in entries if entry.get("name") == sheet)
        key = next(value for name, value in entry.items() if name.endswith("}id"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
        xml = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
    if not re.search(rb"[<:]f[ >]", xml):
        return
    for cell in ElementTree.fromstring(xml).iterfind(".//{*}c[{*}f]"):
        stored = cell.findtext("{*}v")
        is_empty_text = stored == "" and cell.get("t") == "str"
        place = re.fullmatch(r"([A-Z]+)(\d+)", cell.get("r", ""))
        if place and not stored and not is_empty_text:
            column = sum(26**i * (ord(letter) - 64) for i, letter in enumerate(place[1][::-1]))
            yield int(place[2]) - 1, column - 1


def _as_text(cell: object) -> str:
    if isinstance(cell, CellError):
        return cell.value
    if not isinstance(cell, float):
        return str(cell).replace(CELL_BREAK, " ")
    # The mark keeps --decimal from taking the point of 1.234 for a thousands separator.
    return f"{cell:.0f}" if cell.is_integer() else f"{STORED}{cell!r}"
