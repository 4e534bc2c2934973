"""What the user asks of a file, and what the reader of each format hands back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.errors import InputError
from mixcheck.files.notation import Notation, quoted

MAX_BYTES = 2 * 1024**3
MAX_VALUES = 200_000_000
# Joins the cells of a row, since one string a row is far cheaper than a list. It is white space.
CELL_BREAK = "\x1f"
UNCALCULATED = "#UNCALCULATED!"  # stands for a formula that has no stored value
NO_STORED_VALUE = "the formula has no stored value. Open the file in a spreadsheet and save it."
OPEN_ENDED = ("lower", "upper", "truncated_below", "truncated_above")

Cells = Array | list[str]


@dataclass(frozen=True)
class Request:
    columns: tuple[str, ...]
    numbers: Mapping[str, str]  # column by role, with the weights as one of the roles
    labels: Mapping[str, str] = field(default_factory=dict)
    skip_rows: int | None = None
    drop_last: int = 0
    notations: tuple[Notation, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.columns, *self.numbers.values(), *self.labels.values())

    @property
    def is_intervals(self) -> bool:
        """Whether the ends of intervals stand in for a column to fit."""
        return not self.columns and {"lower", "upper"} <= set(self.numbers)

    def usable(self, values: Array, numbers: Mapping[str, Array], *, incomplete: bool) -> Array:
        """Which rows have the numbers that they need. An open end may be empty."""
        given = ~np.isnan(values)
        if self.is_intervals:
            kept: Array = ~(np.isnan(numbers["lower"]) & np.isnan(numbers["upper"]))
        else:
            kept = np.asarray(given.any(axis=1) if incomplete else given.all(axis=1))
        for role in set(numbers) - set(OPEN_ENDED):
            kept &= ~np.isnan(numbers[role])
        return kept


@dataclass(frozen=True)
class Table:
    """The chosen columns as the file has them: those to fit, then numbers, then labels."""

    names: list[str]
    columns: list[Cells]
    lines: Array  # the line, or the row of a sheet, on which each row starts
    rows: Sequence[str] = ()  # each row's text, where the format has any
    preamble: tuple[str, ...] = ()
    decimal: str | None = None  # the mark that the table's unambiguous numbers agree on
    expect_point: bool = True

    def refusal(self, index: int, name: str, cause: str) -> InputError:
        return InputError(f"Row {self.lines[index]}, column {quoted(name)}: {cause}")

    def rows_from(self, index: int) -> int:
        """How many rows --drop-last must leave out to reach this one."""
        if not self.rows:
            return len(self.lines) - index
        return sum(bool(row.strip()) for row in self.rows[index:])


def checked_roles(
    weights: str | None, numbers: Mapping[str, str], labels: Mapping[str, str]
) -> dict[str, str]:
    """The further columns of numbers by role, with the weights."""
    for given, known in ((numbers, ("event", *OPEN_ENDED)), (labels, ("group", "subject"))):
        if unknown := sorted(set(given) - set(known)):
            raise InputError(f"There is no role {unknown[0]!r}. Choose from {', '.join(known)}.")
    return dict(numbers) if weights is None else {"weights": weights, **numbers}


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"The data are larger than the limit of {MAX_BYTES / 1024**3:g} GiB. Export only the "
            "columns to fit, a random sample, or a table of counts for --weights."
        )


def check_value_count(count: int) -> None:
    if count > MAX_VALUES:
        raise InputError(
            f"The chosen columns hold more than the limit of {MAX_VALUES:,} values. "
            "Use a random sample, or a table of counts with --weights."
        )
