"""Varied places for EM to start. Different kinds reach different maxima."""

from collections.abc import Callable

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.mixture import Mixture, concatenate
from mixcheck.core.rows import Table
from mixcheck.em.covariance import cholesky, constrain
from mixcheck.em.family import Components

Rng = np.random.Generator


def make_starts(components: Components, table: Table, n_starts: int, rng: Rng) -> Mixture:
    """A batch of starts that takes the kinds in turn. The first is plain k-means."""
    kinds = _KINDS if components.spec.n_components > 1 else _KINDS[:1]
    turns = np.arange(n_starts if components.spec.n_components > 1 else 1) % len(kinds)
    sizes = np.bincount(turns)
    return concatenate(
        [kind(components, table, int(size), rng) for kind, size in zip(kinds, sizes, strict=False)]
    )


def _k_means(components: Components, table: Table, size: int, rng: Rng) -> Mixture:
    """Greedy k-means++ centres, moved by Lloyd's steps."""
    centers = _spread_centers(table, size, components.spec.n_components, rng, trials=4)
    for _ in range(4):
        members = _members(_nearest(table, centers), table, components.spec.n_components)
        counts = members.sum(axis=-1, keepdims=True)
        centers = np.where(counts > 0, members @ table.values / np.maximum(counts, 1e-300), centers)
    return _from_labels(components, table, _nearest(table, centers))


def _k_means_seeds(components: Components, table: Table, size: int, rng: Rng) -> Mixture:
    """k-means++ centres as drawn, which often include a small outlying group."""
    centers = _spread_centers(table, size, components.spec.n_components, rng, trials=1)
    return _from_labels(components, table, _nearest(table, centers))


def _quantiles(components: Components, table: Table, size: int, rng: Rng) -> Mixture:
    """Slices along a random direction: the first of equal sizes, the others of random ones."""
    k = components.spec.n_components
    order = np.argsort(rng.normal(size=(size, table.values.shape[1])) @ table.values.T, axis=1)
    shares = table.counts[order] / table.n
    ranks = np.empty_like(shares)
    np.put_along_axis(ranks, order, np.cumsum(shares, axis=1) - shares / 2, axis=1)
    sizes = rng.dirichlet(np.full(k, 1.5), size)
    sizes[0] = 1 / k
    cuts = np.cumsum(sizes, axis=1)[:, :-1, None]
    return _from_labels(components, table, (ranks[:, None] > cuts).sum(axis=1))


def _random(components: Components, table: Table, size: int, rng: Rng) -> Mixture:
    """Random rows as centres, with random widths, so that components can start nested."""
    spec = components.spec
    shape = (size, spec.n_components)
    centers = table.values[rng.choice(len(table), shape, p=table.counts / table.n)]
    widths = np.exp(rng.uniform(np.log(0.25 / spec.n_components), 0, shape))
    if spec.n_columns > 1:
        widths = widths ** (1 / spec.n_columns)  # a narrow ball holds few rows in many dimensions
    covariances = widths[..., None, None] ** 2 * _covariance(table)
    return from_moments(
        components, rng.dirichlet(np.full(shape[1], 5.0), size), centers, covariances
    )


_KINDS: list[Callable[[Components, Table, int, Rng], Mixture]] = [
    _k_means,
    _quantiles,
    _random,
    _k_means_seeds,
    _random,
]


def from_moments(
    components: Components, counts: Array, means: Array, covariances: Array
) -> Mixture:
    """Mixtures whose components have about these sizes, means and covariances of y."""
    factors = cholesky(constrain(components.spec, covariances, counts))
    weights = counts / counts.sum(axis=-1, keepdims=True)
    return Mixture(weights, *components.match_moments(means, factors))


def _from_labels(components: Components, table: Table, labels: Array) -> Mixture:
    y, d = table.values, table.values.shape[1]
    members = _members(labels, table, components.spec.n_components)
    # Each group borrows a little from all rows, so that none starts empty or flat.
    borrowed = table.n / len(table) / 2
    counts = members.sum(axis=-1)
    means = (members + 1e-9 * borrowed / len(table)) @ y / (counts + 1e-9 * borrowed)[..., None]
    squares = (members @ (y[:, :, None] * y[:, None]).reshape(len(y), -1)).reshape(*means.shape, d)
    scatter = squares - counts[..., None, None] * means[..., None] * means[..., None, :]
    pooled = scatter.sum(axis=1, keepdims=True) / table.n + 1e-10 * _covariance(table)
    covariances = (scatter + d * borrowed * pooled) / (counts + d * borrowed)[..., None, None]
    return from_moments(components, counts + borrowed, means, covariances)


def _covariance(table: Table) -> Array:
    deviations = table.values - table.counts @ table.values / table.n
    covariance = (deviations.T * table.counts) @ deviations / table.n
    return covariance + 1e-9 * np.trace(covariance) * np.eye(len(covariance))


def _members(labels: Array, table: Table, k: int) -> Array:
    return (labels[:, None] == np.arange(k)[:, None]) * table.counts


def _squared_distances(table: Table, centers: Array) -> Array:
    distances = (-2 * centers) @ table.values.T
    distances += np.square(table.values).sum(axis=1)
    distances += np.square(centers).sum(axis=-1, keepdims=True)
    return np.maximum(distances, 0, out=distances)


def _nearest(table: Table, centers: Array) -> Array:
    return _squared_distances(table, centers).argmin(axis=1)


def _spread_centers(table: Table, size: int, k: int, rng: Rng, trials: int) -> Array:
    """k-means++: each centre is the best of `trials` rows drawn by squared distance."""
    centers = np.empty((size, k, table.values.shape[1]))
    closest, every = np.ones((size, len(table))), np.arange(size)
    for index in range(k):
        odds = np.cumsum(closest * table.counts, axis=1)
        marks = rng.random((size, trials if index else 1, 1)) * odds[:, None, -1:]
        candidates = table.values[(odds[:, None] < marks).sum(axis=-1)]
        distances = _squared_distances(table, candidates)
        if index:
            distances = np.minimum(distances, closest[:, None])
        best = (distances @ table.counts).argmin(axis=1)
        centers[:, index], closest = candidates[every, best], distances[every, best]
    return centers
