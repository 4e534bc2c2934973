"""Refuse rows that summarise the others: fitted as data, they would pass for a component."""

import re
from collections.abc import Callable, Mapping
from decimal import Decimal

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.files.grid import CELL_BREAK, Table, literal
from mixcheck.files.notation import quoted

LAST_ROWS = 10

_OVERRIDE = "--keep-totals if it is data"
_LABEL = re.compile(
    r"(?i)((grand|sub|overall|column)[ -]?)?("
    r"(?P<total>totals?|totale|totaal|sum|summe|summa|somme|suma|(ins)?gesamt|итого|合计|合計|합계)"
    r"|mean|average|avg|mittelwert|moyenne|promedio|median|(min|max)(imum)?|count"
    r"|sd|std|std?\.? ?dev|standard deviation|variance)\.?( ?\(.*\))? ?:?"
)


@np.errstate(all="ignore")
def refuse_totals(
    table: Table,
    column: int,
    values: Array,
    dropped: int,
    may_sum: Callable[[int], bool] = lambda place: True,
) -> None:
    """Look at the last rows, the first, and those that say total. Skipped rows hold NaN.

    A row without a label is taken for a summary only if `may_sum` holds at its place.
    """
    places = np.flatnonzero(~np.isnan(values))
    given, last = values[places], places[1:][-LAST_ROWS:]
    texts: Array = last
    if len(last):
        texts = table.fetch("text", f"place >= {last[0]}")[last - last[0]]
    for index, text in enumerate(texts, len(places) - len(last)):
        place, value, above = int(places[index]), given[index], given[:index]
        kind = _labelled(table, place, text, value, above)
        if kind or ((kind := _summary(value, above)) and may_sum(place)):
            cause = f"{value:.12g} looks like {kind} of the rows above it"
            remedy = f"Pass --drop-last {dropped + table.rows_from(place)} to end the table there"
            raise table.refusal(place, column, f"{cause}. {remedy}, or {_OVERRIDE}.")
    first_sums = len(places) and _summary(given[0], given[1:]) == "the total"
    is_first = first_sums and may_sum(int(places[0]))
    for at in places[:1] if is_first else _subtotals(np.nan_to_num(values), table.says_total):
        cause = f"{values[at]:.12g} is a total of the rows next to it"
        raise table.refusal(int(at), column, f"{cause}. Remove the totals, or pass {_OVERRIDE}.")


def stands_for_all(values: Array, ends: Mapping[str, Array], weights: Array, place: int) -> bool:
    """Whether the row's bin spans all others, or its value is their mean or a far-off code.

    Its weight alone cannot tell, since half of a sample often shares one value.
    """
    others = np.isfinite(weights) & (np.arange(len(weights)) != place)
    if not values.shape[1]:
        lower, upper = ends["lower"], ends["upper"]
        return not ((lower < lower[place]) | (upper > upper[place]))[others].any()
    others &= np.isfinite(values[:, 0])
    value, rest = values[place, 0], values[others, 0]
    if np.isnan(value) or not len(rest):
        return False
    mean, span = weights[others] @ rest / weights[others].sum(), np.ptp(rest)
    is_mean = abs(value - mean) <= 0.51 * 10.0 ** -_digits(value) < span / 50
    return bool(is_mean or np.abs(rest - value).min() > 2 * span)


def _labelled(table: Table, place: int, text: str, value: float, above: Array) -> str | None:
    """A label is not enough: Average may be a rating, and Total a category that recurs."""
    for label in filter(None, (_LABEL.fullmatch(cell.strip()) for cell in text.split(CELL_BREAK))):
        recurs = len(table.fetch("1", f"place < {place} AND contains(text, {literal(label[0])})"))
        variance = above.var(ddof=len(above) > 1)
        statistics = [*np.quantile(above, [0, 0.5, 1]), above.mean(), variance, variance**0.5]
        tolerance = 0.51 * 10.0 ** -_digits(value) + variance**0.5 / 100
        matches = np.isclose([*statistics, len(above)], value, 0, tolerance).any()
        if not recurs and (label["total"] or matches):
            return f"a total or other summary ({quoted(label[0])})"
    return None


def _summary(value: float, others: Array) -> str | None:
    """Whether the value is the others' total or mean, more exactly than chance would have it."""
    if len(others) < 5:
        return None
    total = others.sum()
    largest = max(others.max(), -others.min())
    digits = _digits(value)
    # A spreadsheet adds up the unrounded values, so a far-off total need not match exactly.
    tolerance = 2e-3 if abs(value) > 2.5 * largest else 1e-9
    if abs(value) > largest and abs(value - total) <= tolerance * abs(value):
        return "the total"
    for kind, expected in (("the total", total), ("the mean", total / len(others))):
        if abs(value - expected) <= 0.51 * 10.0**-digits:
            is_finer = digits > 0 and np.array_equal(others.round(digits - 1), others)
            if is_finer or 10.0**-digits < 2e-6 * np.ptp(np.quantile(others, [0.25, 0.75])):
                return kind
    return None


def _subtotals(values: Array, marked: Array) -> Array:
    """The marked rows that are the sum of the run of rows above or below them."""
    edges, sums = np.r_[-1, marked, len(values)], np.r_[0, np.cumsum(values)]
    runs = np.where(np.diff(edges) > 2, sums[edges[1:]] - sums[edges[:-1] + 1], np.nan)
    adds_up = np.isclose([runs[:-1], runs[1:]], values[marked], 1e-4, 0).any(axis=0)
    return marked[adds_up & (values[marked] != 0)]


def _digits(value: float) -> int:
    return max(-int(Decimal(f"{value:.12g}").as_tuple().exponent), 0)
