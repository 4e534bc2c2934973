"""What people use a mixture for, with the posterior's uncertainty on it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from mixcheck.compare.fitted import Fitted
from mixcheck.core import validation
from mixcheck.core.arrays import Array
from mixcheck.core.errors import InputError, UnavailableError
from mixcheck.core.mixture import Mixture
from mixcheck.em import density

_MOST_DRAWS = 2000
_BLOCK_VALUES = 2**21
_SUMMARIES = ("mle", "mean", "lower", "upper")


def _summarize(
    fitted: Fitted, function: Callable[[Mixture, Array], Array], points: Array, level: float
) -> dict[str, Array]:
    """A function's value (..., points) at the MLE, and its posterior mean and interval."""
    level, draws = validation.probability("The level", level), fitted.draws(_MOST_DRAWS)
    size = max(_BLOCK_VALUES // draws.weights.size, 1)
    blocks = []
    for start in range(0, max(len(points), 1), size):
        block = points[start : start + size]
        values = np.sort(np.moveaxis(function(draws, block), 0, -1))
        ends = np.quantile(
            values, [(1 - level) / 2, (1 + level) / 2], axis=-1, overwrite_input=True
        )
        blocks.append(np.array([function(fitted.mle, block), values.mean(axis=-1), *ends]))
    return dict(zip(_SUMMARIES, np.concatenate(blocks, axis=-1), strict=True))


def _rows(fitted: Fitted, x: Any) -> Array:
    names = fitted.result.names
    given = [str(name) for name in getattr(x, "columns", [])]
    if set(names) <= set(given):
        x = x.iloc[:, [given.index(name) for name in names]]
    elif len(given) > 1 and names != validation.column_names(None, len(names)):
        raise InputError(f"The columns are {given}, but the fit saw {list(names)}.")
    rows = validation.as_matrix([x] if np.ndim(x) == 0 else x)
    if rows.shape[1] != len(names):
        raise InputError(f"The rows have {rows.shape[1]} columns, but the fit has {len(names)}.")
    validation.refuse_faults(validation.count_faults(rows))
    return rows


def _require_one_column(fitted: Fitted, what: str) -> None:
    if len(fitted.result.names) > 1:
        raise UnavailableError(f"{what} need a fit to one column.")


def memberships(fitted: Fitted, x: Any, level: float) -> pd.DataFrame:
    """Each row's likeliest component, and each probability's posterior mean and interval."""
    if x is None and fitted.result.rows_kept != "all":
        raise UnavailableError("This result does not keep every row; pass the rows that you mean.")
    rows = fitted.result.rows.values if x is None else _rows(fitted, x)
    validation.refuse_faults(validation.count_faults(rows), fitted.result.spec.family)
    distinct, place = np.unique(rows, axis=0, return_inverse=True)
    found = _summarize(
        fitted,
        lambda mixture, y: density.memberships(fitted.components, mixture, y),
        fitted.data.scaling.to_working(distinct),
        level,
    )
    columns = {"component": found["mean"].argmax(axis=0)}
    for k in range(fitted.result.n_components):
        columns |= {
            f"p{k}": found["mean"][k],
            f"p{k}_lower": found["lower"][k],
            f"p{k}_upper": found["upper"][k],
        }
    index = fitted.result.row_numbers if x is None else None
    index = x.index if isinstance(x, pd.Series | pd.DataFrame) else index
    return pd.DataFrame(
        {name: values[place.ravel()] for name, values in columns.items()}, index=index
    )


def densities(fitted: Fitted, x: Any, level: float) -> pd.DataFrame:
    """The mixture's density at each row; zero outside the family's support."""
    rows, scaling = _rows(fitted, x), fitted.data.scaling
    inside = rows[:, 0] > (0 if scaling.logarithmic else -np.inf)

    def pdf(mixture: Mixture, y: Array) -> Array:
        return np.exp(density.log_density(fitted.components, mixture, y) + scaling.log_jacobian(y))

    found = pd.DataFrame(0.0, index=range(len(rows)), columns=list(_SUMMARIES))
    found.loc[inside] = pd.DataFrame(
        _summarize(fitted, pdf, scaling.to_working(rows[inside]), level)
    ).to_numpy()
    return found.set_axis(pd.Index(rows[:, 0], name="x")) if rows.shape[1] == 1 else found


def quantiles(fitted: Fitted, q: Any, level: float) -> pd.DataFrame:
    """The values below which shares `q` of the mixture lie."""
    _require_one_column(fitted, "Quantiles")
    shares = np.array(
        [validation.probability("A quantile", share) for share in np.ravel(q).tolist()]
    )

    def ppf(mixture: Mixture, probabilities: Array) -> Array:
        return fitted.data.scaling.to_user(density.ppf(fitted.components, mixture, probabilities))

    return pd.DataFrame(_summarize(fitted, ppf, shares, level), index=pd.Index(shares, name="q"))


def tail_probabilities(fitted: Fitted, x: Any, level: float) -> pd.DataFrame:
    """The probability of a value above each of `x`."""
    _require_one_column(fitted, "Tail probabilities")
    rows = _rows(fitted, x)
    y = fitted.data.scaling.column_to_working(rows[:, 0])
    found = _summarize(
        fitted, lambda mixture, at: density.sf(fitted.components, mixture, at), y, level
    )
    return pd.DataFrame(found, index=pd.Index(rows[:, 0], name="x"))


def probability_weight_exceeds(
    fitted: Fitted, component: int, other: int | None, value: float | None
) -> float:
    """The posterior probability that one weight is above another's, or above a value."""
    weights = fitted.all_draws.weights
    if (other is None) == (value is None):
        raise InputError("Give either other= (a component) or value= (a weight), not both.")
    for index in (component, other):
        if index is not None and not (
            isinstance(index, int | np.integer) and 0 <= index < weights.shape[1]
        ):
            raise InputError(f"Components are numbered 0 to {weights.shape[1] - 1}, not {index!r}.")
    bar = validation.probability("The value", value) if other is None else weights[:, other]
    return float((weights[:, component] > bar).mean())
