"""What the user asks of a file, and the limits on it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.errors import InputError

MAX_BYTES = 2 * 1024**3
MAX_VALUES = 200_000_000
OPEN_ENDED = ("lower", "upper", "truncated_below", "truncated_above")


@dataclass(frozen=True)
class Request:
    columns: tuple[str, ...]
    numbers: Mapping[str, str]  # column by role, with the weights as one of the roles
    labels: Mapping[str, str] = field(default_factory=dict)
    skip_rows: int | None = None
    drop_last: int = 0
    notations: Mapping[str, str] = field(default_factory=dict)  # thousands marks by decimal mark
    censored: bool = False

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
        kept: Array = np.asarray(given.any(axis=1) if incomplete else given.all(axis=1))
        if self.is_intervals:
            kept = ~(np.isnan(numbers["lower"]) & np.isnan(numbers["upper"]))
        for role in set(numbers) - set(OPEN_ENDED):
            kept &= ~np.isnan(numbers[role])
        return kept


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
