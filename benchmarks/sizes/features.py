"""What each row does, through Python and through the command."""

from functools import partial

import arviz_base

import mixcheck
from benchmarks.sizes.inputs import SIZES, VARIANTS
from mixcheck import compare
from mixcheck.compare.intervals.methods import METHODS
from mixcheck.files import read_table

_ONE_COLUMN = ("small", "large", "k20")
_OF_DATA = ("fit", "check", "auto", "select", "prune", "relabel")
# These start from a saved result, and are given it, the data and a folder.
_OF_RESULT = {
    **{method: lambda result, *_, m=method: result.weight_intervals(m) for method in METHODS},
    "memberships": lambda result, x, folder: result.memberships(x),
    "quantile": lambda result, *_: result.quantile([0.5, 0.99]),
    "cut_points": lambda result, *_: result.cut_points(),
    "difference": lambda result, *_: result.weight_difference(1, 0),
    "save": lambda result, x, folder: result.save(folder / "again.nc"),
    "report": lambda result, x, folder: result.report(folder / "report.html"),
}
_INPUTS = {
    "fit": [*SIZES, *(name for name, given in VARIANTS.items() if given.kind != "subjects")],
    "check": [*SIZES, *VARIANTS],
    "quantile": _ONE_COLUMN,
    "cut_points": _ONE_COLUMN,
    "difference": [name for name in VARIANTS if name.startswith("groups")],
    "read": ["large", "long"],
}
_COMMANDS = (*_OF_DATA, "profile", "bootstrap", "memberships", "save", "report")
NAMES = [
    *(
        f"python/{feature}/{name}"
        for feature in (*_OF_DATA, *_OF_RESULT, "read")
        for name in _INPUTS.get(feature, SIZES)
    ),
    *(f"command/{feature}/{name}" for feature in _COMMANDS for name in _INPUTS.get(feature, SIZES)),
]


def needs_result(route, feature):
    return feature in _OF_RESULT and (route == "python" or feature not in ("memberships", "save"))


def _sizes_to_compare(given):
    return max(given.k - 3, 1), given.k + 2


def python_call(feature, given, seed, folder, saved):
    """The call to time, with its inputs made already."""
    if feature == "read":
        return partial(read_table, given.words(seed, folder / "rows.csv")[0], ["x0"])
    x, options = given.arguments(seed)
    if feature in _OF_RESULT:
        return partial(_OF_RESULT[feature], mixcheck.load(saved), x, folder)
    match feature:
        case "auto":
            return partial(mixcheck.check, x)
        case "select":
            least, most = _sizes_to_compare(given)
            return partial(mixcheck.select, x, given.family, range(least, most + 1))
        case "prune":
            return partial(mixcheck.prune, x, given.family, max(10, given.k + 5))
        case "relabel":
            return partial(compare.relabel, given.switched_draws(seed), x)
    return partial(getattr(mixcheck, feature), x, given.family, given.k, **options)


def command_words(feature, given, seed, folder, saved):
    """The command's arguments. Only `check` writes memberships and saves, so those include it."""
    if needs_result("command", feature):
        asked = (
            ["--report", folder / "page.html"] if feature == "report" else ["--intervals", feature]
        )
        return ["report", saved, *asked]
    data = given.words(seed, folder / "rows.csv")
    model = [*data, "--family", given.family, "--components"]
    match feature:
        case "auto":
            return ["check", *data]
        case "select":
            return ["select", *model, "{}-{}".format(*_sizes_to_compare(given))]
        case "prune":
            return ["prune", *model, max(10, given.k + 5)]
        case "relabel":
            draws = arviz_base.from_dict({"posterior": given.switched_draws(seed)})
            draws.to_netcdf(folder / "draws.nc", engine="h5netcdf")
            return ["relabel", folder / "draws.nc", "--data", *data]
        case "memberships":
            return ["check", *model, given.k, "--memberships", folder / "memberships.csv"]
        case "save":
            return ["check", *model, given.k, "--save", folder / "result.nc"]
    return [feature, *model, given.k]
