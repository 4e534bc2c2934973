"""Where a command's results go."""

import json
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mixcheck.cli.folders import is_folder, parquet_files
from mixcheck.core.errors import InputError
from mixcheck.files import atomic_write, check_output, write_csv

if TYPE_CHECKING:
    from rich.console import RenderableType

    from mixcheck.cli.inputs import Input
    from mixcheck.result import Result

Place = str | Path | None


def check_outputs(outputs: Iterable[Place], inputs: Iterable[Place]) -> None:
    """Refuse, before the long work, what could not be written or would overwrite something."""
    sources = [Path(place) for place in inputs if place not in (None, "-") and place]
    sources += [file for place in sources if is_folder(place) for file in parquet_files(place)]
    paths = [Path(place) for place in outputs if place is not None and place != "-"]
    for index, path in enumerate(paths):
        check_output(path, sources)
        if path.resolve() in [other.resolve() for other in paths[:index]]:
            raise InputError(
                f"Two outputs would both be written to {str(path)!r}; give each its own."
            )


def emit(shown: "RenderableType", record: dict[str, Any], json_path: str | None) -> None:
    """Print the result. With `--json -`, stdout holds the JSON and nothing else."""
    from mixcheck import terminal
    from mixcheck.compare.records import FORMAT_VERSION, plain

    document = json.dumps(
        plain({"format_version": FORMAT_VERSION, **record}), indent=2, allow_nan=False
    )
    if json_path == "-":
        print(document)
        return
    if json_path is not None:
        with atomic_write(Path(json_path)) as temporary:
            temporary.write_text(document + "\n", encoding="utf-8")
    terminal.print_out(shown)


def command_line() -> str:
    return shlex.join(["mixcheck", *sys.argv[1:]])


def write_memberships(result: "Result", given: "Input", path: Path) -> None:
    """One line for each data row of the input, in its order; skipped rows stay empty."""
    import numpy as np
    import pandas as pd

    assert given.kept is not None
    rows = given.x.set_axis(np.flatnonzero(given.kept))
    found = result.memberships(
        rows if given.sample_weight is None else rows[given.sample_weight > 0]
    )
    # As in all text, components count from 1.
    found["component"] = found["component"].astype("Int64") + 1
    ends = ("", "_lower", "_upper")
    found.columns = [
        "component",
        *(f"p{k + 1}{end}" for k in range(result.n_components) for end in ends),
    ]
    table = pd.concat([rows, found], axis=1).reindex(range(len(given.kept)))
    table.insert(0, "row", table.index + 1, allow_duplicates=True)
    write_csv(table, path)
