"""The grid of cells into which every format is read, held by DuckDB."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from mixcheck.core.arrays import Array
from mixcheck.core.errors import InputError
from mixcheck.files.notation import quoted
from mixcheck.files.selection import Chosen

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Database: TypeAlias = "DuckDBPyConnection"
CELL_BREAK = "\x1f"  # white space that joins the cells of a row
IS_FILLED = rf"regexp_matches(text, '[^\s{CELL_BREAK}]')"


@dataclass(frozen=True)
class Table:
    """The view `body` has each row's `place` from 0, its cells c0, c1, ... and their `text`."""

    database: Database
    header: list[str]  # "" for a column without a name
    sample: list[list[str]]  # each column's first cells
    chosen: Chosen
    lines: Array  # the line, or the row of a sheet, on which each row starts
    preamble: tuple[str, ...] = ()
    comment: str = "false"  # SQL for whether a row is a comment or holds units
    separator: str | None = None

    @cached_property
    def says_total(self) -> Array:
        return self.fetch("place", "contains(text, 'otal') OR contains(text, 'OTAL')")

    def fetch(self, expression: str, where: str = "true") -> Array:
        query = f"SELECT {expression} AS result FROM body WHERE {where}"
        return self.database.execute(query).fetchnumpy()["result"]

    def name(self, column: int) -> str:
        return self.header[column].strip().removeprefix("# ") or str(column + 1)

    def is_text(self, column: int) -> bool:
        return self.database.sql(f"SELECT c{column} FROM body").types[0].id == "varchar"

    def rows_from(self, place: int) -> int:
        """How many rows --drop-last must leave out to reach this one."""
        return int(self.fetch("count(*)", f"place >= {place} AND {IS_FILLED}")[0])

    def refusal(self, place: int, column: int, cause: str) -> InputError:
        return InputError(f"Row {self.lines[place]}, column {quoted(self.name(column))}: {cause}")


@contextmanager
def connect(scratch: Path) -> Iterator[Database]:
    """A connection that stays off the network, the terminal and the working folder."""
    import duckdb

    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    try:
        with duckdb.connect(config={**offline, "temp_directory": str(scratch)}) as database:
            yield database.execute("SET enable_progress_bar = false")
    except (duckdb.Error, OSError) as error:
        raise InputError(
            f"The file cannot be read ({str(error).splitlines()[0]}). "
            "It may be cut short: copy or export it again."
        ) from None


def literal(text: str) -> str:
    """Text as SQL. Binding it as a parameter would import pandas."""
    return "'" + text.replace("'", "''") + "'"


def file_literal(path: Path) -> str:
    """DuckDB takes a file's name as a pattern."""
    return literal(glob.escape(str(path.resolve())))
