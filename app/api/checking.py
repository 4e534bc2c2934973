"""`mixcheck.check`: the stages' values, put together as a result in the user's units."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from importlib.metadata import version
from typing import Any

from mixcheck.api import Arguments, public
from mixcheck.compare import check as checking
from mixcheck.compare import tables
from mixcheck.compare.diagnostics.notes import notes_on
from mixcheck.compare.fit import Estimation
from mixcheck.compare.intervals.methods import QUICK_METHODS
from mixcheck.compare.result import Result as Outcome
from mixcheck.core.data.observations import Observations
from mixcheck.progress import with_progress
from mixcheck.result import Result

_MOST_KEPT_ROWS = 200_000
_PACKAGES = ("mixcheck", "jax", "numpyro", "numpy", "scipy", "arviz-stats")
_WITH_THE_ROWS = ("sample_weight", "weight_type", "groups", "subjects")


def result_of(outcome: Outcome, passed: dict[str, Any] | None = None) -> Result:
    request, estimation, posterior, estimate, evidence, findings, step = outcome
    fitted, (rows, rows_kept) = estimation.fitted, _rows_to_keep(estimation)
    result = Result(
        **request._asdict(),
        asked=estimation.wanted.options() if estimation.choice else None,
        rows=rows,
        n=fitted.data.n,
        rows_kept=rows_kept,
        weight_type=fitted.source.weight_type,
        in_cells=estimation.in_cells,
        passed=passed,
        findings=findings,
        notes=(*estimation.notes, *notes_on(evidence)),
        step=step,
        mle=fitted.parameters if fitted.search.maxima else None,
        estimate=estimate,
        shares=evidence.shares,
        criteria=tables.criteria_table(estimation, evidence.rivals),
        starts=evidence.starts,
        sampling=evidence.sampling,
        goodness=evidence.goodness,
        weakest_direction=evidence.identification.weakest if evidence.identification else None,
        estimate_order=evidence.audit.order if evidence.audit else None,
        their_draws=evidence.their_draws,
        versions={name: version(name) for name in _PACKAGES},
    )
    if posterior is not None:
        result = replace(
            result,
            map=fitted.data.parameters(fitted.model, *posterior.map) if posterior.map else None,
            posterior=tables.posterior_tree(fitted, posterior),
            modes=tables.modes_table(fitted, posterior),
            identifiability=tables.component_table(fitted, posterior),
            log_likelihood_history=fitted.mle.history + fitted.data.log_jacobian,
        )
        parameters = tables.parameter_rows(result.inference, fitted, posterior, estimate)
        result = replace(result, quantities=parameters)
    return result.with_shares().with_intervals(*QUICK_METHODS)


def _rows_to_keep(estimation: Estimation) -> tuple[Observations, str]:
    """All the rows, unless very many exact ones of one column have a faithful summary."""
    source, fitted = estimation.as_given, estimation.fitted
    data, given, local = fitted.data, source.as_weighted, source.local
    plain = source.n_columns == 1 and not local.roles and not fitted.model.atoms
    # A loaded result's next step needs each row's own weight.
    if given is not None and (len(given) <= _MOST_KEPT_ROWS or source.weight_type or not plain):
        weights = None if given.weights is None else given.weights.copy()
        return given.changed(table=given.table.copy(), weights=weights), "all"
    if source.partitions is None and len(local) <= _MOST_KEPT_ROWS:
        return local, "summary"
    if not plain or estimation.in_cells:
        kind = "summary" if source.partitions is None else "sample"
        return local.changed(weights=local.counts * (data.n / local.counts.sum())), kind
    around = fitted.mle.mixture if fitted.search.maxima else None
    (nodes,) = data.stand_ins.summary(around, level=3)
    return local.changed(table=data.scaling.to_user(nodes.values), weights=nodes.counts), "summary"


def _returning_result(function: Callable[Arguments, Outcome]) -> Callable[Arguments, Result]:
    @wraps(function)
    def wrapper(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        passed = {name: kwargs.get(name) for name in _WITH_THE_ROWS}
        return result_of(function(*args, **kwargs), passed)

    return wrapper


check = public(_returning_result(with_progress(checking.check)))
