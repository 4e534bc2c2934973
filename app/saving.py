"""A result as JSON, and as one netCDF file that holds the same JSON beside the draws and rows."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from mixcheck.compare.findings import Code, Finding
from mixcheck.compare.goodness import Gap, Goodness
from mixcheck.compare.identifiability import WeakestDirection
from mixcheck.compare.intervals import Intervals
from mixcheck.compare.records import FORMAT_VERSION, plain
from mixcheck.compare.result import Sampling, Starts
from mixcheck.core.errors import InputError
from mixcheck.core.families import family_named
from mixcheck.core.parameters import Parameters
from mixcheck.core.rows import Table
from mixcheck.core.spec import Spec, covariance_named
from mixcheck.files import atomic_write
from mixcheck.models.prior import Prior

if TYPE_CHECKING:
    from mixcheck.result import Result

_AS_THEY_ARE = (
    "n",
    "n_skipped",
    "seed",
    "max_draws",
    "weighted",
    "rows_kept",
    "source",
    "command",
    "versions",
)
_FITS = ("mle", "map", "estimate")
_TABLES = ("table", "modes", "identifiability", "criteria")
_RECORDS = (
    "findings",
    "notes",
    "prior",
    "intervals",
    "starts",
    "sampling",
    "goodness",
    "weakest_direction",
)


def to_record(result: "Result") -> dict[str, Any]:
    """What `to_dict` and `--json` give."""
    names = (
        *_AS_THEY_ARE,
        *_FITS,
        *_RECORDS,
        "interval_advice",
        *_TABLES,
        "log_likelihood_history",
    )
    return plain(
        {
            "format_version": FORMAT_VERSION,
            "verdict": result.verdict,
            "family": result.family,
            "n_components": result.n_components,
            "covariance_type": result.covariance_type,
            "columns": result.names,
            **{name: getattr(result, name) for name in names},
        }
    )


def write(result: "Result", path: Path) -> None:
    tree = xr.DataTree() if result.posterior is None else result.posterior.copy()
    tree["observed_data"] = xr.Dataset(
        {"x": (("row", "feature"), result.rows.values), "count": ("row", result.rows.counts)},
        coords={"row": result.row_numbers, "feature": np.array(result.names)},
    )
    tree.attrs = {"mixcheck_format": FORMAT_VERSION, "mixcheck": json.dumps(to_record(result))}
    write_netcdf(tree, path)


def write_netcdf(tree: xr.DataTree, path: Path) -> None:
    with atomic_write(path) as temporary:
        tree.to_netcdf(temporary, engine="h5netcdf")


def read_netcdf(path: Path) -> xr.DataTree:
    """A whole file in memory, so that it is closed again and may be replaced."""
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}.")
    try:
        with xr.open_datatree(path, engine="h5netcdf") as tree:
            return tree.load()
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise InputError(
            f"{str(path)!r} is not a whole netCDF-4 file; it may be truncated or of another kind."
        ) from error


def read(path: Path) -> dict[str, Any]:
    """The fields of the `Result` that a file holds."""
    tree = read_netcdf(path)
    if "mixcheck_format" not in tree.attrs:
        raise InputError(f"{str(path)!r} is a netCDF file, but not a result that mixcheck saved.")
    try:
        version = int(tree.attrs["mixcheck_format"])
        if version <= FORMAT_VERSION:
            return _fields(json.loads(tree.attrs["mixcheck"]), tree)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{str(path)!r} is damaged: part of the result is missing.") from error
    raise InputError(
        f"{str(path)!r} has format version {version}, newer than the {FORMAT_VERSION} that this "
        "mixcheck reads; upgrade mixcheck."
    )


def _fields(record: dict[str, Any], tree: xr.DataTree) -> dict[str, Any]:
    names, rows = tuple(record["columns"]), tree["observed_data"]
    covariance = covariance_named(record["covariance_type"] or "full")
    draws = {name: group.to_dataset() for name, group in tree.children.items() if group is not rows}
    goodness, weakest, sampling = (
        record[name] for name in ("goodness", "weakest_direction", "sampling")
    )
    return {
        **{name: record[name] for name in _AS_THEY_ARE},
        **{
            name: record[name] and _parameters(record[name], record["covariance_type"])
            for name in _FITS
        },
        **{name: _table(record[name]) for name in _TABLES},
        "spec": Spec(
            family_named(record["family"]), record["n_components"], len(names), covariance
        ),
        "names": names,
        "prior": Prior(**record["prior"]),
        "notes": tuple(record["notes"]),
        "findings": tuple(
            Finding(Code(f["code"]), f["message"], f["advice"], tuple(f["components"]))
            for f in record["findings"]
        ),
        "intervals": tuple(
            Intervals(**each | {"bounds": each["bounds"] and np.array(each["bounds"])})
            for each in record["intervals"]
        ),
        "starts": Starts(**record["starts"]),
        "sampling": sampling and Sampling(**_restored(sampling)),
        "goodness": goodness and Goodness(**goodness | {"gap": Gap(**goodness["gap"])}),
        "weakest_direction": weakest and WeakestDirection(**_restored(weakest)),
        "log_likelihood_history": np.array(record["log_likelihood_history"], dtype=float),
        "rows": Table(np.asarray(rows["x"]), np.asarray(rows["count"])),
        "row_numbers": np.asarray(rows["row"]),
        "posterior": xr.DataTree.from_dict(draws) if draws else None,
    }


def _restored(record: dict[str, Any]) -> dict[str, Any]:
    """With tuples for JSON's lists, and NaN for its nulls."""
    return {
        name: tuple(value) if isinstance(value, list) else np.nan if value is None else value
        for name, value in record.items()
    }


def _parameters(record: dict[str, Any], covariance_type: str | None) -> Parameters:
    values = {name: np.array(value, dtype=float) for name, value in record.items()}
    return Parameters(values, float(values.pop("log_likelihood")), covariance_type)


def _table(records: list[dict[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame(
        [{k: np.nan if v is None else v for k, v in row.items()} for row in records]
    )
    return table.astype({name: "Int64" for name in ("component", "mode") if name in table})
