"""Small data sets to try mixcheck on, with their credits."""

from importlib.resources import files
from typing import TYPE_CHECKING, NamedTuple

from mixcheck.core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


class Example(NamedTuple):
    """A data set's source, and how the command line reads and models it by default."""

    column: str
    family: str | None
    n_components: int | None
    credit: str
    event: str | None = None  # the column that is 0 where a row is right-censored
    weights: str | None = None
    point_mass: str | None = None
    dates: tuple[str, ...] = ()

    def for_columns(self, chosen: list[str]) -> "Example":
        """What still holds if these columns are fitted. Only a Gaussian model suits any."""
        own = self._replace(
            event=self.event if self.column in chosen else None,
            weights=None if self.weights in chosen else self.weights,
        )
        if chosen == [self.column] or self.family == "gaussian":
            return own
        return own._replace(family=None, n_components=None, point_mass=None)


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
    "circuits": Example(
        "time",
        "weibull",
        1,
        "A life test of integrated circuits, in hours. Meeker (1987), by way of SurPyval.",
        event="event",
        weights="count",
        point_mass="never",
    ),
    "veteran": Example(
        "time",
        "weibull",
        1,
        "Survival in a lung cancer trial, in days. Kalbfleisch and Prentice (1980), by way of R's "
        "survival.",
        event="event",
    ),
    "seattle": Example(
        "rain",
        "lognormal",
        2,
        "Seattle's daily rain in mm and highest temperature in degrees Celsius, 2012 to 2015. "
        "NOAA, by way of vega_datasets.",
        point_mass="zero",
        dates=("date",),
    ),
    "airquality": Example(
        "ozone",
        "gamma",
        1,
        "New York's air, May to September 1973. New York State Department of Conservation and the "
        "National Weather Service, by way of R's datasets.",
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
    """A data set that comes with mixcheck. Its credit is in `.attrs["credit"]`.

    The names are faithful, galaxies, geyser, rivers, circuits, veteran, seattle, airquality and
    four_gammas.
    """
    import pandas as pd

    known = example_named(name)
    with (files("mixcheck") / "data" / f"{name}.csv").open() as file:
        frame = pd.read_csv(file, parse_dates=list(known.dates))
    frame.attrs["credit"] = known.credit
    return frame
