"""Refuse rows that summarise the others: fitted as data, they would pass for a component."""

import re
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from mixcheck.core.errors import InputError
from mixcheck.files.notation import Row, quoted
from mixcheck.files.request import Columns

LAST_ROWS = 10

_LABEL = re.compile(
    r"((grand|sub|overall|column)[ -]?)?"
    r"(totals?|totale|totaal|sum|summe|summa|somme|suma|gesamt|insgesamt|итого|合计|合計|합계"
    r"|mean|average|avg|mittelwert|moyenne|promedio|median|std\.? ?dev|standard deviation)"
    r"\.?( ?\(.*\))? ?:?",
    re.IGNORECASE,
)
# Each of these may be a name or a category, but not two of them together.
_WEAK_LABELS = {"min", "max", "minimum", "maximum", "count", "sd", "std", "stdev", "variance"}
_FEWEST_OTHERS = 5


def refuse_totals(columns: Columns, dropped: int) -> None:
    values = columns.values
    first_of_last = len(values) - len(columns.last_rows)
    labels = _labels([row for _, row in columns.last_rows])
    for index, (number, _) in enumerate(columns.last_rows, start=first_of_last):
        if np.isnan(values[index]).any():
            continue
        remedy = (
            f"Pass --drop-last {dropped + len(values) - index} to leave out the rows from there "
            "on, or move the row up if it is data."
        )
        label = labels[index - first_of_last]
        # A label that recurs is a category, such as a statistic in a long table.
        if label and labels.count(label) == 1:
            raise InputError(
                f"Row {number} is labelled {quoted(label)}, like a total or other summary. {remedy}"
            )
        for name, column in zip(columns.names, values.T, strict=True):
            if kind := _summary_kind(float(column[index]), column[:index]):
                raise InputError(
                    f"Row {number}, column {quoted(name)}: {column[index]:.12g} is the {kind} of "
                    f"the rows above it. {remedy}"
                )
    _refuse_leading_total(columns)
    _refuse_subtotals(columns)


def _labels(rows: list[Row]) -> list[str | None]:
    rows = [[cell.strip() for cell in row] for row in rows]
    weak = {cell for row in rows for cell in row if cell.lower().rstrip(":") in _WEAK_LABELS}
    weak = weak if len(weak) > 1 else set()
    return [next((c for c in row if c in weak or _LABEL.fullmatch(c)), None) for row in rows]


def _summary_kind(value: float, column: NDArray[np.float64]) -> str | None:
    """Whether the value is the column's total or mean, more exactly than chance would have it."""
    others = column[~np.isnan(column)]
    if len(others) < _FEWEST_OTHERS or np.isnan(value):
        return None
    digits = max(-int(Decimal(f"{value:.12g}").as_tuple().exponent), 0)
    rounding = 0.51 * 10.0**-digits
    with np.errstate(all="ignore"):
        total, largest = others.sum(), np.abs(others).max()
        # A spreadsheet adds up the unrounded values, so a far-off total need not match exactly.
        if abs(value) > 2.5 * largest and abs(value - total) <= 2e-3 * abs(value):
            return "total"
        if abs(value - total) <= rounding:
            is_exact = abs(value - total) <= 1e-9 * abs(value)
            if (is_exact and abs(value) > largest) or rounding < 1e-5 * _spread(others):
                return "total"
        if abs(value - total / len(others)) <= rounding:
            is_finer = digits > 0 and np.array_equal(others.round(digits - 1), others)
            if is_finer or rounding < 1e-6 * _spread(others):
                return "mean"
    return None


def _spread(values: NDArray[np.float64]) -> float:
    return float(np.ptp(np.quantile(values, [0.25, 0.75])))


def _refuse_leading_total(columns: Columns) -> None:
    for name, column in zip(columns.names, columns.values.T, strict=True):
        if len(column) and _summary_kind(float(column[0]), column[1:]) == "total":
            raise InputError(
                f"The first value of column {quoted(name)}, {column[0]:.12g}, is the total of the "
                "others. Delete its row, or move it down if it is data."
            )


def _refuse_subtotals(columns: Columns) -> None:
    """A row labelled as a total must also add up: 'Total protein' may be data."""
    column = np.nan_to_num(columns.values[:, 0]) if columns.subtotals else np.empty(0)
    edges = [-1, *sorted(columns.subtotals), len(column)]
    for before, index, after in zip(edges, edges[1:], edges[2:], strict=False):
        for part in (column[before + 1 : index], column[index + 1 : after]):
            if len(part) > 1 and column[index] and np.isclose(part.sum(), column[index], 1e-4, 0):
                raise InputError(
                    f"Row {columns.subtotals[index]} is a total of the rows next to it. "
                    "Delete the totals and subtotals from the table."
                )
