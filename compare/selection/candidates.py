"""The choice of K, covariance type and family, as a table."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple, Unpack

import numpy as np

from mixcheck.compare.fit import estimate_by_em
from mixcheck.compare.fitter import Fitter, Solution
from mixcheck.compare.records import plain
from mixcheck.compare.request import Options, Specification, prepare
from mixcheck.compare.selection.choice import name_model, ranked, search_closest, search_fully
from mixcheck.compare.selection.likelihood_ratio import likelihood_ratio_test
from mixcheck.core.arrays import Seed
from mixcheck.core.data.source import Source
from mixcheck.core.errors import DegenerateFitError, InputError
from mixcheck.core.families import Family
from mixcheck.core.lazy import pd
from mixcheck.core.model import FULL, CovarianceType, Model, covariance_named
from mixcheck.core.options import whole_number
from mixcheck.core.parameters import Parameters
from mixcheck.core.wording import listed
from mixcheck.em import criteria
from mixcheck.em.collapse import is_a_handful

_DEFAULT_SIZES = range(1, 7)
_Row = tuple[Family, CovarianceType, int]


class Candidate(NamedTuple):
    """One model and its fit."""

    family: str
    covariance_type: str | None
    n_components: int
    mle: Parameters
    rests_on_a_handful: bool  # of rows, in some component

    @classmethod
    def of(cls, solution: Solution) -> Candidate:
        model, small = solution.model, is_a_handful(solution.layout, solution.mle.distinct_rows)
        named = model.family.name, model.covariance_type, model.n_components
        return cls(*named, solution.parameters, bool(small.any()))

    def __str__(self) -> str:
        model = Model.of(self.family, self.n_components, self.covariance_type)
        return name_model(model, self.mle.means.shape[1])


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """A row for each candidate in `table`, and the `best` by BIC."""

    table: pd.DataFrame
    best: Candidate
    choices: dict[str, Candidate]  # each criterion's own favourite
    n: float
    names: tuple[str, ...]
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        table = self.table.fillna({"covariance_type": ""})
        shown = table.to_string(index=False, na_rep="", float_format="{:.2f}".format)
        return "\n".join([shown, "", self.message, *self.notes])

    @property
    def message(self) -> str:
        """What was chosen, and whether the criteria agree."""
        camps: dict[str, list[str]] = {}
        for criterion, choice in self.choices.items():
            camps.setdefault(str(choice), []).append(criterion)
        votes = [
            f"{listed(names)} {'chooses' if len(names) == 1 else 'choose'} {name}"
            for name, names in camps.items()
        ]
        text = f"{votes[0]}."
        if len(votes) > 1:
            text = (
                f"The criteria disagree: {'; '.join(votes)}. BIC aims at the true number of "
                "components, ICL at well-separated clusters, and AIC and LOO at prediction."
            )
        if self.best.rests_on_a_handful:
            text += " BIC's choice has a component of a handful of rows, which may be chance."
        sizes = self.table["n_components"]
        if self.best.n_components == sizes.max() > sizes.min():
            text += " The best K is the largest tried; try larger ones too."
        return text

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, with None for what is missing."""
        own = {name: getattr(self, name) for name in ("best", "message", "notes", "table")}
        return plain({"n": self.n, "columns": self.names, **own})


