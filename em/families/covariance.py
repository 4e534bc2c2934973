"""What the four covariance types change in the M-step."""

import numpy as np

from mixcheck.core.arrays import Array, diagonal
from mixcheck.core.model import CovarianceType

# Below this share of a column's variance, what the other columns leave is rounding error.
_SINGULAR = 1e-13


def constrain(kind: CovarianceType, covariances: Array, counts: Array) -> Array:
    """The best covariances of the type, given the best free ones (..., K, d, d).

    Tied takes their mean weighted by `counts`, diag keeps the diagonal, and spherical
    averages the diagonal.
    """
    identity = np.eye(covariances.shape[-1])
    if kind.shared:
        shares = (counts / counts.sum(axis=-1, keepdims=True))[..., None, None]
        pooled = (shares * covariances).sum(axis=-3, keepdims=True)
        return np.broadcast_to(pooled, covariances.shape)
    if kind.isotropic:
        return diagonal(covariances).mean(axis=-1)[..., None, None] * identity
    return covariances if kind.correlated else covariances * identity


def cholesky(covariances: Array) -> Array:
    """Lower Cholesky factors, NaN where the rows behind a covariance lie on a plane."""
    if covariances.shape[-1] == 1:
        return np.sqrt(np.where(covariances > 0, covariances, np.nan))
    identity, variances = np.eye(covariances.shape[-1]), diagonal(covariances)
    sds = np.sqrt(np.where(variances > 0, variances, np.nan))[..., None]
    correlations = covariances / sds / sds.swapaxes(-1, -2)
    usable = np.isfinite(correlations).all(axis=(-2, -1), keepdims=True)
    correlations = np.where(usable, correlations, identity)
    try:
        factors = np.linalg.cholesky(correlations)
    except np.linalg.LinAlgError:  # NumPy fails the whole batch for one singular matrix
        usable &= np.linalg.eigvalsh(correlations)[..., :1, None] > _SINGULAR
        factors = np.linalg.cholesky(np.where(usable, correlations, identity))
    usable &= diagonal(factors).min(axis=-1, initial=1)[..., None, None] ** 2 > _SINGULAR
    return np.where(usable, sds * factors, np.nan)


def invert(factors: Array) -> Array:
    """The inverses of lower triangular factors (..., d, d), by forward substitution."""
    inverse = np.eye(factors.shape[-1]) / diagonal(factors)[..., None]
    for row in range(1, factors.shape[-1]):
        solved = factors[..., row, None, :row] @ inverse[..., :row, :row]
        inverse[..., row, :row] = -solved[..., 0, :] * inverse[..., row, row, None]
    return inverse
