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
import xarray as xr
from cattrs import Converter, cols

from mixcheck.compare.intervals.inference import Drawn
from mixcheck.core.arrays import Array
from mixcheck.core.data.observations import Observations
from mixcheck.core.families import FAMILIES, RIVAL_SHAPES, Family
from mixcheck.core.model import CovarianceType, Fixed, covariance_named, read_fixed
from mixcheck.result import Result
from mixcheck.saving.frames import from_index, to_index

# The rival shapes of earlier releases. Their files name them, and hold none of their parameters.
_RETIRED = {
    name: replace(RIVAL_SHAPES["sinh_arcsinh"], name=name, title=title, aliases=aliases)
    for name, title, aliases in (
        ("skewed", "skewed (log-Gamma)", ()),
        ("log_skewed", "generalised Gamma", ()),
        ("log_t", "log-t", FAMILIES["student_t"].parameters[2:]),
    )
}


def take_apart(result: Result) -> tuple[str, xr.Dataset]:
    """All but the posterior: the JSON, in which NaN and Infinity may stand, and the rows."""
    rows = result.rows
    fields = converter().unstructure(replace(result, drawn=None, passed=None), Result)
    columns = {role: ("row", rows.column(role)) for role in rows.roles}
    dataset = xr.Dataset(
        {"x": (("row", "feature"), rows.values), "count": ("row", rows.counts), **columns},
        coords={"row": np.arange(len(rows)), "feature": np.array(rows.names)},
    )
    return json.dumps(fields, default=lambda scalar: scalar.tolist()), dataset


def put_together(fields: dict[str, Any], rows: xr.Dataset, posterior: xr.DataTree | None) -> Result:
    """The inverse of `take_apart`."""
    own = fields["rows"]
    own["table"] = np.column_stack([rows[name] for name in ("x", *own["roles"])])
    own["weights"] = np.asarray(rows["count"]) if own.pop("weighted") else None
    return replace(converter().structure(fields, Result), drawn=drawn_of(posterior))


def drawn_of(posterior: xr.DataTree | None) -> Drawn | None:
    if posterior is None:
        return None
    return {
        group: {
            str(name): (tuple(map(str, v.dims)), v.values) for name, v in node.variables.items()
        }
        for group, node in posterior.children.items()
    }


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
    register(Observations, _from_observations, _to_observations)
    register(Family, attrgetter("name"), (FAMILIES | RIVAL_SHAPES | _RETIRED).__getitem__)
    register(CovarianceType, attrgetter("name"), covariance_named)
    register(Fixed, dict, read_fixed)
    return found


def _from_array(given: Array) -> dict[str, Any]:
    array = np.asarray(given)
    return {"dtype": array.dtype.str, "shape": array.shape, "values": array.ravel().tolist()}


def _to_array(record: dict[str, Any]) -> Array:
    return np.array(record["values"], record["dtype"]).reshape(record["shape"])


def _from_observations(rows: Observations) -> dict[str, Any]:
    """Without the table and the weights, which netCDF holds."""
    own = {name: value for name, value in vars(rows).items() if name not in ("table", "weights")}
    index = None if rows.index is None else from_index(rows.index)
    return own | {"roles": rows.roles, "weighted": rows.weights is not None, "index": index}


def _to_observations(record: dict[str, Any]) -> Observations:
    own = {name: tuple(v) if isinstance(v, list) else v for name, v in record.items()}
    own["index"] = None if record["index"] is None else to_index(record["index"])
    return Observations.__new__(Observations).changed(**own)
