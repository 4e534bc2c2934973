"""Exact points that roughly stand for rows of any kind: for starts, priors and relabelling."""

import numpy as np
from scipy import special

from mixcheck.core.arrays import Array
from mixcheck.core.data.empirical import turnbull
from mixcheck.core.data.strata import FAR_BELOW, Strata, Stratum

_QUANTILES = np.array([1, 3, 5]) / 6  # of the tail, at which an open row is placed


def points_of(rows: Strata, *, closed_only: bool = False) -> Stratum:
    """All groups' rows together, less those that the point mass may have given.

    An interval becomes its middle and a missing cell its column's mean. An open row is spread over
    the tail of the normal distribution that suits the closed ones.
    """
    seen = [each for each in rows if not each.kind.window and each.kind.form != "point"]
    if len(seen) == 1 and seen[0].kind.form == "exact" and not seen[0].kind.missing:
        return Stratum(seen[0].values, seen[0].counts)
    is_open = [each.kind.form in ("below", "above") for each in seen]
    closed = [each for each, beyond in zip(seen, is_open, strict=True) if not beyond]
    tails = [each for each, beyond in zip(seen, is_open, strict=True) if beyond]
    tails = [each for each in tails if not closed or not (closed_only or each.kind.holds_point)]
    parts = [(_middles(each), each.counts) for each in closed]
    if tails:
        mean, sd = _normal_scores_line([*closed, *tails])
        parts += [_in_tail(each, mean, sd) for each in tails]
    values, counts = map(np.concatenate, zip(*parts, strict=True))
    present = ~np.isnan(values)
    means = counts @ np.nan_to_num(values) / np.maximum(counts @ present, 1e-300)
    return Stratum(np.where(present, values, means), counts).merged()


def _middles(stratum: Stratum) -> Array:
    if stratum.kind.form == "between":
        return stratum.values.mean(axis=1, keepdims=True)
    values = stratum.values.copy()
    values[:, stratum.kind.missing] = np.nan
    return values


def _in_tail(stratum: Stratum, mean: float, sd: float) -> tuple[Array, Array]:
    sign = 1 if stratum.kind.form == "below" else -1
    tail = special.log_ndtr(sign * (stratum.values - mean) / sd) + np.log(_QUANTILES)
    values = mean + sign * sd * special.ndtri_exp(tail)
    return values.reshape(-1, 1), np.repeat(stratum.counts, len(_QUANTILES)) / len(_QUANTILES)


def _normal_scores_line(strata: list[Stratum]) -> tuple[float, float]:
    """Regression on order statistics: the intercept and slope of a normal probability plot."""
    lower, upper = (
        np.concatenate([_end(each, form, column, infinity) for each in strata])
        for form, column, infinity in (("below", 0, -np.inf), ("above", -1, np.inf))
    )
    counts = np.concatenate([each.counts for each in strata])
    # It need only be rough, so many ends are moved onto a few.
    ends = np.unique(np.append(lower, upper))
    ends = ends[np.isfinite(ends) & (ends > FAR_BELOW)]
    grid = np.unique(np.quantile(ends, np.linspace(0, 1, 65), method="nearest"))
    edges = np.concatenate([[-np.inf], grid, [np.inf]])
    low = edges[np.maximum(np.searchsorted(edges, lower, side="right") - 1, 0)]
    rows = Stratum(np.column_stack([low, edges[np.searchsorted(edges, upper)]]), counts).merged()
    everywhere = np.full(len(rows), np.inf)
    found = turnbull(rows.values[:, 0], rows.values[:, 1], rows.counts, -everywhere, everywhere)
    ranks = np.cumsum(found.mass)[:-1]
    if len(ranks) < 2 or np.ptp(found.upper[:-1]) == 0:
        return float(grid.mean()), float(grid.std() or 1)
    scores = special.ndtri(np.clip(ranks, 1e-9, 1 - 1e-9))
    weights = np.sqrt(np.minimum(found.mass[:-1], found.mass[1:]))
    slope, intercept = np.polyfit(scores, found.upper[:-1], 1, w=weights)
    return float(intercept), float(np.clip(slope, 1e-3 * grid.std(), 10 * np.ptp(grid)))


def _end(stratum: Stratum, open_form: str, column: int, infinity: float) -> Array:
    if stratum.kind.form == open_form:
        return np.full(len(stratum), infinity)
    return stratum.values[:, column]
