"""From the user's arguments to EM's fit: the first half of a check, and all of `mixcheck.fit`."""

from dataclasses import dataclass, replace
from typing import Any, Unpack

from mixcheck.compare.evidence.grid import judge_grid
from mixcheck.compare.evidence.outliers import gross_outliers
from mixcheck.compare.evidence.records import Grid, Starts
from mixcheck.compare.fitter import Fitted, Fitter
from mixcheck.compare.records import plain
from mixcheck.compare.request import Options, Specification, parted
from mixcheck.compare.selection.choice import Choice, choose
from mixcheck.core.arrays import Seed
from mixcheck.core.data.source import Source
from mixcheck.core.model import MAX_COMPONENTS, Model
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
    choice: Choice | None = None  # None if the user named the model
    grid: Grid | None = None

    def including(self, found: Search) -> "Estimation":
        return replace(self, fitted=self.fitted.including(found))

    @property
    def in_cells(self) -> bool:
        return self.grid is not None and self.grid.allowed_for

    @property
    def notes(self) -> list[str]:
        source, fitted = self.as_given, self.fitted
        notes = [
            f"The values of {source.local.names[each.column]} lie from {each.low:.6g} to "
            f"{each.high:.6g}, apart from {each.named}. The fit takes all of them as real."
            for each in gross_outliers(source)
        ]
        if self.choice is not None:
            notes.append(self.choice.note)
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


def estimate_by_em(fitter: Fitter, wanted: Specification, *, as_stated: bool = False) -> Estimation:
    """A plain array is taken as exact unless its grid matters, and is then fitted by its cells."""
    source = fitter.source
    exact = _answer(fitter, wanted, source)
    judged = judge_grid(exact.fitted)
    if judged is None:
        may_grow = wanted.n_components is None and not as_stated
        if may_grow and (cells := cells_for_one_more(fitter, exact.fitted.model)):
            rounded = _answer(cells, wanted, source)
            ruling = estimate_model(fitter, rounded.fitted.model)
            return replace(rounded, grid=ruling.grid) if ruling.in_cells else exact
        return exact
    grid, cells = judged
    if as_stated or source.local.stated or (not grid.is_even and exact.fitted.search.maxima):
        return replace(exact, grid=grid)
    rounded = _answer(replace(cells, progress=fitter.progress), wanted, source)
    return replace(rounded, grid=grid._replace(allowed_for=True))


def estimate_model(fitter: Fitter, model: Model) -> Estimation:
    return estimate_by_em(fitter, Specification.of(**model.options()))


def cells_for_one_more(fitter: Fitter, model: Model) -> Fitter | None:
    """A fitter for the rounding cells, if they show a component on which exact values collapse."""
    source = fitter.source
    if model.fixed or model.n_components == MAX_COMPONENTS or not source.is_on_a_grid:
        return None
    larger = model.with_components(model.n_components + 1)
    if not fitter.allows(larger) or not fitter.screen(larger).search.n_collapsed:
        return None
    cells = Fitter(source.in_cells(model), fitter.seed)
    if not cells.allows(larger) or cells.screen(larger).bic >= cells.screen(model).bic:
        return None
    ruling = estimate_model(fitter, larger)
    return ruling.fitter if ruling.in_cells else None


def _answer(fitter: Fitter, wanted: Specification, as_given: Source) -> Estimation:
    candidates = wanted.candidates(fitter.source)
    if wanted.is_one_model:
        return Estimation(wanted, fitter.fit(candidates[0]), fitter, as_given)
    choice = choose(fitter, candidates, grow=wanted.n_components is None)
    return Estimation(wanted, choice.best, fitter, as_given, choice)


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
    wanted, source = Specification.of(family, n_components, **of_model), Source.of(x, **of_rows)
    estimation = estimate_by_em(Fitter(source, seed_from(random_state), progress), wanted)
    fitted, notes = estimation.fitted, estimation.notes
    if not fitted.search.best(*notes).converged:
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
