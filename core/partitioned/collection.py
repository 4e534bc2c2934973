"""Run a function on every partition of Dask collections. No other library file imports Dask."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar
from uuid import uuid4

import numpy as np

from mixcheck.core.arrays import slices
from mixcheck.core.data import validation
from mixcheck.core.data.observations import WINDOW, Observations
from mixcheck.core.data.validation import is_collection
from mixcheck.core.errors import InputError

Outcome = TypeVar("Outcome")

_FAN_IN = 8
_NOUNS = {"sample_weight": "weight", "event": "event", "upper": "upper end"}
_NOUNS |= {role: f"{role} value" for role in WINDOW}
_MISALIGNED = (
    "The weights, events or limits are not partitioned like the data; give one for each row, "
    "such as another column of the same DataFrame."
)


class Partition(NamedTuple):
    """One partition's rows, as the user gave them."""

    number: int
    rows: Observations


@dataclass(frozen=True)
class Collection:
    """The recipe for each partition. A pass follows it anew, so a lost worker loses nothing."""

    source: Any
    graph: dict[Any, Any]
    keys: list[Any]  # of each `Partition`

    @classmethod
    def of(cls, rows: Observations) -> "Collection":
        """All columns go into one graph before it is optimised.

        Optimised apart, each would get a shuffle of its own, and its rows in another order.
        """
        import dask

        assert rows.partitioned is not None
        columns = {
            name: v for name, v in rows.partitioned.items() if is_collection(v) or np.ndim(v)
        }
        leader = next(iter(columns))
        x = _unwrapped(columns.pop(leader), "The data")
        lazy = {leader: x} | {name: _aligned(v, x, _NOUNS[name]) for name, v in columns.items()}
        constants = {name: value for name, value in rows.partitioned.items() if name not in lazy}
        read = partial(_read, list(lazy), constants, {"names": _names(x), "stated": rows.stated})
        joined = _joined(list(lazy.values()))
        # Tuning merges Parquet partitions, which the bounds on memory do not allow for.
        with dask.config.set({"optimization.tune.active": False}):
            delayed = joined.to_delayed()
        pieces = delayed.tolist() if hasattr(joined, "chunks") else [[each] for each in delayed]
        calls = [(partial(read, n), [each.key for each in row]) for n, row in enumerate(pieces)]
        tasks = _tasks("rows", calls)
        return cls(joined, dict(pieces[0][0].dask) | tasks, list(tasks))

    def __len__(self) -> int:
        return len(self.keys)

    def map(self, function: Callable[[Partition], Outcome]) -> list[Outcome]:
        """One pass, which brings each partition's outcome to the client, in order."""
        tasks = _tasks("pass", [(function, [key]) for key in self.keys])
        return self._run(tasks, list(tasks))

    def reduce(
        self, function: Callable[[Partition], Outcome], merge: Callable[..., Outcome]
    ) -> Outcome:
        """One pass, whose outcomes the workers merge, so that only one reaches the client."""
        tasks = last = _tasks("pass", [(function, [key]) for key in self.keys])
        while len(keys := list(last)) > 1:
            last = _tasks("merge", [(merge, keys[some]) for some in slices(len(keys), _FAN_IN)])
            tasks = tasks | last
        return self._run(tasks, keys)[0]

    def _run(self, tasks: dict[Any, Any], keys: list[Any]) -> list[Any]:
        from dask.base import get_scheduler

        # `dask.compute` would optimise and hash the whole graph again on every pass.
        return list(get_scheduler(collections=[self.source])(self.graph | tasks, keys))


def _tasks(step: str, calls: list[tuple[Any, list[Any]]]) -> dict[Any, Any]:
    """A task for each function and the keys of its arguments, named without hashing them."""
    from dask.task_spec import Task, TaskRef

    name = f"mixcheck-{step}-{uuid4().hex}"
    return {
        (name, number): Task((name, number), function, *map(TaskRef, keys))
        for number, (function, keys) in enumerate(calls)
    }


def _read(
    lazy: list[str], constants: dict[str, Any], fields: dict[str, Any], number: int, *pieces: Any
) -> Partition:
    """The pieces hold the data's columns, and then one for each other `lazy` argument."""
    table, d = _stacked(*pieces), len(fields["names"])
    given: dict[str, Any] = dict(zip(lazy, [table[:, :d], *table[:, d:].T], strict=True))
    weights = given.pop("sample_weight", None)
    try:
        rows = Observations(**given, **constants).changed(**fields)
        return Partition(number, Observations.of(rows, weights))
    except InputError as error:  # it counts rows within the partition
        raise InputError(f"In partition {number}: {error}") from None


