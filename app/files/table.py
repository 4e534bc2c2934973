"""Read the columns to fit from a file in any supported format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mixcheck.core.errors import InputError
from mixcheck.files.arrays import read_npy, read_parquet
from mixcheck.files.columns import read_censoring, read_labels, read_numbers
from mixcheck.files.delimited import load_grid, read_text
from mixcheck.files.grid import Database, Table, connect
from mixcheck.files.layout import find_table
from mixcheck.files.request import Request, check_size, no_usable_row
from mixcheck.files.source import file_format, local_file
from mixcheck.files.totals import refuse_totals, stands_for_all
from mixcheck.files.workbook import read_sheet
from mixcheck.roles import ROLES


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
    **options: Any,
) -> FileRows:
    """Read delimited text, a workbook, Parquet or .npy from a path, or from "-" (standard input).

    Columns are chosen by name or by position from 1. `numbers` and `labels` give further columns
    by role. `censored=True` reads cells such as <4, and `incomplete=True` keeps rows that have a
    number in only some of `columns`. The other `options` are the command's, such as `separator`,
    `skip_rows` and `complete_rows`. A file that is unreadable or ambiguous raises InputError, which
    names the option to settle it.
    """
    roles = {} if weights is None else {"weights": weights}
    for given, is_text in ((numbers or {}, False), (labels or {}, True)):
        known = [name for name, role in ROLES.items() if role.is_text == is_text]
        if unknown := sorted(set(given) - set(known)):
            raise InputError(f"There is no role {unknown[0]!r}. Choose from {', '.join(known)}.")
        roles |= given
    names = [columns] if isinstance(columns, str) else list(columns)
    return read_file(source, Request(names, roles, **options))


def read_file(source: str | Path, request: Request) -> FileRows:
    with TemporaryDirectory(prefix="mixcheck-") as scratch, connect(Path(scratch)) as database:
        return _usable_rows(_table(database, source, Path(scratch), request), request)


def _table(database: Database, source: str | Path, scratch: Path, request: Request) -> Table:
    path = local_file(source, scratch)
    kind = file_format(path, refuse_others=request.skip_rows is None)
    if request.sheet is not None and kind != "workbook":
        raise InputError("The file is not a workbook, so it has no sheets. Leave out --sheet.")
    if kind in ("parquet", "npy"):
        return (read_parquet if kind == "parquet" else read_npy)(database, path, request)
    text = (read_sheet if kind == "workbook" else read_text)(path, request)
    return find_table(database, text, load_grid(database, text, scratch), request)


def _usable_rows(table: Table, request: Request) -> FileRows:
    fitted, roles = table.chosen
    check_size(n_values=len(table.lines) * len(table.chosen.all))
    values = np.empty((len(table.lines), len(fitted)))
    censoring = np.zeros(values.shape, np.int8)
    for index, column in enumerate(fitted):
        values[:, index] = read_numbers(table, column, None, request)
        if request.censored:
            censoring[:, index] = read_censoring(table, column) * ~np.isnan(values[:, index])
    cells = {
        role: read_labels(table, at)
        if ROLES[role].is_text
        else read_numbers(table, at, role, request)
        for role, at in roles.items()
    }

    def refusal(place: int, role: str | None, cause: str) -> InputError:
        return table.refusal(place, roles[role] if role else table.chosen.all[0], cause)

    measured = request.measured(values, cells)
    if not request.keep_totals:  # first, since a row of totals has no group or event
        for column, numbers in zip(fitted, values.T, strict=True):
            refuse_totals(table, column, np.where(measured, numbers, np.nan), request.drop_last)
        if "weights" in cells:
            weights = np.where(measured, cells["weights"], np.nan)
            may_sum = partial(stands_for_all, values, cells, weights)
            refuse_totals(table, roles["weights"], weights, request.drop_last, may_sum)
    kept = request.usable(measured, cells, refusal)
    if not kept.any():
        raise no_usable_row([*map(table.name, table.chosen.all)])
    cells = {role: column[kept] for role, column in cells.items()}
    return FileRows(
        values=values[kept],
        weights=cells.pop("weights", None),
        names=tuple(map(table.name, fitted)),
        skipped=int(np.sum(~kept)),
        kept=kept,
        lines=table.lines[kept],
        censoring=censoring[kept] if censoring[kept].any() else None,
        numbers={role: column for role, column in cells.items() if not ROLES[role].is_text},
        labels={role: column for role, column in cells.items() if ROLES[role].is_text},
        role_names={role: table.name(column) for role, column in roles.items()},
        preamble=table.preamble,
    )
