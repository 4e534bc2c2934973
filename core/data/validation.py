"""Turn what users pass into clean arrays, or say what is wrong with it."""

from typing import Any

import numpy as np

from mixcheck.core.arrays import Array, Seed
from mixcheck.core.errors import InputError
from mixcheck.core.families import Family
from mixcheck.core.spec import MAX_COLUMNS, whole_number

# A variance is a square, which must fit in a float64.
LARGEST_VALUE = 1e150


def counted(count: float, noun: str) -> str:
    """'1 row', '1,200 rows'."""
    return f"{count:,.10g} {noun}{'' if count == 1 else 's'}"


def as_numbers(values: Any, what: str) -> Array:
    """A float64 array, with missing entries as NaN."""
    if hasattr(values, "toarray"):
        raise InputError(f"{what} must be a dense array, not a sparse matrix; use toarray().")
    if type(values).__module__.startswith("dask."):
        raise InputError(f"{what} must be in memory here; use map_blocks or map_partitions.")
    try:
        array = np.asanyarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"found {array.dtype}")
        if array.dtype.kind == "O" and hasattr(values, "to_numpy"):
            return values.to_numpy(dtype=np.float64, na_value=np.nan)
        return np.asarray(np.ma.filled(array.astype(np.float64, copy=False), np.nan))
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{what} must be real numbers in rows of one length ({error}).") from error


def as_matrix(x: Any) -> Array:
    """The data as (n, d); (n,) is one column."""
    values = as_numbers(x, "The data")
    if values.ndim not in (1, 2):
        raise InputError(f"The data must have shape (n,) or (n, d), not {values.shape}.")
    return values[:, None] if values.ndim == 1 else values


def column_names(x: Any, n_columns: int) -> tuple[str, ...]:
    """The names that a DataFrame or Series brings, or x, or x0, x1 and so on."""
    if hasattr(x, "columns"):
        return tuple(str(name) for name in x.columns)
    if n_columns == 1:
        name = getattr(x, "name", None)
        return (name if isinstance(name, str) and not hasattr(x, "chunks") else "x",)
    return tuple(f"x{column}" for column in range(n_columns))


def check_shape(n_rows: int, n_columns: int, family: Family) -> None:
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
    if family.positive and n_columns > 1:
        raise InputError(
            f"A {family.title} mixture takes one column, not {n_columns}; "
            "choose one, or use the gaussian family."
        )


def count_faults(values: Array) -> Array:
    """How many values are NaN, infinite, too large, zero and negative. Partitions add up."""
    if values.size == 0 or 0 < values.min() <= values.max() <= LARGEST_VALUE:
        return np.zeros(5, dtype=int)
    too_large = (values > LARGEST_VALUE) | (values < -LARGEST_VALUE)
    tests = (np.isnan(values), np.isinf(values), too_large, values == 0, values < 0)
    return np.array([np.count_nonzero(test) for test in tests])


def refuse_faults(faults: Array, family: Family | None = None) -> None:
    """Raise for the first fault that `count_faults` found; signs matter only to a family."""
    missing, infinite, too_large, zeros, negatives = faults
    if missing:
        raise InputError(
            f"The data hold {counted(missing, 'missing value')} (NaN); drop those rows first."
        )
    if infinite:
        raise InputError(
            f"The data hold {counted(infinite, 'infinite value')}; every value must be finite."
        )
    if too_large:
        raise InputError(
            f"The data hold {counted(too_large, 'value')} beyond {LARGEST_VALUE:g}; "
            "use larger units, or drop them if they are codes for missing values."
        )
    if family is not None and family.positive and zeros + negatives:
        found = [counted(zeros, "zero")] if zeros else []
        found += [counted(negatives, "negative value")] if negatives else []
        raise InputError(
            f"A {family.title} mixture needs positive values, but the data hold "
            f"{' and '.join(found)}; model those rows apart, or use the gaussian family."
        )


def as_counts(sample_weight: Any, n_rows: int) -> Array:
    """Sample weights as counts, one for each row."""
    counts = as_numbers(sample_weight, "The weights")
    if counts.shape != (n_rows,):
        raise InputError(
            f"The weights have shape {counts.shape}, but the data have {counted(n_rows, 'row')}; "
            "give one weight for each row."
        )
    if not np.isfinite(counts).all():
        raise InputError("The weights hold NaN or infinite values; each must be a finite count.")
    if (counts < 0).any():
        negatives = counted(int((counts < 0).sum()), "negative value")
        raise InputError(f"The weights hold {negatives}; a weight counts rows.")
    if not counts.any():
        raise InputError("The weights are all zero, which leaves no rows.")
    if counts.max() > 1e15:
        raise InputError("The weights reach beyond 1e15; a weight counts rows.")
    return counts


def refuse_proportions(n: float) -> None:
    """Uncertainty and BIC depend on the number of rows, which shares do not tell."""
    if n < 1.5:
        raise InputError(
            f"The weights sum to {n:.3g}, so they look like proportions, not counts; "
            "multiply them by the number of observations."
        )


def generator(seed: Seed) -> np.random.Generator:
    """The random generator that a `random_state` stands for."""
    if isinstance(seed, np.random.RandomState):
        return np.random.default_rng(seed.randint(2**31))
    if seed is None or isinstance(seed, np.random.Generator):
        return np.random.default_rng(seed)
    return np.random.default_rng(whole_number("The seed", seed, least=0))


def seed_from(seed: Seed) -> int:
    """A number that reproduces a run: the one given, or one drawn from what was given."""
    drawn = int(generator(seed).integers(2**31))
    return int(seed) if isinstance(seed, int | np.integer) else drawn


def probability(name: str, value: Any) -> float:
    """Return `value` if it lies strictly between 0 and 1."""
    if not isinstance(value, int | float | np.floating) or not 0 < value < 1:
        raise InputError(f"{name} must lie between 0 and 1, such as 0.95, not {value!r}.")
    return float(value)
