"""What the user asks of a file, and what the reader of each format hands back."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from mixcheck.core.errors import InputError
from mixcheck.files.notation import Notation, Row

MAX_VALUES = 200_000_000


@dataclass(frozen=True)
class Request:
    columns: tuple[str, ...]
    weights: str | None
    notations: tuple[Notation, ...]
    skip_rows: int | None
    drop_last: int

    @property
    def names(self) -> tuple[str, ...]:
        return self.columns if self.weights is None else (*self.columns, self.weights)


@dataclass(frozen=True)
class Columns:
    """The chosen columns, weights last, with NaN for each missing cell."""

    names: list[str]
    values: NDArray[np.float64]  # (rows, columns)
    last_rows: list[tuple[int, Row]]  # row number and cells, to recognise a total
    subtotals: dict[int, int] = field(default_factory=dict)  # row number by index, if so labelled


def check_value_count(count: int) -> None:
    if count > MAX_VALUES:
        raise InputError(
            f"The chosen columns hold more than the limit of {MAX_VALUES:,} values. "
            "Use a random sample, or a table of counts with --weights."
        )
