"""A folder or glob of Parquet files as a Dask DataFrame, which the workers read."""

import glob
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from mixcheck.core.errors import InputError
from mixcheck.files.arrays import refuse_durations
from mixcheck.files.notation import quoted
from mixcheck.files.request import Request, checked_roles
from mixcheck.files.selection import SAMPLE_ROWS, choose_columns

_PARTITION_VALUES = 2_000_000
_CONNECT_SECONDS = 5
_SUFFIXES = (".parquet", ".parq", ".pq")
_FILE_OPTIONS = {"separator", "quote", "decimal", "thousands", "encoding", "sheet"}
_FILE_OPTIONS |= {"skip_rows", "drop_last", "keep_totals"}
_TABLE_LOGS = {
    "a Delta": "_delta_log",
    "an Iceberg": "metadata/*.metadata.json*",
    "a Hudi": ".hoodie",
}


class Folder(NamedTuple):
    """The usable rows of the chosen columns."""

    x: Any
    weights: Any
    n_skipped: int
    numbers: dict[str, Any]  # by role; Series of the frame that `x` is cut from
    role_names: dict[str, str]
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
def open_folder(
    place: str,
    columns: Sequence[str] = (),
    weights: str | None = None,
    numbers: Mapping[str, str] | None = None,
    scheduler: str | None = None,
    *,
    complete_rows: bool = False,
) -> Iterator[Folder]:
    """The data, on the scheduler at that address or else on local threads."""
    wanted = checked_roles(weights, numbers or {}, {})
    request = Request(tuple(columns), wanted, incomplete=True, complete_rows=complete_rows)
    paths = parquet_files(place)
    if not paths:
        raise InputError(
            f"There are no Parquet files in {place!r}. Other formats are read one file at a time."
        )
    _refuse_versioned_tables(paths)
    _require_extra()
    import dask.dataframe
    import pandas as pd
    from dask.base import compute

    chosen = _chosen_columns(paths[0], request)
    fitted = chosen[: len(chosen) - len(request.numbers)]
    roles = dict(zip(request.numbers, chosen[len(fitted) :], strict=True))
    names = list(dict.fromkeys(chosen))
    pieces = [piece for path in paths for piece in _pieces(path, names, roles.get("event"))]
    meta = pd.DataFrame(columns=names, dtype=float)
    with _scheduler(scheduler):
        read = partial(_read, fitted=fitted, roles=roles, request=request)
        frame = dask.dataframe.from_map(read, pieces, meta=meta)
        lacking = frame[fitted].isna().any(axis=1)
        n_usable, n_incomplete = map(int, compute(lacking.count(), lacking.sum()))
        if not n_usable:
            raise InputError(
                f"No row has a number in {' and '.join(map(quoted, names))}. "
                "Check the files and the choice of columns."
            )
        n_skipped = sum(piece.n_rows for piece in pieces) - n_usable
        series = {role: frame[name] for role, name in roles.items()}
        yield Folder(
            frame[fitted], series.pop("weights", None), n_skipped, series, roles, n_incomplete
        )


def refuse_file_options(reading: Any) -> None:
    """Refuse each option in a dataclass of them that is set but applies only to one file."""
    for field in fields(reading):
        if field.name in _FILE_OPTIONS and getattr(reading, field.name) != field.default:
            option = f"--{field.name.replace('_', '-')}"
            raise InputError(f"{option} does not apply to a folder of Parquet files; leave it out.")


def _refuse_versioned_tables(paths: list[Path]) -> None:
    """Such a table keeps the files of deleted and rewritten rows, and only its log knows which."""
    for folder in sorted({folder for path in paths for folder in path.parents}):
        for kind, log in _TABLE_LOGS.items():
            if glob.glob(log, root_dir=folder):
                raise InputError(
                    f"{str(folder)!r} is {kind} table, whose Parquet files may hold deleted rows. "
                    "Export its current rows to plain Parquet in another folder, and give that."
                )


def _require_extra() -> None:
    try:
        for module in ("dask.dataframe", "distributed"):
            import_module(module)
    except ImportError as error:
        raise InputError(
            "A folder or glob of Parquet files needs Dask, which is not installed. "
            'Run pip install ".[dask]" in a clone of mixcheck.'
        ) from error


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


def _chosen_columns(path: Path, request: Request) -> list[str]:
    """The names of the columns to fit, then of each role's."""
    from pyarrow import parquet

    with _reading(path), parquet.ParquetFile(path) as file:
        schema = file.schema_arrow
        first = next(file.iter_batches(SAMPLE_ROWS), schema.empty_table())
    sample = [[str(cell) for cell in column.to_pylist()] for column in first.columns]
    return [schema.names[index] for index in choose_columns(schema.names, sample, request)]


def _is_number(kind: Any) -> bool:
    from pyarrow import types

    return types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind)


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
        is_event = name == event and types.is_boolean(kind)
        if not (_is_number(kind) or types.is_null(kind) or is_event):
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


def _read(piece: _Piece, *, fitted: list[str], roles: dict[str, str], request: Request) -> Any:
    """A partition's usable rows, as floats whichever number types its file has."""
    import pyarrow
    from pyarrow import parquet

    def refusal(place: int, role: str, cause: str) -> InputError:
        row, name = piece.start + place + 1, quoted(roles.get(role, names[0]))
        return InputError(f"Row {row} of {str(piece.path)!r}, column {name}: {cause}")

    names = list(dict.fromkeys([*fitted, *roles.values()]))
    with _reading(piece.path), parquet.ParquetFile(piece.path) as file:
        table = file.read_row_groups(piece.row_groups, names, use_threads=False)
    floats = {name: table[name].cast(pyarrow.float64(), safe=False) for name in names}
    frame = pyarrow.table(floats).to_pandas(use_threads=False)
    numbers = {role: frame[name].to_numpy() for role, name in roles.items()}
    measured = request.measured(frame[fitted].to_numpy(float), numbers)
    return frame[request.usable(measured, numbers, refusal)]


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
