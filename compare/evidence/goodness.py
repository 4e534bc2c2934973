"""Does the fitted mixture describe the data? An Anderson-Darling test for rows of any kind."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from mixcheck.compare.evidence.records import Gap, Goodness
from mixcheck.compare.fitter import Solution
from mixcheck.compare.population import untruncated_sizes
from mixcheck.compare.simulation import Simulator
from mixcheck.core import thresholds
from mixcheck.core.arrays import Array, systematic_hits
from mixcheck.core.data.empirical import Empirical, empirical
from mixcheck.core.data.observations import Observations
from mixcheck.core.data.rounding import Margin
from mixcheck.core.mixture import Mixture
from mixcheck.em.distribution import Distribution
from mixcheck.em.families.gaussian import Gaussian
from mixcheck.em.search.driver import ROUGH

_BATCHES = (8, 16, 50, 125)  # 199 replicates, of which a clear case needs only the first few
_MOST_REPLICATE_ROWS = 4000
_MOST_POINTS = 1024
_MOST_DISTANCES = 50_000


def goodness_of_fit(solution: Solution) -> Goodness:
    """Measure the gap and, if it matters, hold it against data simulated from the fit.

    Each replicate is recorded like the data and refitted. Replicates of large data are smaller
    than the data, which widens their gaps, but chance gaps at that size are too small to matter.
    """
    rng, source, simulator = solution.rng(4), solution.source, Simulator(solution, rounded=True)
    gap = widest_gap(
        _of_the_rows(solution, solution.mle.mixture), source.local, source.margins, rng
    )
    if not gap.size >= thresholds.GAP_MATTERS:
        return Goodness(gap, None, thresholds.GAP_MATTERS)
    n_rows, sizes = int(min(round(solution.data.n), _MOST_REPLICATE_ROWS)), list[float]()
    for n_replicates in _BATCHES:
        data_sets = [simulator.rows(n_rows, rng) for _ in range(n_replicates)]
        fits = simulator.refit(simulator.strata(data_sets), ROUGH).mixtures
        for index, rows in enumerate(data_sets):
            fit = _of_the_rows(solution, fits.take(index))
            sizes.append(widest_gap(fit, rows, source.margins, rng).size)
        n_wider = sum(not size < gap.size for size in sizes)
        misfits = (n_wider + 1) / (sum(_BATCHES) + 1) <= thresholds.GAP_P_VALUE
        is_clear = len(sizes) > _BATCHES[0] and gap.size > thresholds.GAP_BEYOND_DOUBT * max(sizes)
        if not misfits or is_clear:
            break
    chance = max(sorted(sizes)[-2], thresholds.GAP_MATTERS)
    return Goodness(gap, (n_wider + 1) / (len(sizes) + 1), chance, misfits)


def _of_the_rows(solution: Solution, mixture: Mixture) -> Distribution:
    """With its groups pooled as the rows' are, which sampling weights do not change."""
    if mixture.group_weights is not None:
        mixture = mixture.pooled_by(untruncated_sizes(solution.layout, solution.rows, mixture))
    return solution.distribution(mixture)


def widest_gap(
    fit: Distribution, rows: Observations, margins: Sequence[Margin], rng: np.random.Generator
) -> Gap:
    """The worst of each column's gap and, with several columns, that of the distances.

    Missing cells are drawn from the fit first, because the cells that were seen may be a biased
    sample of their column.
    """
    if rows.n_columns == 1:
        return _column_gap(fit, rows, margins[0], 0)
    if len(rows) > _MOST_DISTANCES:
        hits = systematic_hits(rows.counts * (_MOST_DISTANCES / rows.counts.sum()), rng)
        rows = rows.changed(weights=hits).counted()
    rows = fit.impute(rows, rng)
    gaps = [_distance_gap(fit, rows)]
    for column, margin in enumerate(margins):
        own = rows.changed(table=rows.values[:, [column]], names=("x",), roles=())
        gaps.append(_column_gap(fit.margin(column), own.distinct(), margin, column))
    return max(gaps, key=lambda gap: np.nan_to_num(gap.size, nan=np.inf))


def _column_gap(fit: Distribution, rows: Observations, margin: Margin, column: int) -> Gap:
    """Against Kaplan and Meier's or Turnbull's estimate, which for plain rows is the usual one."""
    if rows.roles:
        found = empirical(rows)
    else:
        found = Empirical(rows.lower, rows.lower, rows.counts / rows.counts.sum())
    closed = found.closed
    if not closed.any():
        return Gap(np.nan, np.nan, column)
    index, shares = _spread_over(found.mass * closed if rows.roles else found.mass)
    index, shares = index[closed[index]], shares[closed[index]]
    lower, upper = found.lower[index], found.upper[index]
    if margin.is_rounded:
        # Rounding by h adds h²/4 to the variance that mid-ranks show, and h²/12 to the fit's.
        # Averaging over ± h/√6 supplies the difference.
        blur = np.interp(lower, margin.values, margin.steps) / np.sqrt(6) * (lower == upper)
        lower, upper = lower - blur, upper + blur * ~np.isin(upper, fit.scaling.atoms)
    low, high = rows.column("truncated_below").min(), rows.column("truncated_above").max()
    lower = np.where(lower == upper, np.nextafter(lower, -np.inf), lower)
    ends = np.append(lower, upper)
    shown = fit.cdf_within(ends, low, high) if rows.truncated else fit.cdf(ends)
    expected = shown.reshape(2, -1).mean(axis=0)
    return _gap(found.mid_ranks[index], expected, shares, column)


def _spread_over(mass: Array) -> tuple[Array, Array]:
    """Up to about `_MOST_POINTS` sorted places, and the mass that each stands for."""
    if len(mass) <= _MOST_POINTS:
        return np.arange(len(mass)), mass
    total = np.cumsum(mass)
    edges = np.sin(np.linspace(0, np.pi / 2, _MOST_POINTS + 1)) ** 2  # denser in the tails
    index = np.searchsorted(total[:-1], (edges[1:] + edges[:-1]) / 2 * total[-1])
    return index, np.diff(edges) * total[-1]


def _gap(ranks: Array, expected: Array, shares: Array, column: int | None) -> Gap:
    """A² / n less its least possible value is twice a mean of Kullback-Leibler divergences.

    It is taken relative to the share of the distribution that was seen.
    """
    expected = np.clip(expected, 1e-15, 1 - 1e-15)
    divergence = special.rel_entr(ranks, expected) + special.rel_entr(
        np.maximum(1 - ranks, 0), 1 - expected
    )
    size = np.sqrt(np.maximum(2 * shares @ divergence, 0)) / shares.sum()
    return Gap(float(size), float(np.abs(ranks - expected).max()), column)


def _distance_gap(fit: Distribution, rows: Observations) -> Gap:
    """Weighted by membership, the ranks of the squared distances to the components are uniform."""
    components, mixture = fit.components, fit.mixture
    assert isinstance(components, Gaussian)
    y = fit.scaling.to_working(rows.values).T
    distances = components.residuals(components.terms(mixture), y)[2]
    mass = fit.explain(rows)[1] * rows.counts
    owners, places = np.nonzero(mass > 1e-3 * rows.counts)
    extra = () if mixture.extras is None else (mixture.extras[owners],)
    expected = components.distance_cdf(distances[owners, places], *extra)
    order = np.argsort(expected)
    mass = mass[owners, places][order] / mass[owners, places].sum()
    index, shares = _spread_over(mass)
    return _gap((np.cumsum(mass) - mass / 2)[index], expected[order[index]], shares, None)
