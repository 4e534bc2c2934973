"""What a scikit-learn pipeline does to the rows before its mixture sees them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mixcheck.core.arrays import Array, evenly
from mixcheck.core.data.observations import Observations
from mixcheck.core.data.stand_ins import SAMPLE_ROWS
from mixcheck.core.errors import InputError
from mixcheck.core.families import Family
from mixcheck.core.lazy import pd
from mixcheck.core.mixture import Mixture

_BENT = 1e-6  # of an output's sd; float64 leaves far less of an affine step unexplained


class Affine(NamedTuple):
    """z = x @ matrix + offset."""

    matrix: Array
    offset: Array

    def apply(self, x: Array) -> Array:
        return x @ self.matrix + self.offset

    def undo(self, mixture: Mixture, family: Family) -> Mixture:
        """A mixture of z as a mixture of x."""
        if family.positive:
            return mixture._replace(locations=mixture.locations - np.log(self.matrix[0]))
        inverse = np.linalg.inv(self.matrix)
        factors = inverse.T @ mixture.scales
        return mixture._replace(
            locations=(mixture.locations - self.offset) @ inverse,
            scales=np.linalg.cholesky(factors @ factors.mT),
        )


def affine_of(steps: Sequence[tuple[str, Any]], rows: Observations, family: Family) -> Affine:
    """Each step is judged by what it does to the rows, so any scaler will do."""
    z = x = _some_rows(rows)
    for name, step in steps:
        z = _transformed(name, step, z)
        found = _fitted_map(x, z, f"The pipeline's step {name!r} ({type(step).__name__})")
    if family.positive and np.abs(found.offset[0]) > _BENT * z.std():
        raise InputError(
            f"The pipeline shifts the values, and a shifted {family.title} mixture is none of "
            "ours. Check its last step on pipeline[:-1].transform(x)."
        )
    return found


def _some_rows(rows: Observations) -> Array:
    """Complete rows, with each column's extremes, where clipping would show."""
    x = rows.values[np.isfinite(rows.values).all(axis=1)]
    if len(x) <= rows.n_columns + 1:
        raise InputError("Too few rows are complete to show what the pipeline does to them.")
    extremes = np.append(x.argmin(axis=0), x.argmax(axis=0))
    return np.vstack([x[evenly(len(x), SAMPLE_ROWS)], x[extremes]])


def _transformed(name: str, step: Any, x: Array) -> Array:
    seen = getattr(step, "feature_names_in_", None)
    try:
        given = x.copy() if seen is None else pd.DataFrame(x, columns=seen)
        return np.asarray(step.transform(given), dtype=float).reshape(len(x), -1)
    except (ValueError, TypeError) as error:
        raise InputError(f"The pipeline's step {name!r} cannot take these data: {error}") from error


def _fitted_map(x: Array, z: Array, step: str) -> Affine:
    remedy = "Check its last step on the transformed rows, pipeline[:-1].transform(x)."
    if z.shape != x.shape:
        raise InputError(
            f"{step} turns {x.shape[1]} columns into {z.shape[1]}, so the mixture is not one of "
            f"your columns. {remedy}"
        )
    sds = np.where(x.std(axis=0) > 0, x.std(axis=0), 1)
    standard = (x - x.mean(axis=0)) / sds
    centred = np.nan_to_num(z - z.mean(axis=0))
    slopes = np.linalg.lstsq(standard, centred)[0]
    allowed = _BENT * z.std(axis=0)
    bent = not (np.abs(standard @ slopes - centred) <= allowed).all()
    if bent or np.linalg.matrix_rank(slopes / np.maximum(allowed, 1e-300)) < len(slopes):
        raise InputError(
            f"{step} is not an affine map that can be undone, so in your units the components "
            f"have another shape. {remedy}"
        )
    matrix = np.where(np.abs(slopes) > 1e-3 * allowed, slopes, 0) / sds[:, None]
    return Affine(matrix, z.mean(axis=0) - x.mean(axis=0) @ matrix)
