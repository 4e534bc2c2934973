"""A mixture as one unconstrained vector: logit weights, locations, log scales, correlations."""

from typing import NamedTuple

import numpy as np

from mixcheck.core.arrays import AnyArray, Array, softmax
from mixcheck.core.mixture import Mixture
from mixcheck.core.spec import Spec


class Coordinates(NamedTuple):
    """The parts of a vector. C is the number of covariances: K, or 1 when they are tied."""

    logits: AnyArray  # (..., K), the last one zero
    locations: AnyArray  # (..., K, d)
    log_sds: AnyArray  # (..., C, d), or (..., C, 1) when spherical
    correlation_factors: AnyArray  # (..., C, d, d), lower Cholesky factors


def split(spec: Spec, vector: AnyArray) -> Coordinates:
    """Cut vectors (..., P) into their parts."""
    xp = vector.__array_namespace__()
    batch, k, d = vector.shape[:-1], spec.n_components, spec.n_columns
    ends = np.cumsum([k - 1, k * d, spec.n_covariances * spec.n_sds])
    logits, locations, log_sds, slopes = xp.split(vector, ends.tolist(), axis=-1)
    factors = xp.broadcast_to(np.eye(d), (*batch, spec.n_covariances, d, d))
    if spec.correlated:
        # Any unit lower-triangular matrix gives a correlation once its rows have length one.
        slot = np.zeros((d, d), dtype=int)
        slot[np.tril_indices(d, -1)] = np.arange(spec.n_correlations)
        slopes = slopes.reshape(*batch, spec.n_covariances, spec.n_correlations)
        factors = factors + slopes[..., slot] * np.tri(d, k=-1)
        factors = factors / xp.sqrt(xp.square(factors).sum(axis=-1, keepdims=True))
    return Coordinates(
        xp.concatenate([logits, xp.zeros((*batch, 1))], axis=-1),
        locations.reshape(*batch, k, d),
        log_sds.reshape(*batch, spec.n_covariances, spec.n_sds),
        factors,
    )


def unpack(spec: Spec, vector: AnyArray) -> Mixture:
    """The mixtures that vectors (..., P) stand for."""
    xp = vector.__array_namespace__()
    parts = split(spec, vector)
    scales = xp.exp(parts.log_sds)[..., None] * parts.correlation_factors
    if spec.covariance.shared:
        scales = xp.repeat(scales, spec.n_components, axis=-3)
    return Mixture(softmax(parts.logits), parts.locations, scales)


def pack(spec: Spec, mixture: Mixture) -> Array:
    """The inverse of `unpack`."""
    batch = mixture.weights.shape[:-1]
    parts = [
        np.log(mixture.weights[..., :-1] / mixture.weights[..., -1:]),
        mixture.locations,
        np.log(mixture.sds[..., : spec.n_covariances, : spec.n_sds]),
    ]
    if spec.correlated:
        scales = mixture.scales[..., : spec.n_covariances, :, :]
        rows, columns = np.tril_indices(spec.n_columns, -1)
        parts.append(scales[..., rows, columns] / scales[..., rows, rows])
    sizes = [int(np.prod(part.shape[len(batch) :])) for part in parts]
    return np.concatenate(
        [part.reshape(*batch, size) for part, size in zip(parts, sizes, strict=True)], axis=-1
    )
