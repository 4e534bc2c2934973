"""Small data sets to try mixcheck on, with their credits."""

from importlib.resources import files
from typing import TYPE_CHECKING, NamedTuple

from mixcheck.core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


class Example(NamedTuple):
    """A data set's source, and the model that the command line tries on it by default."""

    column: str
    family: str
    n_components: int
    credit: str


EXAMPLES = {
    "faithful": Example(
        "waiting",
        "gaussian",
        2,
        "Old Faithful geyser, in minutes. W. Härdle, by way of R's datasets.",
    ),
    "galaxies": Example(
        "velocity",
        "gaussian",
        3,
        "Galaxy velocities in km/s. Postman, Huchra and Geller (1986) and Roeder (1990), by way "
        "of R's MASS.",
    ),
    "geyser": Example(
        "duration",
        "gaussian",
        3,
        "Old Faithful in 1985, in minutes. Azzalini and Bowman (1990), by way of R's MASS.",
    ),
    "rivers": Example(
        "length",
        "gamma",
        2,
        "North American rivers, in miles. World Almanac and Book of Facts (1975), by way of R's "
        "datasets.",
    ),
    "four_gammas": Example(
        "x",
        "gamma",
        4,
        "Simulated: 2,500 values each of shapes 2, 15, 20, 55 and rates 3, 2, 4, 3.",
    ),
}


def example_named(name: str) -> Example:
    if name not in EXAMPLES:
        raise InputError(f"Unknown example {name!r}; choose from {', '.join(EXAMPLES)}.")
    return EXAMPLES[name]


def example(name: str) -> "pd.DataFrame":
    """faithful, galaxies, geyser, rivers or four_gammas. Its credit is in `.attrs["credit"]`."""
    import pandas as pd

    credit = example_named(name).credit
    with (files("mixcheck") / "data" / f"{name}.csv").open() as file:
        frame = pd.read_csv(file)
    frame.attrs["credit"] = credit
    return frame
