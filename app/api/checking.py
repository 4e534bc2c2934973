"""`mixcheck.check`: from the user's arguments to the cross-check, and from that to a result."""

from dataclasses import replace
from functools import cache
from importlib.metadata import version
from typing import Any, Unpack

from mixcheck.api import public
from mixcheck.compare import tables
from mixcheck.compare.check import CrossCheck, SamplerOptions, cross_check
from mixcheck.compare.diagnostics.checks import checks_of
from mixcheck.compare.diagnostics.notes import notes_on
from mixcheck.compare.elsewhere.external import read_external
from mixcheck.compare.fit import Choice
from mixcheck.compare.intervals.methods import QUICK_METHODS
from mixcheck.compare.relabelling.draws import Names
from mixcheck.compare.request import Options, prepare
from mixcheck.core.arrays import Seed
from mixcheck.core.compute.blas import one_blas_thread
from mixcheck.core.data.observations import Observations
from mixcheck.models.prior import Prior
from mixcheck.result import Result

_MOST_KEPT_ROWS = 200_000
_FEW_COLUMNS = 8
_PACKAGES = ("mixcheck", "jax", "numpyro", "numpy", "scipy", "arviz-stats")
_WITH_THE_ROWS = ("sample_weight", "weight_type", "groups", "subjects", "ordered")


@public
def check(
    x: Any,
    family: str | None = None,
    n_components: int | None = None,
    *,
    subjects: Any = None,
    ordered: bool | None = None,
    estimate: Any = None,
    draws: Any = None,
    names: Names | None = None,
    prior: Prior | None = None,
    sampler: str = "auto",
    max_draws: int | None = None,
    random_state: Seed = 0,
    **options: Unpack[Options],
) -> Result:
    """Fit a mixture by EM and by NumPyro, compare the two, and say whether to trust it.

    `x` is (n,), (n, d) or `Observations`. Given neither a family nor K, or the family "auto", BIC
    chooses; with K alone the family is gaussian. `fixed` and `shared` constrain parameters, and
    `point_mass` is "zero" or "never". `weight_type` says whether `sample_weight` holds "counts" or
    "sampling" weights, where that is not plain. Each of `groups` has weights of its own, and the
    rows of one of `subjects` may be dependent. `ordered` says whether the rows are in time order.
    `estimate` is a fit made elsewhere, and `draws` a posterior, with `names` as for `relabel`;
    either is judged, and supplies the family and K. A chain keeps up to `max_draws`, by default
    8,000; giving it also raises the limit on the samplers' work.
    """
    sampling = SamplerOptions.of(prior, sampler, max_draws)
    given = {**options, "subjects": subjects, "ordered": ordered}
    fitter, of_model = prepare(x, random_state, given)
    asked = of_model | {"family": family, "n_components": n_components}
    with one_blas_thread(fitter.source.n_columns <= _FEW_COLUMNS):
        found = cross_check(fitter, *read_external(estimate, draws, names, fitter, asked), sampling)
        return result_of(found, sampling, {name: given.get(name) for name in _WITH_THE_ROWS})


def result_of(found: CrossCheck, sampling: SamplerOptions, passed: dict[str, Any] | None) -> Result:
    choice, posterior, estimate, evidence, findings, step = found
    solution, (rows, rows_kept) = choice.solution, _rows_to_keep(choice)
    result = Result(
        model=solution.model,
        asked=None if choice.specification.is_one_model else choice.specification.options(),
        seed=solution.seed,
        **sampling._asdict(),
        rows=rows,
        n=solution.data.n,
        rows_kept=rows_kept,
        weight_type=solution.source.weight_type,
        ordered=solution.source.ordered,
        in_cells=choice.in_cells,
        passed=passed,
        findings=findings,
        outcomes=checks_of(evidence, findings),
        notes=(*choice.notes, *notes_on(evidence)),
        step=step,
        mle=solution.parameters if solution.search.maxima else None,
        estimate=estimate,
        shares=evidence.shares,
        tables={"criteria": tables.criteria_table(choice, evidence.rivals)},
        starts=evidence.starts,
        sampling=evidence.sampling,
        goodness=evidence.goodness,
        weakest_direction=evidence.identification.weakest if evidence.identification else None,
        estimate_order=evidence.audit.order if evidence.audit else None,
        their_draws=evidence.their_draws,
        versions=dict(_versions()),
    )
    if posterior is not None:
        result = replace(
            result,
            map=solution.data.parameters(solution.model, *posterior.map) if posterior.map else None,
            drawn=tables.drawn(solution, posterior),
            tables=result.tables
            | {
                "modes": tables.modes_table(solution, posterior),
                "identifiability": tables.component_table(solution, posterior),
            },
            log_likelihood_history=solution.mle.history + solution.data.log_jacobian,
        )
        parameters = tables.parameter_rows(result, choice, posterior, estimate)
        result = replace(result, quantities=parameters)
    return result.with_shares().with_intervals(*QUICK_METHODS)


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in _PACKAGES}


def _rows_to_keep(choice: Choice) -> tuple[Observations, str]:
    """All the rows, unless very many exact ones of one column have a faithful summary."""
    source, solution = choice.as_given, choice.solution
    data, given, local = solution.data, source.as_weighted, source.local
    plain = source.n_columns == 1 and not local.roles and not solution.model.atoms
    # A loaded result's next step needs each row's own weight.
    if given is not None and (len(given) <= _MOST_KEPT_ROWS or source.weight_type or not plain):
        weights = None if given.weights is None else given.weights.copy()
        return given.changed(table=given.table.copy(), weights=weights), "all"
    if source.partitions is None and len(local) <= _MOST_KEPT_ROWS:
        return local, "summary"
    if not plain or choice.in_cells:
        kind = "summary" if source.partitions is None else "sample"
        return local.changed(weights=local.counts * (data.n / local.counts.sum())), kind
    around = solution.mle.mixture if solution.search.maxima else None
    (nodes,) = data.stand_ins.summary(around, refinement=3)
    return local.changed(table=data.scaling.to_user(nodes.values), weights=nodes.counts), "summary"
