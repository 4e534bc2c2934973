"""Find the table in the first rows of a file: its header, and where its numbers start."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import mode
from typing import TypeVar

from mixcheck.core.errors import InputError
from mixcheck.files.notation import Row, is_missing, is_number, is_text, quoted
from mixcheck.files.request import Request
from mixcheck.files.selection import name_key

HEAD_ROWS = 500
_LONGEST_PREAMBLE = 20_000

_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0_]+[!?]|#+)")
_UNIT = re.compile(
    r"[\[(].*[\])]|[kcmnµu]?([gmsl]|mol|hz)(/\w+)?|°[cf]|%|[$€£]|usd|eur"
    r"|sec|min|h|seconds|minutes|hours|days|years|-|",
    re.IGNORECASE,
)
_STARTS_AS_VALUE = re.compile(r"[<>~≤≥#]|[-+]?\d")
_LONE_DIGIT = re.compile(r"(?<![\w.])\d")
_YEAR = re.compile(r"(19|20)\d\d")

Line = TypeVar("Line", str, Row)


def take_head(lines: Iterator[Line], has_number: Callable[[Line], bool]) -> list[Line]:
    """Enough of the file to judge it by, however many comments or empty cells come first."""
    head, wanted = [], HEAD_ROWS
    for line in islice(lines, _LONGEST_PREAMBLE):
        head.append(line)
        wanted -= has_number(line)
        if not wanted:
            break
    return head


@dataclass(frozen=True)
class Body:
    """What the rows of data look like, judged from the later rows, below any title."""

    rows: list[Row]
    width: int
    numeric: list[int]

    @classmethod
    def of(cls, head: Sequence[Row]) -> "Body | None":
        """None if the rows hold no numbers."""
        rows = [row for row in head if any(map(is_number, row))]
        rows = [row for row in rows if not row[0].lstrip().startswith("#")] or rows
        if not rows:
            return None
        rows = rows[len(rows) // 4 :]
        length = mode(len(row) for row in reversed(rows))
        rows = [row for row in rows if len(row) == length]
        columns = list(enumerate(zip(*rows, strict=True)))
        width = 1 + max(index for index, cells in columns if "".join(cells).strip())
        numeric = [i for i, cells in columns if 2 * sum(map(is_number, cells)) > _filled(cells)]
        return cls(rows, width, numeric or [i for i, c in columns if any(map(is_number, c))])

    def cells(self, row: Row) -> list[str]:
        return [row[index] for index in self.numeric if index < len(row)]

    def has_number(self, row: Row) -> bool:
        return any(map(is_number, self.cells(row)))

    def has_text(self, row: Row) -> bool:
        return any(map(is_text, self.cells(row)))

    def is_filler(self, row: Row) -> bool:
        """Whether the row is empty, a ruled line or a comment."""
        text = "".join(row).strip()
        if not text:
            # A lone "" is how pandas writes a missing value in one column.
            return row != [""] or self.width > 1
        if not text.strip("-=+: "):
            return "---" in text
        if text.startswith("```") or text == "\x1a":  # a code fence, or the end mark of DOS
            return True
        first = row[0].strip()
        if not first.startswith("#") or _SPREADSHEET_ERROR.fullmatch(first):
            return False
        is_label = first[1:2].strip() and 0 not in self.numeric  # such as #12 or #ff0000
        return not (is_label and self.has_number(row))

    def starts_with_row_names(self) -> bool:
        first = [row[0].strip() for row in self.rows]
        if all(map(str.isdecimal, first)):
            return list(map(int, first)) == sorted(set(map(int, first)))
        return 0 not in self.numeric and len(set(first)) == len(first)


@dataclass(frozen=True)
class Layout:
    header: Row  # "" for a column without a name
    start: int  # index of the first row of data
    body: Body


def find_layout(head: Sequence[Row], request: Request, *, row_names: bool) -> Layout:
    """With `row_names`, a header may lack the first column's name, as R writes it."""
    body = Body.of(head)
    if body is None:
        first = next((" ".join(row) for row in head if "".join(row).strip()), None)
        raise InputError(
            f"There are no rows of plain numbers; the table starts with {quoted(first)}. "
            "Check the export for units in the cells, or pass --separator or --skip-rows."
            if first
            else "There is no data: the table is empty. Check the export and --skip-rows."
        )
    shift = row_names and body.starts_with_row_names()
    headers = [_as_header(row, body, shift) for row in head]
    data = (i for i, row in enumerate(head) if body.has_number(row) and not body.has_text(row))
    first_data = next((i for i in data if not body.is_filler(head[i])), len(head))
    index = _named_header(headers, first_data, body, request.names)
    if index is None:
        index = _likely_header(head[:first_data], headers, body)
    if index is not None:
        has_units = index + 1 < first_data and _is_units(headers[index + 1], body)
        return Layout(headers[index], index + 1 + has_units, body)

    below_title = (i for i, row in enumerate(head[:first_data]) if len(row) >= body.width)
    start = next(below_title, first_data)
    if first_data < len(head) and _counts_columns(head[first_data], body):
        if not head[first_data][0] or body.width > 2:
            return Layout(head[first_data], first_data + 1, body)
        _refuse_doubtful_header(head[first_data], first_data, request)
    elif first_data < len(head) and _names_years(head[first_data], body):
        _refuse_doubtful_header(head[first_data], first_data, request)
    return Layout([""] * len(body.rows[0]), start, body)


