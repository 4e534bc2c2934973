"""A fitted mixture as a distribution: densities, memberships, tails, quantiles and draws.

Everything here runs on the host, in working units, for one mixture or a batch.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.optimize import elementwise

from mixcheck.core.arrays import Array
from mixcheck.core.mixture import Mixture
from mixcheck.core.rows import Table
from mixcheck.em.family import Components
from mixcheck.em.step import e_step, parameters_of

_BLOCK_VALUES = 2**18


def _blocks(components: Components, mixture: Mixture, y: Array) -> Iterator[tuple[Array, Array]]:
    with np.errstate(divide="ignore"):  # a draw's weight may have underflowed to zero
        parameters = parameters_of(components, mixture)
    size = max(_BLOCK_VALUES // mixture.locations.size, 1)
    for start in range(0, max(len(y), 1), size):
        yield e_step(components, parameters, np.ascontiguousarray(y[start : start + size].T))


def log_density(components: Components, mixture: Mixture, y: Array) -> Array:
    """The log density of rows (n, d), as (..., n)."""
    return np.concatenate([block[0] for block in _blocks(components, mixture, y)], axis=-1)


def memberships(components: Components, mixture: Mixture, y: Array) -> Array:
    """The probability that each row (n, d) came from each component, as (..., K, n)."""
    return np.concatenate([block[1] for block in _blocks(components, mixture, y)], axis=-1)


def fair_sample(
    components: Components, mixture: Mixture, table: Table, size: int, rng: np.random.Generator
) -> Table:
    """About `size` weighted rows, among which even the smallest component has an equal share."""
    if len(table) <= size:
        return table
    mass = memberships(components, mixture, table.values) * table.counts
    odds = (mass / np.maximum(mass.sum(axis=1, keepdims=True), 1e-300)).mean(axis=0)
    chance = np.minimum(size * odds, 1)
    # Systematic sampling: a row is drawn when the running total passes a whole number.
    drawn = np.diff(np.floor(np.cumsum(chance) + rng.random()), prepend=0) > 0
    counts = table.counts[drawn] / chance[drawn]
    return Table(table.values[drawn], counts * (table.n / counts.sum()))


def _mix(function: Callable[..., Array], mixture: Mixture, y: Array, column: int) -> Array:
    locations, sds = mixture.locations[..., column, None], mixture.sds[..., column, None]
    return (mixture.weights[..., None] * function(locations, sds, y[..., None, :])).sum(axis=-2)


def cdf(components: Components, mixture: Mixture, y: Array, column: int = 0) -> Array:
    """One column's distribution function at values (..., n)."""
    return _mix(components.cdf, mixture, y, column)


def sf(components: Components, mixture: Mixture, y: Array, column: int = 0) -> Array:
    """One column's upper tail probability at values (..., n)."""
    return _mix(components.sf, mixture, y, column)


def ppf(components: Components, mixture: Mixture, probability: Array, column: int = 0) -> Array:
    """One column's quantiles at probabilities (n,) strictly inside (0, 1), as (..., n)."""
    batch = mixture.flatten()
    locations, sds = batch.locations[..., column, None], batch.sds[..., column, None]
    # The mixture's quantile lies between those of its components.
    own = components.ppf(locations, sds, probability)
    low, high = (own - sds).min(axis=1), (own + sds).max(axis=1)

    def excess(y: Array, index: Array, target: Array) -> Array:
        chosen, at = batch.take(index.astype(int)), y[..., None]
        below, above = (tail(components, chosen, at, column)[..., 0] for tail in (cdf, sf))
        return np.where(target < 0.5, below - target, 1 - target - above)

    index = np.arange(len(low))[:, None]
    roots = elementwise.find_root(
        excess, (low, high), args=(index, probability), tolerances={"xatol": 1e-14}
    )
    # A quantile too small for a float64 has no sign change, and stays at the lower end.
    quantiles = np.where(roots.success, roots.x, low)
    return quantiles.reshape(*mixture.weights.shape[:-1], len(probability))


def simulate(
    components: Components, mixture: Mixture, shape: tuple[int, ...], rng: np.random.Generator
) -> tuple[Array, Array]:
    """Rows (*shape, d) drawn from one mixture, and the component of each."""
    labels = rng.choice(len(mixture.weights), size=shape, p=mixture.weights)
    rows = np.empty((*shape, mixture.locations.shape[1]))
    for label, (location, scale) in enumerate(zip(mixture.locations, mixture.scales, strict=True)):
        size = int(np.count_nonzero(labels == label))
        rows[labels == label] = components.draw(
            np.broadcast_to(location, (size, *location.shape)),
            np.broadcast_to(scale, (size, *scale.shape)),
            rng,
        )
    return rows, labels
