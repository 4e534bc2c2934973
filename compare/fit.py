"""From the user's arguments to EM's fit: the first half of a check, and all of `mixcheck.fit`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Unpack

from mixcheck.compare.evidence.outliers import gross_outliers
from mixcheck.compare.evidence.records import Grid, Gross, Starts
from mixcheck.compare.fitter import Fitted, Fitter
from mixcheck.compare.records import plain
from mixcheck.compare.request import Options, Specification, parted
from mixcheck.compare.selection.choice import Choice, choose
from mixcheck.compare.selection.rounding import hidden_grid, judge_grid
from mixcheck.core.arrays import Seed
from mixcheck.core.data.source import Source
from mixcheck.core.errors import DegenerateFitError
from mixcheck.core.model import Model
from mixcheck.core.options import seed_from
from mixcheck.core.parameters import Parameters
from mixcheck.core.progress import Progress, silent
from mixcheck.core.wording import counted, figure, name_components
from mixcheck.em.search.maxima import Search


@dataclass(frozen=True)
class Estimation:
    """EM's answer to a request."""

    wanted: Specification
    fitted: Fitted
    fitter: Fitter  # for other models of the rows as they were fitted
    as_given: Source  # the rows before any were put in their rounding cells
    compared: Choice
    grid: Grid | None

    def including(self, found: Search) -> "Estimation":
        return replace(self, fitted=self.fitted.including(found))

    @property
    def in_cells(self) -> bool:
        return self.grid is not None and self.grid.allowed_for

    @property
    def choice(self) -> Choice | None:
        """None if the user named the model."""
        return None if self.wanted.is_one_model else self.compared

    @cached_property
    def gross_outliers(self) -> tuple[Gross, ...]:
        fit = self.fitted.distribution() if self.fitted.search.maxima else None
        return tuple(gross_outliers(self.as_given, fit))

    @property
    def notes(self) -> list[str]:
        return [*([self.choice.note] if self.choice else []), *self.notes_on_the_fit]

    @property
    def notes_on_the_fit(self) -> list[str]:
        source, fitted = self.as_given, self.fitted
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
        if source.weight_type == "sampling":
            notes.append(
                "The weights are taken as sampling weights, whose scale does not matter; they are "
                f"worth {counted(round(fitted.data.n), 'row')}. If they count rows, pass "
                'weight_type="counts".'
            )
        data = fitted.data
        if incomplete := sum(each.n for each in data.local if each.kind.missing):
            notes.append(
                f"{counted(round(incomplete * data.n / data.local.n), 'row')} with a missing cell "
                "went into the fit; such cells are assumed missing at random."
            )
        if spike := fitted.search.spike:
            lead = figure(spike.log_likelihood - fitted.mle.log_likelihood, 2)
            notes.append(
                f"A maximum that is {lead} higher in log-likelihood was set aside. It is a spike "
                "on a handful of rows, which chance alone can put so close together."
            )
        extra = fitted.model.family.extra
        if extra and fitted.search.maxima:
            light = (fitted.mle.mixture.extras < 1e3 * extra.gaussian).nonzero()[0]
            if len(light):
                notes.append(f"The tails of {name_components(light)} are as light as a Gaussian's.")
        return notes


def estimate_by_em(
    fitter: Fitter,
    specification: Specification,
    search: Callable[[Fitter], Choice] | None = None,
    *,
    as_stated: bool = False,
) -> Estimation:
    """Search the exact values, and then the rounding cells if the grid matters to the winner.

    With `as_stated` the values stay exact, and the grid is only reported.
    """
    search = search or partial(choose, specification)
    as_given, choice = fitter.source, search(fitter)
    grid = judge_grid(fitter, choice.best)
    if as_stated:
        grid = grid and grid._replace(allowed_for=False)
    elif grid is None and specification.n_components is None:
        grid = hidden_grid(fitter, choice.best.model, search)
    if grid and grid.allowed_for:
        fitter = fitter.in_cells(choice.best.model)
        choice = search(fitter)
    return Estimation(specification, choice.best, fitter, as_given, choice, grid)


def starts_of(search: Search) -> Starts:
    best = next(iter(search.maxima), None)
    at_mle, converged = (0, True) if best is None else (best.n_starts, best.converged)
    return Starts(
        search.n_starts,
        search.n_collapsed,
        search.n_abandoned,
        at_mle,
        converged,
        search.unfinished,
        search.spike is not None,
    )


@dataclass(frozen=True, eq=False)
class Fit:
    """The MLE, unchecked."""

    model: Model
    names: tuple[str, ...]
    n: float
    mle: Parameters
    bic: float
    starts: Starts
    notes: tuple[str, ...]
    groups: tuple[Any, ...] = ()

    @property
    def family(self) -> str:
        return self.model.family.name

    @property
    def n_components(self) -> int:
        return self.model.n_components

    @property
    def covariance_type(self) -> str | None:
        return self.model.covariance_type

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, which `check` also takes as an estimate."""
        own = {
            name: getattr(self, name) for name in ("n", "mle", "bic", "starts", "notes", "groups")
        }
        model = {**self.model.options(), "covariance_type": self.covariance_type}
        return plain({**model, "columns": self.names, "converged": self.starts.converged, **own})


def fit(
    x: Any,
    family: str | None = None,
    n_components: int | None = None,
    *,
    random_state: Seed = 0,
    progress: Progress = silent,
    **options: Unpack[Options],
) -> Fit:
    """The maximum-likelihood estimate by EM alone. The arguments are those of `check`.

    Raises `DegenerateFitError` if every start collapses.
    """
    of_model, of_rows = parted(options)
    specification = Specification.of(family, n_components, **of_model)
    source = Source.of(x, **of_rows)
    estimation = estimate_by_em(Fitter(source, seed_from(random_state), progress), specification)
    fitted, notes = estimation.fitted, estimation.notes
    try:
        mle = fitted.mle
    except DegenerateFitError as error:  # a note may name the cause
        raise DegenerateFitError(" ".join([str(error), *notes])) from None
    if not mle.converged:
        notes.append("EM did not converge: the likelihood is nearly flat. Use fewer components.")
    if fitted.search.unfinished:
        notes.append("Further starts were still finding higher maxima, so this may not be the MLE.")
    if estimation.grid is not None and not estimation.in_cells:
        notes.append("Rounding or binning matters here, and this fit does not allow for it.")
    return Fit(
        fitted.model,
        fitted.data.names,
        fitted.data.n,
        fitted.parameters,
        fitted.bic,
        starts_of(fitted.search),
        tuple(notes),
        source.local.group_names,
    )
