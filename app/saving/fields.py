"""A result's fields as JSON that loses nothing. cattrs follows their annotations.

A new field needs no edit here, and older files give it its default. Only a new kind of value, which
is neither a dataclass, a named tuple nor a container, needs a pair of hooks.
"""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from cattrs import Converter, cols

from mixcheck.compare.result import Result
from mixcheck.core.arrays import Array
from mixcheck.core.data.observations import Observations
from mixcheck.core.families import FAMILIES, RIVAL_SHAPES, Family
from mixcheck.core.model import CovarianceType, Fixed, covariance_named, read_fixed


def take_apart(result: Result) -> tuple[str, xr.Dataset]:
    """All but the posterior: the JSON, in which NaN and Infinity may stand, and the rows."""
    rows = result.data.rows
    fields = converter().unstructure(replace(result, posterior=None), Result)
    columns = {role: ("row", rows.column(role)) for role in rows.roles}
    dataset = xr.Dataset(
        {"x": (("row", "feature"), rows.values), "count": ("row", rows.counts), **columns},
        coords={"row": np.arange(len(rows)), "feature": np.array(rows.names)},
    )
    return json.dumps(fields, default=lambda scalar: scalar.tolist()), dataset


def put_together(text: str, rows: xr.Dataset, posterior: xr.DataTree | None) -> Result:
    """The inverse of `take_apart`."""
    fields = json.loads(text)
    own = fields["data"]["rows"]
    own["table"] = np.column_stack([rows[name] for name in ("x", *own["roles"])])
    own["weights"] = np.asarray(rows["count"]) if own.pop("weighted") else None
    return replace(converter().structure(fields, Result), posterior=posterior)


@cache
def converter() -> Converter:
    found = Converter(detailed_validation=False)
    found.register_unstructure_hook_factory(
        cols.is_namedtuple, cols.namedtuple_dict_unstructure_factory
    )
    found.register_structure_hook_factory(
        cols.is_namedtuple, cols.namedtuple_dict_structure_factory
    )
    # JSON keeps these two apart, so a conversion could only lose something.
    found.register_structure_hook_func(lambda kind: kind in (int, float), lambda value, _: value)

    def register(own: Any, to_json: Callable[[Any], Any], from_json: Callable[[Any], Any]) -> None:
        found.register_unstructure_hook_func(lambda kind: kind == own, to_json)
        found.register_structure_hook_func(
            lambda kind: kind == own, lambda value, _: from_json(value)
        )

    register(Array, _from_array, _to_array)
    register(pd.DataFrame, _from_frame, _to_frame)
    register(Observations, _from_observations, _to_observations)
    register(Family, attrgetter("name"), (FAMILIES | RIVAL_SHAPES).__getitem__)
    register(CovarianceType, attrgetter("name"), covariance_named)
    register(Fixed, dict, read_fixed)
    return found


def _from_array(given: Array) -> dict[str, Any]:
    array = np.asarray(given)
    return {"dtype": array.dtype.str, "shape": array.shape, "values": array.ravel().tolist()}


def _to_array(record: dict[str, Any]) -> Array:
    return np.array(record["values"], record["dtype"]).reshape(record["shape"])


def _from_column(column: pd.Series | pd.Index) -> dict[str, Any]:
    """What JSON cannot hold becomes text. The dtype of text is left to the pandas that reads it."""
    dtype, values = column.dtype, column.array
    if isinstance(values, pd.arrays.DatetimeArray | pd.arrays.TimedeltaArray):
        if str(getattr(dtype, "tz", "")).startswith("tz"):  # dateutil's zones have no name
            dtype = values.tz_convert("UTC").dtype
        return {"dtype": str(dtype), "values": values.asi8.tolist()}
    named = dtype.kind in "biuf" or isinstance(dtype, pd.CategoricalDtype | pd.PeriodDtype)
    cells = column.to_numpy(dtype=object, na_value=None).tolist()
    cells = [c if isinstance(c, int | float | list | np.number | None) else str(c) for c in cells]
    return {"dtype": str(dtype) if named else None, "values": cells}


def _to_column(record: dict[str, Any]) -> pd.Series:
    return pd.Series(record["values"], dtype=record["dtype"])


def _from_index(index: pd.Index) -> dict[str, Any]:
    names = [name if isinstance(name, int | None) else str(name) for name in index.names]
    if isinstance(index, pd.RangeIndex):
        return {"names": names, "range": [index.start, index.stop, index.step]}
    levels = map(index.get_level_values, range(index.nlevels))
    return {"names": names, "levels": [_from_column(level) for level in levels]}


def _to_index(record: dict[str, Any]) -> pd.Index:
    if "range" in record:
        return pd.RangeIndex(*record["range"]).set_names(record["names"])
    levels = [_to_column(level) for level in record["levels"]]
    index = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else pd.Index(levels[0])
    return index.set_names(record["names"])


def _from_frame(frame: pd.DataFrame) -> dict[str, Any]:
    columns = {name: _from_column(column) for name, column in frame.items()}
    return {"index": _from_index(frame.index), "columns": columns}


def _to_frame(record: dict[str, Any]) -> pd.DataFrame:
    columns = {name: _to_column(column) for name, column in record["columns"].items()}
    return pd.DataFrame(columns).set_axis(_to_index(record["index"]))


def _from_observations(rows: Observations) -> dict[str, Any]:
    """Without the table and the weights, which netCDF holds."""
    own = {name: value for name, value in vars(rows).items() if name not in ("table", "weights")}
    index = None if rows.index is None else _from_index(rows.index)
    return own | {"roles": rows.roles, "weighted": rows.weights is not None, "index": index}


def _to_observations(record: dict[str, Any]) -> Observations:
    own = {name: tuple(v) if isinstance(v, list) else v for name, v in record.items()}
    own["index"] = None if record["index"] is None else _to_index(record["index"])
    return Observations.__new__(Observations).changed(**own)
