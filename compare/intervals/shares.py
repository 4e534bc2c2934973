"""Tables of shares with robust intervals: clusters, groups, and differences between groups."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from mixcheck.compare.diagnostics.assumptions import name_shape
from mixcheck.compare.intervals.robust import robust_intervals, share_draws
from mixcheck.compare.result import Result
from mixcheck.core.arrays import Array
from mixcheck.core.errors import InputError, UnavailableError
from mixcheck.core.options import probability

_STAND_IN_DRAWS = 20_000


def _columns(result: Result, clusters: bool) -> slice:
    k = result.n_components
    return slice(k, k + len(result.shares.clusters)) if clusters else slice(k)


def _with_bounds(result: Result, rows: Any, columns: Any, level: float) -> dict[str, Array]:
    bounds = robust_intervals(result, probability("The level", level)).bounds[rows, columns]
    lower, upper = bounds.reshape(-1, 2).T
    return {"mle": result.shares.estimates[rows, columns].ravel(), "lower": lower, "upper": upper}


def cluster_table(result: Result, level: float = 0.95) -> pd.DataFrame:
    members = [list(each) for each in result.shares.clusters]
    found = {"components": members, **_with_bounds(result, 0, _columns(result, True), level)}
    return pd.DataFrame(found).rename_axis("cluster")


def point_mass_table(result: Result, level: float = 0.95) -> pd.DataFrame:
    """A row for all the data, and then one for each group."""
    _require_point_mass(result)
    found = _with_bounds(result, slice(None), -1, level)
    return pd.DataFrame({"group": [None, *result.groups], **found})


def shape_table(result: Result) -> pd.DataFrame:
    """Each weight under the fitted shape and under each rival, with the nats that each gains."""
    shares, model, k = result.shares, result.request.model, result.n_components
    rows = [(model.family.title, 0.0, 0, True, shares.estimates, shares.errors)]
    rows += [
        (name_shape(r, model), r.gain, r.extra_parameters, r.plausible, r.shares, r.errors)
        for r in shares.rivals
    ]
    cells = [(*about, j, own[0, j], errors[0, j]) for *about, own, errors in rows for j in range(k)]
    names = ["shape", "gain", "extra_parameters", "plausible", "component", "mle", "standard_error"]
    return pd.DataFrame(cells, columns=names)


def group_table(result: Result, clusters: bool = False, level: float = 0.95) -> pd.DataFrame:
    _require_groups(result)
    columns = _columns(result, clusters)
    count = columns.stop - (columns.start or 0)
    labels = {
        "group": [name for name in result.groups for _ in range(count)],
        "cluster" if clusters else "component": np.tile(np.arange(count), len(result.groups)),
    }
    return pd.DataFrame(labels | _with_bounds(result, slice(1, None), columns, level))


def weight_difference(
    result: Result, group: Any, other: Any, clusters: bool, level: float
) -> pd.DataFrame:
    found = _difference(result, group, other, _columns(result, clusters), level)
    return found.rename_axis("cluster" if clusters else "component")


def point_mass_difference(result: Result, group: Any, other: Any, level: float) -> pd.DataFrame:
    _require_point_mass(result)
    return _difference(result, group, other, slice(-1, None), level)


def _difference(
    result: Result, group: Any, other: Any, columns: slice, level: float
) -> pd.DataFrame:
    """Its posterior, stretched for dependence and moved by each plausible shape."""
    _require_groups(result)
    shares, level = result.shares, probability("The level", level)
    pair = [1 + group_index(result, name) for name in (group, other)]
    if pair[0] == pair[1]:
        raise InputError(f"Name two different groups, not {group!r} twice.")

    def difference(values: Array) -> Array:
        return (values[..., pair[0], :] - values[..., pair[1], :])[..., columns]

    mle, draws = difference(shares.estimates), share_draws(result)
    draws = difference(_stand_in_draws(result) if draws is None else draws)
    variances, tail = np.minimum(shares.errors[pair, columns], 1) ** 2 + 1e-300, (1 - level) / 2
    effect = np.average(shares.design_effects[pair, columns], axis=0, weights=variances)
    dfs = shares.dfs[pair, columns].min(axis=0)
    stretch = np.sqrt(effect) * special.stdtrit(dfs, tail) / special.ndtri(tail)
    middle = np.median(draws, axis=0)
    draws = middle + stretch * (draws - middle)
    plausible = [each for each in shares.rivals if each.plausible]
    shifts = np.array([0 * mle, *(difference(each.shares) - mle for each in plausible)])
    lower = np.quantile(draws, tail, axis=0) + shifts.min(axis=0)
    upper = np.quantile(draws, 1 - tail, axis=0) + shifts.max(axis=0)
    # Of all plausible shapes, the one that leaves the sign most in doubt.
    chances = (draws + shifts[:, None] > 0).mean(axis=1)
    found = {
        "mle": mle,
        "lower": np.clip(lower, -1, mle),
        "upper": np.clip(upper, mle, 1),
        "probability": np.clip(0.5, chances.min(axis=0), chances.max(axis=0)),
    }
    return pd.DataFrame(found)


def _stand_in_draws(result: Result) -> Array:
    """Without a posterior: that of counting as many rows as give each standard error."""
    shares = np.clip(result.shares.estimates, 1e-12, 1 - 1e-12)
    rows = np.minimum(shares * (1 - shares) / (result.shares.errors**2 + 1e-300), 1e12)
    rng = np.random.default_rng(result.request.seed)
    return rng.beta(1 + rows * shares, 1 + rows * (1 - shares), (_STAND_IN_DRAWS, *shares.shape))


def _require_point_mass(result: Result) -> None:
    if result.request.model.point_mass is None:
        raise UnavailableError("This mixture has no point mass; ask for one with point_mass=.")


def _require_groups(result: Result) -> None:
    if not result.groups:
        raise UnavailableError("This result has no groups; pass groups= to check.")


def group_index(result: Result, name: Any) -> int:
    """A group's position, from its name or from that as text."""
    _require_groups(result)
    known = [str(each) for each in result.groups]
    if name in result.groups:
        return result.groups.index(name)
    if str(name) not in known:
        raise InputError(f"There is no group {name!r}; choose from {', '.join(known)}.")
    return known.index(str(name))
