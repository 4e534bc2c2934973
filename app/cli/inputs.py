"""From FILE and the options on data to what the library takes."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mixcheck.cli.folders import is_folder, open_folder, refuse_file_options
from mixcheck.cli.options import Reading
from mixcheck.core.arrays import Array
from mixcheck.core.data.observations import WINDOW, Observations
from mixcheck.core.errors import InputError
from mixcheck.core.wording import counted
from mixcheck.examples import Example, example_named
from mixcheck.files import FileRows, read_table
from mixcheck.files.notation import quoted
from mixcheck.files.selection import find_column


@dataclass(frozen=True)
class Input:
    """The rows to fit, and where they came from."""

    x: Any
    keywords: dict[str, Any]  # those given of sample_weight, weight_type, groups and subjects
    source: str
    n_skipped: int
    n_incomplete: int  # rows that lack one of several columns, and are used
    table: FileRows | None = None  # None for a folder
    example: Example | None = None

    @property
    def default_family(self) -> str:
        """For select and prune."""
        return (self.example and self.example.family) or "gaussian"

    def noted(self, outcome: Any) -> Any:
        """With a note on what was not read, since rows of data can look like a title."""
        preamble = self.table.preamble if self.table else ()
        if not (above := [line for line in preamble if re.search(r"\d", line)]):
            return outcome
        lines = f"{counted(len(above), 'line')} with a number, from {quoted(above[0])}"
        return replace(outcome, notes=(f"Above the table, and not read: {lines}.", *outcome.notes))

    @property
    def counts(self) -> dict[str, int]:
        """For the JSON."""
        return {"n_skipped": self.n_skipped, "n_incomplete": self.n_incomplete}


@contextmanager
def open_input(
    file: str | None, reading: Reading, group: str | None = None, subject: str | None = None
) -> Iterator[Input]:
    """The data that FILE or --example names."""
    if (file is None) == (reading.example is None):
        raise InputError("Give either a FILE or --example NAME, such as --example faithful.")
    reading, example = _with_example(reading)
    _refuse_clashes(reading)
    columns, constants = _roles(reading)
    labels = _given(group=group, subject=subject)
    if file is None or file == "-" or not is_folder(file):
        yield replace(_from_file(file, reading, columns, constants, labels), example=example)
        return
    refuse_file_options(reading)
    if labels:
        raise InputError(f"--{next(iter(labels))} needs a single file, not a folder of them.")
    with open_folder(
        file,
        reading.column or (),
        reading.weights,
        columns,
        reading.scheduler,
        complete_rows=reading.complete_rows,
    ) as folder:
        x = _observed(folder.x, folder.numbers | constants, folder.n_incomplete > 0)
        keywords = _given(sample_weight=folder.weights, weight_type=reading.weight_type)
        yield Input(x, keywords, file, folder.n_skipped, folder.n_incomplete)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _example_file(reading: Reading) -> str:
    return str(files("mixcheck") / "data" / f"{reading.example}.csv")


def _with_example(reading: Reading) -> tuple[Reading, Example | None]:
    """An example supplies the columns that the user did not name."""
    if reading.example is None:
        return reading, None
    example = example_named(reading.example)
    header = list(pd.read_csv(_example_file(reading), nrows=0))
    columns = reading.column or ([example.column] if reading.lower is None else [])
    example = example.for_columns([header[find_column(name, header)] for name in columns])
    event, weights = reading.event or example.event, reading.weights or example.weights
    return replace(reading, column=columns, event=event, weights=weights), example


def _refuse_clashes(reading: Reading) -> None:
    if (reading.lower is None) != (reading.upper is None):
        raise InputError("Give both --lower and --upper. An empty cell in either is an open end.")
    others = _given(
        column=reading.column or None, event=reading.event, rounded_to=reading.rounded_to
    )
    if reading.lower is not None and others:
        name = next(iter(others)).replace("_", "-")
        raise InputError(f"--lower and --upper say all that is known of a row; leave out --{name}.")
    if reading.weight_type is not None and reading.weights is None:
        raise InputError("--weight-type describes the column of --weights; give that too.")


def _roles(reading: Reading) -> tuple[dict[str, str], dict[str, float]]:
    """The arguments of `Observations` that name a column, and those that are one number."""
    columns = _given(**{role: vars(reading)[role] for role in ("event", "lower", "upper", *WINDOW)})
    constants = _given(rounded_to=reading.rounded_to)
    for role in WINDOW.keys() & columns.keys():
        if not np.isnan(number := pd.to_numeric(columns[role], errors="coerce")):
            constants[role] = float(number)
            del columns[role]
    return columns, constants


def _from_file(
    file: str | None,
    reading: Reading,
    columns: Mapping[str, str],
    constants: Mapping[str, float],
    labels: Mapping[str, str],
) -> Input:
    if reading.scheduler is not None:
        raise InputError("--scheduler needs a folder or glob of Parquet files; leave it out.")
    table = read_table(
        _example_file(reading) if file is None else file,
        reading.column or (),
        weights=reading.weights,
        numbers=columns,
        labels=labels,
        censored=True,
        incomplete=True,
        complete_rows=reading.complete_rows,
        decimal=reading.decimal,
        thousands=reading.thousands,
        separator=reading.separator,
        quote=reading.quote,
        encoding=reading.encoding,
        sheet=reading.sheet,
        skip_rows=reading.skip_rows,
        drop_last=reading.drop_last,
        keep_totals=reading.keep_totals,
    )
    lines = pd.Index(table.lines, name="line")
    frame = pd.DataFrame(table.values, lines, list(table.names), copy=False)
    roles = {role: pd.Series(cells, lines) for role, cells in table.numbers.items()}
    roles |= constants
    n_incomplete = int(np.isnan(table.values).any(axis=1).sum())
    if table.censoring is not None:
        x = _with_censored_cells(frame, table.censoring, roles)
    else:
        x = _observed(frame, roles, n_incomplete > 0)
    keywords = _given(
        sample_weight=table.weights,
        weight_type=reading.weight_type,
        groups=table.labels.get("group"),
        subjects=table.labels.get("subject"),
    )
    source = f"the example {reading.example}"
    if file is not None:
        source = "standard input" if file == "-" else Path(file).name
    return Input(x, keywords, source, table.skipped, n_incomplete, table)


def _observed(frame: Any, roles: Mapping[str, Any], incomplete: bool) -> Any:
    """A plain frame stays one, so that the library may find out that it is rounded."""
    if not roles and not incomplete:
        return frame
    return Observations(None if "lower" in roles else frame, **roles)


def _with_censored_cells(frame: pd.DataFrame, sides: Array, roles: dict[str, Any]) -> Observations:
    """`sides` is -1 for a cell such as <4, and 1 for one such as >100."""
    window = {role: roles[role] for role in WINDOW.keys() & roles.keys()}
    rows = Observations(frame, **{role: roles[role] for role in roles.keys() - window.keys()})
    if rows.n_columns > 1:
        censored = np.count_nonzero(sides, axis=1) > 0
        rows.refuse(censored, "has a cell such as <4, and censoring takes one column")
    side, limit = sides[:, 0], frame.iloc[:, 0].to_numpy()
    if "event" in roles:
        at_odds = side == np.where(roles["event"] == 1, 1, -1)
        rows.refuse(at_odds, "has a sign, < or >, that contradicts its event")
    lower = np.select([side < 0, side > 0], [-np.inf, limit], rows.lower)
    upper = np.select([side < 0, side > 0], [limit, np.inf], rows.upper)
    found = Observations(lower=pd.Series(lower, frame.index), upper=upper, **window)
    return found.changed(names=rows.names, rounded_to=rows.rounded_to)
