"""mclust's layout, which has the component last: means (d, K) and covariances (d, d, K)."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.data.observations import Observations
from mixcheck.core.data.validation import as_numbers
from mixcheck.core.errors import InputError

# Each model's covariance type, and whether its components share the covariance besides.
_MODELS = {
    **dict.fromkeys(("V", "VVV", "X", "XXX"), ("full", False)),
    **dict.fromkeys(("E", "EEE"), ("tied", False)),
    **dict.fromkeys(("VVI", "XXI"), ("diag", False)),
    **dict.fromkeys(("VII", "XII"), ("spherical", False)),
    "EEI": ("diag", True),
    "EII": ("spherical", True),
}
_AT_THE_MEAN, _OFF_THE_MEAN = 0.05, 0.5  # in a column's sds


def in_our_layout(named: Mapping[str, Any], rows: Observations) -> Mapping[str, Any]:
    """A mapping with mclust's names or axes, in ours. Any other is returned as it is."""
    flat = {**named, **_inner(named, "parameters")}
    flat |= _inner(flat, "variance")
    if "pro" in flat:
        return _with_model(_renamed(flat, rows.n_columns), flat.get("modelName"))
    d = rows.n_columns
    if d == 1 or not {"weights", "means"} <= set(named) or named.get("family"):
        return named
    means, k = as_numbers(named["means"], "The means"), np.size(named["weights"])
    covariances = as_numbers(named.get("covariances", ()), "The covariances")
    last = covariances.shape == (d, d, k) and _is_symmetric(np.moveaxis(covariances, -1, 0))
    last = last and k > 1 and (k != d or not _is_symmetric(covariances))
    if means.shape != (d, k) or (k == d and not last):
        _refuse_transposed(means, named["weights"], rows)
        turned = {}
    else:
        shapes = {name: np.shape(named.get(name, ())) for name in ("means", "sds", "covariances")}
        turned = {name: np.transpose(named[name]) for name in shapes if shapes[name] == (d, k)}
    if last:
        turned["covariances"] = np.moveaxis(covariances, -1, 0)
    return {**named, **turned}


def _inner(named: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    return named[name] if isinstance(named.get(name), Mapping) else {}


def _renamed(flat: Mapping[str, Any], d: int) -> dict[str, Any]:
    weights = as_numbers(flat["pro"], "pro").ravel()
    k = len(weights)
    spread = "sigmasq" if d == 1 or "sigma" not in flat else "sigma"
    if "mean" not in flat or spread not in flat:
        raise InputError(
            "An estimate from mclust needs pro, mean, and sigma or (for one column) sigmasq, as "
            "fit$parameters has them. Give standard deviations as weights, means and sds."
        )
    means, given = as_numbers(flat["mean"], "mean"), as_numbers(flat[spread], spread)
    shapes = [(d, d, k), (d, d)] if spread == "sigma" else [(k,), (1,), ()]
    means_fit = means.shape == (d, k) or (min(d, k) == 1 and means.size == d * k)
    if not means_fit or given.shape not in shapes:
        raise InputError(
            f"mclust gives {k} components in {d} columns a mean of shape {(d, k)} and a {spread} "
            f"of shape {shapes[0]}, but these have {means.shape} and {given.shape}."
        )
    if spread == "sigmasq":
        given = np.eye(d)[..., None] * given
    covariances = np.broadcast_to(np.moveaxis(given.reshape(d, d, -1), -1, 0), (k, d, d))
    return {"weights": weights, "means": means.reshape(d, k).T, "covariances": covariances}


def _with_model(named: Mapping[str, Any], model_name: Any) -> Mapping[str, Any]:
    """mclust writes covariances out in full, so the type is in the model's name."""
    if model_name is None:
        return named
    if (name := str(np.ravel(model_name)[0])) not in _MODELS:
        raise InputError(
            f"mclust's model {name!r} constrains the covariances in a way that none of ours does, "
            "so its maximum cannot be judged. Fit one of E, V, EII, VII, EEI, VVI, EEE and VVV."
        )
    kind, shared = _MODELS[name]
    implied = {"covariance_type": kind, "shared": ["covariances"] if shared else []}
    return {**named, "implied": implied}


def _is_symmetric(matrices: Array) -> bool:
    return bool(np.allclose(matrices, matrices.mT, rtol=1e-4, atol=0))


def _refuse_transposed(means: Array, weights: Any, rows: Observations) -> None:
    """With as many components as columns, only the data's mean shows which axis is which."""
    weights = as_numbers(weights, "The weights").ravel()
    d = rows.n_columns
    if means.shape != (d, d) or len(weights) != d or not weights.sum() > 0:
        return
    centre = rows.counts @ rows.values / rows.counts.sum()
    sds = np.maximum(rows.values.std(axis=0), 1e-300)
    ours, theirs = (
        (np.abs(weights @ each / weights.sum() - centre) / sds).max() for each in (means, means.T)
    )
    if theirs < _AT_THE_MEAN and ours > _OFF_THE_MEAN:
        raise InputError(
            f"The layout of the means is ambiguous, with {len(weights)} components in as many "
            "columns: they match the data only if each column is a component, as in mclust. Give "
            "one row for each component, or use mclust's names pro, mean and sigma."
        )
