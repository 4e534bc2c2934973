"""Read the formats whose columns have names and types: Parquet and NumPy's .npy."""

import base64
import re
from collections.abc import Container
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from mixcheck.core.errors import InputError
from mixcheck.files.grid import Database, Table, file_literal
from mixcheck.files.notation import quoted
from mixcheck.files.request import Request
from mixcheck.files.selection import SAMPLE_ROWS, choose_columns

_NUMBER_TYPES = ("int", "integer", "float", "double", "decimal")


def read_parquet(database: Database, path: Path, request: Request) -> Table:
    from pyarrow import ArrowException, parquet

    try:
        footer = parquet.read_metadata(path)
        # DuckDB renames columns that differ only in case, so names come from the schema.
        header = footer.schema.to_arrow_schema().names
    except ArrowException as error:
        raise OSError(error) from None
    source = f"read_parquet({file_literal(path)}, hive_partitioning=false)"
    table = _as_table(database, source, header, request)
    refuse_durations(footer, [header[column] for column in table.chosen.all], "the file")
    return table


def refuse_durations(footer: Any, names: Container[str], file: str) -> None:
    """Parquet holds durations and periods as bare integers. Only Arrow's own schema tells."""
    from pyarrow import ipc, py_buffer

    stored = (footer.metadata or {}).get(b"ARROW:schema")
    for field in ipc.read_schema(py_buffer(base64.b64decode(stored))) if stored else ():
        # A period is named in its type once pandas has registered that, and else in the metadata.
        kind = re.search(r"duration(?=\[)|(?<=pandas\.)period", f"{field.type} {field.metadata}")
        if kind and field.name in names:
            raise InputError(
                f"Column {quoted(field.name)} of {file} holds {kind[0]}s. Save it as numbers, in a "
                "unit of your choice, or as text if it names groups."
            )


def read_npy(database: Database, path: Path, request: Request) -> Table:
    try:
        array = np.load(path, allow_pickle=False, mmap_mode="r")
    except (ValueError, EOFError, SyntaxError, TokenError) as error:
        raise InputError(
            f"The .npy file is cut short or holds Python objects ({error}). "
            "Save it again as an array of floats."
        ) from None
    fields = array.dtype.names
    columns = [array[field] for field in fields] if fields else list(np.atleast_2d(array.T))
    if array.shape[:1] in ((), (0,), (1,)) or {column.ndim for column in columns} != {1}:
        raise InputError(f"The array has shape {array.shape}. Save it as (n,) or (n, d).")
    if array.dtype.kind == "c":
        raise InputError("The array holds complex values. Save it as real numbers.")
    kinds = {"f": np.float64, "i": np.int64, "u": np.uint64}
    typed = (np.array(column, kinds.get(column.dtype.kind, str)) for column in columns)
    database.register("arrays", {f"c{index}": column for index, column in enumerate(typed)})
    return _as_table(database, "arrays", list(fields or [""] * len(columns)), request)


def _as_table(database: Database, source: str, header: list[str], request: Request) -> Table:
    relation = database.sql(f"FROM {source}")
    lines = np.arange(1, len(relation) + 1)[request.skip_rows : -request.drop_last or None]
    cells = [
        f"#{index + 1}{'' if kind.id.endswith(_NUMBER_TYPES) else '::VARCHAR'} AS c{index}"
        for index, kind in enumerate(relation.types)
    ]
    rows = f"LIMIT {len(lines)} OFFSET {request.skip_rows or 0}"
    database.execute(f"""CREATE VIEW body AS
        SELECT {", ".join(cells)}, row_number() OVER () - 1 AS place, '-' AS text
        FROM (FROM {source} {rows if len(lines) < len(relation) else ""})""")
    first = database.sql(f"SELECT coalesce(COLUMNS(*)::VARCHAR, '') FROM body LIMIT {SAMPLE_ROWS}")
    sample = [cells.tolist() for cells in first.fetchnumpy().values()][: len(header)]
    return Table(database, header, sample, choose_columns(header, sample, request), lines)
