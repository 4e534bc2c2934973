"""The rounding rule for a comparison, in which all models must share one likelihood."""

from collections.abc import Callable
from typing import TypeVar

from mixcheck.compare.fit import cells_for_one_more, estimate_model
from mixcheck.compare.fitter import Fitter
from mixcheck.core.model import Model

Outcome = TypeVar("Outcome")


def compare_by_rounding_rule(
    fitter: Fitter, compare: Callable[[Fitter], Outcome], winner: Callable[[Outcome], Model]
) -> tuple[Outcome, list[str]]:
    """The comparison, on the rounding cells if `fit` would use them for its winner, and any notes.

    The exact winner may owe its place to the collapse of larger models on the grid, so the cells
    also get a turn if they matter with one component more.
    """
    source, exact = fitter.source, compare(fitter)
    on_grid = source.is_on_a_grid
    if not on_grid and source.weight_type != "sampling":  # then no note needs a full fit
        return exact, []
    ruling = estimate_model(fitter, winner(exact))
    if ruling.in_cells:
        return compare(ruling.fitter), ruling.notes
    if cells := cells_for_one_more(fitter, winner(exact)):
        in_cells = compare(cells)
        if (second := estimate_model(fitter, winner(in_cells))).in_cells:
            return in_cells, second.notes
    return exact, ruling.notes
