"""The choice of K, covariance type and family, as a table."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from mixcheck.compare.fitter import Fitted, Fitter
from mixcheck.compare.records import plain
from mixcheck.compare.request import Options, Specification, parted
from mixcheck.compare.selection.choice import choose
from mixcheck.compare.selection.likelihood_ratio import likelihood_ratio_test
from mixcheck.compare.selection.rounding import compare_by_rounding_rule
from mixcheck.core.arrays import Seed
from mixcheck.core.data.source import Source
from mixcheck.core.errors import DegenerateFitError, InputError
from mixcheck.core.families import Family
from mixcheck.core.model import FULL, CovarianceType, covariance_named
from mixcheck.core.options import seed_from, whole_number
from mixcheck.core.parameters import Parameters
from mixcheck.core.progress import Progress, silent
from mixcheck.core.wording import listed
from mixcheck.em import criteria
from mixcheck.em.collapse import is_a_handful

_DEFAULT_SIZES = range(1, 7)


class Choice(NamedTuple):
    """One candidate and its fit."""

    family: str
    covariance_type: str | None
    n_components: int
    mle: Parameters
    rests_on_a_handful: bool  # of rows, in some component

    def __str__(self) -> str:
        several = self.mle.means.shape[1] > 1 or self.covariance_type == "tied"
        kind = f" ({self.covariance_type})" if several else ""
        return f"{self.family}{kind} with K={self.n_components}"


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """A row for each candidate in `table`, and the `best` by BIC."""

    table: pd.DataFrame
    best: Choice
    choices: dict[str, Choice]  # each criterion's own favourite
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


class _Row(NamedTuple):
    family: Family
    covariance: CovarianceType
    n_components: int


class _Outcome(NamedTuple):
    fitted: Fitted | None = None
    status: str = "ok"
    search: str | None = None


def select(
    x: Any,
    family: str | Iterable[str] = "gaussian",
    n_components: int | Iterable[int] | None = None,
    *,
    lrt: bool = False,
    loo: bool = False,
    random_state: Seed = 0,
    progress: Progress = silent,
    **options: Unpack[Options],
) -> Selection:
    """Fit every combination, by default with K from 1 to 6, and compare them on one likelihood.

    The family "auto" stands for the candidates among which `check` chooses; those that are far
    behind get only a short search. `lrt` adds the bootstrap likelihood-ratio test of each K against
    the one before, and `loo` adds PSIS-LOO. A candidate that cannot be fitted is a row whose
    `status` says why. The other arguments are those of `check`.
    """
    of_model, of_rows = parted(options)
    types = _several(of_model.pop("covariance_type", None), "covariance type")
    wishes = [
        Specification.of(name or "auto", None, kind, **of_model)
        for name, kind in product(_several(family, "family"), types)
    ]
    if n_components is None:
        n_components = wishes[0].n_components or _DEFAULT_SIZES
    sizes = sorted(whole_number("The number of components", k) for k in _several(n_components, "K"))
    source = Source.of(x, **of_rows)
    if lrt and source.weight_type == "sampling":
        raise InputError(
            "The likelihood-ratio test simulates rows, so it cannot use sampling weights. If the "
            'weights count rows, pass weight_type="counts".'
        )
    rows = list(dict.fromkeys(row for each in wishes for row in _rows(each, source, sizes)))
    screened = any(each.family is None for each in wishes) and not (lrt or loo)

    outcomes, notes = compare_by_rounding_rule(
        Fitter(source, seed_from(random_state), progress),
        lambda fitter: _fit_all(fitter, wishes[0], rows, screened),
        lambda outcomes: _best(outcomes).model,
    )
    table = _table(rows, outcomes, lrt, loo, progress)
    if "bic" not in table:
        raise DegenerateFitError("No candidate could be fitted: every start collapsed.")
    winners = {name: table[name.lower()].idxmin() for name in ("BIC", "ICL", "AIC")}
    if loo and table["elpd_loo"].notna().any():
        winners["LOO"] = table["elpd_loo"].idxmax()
    choices = {name: _choice(outcomes[row].fitted) for name, row in winners.items()}
    if (table["search"] == "short").any():
        notes.append("A short search may stop below the maximum; name a family for full ones.")
    data = _best(outcomes).data
    return Selection(table, choices["BIC"], choices, data.n, data.names, tuple(notes))


def _several(given: Any, what: str) -> list[Any]:
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not values:
        raise InputError(f"Give at least one {what}.")
    return list(dict.fromkeys(values))


def _rows(wanted: Specification, source: Source, sizes: list[int]) -> list[_Row]:
    if wanted.family is None:
        kinds = [(model.family, model.covariance) for model in wanted.candidates(source)]
    else:
        covariance = covariance_named(wanted.covariance_type)
        kinds = [(wanted.family, covariance if wanted.family.multivariate else FULL)]
    return [_Row(*kind, k) for kind, k in product(kinds, sizes)]


def _fit_all(
    fitter: Fitter, wanted: Specification, rows: list[_Row], screened: bool
) -> list[_Outcome]:
    """Raises the first refusal if the rows allow no candidate at all."""
    models, refusals = {}, {}
    for row in rows:
        try:
            models[row] = wanted.model(fitter.source, row.family, row.n_components, row.covariance)
        except InputError as refusal:
            refusals[row] = refusal
    if not models:
        raise refusals[rows[0]]
    # The winner of a contest gets the full search, so a model on its own always does.
    contests = [list(models.values())] if screened else [[model] for model in models.values()]
    fits = {fit.model: fit for each in contests for fit in choose(fitter, each, grow=False).fits}

    def outcome(row: _Row) -> _Outcome:
        if row in refusals:
            few = f"too few for {row.n_components} components" in str(refusals[row])
            return _Outcome(None, "too few distinct rows" if few else str(refusals[row]))
        fitted = fits[models[row]]
        search = "short" if fitted is fitter.screen(fitted.model) else "full"
        return _Outcome(fitted, _status(fitted), search)

    return list(map(outcome, rows))


def _best(outcomes: list[_Outcome]) -> Fitted:
    return min((each.fitted for each in outcomes if each.fitted), key=lambda fitted: fitted.bic)


def _status(fitted: Fitted) -> str:
    if not fitted.search.maxima:
        return "every start collapsed"
    if fitted.search.unfinished:
        return "search unfinished"
    return "ok" if fitted.mle.converged else "not converged"


def _table(
    rows: list[_Row], outcomes: list[_Outcome], lrt: bool, loo: bool, progress: Progress
) -> pd.DataFrame:
    records = []
    previous: dict[tuple[Family, CovarianceType], Fitted] = {}
    for (family, covariance, k), (fitted, status, search) in zip(rows, outcomes, strict=True):
        kind = covariance.name if family.multivariate else None
        record: dict[str, Any] = {"family": family.name, "covariance_type": kind, "n_components": k}
        if fitted is not None and fitted.search.maxima:
            record |= _criteria(fitted)
            if lrt:
                record["lrt_p"] = np.nan
                if null := previous.get((family, covariance)):
                    record["lrt_p"] = likelihood_ratio_test(null, fitted.layout, progress)
                previous[family, covariance] = fitted
            if loo:
                from mixcheck.compare.selection.loo import psis_loo  # it loads JAX and NumPyro

                record["elpd_loo"], record["elpd_loo_se"], doubt = psis_loo(fitted, progress)
                status = doubt or status
        records.append(record | {"search": search, "status": status})
    table = pd.DataFrame(records)
    return table[[*table.columns.drop(["search", "status"]), "search", "status"]]


def _criteria(fitted: Fitted) -> dict[str, float]:
    """ICL adds to BIC the doubt about each row's most probable label (Biernacki and others)."""
    rows, n_parameters = fitted.source.local, fitted.layout.n_parameters
    surest = fitted.distribution().explain(rows)[1].max(axis=0)
    doubt = fitted.data.n * np.average(-np.log(surest), weights=rows.counts)
    return {
        "n_parameters": n_parameters,
        "log_likelihood": fitted.log_likelihood,
        "aic": criteria.aic(fitted.log_likelihood, n_parameters),
        "bic": fitted.bic,
        "icl": fitted.bic + 2 * doubt,
    }


def _choice(fitted: Fitted | None) -> Choice:
    assert fitted is not None
    model = fitted.model
    small = is_a_handful(fitted.layout, fitted.mle.distinct_rows).any()
    return Choice(
        model.family.name, model.covariance_type, model.n_components, fitted.parameters, bool(small)
    )
