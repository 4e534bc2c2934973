"""What the four covariance types change: the M-step's constraint, and the free directions."""

import numpy as np

from mixcheck.core.arrays import AnyArray, Array
from mixcheck.core.spec import Spec

# Below this share of a column's variance, what the other columns leave is rounding error.
_SINGULAR = 1e-13


def constrain(spec: Spec, covariances: Array, counts: Array) -> Array:
    """The best covariances of the type, given the best free ones (..., K, d, d).

    Tied takes their mean weighted by `counts`, diag keeps the diagonal, and spherical
    averages the diagonal.
    """
    identity = np.eye(spec.n_columns)
    if spec.covariance.shared:
        shares = (counts / counts.sum(axis=-1, keepdims=True))[..., None, None]
        pooled = (shares * covariances).sum(axis=-3, keepdims=True)
        return np.broadcast_to(pooled, covariances.shape)
    if spec.covariance.isotropic:
        variances = np.trace(covariances, axis1=-2, axis2=-1) / spec.n_columns
        return variances[..., None, None] * identity
    return covariances if spec.correlated else covariances * identity


def cholesky(covariances: Array) -> Array:
    """Lower Cholesky factors, NaN where the rows behind a covariance lie on a plane."""
    variances = np.diagonal(covariances, axis1=-2, axis2=-1)
    if covariances.shape[-1] == 1:
        return np.sqrt(np.where(covariances > 0, covariances, np.nan))
    identity = np.eye(covariances.shape[-1])
    sds = np.sqrt(np.where(variances > 0, variances, np.nan))[..., None]
    correlations = covariances / sds / sds.swapaxes(-1, -2)
    usable = np.isfinite(correlations).all(axis=(-2, -1), keepdims=True)
    correlations = np.where(usable, correlations, identity)
    try:
        factors = np.linalg.cholesky(correlations)
    except np.linalg.LinAlgError:  # NumPy fails the whole batch for one singular matrix
        usable &= np.linalg.eigvalsh(correlations)[..., :1, None] > _SINGULAR
        factors = np.linalg.cholesky(np.where(usable, correlations, identity))
    usable &= (
        np.diagonal(factors, axis1=-2, axis2=-1).min(axis=-1)[..., None, None] ** 2 > _SINGULAR
    )
    return np.where(usable, sds * factors, np.nan)


def scale_scores(spec: Spec, z: AnyArray, offset: AnyArray) -> AnyArray:
    """The entries of z zᵀ + offset - I that the type leaves free, for z of shape (K, d, B)."""
    xp = z.__array_namespace__()
    squares = z * z + (xp.diagonal(offset, axis1=-2, axis2=-1) - 1)[..., None]
    if spec.covariance.isotropic:
        return squares.sum(axis=-2, keepdims=True)
    if not spec.correlated:
        return squares
    products = [
        z[:, row, None] * z[:, :row] + offset[:, row, :row, None]
        for row in range(1, spec.n_columns)
    ]
    return xp.concatenate([squares, *products], axis=-2)


def stretch(spec: Spec, scales: Array, step: Array) -> Array:
    """Move Cholesky factors along the directions of `scale_scores`, keeping them valid."""
    factor = np.exp(step[..., : spec.n_sds, None]) * np.eye(spec.n_columns)
    if spec.correlated:
        factor[..., *np.tril_indices(spec.n_columns, -1)] = step[..., spec.n_sds :]
    return scales @ factor
