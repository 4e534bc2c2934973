"""The JSON that users read: all of a result but its draws and rows."""

from contextlib import suppress
from dataclasses import fields
from typing import Any

from mixcheck.compare.records import FORMAT_VERSION, plain
from mixcheck.core.errors import UnavailableError
from mixcheck.result import Result

_LEFT_OUT = (
    "model",
    "rows",
    "passed",
    "step",
    "drawn",
    "tables",
    "quantities",
    "shares",
    "outcomes",
)
_VIEWS = (
    "table",
    "modes",
    "identifiability",
    "criteria",
    "clusters",
    "shapes",
    "point_masses",
    "group_weights",
    "group_clusters",
    "recorded_weights",
)


def to_record(result: Result) -> dict[str, Any]:
    """What `to_dict` and `--json` give. A table that does not apply is None."""
    views = dict.fromkeys(_VIEWS)
    for name in views:
        with suppress(UnavailableError):
            views[name] = getattr(result, name)
    own = {each.name: getattr(result, each.name) for each in fields(result)}
    return plain(
        {
            "format_version": FORMAT_VERSION,
            "verdict": result.verdict,
            "advice": result.step.text,
            "next_step": result.step.options,
            **result.model.options(),
            "covariance_type": result.covariance_type,
            "point_mass": result.model.point_mass,
            "columns": result.names,
            "groups": result.groups,
            "weighted": result.weight_type is not None,
            "interval_advice": result.interval_advice,
            "checks": result.checks.reset_index(),
            **views,
            **{name: value for name, value in own.items() if name not in _LEFT_OUT},
        }
    )
