"""Read the columns to fit from a file in any supported format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from mixcheck.core.errors import InputError
from mixcheck.files.arrays import read_npy, read_parquet
from mixcheck.files.columns import read_censoring, read_labels, read_numbers
from mixcheck.files.delimited import load_grid, read_text
from mixcheck.files.grid import Table, connect
from mixcheck.files.layout import find_table
from mixcheck.files.notation import allowed_notations, quoted
from mixcheck.files.request import Request, check_size, checked_roles
from mixcheck.files.source import file_format, local_file
from mixcheck.files.totals import refuse_totals, stands_for_all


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
    complete_rows: bool = False,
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
    only some of `columns`. `complete_rows` skips a row whose role is blank, and does not refuse it.
    A file that is unreadable or ambiguous raises InputError, which names the option to settle it.
    """
    if (skip_rows or 0) < 0 or drop_last < 0:
        raise InputError("--skip-rows and --drop-last count rows. Give 0 or more.")
    names = (columns,) if isinstance(columns, str) else tuple(columns)
    roles = checked_roles(weights, numbers or {}, labels or {})
    notations = allowed_notations(decimal, thousands)
    rules = (skip_rows, drop_last, notations, censored, incomplete, complete_rows)
    request = Request(names, roles, labels or {}, *rules)
    with TemporaryDirectory(prefix="mixcheck-") as scratch, connect(Path(scratch)) as database:
        path = local_file(source, Path(scratch))
        kind = file_format(path, refuse_others=skip_rows is None)
        if sheet is not None and kind != "workbook":
            raise InputError("The file is not a workbook, so it has no sheets. Leave out --sheet.")
        if kind in ("parquet", "npy"):
            table = (read_parquet if kind == "parquet" else read_npy)(database, path, request)
            return _usable_rows(table, request, keep_totals)
        if kind == "workbook":
            from mixcheck.files.workbook import read_sheet

            text = read_sheet(path, request, sheet)
        else:
            text = read_text(path, request, separator, quote, encoding)
        table = find_table(database, text, load_grid(database, text, Path(scratch)), request)
        del text  # as large as the file
        return _usable_rows(table, request, keep_totals)


def _usable_rows(table: Table, request: Request, keep_totals: bool) -> FileRows:
    check_size(n_values=len(table.lines) * len(table.chosen))
    fitted = table.chosen[: len(table.chosen) - len(request.numbers) - len(request.labels)]
    roles = dict(zip([*request.numbers, *request.labels], table.chosen[len(fitted) :], strict=True))
    values = np.empty((len(table.lines), len(fitted)))
    censoring = np.zeros(values.shape, np.int8)
    for index, column in enumerate(fitted):
        values[:, index] = read_numbers(table, column, None, request)
        if request.censored:
            censoring[:, index] = read_censoring(table, column) * ~np.isnan(values[:, index])
    numbers = {role: read_numbers(table, roles[role], role, request) for role in request.numbers}
    labels = {role: read_labels(table, roles[role]) for role in request.labels}

    def refusal(place: int, role: str, cause: str) -> InputError:
        return table.refusal(place, roles.get(role, table.chosen[0]), cause)

    measured = request.measured(values, numbers)
    if not keep_totals:  # first, since a row of totals has no group or event
        for column, cells in zip(fitted, values.T, strict=True):
            refuse_totals(table, column, np.where(measured, cells, np.nan), request.drop_last)
        if "weights" in numbers:
            weights = np.where(measured, numbers["weights"], np.nan)
            may_sum = partial(stands_for_all, values, numbers, weights)
            refuse_totals(table, roles["weights"], weights, request.drop_last, may_sum)
    kept = request.usable(measured, numbers | labels, refusal)
    if not kept.any():
        names = " and ".join(quoted(table.name(column)) for column in table.chosen)
        raise InputError(f"No row has a number in {names}. Check the choice of columns and rows.")
    numbers = {role: column[kept] for role, column in numbers.items()}
    return FileRows(
        values=values[kept],
        weights=numbers.pop("weights", None),
        names=tuple(map(table.name, fitted)),
        skipped=int(np.sum(~kept)),
        kept=kept,
        lines=table.lines[kept],
        censoring=censoring[kept] if censoring[kept].any() else None,
        numbers=numbers,
        labels={role: column[kept] for role, column in labels.items()},
        role_names={role: table.name(column) for role, column in roles.items()},
        preamble=table.preamble,
    )
