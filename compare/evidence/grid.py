"""Does rounding matter? The likelihood of the rounding cells is held against the exact one."""

from dataclasses import replace

import numpy as np

from mixcheck.compare.evidence.records import Grid
from mixcheck.compare.fitter import Fitted, Fitter
from mixcheck.compare.population import layout_for
from mixcheck.compare.quantities import quantities
from mixcheck.core import thresholds
from mixcheck.core.data.scaling import Scaling
from mixcheck.core.data.strata import Stratum
from mixcheck.core.mixture import Mixture
from mixcheck.em.distribution import claims
from mixcheck.em.families import components_of
from mixcheck.em.search.matching import match_components
from mixcheck.em.search.searcher import Searcher

_NEGLIGIBLE = 0.02  # standard errors, by Sheppard's correction
_MOST_CELLS_SEARCHED = 2000


def judge_grid(fitted: Fitted) -> tuple[Grid, Fitter] | None:
    """If the grid of one column matters: by how much, and a fitter for the cells."""
    source, model = fitted.source, fitted.model
    if source.n_columns > 1 or source.partitions is not None or not source.margins[0].is_rounded:
        return None
    margin, regular = source.margins[0], bool(fitted.search.maxima)
    # A start that collapsed may have been on its way to a component as narrow as a cell.
    hidden = fitted.search.n_collapsed > 0 and len(margin.values) <= _MOST_CELLS_SEARCHED
    if regular and not hidden and _sheppard(fitted) < _NEGLIGIBLE:
        return None
    cells = Fitter(source.in_cells(model), fitted.seed)
    step = float(np.median(margin.steps))
    if not cells.allows(model):
        return None
    if not regular:
        helps = cells.screen(model).search.maxima
        return (Grid(step, np.inf, "", margin.is_even, False), cells) if helps else None
    data = cells.source.dataset(model)
    searcher = Searcher(layout_for(cells.source, model), data, fitted.rng(3))
    near = searcher.refine(_moved(fitted.mle.mixture, fitted.data.scaling, data.scaling).take(None))
    search = near + replace(searcher, rough=True).search(20) if hidden else near
    if not search.maxima:
        return None
    best = search.best_beyond_chance(next(iter(near.maxima), None))
    there = _moved(best.mixture, data.scaling, fitted.data.scaling)
    there = there.permute(match_components(fitted.layout, there, fitted.mle.mixture)[0])
    moves = np.nan_to_num(np.abs(fitted.errors.distances(there)))
    if moves.max() <= thresholds.ROUNDING_MOVE:
        return None
    quantity = quantities(fitted.layout)[moves.argmax()].describe(fitted.data.names)
    return Grid(step, float(moves.max()), quantity, margin.is_even, False), cells


def _moved(mixture: Mixture, old: Scaling, new: Scaling) -> Mixture:
    return new.standardize(old.restore(mixture))


def _sheppard(fitted: Fitted) -> float:
    """About how many standard errors rounding adds to the narrowest component's variance."""
    margin, scaling, mle = fitted.source.margins[0], fitted.data.scaling, fitted.mle.mixture
    y = scaling.to_working(np.vstack([margin.values, margin.cells])[..., None])[..., 0]
    inside = np.isfinite(y[0])
    points = Stratum(y[0, inside, None], margin.counts[inside])
    rows = claims(components_of(fitted.layout), mle, points) * points.counts
    added = np.minimum(np.square((y[2, inside] - y[1, inside]) / mle.sds), 16) / 12
    return float(((rows * added).sum(axis=1) / np.sqrt(rows.sum(axis=1) + 1)).max())