def _unwrapped(x: Any, what: str) -> Any:
    """The Dask array, Series or DataFrame that `x` is, or that an xarray DataArray holds."""
    if hasattr(x, "dims") and hasattr(x, "data"):
        x = x.data
    if not (hasattr(type(x), "to_delayed") and hasattr(x, "ndim")):
        raise InputError(
            f"{what} must be a Dask array, Series or DataFrame, not a {type(x).__name__}."
        )
    return x


def _names(x: Any) -> tuple[str, ...]:
    """The names of a collection's columns, which take no pass over the rows."""
    if x.ndim not in (1, 2):
        raise InputError(f"The data must have shape (n,) or (n, d), not {x.shape}.")
    if not hasattr(x, "chunks"):
        return validation.column_names(x._meta, 1 if x.ndim == 1 else len(x.columns))
    if x.ndim == 2 and np.isnan(x.shape[1]):
        raise InputError("The number of columns is unknown; call compute_chunk_sizes() first.")
    return validation.column_names(None, 1 if x.ndim == 1 else x.shape[1])


def _aligned(column: Any, x: Any, noun: str) -> Any:
    """A column that goes with `x`, cut like it if the sizes of both are known."""
    known = hasattr(x, "chunks") and not np.isnan(x.shape[0])
    if known and not is_collection(column):
        import dask.array

        column = dask.array.asarray(validation.as_numbers(column, f"The {noun}s"))
    column = _unwrapped(column, f"The {noun}s of partitioned data")
    if known and hasattr(column, "chunks") and not np.isnan(column.shape).any():
        validation.check_one_for_each(column.shape, x.shape[0], noun)
        return column.ravel().rechunk(x.chunks[:1])
    if column.ndim != 1 or column.npartitions != getattr(x, "numblocks", [x.npartitions])[0]:
        raise InputError(_MISALIGNED)
    return column


def _joined(columns: list[Any]) -> Any:
    """One collection of rows that holds all the columns."""
    if len(columns) == 1:
        x = columns[0]
        return x[:, None] if hasattr(x, "chunks") and x.ndim == 1 else x
    import dask.array

    if not any(hasattr(column, "chunks") for column in columns):
        return _joined_frames(columns)
    arrays = [each if hasattr(each, "chunks") else each.to_dask_array() for each in columns]
    shuffles = [_shuffles(array) for array in arrays]
    if len({each for each in shuffles if each}) > 1:
        raise InputError(
            "The data and the columns that go with them were made into arrays apart, after a "
            "shuffle, so their rows come in different orders; pass the DataFrame's own columns."
        )
    arrays[0] = arrays[0].rechunk({1: -1}) if arrays[0].ndim == 2 else arrays[0][:, None]
    width, others = arrays[0].shape[1] + len(arrays) - 1, [x for a in arrays[1:] for x in (a, "i")]
    return dask.array.blockwise(
        _stacked,
        "ij",
        *(arrays[0], "ij", *others),
        adjust_chunks={"j": width},
        align_arrays=False,
        meta=np.empty((0, width)),
    )


def _joined_frames(columns: list[Any]) -> Any:
    import dask.dataframe

    meta = _paired(*(column._meta for column in columns))
    return dask.dataframe.map_partitions(_paired, *columns, meta=meta, enforce_metadata=False)


def _paired(*pieces: Any) -> Any:
    import pandas as pd

    if not all(piece.index.equals(pieces[0].index) for piece in pieces):
        raise InputError(_MISALIGNED)
    return pd.DataFrame(_stacked(*pieces))


def _stacked(*pieces: Any) -> Any:
    if len({len(piece) for piece in pieces}) > 1:
        raise InputError(_MISALIGNED)
    return np.hstack([validation.as_matrix(piece) for piece in pieces])


def _shuffles(array: Any) -> frozenset[str]:
    names = (str(key[0] if isinstance(key, tuple) else key) for key in array.dask)
    return frozenset(name for name in names if "shuffle" in name or "hash-join" in name)
