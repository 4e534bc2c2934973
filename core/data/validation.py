"""Turn what users pass into clean arrays, or say what is wrong with it."""

import sys
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.combinations import refuse_clashes
from mixcheck.core.errors import InputError
from mixcheck.core.model import MAX_COLUMNS, Model
from mixcheck.core.wording import counted

# A variance is a square, which must fit in a float64.
LARGEST_VALUE = 1e150


def is_collection(x: Any) -> bool:
    """Whether `x` is a Dask collection, which it cannot be unless the user has imported Dask."""
    return "dask" in sys.modules and sys.modules["dask"].is_dask_collection(x)


def as_frame(x: Any) -> Any:
    """A Narwhals frame with distinct names, if `x` is any library's frame or series."""
    if isinstance(x, np.ndarray | list | tuple | int | float):
        return None
    import narwhals

    if narwhals.dependencies.is_pandas_like_dataframe(x):  # only these can repeat a name
        x = x.set_axis(distinct_names(x.columns), axis=1)
    found = narwhals.from_native(x, pass_through=True, allow_series=True)
    if isinstance(found, narwhals.LazyFrame):
        raise InputError("A lazy frame must be in memory; collect it first.")
    if isinstance(found, narwhals.Series):
        return found.alias(
            found.name if isinstance(found.name, str) and found.name else "x"
        ).to_frame()
    return found if isinstance(found, narwhals.DataFrame) else None


def distinct_names(names: Iterable[Any]) -> list[str]:
    """'x', 'x.1', 'x.2' for three columns named x."""
    seen, found = Counter[str](), []
    for name in map(str, names):
        found.append(f"{name}.{seen[name]}" if seen[name] else name)
        seen[name] += 1
    return found if len(set(found)) == len(found) else distinct_names(found)


def index_of(x: Any) -> Any:
    """The index of a pandas frame or series, and None for anything else."""
    index = getattr(x, "index", None)
    return None if callable(index) else index


def as_numbers(values: Any, what: str) -> Array:
    """A float64 array, with missing entries as NaN."""
    if hasattr(values, "toarray"):
        raise InputError(f"{what} must be a dense array, not a sparse matrix; use toarray().")
    if is_collection(values):
        raise InputError(f"{what} must be in memory here; use map_blocks or map_partitions.")
    try:
        frame = as_frame(values)
        if frame is not None and frame.columns:
            columns = [_column_as_numbers(column) for column in frame.iter_columns()]
            return (
                np.column_stack(columns) if len(getattr(values, "shape", ())) == 2 else columns[0]
            )
        return _as_floats(np.asanyarray(values))
    except InputError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{what} must be real numbers in rows of one length ({error}).") from error


def _column_as_numbers(column: Any) -> Array:
    if column.dtype.is_temporal():
        raise InputError(
            f"Column {column.name!r} holds dates or durations; turn them into numbers in the unit "
            "that you mean, such as seconds."
        )
    if column.dtype.is_nested():
        raise InputError(
            f"Column {column.name!r} holds several values in each cell; give each a column of its "
            "own, as unnest does, or pass to_numpy()."
        )
    array = column.to_numpy()
    missing = array.dtype.kind == "O" and column.is_null().to_numpy()
    return _as_floats(np.where(missing, np.nan, array) if np.any(missing) else array)


def _as_floats(array: Array) -> Array:
    if array.dtype.kind in "cmM":
        raise TypeError(f"found {array.dtype}")
    return np.asarray(np.ma.filled(array.astype(np.float64, copy=False), np.nan))


def as_matrix(x: Any) -> Array:
    """The data as (n, d); (n,) is one column."""
    values = as_numbers(x, "The data")
    if values.ndim not in (1, 2):
        raise InputError(f"The data must have shape (n,) or (n, d), not {values.shape}.")
    return values[:, None] if values.ndim == 1 else values


def column_names(x: Any, n_columns: int) -> tuple[str, ...]:
    """The names that a frame or series brings, or x, or x0, x1 and so on."""
    if (frame := as_frame(x)) is not None:
        return tuple(frame.columns)
    if n_columns == 1:
        name = getattr(x, "name", None)
        return (name if isinstance(name, str) and not hasattr(x, "chunks") else "x",)
    return tuple(f"x{column}" for column in range(n_columns))


def check_shape(n_rows: int, n_columns: int) -> None:
    """Refuse shapes that cannot be fitted."""
    if n_rows == 0 or n_columns == 0:
        raise InputError("The data are empty.")
    if n_rows == 1 and n_columns > 1:
        raise InputError(
            f"The data have shape (1, {n_columns}), which is a single row; "
            "pass one value per row, as x.ravel() or x.T gives."
        )
    if n_columns > MAX_COLUMNS:
        raise InputError(
            f"The data have {n_columns:,} columns, over the limit of {MAX_COLUMNS}; "
            "choose fewer, or transpose them if the rows are the variables."
        )


