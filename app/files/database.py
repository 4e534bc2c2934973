"""A DuckDB connection that stays off the network and off the terminal."""

import glob
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def connect() -> "DuckDBPyConnection":
    import duckdb

    database = duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    )
    return database.execute("SET enable_progress_bar = false")


def literal(text: str) -> str:
    """Text as SQL. Binding it as a parameter would import pandas."""
    return "'" + text.replace("'", "''") + "'"


def file_literal(path: Path) -> str:
    """DuckDB takes a file's name as a pattern."""
    return literal(glob.escape(str(path.resolve())))
