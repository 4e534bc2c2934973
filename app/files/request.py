"""What the user asks of a file, and the limits on it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.errors import InputError

MAX_BYTES = 2 * 1024**3
MAX_VALUES = 200_000_000
OPEN_ENDED = ("lower", "upper", "truncated_below", "truncated_above")
_FOR_A_BLANK = {
    "event": "Write 1 for an event and 0 for a censored row",
    "weights": "Write each row's weight, or 0",
    "group": "Name the group in every row",
    "subject": "Name the subject in every row",
    "value": "Write the value at which the row was censored",
}


@dataclass(frozen=True)
class Request:
    columns: tuple[str, ...]
    numbers: Mapping[str, str]  # column by role, with the weights as one of the roles
    labels: Mapping[str, str] = field(default_factory=dict)
    skip_rows: int | None = None
    drop_last: int = 0
    notations: Mapping[str, str] = field(default_factory=dict)  # thousands marks by decimal mark
    censored: bool = False
    incomplete: bool = False  # a number in one of several columns to fit is enough
    complete_rows: bool = False  # skip a row that lacks any cell, and do not refuse it

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.columns, *self.numbers.values(), *self.labels.values())

    @property
    def is_intervals(self) -> bool:
        """Whether the ends of intervals stand in for a column to fit."""
        return not self.columns and {"lower", "upper"} <= set(self.numbers)

    def measured(self, values: Array, numbers: Mapping[str, Array]) -> Array:
        """Which rows hold something to fit. An open end may be empty."""
        if self.is_intervals:
            return ~(np.isnan(numbers["lower"]) & np.isnan(numbers["upper"]))
        given = ~np.isnan(values)
        is_one_enough = self.incomplete and not self.complete_rows
        return np.asarray(given.any(axis=1) if is_one_enough else given.all(axis=1))

    def usable(
        self,
        measured: Array,
        cells: Mapping[str, Array],
        refusal: Callable[[int, str, str], InputError],
    ) -> Array:
        """The `measured` rows, each with its `cells` by role. `refusal` takes row, role and cause.

        A blank often means censored, or as above, so to skip its row would bias the fit.
        """
        blanks = {
            role: measured & (column == "" if role in self.labels else np.isnan(column))
            for role, column in cells.items()
            if role not in OPEN_ENDED
        }
        if "event" in cells:
            blanks["value"] = ~measured & (cells["event"] == 0)
        for role, blank in blanks.items():
            if blank.any() and not self.complete_rows:
                others = f" (like {blank.sum() - 1:,} more)" if blank.sum() > 1 else ""
                remedy = "If it is unknown, --complete-rows skips such rows"
                cause = f"the cell is blank{others}. {_FOR_A_BLANK[role]}. {remedy}."
                raise refusal(int(blank.argmax()), role, cause)
            measured = measured & ~blank
        return measured


def checked_roles(
    weights: str | None, numbers: Mapping[str, str], labels: Mapping[str, str]
) -> dict[str, str]:
    """The further columns of numbers by role, with the weights."""
    for given, known in ((numbers, ("event", *OPEN_ENDED)), (labels, ("group", "subject"))):
        if unknown := sorted(set(given) - set(known)):
            raise InputError(f"There is no role {unknown[0]!r}. Choose from {', '.join(known)}.")
    return dict(numbers) if weights is None else {"weights": weights, **numbers}


def check_size(n_bytes: int = 0, n_values: int = 0) -> None:
    if n_bytes > MAX_BYTES or n_values > MAX_VALUES:
        limit = f"{MAX_BYTES / 1024**3:g} GiB" if n_bytes else f"{MAX_VALUES:,} values"
        raise InputError(
            f"The data are larger than the limit of {limit}. Export only the columns to fit, "
            "a random sample, or a table of counts for --weights."
        )
