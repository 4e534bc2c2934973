"""Read one sheet of a spreadsheet as rows of text."""

import zipfile
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from pathlib import Path

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from mixcheck.core.errors import InputError
from mixcheck.files.grid import read_grid
from mixcheck.files.layout import HEAD_ROWS
from mixcheck.files.notation import Row, is_number, quoted
from mixcheck.files.request import Columns, Request
from mixcheck.files.selection import name_key
from mixcheck.files.source import check_size


def read_workbook(path: Path, request: Request, sheet: str | None) -> Columns:
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                check_size(sum(member.file_size for member in archive.infolist()))
        # Given a path, calamine would go by its extension rather than its contents.
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            chosen = _data_sheet(book, request) if sheet is None else _named_sheet(book, sheet)
            rows = islice(_rows(chosen), request.skip_rows, None)
            return read_grid(rows, request, separator=None, row_names=False)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"The file is not a readable workbook ({error}). If it is an archive, unpack it; "
            "else copy the table to a new workbook and save it again, without a password."
        ) from None


def _named_sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    for known in book.sheet_names:
        if name_key(known) == name_key(name):
            return book.get_sheet_by_name(known, load_merged_cells=False)
    choices = ", ".join(map(quoted, book.sheet_names))
    raise InputError(f"There is no sheet {quoted(name)}. Choose from {choices}.")


def _data_sheet(book: CalamineWorkbook, request: Request) -> CalamineSheet:
    """The one visible sheet that has a table of numbers with the columns asked for."""
    wanted = set(map(name_key, request.names))
    tables, matching = [], []
    for about in book.sheets_metadata:
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible:
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
            head = list(islice(_rows(sheet), HEAD_ROWS))
            if sum(any(map(is_number, row)) for row in head) > 1:
                tables.append(sheet)
                if any(wanted <= set(map(name_key, row)) for row in head):
                    matching.append(sheet)
    candidates = matching or tables or [book.get_sheet_by_index(0, load_merged_cells=False)]
    if len(candidates) > 1:
        choices = ", ".join(quoted(sheet.name) for sheet in candidates)
        raise InputError(f"Several sheets hold numbers: {choices}. Choose one with --sheet.")
    return candidates[0]


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    if sheet.start is None:
        return
    # By default an error such as #DIV/0! would come back as an empty cell.
    for cells in sheet.iter_rows(preserve_errors=True):
        row = list(map(_as_text, cells))
        yield row if any(row) else []


def _as_text(cell: object) -> str:
    if isinstance(cell, CellError):
        return cell.value
    if not isinstance(cell, float):
        return str(cell)
    # 1.234 becomes 1234e-3: exact, and with no mark that --decimal could take for thousands.
    sign, digits, exponent = Decimal(repr(cell)).as_tuple()
    if cell.is_integer() or isinstance(exponent, str):
        return f"{cell:.0f}"
    return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"
