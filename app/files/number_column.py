"""Turn a column of text into numbers, in the one notation that fits all of it."""

import re

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.files.notation import CENSORED, NON_DETECT, SYMBOL, is_number, is_value, quoted
from mixcheck.files.request import NO_STORED_VALUE, OPEN_ENDED, UNCALCULATED, Cells, Request, Table
from mixcheck.files.totals import LAST_ROWS

_RANGE = re.compile(r"[\[(].+[,;].+[\])]|[\d.,]+ ?(-|\u2013|to) ?[\d.,]+")
_EVENTS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_SIDES = {"<": -1, "≤": -1, ">": 1, "≥": 1}


def split_censoring(cells: Cells) -> tuple[Cells, Array]:
    """The cells without their < and >, and -1 for below, +1 for above and 0 for exact."""
    sides = np.zeros(len(cells), np.int8)
    if not isinstance(cells, list) or not any(map("".join(cells).__contains__, _SIDES)):
        return cells, sides
    limits = cells.copy()
    for index, cell in enumerate(cells):
        if (sign := CENSORED.match(cell)) and is_number(limit := cell[sign.end() :]):
            limits[index], sides[index] = limit, _SIDES[sign[1]]
    return limits, sides


def read_numbers(
    cells: Cells, name: str, role: str | None, table: Table, request: Request
) -> Array:
    """Floats, with NaN for each missing cell. A column to fit has no `role`."""
    if isinstance(cells, list):
        if role == "event":
            cells = [_EVENTS.get(cell.strip().lower(), cell) for cell in cells]
        symbol = "".join(SYMBOL.findall(next(filter(is_number, cells), "")))
        attempts = {n.decimal: n.read_all(cells, symbol) for n in request.notations}
        readings = {mark: read for mark, read in attempts.items() if not isinstance(read, int)}
        if not readings:
            index = max(read for read in attempts.values() if isinstance(read, int))
            raise table.refusal(
                index, name, _why_unreadable(cells[index], index, role, table, request)
            )
        numbers = readings.get(table.decimal or ".", next(iter(readings.values())))
        if len(readings) > 1 and not table.decimal:
            differs = (readings["."] != readings[","]) & ~np.isnan(numbers)
            index = int(differs.argmax()) if differs.any() else -1
            # 987 beside 1.234, and never 1.23, is how thousands points look.
            has_hundreds = np.any(~differs & np.isfinite(numbers) & (np.abs(numbers) >= 100))
            if index >= 0 and ("," in cells[index] or has_hundreds or not table.expect_point):
                mark = "." if "." in cells[index] else ","
                raise table.refusal(
                    index,
                    name,
                    f"in {quoted(cells[index])} the {mark!r} could mark decimals or thousands. "
                    f"Pass --decimal {mark!r} or --thousands {mark!r}.",
                )
    else:
        numbers = cells.astype(np.float64)
    if role not in OPEN_ENDED and np.isinf(numbers).any():
        raise table.refusal(
            int(np.isinf(numbers).argmax()),
            name,
            "the value is infinite. Write a finite number there, or a limit such as >100.",
        )
    return numbers


def _why_unreadable(cell: str, index: int, role: str | None, table: Table, request: Request) -> str:
    """No remedy here empties a cell: leaving out the values beyond a limit biases the fit."""
    cause = f"{quoted(cell)} is not a number"
    if cell == UNCALCULATED:
        return NO_STORED_VALUE
    if role == "event":
        return f"{cause}. Write 1, TRUE or yes for an event, and 0, FALSE or no for none."
    if role is None and split_censoring([cell])[1].any():
        return f"{quoted(cell)} is a censored value. Pass censored=True to read such cells."
    if NON_DETECT.fullmatch(cell.strip()):
        form = "as in <4, so that it is fitted as censored" if role is None else "as a plain number"
        return f"{cause}. Write the limit there, {form}."
    if is_number(cell):
        return (
            f"{cause} in the notation of this column. "
            "Use one decimal mark and one unit throughout, and check --decimal."
        )
    if _RANGE.fullmatch(cell.strip()):
        return f"{cause}. Give the ends of each bin in two columns, with --lower and --upper."
    remedy = "Write a plain number there, with no unit, or the limit that it lay beyond, as in <4."
    if index > 1 and len(table.lines) - index <= LAST_ROWS:
        count = request.drop_last + table.rows_from(index)
        remedy += f" If the row starts a footer, pass --drop-last {count}."
    elif index == 0 and table.lines[0] == len(table.preamble) + 1 and table.rows:
        remedy += " If it is the column's name, pass it to --column."
    elif index < LAST_ROWS and table.rows and not is_value(cell):
        remedy += f" If the row is the header, pass --skip-rows {table.lines[index] - 1}."
    return f"{cause}. {remedy}"
