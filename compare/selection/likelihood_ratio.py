"""The bootstrap likelihood-ratio test of one number of components against a larger one."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mixcheck.compare.bootstrap import REFIT, is_regular, n_tables, simulated_rows
from mixcheck.core.arrays import Array
from mixcheck.core.data import SUMMARY_THRESHOLD
from mixcheck.core.families import family_named
from mixcheck.core.mixture import Mixture, concatenate
from mixcheck.core.prepare import prepare
from mixcheck.core.progress import Progress, silent
from mixcheck.core.rows import Replicates, Table
from mixcheck.core.spec import COVARIANCE_TYPES
from mixcheck.em import density
from mixcheck.em.driver import Settings, climb
from mixcheck.em.family import Components
from mixcheck.em.starts import make_starts
from mixcheck.em.step import Problem

N_REPLICATES = 99
_SEARCH = Settings(tol=1e-2, max_iter=25)
_N_STARTS = 10
_BEST_SHARE = 1 / 3  # a half would lift a 5% test to about 6%
_MOST_ROWS = 200_000  # of one column; the null gain grows only as log log n


def likelihood_ratio_test(
    smaller: Components,
    larger: Components,
    fit: Mixture,
    best_gain: float,
    table: Table,
    rng: np.random.Generator,
    progress: Progress = silent,
) -> float:
    """The bootstrap p-value of the `smaller` mixture, whose MLE is `fit`, against the `larger`.

    The data get the same modest search as each replicate. A better search for the data alone
    would find higher chance maxima, and make the test reject too often. Yet the modest one can
    miss a small, narrow component, so a share of the full search's `best_gain` counts too.
    """
    observed = max(_gains(smaller, larger, fit, table, rng)[0], _BEST_SHARE * best_gain)
    gains: list[float] = []
    for rows in _replicates(smaller, fit, round(table.n), rng):
        gains += _gains(smaller, larger, fit, rows, rng).tolist()
        progress("Likelihood-ratio test", len(gains), N_REPLICATES)
    return (1 + sum(gain >= observed for gain in gains)) / (1 + len(gains))


def _replicates(
    components: Components, fit: Mixture, n_rows: int, rng: np.random.Generator
) -> Iterator[Replicates | Table]:
    """Simulated rows, summarised as the data would be.

    Under the null the gain comes from chance clumps of rows. The intervals' fixed grid blurs
    those, which would make the test reject too often.
    """
    if components.spec.n_columns > 1 or n_rows <= SUMMARY_THRESHOLD:
        yield from simulated_rows(components, fit, n_rows, N_REPLICATES, rng)
        return
    shape = (min(n_rows, _MOST_ROWS),)
    tables = [
        _summary(density.simulate(components, fit, shape, rng)[0]) for _ in range(N_REPLICATES)
    ]
    # Padding repeats a real node, and counts zero.
    length = max(map(len, tables))
    values = [np.pad(each.values, ((0, length - len(each)), (0, 0)), "edge") for each in tables]
    counts = [np.pad(each.counts, (0, length - len(each))) for each in tables]
    yield Replicates(np.stack(values), np.stack(counts))


def _summary(values: Array) -> Table:
    """Working values can have any sign, whatever the family, so they are prepared as Gaussian."""
    data = prepare(values, family_named("gaussian"), COVARIANCE_TYPES["diag"])
    nodes = data.summary()
    return Table(data.scaling.to_user(nodes.values), nodes.counts)


def _gains(
    smaller: Components,
    larger: Components,
    fit: Mixture,
    rows: Replicates | Table,
    rng: np.random.Generator,
) -> Array:
    """For each data set, the log-likelihood that the larger mixture gains."""
    null = climb(Problem(smaller, rows), fit.repeat(n_tables(rows)), REFIT).log_likelihood
    tables = [rows] if isinstance(rows, Table) else list(map(Table, rows.values, rows.counts))
    if isinstance(rows, Replicates):
        rows = replace(rows, runs_per_table=_N_STARTS)
    with np.errstate(all="ignore"):
        starts = concatenate([make_starts(larger, table, _N_STARTS, rng) for table in tables])
    runs = climb(Problem(larger, rows), starts, _SEARCH)
    heights = np.where(is_regular(larger, runs), runs.log_likelihood, -np.inf)
    return np.maximum(heights.reshape(len(tables), -1).max(axis=1) - null, 0)
