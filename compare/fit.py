"""EM's answer to a specification: the model that it chose, and the likelihood that it used."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

from mixcheck.compare.evidence.outliers import gross_outliers
from mixcheck.compare.evidence.records import Grid, Gross
from mixcheck.compare.evidence.sensitivity import Sensitivity
from mixcheck.compare.fitter import Fitter, Solution
from mixcheck.compare.request import Specification
from mixcheck.compare.selection.choice import choose, describe_choice
from mixcheck.compare.selection.rounding import hidden_grid, judge_grid
from mixcheck.core.data.source import Source
from mixcheck.core.data.weights import is_a_table
from mixcheck.core.wording import counted, figure, name_components
from mixcheck.em.search.maxima import Search


@dataclass(frozen=True)
class Choice:
    specification: Specification
    fits: list[Solution]  # of every candidate, the best first
    fitter: Fitter  # for other models of the rows as they were fitted
    as_given: Source  # the rows before any were put in their rounding cells
    grid: Grid | None

    @property
    def solution(self) -> Solution:
        return self.fits[0]

    @property
    def in_cells(self) -> bool:
        return self.grid is not None and self.grid.allowed_for

    def including(self, found: Search) -> "Choice":
        return replace(self, fits=[self.solution.including(found), *self.fits[1:]])

    @cached_property
    def sensitivity(self) -> Sensitivity:
        return Sensitivity.of(self.solution)

    @cached_property
    def gross_outliers(self) -> tuple[Gross, ...]:
        fit = self.solution.distribution() if self.solution.search.maxima else None
        return tuple(gross_outliers(self.as_given, fit))

    @property
    def notes(self) -> list[str]:
        chosen = [] if self.specification.is_one_model else [describe_choice(self.fits)]
        return [*chosen, *self.notes_on_the_fit]

    @property
    def notes_on_the_fit(self) -> list[str]:
        source, solution = self.as_given, self.solution
        notes = [
            f"The values of {source.local.names[each.column]} lie from {each.low:.6g} to "
            f"{each.high:.6g}, apart from {each.named}. The fit takes all of them as real."
            for each in self.gross_outliers
        ]
        if self.grid is not None and self.in_cells:
            notes.append(
                f"The values are rounded to about {figure(self.grid.step, 3)}, which matters here, "
                "so the likelihood is that of their rounding cells."
            )
        rows = source.given and source.given.counted()
        if source.weight_type == "sampling":
            notes.append(
                "The weights are taken as sampling weights, whose scale does not matter; they are "
                f"worth {counted(round(solution.data.n), 'row')}. If they count rows, pass "
                'weight_type="counts".'
            )
        elif source.weight_type == "counts" and rows and not is_a_table(rows, len(rows)):
            notes.append(
                'The weights are taken as counts. For a survey, pass weight_type="sampling".'
            )
        data = solution.data
        if incomplete := sum(each.n for each in data.local if each.kind.missing):
            notes.append(
                f"{counted(round(incomplete * data.n / data.local.n), 'row')} with a missing cell "
                "went into the fit; such cells are assumed missing at random."
            )
        if spike := solution.search.spike:
            lead = figure(spike.log_likelihood - solution.mle.log_likelihood, 2)
            notes.append(
                f"A maximum that is {lead} higher in log-likelihood was set aside. It is a spike "
                "on a handful of rows, which chance alone can put so close together."
            )
        extra = solution.model.family.extra
        if extra and solution.search.maxima:
            light = (solution.mle.mixture.extras < 1e3 * extra.gaussian).nonzero()[0]
            if len(light):
                notes.append(f"The tails of {name_components(light)} are as light as a Gaussian's.")
        return notes


def estimate_by_em(
    fitter: Fitter,
    specification: Specification,
    search: Callable[[Fitter], list[Solution]] | None = None,
    *,
    as_stated: bool = False,
) -> Choice:
    """Search the exact values, and then the rounding cells if the grid matters to the winner.

    With `as_stated` the values stay exact, and the grid is only reported.
    """
    search = search or partial(choose, specification)
    as_given, fits = fitter.source, search(fitter)
    grid = judge_grid(fitter, fits[0])
    if as_stated:
        grid = grid and grid._replace(allowed_for=False)
    elif grid is None and specification.n_components is None:
        grid = hidden_grid(fitter, fits[0], search)
    if grid and grid.allowed_for:
        fitter = fitter.in_cells(fits[0].model)
        fits = search(fitter)
    return Choice(specification, fits, fitter, as_given, grid)
