"""Clusters: the components that no valley in the density separates."""

from functools import partial
from itertools import combinations

import numpy as np
from scipy import special

from mixcheck.compare.fitter import Solution
from mixcheck.compare.quantities import share_values
from mixcheck.core.arrays import Array
from mixcheck.core.data.observations import Observations
from mixcheck.core.data.strata import Stratum
from mixcheck.core.mixture import Mixture
from mixcheck.em.distribution import Distribution, evaluate
from mixcheck.em.families import components_of

Clusters = tuple[tuple[int, ...], ...]

_VALLEY = 0.9  # of the lower peak's density, at the MLE
_SURE = 1.64  # standard errors by which the dip must exceed zero
_DEEP = 2.0  # nats
_NEIGHBOURS = 4


def clusters_of(solution: Solution) -> Clusters:
    """Join hills from the highest pass down, unless the pass is a real valley for the lower one.

    A positive family's density is that of log x.
    """
    mle, components = solution.mle.mixture, components_of(solution.layout)
    k, pairs = len(mle.weights), _neighbours(mle)

    def log_density(points: Array, mixture: Mixture = mle) -> Array:
        return evaluate(components, mixture.continuous(), Stratum(points, np.ones(len(points))))[0]

    paths = [_ridgeline(mle, *pair) for pair in pairs]
    places = np.vstack([mle.locations, *(path[log_density(path).argmin()] for path in paths)])
    heights, changes = log_density(places), solution.errors.changes(partial(log_density, places))
    labels = np.arange(k)
    # A component on a slope has several passes at its level, and joins what it overlaps most.
    points = solution.anchors.points
    claimed = evaluate(components, mle.continuous(), points)[1]
    overlap = (claimed * points.counts) @ claimed.T
    for index in np.lexsort(([-overlap[pair] for pair in pairs], -heights[k:].round(1))):
        lower, higher = sorted(labels[list(pairs[index])], key=lambda label: heights[label])
        depth = heights[lower] - heights[k + index]
        error = np.linalg.norm(changes[:, lower] - changes[:, k + index])
        # Far from every row the log density is vague, but a valley so deep is beyond doubt.
        if depth < -np.log(_VALLEY) or depth < min(_SURE * error, _DEEP):
            labels[labels == lower] = higher
    members = [np.flatnonzero(labels == label) for label in set(labels.tolist())]
    members.sort(key=lambda own: np.average(mle.locations[own, 0], weights=mle.weights[own]))
    return tuple(tuple(own.tolist()) for own in members)


def _neighbours(mixture: Mixture) -> list[tuple[int, int]]:
    """Pairs in which one is among the other's nearest, in units of their joint spread."""
    covariances = mixture.scales @ mixture.scales.swapaxes(1, 2)
    apart = (mixture.locations[:, None] - mixture.locations)[..., None]
    distances = (apart * np.linalg.solve(covariances[:, None] + covariances, apart)).sum(
        axis=(2, 3)
    )
    near = distances.argsort(axis=1).argsort(axis=1) <= _NEIGHBOURS
    return [(i, j) for i, j in combinations(range(len(near)), 2) if near[i, j] or near[j, i]]


def _ridgeline(mixture: Mixture, first: int, second: int) -> Array:
    """Ray and Lindsay's curve, on which every peak and pass of two Gaussians lies."""
    ends, inverse = (
        mixture.locations[[first, second]],
        np.linalg.inv(mixture.scales[[first, second]]),
    )
    precisions = inverse.swapaxes(1, 2) @ inverse
    sizes = np.linalg.slogdet(precisions)[1] / ends.shape[1]
    # These shares put the points at even steps along the line, if the two shapes are alike.
    shares = special.expit(special.logit(np.linspace(0, 1, 65)) + sizes[0] - sizes[1])[
        :, None, None
    ]
    blend = (1 - shares) * precisions[0] + shares * precisions[1]
    pull = shares * (precisions[1] @ (ends[1] - ends[0]))[:, None]
    return ends[0] + np.linalg.solve(blend, pull)[..., 0]


def membership_matrix(clusters: Clusters) -> Array:
    k = sum(map(len, clusters))
    return np.array([np.isin(np.arange(k), members) for members in clusters], dtype=float).T


def memberships_by_rows(solution: Solution, clusters: Clusters, claimed: Array) -> Array:
    """(T, K, clusters): each component goes to the cluster that holds most of its rows.

    A spare component can serve one cluster in one draw, and another in the next. `claimed` is
    (T, K, anchors).
    """
    anchors, matrix = solution.anchors, membership_matrix(clusters)
    own = matrix.T @ anchors.memberships(solution.mle.mixture.take(None))[0]
    return np.eye(len(clusters))[(claimed @ (own * anchors.counts).T).argmax(axis=-1)]


def shares_under(solution: Solution, clusters: Clusters, fit: Distribution) -> Array:
    """`share_values` of a rival or a batch near it, whose components may serve other clusters."""
    matrix, k, points = (
        membership_matrix(clusters),
        solution.model.n_components,
        solution.anchors.points,
    )
    if 1 < len(clusters) < k:
        rows = Observations.of(solution.data.scaling.to_user(points.values))
        one = fit if fit.mixture.weights.ndim == 1 else fit.take(0)
        ours, theirs = (each.explain(rows)[1][:k] for each in (solution.distribution(), one))
        matrix = np.eye(len(clusters))[((theirs * points.counts) @ ours.T @ matrix).argmax(axis=1)]
    return share_values(fit.mixture, matrix)


def hidden_distance(n: float, n_columns: int) -> float:
    """The sds between two equal Gaussians at which n rows gain what BIC charges for the second."""
    nodes, weights = special.roots_hermitenorm(40)
    half = np.geomspace(0.02, 50, 400)[:, None]
    # Their divergence from one Gaussian follows from what a row says of its label.
    of_label = np.log(2) - np.logaddexp(0, -2 * half * (half + nodes)) @ weights / weights.sum()
    divergence = np.maximum.accumulate(np.log1p(half[:, 0] ** 2) / 2 - of_label)
    charge = (n_columns + 1) * (n_columns + 2) / 4 * np.log(max(n, 2))
    return 2 * float(np.interp(charge / n, divergence, half[:, 0]))
