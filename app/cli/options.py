"""The options that several commands share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from mixcheck.examples import EXAMPLES

_DATA, _READING, MODEL, OUTPUT = "Data", "Reading a file", "Model", "Output"


def option(
    name: str, help: str, panel: str, metavar: str | None = None, short: str | None = None
) -> Any:
    names = [name] if short is None else [short, name]
    return Option(*names, help=help, rich_help_panel=panel, metavar=metavar, show_default=False)


DataFile = Annotated[
    str | None,
    Argument(
        metavar="FILE",
        help="CSV, TSV, a list of numbers, Parquet, xlsx or .npy; - for standard input; or a "
        "folder or glob of Parquet files.",
        show_default=False,
    ),
]
FamilyName = Annotated[
    str | None, option("--family", "gaussian (default), gamma or lognormal.", MODEL, "NAME")
]
Components = Annotated[
    int | None, option("--components", "How many; BIC chooses if left out.", MODEL, "K", "-k")
]
Covariance = Annotated[
    str | None,
    option("--covariance-type", "full (default), tied, diag or spherical.", MODEL, "TYPE"),
]
Seed = Annotated[
    int, option("--seed", "The same seed gives the same result (default 0).", MODEL, "N")
]
Json = Annotated[
    str | None, option("--json", "Write JSON to a file, or to stdout with -.", OUTPUT, "PATH")
]
Report = Annotated[
    Path | None, option("--report", "Write a self-contained HTML page.", OUTPUT, "PATH")
]
IntervalMethods = Annotated[
    str | None,
    option(
        "--intervals", "Add profile, bootstrap or both (all) on the weights.", OUTPUT, "METHODS"
    ),
]


@dataclass(frozen=True)
class Reading:
    """Which data to take, and how to read them."""

    column: Annotated[
        list[str] | None, option("--column", "Repeat it for several.", _DATA, "NAME", "-c")
    ] = None
    weights: Annotated[str | None, option("--weights", "A column of counts.", _DATA, "NAME")] = None
    example: Annotated[
        str | None, option("--example", f"{', '.join(EXAMPLES)}.", _DATA, "NAME")
    ] = None
    scheduler: Annotated[
        str | None,
        option("--scheduler", "A Dask scheduler, for Parquet folders.", _DATA, "ADDRESS"),
    ] = None
    separator: Annotated[
        str | None, option("--separator", "A character, tab or space.", _READING, "CHAR")
    ] = None
    decimal: Annotated[str | None, option("--decimal", "The decimal mark.", _READING, "CHAR")] = (
        None
    )
    thousands: Annotated[
        str | None, option("--thousands", "The thousands separator.", _READING, "CHAR")
    ] = None
    encoding: Annotated[
        str, option("--encoding", "Such as cp1252 (default utf-8).", _READING, "NAME")
    ] = "utf-8"
    sheet: Annotated[str | None, option("--sheet", "A workbook's sheet.", _READING, "NAME")] = None
    skip_rows: Annotated[
        int | None, option("--skip-rows", "Rows above the header.", _READING, "N")
    ] = None
    drop_last: Annotated[
        int, option("--drop-last", "Rows of totals or notes at the end.", _READING, "N")
    ] = 0


def with_reading(command: Callable[..., None]) -> Callable[..., None]:
    """Offer each field of `Reading` as an option, and hand them to the command as `reading`."""

    @wraps(command)
    def gathered(**options: Any) -> None:
        reading = Reading(**{field.name: options.pop(field.name) for field in fields(Reading)})
        command(reading=reading, **options)

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
    parameters = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for parameter in (*inspect.signature(Reading).parameters.values(), *own)
    ]
    gathered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gathered