class Faults(NamedTuple):
    """Counts of awkward values. Those of partitions add up."""

    missing: int = 0
    infinite: int = 0
    too_large: int = 0
    zeros: int = 0
    negatives: int = 0

    @classmethod
    def of(cls, values: Array) -> "Faults":
        if values.size == 0 or 0 < values.min() <= values.max() <= LARGEST_VALUE:
            return cls()
        too_large = (values > LARGEST_VALUE) | (values < -LARGEST_VALUE)
        tests = (np.isnan(values), np.isinf(values), too_large, values == 0, values < 0)
        return cls(*(int(np.count_nonzero(test)) for test in tests))

    def refuse(self, n_columns: int) -> None:
        """Raise for the first fault that rules out every family."""
        if self.missing:
            keep = (
                "pass the rows that have a value or, if the others lie beyond a limit, give that "
                "with mixcheck.Observations(lower=..., upper=...)"
            )
            if n_columns > 1:
                keep = "pass mixcheck.Observations(x) to use the incomplete rows"
            raise InputError(
                f"The data hold {counted(self.missing, 'missing value')} (NaN); {keep}."
            )
        if self.infinite:
            raise InputError(
                f"The data hold {counted(self.infinite, 'infinite value')}; every value must be "
                "finite. For a value beyond a limit, use mixcheck.Observations(x, event=...)."
            )
        if self.too_large:
            raise InputError(
                f"The data hold {counted(self.too_large, 'value')} beyond {LARGEST_VALUE:g}; "
                "use larger units, or NaN if they are codes for missing values."
            )

    def refuse_for(self, model: Model, n_columns: int) -> None:
        """Raise if the data lie outside a model's support."""
        family = model.family
        refuse_clashes(columns=n_columns > 1, point_mass=bool(model.atoms))
        if n_columns > 1 and not family.multivariate:
            raise InputError(
                f"A {family.title} mixture takes one column, not {n_columns}; "
                "choose one, or use the gaussian or student_t family."
            )
        needs = f"A {family.title} mixture needs positive values, but the data hold"
        if family.positive and self.negatives:
            raise InputError(
                f"{needs} {counted(self.negatives, 'negative value')}; "
                "use the gaussian or student_t family."
            )
        if family.positive and self.zeros and 0 not in model.atoms:
            raise InputError(
                f"{needs} {counted(self.zeros, 'zero')}. If they are true zeros, give them a share "
                'of their own with point_mass="zero" (--point-mass zero). If they are values below '
                "a limit, they are censored: use mixcheck.Observations(lower=..., upper=...), or "
                "write them as <limit in a file."
            )

    def refuse_empty_atom(self, model: Model, lower: Array, upper: Array) -> None:
        """Raise if no row with these ends could lie at the model's point mass."""
        if np.inf in model.atoms and not (upper == np.inf).any():
            raise InputError(
                'point_mass="never" needs right-censored rows, and every row here has failed; '
                "give the events with mixcheck.Observations(time, event=...) or --event."
            )
        if 0 in model.atoms and not self.zeros and not (lower < 0).any():
            raise InputError('point_mass="zero" needs rows at zero, and the data hold none.')


def as_counts(sample_weight: Any, n_rows: int) -> Array:
    """Sample weights, one for each row."""
    counts = per_row(sample_weight, n_rows, "weight")
    if not np.isfinite(counts).all():
        raise InputError("The weights hold NaN or infinite values; each must be a finite count.")
    if (counts < 0).any():
        negatives = counted(int((counts < 0).sum()), "negative value")
        raise InputError(f"The weights hold {negatives}; a weight counts rows.")
    if counts.max(initial=0) > 1e15:
        raise InputError("The weights reach beyond 1e15; a weight counts rows.")
    return counts


def per_row(given: Any, n_rows: int, noun: str) -> Array:
    """One number for each row."""
    values = as_numbers(given, f"The {noun}s")
    check_one_for_each(values.shape, n_rows, noun)
    return values.reshape(n_rows)


def check_one_for_each(shape: tuple[int, ...], n_rows: int, noun: str) -> None:
    if shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(
            f"The {noun}s have shape {shape}, but the data have {counted(n_rows, 'row')}; "
            f"give one {noun} for each row."
        )


def as_labels(given: Any, n_rows: int, noun: str) -> tuple[Array, tuple[Any, ...]]:
    """Each row's number among the distinct labels, and those in order of first appearance."""
    import pandas as pd

    frame = as_frame(given)
    labels = np.asarray(given, dtype=object) if frame is None else frame.to_numpy()
    check_one_for_each(labels.shape, n_rows, noun)
    codes, distinct = pd.factorize(labels.reshape(n_rows))
    if (codes < 0).any():
        raise InputError(f"Row {codes.argmin() + 1} has no {noun}; give every row one.")
    plain = (each.item() if isinstance(each, np.number | np.bool_) else each for each in distinct)
    return codes, tuple(each if isinstance(each, int | float) else str(each) for each in plain)
