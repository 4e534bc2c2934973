"""Small data sets to try mixcheck on, with their credits."""

from collections.abc import Mapping
from importlib.resources import files
from typing import TYPE_CHECKING, Any, NamedTuple

from mixcheck.core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


class Example(NamedTuple):
    """A data set's source, and how the command line reads and models it by default."""

    column: str
    model: Mapping[str, Any]  # as keywords of `check`
    credit: str
    roles: Mapping[str, str] = {}  # the column of each
    dates: tuple[str, ...] = ()

    def for_columns(self, chosen: list[str]) -> "Example":
        """What still holds if these columns are fitted. Only a Gaussian model suits any."""
        roles = {role: column for role, column in self.roles.items() if column not in chosen}
        if self.column not in chosen:
            roles.pop("event", None)
        suits = chosen == [self.column] or self.model["family"] == "gaussian"
        return self._replace(roles=roles, model=self.model if suits else {})


EXAMPLES = {
    "faithful": Example(
        "waiting",
        {"family": "gaussian", "n_components": 2},
        "Old Faithful geyser, in minutes. W. Härdle, by way of R's datasets.",
    ),
    "galaxies": Example(
        "velocity",
        {"family": "gaussian", "n_components": 3},
        "Galaxy velocities in km/s. Postman, Huchra and Geller (1986) and Roeder (1990), by way "
        "of R's MASS.",
    ),
    "geyser": Example(
        "duration",
        {"family": "gaussian", "n_components": 3},
        "Old Faithful in 1985, in minutes. Azzalini and Bowman (1990), by way of R's MASS.",
    ),
    "rivers": Example(
        "length",
        {"family": "gamma", "n_components": 2},
        "North American rivers, in miles. World Almanac and Book of Facts (1975), by way of R's "
        "datasets.",
    ),
    "circuits": Example(
        "time",
        {"family": "weibull", "n_components": 1, "point_mass": "never"},
        "A life test of integrated circuits, in hours. Meeker (1987), by way of SurPyval.",
        {"weights": "count", "event": "event"},
    ),
    "veteran": Example(
        "time",
        {"family": "weibull", "n_components": 1},
        "Survival in a lung cancer trial, in days. Kalbfleisch and Prentice (1980), by way of R's "
        "survival.",
        {"event": "event"},
    ),
    "seattle": Example(
        "rain",
        {"family": "lognormal", "n_components": 2, "point_mass": "zero"},
        "Seattle's daily rain in mm and highest temperature in degrees Celsius, 2012 to 2015. "
        "NOAA, by way of vega_datasets.",
        dates=("date",),
    ),
    "airquality": Example(
        "ozone",
        {"family": "gamma", "n_components": 1},
        "New York's air, May to September 1973. New York State Department of Conservation and the "
        "National Weather Service, by way of R's datasets.",
    ),
    "four_gammas": Example(
        "x",
        {"family": "gamma", "n_components": 4},
        "Simulated: 2,500 values each of shapes 2, 15, 20, 55 and rates 3, 2, 4, 3.",
    ),
}


def example_file(name: str) -> str:
    """The path of an example's table. An unknown name is refused with the choices."""
    if name not in EXAMPLES:
        raise InputError(f"Unknown example {name!r}; choose from {', '.join(EXAMPLES)}.")
    return str(files("mixcheck") / "data" / f"{name}.csv")


def example(name: str) -> "pd.DataFrame":
    """A data set that comes with mixcheck. Its credit is in `.attrs["credit"]`.

    The names are faithful, galaxies, geyser, rivers, circuits, veteran, seattle, airquality and
    four_gammas.
    """
    import pandas as pd

    frame = pd.read_csv(example_file(name), parse_dates=list(EXAMPLES[name].dates))
    frame.attrs["credit"] = EXAMPLES[name].credit
    return frame
