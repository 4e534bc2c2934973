"""Take the chosen columns from rows of text.

Every row is in the preamble, is the header, is dropped on request, or is a row of the table.
"""

import re
from itertools import chain
from typing import NamedTuple

from mixcheck.core.arrays import Array
from mixcheck.core.errors import InputError
from mixcheck.files.layout import Row, Shape, find_header, find_shape, is_remark, take_head
from mixcheck.files.notation import ERROR, evident_decimal, is_number, quoted
from mixcheck.files.request import CELL_BREAK, Cells, Request, Table, check_value_count
from mixcheck.files.selection import choose_columns, column_name

_BATCH_CELLS = 100_000
_UNIT = re.compile(
    r"[\[(]\D.*[\])]|[kcmnµu]?([gmsl]|mol|hz)(/\w+)?|°[cf]|%|[$€£]|usd|eur"
    r"|sec|min|h|seconds|minutes|hours|days|years|:?-+:?|",
    re.IGNORECASE,
)


class Grid(NamedTuple):
    rows: list[str]  # cells joined by CELL_BREAK
    lines: Array
    skipped: list[str]  # the lines above `rows`
    separator: str | None = None  # a sheet has none
    row_names: bool = False  # whether the header may lack the first column's name, as in R


def read_grid(grid: Grid, request: Request) -> Table:
    head = take_head(grid.rows)
    shape = find_shape(head)
    first, has_header = find_header(_aligned(head, shape, grid), shape, request, grid.lines)
    header = _aligned([head[first]], shape, grid)[0] if has_header else [""] * len(shape.rows[0])
    start = first + has_header
    if grid.separator == " " and len(header) != shape.width:
        raise InputError(
            f"The header in row {grid.lines[first]} has {len(header)} words for {shape.width} "
            f"columns. Put names with spaces in quotes, or pass --skip-rows {grid.lines[first]}."
        )
    rows = grid.rows[start : _end(grid.rows, request.drop_last)]
    lines = grid.lines[start : start + len(rows)]
    sample = [row + [""] * len(header) for row in head[start:] if not is_remark(" ".join(row))]
    sample = sample[has_header and bool(sample) and _is_units(sample[0], shape) :]
    first_cells: list[Cells] = [[row[i] for row in sample] for i in range(len(header))]
    chosen = choose_columns(header, first_cells, request)
    check_value_count(len(rows) * len(chosen))

    even = rows.copy()
    if has_header and rows and _is_units(head[start], shape):
        even[0] = ""
    numbers = chosen[: len(chosen) - len(request.labels)]
    n_breaks = len(header) - 1
    for index, row in enumerate(even):
        if row.count(CELL_BREAK) != n_breaks or "#" in row:
            cells = [] if _is_comment(row, len(header), numbers) else row.split(CELL_BREAK)
            if _may_have_slid(cells, len(header), shape, numbers, aligned=grid.separator == " "):
                raise InputError(
                    f"Row {lines[index]} has {len(cells)} cell(s) where the table has "
                    f"{len(header)}: {quoted(' | '.join(cells))}. Give it one cell a column, with "
                    "quotes around decimal or thousands commas, or pass --separator (or "
                    "--skip-rows for a title, --drop-last for a footer)."
                )
            even[index] = CELL_BREAK.join((cells + [""] * len(header))[: len(header)])
    titles = (row.replace(CELL_BREAK, grid.separator or " ") for row in grid.rows[:first])
    return Table(
        names=[column_name(header, index) for index in chosen],
        columns=_columns(even, len(header), chosen),
        lines=lines,
        rows=rows,
        preamble=tuple(
            line.strip() for line in (*grid.skipped, *"\n".join([*titles, ""]).split("\n")[:-1])
        ),
        decimal=evident_decimal(chain.from_iterable(map(shape.cells, shape.rows))),
        expect_point=grid.separator != ";",
    )


def _aligned(head: list[Row], shape: Shape, grid: Grid) -> list[Row]:
    """The rows as headers: with NumPy's # joined to the first name, and a place for row names."""
    firsts = [row[0].strip() for row in shape.rows]
    counts = [int(cell) for cell in firsts if cell.isdecimal()]
    are_names = len(set(firsts)) == len(firsts) and 0 not in shape.numeric
    shift = grid.row_names and (
        are_names or (len(counts) == len(firsts) and counts == sorted(set(counts)))
    )

    def as_header(row: Row) -> Row:
        if row[0] == "#" and len(row) == shape.width + 1:
            return [f"# {row[1]}", *row[2:]]
        is_short = len(row) == shape.width - 1 and not any(map(is_number, row))
        return ["", *row] if shift and is_short else row

    return list(map(as_header, head))


def _end(rows: list[str], drop_last: int) -> int:
    """Where the table ends. Empty rows in and above a footer go with it."""
    if not drop_last:
        return len(rows)
    filled = [index + 1 for index, row in enumerate(rows) if row.strip()]
    return max(filled[:-drop_last], default=0)


def _is_units(row: Row, shape: Shape) -> bool:
    """Whether the row below the header holds units, or is a ruled line."""
    cells = shape.cells(row)
    return any(cell.strip("-") or "--" in cell for cell in cells) and all(
        map(_UNIT.fullmatch, cells)
    )


def _is_comment(row: str, width: int, numbers: list[int]) -> bool:
    """A row that starts with # is data if the # may belong to an id."""
    cells = row.split(CELL_BREAK)
    if not row.lstrip(" ").startswith("#") or ERROR.fullmatch(cells[0].strip()):
        return False
    is_text = len(cells) != width and not any(map(is_number, cells))
    return is_remark(row) or 0 in numbers or is_text


def _may_have_slid(
    row: Row, width: int, shape: Shape, numbers: list[int], *, aligned: bool
) -> bool:
    """Whether the cells of a row that is too long or too short may be in the wrong columns."""
    if len(row) == width or not "".join(row).strip():
        return False
    if "".join(row[width:]).strip():
        return True
    if len(row) == len(shape.rows[0]):
        return False
    places = {index for index, cell in enumerate(row) if is_number(cell)}
    lacks_number = len(row) <= shape.numeric[-1] or shape.has_name(row)
    is_misplaced = bool(places if aligned else places - set(shape.numeric))
    return is_misplaced or (lacks_number and not places.isdisjoint(numbers))


def _columns(rows: list[str], width: int, chosen: list[int]) -> list[Cells]:
    columns: list[list[str]] = [[] for _ in chosen]
    step = _BATCH_CELLS // width + 1
    for start in range(0, len(rows), step):
        cells = CELL_BREAK.join(rows[start : start + step]).split(CELL_BREAK)
        for column, index in zip(columns, chosen, strict=True):
            column += cells[index::width]
    return [*columns]
