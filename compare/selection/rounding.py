"""The rounding rule: a plain column is taken as exact unless its grid matters.

It is then fitted by its rounding cells. Models that are compared all share one likelihood.
"""

from collections.abc import Callable

import numpy as np

from mixcheck.compare.evidence.records import Grid
from mixcheck.compare.fitter import Fitter, Solution
from mixcheck.compare.quantities import quantities
from mixcheck.core import thresholds
from mixcheck.core.data.strata import Stratum
from mixcheck.core.errors import InputError
from mixcheck.em.distribution import claims
from mixcheck.em.families import components_of
from mixcheck.em.search.matching import match_components
from mixcheck.em.search.windows import scan

_NEGLIGIBLE = 0.02  # standard errors, by Sheppard's correction
_NARROW = 4  # cells; a component on more has too many distinct values to collapse
_MOST_CELLS_SEARCHED = 2000


def judge_grid(fitter: Fitter, solution: Solution) -> Grid | None:
    """How much the grid matters to a fit of the exact values, if it does."""
    source, model = solution.source, solution.model
    if source.n_columns > 1 or source.partitions is not None or not source.margins[0].is_rounded:
        return None
    margin, regular = source.margins[0], bool(solution.search.maxima)
    # A start that collapsed may have been on its way to a component as narrow as a cell.
    hidden = solution.search.n_collapsed > 0 and len(margin.values) <= _MOST_CELLS_SEARCHED
    hidden = hidden and regular and _has_narrow_peak(solution)
    if regular and not hidden and _sheppard(solution) < _NEGLIGIBLE:
        return None
    # The edges of uneven bins are a guess, which serves only where there is no other fit.
    usable = not source.local.stated and (margin.is_even or not regular)
    grid = Grid(float(np.median(margin.steps)), np.inf, "", margin.is_even, usable)
    cells = fitter.in_cells(model)
    try:
        searcher = cells.searcher(model)
    except InputError:
        return None
    if not regular:
        return grid if cells.screen(model).search.maxima else None
    ours, theirs = solution.data.scaling, searcher.data.scaling
    near = searcher.refine(theirs.standardize(ours.restore(solution.mle.mixture)).take(None))
    search = near + cells.screen(model).search if hidden else near
    if not search.maxima:
        return None
    best = search.best_beyond_chance(next(iter(near.maxima), None))
    there = ours.standardize(theirs.restore(best.mixture))
    there = there.permute(match_components(solution.layout, there, solution.mle.mixture)[0])
    moves = np.nan_to_num(np.abs(solution.errors.distances(there)))
    if moves.max() <= thresholds.NOTABLE_MOVE:
        return None
    quantity = quantities(solution.layout)[moves.argmax()].describe(solution.data.names)
    return grid._replace(move=float(moves.max()), quantity=quantity)


def hidden_grid(
    fitter: Fitter, solution: Solution, search: Callable[[Fitter], list[Solution]]
) -> Grid | None:
    """A winner may owe its place to the collapse of larger models on the grid.

    So if the cells show one more component, the grid is judged for the model that wins on them.
    """
    model, k = solution.model, solution.model.n_components
    may_hide = fitter.source.is_on_a_grid and (
        not solution.search.maxima or _has_narrow_peak(solution)
    )
    exact = fitter.resized(model, k + 1) if may_hide else None
    if exact is None or not exact.search.n_collapsed:
        return None
    cells = fitter.in_cells(model)
    bic = cells.screen(model, [solution]).bic
    larger = cells.resized(model, k + 1, bic=bic)
    if larger is None or larger.bic >= bic:
        return None
    start = exact.data.scaling.standardize(larger.data.scaling.restore(larger.mle.mixture))
    exact = exact.including(exact.refine(start.take(None)))
    if not _calls_for_cells(fitter, exact):  # which spares most searches of the cells
        return None
    return _calls_for_cells(fitter, fitter.fit(search(cells)[0].model))


def _calls_for_cells(fitter: Fitter, solution: Solution) -> Grid | None:
    grid = judge_grid(fitter, solution)
    return grid if grid and grid.allowed_for else None


def _has_narrow_peak(solution: Solution) -> bool:
    """Whether a few adjacent cells hold so many more rows than the fit expects that a component
    there would earn two thirds of what BIC charges for it."""
    margin = solution.source.margins[0]
    own = ~np.isin(margin.values, solution.model.atoms)
    below, upto = map(solution.distribution().continuous().cdf, margin.cells[:, own])
    windows = scan(margin.counts[own], np.append(0, np.cumsum(upto - below)))
    return bool(
        windows.surprise[windows.stop - windows.first <= _NARROW].max() > np.log(solution.data.n)
    )


def _sheppard(solution: Solution) -> float:
    """About how many standard errors rounding adds to the narrowest component's variance."""
    margin, scaling, mle = solution.source.margins[0], solution.data.scaling, solution.mle.mixture
    y = scaling.to_working(np.vstack([margin.values, margin.cells])[..., None])[..., 0]
    inside = np.isfinite(y[0])
    points = Stratum(y[0, inside, None], margin.counts[inside])
    rows = claims(components_of(solution.layout), mle, points) * points.counts
    added = np.minimum(np.square((y[2, inside] - y[1, inside]) / mle.sds), 16) / 12
    return float(((rows * added).sum(axis=1) / np.sqrt(rows.sum(axis=1) + 1)).max())
