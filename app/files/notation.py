"""What a cell holds. The patterns are read both by Python and by DuckDB."""

import re
from collections.abc import Iterable

from mixcheck.core.errors import InputError

MISSING = ("", ".", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "\\n")
STORED = "\x1d"  # white space that precedes a number which a workbook holds as a number
SYMBOL = "[$€£¥₹₩₽%]"
LIMIT = "^[<>≤≥]=? *"
ERROR = "#(N/A|[A-Z/0_]+[!?]|#+)"  # as spreadsheets show them
REMARK = r" *#+(\s+[^\d\s+-]|\s*$)"  # a comment in words, which an id such as #12 is not
NON_DETECT = (
    r"(?i:[<>≤≥].*|n[./]?[dq]\.?|b[dq]l|bl[dq]|b?[lu]?lo[dq]|(not?n?|un)[ -]?detect.*|"
    r"(below|above) (the )?(lo[dq]|detect|limit|quant|range).*)"
)
# A number with a unit, a currency or a remark, but not a date or a time of day.
_MEASUREMENT = (
    r"([^\w#]{0,3}|[A-Z]{3} )\d[\d.,]*+(?![-/:]\d|.*[- ]\d{4}\b|-\w+-\d)(?![a-f]+\d+[a-f]).*"
)
_MINUS = "\u2212"
_SPACES = " \u00a0\u2009\u202f"
_NOTATIONS = {".": f",{_SPACES}'\u2019", ",": f".{_SPACES}'\u2019"}


def number_pattern(decimal: str, thousands: str) -> str:
    # Pairs of digits are the Indian grouping, as in 12,34,567.
    whole = rf"\d+|[1-9]\d{{0,2}}([{thousands}]\d{{2,3}})*[{thousands}]\d{{3}}"
    return rf"[-+{_MINUS}]?(({whole})([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?"


_NUMBERS = {pair[0]: re.compile(number_pattern(*pair), re.ASCII) for pair in _NOTATIONS.items()}


def allowed_notations(decimal: str | None, thousands: str | None) -> dict[str, str]:
    """The thousands marks of each decimal mark that --decimal and --thousands leave open."""
    marks = _SPACES if thousands in ("space", " ") else thousands or ""
    allowed = {
        mark: marks or others
        for mark, others in _NOTATIONS.items()
        if decimal in (None, mark) and marks in others
    }
    if not allowed:
        raise InputError(
            "--decimal takes a point or a comma, and --thousands the other of the two, "
            "an apostrophe or the word space."
        )
    return allowed


def decimal_marks(cell: str) -> str:
    """The decimal marks under which the cell is a number, perhaps with a limit or a currency."""
    bare = re.sub(f"{LIMIT}|{SYMBOL}", "", cell.strip()).strip()
    return "".join(mark for mark, number in _NUMBERS.items() if number.fullmatch(bare))


def evident_decimal(cells: Iterable[str]) -> str | None:
    """The decimal mark of the typed cells that can be read in one way only, if they all agree."""
    marks = {decimal_marks(cell) for cell in cells if STORED not in cell} & {".", ","}
    return marks.pop() if len(marks) == 1 else None


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def is_number(cell: str) -> bool:
    return bool(decimal_marks(cell))


def is_value(cell: str) -> bool:
    """Whether the cell is a measurement of any kind, even one that cannot be read."""
    kinds = f"{_MEASUREMENT}|{NON_DETECT}|{ERROR}|[-+]?(?i:inf)"
    return not is_missing(cell) and bool(re.fullmatch(kinds, cell.strip()) or is_number(cell))


def is_name(cell: str) -> bool:
    return not is_missing(cell) and not is_value(cell)


def quoted(text: str) -> str:
    """The user's text for a message: short, and with control characters escaped."""
    text = text.strip()
    return repr(text if len(text) <= 60 else text[:57] + "...")
