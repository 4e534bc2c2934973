"""From FILE and the options on data to what the library takes."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mixcheck.cli.options import Data, Roles
from mixcheck.core.arrays import Array
from mixcheck.core.data.observations import Observations
from mixcheck.core.errors import InputError
from mixcheck.core.wording import counted
from mixcheck.examples import EXAMPLES, Example, example_file
from mixcheck.files.folders import Frames, is_folder, open_folder
from mixcheck.files.notation import quoted
from mixcheck.files.request import Request
from mixcheck.files.selection import find_column
from mixcheck.files.table import FileRows, read_file
from mixcheck.roles import ROLES


@dataclass(frozen=True)
class Input:
    """The rows to fit, and where they came from."""

    x: Any
    keywords: dict[str, Any]  # what goes with the rows, such as sample_weight and groups
    source: str
    n_skipped: int
    n_incomplete: int  # rows that lack one of several columns, and are used
    table: FileRows | None  # None for a folder
    example: Example | None = None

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
def open_input(data: Data) -> Iterator[Input]:
    """The data that FILE or --example names."""
    if (data.file is None) == (data.example is None):
        raise InputError("Give either a FILE or --example NAME, such as --example faithful.")
    data, example = _with_example(data)
    _refuse_clashes(data)
    file, constants = str(data.file), _constants(data)
    roles = {role: name for role, name in data.roles.items() if role not in constants}
    request = Request(data.columns or [], roles, censored=True, incomplete=True, **data.reading)
    if file != "-" and is_folder(file):
        with open_folder(file, request, data.scheduler) as rows:
            yield _input(rows, data, file)
        return
    if data.scheduler is not None:
        raise InputError("--scheduler needs a folder or glob of Parquet files; leave it out.")
    table = read_file(file, request)
    name = "standard input" if file == "-" else Path(file).name
    source = f"the example {data.example}" if example else name
    yield replace(_input(_in_pandas(table), data, source, table), example=example)


def _input(rows: Frames, data: Data, source: str, table: FileRows | None = None) -> Input:
    """Each role's column goes to `Observations`, or beside them as a keyword."""
    keywords: dict[str, Any] = {} if data.weight_type is None else {"weight_type": data.weight_type}
    observed: dict[str, Any] = _constants(data)
    for role, cells in rows.cells.items():
        if keyword := ROLES[role].keyword:
            keywords[keyword] = cells
        else:
            observed[role] = cells
    x = rows.frame  # a plain frame stays one, so that the library may find out that it is rounded
    if table is not None and table.censoring is not None:
        x = _with_censored_cells(x, table.censoring, observed)
    elif observed or rows.n_incomplete:
        x = Observations(None if "lower" in observed else x, **observed)
    return Input(x, keywords, source, rows.n_skipped, rows.n_incomplete, table)


def _with_example(data: Data) -> tuple[Data, Example | None]:
    """An example supplies the file, and the columns that the user did not name."""
    if data.example is None:
        return data, None
    file, example = example_file(data.example), EXAMPLES[data.example]
    header = list(pd.read_csv(file, nrows=0))
    columns = data.columns or (None if "lower" in data.roles else [example.column])
    example = example.for_columns([header[find_column(name, header)] for name in columns or ()])
    roles = Roles({**example.roles, **data.roles})
    return replace(data, file=file, columns=columns, roles=roles), example


def _refuse_clashes(data: Data) -> None:
    if ("lower" in data.roles) != ("upper" in data.roles):
        raise InputError("Give both --lower and --upper. An empty cell in either is an open end.")
    others = {
        "--column": data.columns,
        "--event": data.roles.get("event"),
        "--rounded-to": data.rounded_to,
    }
    flag = next((flag for flag, value in others.items() if value is not None), None)
    if flag and "lower" in data.roles:
        raise InputError(f"--lower and --upper say all that is known of a row; leave out {flag}.")
    if data.weight_type is not None and "weights" not in data.roles:
        raise InputError("--weight-type describes the column of --weights; give that too.")


def _constants(data: Data) -> dict[str, float]:
    """The arguments of `Observations` that are one number for all rows."""
    found = {} if data.rounded_to is None else {"rounded_to": data.rounded_to}
    for role, word in data.roles.items():
        if ROLES[role].may_be_constant and not np.isnan(x := pd.to_numeric(word, errors="coerce")):
            found[role] = float(x)
    return found


def _in_pandas(table: FileRows) -> Frames:
    """Indexed by line, so that the library names a faulty row as the file does."""
    lines = pd.Index(table.lines, name="line")
    frame = pd.DataFrame(table.values, lines, list(table.names), copy=False)
    numbers = {role: pd.Series(column, lines) for role, column in table.numbers.items()}
    n_incomplete = int(np.isnan(table.values).any(axis=1).sum())
    weights = {} if table.weights is None else {"weights": table.weights}
    return Frames(frame, weights | numbers | table.labels, table.skipped, n_incomplete)


def _with_censored_cells(frame: pd.DataFrame, sides: Array, roles: dict[str, Any]) -> Observations:
    """`sides` is -1 for a cell such as <4, and 1 for one such as >100."""
    others = dict(roles)  # all but the two that become a row's ends
    event, step = others.pop("event", None), others.pop("rounded_to", None)
    rows = Observations(frame, event=event, rounded_to=step)
    if rows.n_columns > 1:
        censored = np.count_nonzero(sides, axis=1) > 0
        rows.refuse(censored, "has a cell such as <4, and censoring takes one column")
    side, limit = sides[:, 0], frame.iloc[:, 0].to_numpy()
    if event is not None:
        at_odds = side == np.where(event == 1, 1, -1)
        rows.refuse(at_odds, "has a sign, < or >, that contradicts its event")
    lower = np.select([side < 0, side > 0], [-np.inf, limit], rows.lower)
    upper = np.select([side < 0, side > 0], [limit, np.inf], rows.upper)
    found = Observations(lower=pd.Series(lower, frame.index), upper=upper, **others)
    return found.changed(names=rows.names, rounded_to=rows.rounded_to)
