"""The options, each declared once, in records that the commands take."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import mixcheck
from mixcheck.cli.arguments import fixed_values, pairs, sizes, unless_none, words
from mixcheck.cli.flags import Flag, Keywords
from mixcheck.examples import EXAMPLES, Example
from mixcheck.roles import ROLES, Role

POSITIONAL = "Arguments"
argument = partial(Flag, POSITIONAL)
data = partial(Flag, "Data")
observed = partial(Flag, "How the data were observed")
reading = partial(Flag, "Reading a file")
model = partial(Flag, "Model")
question = partial(Flag, "Questions")
output = partial(Flag, "Output")

_K = ("-k", "--components")
_FORMATS = (
    "CSV, TSV, a list of numbers, Parquet, xlsx or .npy; - for standard input; or a folder or glob "
    "of Parquet files."
)
_FAMILIES = "auto, gaussian, student_t, gamma, lognormal, weibull or exponential."

Json = Annotated[str | None, output("Write JSON to a file, or to stdout with -.", "PATH")]
Names = Annotated[
    list[str] | None,
    model(
        "A variable of the draws, as in weights=w; repeat it.", "OURS=THEIRS", ("--name",), pairs
    ),
]


def _role_flag(role: Role) -> Flag:
    panel = data if role.keyword else observed
    return panel(role.help, "X|NAME" if role.may_be_constant else "NAME")


class Roles(Keywords):
    """The column of each role."""

    __annotations__ = {name: Annotated[str, _role_flag(role)] for name, role in ROLES.items()}


class Reading(Keywords):
    """How to read the rows, for `files.Request`."""

    complete_rows: Annotated[bool, data("Skip the rows that lack any chosen cell.")]
    separator: Annotated[str, reading("A character, tab or space.", "CHAR")]
    quote: Annotated[str, reading("\", ' or none.", "CHAR")]
    decimal: Annotated[str, reading("The decimal mark.", "CHAR")]
    thousands: Annotated[str, reading("The thousands separator.", "CHAR")]
    encoding: Annotated[str, reading("Such as cp1252 (default utf-8).", "NAME")]
    sheet: Annotated[str, reading("A workbook's sheet.", "NAME")]
    skip_rows: Annotated[int, reading("Rows above the header.", "N")]
    drop_last: Annotated[int, reading("Rows of totals or notes at the end.", "N")]
    keep_totals: Annotated[bool, reading("Read rows that look like totals as data.")]


@dataclass(frozen=True, kw_only=True)
class Data:
    """Which data to take, and how they were observed."""

    file: Annotated[str | None, argument(_FORMATS, "FILE")] = None
    columns: Annotated[
        list[str] | None, data("Repeat it for several.", "NAME", ("-c", "--column"))
    ] = None
    roles: Roles
    weight_type: Annotated[
        str | None, data("counts or sampling, where that is not plain.", "TYPE")
    ] = None
    rounded_to: Annotated[float | None, observed("The step of the rounding.", "X")] = None
    reading: Reading
    example: Annotated[str | None, data(f"{', '.join(EXAMPLES)}.", "NAME")] = None
    scheduler: Annotated[str | None, data("A Dask scheduler, for Parquet folders.", "ADDRESS")] = (
        None
    )


@dataclass(frozen=True, kw_only=True)
class DataOfDraws(Data):
    file: Annotated[
        str | None, data("The data that the draws were fitted to.", "FILE", ("--data",))
    ] = None


class Model(Keywords):
    """One model, or what BIC is to choose. A new option here reaches every command that fits."""

    family: Annotated[str, model(_FAMILIES, "NAME")]
    n_components: Annotated[int, model("How many; BIC chooses if left out.", "K", _K)]
    covariance_type: Annotated[str, model("full, tied, diag or spherical.", "TYPE")]
    fixed: Annotated[
        list[str],
        model("Known values, as in means=0,_ (_ is free).", "NAME=VALUES", read=fixed_values),
    ]
    shared: Annotated[
        list[str], model("What all components share, such as shapes.", "NAMES", read=words)
    ]
    point_mass: Annotated[
        str, model("zero, never (a share never fails) or none.", "KIND", read=unless_none)
    ]
    random_state: Annotated[
        int, model("The same seed gives the same result (default 0).", "N", ("--seed",))
    ]

    not_from_example = frozenset[str]()

    def with_example(self, example: Example | None) -> dict[str, Any]:
        """An example's model, with each of these options in place of its counterpart."""
        dropped = self.not_from_example
        if str(self.get("family")).lower() == "auto" or self.get("fixed") or self.get("shared"):
            dropped |= {"n_components"}
        supplied = example.model if example else {}
        return {name: value for name, value in supplied.items() if name not in dropped} | self


