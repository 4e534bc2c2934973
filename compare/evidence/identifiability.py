"""How well the data tell the components apart."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from mixcheck.compare.findings import indices, listed, name_components
from mixcheck.compare.fits import Precision
from mixcheck.compare.quantities import quantities
from mixcheck.core.arrays import Array
from mixcheck.core.mixture import Mixture
from mixcheck.core.rows import Table
from mixcheck.em import density
from mixcheck.models.prior import LOGISTIC_SD, ScaledPrior

_WORTH_NAMING = 0.75  # a direction that keeps more of its information is not weak


class WeakestDirection(NamedTuple):
    """The combination of parameters about which unknown labels hide the most."""

    text: str
    components: tuple[int, ...]
    information_kept: float
    rows: tuple[int, ...]  # the two rows of the comparison table that it moves most


def weakest_direction(precision: Precision, names: Sequence[str]) -> WeakestDirection:
    spec, weights = precision.components.spec, precision.mixture.weights
    kept, listing = max(float(precision.curvature.retained[0]), 0), quantities(spec)
    movement = precision.changes[0] / precision.known_label_errors
    rows = [int(row) for row in np.argsort(-np.abs(movement))[:2]]
    if kept > _WORTH_NAMING:
        text = f"No direction is weak: each keeps {kept:.0%} or more of its information."
        return WeakestDirection(text, (), kept, tuple(rows))

    k, keeps = (
        spec.n_components,
        f"keeps {kept:.2g} of the information that known labels would give",
    )
    shifts = precision.changes[:, :k] * weights * (1 - weights)
    pair = indices([shifts[0].argmax(), shifts[0].argmin()])
    if len(pair) == 2 and np.abs(movement[:k]).max() > 0.4 * np.abs(movement).max():
        text = f"{name_components(pair).capitalize()} trade weight"
        if k > 2:
            error = np.linalg.norm(shifts[:, pair].sum(axis=1))
            text += f"; their sum is {weights[list(pair)].sum():.3f} ± {error:.3f}"
        # With two components the weights mirror each other, so show what moves along with them.
        shown = pair if k > 2 else (0, k + int(np.abs(movement[k:]).argmax()))
        return WeakestDirection(f"{text}. That direction {keeps}.", pair, kept, shown)
    moving = listed(listing[row].describe(names) for row in rows)
    text = f"The weakest direction moves {moving} together, and {keeps}."
    return WeakestDirection(
        text, indices(listing[row].component for row in rows), kept, tuple(rows)
    )


def component_table(
    precision: Precision,
    table: Table,
    prior: ScaledPrior | None,
    draws: Mixture | None,
    sure: Array | None,
) -> pd.DataFrame:
    """One row for each component; `draws` is a flat batch from the posterior."""
    spec, mixture = precision.components.spec, precision.mixture
    k = spec.n_components
    membership = density.memberships(precision.components, mixture, table.values)
    shared = (membership * table.counts) @ membership.T
    overlap = shared / shared.sum(axis=1, keepdims=True) * (1 - np.eye(k))
    owners = np.array([-1 if q.component is None else q.component for q in quantities(spec)])
    return pd.DataFrame(
        {
            "component": np.arange(k),
            "effective_rows": table.n * mixture.weights,
            "neighbour": overlap.argmax(axis=1),
            "overlap": overlap.sum(axis=1),
            "information_lost": [precision.information_lost[owners == j].max() for j in range(k)],
            "posterior_to_prior_sd": _narrowing(draws, prior) if draws and prior else np.nan,
            "label_certainty": np.nan if sure is None else sure,
        }
    )


def _narrowing(draws: Mixture, prior: ScaledPrior) -> Array:
    """Each component's largest ratio of posterior to prior sd: weight, location or scale."""
    k = draws.weights.shape[1]
    weight_sd = np.sqrt(max(k - 1, 1) / (k * prior.weight_concentration + 1)) / k
    return np.maximum.reduce(
        [
            draws.weights.std(axis=0) / weight_sd,
            (draws.locations.std(axis=0) / prior.location_sd).max(axis=1),
            np.log(draws.sds).std(axis=0).max(axis=1) / (prior.log_scale_width * LOGISTIC_SD),
        ]
    )
