"""`mixcheck.fit`."""

from dataclasses import dataclass
from typing import Any, Unpack

from mixcheck.api import public
from mixcheck.compare.evidence.records import Starts
from mixcheck.compare.fit import estimate_by_em
from mixcheck.compare.records import plain
from mixcheck.compare.request import Options, Specification, prepare
from mixcheck.core.arrays import Seed
from mixcheck.core.errors import DegenerateFitError
from mixcheck.core.model import Model, OfModel
from mixcheck.core.parameters import Parameters


@dataclass(frozen=True, eq=False, repr=False)
class Fit(OfModel):
    """The MLE, unchecked. Print it for a table of the components."""

    model: Model
    names: tuple[str, ...]
    n: float
    mle: Parameters
    bic: float
    starts: Starts
    notes: tuple[str, ...]
    groups: tuple[Any, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, which `check` also takes as an estimate."""
        own = {
            name: getattr(self, name) for name in ("n", "mle", "bic", "starts", "notes", "groups")
        }
        model = {**self.model.options(), "covariance_type": self.covariance_type}
        return plain({**model, "columns": self.names, "converged": self.starts.converged, **own})

    def __repr__(self) -> str:
        from mixcheck import terminal
        from mixcheck.display import summaries

        return terminal.as_text(summaries.of_fit(self))


@public
def fit(
    x: Any,
    family: str | None = None,
    n_components: int | None = None,
    *,
    random_state: Seed = 0,
    **options: Unpack[Options],
) -> Fit:
    """The maximum-likelihood estimate by EM alone. The arguments are those of `check`.

    Raises `DegenerateFitError` if every start collapses.
    """
    fitter, of_model = prepare(x, random_state, options)
    choice = estimate_by_em(fitter, Specification.of(family, n_components, **of_model))
    solution, notes = choice.solution, choice.notes
    try:
        mle = solution.mle
    except DegenerateFitError as error:  # a note may name the cause
        raise DegenerateFitError(" ".join([str(error), *notes])) from None
    if not mle.converged:
        notes.append("EM did not converge: the likelihood is nearly flat. Use fewer components.")
    if solution.search.unfinished:
        notes.append("Further starts were still finding higher maxima, so this may not be the MLE.")
    if choice.grid is not None and not choice.in_cells:
        notes.append("Rounding or binning matters here, and this fit does not allow for it.")
    data, groups = solution.data, fitter.source.local.group_names
    found = solution.parameters, solution.bic, solution.starts, tuple(notes)
    return Fit(solution.model, data.names, data.n, *found, groups)
