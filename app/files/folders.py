"""A folder or glob of Parquet files as a Dask DataFrame, which the workers read."""

import glob
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from mixcheck.core.errors import InputError
from mixcheck.files.arrays import refuse_durations
from mixcheck.files.notation import quoted
from mixcheck.files.request import Format, Request, no_usable_row
from mixcheck.files.selection import SAMPLE_ROWS, choose_columns
from mixcheck.roles import ROLES

_PARTITION_VALUES = 2_000_000
_CONNECT_SECONDS = 5
_SUFFIXES = (".parquet", ".parq", ".pq")
_TABLE_LOGS = {
    "a Delta": "_delta_log",
    "an Iceberg": "metadata/*.metadata.json*",
    "a Hudi": ".hoodie",
}


class Frames(NamedTuple):
    """The usable rows of the chosen columns, as Dask or pandas holds them."""

    frame: Any  # the columns to fit
    cells: dict[str, Any]  # by role; in Dask, Series of the frame that those are cut from
    n_skipped: int
    n_incomplete: int


class _Piece(NamedTuple):
    """The row groups of one file that make one partition."""

    path: Path
    row_groups: list[int]
    n_rows: int
    start: int = 0  # the rows of the file before it


def is_folder(place: str | Path) -> bool:
    """Whether `place` is a folder or a glob. A file may have * or [ in its name."""
    path = Path(place).expanduser()
    with _reading(path):
        return path.is_dir() or (not path.exists() and glob.escape(str(place)) != str(place))


def parquet_files(place: str | Path) -> list[Path]:
    """The Parquet files in a folder and those below it, or that a glob matches, in order."""
    path = Path(place).expanduser()
    matches = [path] if path.is_dir() else map(Path, glob.glob(str(path), recursive=True))
    # Folders before the first wildcard are the user's own choice, whatever their names.
    fixed = len(path.parts)
    if not path.is_dir():
        fixed = next((i for i, part in enumerate(path.parts) if glob.escape(part) != part), fixed)
    found = {file.resolve() for match in matches for file in _files_under(match, fixed)}
    return sorted(found)


def _files_under(path: Path, n_fixed_parts: int) -> Iterator[Path]:
    # Spark and Hive keep metadata and unfinished files under such names.
    if any(part.startswith(("_", ".")) for part in path.parts[n_fixed_parts:]):
        return
    with _reading(path):
        if path.is_dir():
            for child in path.iterdir():
                yield from _files_under(child, n_fixed_parts)
        elif path.suffix.lower() in _SUFFIXES:
            yield path
        elif path.is_file():
            with path.open("rb") as file:
                if file.read(4) == b"PAR1":
                    yield path


@contextmanager
def open_folder(place: str, request: Request, scheduler: str | None = None) -> Iterator[Frames]:
    """The data, on the scheduler at that address or else on local threads."""
    _refuse_file_options(request)
    paths = parquet_files(place)
    if not paths:
        raise InputError(
            f"There are no Parquet files in {place!r}. Other formats are read one file at a time."
        )
    _refuse_versioned_tables(paths)
    try:
        import dask.dataframe
        import distributed  # noqa: F401
    except ImportError as error:
        raise InputError(
            "A folder or glob of Parquet files needs Dask, which is not installed. "
            'Run pip install ".[dask]" in a clone of mixcheck.'
        ) from error
    import pandas as pd

    request = _with_exact_names(paths[0], request)
    names = list(dict.fromkeys(request.names))
    pieces = [piece for path in paths for piece in _pieces(path, names, request.roles.get("event"))]
    with _scheduler(scheduler):
        meta = pd.DataFrame(columns=names, dtype=float)
        frame = dask.dataframe.from_map(partial(_read, request=request), pieces, meta=meta)
        fitted = frame[request.columns]
        lacking = fitted.isna().any(axis=1)
        n_usable, n_incomplete = map(int, dask.base.compute(lacking.count(), lacking.sum()))
        if not n_usable:
            raise no_usable_row(names)
        cells = {role: frame[name] for role, name in request.roles.items()}
        yield Frames(fitted, cells, sum(piece.n_rows for piece in pieces) - n_usable, n_incomplete)


def _refuse_file_options(request: Request) -> None:
    for field in fields(Format):
        if getattr(request, field.name) != field.default:
            option = f"--{field.name.replace('_', '-')}"
            raise InputError(f"{option} does not apply to a folder of Parquet files; leave it out.")
    for role in request.roles:
        if ROLES[role].is_text:
            raise InputError(f"--{role} needs a single file, not a folder of them.")


