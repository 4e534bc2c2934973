"""Rows of the table of quantities, as the frames that users see."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from mixcheck.compare.diagnostics.assumptions import name_variant
from mixcheck.compare.intervals.inference import Inference
from mixcheck.compare.intervals.shares import differences
from mixcheck.compare.intervals.summary import SHARE, Summary, score_interval
from mixcheck.core.errors import InputError, UnavailableError
from mixcheck.core.lazy import pd

_INTERVAL = ["mle", "lower", "upper"]
PARAMETER_COLUMNS = (
    *("estimate", "mle", "standard_error", "map", "map_distance", "mean", "sd", "lower", "upper"),
    *("rhat_before", "rhat", "ess", "posterior_lower", "posterior_upper", "widened_by"),
)


def select(rows: Iterable[Summary], role: str, *, by_group: bool = False) -> list[Summary]:
    """The shares of one role: in all the data, or in each group."""
    own = (row for row in rows if row.quantity.role == role)
    return [row for row in own if (row.quantity.group is not None) == by_group]


def parameters(rows: Sequence[Summary], names: Sequence[str]) -> pd.DataFrame:
    """An earlier release's table stays as it was saved, with the posterior's intervals."""
    rows = [
        row._replace(lower=row.posterior_lower, upper=row.posterior_upper)
        if row.widened_by is None
        else row
        for row in rows
    ]
    columns = {
        "parameter": [row.quantity.label(names) for row in rows],
        "component": pd.array([row.quantity.component for row in rows], dtype="Int64"),
    }
    columns |= {name: [getattr(row, name) for row in rows] for name in PARAMETER_COLUMNS}
    return pd.DataFrame(columns).replace([np.inf, -np.inf], np.nan)


def clusters(inference: Inference, rows: Sequence[Summary]) -> pd.DataFrame:
    _require(inference, "cluster")
    cells = [(list(row.quantity.members), *row[1:4]) for row in select(rows, "cluster")]
    return pd.DataFrame(cells, columns=["components", *_INTERVAL]).rename_axis("cluster")


def in_groups(inference: Inference, rows: Sequence[Summary], role: str) -> pd.DataFrame:
    """Each group's weights or clusters, or the point mass in all the data and in each group."""
    groups, own = inference.groups, select(rows, role, by_group=True)
    _require(inference, role)
    if role == "point mass":
        found = pd.DataFrame([row[1:4] for row in select(rows, role) + own], columns=_INTERVAL)
        return found.assign(group=[None, *groups])[["group", *_INTERVAL]]
    _require_groups(groups)
    count, noun = len(own) // len(groups), "cluster" if role == "cluster" else "component"
    cells = [(groups[at // count], at % count, *row[1:4]) for at, row in enumerate(own)]
    return pd.DataFrame(cells, columns=["group", noun, *_INTERVAL])


def recorded_weights(rows: Sequence[Summary]) -> pd.DataFrame:
    cells = [(row.quantity.component, *row[1:4], row.widened_by) for row in rows]
    return pd.DataFrame(cells, columns=["component", *_INTERVAL, "widened_by"])


def difference(inference: Inference, pair: Sequence[Any], role: str, level: float) -> pd.DataFrame:
    _require(inference, role)
    first, second = (group_index(inference.groups, name) for name in pair)
    if first == second:
        raise InputError(f"Name two different groups, not {pair[0]!r} twice.")
    return difference_frame(differences(inference, [(first, second)], level)[0], role)


def difference_frame(found: Sequence[tuple[Summary, float]], role: str) -> pd.DataFrame:
    cells = [
        (*row[1:4], chance, row.widened_by) for row, chance in found if row.quantity.role == role
    ]
    frame = pd.DataFrame(cells, columns=[*_INTERVAL, "probability", "widened_by"])
    return frame.rename_axis({"weight": "component", "cluster": "cluster"}.get(role))


def by_shape(inference: Inference) -> pd.DataFrame:
    """Each label's share under the fitted shape and each rival, with that shape's 95% interval."""
    shares, model = inference.measured, inference.model
    shapes = [(model.family.title, 0.0, 0, True, shares.estimates, shares.errors)]
    shapes += [
        (name_variant(r, model), r.gain, r.extra_parameters, r.plausible, r.shares, r.errors)
        for r in shares.rivals
    ]
    cells = []
    for *about, values, errors in shapes:
        bounds = score_interval(SHARE, values, errors, 1.96 * np.sqrt(shares.design_effects))
        for at, quantity in shares.labels.items():
            cells.append((*about, quantity.component, values[0, at], errors[0, at], *bounds[0, at]))
    names = ["shape", "gain", "extra_parameters", "plausible", "component", "mle", "standard_error"]
    return pd.DataFrame(cells, columns=[*names, "lower", "upper"])


def group_index(groups: Sequence[Any], name: Any) -> int:
    """A group's position, from its name or from that as text."""
    _require_groups(groups)
    known = [str(each) for each in groups]
    if name in groups:
        return groups.index(name)
    if str(name) not in known:
        raise InputError(f"There is no group {name!r}; choose from {', '.join(known)}.")
    return known.index(str(name))


def _require_groups(groups: Sequence[Any]) -> None:
    if not groups:
        raise UnavailableError("This result has no groups; pass groups= to check.")


def _require(inference: Inference, role: str) -> None:
    if role not in {each.role for each in inference.measured.quantities}:
        raise UnavailableError(f"This mixture has no {role}; ask check for one.")
