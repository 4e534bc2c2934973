"""What the user asks of a file, and the limits on it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.errors import InputError
from mixcheck.files.notation import allowed_notations, quoted
from mixcheck.roles import ROLES

MAX_BYTES = 2 * 1024**3
MAX_VALUES = 200_000_000

Refusal = Callable[[int, str | None, str], InputError]  # of a row's place, a role and the cause


@dataclass(frozen=True, kw_only=True)
class Format:
    """How one file is laid out. What is None is told from the file."""

    separator: str | None = None
    quote: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    skip_rows: int | None = None
    drop_last: int = 0
    keep_totals: bool = False

    def __post_init__(self) -> None:
        if (self.skip_rows or 0) < 0 or self.drop_last < 0:
            raise InputError("--skip-rows and --drop-last count rows. Give 0 or more.")
        allowed_notations(self.decimal, self.thousands)

    @property
    def notations(self) -> dict[str, str]:
        """The thousands marks of each decimal mark that the file may use."""
        return allowed_notations(self.decimal, self.thousands)


@dataclass(frozen=True)
class Request(Format):
    """Which columns and rows to take from a file or a folder."""

    columns: Sequence[str]
    roles: Mapping[str, str]  # the column of each
    censored: bool = False  # a cell to fit may be a limit, such as <4
    incomplete: bool = False  # a number in one of several columns to fit is enough
    complete_rows: bool = False  # skip a row that lacks any cell, and do not refuse it

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.columns, *self.roles.values())

    @property
    def is_intervals(self) -> bool:
        """Whether the ends of intervals stand in for a column to fit."""
        return not self.columns and {"lower", "upper"} <= set(self.roles)

    def measured(self, values: Array, cells: Mapping[str, Array]) -> Array:
        """Which rows hold something to fit. An open end may be empty."""
        if self.is_intervals:
            return ~(np.isnan(cells["lower"]) & np.isnan(cells["upper"]))
        given = ~np.isnan(values)
        is_one_enough = self.incomplete and not self.complete_rows
        return np.asarray(given.any(axis=1) if is_one_enough else given.all(axis=1))

    def usable(self, measured: Array, cells: Mapping[str, Array], refusal: Refusal) -> Array:
        """The `measured` rows that have their `cells` of each role.

        A blank often means censored, or as above, so to skip its row would bias the fit.
        """
        blanks: list[tuple[str | None, Array, str]] = [
            (role, measured & (column == "" if ROLES[role].is_text else np.isnan(column)), remedy)
            for role, column in cells.items()
            if (remedy := ROLES[role].for_a_blank)
        ]
        if "event" in cells:
            remedy = "Write the value at which the row was censored"
            blanks.append((None, ~measured & (cells["event"] == 0), remedy))
        for role, blank, remedy in blanks:
            if blank.any() and not self.complete_rows:
                others = f" (like {blank.sum() - 1:,} more)" if blank.sum() > 1 else ""
                way_out = "If it is unknown, --complete-rows skips such rows"
                cause = f"the cell is blank{others}. {remedy}. {way_out}."
                raise refusal(int(blank.argmax()), role, cause)
            measured = measured & ~blank
        return measured


def no_usable_row(names: Sequence[str]) -> InputError:
    listed = " and ".join(map(quoted, names))
    return InputError(f"No row has a number in {listed}. Check the choice of columns and rows.")


def check_size(n_bytes: int = 0, n_values: int = 0) -> None:
    if n_bytes > MAX_BYTES or n_values > MAX_VALUES:
        limit = f"{MAX_BYTES / 1024**3:g} GiB" if n_bytes else f"{MAX_VALUES:,} values"
        raise InputError(
            f"The data are larger than the limit of {limit}. Export only the columns to fit, "
            "a random sample, or a table of counts for --weights."
        )
