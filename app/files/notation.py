"""Numbers as people write them: decimal marks, thousands separators, currency and NA."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mixcheck.core.errors import InputError

MISSING = frozenset({"", ".", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "\\n"})
STORED = "\x1d"  # white space that precedes a number which a workbook holds as a number
SYMBOL = re.compile("[$€£¥₹₩₽%]")
ERROR = re.compile(r"#(N/A|[A-Z/0_]+[!?]|#+)")  # as spreadsheets show them
CENSORED = re.compile(r"\s*([<>≤≥])=?\s*(?=[-+\u2212$€£]?[.,]?\d)")
NON_DETECT = re.compile(
    r"[<>≤≥].*|n[./]?[dq]\.?|b[dq]l|bl[dq]|b?[lu]?lo[dq]|(not?n?|un)[ -]?detect.*|"
    r"(below|above) (the )?(lo[dq]|detect|limit|quant|range).*",
    re.IGNORECASE,
)
# A number with a unit, a currency or a remark, but not a date or a time of day.
_MEASUREMENT = re.compile(
    r"([^\w#]{0,3}|[A-Z]{3} )\d[\d.,]*+(?![-/:]\d|.*[- ]\d{4}\b|-\w+-\d)(?![a-f]+\d+[a-f]).*"
)
_NEVER_DECIMAL = " \u00a0\u2009\u202f'\u2019"


@dataclass(frozen=True)
class Notation:
    """One way to write numbers: a decimal mark, and the marks that may group thousands."""

    decimal: str
    thousands: str

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        mark = f"[{re.escape(self.thousands)}]"
        # Pairs of digits are the Indian grouping, as in 12,34,567.
        grouped = rf"[1-9]\d{{0,2}}({mark}\d{{3}})+|[1-9]\d?({mark}\d\d)+{mark}\d{{3}}"
        return re.compile(rf"[+-]?(\d*|{grouped})([{self.decimal}]\d+)?([eE][+-]?\d+)?")

    @cached_property
    def _to_plain(self) -> dict[int, int | None]:
        return str.maketrans(self.decimal, ".", self.thousands)

    def read(self, cell: str, symbol: str = "") -> float | None:
        """The cell's number, NaN if it is missing, or None if it holds anything else."""
        if is_missing(cell):
            return math.nan
        if symbol not in cell and "inf" not in cell.lower():
            return None
        if cell.startswith(STORED):
            return POINT.read(cell[1:])
        text = cell.replace(symbol, "", 1).replace("\u2212", "-").strip()
        if self._pattern.fullmatch(text):
            text = text.translate(self._to_plain)
        elif not self._suits_float(text):
            return None
        try:
            return float(text)
        except ValueError:
            return None

    def read_all(self, cells: Sequence[str], symbol: str = "") -> NDArray[np.float64] | int:
        """The cells' numbers, or the index of the first cell that cannot be read."""
        if not symbol and self._suits_float("".join(cells)):
            plain = cells if self.decimal == "." else [cell.replace(",", ".") for cell in cells]
            with suppress(ValueError):
                return np.fromiter(map(float, plain), np.float64, len(cells))
            with suppress(ValueError):
                return np.array([math.nan if is_missing(cell) else float(cell) for cell in plain])
        numbers = []
        for index, cell in enumerate(cells):
            if (number := self.read(cell, symbol)) is None:
                return index
            numbers.append(number)
        return np.array(numbers)

    def _suits_float(self, text: str) -> bool:
        # Python would read the label 2024_01 as a number.
        return "_" not in text and ("," if self.decimal == "." else ".") not in text


POINT = Notation(".", "," + _NEVER_DECIMAL)
COMMA = Notation(",", "." + _NEVER_DECIMAL)


def allowed_notations(decimal: str | None, thousands: str | None) -> tuple[Notation, ...]:
    """The notations that --decimal and --thousands leave open."""
    marks = _NEVER_DECIMAL if thousands in ("space", " ") else thousands
    allowed = tuple(
        Notation(notation.decimal, marks or notation.thousands)
        for notation in (POINT, COMMA)
        if decimal in (None, notation.decimal) and (marks or "") in notation.thousands
    )
    if not allowed:
        raise InputError(
            "--decimal takes a point or a comma, and --thousands the other of the two, "
            "an apostrophe or the word space."
        )
    return allowed


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def is_number(cell: str) -> bool:
    """Whether the cell is a number in any notation."""
    return next(_decimal_marks(cell), None) is not None


def is_value(cell: str) -> bool:
    """Whether the cell is a measurement of any kind, even one that cannot be read."""
    text = cell.strip()
    if is_missing(text):
        return False
    return is_number(text) or any(
        kind.fullmatch(text) for kind in (_MEASUREMENT, NON_DETECT, ERROR)
    )


def evident_decimal(cells: Iterable[str]) -> str | None:
    """The decimal mark of the cells that can be read in one way only, if they all agree."""
    marks = {"".join(_decimal_marks(cell)) for cell in cells} & {".", ","}
    return marks.pop() if len(marks) == 1 else None


def _decimal_marks(cell: str) -> Iterator[str]:
    bare = SYMBOL.sub("", cell, count=1)
    for notation in (POINT, COMMA):
        if (number := notation.read(bare)) is not None and not math.isnan(number):
            yield notation.decimal


def quoted(text: str) -> str:
    """The user's text for a message: short, and with control characters escaped."""
    text = text.strip()
    return repr(text if len(text) <= 60 else text[:57] + "...")
