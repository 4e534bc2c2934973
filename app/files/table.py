"""Read the columns to fit from a file in any supported format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mixcheck.core.errors import InputError
from mixcheck.files.arrays import read_npy, read_parquet
from mixcheck.files.delimited import read_delimited
from mixcheck.files.grid import read_grid
from mixcheck.files.notation import allowed_notations, quoted
from mixcheck.files.number_column import read_numbers, split_censoring
from mixcheck.files.request import (
    NO_STORED_VALUE,
    UNCALCULATED,
    Cells,
    Request,
    Table,
    checked_roles,
)
from mixcheck.files.source import file_format, local_file
from mixcheck.files.totals import refuse_totals


@dataclass(frozen=True, eq=False)
class FileRows:
    """The usable rows of the chosen columns."""

    values: NDArray[np.float64]  # (n, d); the limit, where a cell is censored
    weights: NDArray[np.float64] | None  # (n,)
    names: tuple[str, ...]  # (d,); the position, from 1, of a column without a name
    skipped: int  # rows that lack a cell which they need
    kept: NDArray[np.bool_]  # (n + skipped,), over the rows below the header
    lines: NDArray[np.int64]  # (n,); each row's line or row number in the file, from 1
    censoring: NDArray[np.int8] | None  # (n, d): -1 below, +1 above, 0 exact; None if all exact
    numbers: dict[str, NDArray[np.float64]]  # (n,) by role
    labels: dict[str, NDArray[np.object_]]  # (n,) by role
    role_names: dict[str, str]  # the column's name, for each role and for "weights"
    preamble: tuple[str, ...]  # the lines above the table


def read_table(
    source: str | Path,
    columns: Sequence[str] = (),
    *,
    weights: str | None = None,
    numbers: Mapping[str, str] | None = None,
    labels: Mapping[str, str] | None = None,
    censored: bool = False,
    incomplete: bool = False,
    decimal: str | None = None,
    thousands: str | None = None,
    separator: str | None = None,
    quote: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
    skip_rows: int | None = None,
    drop_last: int = 0,
    keep_totals: bool = False,
) -> FileRows:
    """Read delimited text, a workbook, Parquet or .npy from a path, or from "-" (standard input).

    Columns are chosen by name or by position from 1. `numbers` and `labels` give further columns
    by role. `censored` reads cells such as <4, and `incomplete` keeps rows that have a number in
    only some of `columns`. A file that is unreadable or ambiguous raises InputError, which names
    the option that settles it.
    """
    if (skip_rows or 0) < 0 or drop_last < 0:
        raise InputError("--skip-rows and --drop-last count rows. Give 0 or more.")
    names = (columns,) if isinstance(columns, str) else tuple(columns)
    roles = checked_roles(weights, numbers or {}, labels or {})
    notations = allowed_notations(decimal, thousands)
    request = Request(names, roles, labels or {}, skip_rows, drop_last, notations)
    with local_file(source) as path:
        kind = file_format(path)
        if kind == "workbook":
            from mixcheck.files.workbook import read_workbook

            table = read_grid(read_workbook(path, request, sheet), request)
        elif sheet is not None:
            raise InputError("The file is not a workbook, so it has no sheets. Leave out --sheet.")
        elif kind == "text":
            table = read_grid(read_delimited(path, request, separator, quote, encoding), request)
        else:
            table = read_parquet(path, request) if kind == "parquet" else read_npy(path, request)
    return _usable_rows(table, request, censored, incomplete, keep_totals)


def _usable_rows(
    table: Table, request: Request, censored: bool, incomplete: bool, keep_totals: bool
) -> FileRows:
    roles = [*request.numbers, *request.labels]
    width = len(table.names) - len(roles)
    names = dict(zip(roles, table.names[width:], strict=True))
    cells = dict(zip(roles, table.columns[width:], strict=True))
    values = np.empty((len(table.lines), width))
    censoring = np.zeros(values.shape, np.int8)
    for place, column in enumerate(table.columns[:width]):
        if censored:
            column, censoring[:, place] = split_censoring(column)
        values[:, place] = read_numbers(column, table.names[place], None, table, request)
    numbers = {r: read_numbers(cells[r], names[r], r, table, request) for r in request.numbers}
    labels = {role: _as_labels(cells[role], names[role], table) for role in request.labels}

    kept = request.usable(values, numbers, incomplete=incomplete)
    for column in labels.values():
        kept &= column != ""
    if not kept.any():
        raise InputError(
            f"No row has a number in {' and '.join(map(quoted, table.names))}. "
            "Check the file and the choice of columns and rows."
        )
    summed = list(zip(table.names, values.T, strict=False))
    summed += [(names["weights"], numbers["weights"])] if "weights" in numbers else []
    for name, column in () if keep_totals else summed:
        refuse_totals(table, name, np.where(kept, column, np.nan), request.drop_last)
    numbers = {role: column[kept] for role, column in numbers.items()}
    return FileRows(
        values=values[kept],
        weights=numbers.pop("weights", None),
        names=tuple(table.names[:width]),
        skipped=int(np.sum(~kept)),
        kept=kept,
        lines=table.lines[kept],
        censoring=censoring[kept] if censoring[kept].any() else None,
        numbers=numbers,
        labels={role: column[kept] for role, column in labels.items()},
        role_names=names,
        preamble=table.preamble,
    )


def _as_labels(cells: Cells, name: str, table: Table) -> NDArray[np.object_]:
    if not isinstance(cells, list):
        cells = [str(cell).removesuffix(".0").removesuffix("nan") for cell in cells.tolist()]
    if UNCALCULATED in cells:
        raise table.refusal(cells.index(UNCALCULATED), name, NO_STORED_VALUE)
    return np.array([cell.strip() for cell in cells], dtype=object)
