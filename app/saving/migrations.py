"""Results from files of earlier formats. Their findings and intervals stay as they were."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from mixcheck.compare import quantities
from mixcheck.compare.diagnostics.advice import Step
from mixcheck.compare.diagnostics.checks import checks_of
from mixcheck.compare.evidence.records import Evidence, Gap, Goodness, Starts, WeakestDirection
from mixcheck.compare.findings import Finding
from mixcheck.compare.intervals import views
from mixcheck.compare.intervals.methods import Intervals
from mixcheck.compare.intervals.summary import Summary
from mixcheck.compare.posterior.records import Sampling
from mixcheck.core.constraints import layout_of
from mixcheck.core.data.observations import Observations
from mixcheck.core.data.scaling import Scaling
from mixcheck.core.layout import Layout
from mixcheck.core.model import Model
from mixcheck.core.parameters import Parameters, mixture_from
from mixcheck.models.prior import Prior
from mixcheck.result import Result
from mixcheck.saving.fields import converter, drawn_of, put_together
from mixcheck.saving.frames import to_frame

_MISFIT_P_VALUE = 0.01  # as it was then
_TABLES = ("modes", "identifiability", "criteria")
_NEVER_ZERO = {"means", "lp", "energy", "step_size", "n_steps"}
_STEP = Step(
    "Check the data again. An earlier release gave this verdict, and did not test the shape of the "
    "components or dependence between rows; the default intervals shown here allow for both."
)


def from_format_2(
    fields: dict[str, Any], record: dict[str, Any], rows: xr.Dataset, posterior: xr.DataTree | None
) -> Result:
    """It held the fields in parts, and the shares' intervals only in the users' JSON."""
    for part in ("request", "data", "tables", "details", "provenance"):
        fields |= fields.pop(part)
    fields["tables"] = {name: to_frame(fields[name]).to_dict("list") for name in _TABLES}
    result = _with_checks(_with_table(put_together(fields, rows, posterior), record))
    if result.shares is None:
        return result
    singular = bool(result.table["standard_error"].isna().all())
    result = replace(result, shares=result.shares._replace(is_singular=singular)).with_shares()

    if result.n_components == 1:  # its interval on the weight had no note
        result = replace(result, intervals=result.intervals[1:]).with_intervals("robust")

    def saved(table: str) -> list[Any]:
        return [(row["lower"], row["upper"]) for row in record[table] or ()]

    bounds = {
        "weight": [*record["intervals"][0]["bounds"], *saved("group_weights")],
        "cluster": saved("clusters") + saved("group_clusters"),
        "point mass": saved("point_masses"),
    }
    table = list(result.quantities)
    for index, row in enumerate(table):  # each role's rows are in the order of its saved tables
        if row.quantity.role in bounds:
            lower, upper = bounds[row.quantity.role].pop(0)
            table[index] = row._replace(lower=lower, upper=upper, widened_by=None)
    return replace(result, quantities=tuple(table))


def from_format_1(
    record: dict[str, Any], rows: xr.Dataset, posterior: xr.DataTree | None
) -> Result:
    """It held the users' JSON alone. What the robust intervals rest on is measured now."""
    structure = converter().structure
    model = structure(record | {"covariance": record["covariance_type"]}, Model)
    best = (record["modes"] or [{"starts": 0, "note": ""}])[0]
    sampling, goodness, weakest = map(record.get, ("sampling", "goodness", "weakest_direction"))
    as_they_were = ("seed", "max_draws", "n", "rows_kept", "versions", "source", "command")
    result = Result(
        model=model,
        prior=Prior(**record["prior"]),
        rows=_observations(record, rows),
        weight_type="counts" if record["weighted"] else None,
        findings=structure(record["findings"], tuple[Finding, ...]),
        notes=tuple(record["notes"]),
        step=_STEP,
        drawn=drawn_of(posterior),
        intervals=tuple(
            Intervals(**each | {"bounds": np.array(each["bounds"]) if each["bounds"] else None})
            for each in record["intervals"]
        ),
        starts=Starts(
            **record["starts"], at_mle=best["starts"], converged="not converged" not in best["note"]
        ),
        sampling=structure(_without_nulls(sampling), Sampling) if sampling else None,
        goodness=_goodness(goodness) if goodness else None,
        weakest_direction=structure(_without_nulls(weakest), WeakestDirection) if weakest else None,
        log_likelihood_history=np.array(record["log_likelihood_history"], dtype=float),
        mle=_parameters(record["mle"], model),
        map=_parameters(record["map"], model),
        estimate=_parameters(record["estimate"], model),
        **{name: record[name] for name in (*as_they_were, "n_skipped") if name in record},
        tables=_tables(record, model),
    )
    result = _with_checks(_with_table(result, record))
    _verify(result)
    if result.mle is not None:
        result = replace(result, shares=result.measured)
    return result.with_shares().with_intervals("robust")


def _with_checks(result: Result) -> Result:
    """Those that left a trace in the file."""
    kept = {
        name: getattr(result, name) for name in ("sampling", "goodness", "shares", "their_draws")
    }
    evidence = Evidence(result.model, result.names, result.n, result.starts, **kept)
    return replace(result, outcomes=checks_of(evidence, result.findings))


def _layout(result: Result) -> Layout:
    return layout_of(result.model, Scaling.none(result.model, len(result.names)))


def _with_table(result: Result, record: dict[str, Any]) -> Result:
    rows = []
    listing = quantities.quantities(_layout(result)) if result.mle else ()
    for quantity, cells in zip(listing, map(_without_nulls, record["table"]), strict=True):
        own = {name: cells[name] for name in views.PARAMETER_COLUMNS if name in cells}
        own |= {"posterior_lower": cells["lower"], "posterior_upper": cells["upper"]}
        rows.append(Summary(quantity, **own))
    return replace(result, quantities=tuple(rows))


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


def _tables(record: dict[str, Any], model: Model) -> dict[str, Any]:
    found = {name: pd.DataFrame(map(_without_nulls, record[name])) for name in _TABLES}
    found["criteria"].insert(0, "covariance_type", model.covariance_type)
    found["criteria"].insert(0, "family", model.family.name)
    return {name: frame.to_dict("list") for name, frame in found.items()}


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
    rows = result.rows
    pairs: list[tuple[Any, Any]] = [(rows.index.is_monotonic_increasing, True)]
    if result.rows_kept == "all":
        pairs.append((rows.counts.sum(), result.n))
        if result.mle is not None:
            log_likelihood = rows.counts @ result.distribution.log_density(rows.values)
            pairs.append((log_likelihood, result.mle.log_likelihood))
    if result.posterior is not None:
        with np.errstate(all="ignore"):
            means = quantities.values(_layout(result), result.draws().mixture).mean(axis=0)
        saved = result.table["mean"].to_numpy(float)
        pairs.append((means[np.isfinite(saved)], saved[np.isfinite(saved)]))
        for group in (node.to_dataset() for node in result.posterior.children.values()):
            pairs += [(np.all(np.asarray(group[name])), True) for name in _NEVER_ZERO & {*group}]
        chains = result.posterior["chains"].to_dataset()
        mixture_from(chains, result.model.family)  # it refuses zero weights and scales
        pairs.append((np.sort(chains["permutations"]), np.arange(result.n_components)))
    if not all(np.allclose(found, saved, rtol=1e-6, atol=0) for found, saved in pairs):
        raise ValueError("The rows or the draws do not give the figures that were saved.")
