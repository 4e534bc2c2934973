"""Read the formats whose columns have types: Parquet and NumPy's .npy."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tokenize import TokenError

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.errors import InputError
from mixcheck.files.database import connect, file_literal
from mixcheck.files.request import Cells, Request, Table, check_value_count
from mixcheck.files.selection import SAMPLE_ROWS, choose_columns, column_name

_FLOATS = {"float", "double"}
_NUMBER_TYPES = {*_FLOATS, "decimal"} | {
    sign + size for sign in ("", "u") for size in ("tinyint", "smallint", "integer", "bigint")
}


def read_parquet(path: Path, request: Request) -> Table:
    import duckdb

    try:
        with connect() as database:
            # DuckDB renames columns that differ only in case, so names come from the schema.
            schema = database.sql(
                f"SELECT name, num_children FROM parquet_schema({file_literal(path)})"
            )
            fields = iter(schema.fetchall())
            header = _child_names(fields, next(fields)[1])
            table = database.sql(
                f"FROM read_parquet({file_literal(path)}, hive_partitioning=false)"
            )
            kinds = [kind.id for kind in table.types]
            casts = [f"{_cast(i, kind)} AS c{i}" for i, kind in enumerate(kinds)]
            sample = table.limit(SAMPLE_ROWS).project(", ".join(casts)).fetchnumpy().values()
            chosen = choose_columns(header, [_cells(np.asarray(c)) for c in sample], request)
            check_value_count(len(table) * len(chosen))
            n_numbers = len(chosen) - len(request.labels)
            casts = [
                f"{_cast(index, kinds[index], is_label=place >= n_numbers)} AS c{place}"
                for place, index in enumerate(chosen)
            ]
            arrays = table.project(", ".join(casts)).fetchnumpy().values()
    except duckdb.Error as error:
        raise InputError(
            f"The Parquet file cannot be read ({str(error).splitlines()[0]}). "
            "It may be cut short: copy or export it again."
        ) from None
    return _as_table(header, chosen, list(map(np.asarray, arrays)), request)


def _child_names(fields: Iterator[tuple[str, int | None]], count: int | None) -> list[str]:
    """The schema lists nested fields depth first."""
    names = []
    for _ in range(count or 0):
        name, n_children = next(fields)
        _child_names(fields, n_children)
        names.append(name)
    return names


def _cast(index: int, kind: str, *, is_label: bool = False) -> str:
    # As doubles, long ids would lose their last digits.
    if kind in (_FLOATS if is_label else _NUMBER_TYPES):
        return f"coalesce(#{index + 1}::DOUBLE, 'nan'::DOUBLE)"
    text = f"coalesce(#{index + 1}::VARCHAR, '')"
    return rf"regexp_replace({text}, '\.0*$', '')" if kind == "decimal" else text


def read_npy(path: Path, request: Request) -> Table:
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
    if array.dtype.kind == "c":
        raise InputError("The array holds complex values. Save it as real numbers.")
    arrays = [array[field] for field in fields] if fields else np.atleast_2d(array.T)
    header = list(fields or [""] * len(arrays))
    chosen = choose_columns(header, [_cells(column[:SAMPLE_ROWS]) for column in arrays], request)
    check_value_count(len(array) * len(chosen))
    return _as_table(header, chosen, [np.array(arrays[index]) for index in chosen], request)


def _as_table(
    header: list[str], chosen: list[int], arrays: Sequence[Array], request: Request
) -> Table:
    rows = slice(request.skip_rows, -request.drop_last or None)
    names = [column_name(header, index) for index in chosen]
    lines = np.arange(1, len(arrays[0]) + 1)[rows]
    return Table(names, [_cells(array[rows]) for array in arrays], lines)


def _cells(array: Array) -> Cells:
    if array.dtype.kind in "iuf":
        return array
    return (array if array.dtype.kind == "O" else array.astype(str)).tolist()
