"""Read the columns to fit from a file in any supported format."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mixcheck.core.errors import InputError
from mixcheck.files.arrays import read_npy, read_parquet
from mixcheck.files.delimited import read_delimited
from mixcheck.files.notation import allowed_notations, quoted
from mixcheck.files.request import Columns, Request
from mixcheck.files.source import file_format, local_file
from mixcheck.files.totals import refuse_totals


@dataclass(frozen=True, eq=False)
class FileRows:
    """The complete rows of the chosen columns."""

    values: NDArray[np.float64]  # (n, d)
    weights: NDArray[np.float64] | None  # (n,)
    names: tuple[str, ...]  # (d,); the position, from 1, of a column without a name
    skipped: int  # rows with an empty or NA cell in a chosen column
    kept: NDArray[np.bool_]  # (n + skipped,), over the rows of data in the file's order


def read_table(
    source: str | Path,
    columns: Sequence[str] = (),
    *,
    weights: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    separator: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
    skip_rows: int | None = None,
    drop_last: int = 0,
) -> FileRows:
    """Read delimited text, a workbook, Parquet or .npy from a path, or from "-" (standard input).

    Columns are chosen by name or by position from 1. A file that is unreadable or ambiguous
    raises InputError, which names the option that settles it.
    """
    if (skip_rows or 0) < 0 or drop_last < 0:
        raise InputError("--skip-rows and --drop-last count rows. Give 0 or more.")
    names = (columns,) if isinstance(columns, str) else tuple(columns)
    request = Request(names, weights, allowed_notations(decimal, thousands), skip_rows, drop_last)
    with local_file(source) as path:
        kind = file_format(path)
        if kind == "workbook":
            from mixcheck.files.workbook import read_workbook

            found = read_workbook(path, request, sheet)
        elif sheet is not None:
            raise InputError("The file is not a workbook, so it has no sheets. Leave out --sheet.")
        elif kind == "text":
            found = read_delimited(path, request, separator, encoding)
        else:
            found = read_parquet(path, request) if kind == "parquet" else read_npy(path, request)
    refuse_totals(found, drop_last)
    return _complete_rows(found, has_weights=weights is not None)


def _complete_rows(found: Columns, *, has_weights: bool) -> FileRows:
    kept = np.asarray(~np.isnan(found.values).any(axis=1))
    if not kept.any():
        raise InputError(
            f"No row has a number in {' and '.join(map(quoted, found.names))}. "
            "Check the file and the choice of columns and rows."
        )
    rows = found.values if kept.all() else found.values[kept]
    width = len(found.names) - has_weights
    return FileRows(
        values=np.ascontiguousarray(rows[:, :width]),
        weights=rows[:, width].copy() if has_weights else None,
        names=tuple(found.names[:width]),
        skipped=len(kept) - len(rows),
        kept=kept,
    )
