"""Find the table in the first rows of a file: its header, and where its rows start."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from statistics import mode

from mixcheck.core.arrays import Array
from mixcheck.core.errors import InputError
from mixcheck.files.notation import POINT, is_missing, is_number, is_value, quoted
from mixcheck.files.request import CELL_BREAK, Request
from mixcheck.files.selection import SAMPLE_ROWS, name_key

_LONGEST_HEAD = 20_000
_MOST_DETAILS = 20  # rows such as "Wells,96" above the header
_YEAR = re.compile(r"(19|20)\d\d")

Row = list[str]


@dataclass(frozen=True)
class Shape:
    """What the rows of data look like, judged from the later rows, below any title."""

    rows: list[Row]
    width: int  # up to the last column that holds anything
    numeric: list[int]

    def cells(self, row: Row) -> Row:
        return [row[index].strip(" ") for index in self.numeric if index < len(row)]

    def has_name(self, row: Row) -> bool:
        return any(not is_missing(cell) and not is_value(cell) for cell in self.cells(row))

    def is_data(self, row: Row) -> bool:
        return any(map(is_number, self.cells(row))) and not self.has_name(row)


def take_head(rows: Sequence[str]) -> list[Row]:
    """Enough rows to judge a file by, however many comments or empty cells come first."""
    head, wanted = [], SAMPLE_ROWS
    for row in rows[:_LONGEST_HEAD]:
        head.append(row.split(CELL_BREAK))
        wanted -= not is_remark(row) and any(map(is_value, head[-1]))
        if not wanted:
            break
    return head


def is_remark(row: str) -> bool:
    """Whether the row is a comment in words, which an id such as #12 is not."""
    return bool(re.match(r" *#+(\s+[^\d\s+-]|\s*$)", row))


def find_shape(head: list[Row]) -> Shape:
    rows = [row for row in head if any(map(is_value, row)) and not is_remark(" ".join(row))]
    if not rows:
        first = next((" ".join(row) for row in head if "".join(row).strip()), None)
        raise InputError(
            f"There are no rows of numbers; the table starts with {quoted(first)}. "
            "Check the export, or pass --separator or --skip-rows."
            if first
            else "There is no data: the table is empty. Check the export and --skip-rows."
        )
    rows = rows[len(rows) // 4 :]
    length = mode(len(row) for row in reversed(rows))
    rows = [row for row in rows if len(row) == length]
    columns = [[c for c in cells if not is_missing(c)] for cells in zip(*rows, strict=True)]
    values = [sum(map(is_value, cells)) for cells in columns]
    numeric = [i for i, cells in enumerate(columns) if 2 * values[i] > len(cells)]
    width = 1 + max(index for row in rows for index, cell in enumerate(row) if cell.strip())
    return Shape(rows, width, numeric or [i for i, count in enumerate(values) if count])


def find_header(head: list[Row], shape: Shape, request: Request, lines: Array) -> tuple[int, bool]:
    """The index of the table's first row, and whether that row is a header."""
    data = [i for i, row in enumerate(head) if shape.is_data(row) and not is_remark(" ".join(row))]
    above = head[: data[0]] if data else head
    positions = {str(index + 1) for index in range(shape.width)}
    wanted = set(map(name_key, request.names)) - positions
    named = [i for i, row in enumerate(head) if wanted and wanted <= set(map(name_key, row))]
    if early := [index for index in named if index < len(above)]:
        return max(early, key=lambda index: (len(head[index]) >= shape.width, index)), True
    # Details of the export, such as "Wells,96", can pass for data above the header.
    for index in named:
        if shape.has_name(head[index]) and sum(i < index for i in data) <= _MOST_DETAILS:
            return index, True
    gap = next((i for i, row in enumerate(head) if not "".join(row).strip()), 0)
    below_gap = next((index for index in data[:_MOST_DETAILS] if index > gap), 0)
    for start, stop in ((0, len(above)), (gap, below_gap)):
        if (likely := _likely_header(head[start:stop], shape)) is not None:
            return start + likely, True

    rows = (i for i, row in enumerate(head) if len(row) >= shape.width and "".join(row).strip())
    first = next((i for i in rows if not is_remark(" ".join(head[i]))), 0)
    row = [cell.strip() for cell in head[first]]
    is_names = _numbers_are_names(head[first], shape)
    # A name such as 2 is also a position, and may be a value in a first row of data.
    asked = [name for name in request.names if name in row]
    numbers = [POINT.read(cell) or 0 for cell in row if is_number(cell)]
    has_text = len(numbers) < sum(map(bool, row))
    is_series = has_text and len(numbers) > 2 and numbers == sorted(set(numbers))
    if first in named or (is_names and not row[0]):
        return first, True
    if asked and (is_names or is_series or shape.has_name(row)):
        return first, True
    is_doubtful = is_names or any(has_text or str(row.index(name) + 1) != name for name in asked)
    if is_doubtful and request.skip_rows is None:
        raise InputError(
            f"Row {lines[first]} ({quoted(', '.join(row))}) could be column names or data. Pass "
            f"--skip-rows {lines[first]} if it is names, and choose columns by position, or "
            f"--skip-rows {lines[first] - 1} if it is data."
        )
    return first, False


def _likely_header(above: list[Row], shape: Shape) -> int | None:
    """The fullest row of names. Of equals with no gap between, the first: the rest may be data."""
    best, best_score, after_gap = None, (False, False, -1), False
    for index, row in enumerate(above):
        after_gap = after_gap or not "".join(row).strip()
        if shape.has_name(row) and not any(map(is_number, shape.cells(row))):
            # The first column may be row names, which have no name.
            names = {i for i, cell in enumerate(row) if cell.strip() and (i or shape.width == 1)}
            is_full = len(row) >= shape.width
            score = (not is_remark(" ".join(row)), is_full, len(names & set(shape.numeric)))
            if names and (score > best_score or (score == best_score and after_gap)):
                best, best_score, after_gap = index, score, False
    return best


def _numbers_are_names(row: Row, shape: Shape) -> bool:
    """Whether a first row such as 0,1,2 or country,2020 is too unlike the rest to be data."""
    places = [i for i in shape.numeric if i < len(row) and is_number(row[i])]
    names = [row[index].strip() for index in places]
    if not names or not all(map(str.isdecimal, names)) or len(set(names)) < len(names):
        return False
    below = [[other[index].strip() for other in shape.rows if other is not row] for index in places]
    if all(map(_YEAR.fullmatch, names)) and shape.width > 1:
        return not any(_YEAR.fullmatch(cell) for cells in below for cell in cells)
    if list(map(int, names)) in (list(range(len(names))), list(range(1, max(len(names), 2) + 1))):
        return not any(cell.isdecimal() and int(cell) <= len(names) + 1 for cell in below[-1])
    whole = [(1 + sum(map(str.isdecimal, cells))) / (1 + len(cells)) for cells in below]
    return len(names) > 1 and prod(whole) < 1e-4
