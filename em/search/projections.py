"""Projection pursuit: the direction along which rows part most clearly into two groups.

It works on whitened rows, so it does not care how the columns are rotated or scaled.
"""

import numpy as np

from mixcheck.core.arrays import Array

_STEPS = 12
_CANDIDATES = 6


def whitened(values: Array, counts: Array) -> Array:
    """Rows (m, d) with mean zero and unit covariance."""
    shares = counts / counts.sum()
    deviations = values - shares @ values
    variances, axes = np.linalg.eigh((deviations.T * shares) @ deviations)
    return deviations @ (axes / np.sqrt(np.maximum(variances, 1e-14 * variances[-1] + 1e-300)))


def best_split(values: Array, counts: Array, rng: np.random.Generator) -> tuple[Array, float]:
    """Which rows lie on one side, and the share of the projection's variance between the sides.

    Equal groups show as low kurtosis and unequal ones as skewness, so candidates pursue each.
    """
    z, shares = whitened(values, counts), counts / counts.sum()
    axes = np.linalg.eigh((z.T * (shares * np.square(z).sum(axis=1))) @ z)[1]
    flat = np.hstack([axes[:, :_CANDIDATES], rng.normal(size=(z.shape[1], _CANDIDATES))])
    directions = np.hstack([flat, rng.normal(size=(z.shape[1], _CANDIDATES // 2))])
    by_kurtosis, weighted = np.arange(directions.shape[1]) < flat.shape[1], z.T * shares
    for _ in range(_STEPS):
        directions /= np.linalg.norm(directions, axis=0) + 1e-300
        along = z @ directions
        pull = weighted @ (along * along * np.where(by_kurtosis, -along, 1))
        directions = pull + np.where(by_kurtosis, 4.5, 0.1) * directions
    along = z @ (directions / (np.linalg.norm(directions, axis=0) + 1e-300))
    order = np.argsort(along, axis=0)
    below = np.cumsum(shares[order], axis=0)[:-1]
    sums = np.cumsum(np.take_along_axis(along * shares[:, None], order, axis=0), axis=0)[:-1]
    between = sums**2 / np.maximum(below * (1 - below), 1e-12)
    cut, best = np.unravel_index(between.argmax(), between.shape)
    return along[:, best] > along[order[cut, best], best], float(between[cut, best])
