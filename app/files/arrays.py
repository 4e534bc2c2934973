"""Read the formats whose columns have types: Parquet and NumPy's .npy."""

import glob
from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mixcheck.core.errors import InputError
from mixcheck.files.notation import quoted
from mixcheck.files.number_column import NumberColumn, check_finite
from mixcheck.files.request import Columns, Request, check_value_count
from mixcheck.files.selection import choose_columns, column_name
from mixcheck.files.totals import LAST_ROWS

_OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
_NUMBER_TYPES = {"float", "double", "decimal"} | {
    sign + size for sign in ("", "u") for size in ("tinyint", "smallint", "integer", "bigint")
}


def read_parquet(path: Path, request: Request) -> Columns:
    import duckdb

    try:
        with duckdb.connect(config={**_OFFLINE}) as database:
            database.execute("SET enable_progress_bar = false")
            # DuckDB takes a name as a pattern, and folders named key=value as extra columns.
            table = database.read_parquet(glob.escape(str(path.resolve())), hive_partitioning=False)
            header, kinds = table.columns, [kind.id for kind in table.types]
            numeric = [index for index, kind in enumerate(kinds) if kind in _NUMBER_TYPES]
            chosen = choose_columns(header, numeric, request)
            check_value_count(len(table) * len(chosen))
            casts = [
                f"coalesce(#{index + 1}::DOUBLE, 'nan'::DOUBLE) AS c{place}"
                if index in numeric
                else f"coalesce(#{index + 1}::VARCHAR, '') AS c{place}"
                for place, index in enumerate(chosen)
            ]
            arrays = list(table.project(", ".join(casts)).fetchnumpy().values())
    except duckdb.Error as error:
        raise InputError(
            f"The Parquet file cannot be read ({str(error).splitlines()[0]}). "
            "It may be cut short: copy or export it again."
        ) from None
    return _as_columns([column_name(header, index) for index in chosen], arrays, request)


def read_npy(path: Path, request: Request) -> Columns:
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError, SyntaxError, TokenError) as error:
        raise InputError(
            f"The .npy file is cut short or holds Python objects ({error}). "
            "Save it again as an array of floats."
        ) from None
    fields = array.dtype.names
    is_table = array.ndim == 1 or (array.ndim == 2 and not fields and len(array) > 1)
    if not is_table or (fields and any(array[field].ndim > 1 for field in fields)):
        raise InputError(
            f"The array has shape {array.shape}. Save it as (n,) or (n, d), one row an observation."
        )
    arrays = [array[field] for field in fields] if fields else np.atleast_2d(array.T)
    header = list(fields or [""] * len(arrays))
    numeric = [index for index, column in enumerate(arrays) if column.dtype.kind in "iuf"]
    chosen = choose_columns(header, numeric or range(len(header)), request)
    check_value_count(len(array) * len(chosen))
    names = [column_name(header, index) for index in chosen]
    return _as_columns(names, [arrays[index] for index in chosen], request)


def _as_columns(names: list[str], arrays: Sequence[Any], request: Request) -> Columns:
    rows = range(1, len(arrays[0]) + 1)[request.skip_rows : -request.drop_last or None]
    values = np.empty((len(rows), len(names)))
    for place, (name, array) in enumerate(zip(names, arrays, strict=True)):
        values[:, place] = _as_numbers(name, array[rows.start - 1 : rows.stop - 1], rows, request)
    return Columns(names, values, [(number, []) for number in rows[-LAST_ROWS:]])


def _as_numbers(name: str, array: NDArray[Any], rows: range, request: Request) -> NDArray[Any]:
    if array.dtype.kind in "iuf":
        check_finite(array, name, rows)
        return array
    if array.dtype.kind not in "OU":
        raise InputError(
            f"Column {quoted(name)} holds {array.dtype} values. Save it as real numbers."
        )
    column = NumberColumn(name, request.notations)
    column.extend(array.tolist(), rows)
    return column.finish(None, expect_point=True)
