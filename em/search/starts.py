"""Varied places for EM to start. Different kinds reach different maxima."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.data.strata import Stratum
from mixcheck.core.layout import Layout
from mixcheck.core.mixture import Mixture, concatenate
from mixcheck.em.families import components_of
from mixcheck.em.families.covariance import cholesky, constrain
from mixcheck.em.search.projections import best_split, whitened

Rng: TypeAlias = np.random.Generator
_MOST_PURSUITS = 3


def make_starts(layout: Layout, points: Stratum, n_starts: int, rng: Rng) -> Mixture:
    """A batch of starts that takes the kinds in turn. The first is plain k-means."""
    kinds = _KINDS + ([_pursuit, _whitened_k_means] if layout.correlated else [])
    sizes = np.bincount(np.arange(n_starts) % len(kinds))
    batches = [kind(layout, points, int(n), rng) for kind, n in zip(kinds, sizes, strict=False)]
    starts = concatenate(batches)
    if len(set(layout.classes)) == 1:
        return starts
    # Any component may be the one with fixed values, so every order gets its turn.
    order = np.tile(np.arange(layout.n_components), (len(starts.weights), 1))
    return starts.permute(rng.permuted(order, axis=1))


def joined(layout: Layout, batches: Sequence[Mixture]) -> Mixture:
    """One batch, in which the layout supplies what some of the starts lack."""
    return layout.unpack(np.vstack([layout.pack(each) for each in batches]))


def from_moments(layout: Layout, counts: Array, means: Array, covariances: Array) -> Mixture:
    """Mixtures whose components have about these sizes, means and covariances of y."""
    factors = cholesky(constrain(layout.covariance, covariances, counts))
    weights = counts / counts.sum(axis=-1, keepdims=True)
    return Mixture(weights, *components_of(layout).match_moments(means, factors))


def from_memberships(layout: Layout, points: Stratum, members: Array) -> Mixture:
    """Mixtures fitted roughly to the counts (starts, K, m) that components take of each row."""
    y, d = points.values, points.values.shape[1]
    # Each group borrows a little from all rows, so that none starts empty or flat.
    borrowed, counts = points.n / len(points) / 2, members.sum(axis=-1)
    means = (members + 1e-9 * borrowed / len(points)) @ y / (counts + 1e-9 * borrowed)[..., None]
    if d == 1:
        scatter = (members * np.square(y.T - means)).sum(axis=-1)[..., None, None]
    else:
        squares = (members @ (y[:, :, None] * y[:, None]).reshape(len(y), -1)).reshape(
            *means.shape, d
        )
        scatter = squares - counts[..., None, None] * means[..., None] * means[..., None, :]
    pooled = scatter.sum(axis=1, keepdims=True) / points.n + 1e-10 * _covariance(points)
    covariances = (scatter + d * borrowed * pooled) / (counts + d * borrowed)[..., None, None]
    return from_moments(layout, counts + borrowed, means, covariances)


def _k_means(layout: Layout, points: Stratum, size: int, rng: Rng) -> Mixture:
    """Greedy k-means++ centres, moved by Lloyd's steps."""
    return _from_labels(layout, points, _lloyd(points, size, layout.n_components, rng))


def _whitened_k_means(layout: Layout, points: Stratum, size: int, rng: Rng) -> Mixture:
    white = Stratum(whitened(points.values, points.counts), points.counts)
    return _from_labels(layout, points, _lloyd(white, size, layout.n_components, rng))


def _k_means_seeds(layout: Layout, points: Stratum, size: int, rng: Rng) -> Mixture:
    """k-means++ centres as drawn, which often include a small outlying group."""
    centers = _spread_centers(points, size, layout.n_components, rng, trials=1)
    return _from_labels(layout, points, _nearest(points, centers))


def _quantiles(layout: Layout, points: Stratum, size: int, rng: Rng) -> Mixture:
    """Slices along a random direction: the first of equal sizes, the others of random ones."""
    k, y = layout.n_components, points.values
    y = whitened(y, points.counts) if layout.correlated else y
    along = rng.normal(size=(size, y.shape[1])) @ y.T
    sizes = rng.dirichlet(np.full(k, 1.5), size)
    sizes[0] = 1 / k
    return in_slices(layout, points, sizes, along)


