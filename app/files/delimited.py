"""Split a text file into rows of cells, and work out its separator."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from mixcheck.core.errors import InputError
from mixcheck.files.grid import read_grid
from mixcheck.files.layout import take_head
from mixcheck.files.notation import Row, is_number, quoted
from mixcheck.files.request import Columns, Request
from mixcheck.files.selection import name_key

_ONE_COLUMN = "\x1f"  # a separator that text does not hold
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_SAMPLE_ROWS = 60
_REMEDIES = {
    ",": "--decimal ',' or --thousands ',' for one number, or --separator ','",
    " ": "--thousands space for one number, or --separator space",
}


def read_delimited(path: Path, request: Request, separator: str | None, encoding: str) -> Columns:
    if separator is not None:
        separator = _SEPARATOR_NAMES.get(separator.lower(), separator)
        if len(separator) != 1 or separator in '"\r\n':
            raise InputError("--separator takes one character, or the word tab or space.")
    try:
        file = path.open(encoding=encoding)
    except LookupError:
        raise InputError(
            f"There is no text encoding {quoted(encoding)}. Try --encoding cp1252 or utf-16."
        ) from None
    try:
        with file:
            lines = chain([file.readline().removeprefix("\ufeff")], file)
            return _read_lines(islice(lines, request.skip_rows, None), request, separator)
    except UnicodeError:
        raise InputError(
            f"The file is not {encoding} text. Save it as CSV UTF-8, or pass --encoding "
            "(Excel on Windows writes cp1252, or utf-16 for 'Unicode Text')."
        ) from None


def _read_lines(lines: Iterator[str], request: Request, separator: str | None) -> Columns:
    head = take_head(lines, lambda line: not line.startswith("#") and _has_digit(line))
    if len(head) == 1:
        head[0] = head[0].strip().removeprefix("[").removesuffix("]")  # as Python prints a list
    if head and (hint := _EXCEL_HINT.fullmatch(head[0])):
        separator, head[0] = separator or hint[1], "\n"
    separator = separator or _find_separator(head, request)
    # Between commas, one cell more than the header is likelier a decimal comma than a row name.
    row_names = separator != "," or any(line.startswith('"') for line in head[-2:])
    reader = _split(chain(head, lines), separator)
    try:
        return read_grid(reader, request, separator=separator, row_names=row_names)
    except csv.Error as error:
        raise InputError(
            f"The text cannot be split into cells ({error}) at or above line "
            f"{getattr(reader, 'line_num', 0) + (request.skip_rows or 0)}. "
            'Look for a stray quote ("), or pass --separator.'
        ) from None


def _split(lines: Iterable[str], separator: str, *, strict: bool = True) -> Iterator[Row]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    trim = separator != _ONE_COLUMN  # else a line of spaces would look like a missing value, ""
    # Unless it is strict, the reader lets an unclosed quote swallow the rest of the file.
    return csv.reader(lines, delimiter=separator, skipinitialspace=trim, strict=strict)


def _find_separator(head: list[str], request: Request) -> str:
    """The separator that splits most lines and leaves the most digits in whole numbers."""
    lines = [line.strip("\n") for line in head if line.strip(" \t\n,;|")]
    lines = [line for line in lines if not line.startswith("#")] or lines
    with_digits = list(filter(_has_digit, lines))
    sample = with_digits[len(with_digits) // 4 :][-_SAMPLE_ROWS:]
    if 2 * sum(map(_is_one_number, sample)) > len(sample):
        return _one_column_or_several(lines, request)

    tables = {separator: _split_each(sample, separator) for separator in "\t;|, "}
    splitting = [s for s, rows in tables.items() if 2 * sum(len(r) > 1 for r in rows) > len(rows)]
    # Spaces also occur inside cells, so they yield to a separator that the header shares.
    shared = [s for s in splitting if s != " " and _splits_a_header(lines, s)]
    return max(
        shared or splitting,
        key=lambda s: sum(len(c.strip()) for row in tables[s] for c in row if is_number(c)),
        default=_ONE_COLUMN,
    )


def _one_column_or_several(lines: list[str], request: Request) -> str:
    """Settle lines such as 3,6 or 120 450, which are one number or two."""
    start = next(index for index, line in enumerate(lines) if _is_one_number(line))
    header = lines[start - 1] if start else ""
    numbers = list(filter(_is_one_number, lines))
    for separator in ", ":
        rows = _split_each(numbers, separator)
        widths = set(map(len, rows))
        names = [name_key(name) for name in _split_each([header], separator)[0]]
        if max(widths) == 1:
            continue
        if len(names) == max(widths):
            # "mass, kg" and "body mass" may each be one name.
            is_asked_for = set(map(name_key, request.names)) & set(names[separator == "," :])
            if is_asked_for or (separator == "," and ", " not in header):
                return separator
        elif names and not (widths == {2} and separator == "," and _are_pairs(rows)):
            continue
        if len(widths) > 1 or _is_part_of_numbers(separator, request):
            continue
        if len(request.names) > 1:
            return separator
        raise InputError(
            f"The line {quoted(numbers[0])} could be one number or several columns. "
            f"Pass {_REMEDIES[separator]} for columns."
        )
    return _ONE_COLUMN


def _are_pairs(rows: list[Row]) -> bool:
    """Whether the halves are unlike a number's: a running index, or both 3,5 and 3,50."""
    is_index = len(rows) > 4 and all(row[0] == str(i + 1) for i, row in enumerate(rows))
    fractions = [row[1] for row in rows]
    is_padded = any(len(digits) > 1 and digits.endswith("0") for digits in fractions)
    is_plain = all(map(str.isdecimal, fractions))
    return is_index or (is_plain and is_padded and len(set(map(len, fractions))) > 1)


def _is_part_of_numbers(mark: str, request: Request) -> bool:
    """Whether --decimal or --thousands has claimed the mark."""
    claimed = request.notations[0].thousands
    return len(request.notations) == 1 if mark == "," else claimed.startswith(mark)


def _has_digit(line: str) -> bool:
    return any(map(str.isdecimal, line))


def _is_one_number(line: str) -> bool:
    has_empty_cell = "\t" in line or line.startswith(",")
    return not has_empty_cell and is_number(line.strip().removeprefix('"').removesuffix('"'))


def _splits_a_header(lines: list[str], separator: str) -> bool:
    rows = _split_each(lines[:_SAMPLE_ROWS], separator)
    return any(len(row) > 1 and not any(map(is_number, row)) for row in rows[: len(rows) // 2 + 1])


def _split_each(lines: list[str], separator: str) -> list[Row]:
    """Line by line, so that a quote which the wrong separator leaves open spoils one line only."""
    rows = []
    for line in lines:
        try:
            rows.append(next(_split([line], separator, strict=False)))
        except csv.Error:
            rows.append([line])
    return rows
