"""pandas indexes as JSON values, and back; and the frames of format 2."""

from contextlib import suppress
from datetime import date, time, timedelta, timezone
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

# Objects that are saved as text, by the name that `infer_dtype` gives them.
_PARSERS: dict[str, Any] = {
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "datetime": pd.Timestamp,
    "timedelta": pd.Timedelta,
    "decimal": Decimal,
}


def to_frame(record: dict[str, Any]) -> pd.DataFrame:
    columns = {name: _to_column(column) for name, column in record["columns"].items()}
    return pd.DataFrame(columns).set_axis(to_index(record["index"]))


def from_index(index: pd.Index) -> dict[str, Any]:
    names = [name if isinstance(name, int | None) else str(name) for name in index.names]
    if isinstance(index, pd.RangeIndex):
        return {"names": names, "range": [index.start, index.stop, index.step]}
    levels = map(index.get_level_values, range(index.nlevels))
    return {"names": names, "levels": [_from_column(level) for level in levels]}


def to_index(record: dict[str, Any]) -> pd.Index:
    if "range" in record:
        return pd.RangeIndex(*record["range"]).set_names(record["names"])
    levels = [_to_column(level) for level in record["levels"]]
    index = pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else pd.Index(levels[0])
    return index.set_names(record["names"])


def _from_column(column: pd.Series | pd.Index) -> dict[str, Any]:
    """What JSON cannot hold becomes text. The dtype of text is left to the pandas that reads it."""
    dtype, values = column.dtype, column.array
    if isinstance(dtype, pd.DatetimeTZDtype):
        in_utc = f"datetime64[{dtype.unit}, UTC]"
        return {"dtype": in_utc, "values": values.asi8.tolist(), "zone": _from_zone(dtype.tz)}
    if isinstance(values, pd.arrays.DatetimeArray | pd.arrays.TimedeltaArray):
        return {"dtype": str(dtype), "values": values.asi8.tolist()}
    named = dtype.kind in "biuf" or isinstance(dtype, pd.CategoricalDtype | pd.PeriodDtype)
    objects = column.to_numpy(dtype=object, na_value=None)
    given = [cell.item() if isinstance(cell, np.generic) else cell for cell in objects]
    cells = [cell if isinstance(cell, int | float | list | None) else str(cell) for cell in given]
    record = {"dtype": str(dtype) if named else None, "values": cells}
    if isinstance(dtype, pd.CategoricalDtype):
        categories = _from_column(dtype.categories)
        return record | {"categories": [categories, dtype.ordered], "codes": values.codes.tolist()}
    if isinstance(dtype, pd.IntervalDtype):
        ends = [_from_column(values.left), _from_column(values.right)]
        return record | {"ends": ends, "closed": dtype.closed}
    return record | {"kind": pd.api.types.infer_dtype(given)}


def _to_column(record: dict[str, Any]) -> pd.Series:
    dtype, values = record["dtype"], record["values"]
    if "codes" in record:
        categories, ordered = record["categories"]
        return pd.Series(
            pd.Categorical.from_codes(record["codes"], _to_column(categories), ordered)
        )
    if "ends" in record:
        left, right = map(_to_column, record["ends"])
        return pd.Series(pd.IntervalIndex.from_arrays(left, right, record["closed"]))
    if str(dtype).startswith("datetime64") and ", " in dtype:
        unit, name = dtype.removesuffix("]").split(", ", 1)
        instants = pd.Series(values, dtype=f"{unit}, UTC]")
        return _in_zone(instants, record.get("zone", name))
    if parse := _PARSERS.get(record.get("kind", "")):
        with suppress(ValueError):  # pandas calls a mix of dates and timestamps dates
            values = [None if cell is None else parse(cell) for cell in values]
    return pd.Series(values, dtype=dtype)


def _from_zone(zone: Any) -> str | tuple[float, str | None]:
    """A name that pandas looks up, or an offset: a fixed zone that is called CET is not CET."""
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):  # zoneinfo and pytz
        return name
    if (offset := zone.utcoffset(None)) is not None:
        return offset.total_seconds(), zone.tzname(None)
    return getattr(zone, "_filename", "UTC").rpartition("zoneinfo/")[2]  # dateutil


def _in_zone(instants: pd.Series, zone: Any) -> pd.Series:
    """The instants stay in UTC if this machine does not know the zone."""
    if not isinstance(zone, str):
        offset, name = timedelta(seconds=zone[0]), zone[1]
        zone = timezone(offset) if name in (None, "UTC") else timezone(offset, name)
    try:
        return instants.dt.tz_convert(zone)
    except (KeyError, ValueError, OSError):
        return instants
