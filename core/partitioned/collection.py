"""Run a function on every partition of a Dask collection. No other library file imports Dask."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar
from uuid import uuid4

import numpy as np

from mixcheck.core import validation
from mixcheck.core.arrays import Array
from mixcheck.core.errors import InputError

Outcome = TypeVar("Outcome")

_FAN_IN = 8
_MISALIGNED = (
    "The weights are not partitioned like the data; give one weight for each row, "
    "such as another column of the same DataFrame."
)


class Partition(NamedTuple):
    """One partition's rows, as the user gave them."""

    number: int
    values: Array  # (m, d)
    weights: Array | None  # (m,)


def is_collection(x: Any) -> bool:
    """Whether `x` is a Dask collection, which it cannot be unless the user has imported Dask."""
    return "dask" in sys.modules and sys.modules["dask"].is_dask_collection(x)


def columns_of(x: Any) -> tuple[str, ...]:
    """The names of a collection's columns, which take no pass over the rows."""
    x = _unwrapped(x, "The data")
    if x.ndim not in (1, 2):
        raise InputError(f"The data must have shape (n,) or (n, d), not {x.shape}.")
    if not hasattr(x, "chunks"):
        return validation.column_names(x._meta, 1 if x.ndim == 1 else len(x.columns))
    if x.ndim == 2 and np.isnan(x.shape[1]):
        raise InputError("The number of columns is unknown; call compute_chunk_sizes() first.")
    return validation.column_names(x, 1 if x.ndim == 1 else x.shape[1])


@dataclass(frozen=True)
class Collection:
    """The recipe for each partition. A pass follows it anew, so a lost worker loses nothing."""

    source: Any
    graph: dict[Any, Any]
    keys: list[tuple[list[Any], Any]]  # of each partition's pieces from left to right, and weights

    @classmethod
    def of(cls, x: Any, sample_weight: Any) -> "Collection":
        x = _unwrapped(x, "The data")
        graph, pieces = _graph_of(x)
        if sample_weight is None:
            return cls(x, graph, [(keys, None) for keys in pieces])
        more, weights = _graph_of(_aligned(sample_weight, x))
        if len(weights) != len(pieces):
            raise InputError(_MISALIGNED)
        return cls(x, graph | more, [(a, b[0]) for a, b in zip(pieces, weights, strict=True)])

    def __len__(self) -> int:
        return len(self.keys)

    def map(self, function: Callable[[Partition], Outcome]) -> list[Outcome]:
        """One pass, which brings each partition's outcome to the client, in order."""
        tasks = self._tasks(function)
        return self._run(tasks, list(tasks))

    def reduce(
        self, function: Callable[[Partition], Outcome], merge: Callable[[list[Outcome]], Outcome]
    ) -> Outcome:
        """One pass, whose outcomes the workers merge, so that only one reaches the client."""
        from dask.task_spec import List, Task, TaskRef

        tasks = self._tasks(function)
        level = list(tasks)
        while len(level) > 1:
            groups = [level[start : start + _FAN_IN] for start in range(0, len(level), _FAN_IN)]
            level = _new_keys("merge", len(groups))
            for key, group in zip(level, groups, strict=True):
                tasks[key] = Task(key, merge, List(*map(TaskRef, group)))
        return self._run(tasks, level)[0]

    def _tasks(self, function: Callable[[Partition], Any]) -> dict[Any, Any]:
        from dask.task_spec import List, Task, TaskRef

        tasks = {}
        for number, key in enumerate(_new_keys("pass", len(self))):
            pieces, weights = self.keys[number]
            inputs = List(*map(TaskRef, pieces)), None if weights is None else TaskRef(weights)
            tasks[key] = Task(key, _apply, function, number, *inputs)
        return tasks

    def _run(self, tasks: dict[Any, Any], wanted: list[Any]) -> list[Any]:
        from dask.base import get_scheduler

        # `dask.compute` would optimise and hash the whole graph again on every pass.
        return list(get_scheduler(collections=[self.source])(self.graph | tasks, wanted))


def _new_keys(step: str, count: int) -> list[Any]:
    """Keys that no other pass has, made without hashing the function."""
    name = f"mixcheck-{step}-{uuid4().hex}"
    return [(name, number) for number in range(count)]


def _apply(
    function: Callable[[Partition], Outcome], number: int, pieces: list[Any], weights: Any
) -> Outcome:
    columns = [validation.as_matrix(piece) for piece in pieces]
    values = columns[0] if len(columns) == 1 else np.hstack(columns)
    if weights is not None:
        weights = validation.as_numbers(weights, "The weights")
        if weights.shape != (len(values),):
            raise InputError(_MISALIGNED)
    return function(Partition(number, values, weights))


def _unwrapped(x: Any, what: str) -> Any:
    """The Dask array, Series or DataFrame that `x` is, or that an xarray DataArray holds."""
    if hasattr(x, "dims") and hasattr(x, "data"):
        x = x.data
    if not (hasattr(type(x), "to_delayed") and hasattr(x, "ndim")):
        raise InputError(
            f"{what} must be a Dask array, Series or DataFrame, not a {type(x).__name__}."
        )
    return x


def _aligned(sample_weight: Any, x: Any) -> Any:
    """The weights as a collection, cut like `x` if the sizes of both are known."""
    known = hasattr(x, "chunks") and not np.isnan(x.shape[0])
    if known and not is_collection(sample_weight):
        import dask.array

        sample_weight = dask.array.asarray(validation.as_numbers(sample_weight, "The weights"))
    weights = _unwrapped(sample_weight, "The weights of partitioned data")
    if known and hasattr(weights, "chunks") and not np.isnan(weights.shape).any():
        if weights.shape != x.shape[:1]:
            raise InputError(
                f"The weights have shape {weights.shape}, but the data have "
                f"{validation.counted(x.shape[0], 'row')}; give one weight for each row."
            )
        return weights.rechunk(x.chunks[:1])
    if weights.ndim != 1:
        raise InputError(_MISALIGNED)
    return weights


def _graph_of(x: Any) -> tuple[dict[Any, Any], list[list[Any]]]:
    """The optimised graph, and the keys of each partition's pieces."""
    import dask

    # Tuning merges Parquet partitions by the columns read, so data and weights would differ.
    with dask.config.set({"optimization.tune.active": False}):
        delayed = x.to_delayed()
    rows = delayed.tolist() if hasattr(x, "chunks") else delayed
    pieces = [row if isinstance(row, list) else [row] for row in rows]
    return dict(pieces[0][0].dask), [[piece.key for piece in row] for row in pieces]
