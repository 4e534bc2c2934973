"""Values that lie far from all the others, whatever a fit makes of them."""

from collections.abc import Iterator

import numpy as np

from mixcheck.compare.evidence.records import Gross, Heap
from mixcheck.core import thresholds
from mixcheck.core.arrays import Array
from mixcheck.core.data.source import Source
from mixcheck.core.wording import MOST_NAMED, counted, listed
from mixcheck.em.distribution import Distribution

_FEWEST_VALUES = 5
_CLEAR_GAP = 0.5  # as `GROSS_GAP`; far less than a gross gap can draw a component onto one value


def outliers(source: Source) -> tuple[Heap, ...]:
    """The values that lie apart from the rest, or all of a few, on which components collapse."""
    found = []
    for column, margin in enumerate(source.margins):
        values, apart = margin.values, np.full(len(margin.values), True)
        if len(values) > _FEWEST_VALUES:
            low, high = _bulk(values, thresholds.GROSS_VALUES, _CLEAR_GAP)
            apart = (values < low) | (values > high)
        pairs = zip(values[apart].tolist(), margin.counts[apart].tolist(), strict=True)
        found += [Heap(column, value, count, None) for value, count in pairs]
    return tuple(found)


def gross_outliers(source: Source, fit: Distribution | None) -> Iterator[Gross]:
    """Those of each column that has any. A heavy tail would take them in without a word."""
    rows = source.local if source.given is None else source.given
    for column in range(rows.n_columns):
        values = source.margins[column].values
        lower = upper = rows.values[:, column]
        if "upper" in rows.roles:
            ends, upper = np.append(source.local.lower, source.local.upper), rows.upper
            values = np.unique(ends[np.isfinite(ends)])
        if len(values) < _FEWEST_VALUES:
            continue
        low, high = _bulk(
            values, thresholds.GROSS_VALUES * (2 if rows.rounded_to else 1), thresholds.GROSS_GAP
        )
        if (low, high) == (values[0], values[-1]):
            continue
        far = np.flatnonzero(((upper < low) | (lower > high)) & (rows.counts > 0))
        if not 0 < rows.counts[far].sum() <= thresholds.GROSS_SHARE * rows.counts.sum():
            continue
        named = [
            _describe(lower[row], upper[row], bool(rows.rounded_to))
            + ("" if source.given is None else f" in {rows.name_row(row)}")
            for row in far[:MOST_NAMED].tolist()
        ]
        named += [counted(len(far) - len(named), "more row")] * (len(far) > len(named))
        expected = np.inf
        if fit is not None:
            own = fit.margin(column)
            tails = np.where(upper[far] < low, own.cdf(upper[far]), own.sf(lower[far]))
            expected = float(tails.min() * rows.counts.sum())
        yield Gross(column, float(low), float(high), listed(named), expected)


def _bulk(values: Array, most: int, widest: float) -> tuple[float, float]:
    """The range of rising values that grows from the middle ones until it meets a wide gap.

    That is one over `widest` times the distance from the middle.
    """
    trimmed, middle = min(most, len(values) // 4), values[len(values) // 2]
    first, last = trimmed, len(values) - 1 - trimmed

    def reach(end: int) -> float:
        return float(widest * abs(values[end] - middle))

    while last < len(values) - 1 and values[last + 1] - values[last] <= reach(last):
        last += 1
    while first > 0 and (gap := values[first] - values[first - 1]) <= reach(first):
        # A negative code among positive values need only stand clear of their lowest quarter.
        if (
            values[first - 1] < 0 <= values[first]
            and gap > values[len(values) // 4 + trimmed] - values[first]
        ):
            break
        first -= 1
    return values[first], values[last]


def _describe(lower: float, upper: float, is_rounded: bool) -> str:
    if lower == upper or (is_rounded and upper < np.inf):
        return f"{(lower + upper) / 2:.10g}"
    return f"over {lower:.10g}" if lower > -np.inf else f"up to {upper:.10g}"