def select(
    x: Any,
    family: str | Iterable[str] = "gaussian",
    n_components: int | Iterable[int] | None = None,
    *,
    lrt: bool = False,
    loo: bool = False,
    random_state: Seed = 0,
    **options: Unpack[Options],
) -> Selection:
    """Fit every combination, by default with K from 1 to 6, and compare them on one likelihood.

    The family "auto" stands for the candidates among which `check` chooses; those that are far
    behind get only a short search. `lrt` adds the bootstrap likelihood-ratio test of each K against
    the one before, and `loo` adds PSIS-LOO. A candidate that cannot be fitted is a row whose
    `status` says why. The other arguments are those of `check`.
    """
    fitter, of_model = prepare(x, random_state, options)
    types = _several(of_model.pop("covariance_type", None), "covariance type")
    wishes = [
        Specification.of(name or "auto", None, kind, **of_model)
        for name, kind in product(_several(family, "family"), types)
    ]
    if n_components is None:
        n_components = wishes[0].n_components or _DEFAULT_SIZES
    sizes = sorted(whole_number("The number of components", k) for k in _several(n_components, "K"))
    source = fitter.source
    if lrt and source.weight_type == "sampling":
        raise InputError(
            "The likelihood-ratio test simulates rows, so it cannot use sampling weights. If the "
            'weights count rows, pass weight_type="counts".'
        )
    kinds = [kind for each in wishes for kind in _kinds(each, source)]
    rows = {(*kind, k): _model(wishes[0], source, (*kind, k)) for kind in kinds for k in sizes}
    models = [each for each in rows.values() if isinstance(each, Model)]
    if not models:
        raise next(each for each in rows.values() if isinstance(each, InputError))

    def search(fitter: Fitter) -> list[Solution]:
        screened = ranked(map(fitter.screen, models))
        if any(each.family is None for each in wishes) and not (lrt or loo):
            return search_closest(fitter, screened)
        return ranked(search_fully(fitter, each) for each in screened)

    choice = estimate_by_em(fitter, wishes[0], search)
    if not choice.solution.search.maxima:
        raise DegenerateFitError("No candidate could be fitted: every start collapsed.")
    fits = {each.model: each for each in choice.fits}
    table = _table(rows, fits, lrt, loo)
    winners = {name: table[name.lower()].idxmin() for name in ("BIC", "ICL", "AIC")}
    if loo and table["elpd_loo"].notna().any():
        winners["LOO"] = table["elpd_loo"].idxmax()
    by_row: list[Any] = list(rows.values())
    choices = {name: Candidate.of(fits[by_row[row]]) for name, row in winners.items()}
    notes, data = choice.notes_on_the_fit, choice.solution.data
    if any(each.screened for each in fits.values()):
        notes.append("A short search may stop below the maximum; name a family for full ones.")
    return Selection(table, choices["BIC"], choices, data.n, data.names, tuple(notes))


def _several(given: Any, what: str) -> list[Any]:
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not values:
        raise InputError(f"Give at least one {what}.")
    return list(dict.fromkeys(values))


def _kinds(specification: Specification, source: Source) -> list[tuple[Family, CovarianceType]]:
    """A family that was asked for by name keeps its rows in the table, even if it is refused."""
    if specification.family is None:
        return [(model.family, model.covariance) for model in specification.candidates(source)]
    covariance = covariance_named(specification.covariance_type)
    return [(specification.family, covariance if specification.family.multivariate else FULL)]


def _model(specification: Specification, source: Source, row: _Row) -> Model | InputError:
    family, covariance, k = row
    try:
        return specification.model(source, family, k, covariance)
    except InputError as refusal:
        return refusal


def _status(solution: Solution) -> str:
    if not solution.search.maxima:
        return "every start collapsed"
    if solution.search.unfinished:
        return "search unfinished"
    return "ok" if solution.mle.converged else "not converged"


def _table(
    rows: dict[_Row, Model | InputError],
    fits: dict[Model, Solution],
    lrt: bool,
    loo: bool,
) -> pd.DataFrame:
    records = []
    previous: dict[tuple[Family, CovarianceType], Solution] = {}
    for (family, covariance, k), model in rows.items():
        kind = covariance.name if family.multivariate else None
        record: dict[str, Any] = {"family": family.name, "covariance_type": kind, "n_components": k}
        records.append(record)
        if isinstance(model, InputError):
            record |= {"search": None, "status": str(model)}
            continue
        solution = fits[model]
        record |= {"search": "short" if solution.screened else "full", "status": _status(solution)}
        if not solution.search.maxima:
            continue
        record |= _criteria(solution)
        if lrt:
            record["lrt_p"] = np.nan
            if null := previous.get((family, covariance)):
                record["lrt_p"] = likelihood_ratio_test(null, solution.layout)
            previous[family, covariance] = solution
        if loo:
            from mixcheck.compare.selection.loo import psis_loo  # it loads JAX and NumPyro

            record["elpd_loo"], record["elpd_loo_se"], doubt = psis_loo(solution)
            record["status"] = doubt or record["status"]
    table = pd.DataFrame(records)
    return table[[*table.columns.drop(["search", "status"]), "search", "status"]]


def _criteria(solution: Solution) -> dict[str, float]:
    """ICL adds to BIC the doubt about each row's most probable label (Biernacki and others)."""
    rows, n_parameters = solution.source.local, solution.layout.n_parameters
    surest = solution.distribution().explain(rows)[1].max(axis=0)
    doubt = solution.data.n * np.average(-np.log(surest), weights=rows.counts)
    return {
        "n_parameters": n_parameters,
        "log_likelihood": solution.log_likelihood,
        "aic": criteria.aic(solution.log_likelihood, n_parameters),
        "bic": solution.bic,
        "icl": solution.bic + 2 * doubt,
    }
