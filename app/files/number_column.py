"""Turn a column of text into numbers, in the one notation that fits all of it."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from mixcheck.core.errors import InputError
from mixcheck.files.notation import SYMBOL, Notation, is_number, quoted

_RANGE = re.compile(r"[\[(].+[,;].+[\])]|[\d.,]+ ?(-|\u2013|to) ?[\d.,]+")


class UnreadableCellError(InputError):
    """A cell is not a number. The caller may know a better remedy for its row."""

    def __init__(self, row: int, column: str, cell: str) -> None:
        self.row = row
        self.cause = f"Row {row}, column {quoted(column)}: {quoted(cell)} is not a number"
        if is_number(cell):
            self.cause += " in the notation of this column"
            remedy = "Use one decimal mark and one unit throughout, and check --decimal."
        elif _RANGE.fullmatch(cell.strip()):
            remedy = "For a histogram, give the midpoint of each bin."
        else:
            remedy = "Write a plain number there, or leave the cell empty to skip the row."
        super().__init__(f"{self.cause}. {remedy}")


class NumberColumn:
    """Reads batches of cells in every notation that has fitted so far."""

    def __init__(self, name: str, notations: Sequence[Notation]) -> None:
        self.name = name
        self._readings: dict[Notation, list[NDArray[np.float64]]] = {n: [] for n in notations}
        self._symbol: str | None = None
        self._ambiguous: tuple[int, str] | None = None

    def extend(self, cells: Sequence[str], rows: Sequence[int]) -> None:
        if self._symbol is None and (first := next(filter(is_number, cells), None)):
            self._symbol = "".join(SYMBOL.findall(first))
        failures = []
        for notation, batches in list(self._readings.items()):
            numbers = notation.read_all(cells, self._symbol or "")
            if isinstance(numbers, int):
                failures.append(numbers)
                del self._readings[notation]
            else:
                batches.append(numbers)
        if not self._readings:
            raise UnreadableCellError(rows[max(failures)], self.name, cells[max(failures)])
        latest = [batches[-1] for batches in self._readings.values()]
        check_finite(latest[0], self.name, rows)
        if self._ambiguous is None and len(latest) > 1:
            differ = np.flatnonzero((latest[0] != latest[1]) & ~np.isnan(latest[0])).tolist()
            self._ambiguous = (rows[differ[0]], cells[differ[0]]) if differ else None

    def finish(self, evident_decimal: str | None, *, expect_point: bool) -> NDArray[np.float64]:
        """The numbers. Where 1,234 or 1.234 fits both notations, other columns may settle it."""
        readings = {n.decimal: np.concatenate([[], *parts]) for n, parts in self._readings.items()}
        if len(readings) == 1 or self._ambiguous is None:
            return next(iter(readings.values()))
        if evident_decimal:
            return readings[evident_decimal]
        row, cell = self._ambiguous
        # 987 beside 1.234, and never 1.23, is how thousands points look.
        has_hundreds = np.any((readings["."] == readings[","]) & (np.abs(readings["."]) >= 100))
        if "." in cell and expect_point and not has_hundreds:
            return readings["."]
        mark = "." if "." in cell else ","
        raise InputError(
            f"Row {row}, column {quoted(self.name)}: in {quoted(cell)} the {mark!r} could mark "
            f"decimals or thousands. Pass --decimal {mark!r} or --thousands {mark!r}."
        )


def check_finite(numbers: NDArray[np.float64], column: str, rows: Sequence[int]) -> None:
    if infinite := np.flatnonzero(np.isinf(numbers)).tolist():
        raise InputError(
            f"Row {rows[infinite[0]]}, column {quoted(column)}: the value is infinite. "
            "Write a finite number there, or leave the cell empty to skip the row."
        )
