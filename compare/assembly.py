"""Put the stages' values together as a result, in the user's units."""

from dataclasses import replace
from importlib.metadata import version

import numpy as np

from mixcheck.compare import tables
from mixcheck.compare.diagnostics.advice import Step
from mixcheck.compare.diagnostics.notes import notes_on
from mixcheck.compare.evidence.records import Evidence
from mixcheck.compare.findings import Finding
from mixcheck.compare.fit import Estimation
from mixcheck.compare.posterior.exploration import Posterior
from mixcheck.compare.result import Data, Details, Provenance, Request, Result, Tables
from mixcheck.core.data.observations import Observations
from mixcheck.core.parameters import Parameters

_MOST_KEPT_ROWS = 200_000
_PACKAGES = ("mixcheck", "jax", "numpyro", "numpy", "scipy", "arviz-stats")


def assemble(
    request: Request,
    estimation: Estimation,
    posterior: Posterior | None,
    estimate: Parameters | None,
    evidence: Evidence,
    findings: tuple[Finding, ...],
    step: Step,
) -> Result:
    fitted, data = estimation.fitted, estimation.fitted.data
    criteria = tables.criteria_table(estimation, evidence.rivals)
    shown = Tables(criteria=criteria)
    if posterior is not None:
        shown = Tables(
            tables.comparison_table(fitted, posterior, estimate),
            tables.modes_table(fitted, posterior),
            tables.component_table(fitted, posterior),
            criteria,
        )
    return Result(
        request=replace(request, asked=estimation.wanted.options() if estimation.choice else None),
        data=data_of(estimation),
        findings=findings,
        notes=(*estimation.notes, *notes_on(evidence)),
        step=step,
        mle=fitted.parameters if posterior else None,
        map=data.parameters(fitted.model, *posterior.map) if posterior and posterior.map else None,
        estimate=estimate,
        posterior=tables.posterior_tree(fitted, posterior) if posterior else None,
        tables=shown,
        details=Details(
            evidence.starts,
            evidence.sampling,
            evidence.goodness,
            evidence.identification.weakest if evidence.identification else None,
            fitted.mle.history + data.log_jacobian if posterior else np.zeros(0),
            evidence.shares,
            evidence.audit.order if evidence.audit else None,
            evidence.their_draws,
        ),
        provenance=Provenance({name: version(name) for name in _PACKAGES}),
    )


def data_of(estimation: Estimation) -> Data:
    fitted, (rows, rows_kept) = estimation.fitted, _rows_to_keep(estimation)
    return Data(rows, fitted.data.n, rows_kept, fitted.source.weight_type, estimation.in_cells)


def _rows_to_keep(estimation: Estimation) -> tuple[Observations, str]:
    """All the rows, unless very many exact ones of one column have a faithful summary."""
    source, fitted = estimation.as_given, estimation.fitted
    data, given, local = fitted.data, source.as_weighted, source.local
    plain = source.n_columns == 1 and not local.roles and not fitted.model.point_mass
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
