"""Our posterior with the groups that ArviZ's loo, compare and plot_ppc need."""

from __future__ import annotations

import warnings

import numpy as np

from mixcheck.compare.intervals.inference import Inference
from mixcheck.compare.posterior.convergence import untied
from mixcheck.core.arrays import Array, blocks, systematic_hits
from mixcheck.core.data.observations import Observations
from mixcheck.core.data.recording import Recorder
from mixcheck.core.errors import UnavailableError
from mixcheck.core.lazy import xr
from mixcheck.core.options import whole_number
from mixcheck.core.parameters import mixture_from
from mixcheck.em.distribution import Distribution

MAX_ROWS = 20_000
_MOST_VALUES = 3 * 10**7  # in the log-likelihood and the predictions together: 240 MB
_FEWEST_DRAWS, _MOST_DRAWS = 400, 4000
_AXES = ("chain", "draw", "row")


def to_arviz(inference: Inference, max_rows: int = MAX_ROWS) -> xr.DataTree:
    if inference.posterior is None:
        raise UnavailableError("This result has no posterior; its findings say why.")
    chosen = _chosen_rows(inference, whole_number("max_rows", max_rows))
    source, model = inference.solution.source, inference.model
    assert source.given is not None
    rows = source.given.take(chosen).changed(weights=None, stated=True)
    groups = _thinned(inference.posterior, len(rows) * (1 + rows.n_columns))
    mixture = mixture_from(groups["posterior"], model.family)
    draws = Distribution.of(model, mixture.flatten())
    shape = (*mixture.weights.shape[:2], len(rows))
    rng = np.random.default_rng(inference.seed)
    coords = {axis: groups["posterior"][axis] for axis in ("chain", "draw")} | {
        "row": np.arange(len(rows))
    }

    log_likelihood = untied(_log_likelihood(draws, rows).reshape(shape))
    predicted = _predicted(draws, rows, Recorder(source.local), rng).reshape(*shape, -1)
    observed = _as_numbers(inference.rows.take(chosen))
    names = _variable_names(rows.names)
    groups["log_likelihood"] = xr.Dataset({"x": (_AXES, log_likelihood)}, coords)
    groups["posterior_predictive"] = xr.Dataset(
        {name: (_AXES, predicted[..., column]) for column, name in enumerate(names)}, coords
    )
    groups["observed_data"] = xr.Dataset(
        {name: ("row", observed[:, column]) for column, name in enumerate(names)},
        {"row": coords["row"]},
    )
    groups["constant_data"] = _about(rows, chosen).assign_coords(row=coords["row"])
    return xr.DataTree.from_dict(groups)


def _chosen_rows(inference: Inference, max_rows: int) -> Array:
    """Each row as often as it counts. The seed is fixed, so that all models get the same rows."""
    counts = inference.rows.counts
    size = min(max(round(counts.sum()), 1), max_rows)
    hits = systematic_hits(counts * (size / counts.sum()), np.random.default_rng(0))
    if (hits != counts).any() or inference.rows_kept != "all":
        text = (
            f"ArviZ gets a sample of {size:,} rows, drawn by their weights from data worth "
            f"{inference.n:,.0f}; loo's totals are those of the sample."
        )
        remedy = " Raise max_rows for more." if size == max_rows else ""
        warnings.warn(text + remedy, stacklevel=4)
    return np.repeat(np.arange(len(counts)), hits.astype(int))


def _thinned(tree: xr.DataTree, values_per_draw: int) -> dict[str, xr.Dataset]:
    wanted = int(np.clip(_MOST_VALUES // values_per_draw, _FEWEST_DRAWS, _MOST_DRAWS))
    sizes = tree["posterior"].sizes
    kept = min(wanted // sizes["chain"], sizes["draw"])
    places = np.linspace(0, sizes["draw"] - 1, kept).astype(int)
    return {
        name: tree[name].to_dataset().isel(draw=places).assign_coords(draw=np.arange(kept))
        for name in ("posterior", "sample_stats")
    }


def _log_likelihood(draws: Distribution, rows: Observations) -> Array:
    """(draws, rows); a censored row's is a log probability."""
    found = np.empty((len(draws.mixture.weights), len(rows)))
    for block in blocks(len(found), len(rows) * draws.mixture.weights.shape[-1]):
        found[block] = draws.take(block).explain(rows)[0]
    return found


def _predicted(
    draws: Distribution, rows: Observations, recorder: Recorder, rng: np.random.Generator
) -> Array:
    """(draws, rows, d), each in its row's group and window, and recorded as the data were."""
    found = np.empty((len(draws.mixture.weights), *rows.values.shape))
    for index in range(len(found)):
        x = draws.take(index).sample_like(rows, rng)
        found[index] = _as_numbers(recorder.record(rows, x, rng))
    return found


def _as_numbers(rows: Observations) -> Array:
    """(n, d): a censored row at its limit, and an interval at its middle."""
    if "upper" not in rows.roles:
        return rows.values
    ends = np.column_stack([rows.lower, rows.upper])
    return np.where(np.isinf(ends), ends[:, ::-1], ends).mean(axis=1, keepdims=True)


def _variable_names(columns: tuple[str, ...]) -> list[str]:
    """One for each column, so that each gets a plot. A tree cannot hold every name."""
    if len(columns) == 1:
        return ["x"]
    usable = len(set(columns)) == len(columns) and not any(
        "/" in name or name in (*_AXES, "") for name in columns
    )
    return list(columns) if usable else [f"x{column}" for column in range(len(columns))]


def _about(rows: Observations, chosen: Array) -> xr.Dataset:
    """Each row's position in the data, and whatever else was known of it."""
    known = {"position": chosen, **{role: rows.column(role) for role in rows.roles}}
    if "upper" in known:
        known["lower"] = rows.lower
    if "group" in known:
        names = np.array([str(name) for name in rows.group_names])
        known["group"] = names[known["group"].astype(int)]
    return xr.Dataset({name: ("row", values) for name, values in known.items()})
