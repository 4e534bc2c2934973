"""Where the likeliest component changes along one column, and how often that cut is wrong."""

import numpy as np
import pandas as pd
from scipy import optimize, special

from mixcheck.compare.intervals.predictions import MOST_DRAWS, require_one_column
from mixcheck.compare.result import Result
from mixcheck.core.arrays import Array
from mixcheck.core.data.strata import Kind
from mixcheck.core.options import probability
from mixcheck.em.distribution import Distribution
from mixcheck.em.problem import arguments

COLUMNS = ("below", "above", "mle", "lower", "upper", "error_below", "error_above")
_EVEN_STEPS = 400


def cut_points(result: Result, level: float) -> pd.DataFrame:
    """One row for each cut inside the data's range, in rising order.

    `below` and `above` are the components on its two sides. `error_below` is the share of the
    former that lies above the cut, and `error_above` that of the latter below it.
    """
    require_one_column(result, "Cut points")
    level = probability("The level", level)
    mle = result.distribution
    y = _grid(result)
    winners, rows = _log_joint(mle, y).argmax(axis=0), []
    drawn = None if result.posterior is None else _log_joint(result.draws(MOST_DRAWS), y)
    for at in np.flatnonzero(np.diff(winners)):
        below, above = int(winners[at]), int(winners[at + 1])

        def lead(point: float, pair: tuple[int, int] = (below, above)) -> float:
            return float(np.subtract(*_log_joint(mle, np.array([point]))[pair, 0]))

        cut = optimize.brentq(lead, y[at], y[at + 1], xtol=1e-9 * (y[at + 1] - y[at]))
        ends = [np.nan, np.nan]
        if drawn is not None:
            crossings = _nearest_crossings(drawn[:, below] - drawn[:, above], y, cut)
            ends = np.quantile(crossings, [(1 - level) / 2, (1 + level) / 2]).tolist()
        x = mle.scaling.to_user(np.array([cut, *ends]))
        errors = mle.component(below).sf(x[:1])[0], mle.component(above).cdf(x[:1])[0]
        rows.append((below, above, *x, *errors))
    return pd.DataFrame(rows, columns=list(COLUMNS))


def _grid(result: Result) -> Array:
    """Over the data's range, even and also fine within each component; in logs if positive."""
    mle, rows = result.distribution, result.data.rows.counted()
    ends = mle.scaling.to_working(np.append(rows.lower, rows.upper)[:, None])
    low, high = ends[np.isfinite(ends)].min(), ends[np.isfinite(ends)].max()
    quantiles = mle.component_quantiles(special.ndtr(np.linspace(-5, 5, 81)))
    own = mle.scaling.to_working(quantiles[..., None])
    return np.union1d(np.linspace(low, high, _EVEN_STEPS), own[(own > low) & (own < high)])


def _log_joint(mixture: Distribution, y: Array) -> Array:
    """log w_k p_k(y), which still ranks the components where every density underflows."""
    with np.errstate(all="ignore"):
        block, parameters = arguments(mixture.components, mixture.mixture.continuous(), Kind())
        return block.log_joint(parameters, y[None])[0]


def _nearest_crossings(leads: Array, y: Array, cut: float) -> Array:
    """For each draw, where its lead (draws, grid) falls through zero; an end if it never does."""
    falls = (leads[:, :-1] > 0) & (leads[:, 1:] <= 0)
    at = np.where(falls, np.abs(y[:-1] - cut), np.inf).argmin(axis=1)
    draws = np.arange(len(leads))
    before, after = leads[draws, at], leads[draws, at + 1]
    with np.errstate(all="ignore"):
        crossing = y[at] + np.diff(y)[at] * before / (before - after)
    never = np.where(leads[:, np.abs(y - cut).argmin()] > 0, y[-1], y[0])
    return np.where(falls.any(axis=1), crossing, never)