def _refuse_versioned_tables(paths: list[Path]) -> None:
    """Such a table keeps the files of deleted and rewritten rows, and only its log knows which."""
    for folder in sorted({folder for path in paths for folder in path.parents}):
        for kind, log in _TABLE_LOGS.items():
            if glob.glob(log, root_dir=folder):
                raise InputError(
                    f"{str(folder)!r} is {kind} table, whose Parquet files may hold deleted rows. "
                    "Export its current rows to plain Parquet in another folder, and give that."
                )


@contextmanager
def _scheduler(address: str | None) -> Iterator[None]:
    import dask
    from distributed import Client, KilledWorker

    if address is None:
        with dask.config.set(scheduler="threads"):
            yield
        return
    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address!r} ({error}). Give its address, such as "
            "tcp://HOST:8786, or leave out --scheduler to use local threads."
        ) from None
    with client:
        if not client.nthreads():  # an adaptive cluster starts them only once there is work
            print("The scheduler has no workers yet; waiting for one.", file=sys.stderr)
        try:
            yield
        except KilledWorker:
            raise InputError(
                "Several workers died on one partition, probably for lack of memory. "
                "Give them more, or write the files with smaller row groups."
            ) from None


def _with_exact_names(path: Path, request: Request) -> Request:
    """The request with its columns as this file names them, for the other files to match."""
    from pyarrow import parquet

    with _reading(path), parquet.ParquetFile(path) as file:
        schema = file.schema_arrow
        first = next(file.iter_batches(SAMPLE_ROWS), schema.empty_table())
    sample = [[str(cell) for cell in column.to_pylist()] for column in first.columns]
    fitted, roles = choose_columns(schema.names, sample, request)
    named = {role: schema.names[index] for role, index in roles.items()}
    return replace(request, columns=[schema.names[index] for index in fitted], roles=named)


def _pieces(path: Path, names: list[str], event: str | None) -> list[_Piece]:
    """Check that a file has the columns, and cut it into partitions, from its footer alone."""
    from pyarrow import parquet, types

    with _reading(path), parquet.ParquetFile(path) as file:
        schema, footer = file.schema_arrow, file.metadata
        refuse_durations(footer, names, repr(str(path)))
    for name in names:
        if schema.names.count(name) != 1:
            raise InputError(f"{str(path)!r} must have one column {quoted(name)}, like the rest.")
        kind = schema.field(name).type
        is_number = types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind)
        if not (is_number or types.is_null(kind) or (name == event and types.is_boolean(kind))):
            raise InputError(
                f"Column {quoted(name)} of {str(path)!r} holds {kind} values. Save it as numbers."
            )
    pieces = [_Piece(path, [], 0)]
    for group in range(footer.num_row_groups):
        n_rows = footer.row_group(group).num_rows
        if pieces[-1].n_rows and (pieces[-1].n_rows + n_rows) * len(names) > _PARTITION_VALUES:
            pieces.append(_Piece(path, [], 0, pieces[-1].start + pieces[-1].n_rows))
        last = pieces[-1]
        pieces[-1] = _Piece(path, [*last.row_groups, group], last.n_rows + n_rows, last.start)
    return pieces


def _read(piece: _Piece, request: Request) -> Any:
    """A partition's usable rows, as floats whichever number types its file has."""
    import pyarrow
    from pyarrow import parquet

    def refusal(place: int, role: str | None, cause: str) -> InputError:
        row, name = piece.start + place + 1, quoted(request.roles[role] if role else names[0])
        return InputError(f"Row {row} of {str(piece.path)!r}, column {name}: {cause}")

    names = list(dict.fromkeys(request.names))
    with _reading(piece.path), parquet.ParquetFile(piece.path) as file:
        table = file.read_row_groups(piece.row_groups, names, use_threads=False)
    floats = {name: table[name].cast(pyarrow.float64(), safe=False) for name in names}
    frame = pyarrow.table(floats).to_pandas(use_threads=False)
    cells = {role: frame[name].to_numpy() for role, name in request.roles.items()}
    measured = request.measured(frame[request.columns].to_numpy(float), cells)
    return frame[request.usable(measured, cells, refusal)]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read {str(path)!r} ({str(error).splitlines()[0]}). Each Parquet file must be "
            "whole, and at the same path on every worker."
        ) from None
