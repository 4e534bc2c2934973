"""Starts made from a good fit, by taking one component away and using it elsewhere.

Random starts rarely find a very small component, and with many components they seldom place
all of them well. Moving one at a time mends both.
"""

import numpy as np
from scipy import special

from mixcheck.core.arrays import Array
from mixcheck.core.data.dataset import Dataset, is_complete
from mixcheck.core.data.scaling import Scaling
from mixcheck.core.data.strata import Stratum
from mixcheck.core.data.summary import Bins, bin_rows
from mixcheck.core.layout import Layout
from mixcheck.core.mixture import Mixture, concatenate, stack
from mixcheck.em.distribution import Distribution, claims, evaluate
from mixcheck.em.families import components_of
from mixcheck.em.families.covariance import cholesky, constrain
from mixcheck.em.search.projections import best_split
from mixcheck.em.search.starts import Rng, from_memberships, from_moments
from mixcheck.em.search.windows import scan

_MOST_DONORS = 3
_MOST_SPLITS = 4
_MOST_SITES = 3
# Chance alone rarely gives any window this log-likelihood ratio, and noise is not worth a start.
_SURPRISING = 12.0
# A window with this many values is no chance clump, so a milder surprise is worth a start.
_BROAD_BINS, _NOTABLE = 16, 3.0


def regrouped(
    layout: Layout, best: Mixture, points: Stratum, sites: list[Mixture], rng: Rng
) -> Mixture:
    """A batch in which a component that `best` can spare splits another or moves to a site."""
    best = best.pooled()
    membership = claims(components_of(layout), best, points)
    halves = _halves(layout, best, points, membership, rng)
    starts = []
    for donor in spare_first(layout, best, points)[:_MOST_DONORS]:
        overlap = membership * points.counts @ membership[donor] + 1e-300
        overlap[donor] = 0
        rest = best._replace(weights=best.weights + best.weights[donor] * overlap / overlap.sum())
        others = [index for index in halves if index != donor][:_MOST_SPLITS]
        starts += [_placed(rest, [i, donor], pair) for i in others for pair in halves[i]]
        starts += [_placed(rest, [donor], site) for site in sites]
    return _valid(layout, stack(starts))


def grown(
    layout: Layout, smaller: Mixture, points: Stratum, sites: list[Mixture], rng: Rng
) -> Mixture:
    """A batch with one component more than a fit has: at a site, or from a split in two."""
    smaller, k = smaller.pooled(), len(smaller.weights)
    halves = _halves(layout, smaller, points, claims(components_of(layout), smaller, points), rng)
    roomy = smaller.permute(np.append(np.arange(k), 0))
    starts = [_placed(roomy, [k], site) for site in sites]
    starts += [
        _placed(roomy, [i, k], pair) for i in list(halves)[:_MOST_SPLITS] for pair in halves[i]
    ]
    return _valid(layout, stack(starts))


def spare_first(layout: Layout, mixture: Mixture, points: Stratum) -> Array:
    """Components, ordered by the log-likelihood that is lost when their rows fall to the rest."""
    membership = claims(components_of(layout), mixture, points)
    kept = np.log(np.maximum(1 - membership, 1e-12)) @ points.counts
    return np.argsort(points.n * np.log1p(-np.minimum(mixture.weights, 1 - 1e-12)) - kept)


def _valid(layout: Layout, batch: Mixture) -> Mixture:
    covariances = batch.scales @ batch.scales.swapaxes(-1, -2)
    return batch._replace(scales=cholesky(constrain(layout.covariance, covariances, batch.weights)))


def _placed(mixture: Mixture, places: list[int], new: Mixture) -> Mixture:
    fields = mixture.map(np.array)
    for own, given in zip(fields[:3], new[:3], strict=True):
        own[places] = given
    return fields._replace(weights=fields.weights / fields.weights.sum())