def _as_header(row: Row, body: Body, row_names: bool) -> Row:
    if row and row[0].startswith("# ") and len(row) == body.width:  # numpy.savetxt
        return [row[0][2:], *row[1:]]
    if row[:1] == ["#"] and len(row) == body.width + 1:
        return row[1:]
    return ["", *row] if row_names and len(row) == body.width - 1 else row


def _named_header(
    headers: Sequence[Row], first_data: int, body: Body, names: Sequence[str]
) -> int | None:
    """The row that holds the names that the user asked for."""
    positions = {str(index + 1) for index in range(body.width)}
    wanted = {name_key(name) for name in names} - positions
    if not wanted:
        return None
    matches = [index for index, row in enumerate(headers) if wanted <= set(map(name_key, row))]
    if above := [index for index in matches if index < first_data]:
        return above[-1]
    if first_data in matches and all(map(is_number, wanted)):
        return first_data
    # Export details such as "Rows,272" can pass for data above the header.
    return next((index for index in matches if body.has_text(headers[index])), None)


def _likely_header(above: Sequence[Row], headers: Sequence[Row], body: Body) -> int | None:
    """The last row of names above the data. A spoilt first value must not pass for one."""
    rows = [
        index
        for index in range(len(above))
        if body.has_text(headers[index])
        and len(headers[index]) >= min(body.width, 2)
        and not body.has_number(headers[index])
        and not all(_STARTS_AS_VALUE.match(cell.strip()) for cell in body.cells(headers[index]))
    ]
    comments = [index for index in rows if body.is_filler(above[index])]
    rows = [index for index in rows if index not in comments]
    if not rows:
        fitting = [i for i in comments if len(headers[i]) == body.width and "#" in above[i][0]]
        return fitting[-1] if fitting else None
    while len(rows) > 1 and rows[-2] == rows[-1] - 1 and _filled(above[rows[-2]]) >= body.width:
        last = headers[rows[-1]]
        if not _is_units(last, body) and not all(map(_LONE_DIGIT.search, body.cells(last))):
            break
        rows.pop()
    return rows[-1]


def _is_units(row: Row, body: Body) -> bool:
    cells = [cell.strip() for cell in body.cells(row)]
    has_unit = any(
        cell not in ("", "-") and not re.fullmatch(r"\([\d.,]+\)", cell) for cell in cells
    )
    return has_unit and all(map(_UNIT.fullmatch, cells))


def _counts_columns(row: Row, body: Body) -> bool:
    """Whether the row is the 0, 1, ... that pandas writes above columns without names."""
    names = row if row[0] else row[1:]
    if names != [str(index) for index in range(len(names))]:
        return False
    below = [other[-1].strip() for other in body.rows if other is not row]
    return not row[0] or not any(cell.isdecimal() and int(cell) <= len(names) for cell in below)


def _names_years(row: Row, body: Body) -> bool:
    below = (cell for other in body.rows if other is not row for cell in body.cells(other))
    are_years = body.width > 1 and all(map(_YEAR.fullmatch, body.cells(row)))
    return are_years and not any(map(_YEAR.fullmatch, below))


def _refuse_doubtful_header(row: Row, index: int, request: Request) -> None:
    if request.skip_rows is None:
        raise InputError(
            f"Row {index + 1} ({quoted(', '.join(row))}) could be column names or data. "
            f"Pass --skip-rows {index + 1} if it is names, or --skip-rows {index} if it is data."
        )


def _filled(cells: Sequence[str]) -> int:
    return len(cells) - sum(map(is_missing, cells))
