"""The parametric bootstrap: simulate data sets from a fit, and refit them all in a batch."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import special

from mixcheck.compare.permutations import Probes
from mixcheck.core.arrays import Array
from mixcheck.core.blocks import CHUNK_ROWS
from mixcheck.core.mixture import Mixture, concatenate
from mixcheck.core.progress import Progress, silent
from mixcheck.core.rows import Replicates, Table
from mixcheck.em import density
from mixcheck.em.collapse import take_census
from mixcheck.em.driver import Runs, Settings, Status, climb
from mixcheck.em.family import Components
from mixcheck.em.starts import make_starts
from mixcheck.em.step import Problem

N_REPLICATES = 1000
N_TEST_REPLICATES = 99
_REFIT = Settings(tol=1e-4, max_iter=100)  # within 0.015 standard errors of the maximum
_TEST_REFIT = Settings(tol=1e-2, max_iter=25)
_TEST_STARTS = 10
_BATCH_VALUES = 2**21
_GRID_CELLS = 64  # for each component


def replicates_of(
    components: Components, mixture: Mixture, n: float, n_replicates: int, rng: np.random.Generator
) -> Iterator[Replicates | Table]:
    """Batches of simulated data sets. One too large to share a batch comes as a `Table`."""
    n_rows, (k, d) = round(n), mixture.locations.shape
    on_grid = d == 1 and n_rows > 4 * _GRID_CELLS * k
    nodes, chances = _grid(components, mixture) if on_grid else (np.zeros(n_rows), None)
    size = 1 if len(nodes) > CHUNK_ROWS else max(_BATCH_VALUES // (len(nodes) * d * k), 1)
    for start in range(0, n_replicates, size):
        shape = (min(size, n_replicates - start), len(nodes))
        if chances is None:
            values, counts = density.simulate(components, mixture, shape, rng)[0], np.ones(shape)
        else:
            values = np.broadcast_to(nodes[:, None], (*shape, 1))
            counts = rng.multinomial(n_rows, chances, shape[0]).astype(float)
        yield Table(values[0], counts[0]) if len(nodes) > CHUNK_ROWS else Replicates(values, counts)


def _grid(components: Components, mixture: Mixture) -> tuple[Array, Array]:
    """Nodes and probabilities that stand for a one-dimensional mixture.

    Counts on them take the place of rows, so a replicate's cost does not grow with n. Two
    Gauss-Legendre nodes in each cell match the mixture's moments far below sampling error.
    """
    probabilities = special.ndtr(np.linspace(-6.5, 6.5, _GRID_CELLS + 1))
    edges = np.unique(components.ppf(mixture.locations, mixture.sds, probabilities))
    widths = np.diff(edges)[:, None]
    nodes = edges[:-1, None] + widths * (0.5 + np.array([-1, 1]) / np.sqrt(12))
    heights = np.exp(density.log_density(components, mixture, nodes.reshape(-1, 1)))
    chances = (heights.reshape(-1, 2) * widths).ravel()
    return nodes.ravel(), chances / chances.sum()


def _n_tables(rows: Replicates | Table) -> int:
    return len(rows.counts) if isinstance(rows, Replicates) else 1


def _regular(components: Components, runs: Runs) -> Array:
    """Which runs ended without a collapse."""
    alive = np.flatnonzero(runs.status != Status.COLLAPSED)
    regular = np.zeros(len(runs.status), dtype=bool)
    if len(alive):
        with np.errstate(all="ignore"):
            census = take_census(components, runs.problem.rows, runs.mixture.take(alive), alive)
        regular[alive] = ~census.collapsed.any(axis=1)
    return regular


def bootstrap_fits(
    components: Components,
    table: Table,
    mle: Mixture,
    n_replicates: int,
    rng: np.random.Generator,
    progress: Progress = silent,
) -> Mixture:
    """The refits that converged without collapsing, with their labels matched to the MLE's."""
    refits, n_done = [], 0
    for rows in replicates_of(components, mle, table.n, n_replicates, rng):
        runs = climb(Problem(components, rows), mle.repeat(_n_tables(rows)), _REFIT)
        refits.append(
            runs.mixture.take(_regular(components, runs) & (runs.status == Status.CONVERGED))
        )
        n_done += _n_tables(rows)
        progress("Bootstrap", n_done, n_replicates)
    fits = concatenate(refits)
    if not len(fits.weights):
        return fits
    probes = Probes(components, density.fair_sample(components, mle, table, 256, rng))
    return fits.permute(probes.align(fits, mle))


def likelihood_ratio_test(
    smaller: Components,
    larger: Components,
    fit: Mixture,
    table: Table,
    rng: np.random.Generator,
    progress: Progress = silent,
) -> float:
    """The bootstrap p-value of the `smaller` mixture, whose MLE is `fit`, against the `larger`.

    The data get the same modest search as each replicate. A better search for the data alone
    would find higher maxima, and make the test reject too often.
    """
    observed = _gains(smaller, larger, fit, table, rng)[0]
    gains: list[float] = []
    for rows in replicates_of(smaller, fit, table.n, N_TEST_REPLICATES, rng):
        gains += _gains(smaller, larger, fit, rows, rng).tolist()
        progress("Likelihood-ratio test", len(gains), N_TEST_REPLICATES)
    return (1 + sum(gain >= observed for gain in gains)) / (1 + len(gains))


def _gains(
    smaller: Components,
    larger: Components,
    fit: Mixture,
    rows: Replicates | Table,
    rng: np.random.Generator,
) -> Array:
    """For each data set, the log-likelihood that the larger mixture gains."""
    null = climb(Problem(smaller, rows), fit.repeat(_n_tables(rows)), _REFIT).log_likelihood
    tables = [rows] if isinstance(rows, Table) else list(map(Table, rows.values, rows.counts))
    if isinstance(rows, Replicates):
        rows = replace(rows, runs_per_table=_TEST_STARTS)
    with np.errstate(all="ignore"):
        starts = concatenate([make_starts(larger, table, _TEST_STARTS, rng) for table in tables])
    runs = climb(Problem(larger, rows), starts, _TEST_REFIT)
    heights = np.where(_regular(larger, runs), runs.log_likelihood, -np.inf)
    return np.maximum(heights.reshape(len(tables), -1).max(axis=1) - null, 0)
