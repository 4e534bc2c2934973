"""The JSON that users read: all of a result but its draws and rows."""

from typing import Any

from mixcheck.compare.intervals import shares
from mixcheck.compare.intervals.methods import compare_methods
from mixcheck.compare.records import FORMAT_VERSION, plain
from mixcheck.compare.result import Result

_SHOWN_OTHERWISE = ("model", "rows", "shares")


def to_record(result: Result) -> dict[str, Any]:
    """What `to_dict` and `--json` give. Each field of the result's parts is a key of its own."""
    model = result.request.model
    parts = (result.data, result.tables, result.details, result.request, result.provenance)
    fields = {name: value for part in parts for name, value in vars(part).items()}
    return plain(
        {
            "format_version": FORMAT_VERSION,
            "verdict": result.verdict,
            "advice": result.step.text,
            "next_step": result.step.options,
            **model.options(),
            "covariance_type": model.covariance_type,
            "point_mass": model.point_mass,
            "columns": result.names,
            "groups": result.groups,
            "weighted": result.data.weight_type is not None,
            "findings": result.findings,
            "notes": result.notes,
            "mle": result.mle,
            "map": result.map,
            "estimate": result.estimate,
            "intervals": result.intervals,
            "interval_advice": compare_methods(result, result.intervals),
            **_share_tables(result),
            **{name: value for name, value in fields.items() if name not in _SHOWN_OTHERWISE},
        }
    )


def _share_tables(result: Result) -> dict[str, Any]:
    fitted = result.mle is not None
    grouped = fitted and bool(result.groups)
    massed = fitted and result.request.model.point_mass is not None
    return {
        "clusters": shares.cluster_table(result) if fitted else None,
        "shapes": shares.shape_table(result) if fitted else None,
        "point_masses": shares.point_mass_table(result) if massed else None,
        "group_weights": shares.group_table(result) if grouped else None,
        "group_clusters": shares.group_table(result, clusters=True) if grouped else None,
    }
