"""Where a command's results go. Files come first, since the reader of stdout may have left."""

import json
import shlex
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mixcheck import terminal
from mixcheck.cli.startup import discard
from mixcheck.compare.records import FORMAT_VERSION, plain
from mixcheck.core.errors import InputError
from mixcheck.core.progress import Progress
from mixcheck.display.grids import Section
from mixcheck.files import FileRows, atomic_write, check_output, write_csv
from mixcheck.files.folders import is_folder, parquet_files
from mixcheck.progress import is_terminal, progress_line

Place = str | Path | None


def check_outputs(outputs: Iterable[Place], inputs: Iterable[Place]) -> None:
    """Refuse, before the long work, what could not be written or would overwrite something."""
    sources = [Path(place) for place in inputs if place not in (None, "-") and place]
    sources += [file for place in sources if is_folder(place) for file in parquet_files(place)]
    paths = [Path(place).expanduser() for place in outputs if place is not None and place != "-"]
    for index, path in enumerate(paths):
        check_output(path, sources)
        if path.resolve() in [other.resolve() for other in paths[:index]]:
            raise InputError(
                f"Two outputs would both be written to {str(path)!r}; give each its own."
            )


def progress_on_stderr() -> AbstractContextManager[Progress | None]:
    return progress_line(shown=is_terminal(sys.stderr))


def emit(shown: Iterable[Section | None], record: dict[str, Any], json_path: str | None) -> None:
    """Print the result. With `--json -`, stdout holds the JSON and nothing else."""
    record = plain({"format_version": FORMAT_VERSION, **record})
    document = json.dumps(record, indent=2, allow_nan=False)
    if json_path not in (None, "-"):
        with atomic_write(str(json_path)) as temporary:
            temporary.write_text(document + "\n", encoding="utf-8")
    try:
        if json_path == "-":
            print(document, flush=True)
        else:
            terminal.print_out(shown)
    except (BrokenPipeError, SystemExit):  # Rich exits on a closed pipe, as if the verdict were bad
        discard(sys.stdout)
    except OSError as error:
        raise InputError(f"Cannot write to standard output: {error.strerror}.") from error


def command_line() -> str:
    return shlex.join(["mixcheck", *sys.argv[1:]])


def write_memberships(found: pd.DataFrame, table: FileRows, path: Path) -> None:
    """One line for each data row of the file, in its order. `found` is indexed by line."""
    if "component" in found:  # as in all text, components count from 1; the point mass is 0
        found = found.assign(component=found["component"].astype("Int64") + 1)
    found = found.rename(columns=_counted_from_one).reindex(table.lines)
    rows = pd.concat([_cells(table), found.reset_index(drop=True)], axis=1)
    rows = rows.set_axis(np.flatnonzero(table.kept)).reindex(range(len(table.kept)))
    rows.insert(0, "row", rows.index + 1, allow_duplicates=True)
    write_csv(rows, path)


def _counted_from_one(name: str) -> str:
    head, bar, end = name.partition("_")
    return f"p{int(head[1:]) + 1}{bar}{end}" if head[1:].isdecimal() else name


def _cells(table: FileRows) -> pd.DataFrame:
    """What was read of each row."""
    columns = list(table.values.T)
    if table.censoring is not None:
        signs = np.array(["", ">", "<"])[table.censoring[:, 0]]
        columns = [np.char.add(signs, columns[0].astype(str))]
    roles = table.numbers | table.labels
    frame = pd.DataFrame(dict(enumerate([*columns, *roles.values()])))
    return frame.set_axis([*table.names, *(table.role_names[role] for role in roles)], axis=1)
