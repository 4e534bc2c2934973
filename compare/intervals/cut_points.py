"""Where the likeliest component changes along one column, and how often that cut is wrong."""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy import special

from mixcheck.compare.evidence.translation import Shape
from mixcheck.compare.intervals.inference import Inference
from mixcheck.compare.intervals.predictions import MOST_DRAWS, require_one_column
from mixcheck.compare.intervals.summary import POSITIVE, REAL, SHARE, Interval, score_interval, span
from mixcheck.core.arrays import Array
from mixcheck.core.data.strata import Kind
from mixcheck.core.lazy import pd
from mixcheck.em.distribution import Distribution
from mixcheck.em.problem import arguments

_EVEN_STEPS, _FINE_STEPS = 400, 128  # over the data's range, and within the step that holds a cut
_NO_THRESHOLD = "most of one component lies on the wrong side, so this cut does not part the two"
_GAP = "the gap between the rows"


def cut_points(inference: Inference, level: float, is_robust: bool) -> pd.DataFrame:
    """One row for each cut inside the data's range, in rising order.

    `below` and `above` are the components on its two sides. `error_below` is the share of the
    former that lies above the cut, and `error_above` that of the latter below it.
    """
    require_one_column(inference, "Cut points")
    mle, y = inference.distribution, _grid(inference)
    for at in np.flatnonzero(np.diff(_log_joint(mle, y).argmax(axis=0))):
        y = np.append(y, np.linspace(y[at], y[at + 1], _FINE_STEPS))
    y = np.unique(y)
    winners, x = _log_joint(mle, y).argmax(axis=0), mle.scaling.to_user(y)
    places = np.flatnonzero(np.diff(winners))
    below, above = winners[places], winners[places + 1]
    limits = POSITIVE if mle.family.positive else REAL

    def cuts(fit: Distribution) -> Array:
        log_joint = _log_joint(fit, fit.scaling.to_working(x))
        found = np.empty((*log_joint.shape[:-2], len(places)))
        for cut, (j, k, place) in enumerate(zip(below, above, places.tolist(), strict=True)):
            leads = log_joint[..., j, :] - log_joint[..., k, :]
            found[..., cut] = _nearest_crossing(leads, y, place)
        return mle.scaling.to_user(found)

    def across_any_gap(shape: Shape) -> Interval:
        """No row shows where a cut lies between the nearest rows on its two sides."""
        (at, errors), fit = shape.measure(cuts), shape.fit.continuous()
        one_row = np.clip(fit.cdf(at)[:, None] + np.array([-1, 1]) / inference.n, 1e-12, 1 - 1e-12)
        gaps = fit.ppf(one_row.ravel()).reshape(-1, 2)
        return lambda z: np.clip(span(score_interval(limits, at, errors, z), gaps), x[0], x[-1])

    def error_rates(fit: Distribution) -> Array:
        """Of cutting where the MLE does."""
        tails = fit.label_tails(True, found.mle)
        each = np.arange(len(places))
        return np.stack(
            [tails[..., below, each], fit.label_tails(False, found.mle)[..., above, each]], axis=-2
        )

    is_robust &= len(places) > 0
    with np.errstate(all="ignore"):
        doubts = inference.doubts(cuts, limits, across_any_gap) if is_robust else None
        if doubts:  # the fit's own gap counts as a rival's does
            usual = partial(score_interval, limits, *inference.sensitivity.own.measure(cuts))
            doubts = doubts._replace(own=usual, rivals=[(_GAP, doubts.own), *doubts.rivals])
        found = inference.summarize(cuts, level, doubts, MOST_DRAWS)
        doubts = inference.doubts(error_rates, SHARE) if is_robust else None
    rates = inference.summarize(error_rates, level, doubts, MOST_DRAWS)
    columns = {"below": below, "above": above, "mle": found.mle}
    columns |= dict(zip(("lower", "upper"), found.bounds.T, strict=True))
    columns |= {"error_below": rates.mle[0], "error_above": rates.mle[1]}
    for name, (lower, upper) in zip(("error_below", "error_above"), rates.bounds.mT, strict=True):
        columns |= {f"{name}_lower": lower, f"{name}_upper": upper}
    columns |= {"widened_by": found.widened_by} if doubts else {}
    notes = np.where(rates.mle.max(axis=0) > 0.5, _NO_THRESHOLD, "")
    return pd.DataFrame(columns | ({"note": notes} if any(notes) else {}))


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
