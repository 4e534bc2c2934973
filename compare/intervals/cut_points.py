"""Where the likeliest component changes along one column, and how often that cut is wrong."""

import numpy as np
import pandas as pd
from scipy import special

from mixcheck.compare.intervals.inference import Inference
from mixcheck.compare.intervals.predictions import MOST_DRAWS, require_one_column
from mixcheck.core.arrays import Array
from mixcheck.core.data.strata import Kind
from mixcheck.em.distribution import Distribution
from mixcheck.em.problem import arguments

COLUMNS = ("below", "above", "mle", "lower", "upper", "error_below", "error_above")
_EVEN_STEPS, _FINE_STEPS = 400, 128  # over the data's range, and within the step that holds a cut


def cut_points(inference: Inference, level: float) -> pd.DataFrame:
    """One row for each cut inside the data's range, in rising order.

    `below` and `above` are the components on its two sides. `error_below` is the share of the
    former that lies above the cut, and `error_above` that of the latter below it.
    """
    require_one_column(inference, "Cut points")
    mle, y = inference.distribution, _grid(inference)
    for at in np.flatnonzero(np.diff(_log_joint(mle, y).argmax(axis=0))):
        y = np.append(y, np.linspace(y[at], y[at + 1], _FINE_STEPS))
    y = np.unique(y)
    winners = _log_joint(mle, y).argmax(axis=0)
    places = np.flatnonzero(np.diff(winners))
    below, above = winners[places], winners[places + 1]

    def cuts(mixture: Distribution) -> Array:
        log_joint = _log_joint(mixture, y)
        found = np.empty((*log_joint.shape[:-2], len(places)))
        for cut, (j, k, place) in enumerate(zip(below, above, places.tolist(), strict=True)):
            leads = log_joint[..., j, :] - log_joint[..., k, :]
            found[..., cut] = _nearest_crossing(leads, y, place)
        return mle.scaling.to_user(found)

    found = inference.summarize(cuts, level, MOST_DRAWS)
    rows = [
        (j, k, *x, mle.component(j).sf(x[:1])[0], mle.component(k).cdf(x[:1])[0])
        for j, k, x in zip(below, above, np.column_stack([found.mle, found.bounds]), strict=True)
    ]
    return pd.DataFrame(rows, columns=list(COLUMNS))


def _grid(inference: Inference) -> Array:
    """Over the data's range, even and also fine within each component; in logs if positive."""
    mle, rows = inference.distribution, inference.rows.counted()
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


def _nearest_crossing(leads: Array, y: Array, place: int) -> Array:
    """Where each lead (..., grid) falls through zero, nearest this place; or else an end."""
    falls = (leads[..., :-1] >= 0) & (leads[..., 1:] < 0)
    at = np.where(falls, np.abs(y[:-1] - y[place]), np.inf).argmin(axis=-1)
    before, after = (np.take_along_axis(leads, at[..., None] + i, -1)[..., 0] for i in (0, 1))
    never = np.where(leads[..., place] > 0, y[-1], y[0])
    return np.where(falls.any(axis=-1), y[at] + np.diff(y)[at] * before / (before - after), never)
