"""Have DuckDB turn a column into numbers, in the one notation that fits all of it."""

import re

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.files import notation
from mixcheck.files.grid import Table, literal
from mixcheck.files.notation import LIMIT, STORED, evident_decimal, is_name, is_number, quoted
from mixcheck.files.request import Request
from mixcheck.files.totals import LAST_ROWS
from mixcheck.roles import ROLES


def read_numbers(table: Table, column: int, role: str | None, request: Request) -> Array:
    """Floats, with NaN for each missing cell. A column to fit has no `role`."""
    if table.is_text(column):
        numbers = _parsed(table, column, role, request)
    else:
        numbers = table.fetch(f"coalesce(c{column}::DOUBLE, 'nan')")
    if (role is None or ROLES[role].for_a_blank) and np.isinf(numbers).any():
        cause = "the value is infinite. Write a finite number there, or a limit such as >100."
        raise table.refusal(int(np.isinf(numbers).argmax()), column, cause)
    return numbers


def read_censoring(table: Table, column: int) -> Array:
    """-1 for below a limit, +1 for above and 0 for exact, in the cells that are numbers."""
    has = {sign: f"contains(c{column}::VARCHAR, '{sign}')" for sign in "<≤>≥"}
    sides = f"CASE WHEN {has['<']} OR {has['≤']} THEN -1 WHEN {has['>']} OR {has['≥']} THEN 1"
    return table.fetch(f"{sides} ELSE 0 END" if table.is_text(column) else "0")


def read_labels(table: Table, column: int) -> Array:
    text = f"trim(nfc_normalize(coalesce(c{column}::VARCHAR, '')), ' \t\n\u00a0{STORED}')"
    if not table.is_text(column):
        text = rf"regexp_replace({text}, '\.0*$|^-?nan$', '')"
    return table.fetch(f"if({text} = '\"', '', {text})")  # a ditto mark names nothing


def _parsed(table: Table, column: int, role: str | None, request: Request) -> Array:
    # Most columns show their decimal mark at once, and need be read only one way.
    evident = evident_decimal(table.sample[column])
    readings, failures = {}, []
    for mark in [evident] if evident and evident in request.notations else request.notations:
        reading = table.fetch(_number_sql(table, column, role, mark, request))
        if np.ma.getmaskarray(reading).any():
            failures.append(int(np.ma.getmaskarray(reading).argmax()))
        else:
            readings[mark] = np.asarray(reading)
    if not readings:
        place = max(failures)
        raise table.refusal(place, column, _why_unreadable(table, place, column, role, request))
    if len(readings) == 1:
        return readings.popitem()[1]
    numbers = readings["."]
    differs = (numbers != readings[","]) & ~np.isnan(numbers)
    if not differs.any():
        return numbers
    # A stray number in a column of notes is no evidence.
    texts = (cells for index, cells in enumerate(table.sample) if table.is_text(index))
    numeric = (cells for cells in texts if not any(map(is_name, cells)))
    if evident := evident_decimal(cell for cells in numeric for cell in cells):
        return readings[evident]
    cell = table.fetch(f"c{column}", f"place = {differs.argmax()}")[0]
    # 987 beside 1.234, and never 1.23, is how thousands points look.
    has_hundreds = np.any(~differs & np.isfinite(numbers) & (np.abs(numbers) >= 100))
    if "," in cell or has_hundreds or table.separator == ";":
        mark = "." if "." in cell else ","
        cause = f"in {quoted(cell)} the {mark!r} could mark decimals or thousands"
        remedy = f"Pass --decimal {mark!r} or --thousands {mark!r}."
        raise table.refusal(int(differs.argmax()), column, f"{cause}. {remedy}")
    return numbers


def _number_sql(table: Table, column: int, role: str | None, mark: str, request: Request) -> str:
    """SQL for the cell's number, NaN if it is missing, or null if it holds anything else."""
    cell, thousands = f"c{column}", request.notations[mark]
    first = next(filter(is_number, table.sample[column]), "")
    symbol = "".join(re.findall(notation.SYMBOL, first)[:1])
    bare = trimmed = f"trim({cell}, ' \t\n\u00a0\u202f')"
    if request.censored and role is None:
        bare = f"regexp_replace({bare}, '{LIMIT}', '')"
    if symbol:  # every number must have it
        bare = f"if(contains({cell}, '{symbol}'), trim(replace({bare}, '{symbol}', '')), NULL)"
    plain = f"translate({bare}, '\u2212' || {literal(mark + thousands)}, '-.')"
    # DuckDB reads most cells unaided, but would also read the label 2024_01, and +-1.
    quick = f"""CASE WHEN NOT ({bool(symbol)} OR contains({cell}, '{".,".replace(mark, "")}')
        OR contains({cell}, '_') OR contains({cell}, '+-'))
        THEN try_cast(replace({cell}, ',', '.') AS DOUBLE) END"""
    return f"""CASE WHEN {table.comment} THEN 'nan'::DOUBLE ELSE coalesce({quick}, CASE
        WHEN regexp_full_match({bare}, {literal(notation.number_pattern(mark, thousands))})
            THEN try_cast({plain} AS DOUBLE)
        WHEN {cell} IS NULL OR lower({trimmed}) IN ({", ".join(map(literal, notation.MISSING))})
            THEN 'nan'::DOUBLE
        WHEN starts_with({cell}, '{STORED}') AND {not symbol} THEN try_cast({cell}[2:] AS DOUBLE)
        WHEN {role == "event"} AND lower({trimmed}) IN ('true', 'yes', 'false', 'no')
            THEN (lower({trimmed}) IN ('true', 'yes'))::DOUBLE END) END"""


def _why_unreadable(
    table: Table, place: int, column: int, role: str | None, request: Request
) -> str:
    """No remedy here empties a cell: leaving out the values beyond a limit biases the fit."""
    cell = table.fetch(f"c{column}", f"place = {place}")[0].strip()
    is_limit = bool(re.match(LIMIT, cell))
    if role is None and is_limit and is_number(cell) and not request.censored:
        return f"{quoted(cell)} is a censored value. Pass censored=True to read such cells."
    remedy = "Write a plain number there, with no unit, or the limit that it lay beyond, as in <4."
    if role == "event":
        remedy = "Write 1, TRUE or yes for an event, and 0, FALSE or no for none."
    elif is_number(cell) and not (role and is_limit):
        remedy = "Use one decimal mark and one unit throughout the column, and check --decimal."
    elif re.fullmatch(notation.NON_DETECT, cell):
        remedy = f"Write the limit there, {'as a plain number' if role else 'as in <4'}."
    elif re.fullmatch(r"[\[(].+[,;].+[\])]|[\d.,]+ ?(-|\u2013|to) ?[\d.,]+", cell):
        remedy = "Give the ends of each bin in two columns, with --lower and --upper."
    elif place > 1 and len(table.lines) - place <= LAST_ROWS:
        count = request.drop_last + table.rows_from(place)
        remedy += f" If the row starts a footer, pass --drop-last {count}."
    elif place < LAST_ROWS and table.separator and is_name(cell):
        remedy += f" If the row holds names or units, pass --skip-rows {table.lines[place] - 1}."
    return f"{quoted(cell)} is not a number. {remedy}"
