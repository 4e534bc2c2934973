"""Does the fitted mixture describe the data? An Anderson-Darling test that allows for rounding."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from mixcheck.compare.rounding import Margin
from mixcheck.core.arrays import Array
from mixcheck.core.data import Dataset
from mixcheck.core.mixture import Mixture
from mixcheck.core.rows import Replicates, Table
from mixcheck.core.scaling import Scaling
from mixcheck.em import density
from mixcheck.em.driver import Settings, climb
from mixcheck.em.family import Components
from mixcheck.em.step import Problem

MATTERS = 0.015  # a smaller gap is not worth a finding, however many rows prove it
SIGNIFICANT = 0.01
_BATCHES = (24, 50, 125)  # 199 replicates, of which a sound fit needs only the first few
_MOST_REPLICATE_ROWS = 4000
_MOST_POINTS = 1024
_MOST_DISTANCES = 50_000
_REFIT = Settings(tol=1e-2, max_iter=10)


class Gap(NamedTuple):
    """How far the data's distribution function lies from the fit's."""

    size: float  # the root of Anderson-Darling's A² / n
    largest: float  # the largest difference in probability
    column: int | None  # None for the rows' Mahalanobis distances


class Goodness(NamedTuple):
    gap: Gap
    p_value: float | None  # None if the gap is too small to need a test
    chance_size: float  # the largest gap that passes

    @property
    def misfits(self) -> bool:
        return self.p_value is not None and self.p_value <= SIGNIFICANT


def margins_of(rows: Array, counts: Array) -> list[Margin]:
    return [Margin.of(column, counts) for column in rows.T]


def column_cdf(
    components: Components, mixture: Mixture, scaling: Scaling, x: Array, column: int
) -> Array:
    """The fit's distribution function of one column, at values in the user's units."""
    return density.cdf(components, mixture, scaling.column_to_working(x, column), column)


def widest_gap(
    components: Components,
    mixture: Mixture,
    scaling: Scaling,
    margins: Sequence[Margin],
    table: Table,
) -> Gap:
    """The worst of each column's gap and, in several dimensions, that of the distances."""
    gaps = []
    for column, margin in enumerate(margins):
        index, ranks, shares = _ranks(margin.counts)
        # Rounding by h adds h²/4 to the variance that mid-ranks show, and h²/12 to the fit's.
        # Averaging over ± h/√6 supplies the difference.
        blur = margin.steps_at(index) / np.sqrt(6)
        around = margin.values[index] + (np.array([-blur, blur]) if blur.any() else blur[None])
        fitted = column_cdf(components, mixture, scaling, around, column).mean(axis=0)
        gaps.append(_gap(ranks, fitted, shares, column))
    if len(margins) > 1:
        gaps.append(_distance_gap(components, mixture, table))
    return max(gaps, key=lambda gap: np.nan_to_num(gap.size, nan=np.inf))


def _ranks(counts: Array) -> tuple[Array, Array, Array]:
    """Up to about `_MOST_POINTS` sorted values: their indices, mid-ranks and shares of the rows."""
    total = np.cumsum(counts)
    if len(counts) <= _MOST_POINTS:
        return np.arange(len(counts)), (total - counts / 2) / total[-1], counts / total[-1]
    edges = np.sin(np.linspace(0, np.pi / 2, _MOST_POINTS + 1)) ** 2  # denser in the tails
    index = np.searchsorted(total[:-1], (edges[1:] + edges[:-1]) / 2 * total[-1])
    return index, (total[index] - counts[index] / 2) / total[-1], np.diff(edges)


def _gap(ranks: Array, fitted: Array, shares: Array, column: int | None) -> Gap:
    """A² / n less its least possible value is twice a mean of Kullback-Leibler divergences."""
    fitted = np.clip(fitted, 1e-15, 1 - 1e-15)
    divergence = special.rel_entr(ranks, fitted) + special.rel_entr(
        np.maximum(1 - ranks, 0), 1 - fitted
    )
    size = np.sqrt(np.maximum(2 * shares @ divergence, 0))
    return Gap(float(size), float(np.abs(ranks - fitted).max()), column)


def _distance_gap(components: Components, mixture: Mixture, table: Table) -> Gap:
    """Weighted by membership, squared distances to the components are exactly chi-square."""
    deviations = table.values.T - mixture.locations[..., None]
    distances = np.square(np.linalg.inv(mixture.scales) @ deviations).sum(axis=1).ravel()
    mass = (density.memberships(components, mixture, table.values) * table.counts).ravel()
    order = np.flatnonzero(mass > 1e-6 * mass.max())
    order = order[np.argsort(distances[order])]
    index, ranks, shares = _ranks(mass[order])
    return _gap(ranks, special.chdtr(table.values.shape[1], distances[order[index]]), shares, None)


def observed_gap(
    components: Components,
    mixture: Mixture,
    data: Dataset,
    margins: Sequence[Margin],
    rng: np.random.Generator,
) -> Gap:
    table = data.sample(_MOST_DISTANCES, rng) if data.n_columns > 1 else data.parts.local.table
    return widest_gap(components, mixture, data.scaling, margins, table)


def goodness_of_fit(
    components: Components,
    mixture: Mixture,
    data: Dataset,
    margins: Sequence[Margin],
    rng: np.random.Generator,
) -> Goodness:
    """Measure the gap and, if it matters, hold it against data simulated from the fit.

    Each replicate is rounded like the data and refitted. Replicates of large data are smaller
    than the data, which widens their gaps, but chance gaps at that size are too small to matter.
    """
    gap = observed_gap(components, mixture, data, margins, rng)
    if not gap.size >= MATTERS:
        return Goodness(gap, None, MATTERS)
    sizes: list[float] = []
    for n_replicates in _BATCHES:
        sizes += _replicate_gaps(components, mixture, data, margins, n_replicates, rng)
        n_wider = sum(size >= gap.size for size in sizes)
        if (n_wider + 1) / (sum(_BATCHES) + 1) > SIGNIFICANT:
            break
    return Goodness(gap, (n_wider + 1) / (len(sizes) + 1), max(sorted(sizes)[-2], MATTERS))


def _replicate_gaps(
    components: Components,
    mixture: Mixture,
    data: Dataset,
    margins: Sequence[Margin],
    n_replicates: int,
    rng: np.random.Generator,
) -> list[float]:
    scaling, n_rows = data.scaling, int(min(round(data.n), _MOST_REPLICATE_ROWS))
    rows = scaling.to_user(density.simulate(components, mixture, (n_replicates, n_rows), rng)[0])
    for column, margin in enumerate(margins):
        rows[..., column] = margin.round(rows[..., column], scaling.logarithmic)
    if scaling.logarithmic:
        rows = np.maximum(rows, np.finfo(float).tiny)
    y, ones = scaling.to_working(rows), np.ones(n_rows)
    problem = Problem(components, Replicates(y, np.ones(y.shape[:2])))
    refits = climb(problem, mixture.repeat(n_replicates), _REFIT).mixture
    return [
        widest_gap(
            components, refits.take(i), scaling, margins_of(rows[i], ones), Table(y[i], ones)
        ).size
        for i in range(n_replicates)
    ]
