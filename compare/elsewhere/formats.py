"""The forms in which an estimate comes: estimators, our own records, mclust's and mappings."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.data.observations import Observations
from mixcheck.core.data.validation import as_numbers
from mixcheck.core.errors import InputError
from mixcheck.core.model import ModelOptions
from mixcheck.core.parameters import NAMES, SHARES, Parameters

Steps: TypeAlias = list[tuple[str, Any]]  # of a pipeline, with their names

_OPTIONS = ("family", *ModelOptions.__annotations__)
# mclust writes covariances out in full, so their constraints are in the model's name.
_MCLUST_MODELS: dict[str, dict[str, str]] = {
    **{name: {"covariance_type": "full"} for name in ("V", "VVV", "X", "XXX")},
    **{name: {"covariance_type": "tied"} for name in ("E", "EEE")},
    **{name: {"covariance_type": "diag"} for name in ("VVI", "XXI")},
    **{name: {"covariance_type": "spherical"} for name in ("VII", "XII")},
    "EEI": {"covariance_type": "diag", "shared": "covariances"},
    "EII": {"covariance_type": "spherical", "shared": "covariances"},
}
_AT_THE_MEAN, _OFF_THE_MEAN = 0.05, 0.5  # in a column's sds


def unwrap(given: Any) -> tuple[Any, Steps]:
    """What a search or a pipeline holds, and the steps that come before it."""
    if hasattr(given, "cv_results_"):
        if not hasattr(given, "best_estimator_"):
            raise InputError("The search kept no fit; run it with refit=True.")
        return unwrap(given.best_estimator_)
    if not hasattr(given, "steps"):
        return given, []
    steps = []
    for name, step in given.steps:
        inner, before = unwrap(step)
        steps += [*before, (name, inner)]
    return steps[-1][1], [each for each in steps[:-1] if each[1] not in (None, "passthrough")]


def occupied_components(given: Any) -> Array | None:
    """Of a variational fit, those that its prior has not switched off: they hold a row or more."""
    if not hasattr(given, "weight_concentration_"):
        return None
    return np.flatnonzero(given.mean_precision_ - given.mean_precision_prior_ >= 1)


def as_mapping(given: Any, steps: Steps, n_columns: int) -> dict[str, Any]:
    """An estimate in the form of our own dictionaries."""
    if hasattr(given, "fit"):
        if not hasattr(given, "weights_"):
            raise InputError(f"The {type(given).__name__} has no weights_; fit a mixture first.")
        columns = getattr(steps[0][1] if steps else given, "feature_names_in_", [])
        fitted = {name: getattr(given, f"{name}_", None) for name in (*SHARES, *NAMES)}
        options = {name: getattr(given, name, None) for name in _OPTIONS}
        if steps and options["fixed"]:
            raise InputError(
                "The fixed values are in the pipeline's units; check its last step on "
                "pipeline[:-1].transform(x)."
            )
        given = {**options, "columns": list(columns), "mle": fitted}
    elif isinstance(given, Parameters) or hasattr(given, "mle"):
        given = given.to_dict()
    if not isinstance(given, Mapping):
        raise InputError(
            f"An estimate is a fitted mixture or a mapping, not a {type(given).__name__}."
        )
    if mle := _inner(given, "mle"):  # the point mass is a kind outside it, and a share inside it
        outside = {name: given[name] for name in given if name not in (*SHARES, *NAMES)}
        given = {**outside, "point_mass_kind": given.get("point_mass"), **mle}
    flat = {**given, **_inner(given, "parameters")}
    if "pro" in flat:
        return _from_mclust(flat | _inner(flat, "variance"), n_columns)
    return {name: value for name, value in given.items() if value is not None}


def options_of(named: Mapping[str, Any]) -> dict[str, Any]:
    """What such a mapping says of its model, as the arguments of `check`."""
    options = {**named, "point_mass": named.get("point_mass_kind")}
    return {name: options[name] for name in _OPTIONS if options.get(name) is not None}


def _inner(named: Mapping[str, Any], name: str) -> dict[str, Any]:
    return dict(named[name]) if isinstance(named.get(name), Mapping) else {}


def _from_mclust(flat: Mapping[str, Any], d: int) -> dict[str, Any]:
    """mclust has the component last: means (d, K) and covariances (d, d, K)."""
    weights = as_numbers(flat["pro"], "pro").ravel()
    k, spread = len(weights), "sigmasq" if d == 1 or "sigma" not in flat else "sigma"
    covariances = as_numbers(flat.get(spread, ()), spread)
    shapes = [(d, d, k), (d, d)] if spread == "sigma" else [(k,), (1,), ()]
    if "mean" not in flat or covariances.shape not in shapes:
        raise InputError(
            f"An estimate from mclust needs pro, mean, and a sigma of shape {(d, d, k)} or a "
            "sigmasq, as fit$parameters has them. Give standard deviations as weights, means and "
            "sds."
        )
    if spread == "sigma":
        covariances = np.broadcast_to(np.moveaxis(np.atleast_3d(covariances), -1, 0), (k, d, d))
    named = {"weights": weights, "means": as_numbers(flat["mean"], "mean").T}
    name = None if flat.get("modelName") is None else str(np.ravel(flat["modelName"])[0])
    if name is not None and name not in _MCLUST_MODELS:
        raise InputError(
            f"mclust's model {name!r} constrains the covariances in a way that none of ours does, "
            "so its maximum cannot be judged. Fit one of E, V, EII, VII, EEI, VVI, EEE and VVV."
        )
    return {**named, "covariances": covariances, "implied": _MCLUST_MODELS.get(name or "", {})}


def components_first(arrays: dict[str, Array], rows: Observations) -> dict[str, Array]:
    """Our names may come in mclust's layout, where the shapes or the symmetry show it."""
    weights, means, d = arrays["weights"].ravel(), arrays.get("means"), rows.n_columns
    if means is None or means.shape != (d, k := len(weights)) or min(d, k) == 1:
        return arrays
    matrices = arrays.get("covariances", means)
    if k != d or (matrices.shape == (d, d, k) and not np.allclose(matrices, matrices.mT, 1e-4, 0)):
        own = [n for n, each in arrays.items() if n in NAMES and each.shape[1:][-1:] == (k,)]
        return arrays | {name: np.moveaxis(arrays[name], -1, 0) for name in own}
    # With as many components as columns, only the data's mean shows which axis is which.
    centre = rows.counts @ rows.values / rows.counts.sum()
    with np.errstate(all="ignore"):
        implied = weights @ np.stack([means, means.T]) / weights.sum()
        as_given, turned = (np.abs(implied - centre) / rows.values.std(axis=0)).max(axis=1)
    if turned < _AT_THE_MEAN and as_given > _OFF_THE_MEAN:
        raise InputError(
            f"The layout of the means is ambiguous, with {k} components in as many columns: they "
            "match the data only if each column is a component, as in mclust. Give one row for "
            "each component, or use mclust's names pro, mean and sigma."
        )
    return arrays
