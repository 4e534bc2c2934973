"""Choose the separator. DuckDB's own choice would split 3,6;79,1 at its commas."""

import re
from statistics import mode

from mixcheck.core.errors import InputError
from mixcheck.files.layout import is_remark
from mixcheck.files.notation import CENSORED, is_number, is_value, quoted
from mixcheck.files.request import CELL_BREAK, Request
from mixcheck.files.selection import name_key

_HEAD_LINES = 2000
_SAMPLE_LINES = 60
_REMEDIES = {
    ",": "--decimal ',' or --thousands ',' for one number, or --separator ','",
    " ": "--thousands space for one number, or --separator space",
}


def find_separator(head: list[str], request: Request) -> str:
    """The one that splits most lines as it does a header, and leaves the most digits in numbers.

    The lines of `head` have no separators inside quotes. CELL_BREAK means one column.
    """
    lines = [line for line in head if line.strip(" \t,;|")]
    lines = [line for line in lines if not is_remark(line)] or lines
    lines = lines[:_HEAD_LINES]
    with_digits = [line for line in lines if re.search(r"\d", line)]
    sample = with_digits[len(with_digits) // 4 :][-_SAMPLE_LINES:]
    others = [line.split(",") for line in sample if not _is_one_number(line)]
    if 2 * len(others) < len(sample) and not any(all(map(is_number, row)) for row in others):
        return _one_column_or_several(lines, request)
    scores: dict[str, tuple[bool, int]] = {}
    for separator in "\t;|, ":
        rows = [_split(line, separator) for line in sample]
        if rows and (width := mode(map(len, rows))) > 1:
            top = (_split(line, separator) for line in lines[: len(lines) // 2 + 1])
            has_header = any(len(row) == width and not any(map(is_value, row)) for row in top)
            digits = sum(len(cell.strip()) for row in rows for cell in row if is_number(cell))
            # Spaces also occur inside cells, and in titles of any number of words.
            if separator != " " or not any(has_header for has_header, _ in scores.values()):
                scores[separator] = (has_header and separator != " ", digits)
    return max(scores, key=scores.__getitem__, default=CELL_BREAK)


def _one_column_or_several(lines: list[str], request: Request) -> str:
    """Settle lines such as 3,6 or 120 450, which are one number or two."""
    numbers = [CENSORED.sub("", line) for line in lines if _is_one_number(line)]
    above = lines[: next(index for index, line in enumerate(lines) if _is_one_number(line))]
    header = next((line for line in reversed(above) if not is_value(line)), "")
    names, notations = request.names, request.notations
    is_claimed = {",": len(notations) == 1, " ": notations[0].thousands.startswith(" ")}
    for separator in ", ":
        widths = {len(_split(line.strip("$€£% "), separator)) for line in numbers}
        keys = [name_key(name) for name in _split(header, separator)]
        if max(widths) == 1:
            continue
        if len(keys) == max(widths):
            # "mass, kg" and "body mass" may each be one name.
            is_asked_for = set(map(name_key, names)) & set(keys[separator == "," :])
            if is_asked_for or (separator == "," and ", " not in header):
                return separator
        if len(names) > 1:
            return separator
        is_named = name_key(header) in map(name_key, names)
        is_one_name = len(keys) != max(widths) and len(header.split()) > 0 and not _pairs(numbers)
        if not (len(widths) > 1 or is_claimed[separator] or is_named or is_one_name):
            raise InputError(
                f"The line {quoted(numbers[0])} could be one number or several columns. "
                f"Pass {_REMEDIES[separator]} for columns."
            )
    return CELL_BREAK


def _pairs(lines: list[str]) -> bool:
    """Whether the halves are unlike a number's: a running index, or both 3,5 and 3,50."""
    wholes, _, fractions = zip(*(line.partition(",") for line in lines), strict=True)
    is_index = len(lines) > 4 and wholes == tuple(str(i + 1) for i in range(len(lines)))
    is_padded = any(len(digits) > 1 and digits.endswith("0") for digits in fractions)
    is_plain = all(map(str.isdecimal, fractions))
    return is_index or (is_plain and is_padded and len(set(map(len, fractions))) > 1)


def _is_one_number(line: str) -> bool:
    has_empty_cell = "\t" in line or line.startswith(",")
    return not has_empty_cell and is_number(CENSORED.sub("", line, count=1))


def _split(line: str, separator: str) -> list[str]:
    return line.split() if separator == " " else line.split(separator)
