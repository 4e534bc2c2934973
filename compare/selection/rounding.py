"""The rounding rule for a comparison, in which all models must share one likelihood."""

from collections.abc import Callable
from typing import TypeVar

from mixcheck.compare.fit import Estimation, estimate_by_em
from mixcheck.compare.fitter import Fitter
from mixcheck.compare.request import Wanted
from mixcheck.core.model import MAX_COMPONENTS, Model

Outcome = TypeVar("Outcome")


def compare_by_rounding_rule(
    fitter: Fitter, compare: Callable[[Fitter], Outcome], winner: Callable[[Outcome], Model]
) -> tuple[Outcome, list[str]]:
    """The comparison, on the rounding cells if `fit` would use them for its winner, and any notes.

    The exact winner may owe its place to the collapse of larger models on the grid, so the cells
    also get a turn if they matter with one component more.
    """
    source, exact = fitter.source, compare(fitter)
    on_grid = source.n_columns == 1 and not source.local.stated and source.margins[0].is_rounded
    if not on_grid and source.weight_type != "sampling":  # then no note needs a full fit
        return exact, []
    ruling = _ruling(fitter, winner(exact))
    if ruling.in_cells:
        return compare(ruling.fitter), ruling.notes
    if on_grid and (cells := _cells_for_one_more(fitter, winner(exact))):
        in_cells = compare(cells)
        if (second := _ruling(fitter, winner(in_cells))).in_cells:
            return in_cells, second.notes
    return exact, ruling.notes


def _ruling(fitter: Fitter, model: Model) -> Estimation:
    return estimate_by_em(fitter, Wanted.of(**model.options()))


def _cells_for_one_more(fitter: Fitter, model: Model) -> Fitter | None:
    if model.fixed or model.n_components == MAX_COMPONENTS:
        return None
    larger = model.with_components(model.n_components + 1)
    if not fitter.allows(larger) or not fitter.screen(larger).search.n_collapsed:
        return None
    ruling = _ruling(fitter, larger)
    return ruling.fitter if ruling.in_cells else None
