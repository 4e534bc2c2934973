"""Do weights count rows, or are they sampling weights? Unless it is plain, the user must say."""

import numpy as np

from mixcheck.core import thresholds
from mixcheck.core.data.observations import Observations
from mixcheck.core.errors import InputError
from mixcheck.core.partitioned.survey import WeightSums

WEIGHT_TYPES = ("counts", "sampling")
_ASK = (
    'Pass weight_type="counts" if each weight counts rows that were observed, or "sampling" for '
    "survey weights (--weight-type)."
)


def plain_weight_type(rows: Observations, sums: WeightSums) -> str:
    """`rows` are all of them, or the distinct ones, or a sample."""
    rows = rows.counted()
    is_light = sums.total <= thresholds.LIGHT_COUNT * sums.n_positive
    if len(rows) == sums.n_positive and (exact := rows.lower == rows.upper).any():
        is_light |= rows.counts[exact].mean() <= thresholds.LIGHT_COUNT  # and survivors in bulk
    if not sums.n_fractional and (is_light or sums.n_positive < thresholds.TABLE_ROWS):
        return "counts"
    is_table = is_a_table(rows, sums.n_positive)
    if is_table and sums.n_fractional:
        raise InputError(
            "The rows look like a table of frequencies, but the weights are not all whole numbers; "
            f"their total is {sums.total:,.6g}. If they are shares, multiply them up to how many "
            f"rows there were. {_ASK}"
        )
    if not is_table and not sums.n_fractional:
        raise InputError(
            "The weights are whole numbers, but the rows do not look like a table of counts: these "
            f"{sums.n_positive:,.0f} would stand for {sums.total:,.0f}. {_ASK}"
        )
    return "counts" if is_table else "sampling"


def is_a_table(rows: Observations, n_rows: float) -> bool:
    """Each row occurs once, and they are bins, fill a grid, or are few and in rising order."""
    if len(rows.distinct()) < n_rows:
        return False
    if (rows.lower < rows.upper).all() and len(np.union1d(rows.lower, rows.upper)) <= n_rows + 1:
        return True
    cells = 1.0
    for column in rows.values.T:
        steps = np.diff(np.unique(column[np.isfinite(column)]))
        if len(steps) > 1 and not np.median(steps) < 1.1 * steps.min():
            is_rising = rows.n_columns == 1 and (np.diff(column) > 0).all()
            return bool(is_rising and n_rows < thresholds.TABLE_ROWS)
        cells *= len(steps) + 1
    return bool(cells <= 4**rows.n_columns * n_rows)
