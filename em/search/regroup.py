"""Starts made from a good fit, by taking one component away and using it elsewhere.

Random starts rarely find a very small component, and with many components they seldom place
all of them well. Moving one at a time mends both.
"""

import numpy as np
from scipy import special

from mixcheck.core.arrays import Array
from mixcheck.core.data import Dataset
from mixcheck.core.mixture import Mixture, stack
from mixcheck.core.rows import Table
from mixcheck.core.summary import Bins, bin_rows
from mixcheck.em import density
from mixcheck.em.covariance import cholesky, constrain
from mixcheck.em.family import Components
from mixcheck.em.starts import from_moments
from mixcheck.em.windows import scan

_MOST_DONORS = 3
_MOST_SPLITS = 4
_MOST_SITES = 3
# Chance alone rarely gives any window this log-likelihood ratio, and noise is not worth a start.
_SURPRISING = 12.0
# A window with this many values is no mere huddle, so a milder surprise is worth a start.
_BROAD_BINS, _NOTABLE = 16, 3.0


def regrouped(components: Components, best: Mixture, table: Table, sites: list[Mixture]) -> Mixture:
    """A batch in which a component that `best` can spare splits another or moves to a site."""
    membership = density.memberships(components, best, table.values)
    starts = []
    for donor in spare_first(best, membership, table)[:_MOST_DONORS]:
        rest = _without(best, donor, membership * table.counts @ membership[donor])
        widest = np.argsort(-rest.weights * rest.sds.prod(axis=-1) ** (1 / table.values.shape[1]))
        starts += [_split(rest, index) for index in widest[:_MOST_SPLITS]]
        starts += [_joined(rest, site) for site in sites]
    batch = stack(starts)
    covariances = batch.scales @ batch.scales.swapaxes(-1, -2)
    return batch._replace(scales=cholesky(constrain(components.spec, covariances, batch.weights)))


def spare_first(mixture: Mixture, membership: Array, table: Table) -> Array:
    """Components, ordered by the log-likelihood that is lost when their rows fall to the rest."""
    kept = np.log(np.maximum(1 - membership, 1e-12)) @ table.counts
    return np.argsort(table.n * np.log1p(-np.minimum(mixture.weights, 1 - 1e-12)) - kept)


def _without(mixture: Mixture, donor: int, overlap: Array) -> Mixture:
    """Remove a component, leaving its weight to those that it overlaps."""
    others = np.arange(len(mixture.weights)) != donor
    rest, shares = mixture.take(others), overlap[others] + 1e-300
    return rest._replace(weights=rest.weights + mixture.weights[donor] * shares / shares.sum())


def _joined(mixture: Mixture, extra: Mixture) -> Mixture:
    joined = Mixture(*(np.concatenate(pair) for pair in zip(mixture, extra, strict=True)))
    return joined._replace(weights=joined.weights / joined.weights.sum())


def _split(mixture: Mixture, index: int) -> Mixture:
    """Cut one component in two along its longest axis."""
    axes, lengths, _ = np.linalg.svd(mixture.scales[index])
    offset = 0.7 * lengths[0] * axes[:, 0]
    covariance = mixture.scales[index] @ mixture.scales[index].T - np.outer(offset, offset)
    halves = Mixture(
        np.full(2, mixture.weights[index] / 2),
        mixture.locations[index] + np.array([-offset, offset]),
        np.array([cholesky(covariance)] * 2),
    )
    return _joined(mixture.take(np.arange(len(mixture.weights)) != index), halves)


def underfitted_sites(components: Components, best: Mixture, data: Dataset) -> list[Mixture]:
    """Single components placed where `best` expects far fewer rows than there are."""
    if data.n_columns > 1:
        return _outlying_sites(components, best, data)
    if data.summarizable:
        return _crowded_windows(components, best, data.fine_bins)
    table = data.parts.local.table
    y = table.values[:, 0]
    edges = np.concatenate(
        [[1.5 * y[0] - y[1] / 2], (y[1:] + y[:-1]) / 2, [1.5 * y[-1] - y[-2] / 2]]
    )
    return _crowded_windows(components, best, bin_rows(table, edges))


def _crowded_windows(components: Components, best: Mixture, bins: Bins) -> list[Mixture]:
    first, stop, observed, due, surprise = scan(
        bins.counts, density.cdf(components, best, bins.edges)
    )
    surprise[surprise < np.where(stop - first >= _BROAD_BINS, _NOTABLE, _SURPRISING)] = 0
    sites: list[Mixture] = []
    for _ in range(2 * _MOST_SITES):
        window = surprise.argmax()
        if not surprise[window] or len(sites) == _MOST_SITES:
            break
        inside = slice(first[window], stop[window])
        counts, means = bins.counts[inside], bins.means[inside]
        mean = counts @ means / counts.sum()
        variance = (bins.second[inside].sum() + counts @ (means - mean) ** 2) / counts.sum()
        # A heap on one value is a spike, and no component.
        if variance > 0 and counts[bins.second[inside] == 0].max(initial=0) < counts.sum() / 2:
            share = (observed[window] - due[window]) / bins.counts.sum()
            sites.append(_site(components, share, np.array([mean]), np.array([[variance]])))
        surprise[(first < stop[window]) & (stop > first[window])] = 0
    return sites


def _outlying_sites(components: Components, best: Mixture, data: Dataset) -> list[Mixture]:
    """The neighbourhoods of the rows that `best` explains worst, if chance cannot explain them."""
    table, d = data.parts.local.table, data.n_columns
    log_density = density.log_density(components, best, table.values)
    # Within a component, the log density falls below its peak by half a chi-square.
    lowest_peak = density.log_density(components, best, best.locations).min()
    unlikely = np.flatnonzero(log_density < lowest_peak - special.chdtri(d, 0.1 / len(table)) / 2)
    sites: list[Mixture] = []
    while len(unlikely) > d + 1 and len(sites) < _MOST_SITES:
        rows = table.values[unlikely]
        middle = np.argsort(log_density[unlikely])[len(unlikely) // 2]
        nearest = np.argsort(np.square(rows - rows[middle]).sum(axis=1))
        near = nearest[: max(d + 2, len(rows) // 2)]
        covariance = np.cov(rows[near].T)
        covariance += 1e-3 * np.trace(covariance) / d * np.eye(d)
        share = table.counts[unlikely[near]].sum() / table.n
        sites.append(_site(components, share, rows[near].mean(axis=0), covariance))
        unlikely = np.delete(unlikely, near)
    return sites


def _site(components: Components, share: float, mean: Array, covariance: Array) -> Mixture:
    site = from_moments(components, np.ones(1), mean[None], covariance[None])
    return site._replace(weights=np.array([share]))
