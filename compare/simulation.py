"""The parametric bootstrap: simulate data sets from a fit, and refit them all in a batch."""

from collections.abc import Iterator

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
from mixcheck.em.step import Problem

N_REPLICATES = 1000
REFIT = Settings(tol=1e-4, max_iter=100)  # within 0.015 standard errors of the maximum
_BATCH_VALUES = 2**21
_GRID_EDGES = 64  # for each component, so that two components fill one block of rows


def _batch_sizes(n_replicates: int, values_each: int) -> list[int]:
    size = max(_BATCH_VALUES // values_each, 1)
    return [min(size, n_replicates - start) for start in range(0, n_replicates, size)]


def simulated_rows(
    components: Components,
    mixture: Mixture,
    n_rows: int,
    n_replicates: int,
    rng: np.random.Generator,
) -> Iterator[Replicates | Table]:
    """Batches of simulated data sets. One too large to share a batch comes as a `Table`."""
    if n_rows > CHUNK_ROWS:
        for _ in range(n_replicates):
            yield Table(density.simulate(components, mixture, (n_rows,), rng)[0], np.ones(n_rows))
        return
    for size in _batch_sizes(n_replicates, n_rows * mixture.locations.size):
        values = density.simulate(components, mixture, (size, n_rows), rng)[0]
        yield Replicates(values, np.ones((size, n_rows)))


def _simulated_counts(
    components: Components,
    mixture: Mixture,
    n_rows: int,
    n_replicates: int,
    rng: np.random.Generator,
) -> Iterator[Replicates]:
    """Batches of one-dimensional data sets, each as counts on the same grid."""
    nodes, chances = _grid(components, mixture)
    for size in _batch_sizes(n_replicates, len(nodes) * len(mixture.weights)):
        values = np.broadcast_to(nodes[:, None], (size, len(nodes), 1))
        yield Replicates(values, rng.multinomial(n_rows, chances, size).astype(float))


def _grid(components: Components, mixture: Mixture) -> tuple[Array, Array]:
    """Nodes and probabilities that stand for a one-dimensional mixture.

    Counts on them take the place of rows, so a replicate's cost does not grow with n. Two
    Gauss-Legendre nodes in each cell match the mixture's moments far below sampling error.
    """
    probabilities = special.ndtr(np.linspace(-6.5, 6.5, _GRID_EDGES))
    edges = np.unique(components.ppf(mixture.locations, mixture.sds, probabilities))
    widths = np.diff(edges)[:, None]
    nodes = edges[:-1, None] + widths * (0.5 + np.array([-1, 1]) / np.sqrt(12))
    heights = np.exp(density.log_density(components, mixture, nodes.reshape(-1, 1)))
    chances = (heights.reshape(-1, 2) * widths).ravel()
    return nodes.ravel(), chances / chances.sum()


def n_tables(rows: Replicates | Table) -> int:
    return len(rows.counts) if isinstance(rows, Replicates) else 1


def is_regular(components: Components, runs: Runs) -> Array:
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
    n_rows, (k, d) = round(table.n), mle.locations.shape
    grid_is_smaller = d == 1 and n_rows > 2 * _GRID_EDGES * k
    simulate = _simulated_counts if grid_is_smaller else simulated_rows
    refits, n_done = [], 0
    for rows in simulate(components, mle, n_rows, n_replicates, rng):
        runs = climb(Problem(components, rows), mle.repeat(n_tables(rows)), REFIT)
        refits.append(
            runs.mixture.take(is_regular(components, runs) & (runs.status == Status.CONVERGED))
        )
        n_done += n_tables(rows)
        progress("Bootstrap", n_done, n_replicates)
    fits = concatenate(refits)
    if not len(fits.weights):
        return fits
    probes = Probes(components, density.fair_sample(components, mle, table, 256, rng))
    return fits.permute(probes.align(fits, mle))
