"""Refuse rows that summarise the others: fitted as data, they would pass for a component."""

import re
from decimal import Decimal

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.files.notation import quoted
from mixcheck.files.request import CELL_BREAK, Table

LAST_ROWS = 10

_FEWEST_OTHERS = 5
_LABEL = r"((grand|sub|overall|column)[ -]?)?({})\.?( ?\(.*\))? ?:?"
_TOTAL = re.compile(
    _LABEL.format(
        "totals?|totale|totaal|sum|summe|summa|somme|suma|(ins)?gesamt|итого|合计|合計|합계"
    ),
    re.IGNORECASE,
)
_STATISTIC = re.compile(
    _LABEL.format(
        r"mean|average|avg|mittelwert|moyenne|promedio|median|(min|max)(imum)?|count"
        r"|sd|std|std?\.? ?dev|standard deviation|variance"
    ),
    re.IGNORECASE,
)
_OVERRIDE = "--keep-totals if it is data."


def refuse_totals(table: Table, name: str, column: Array, dropped: int) -> None:
    """`column` has NaN in the rows that are skipped."""
    places = np.flatnonzero(~np.isnan(column))
    values = column[places]
    with np.errstate(all="ignore"):
        for place in range(max(len(values) - LAST_ROWS, 1), len(values)):
            index, value, above = places[place], float(values[place]), values[:place]
            kind = _labelled_kind(table, index, value, above) or _exact_kind(value, above)
            if kind:
                raise table.refusal(
                    index,
                    name,
                    f"{value:.12g} looks like "
                    f"{kind} of the rows above it. Pass --drop-last "
                    f"{dropped + table.rows_from(index)} to end the table there, or {_OVERRIDE}",
                )
        inner = _subtotal(table, np.nan_to_num(column))
        if len(values) and _exact_kind(float(values[0]), values[1:]) == "the total":
            inner = places[0]
    if inner is not None:
        raise table.refusal(
            inner,
            name,
            f"{column[inner]:.12g} is a total of "
            f"the rows next to it. Export the table without totals, or pass {_OVERRIDE}",
        )


def _labelled_kind(table: Table, index: int, value: float, above: Array) -> str | None:
    """A label is not enough: Average may be a rating, and Total a category that recurs."""
    for label in map(str.strip, table.rows[index].split(CELL_BREAK) if table.rows else ()):
        is_total = _TOTAL.fullmatch(label)
        if not is_total and not _STATISTIC.fullmatch(label):
            continue
        if any(label in row for row in table.rows[:index]):
            continue
        statistics = [above.mean(), np.median(above), above.min(), above.max(), len(above)]
        statistics += [above.std(ddof=1), above.var(ddof=1)] if len(above) > 1 else []
        if is_total or np.isclose(statistics, value, 0, _rounding(value) + above.std() / 100).any():
            return f"a total or other summary ({quoted(label)})"
    return None


def _exact_kind(value: float, others: Array) -> str | None:
    """Whether the value is the others' total or mean, more exactly than chance would have it."""
    if len(others) < _FEWEST_OTHERS:
        return None
    rounding, total, largest = _rounding(value), others.sum(), np.abs(others).max()
    # A spreadsheet adds up the unrounded values, so a far-off total need not match exactly.
    if abs(value) > 2.5 * largest and abs(value - total) <= 2e-3 * abs(value):
        return "the total"
    if abs(value - total) <= 1e-9 * abs(value) and abs(value) > largest:
        return "the total"
    for kind, expected in (("the total", total), ("the mean", total / len(others))):
        if abs(value - expected) <= rounding:
            digits = _digits(value)
            is_finer = digits > 0 and np.array_equal(others.round(digits - 1), others)
            if is_finer or rounding < 1e-6 * np.ptp(np.quantile(others, [0.25, 0.75])):
                return kind
    return None


def _subtotal(table: Table, column: Array) -> int | None:
    """A row inside the table that is labelled as a total, and adds up as one."""
    edges = [-1, *(i for i, row in enumerate(table.rows) if "otal" in row or "OTAL" in row)]
    for before, index, after in zip(edges, edges[1:], [*edges[2:], len(column)], strict=False):
        for part in (column[before + 1 : index], column[index + 1 : after]):
            if len(part) > 1 and column[index] and np.isclose(part.sum(), column[index], 1e-4, 0):
                return index
    return None


def _digits(value: float) -> int:
    return max(-int(Decimal(f"{value:.12g}").as_tuple().exponent), 0)


def _rounding(value: float) -> float:
    return 0.51 * 10.0 ** -_digits(value)