def _halves(
    layout: Layout, mixture: Mixture, points: Stratum, membership: Array, rng: Rng
) -> dict[int, list[Mixture]]:
    """Ways to cut each of the widest components in two: along its longest and its clearest axis."""
    found = {}
    sizes = mixture.weights * np.exp(np.log(mixture.sds).mean(axis=-1))
    for index in np.argsort(-sizes)[: _MOST_SPLITS + 1].tolist():
        factor, weight = mixture.scales[index], mixture.weights[index]
        axes, lengths, _ = np.linalg.svd(factor)
        offset = 0.7 * lengths[0] * axes[:, 0]
        scale = cholesky(factor @ factor.T - np.outer(offset, offset))
        locations = mixture.locations[index] + np.array([-offset, offset])
        found[index] = [Mixture(np.full(2, weight / 2), locations, np.array([scale] * 2))]
        inside = membership[index] > 0.5
        if layout.correlated and inside.sum() > 2 * layout.n_columns + 4:
            own = Stratum(points.values[inside], points.counts[inside])
            side = best_split(own.values, own.counts, rng)[0]
            pair = from_memberships(layout, own, np.array([[side, ~side]]) * own.counts).take(0)
            found[index].append(pair._replace(weights=pair.weights * weight))
    return found


def underfitted_sites(layout: Layout, best: Mixture, data: Dataset) -> list[Mixture]:
    """Single components placed where `best` expects far fewer rows than there are."""
    best, points = best.continuous(), data.points
    if data.n_columns > 1:
        return _outlying_sites(layout, best, points)
    if data.stand_ins.summarizable and is_complete(data.local):
        return _crowded_windows(layout, best, data.stand_ins.fine_bins)
    if data.stand_ins.summarizable or any(each.kind.window for each in data.local):
        return []
    y = points.values[:, 0]
    edges = np.concatenate(
        [[1.5 * y[0] - y[1] / 2], (y[1:] + y[:-1]) / 2, [1.5 * y[-1] - y[-2] / 2]]
    )
    return _crowded_windows(layout, best, bin_rows(points, edges))


def with_sites(best: Mixture, sites: list[Mixture]) -> Mixture:
    """All their components together, around which a stand-in should be fine."""
    if best.extras is not None:
        sites = [site._replace(extras=best.extras[:1]) for site in sites]
    return concatenate([Mixture(*each[:4]) for each in (best, *sites)])


def _crowded_windows(layout: Layout, best: Mixture, bins: Bins) -> list[Mixture]:
    below = Distribution(layout.family, best, Scaling(False, np.zeros(1), np.ones(1))).cdf(
        bins.edges
    )
    first, stop, observed, due, surprise = scan(bins.counts, below)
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
            sites.append(_site(layout, share, np.array([mean]), np.array([[variance]])))
        surprise[(first < stop[window]) & (stop > first[window])] = 0
    return sites


def _outlying_sites(layout: Layout, best: Mixture, points: Stratum) -> list[Mixture]:
    """The neighbourhoods of the rows that `best` explains worst, if chance cannot explain them."""
    d, components = layout.n_columns, components_of(layout)
    log_density = evaluate(components, best, points)[0]
    # Within a Gaussian, the log density falls below its peak by half a chi-square.
    lowest_peak = evaluate(components, best, Stratum(best.locations, best.weights))[0].min()
    unlikely = np.flatnonzero(log_density < lowest_peak - special.chdtri(d, 0.1 / len(points)) / 2)
    sites: list[Mixture] = []
    while len(unlikely) > d + 1 and len(sites) < _MOST_SITES:
        rows = points.values[unlikely]
        middle = np.argsort(log_density[unlikely])[len(unlikely) // 2]
        nearest = np.argsort(np.square(rows - rows[middle]).sum(axis=1))
        near = nearest[: max(d + 2, len(rows) // 2)]
        covariance = np.cov(rows[near].T)
        covariance += 1e-3 * np.trace(covariance) / d * np.eye(d)
        share = points.counts[unlikely[near]].sum() / points.n
        sites.append(_site(layout, share, rows[near].mean(axis=0), covariance))
        unlikely = np.delete(unlikely, near)
    return sites


def _site(layout: Layout, share: float, mean: Array, covariance: Array) -> Mixture:
    site = from_moments(layout, np.ones(1), mean[None], covariance[None])
    return site._replace(weights=np.array([share]))