def in_slices(layout: Layout, points: Stratum, sizes: Array, along: Array | None = None) -> Mixture:
    """Slices of relative `sizes` (starts, K) along scores (starts, m), or the first column."""
    order = np.argsort(points.values.T[:1] if along is None else along, axis=1)
    shares = points.counts[order] / points.n
    ranks = np.empty_like(shares)
    np.put_along_axis(ranks, order, np.cumsum(shares, axis=1) - shares / 2, axis=1)
    cuts = np.cumsum(sizes / sizes.sum(axis=1, keepdims=True), axis=1)[:, :-1, None]
    return _from_labels(layout, points, (ranks[:, None] > cuts).sum(axis=1))


def _random(layout: Layout, points: Stratum, size: int, rng: Rng) -> Mixture:
    """Random rows as centres, with random widths, so that components can start nested."""
    shape = (size, layout.n_components)
    centers = points.values[rng.choice(len(points), shape, p=points.counts / points.n)]
    widths = np.exp(rng.uniform(np.log(0.25 / layout.n_components), 0, shape))
    widths = widths ** (1 / layout.n_columns)  # a narrow ball holds few rows in many dimensions
    covariances = widths[..., None, None] ** 2 * _covariance(points)
    return from_moments(layout, rng.dirichlet(np.full(shape[1], 5.0), size), centers, covariances)


def _pursuit(layout: Layout, points: Stratum, size: int, rng: Rng) -> Mixture:
    """Split, again and again, the group that parts most clearly along some direction."""
    labels = np.zeros((min(size, _MOST_PURSUITS), len(points)), dtype=int)

    def split(inside: Array) -> tuple[float, Array]:
        rows = np.flatnonzero(inside)
        if len(rows) < 2 * layout.n_columns + 4:
            return 0, rows[::2]
        side, between = best_split(points.values[rows], points.counts[rows], rng)
        return (between - 0.6) * np.sqrt(len(rows)), rows[side]  # a Gaussian's share is 0.64

    for own in labels:
        splits: dict[int, tuple[float, Array]] = {}
        for label in range(1, layout.n_components):
            splits |= {each: split(own == each) for each in range(label) if each not in splits}
            own[splits.pop(max(splits, key=lambda each: splits[each][0]))[1]] = label
    found = [_from_labels(layout, points, labels)]
    return concatenate([*found, _random(layout, points, size - len(labels), rng)])


_KINDS: list[Callable[[Layout, Stratum, int, Rng], Mixture]] = [
    _k_means,
    _quantiles,
    _random,
    _k_means_seeds,
    _random,
]


def _from_labels(layout: Layout, points: Stratum, labels: Array) -> Mixture:
    return from_memberships(layout, points, _members(labels, points, layout.n_components))


def _covariance(points: Stratum) -> Array:
    deviations = points.values - points.counts @ points.values / points.n
    covariance = (deviations.T * points.counts) @ deviations / points.n
    return covariance + 1e-9 * np.trace(covariance) * np.eye(len(covariance))


def _members(labels: Array, points: Stratum, k: int) -> Array:
    return (labels[:, None] == np.arange(k)[:, None]) * points.counts


def _lloyd(points: Stratum, size: int, k: int, rng: Rng) -> Array:
    centers = _spread_centers(points, size, k, rng, trials=4)
    for _ in range(4):
        members = _members(_nearest(points, centers), points, k)
        counts = members.sum(axis=-1, keepdims=True)
        centers = np.where(
            counts > 0, members @ points.values / np.maximum(counts, 1e-300), centers
        )
    return _nearest(points, centers)


def _squared_distances(points: Stratum, centers: Array) -> Array:
    if centers.shape[-1] == 1:
        return np.square(centers - points.values.T)
    distances = (-2 * centers) @ points.values.T
    distances += np.square(points.values).sum(axis=1)
    distances += np.square(centers).sum(axis=-1, keepdims=True)
    return np.maximum(distances, 0, out=distances)


def _nearest(points: Stratum, centers: Array) -> Array:
    return _squared_distances(points, centers).argmin(axis=1)


def _spread_centers(points: Stratum, size: int, k: int, rng: Rng, trials: int) -> Array:
    """k-means++: each centre is the best of `trials` rows drawn by squared distance."""
    centers = np.empty((size, k, points.values.shape[1]))
    closest, every = np.ones((size, len(points))), np.arange(size)
    for index in range(k):
        odds = np.cumsum(closest * points.counts, axis=1)
        marks = rng.random((size, trials if index else 1, 1)) * odds[:, None, -1:]
        candidates = points.values[(odds[:, None] < marks).sum(axis=-1)]
        distances = _squared_distances(points, candidates)
        if index:
            distances = np.minimum(distances, closest[:, None])
        best = (distances @ points.counts).argmin(axis=1)
        centers[:, index], closest = candidates[every, best], distances[every, best]
    return centers
