"""The options that several commands share, each declared once."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from mixcheck.examples import EXAMPLES

DATA, MODEL, OUTPUT = "Data", "Model", "Output"
_OBSERVED, _READING, _QUESTIONS = "How the data were observed", "Reading a file", "Questions"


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
Group = Annotated[
    str | None, option("--group", "A column of groups, each with its own weights.", DATA, "NAME")
]
FamilyName = Annotated[
    str | None,
    option(
        "--family",
        "auto, gaussian, student_t, gamma, lognormal, weibull or exponential.",
        MODEL,
        "NAME",
    ),
]
Covariance = Annotated[
    str | None, option("--covariance-type", "full, tied, diag or spherical.", MODEL, "TYPE")
]
Fixed = Annotated[
    list[str] | None,
    option("--fixed", "Known values, as in means=0,_ (_ is free).", MODEL, "NAME=VALUES"),
]
Shared = Annotated[
    list[str] | None,
    option("--shared", "What all components share, such as shapes.", MODEL, "NAMES"),
]
PointMass = Annotated[
    str | None,
    option("--point-mass", "zero, never (a share never fails) or none.", MODEL, "KIND"),
]
Seed = Annotated[
    int, option("--seed", "The same seed gives the same result (default 0).", MODEL, "N")
]
Names = Annotated[
    list[str] | None,
    option("--name", "A variable of the draws, as in weights=w; repeat it.", MODEL, "OURS=THEIRS"),
]
Json = Annotated[
    str | None, option("--json", "Write JSON to a file, or to stdout with -.", OUTPUT, "PATH")
]


@dataclass(frozen=True)
class Reading:
    """Which data to take, how they were observed, and how to read them."""

    column: Annotated[
        list[str] | None, option("--column", "Repeat it for several.", DATA, "NAME", "-c")
    ] = None
    weights: Annotated[
        str | None, option("--weights", "A column of counts or sampling weights.", DATA, "NAME")
    ] = None
    weight_type: Annotated[
        str | None,
        option("--weight-type", "counts (default for whole numbers) or sampling.", DATA, "TYPE"),
    ] = None
    complete_rows: Annotated[
        bool, option("--complete-rows", "Skip the rows that lack any chosen cell.", DATA)
    ] = False
    example: Annotated[str | None, option("--example", f"{', '.join(EXAMPLES)}.", DATA, "NAME")] = (
        None
    )
    scheduler: Annotated[
        str | None, option("--scheduler", "A Dask scheduler, for Parquet folders.", DATA, "ADDRESS")
    ] = None
    event: Annotated[
        str | None, option("--event", "A column: 1 if seen, 0 if censored.", _OBSERVED, "NAME")
    ] = None
    lower: Annotated[
        str | None, option("--lower", "A column of intervals' lower ends.", _OBSERVED, "NAME")
    ] = None
    upper: Annotated[
        str | None, option("--upper", "A column of their upper ends.", _OBSERVED, "NAME")
    ] = None
    rounded_to: Annotated[
        float | None, option("--rounded-to", "The step of the rounding.", _OBSERVED, "X")
    ] = None
    truncated_below: Annotated[
        str | None,
        option("--truncated-below", "Smaller values went unrecorded.", _OBSERVED, "X|NAME"),
    ] = None
    truncated_above: Annotated[
        str | None,
        option("--truncated-above", "Larger values went unrecorded.", _OBSERVED, "X|NAME"),
    ] = None
    separator: Annotated[
        str | None, option("--separator", "A character, tab or space.", _READING, "CHAR")
    ] = None
    quote: Annotated[str | None, option("--quote", "\", ' or none.", _READING, "CHAR")] = None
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
    keep_totals: Annotated[
        bool, option("--keep-totals", "Read rows that look like totals as data.", _READING)
    ] = False


@dataclass(frozen=True)
class Choice:
    """One model, or what BIC is to choose."""

    family: FamilyName = None
    components: Annotated[
        int | None, option("--components", "How many; BIC chooses if left out.", MODEL, "K", "-k")
    ] = None
    covariance_type: Covariance = None


@dataclass(frozen=True)
class Constraints:
    """What is known of the mixture."""

    fixed: Fixed = None
    shared: Shared = None
    point_mass: PointMass = None


@dataclass(frozen=True)
class Questions:
    """What to work out from a result."""

    intervals: Annotated[
        str | None,
        option(
            "--intervals", "Add profile, bootstrap or all on the weights.", _QUESTIONS, "METHODS"
        ),
    ] = None
    difference: Annotated[
        list[str] | None, option("--difference", "Group A's weights less B's.", _QUESTIONS, "A,B")
    ] = None
    cut_points: Annotated[
        bool, option("--cut-points", "Where the likeliest component changes.", _QUESTIONS)
    ] = False
    quantile: Annotated[
        list[float] | None, option("--quantile", "Such as 0.99; repeat it.", _QUESTIONS, "Q")
    ] = None
    tail: Annotated[
        list[float] | None, option("--tail", "The probability above X; repeat it.", _QUESTIONS, "X")
    ] = None
    component: Annotated[
        int | None,
        option("--component", "The one that --quantile and --tail mean, from 1.", _QUESTIONS, "N"),
    ] = None


@dataclass(frozen=True)
class Showing:
    """Where a result goes."""

    everything: Annotated[bool, option("--all", "Print all the evidence too.", OUTPUT)] = False
    json: Json = None
    report: Annotated[
        Path | None, option("--report", "Write a self-contained HTML page.", OUTPUT, "PATH")
    ] = None


def spread_options(command: Callable[..., None]) -> Callable[..., None]:
    """Offer each field of a command's dataclass arguments as an option of its own."""
    own = inspect.signature(command).parameters.values()
    records: dict[str, Any] = {p.name: p.annotation for p in own if is_dataclass(p.annotation)}

    @wraps(command)
    def gathered(**options: Any) -> None:
        for name, record in records.items():
            options[name] = record(*(options.pop(field.name) for field in fields(record)))
        command(**options)

    parameters = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for p in own
        for parameter in (
            inspect.signature(p.annotation).parameters.values() if p.name in records else [p]
        )
    ]
    gathered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gathered
