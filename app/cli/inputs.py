"""From the command line's words to data, estimates and lists."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd

from mixcheck.cli.folders import is_folder, open_folder, refuse_file_options
from mixcheck.cli.options import Reading
from mixcheck.core.arrays import Array
from mixcheck.core.errors import InputError
from mixcheck.core.spec import MAX_COMPONENTS
from mixcheck.examples import Example, example_named
from mixcheck.files import read_table


@dataclass(frozen=True)
class Input:
    """The rows to fit, and where they came from."""

    x: Any
    sample_weight: Any
    source: str
    n_skipped: int
    kept: Array | None  # which of the file's data rows are in `x`; None for a folder
    example: Example | None = None

    def family(self, given: str | None) -> str | None:
        return self.example.family if self.example and given is None else given

    def n_components(self, given: int | None) -> int | None:
        return self.example.n_components if self.example and given is None else given


@contextmanager
def open_input(file: str | None, reading: Reading) -> Iterator[Input]:
    """The data that FILE or --example names."""
    if (file is None) == (reading.example is None):
        raise InputError("Give either a FILE or --example NAME, such as --example faithful.")
    if file is not None and file != "-" and is_folder(file):
        refuse_file_options(reading)
        with open_folder(
            file, reading.column or (), reading.weights, scheduler=reading.scheduler
        ) as folder:
            yield Input(folder.x, folder.weights, file, folder.n_skipped, kept=None)
        return
    if reading.scheduler is not None:
        raise InputError("--scheduler needs a folder or glob of Parquet files; leave it out.")
    example = None if reading.example is None else example_named(reading.example)
    path = file or str(files("mixcheck") / "data" / f"{reading.example}.csv")
    table = read_table(
        path,
        reading.column or ([example.column] if example else []),
        weights=reading.weights,
        decimal=reading.decimal,
        thousands=reading.thousands,
        separator=reading.separator,
        encoding=reading.encoding,
        sheet=reading.sheet,
        skip_rows=reading.skip_rows,
        drop_last=reading.drop_last,
    )
    source = (
        f"the example {reading.example}"
        if file is None
        else "standard input"
        if file == "-"
        else Path(file).name
    )
    x = pd.DataFrame(table.values, columns=list(table.names), copy=False)
    yield Input(x, table.weights, source, table.skipped, table.kept, example)


def read_estimate(path: Path) -> Any:
    """The parameters in a JSON file."""
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read the estimate {str(path)!r}: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(f"The estimate {str(path)!r} is not valid JSON: {error}.") from error


def words(given: list[str] | str | None) -> list[str]:
    """The items of an option that may be repeated or hold commas."""
    values = [given] if isinstance(given, str) else given or []
    return [word.strip() for value in values for word in value.split(",") if word.strip()]


def interval_methods(given: str | None) -> list[str]:
    """The methods that --intervals asks for, besides the two that every check has."""
    from mixcheck.compare.intervals import METHODS, checked_method

    names = words(given and given.lower())
    return list(METHODS) if "all" in names else ["wald", *map(checked_method, names)]


def sizes(given: list[str] | None) -> list[int]:
    """The values of K in words such as 1-6 or 2,3,5. A single number N means 1 to N."""
    items = words(given) or ["6"]
    found: list[int] = []
    for item in items:
        low, dash, high = item.replace("..", "-").replace(":", "-").partition("-")
        if (
            not low.isdecimal()
            or (dash and not high.isdecimal())
            or not 0 < int(low) <= int(high or low)
        ):
            raise InputError(f"-k takes a range such as 1-6 or a list such as 2,3,5, not {item!r}.")
        first = 1 if len(items) == 1 and not dash else int(low)
        if int(high or low) > MAX_COMPONENTS:
            raise InputError(f"{high or low} components is over the limit of {MAX_COMPONENTS}.")
        found += range(first, int(high or low) + 1)
    return found


def pairs(given: list[str] | None) -> dict[str, str]:
    """The OURS=THEIRS pairs of --name."""
    for word in words(given):
        if "=" not in word:
            raise InputError(f"--name takes OURS=THEIRS, such as weights=w, not {word!r}.")
    return dict(word.split("=", 1) for word in words(given))
