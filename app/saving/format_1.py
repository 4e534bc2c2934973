"""The migration from format 1, which held the users' JSON beside the draws and the exact rows."""

from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from mixcheck.compare import quantities
from mixcheck.compare.diagnostics.advice import Step
from mixcheck.compare.evidence.records import Gap, Goodness, Starts, WeakestDirection
from mixcheck.compare.findings import Finding
from mixcheck.compare.posterior.records import Sampling
from mixcheck.compare.result import Data, Details, Intervals, Provenance, Request, Result, Tables
from mixcheck.core.data.observations import Observations
from mixcheck.core.model import Model
from mixcheck.core.parameters import Parameters, mixture_from
from mixcheck.models.prior import Prior
from mixcheck.saving.fields import converter

_MISFIT_P_VALUE = 0.01  # as it was then
_NEVER_ZERO = {"means", "lp", "energy", "step_size", "n_steps"}
_STEP = Step(
    "Check the data again. An earlier release gave this verdict, and did not test the shape of the "
    "components or dependence between rows; the default intervals shown here allow for both."
)


def migrate(record: dict[str, Any], rows: xr.Dataset, posterior: xr.DataTree | None) -> Result:
    """The findings stay as they were. What the robust intervals rest on is measured now."""
    structure = converter().structure
    model = structure(record | {"covariance": record["covariance_type"]}, Model)
    weight_type = "counts" if record["weighted"] else None
    result = Result(
        request=Request(model, Prior(**record["prior"]), record["seed"], record["max_draws"]),
        data=Data(_observations(record, rows), record["n"], record["rows_kept"], weight_type),
        findings=structure(record["findings"], tuple[Finding, ...]),
        notes=tuple(record["notes"]),
        step=_STEP,
        mle=_parameters(record["mle"], model),
        map=_parameters(record["map"], model),
        estimate=_parameters(record["estimate"], model),
        posterior=posterior,
        tables=_tables(record, model),
        details=_details(record),
        intervals=tuple(
            Intervals(**each | {"bounds": np.array(each["bounds"]) if each["bounds"] else None})
            for each in record["intervals"]
        ),
        provenance=structure(record, Provenance),
    )
    _verify(result)
    if result.mle is None:
        return result
    return replace(result, details=replace(result.details, shares=result.shares))


def _observations(record: dict[str, Any], rows: xr.Dataset) -> Observations:
    counted = record["weighted"] or record["rows_kept"] != "all"
    return Observations.of(np.asarray(rows["x"])).changed(
        names=tuple(record["columns"]),
        weights=np.asarray(rows["count"]) if counted else None,
        index=pd.Index(np.asarray(rows["row"])),
    )


def _parameters(record: dict[str, Any] | None, model: Model) -> Parameters | None:
    if record is None:
        return None
    values = {name: np.array(value, dtype=float) for name, value in record.items()}
    log_likelihood = float(values.pop("log_likelihood"))
    return Parameters(values, log_likelihood, model.family.name, model.covariance_type)


def _tables(record: dict[str, Any], model: Model) -> Tables:
    found = {}
    for name in record.keys() & {field.name for field in fields(Tables)}:
        table = pd.DataFrame([_without_nulls(row) for row in record[name]])
        nullable = {"table": "component", "modes": "mode"}.get(name)
        found[name] = table.astype({nullable: "Int64"}) if nullable in table else table
    found["criteria"].insert(0, "covariance_type", model.covariance_type)
    found["criteria"].insert(0, "family", model.family.name)
    return Tables(**found)


def _details(record: dict[str, Any]) -> Details:
    structure = converter().structure
    best = (record["modes"] or [{"starts": 0, "note": ""}])[0]
    sampling, goodness, weakest = map(record.get, ("sampling", "goodness", "weakest_direction"))
    return Details(
        starts=Starts(
            **record["starts"], at_mle=best["starts"], converged="not converged" not in best["note"]
        ),
        sampling=structure(_without_nulls(sampling), Sampling) if sampling else None,
        goodness=_goodness(goodness) if goodness else None,
        weakest_direction=structure(_without_nulls(weakest), WeakestDirection) if weakest else None,
        log_likelihood_history=np.array(record["log_likelihood_history"], dtype=float),
    )


def _goodness(record: dict[str, Any]) -> Goodness:
    gap, p_value = _without_nulls(record["gap"]), record["p_value"]
    return Goodness(
        Gap(gap["size"], gap["largest"], record["gap"]["column"]),
        p_value,
        _without_nulls(record)["chance_size"],
        p_value is not None and p_value <= _MISFIT_P_VALUE,
    )


def _without_nulls(record: dict[str, Any]) -> dict[str, Any]:
    return {name: np.nan if value is None else value for name, value in record.items()}


def _verify(result: Result) -> None:
    """Format 1 had no checksum, so the rows and the draws must give the figures saved with them."""
    rows = result.data.rows
    pairs: list[tuple[Any, Any]] = [(rows.index.is_monotonic_increasing, True)]
    if result.data.rows_kept == "all":
        pairs.append((rows.counts.sum(), result.data.n))
        if result.mle is not None:
            log_likelihood = rows.counts @ result.distribution.log_density(rows.values)
            pairs.append((log_likelihood, result.mle.log_likelihood))
    if result.posterior is not None:
        with np.errstate(all="ignore"):
            means = quantities.values(result.layout, result.draws().mixture).mean(axis=0)
        saved = result.tables.table["mean"].to_numpy(float)
        pairs.append((means[np.isfinite(saved)], saved[np.isfinite(saved)]))
        for group in (node.to_dataset() for node in result.posterior.children.values()):
            pairs += [(np.all(np.asarray(group[name])), True) for name in _NEVER_ZERO & {*group}]
        chains = result.posterior["chains"].to_dataset()
        mixture_from(chains, result.request.model.family)  # it refuses zero weights and scales
        pairs.append((np.sort(chains["permutations"]), np.arange(result.n_components)))
    if not all(np.allclose(found, saved, rtol=1e-6, atol=0) for found, saved in pairs):
        raise ValueError("The rows or the draws do not give the figures that were saved.")