class Checking(Model):
    """With the prior and the sampler."""

    prior: Annotated[
        float,
        model(
            "Of the Dirichlet prior (default 1).",
            "X",
            ("--weight-concentration",),
            lambda concentration: mixcheck.Prior(weight_concentration=concentration),
        ),
    ]
    sampler: Annotated[str, model("auto (default), nuts, independence or adaptive.", "NAME")]
    max_draws: Annotated[int, model("The cap on each chain's draws.", "N")]
    ordered: Annotated[
        bool, data("The rows are in time order, or not.", names=("--ordered/--no-ordered",))
    ]


class Candidates(Model):
    """With lists, of which `select` fits every combination."""

    family: Annotated[  # type: ignore[assignment]
        list[str], model("auto, or one or more such as gamma,lognormal.", "NAMES", read=words)
    ]
    n_components: Annotated[  # type: ignore[assignment]
        list[str], model("1-6 (default), 2,3,5, or N for 1 to N.", "K", _K, sizes)
    ]
    covariance_type: Annotated[  # type: ignore[assignment]
        list[str], model("One or more, such as full,tied.", "TYPES", read=words)
    ]
    lrt: Annotated[bool, model("Add the bootstrap likelihood-ratio test.")]
    loo: Annotated[bool, model("Add PSIS-LOO, which samples every candidate.")]
    not_from_example = frozenset({"n_components"})


class Pruning(Model):
    max_components: Annotated[int, model("How many to start from (default 10).", "K", _K)]
    not_from_example = frozenset({"n_components"})


class Relabelling(Model):
    family: Annotated[str, model("Taken from the names if left out.", "NAME")]
    method: Annotated[str, model("stephens (default), ecr or ordering.", "NAME")]
    names: Names
    also: Annotated[list[str], model("Permute this variable too.", "NAME", read=words)]
    leave: Annotated[list[str], model("Keep this variable as it is.", "NAME", read=words)]
    not_from_example = frozenset({"family", "n_components"})


class Elsewhere(Keywords):
    """The files of a fit made elsewhere."""

    estimate: Annotated[Path, model("Judge this fit: JSON, or a saved result.", "PATH")]
    draws: Annotated[
        list[Path], model("Judge this posterior: netCDF, .npz or CmdStan's CSV.", "PATH")
    ]
    names: Names


@dataclass(frozen=True)
class Questions:
    """What to work out from a result."""

    intervals: Annotated[
        str | None, question("Add profile, bootstrap or all on the weights.", "METHODS")
    ] = None
    difference: Annotated[list[str] | None, question("Group A's weights less B's.", "A,B")] = None
    cut_points: Annotated[bool, question("Where the likeliest component changes.")] = False
    quantile: Annotated[list[float] | None, question("Such as 0.99; repeat it.", "Q")] = None
    tail: Annotated[list[float] | None, question("The probability above X; repeat it.", "X")] = None
    component: Annotated[
        int | None, question("The one that --quantile and --tail mean, from 1.", "N")
    ] = None
    recorded: Annotated[bool, question("They mean the rows that truncation lets through.")] = False


@dataclass(frozen=True)
class Showing:
    """Where a result goes."""

    everything: Annotated[bool, output("Print all the evidence too.", names=("--all",))] = False
    json: Json = None
    report: Annotated[Path | None, output("Write a self-contained HTML page.", "PATH")] = None
