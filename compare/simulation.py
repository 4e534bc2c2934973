"""Data sets drawn from a fit, recorded as the real rows were, and the fit refitted to each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from mixcheck.compare.fitter import Solution
from mixcheck.core.arrays import Array, blocks
from mixcheck.core.data.observations import Observations
from mixcheck.core.data.recording import Recorder
from mixcheck.core.data.strata import FAR_BELOW, Strata, Stratum, side_by_side, stratify
from mixcheck.core.data.summary import bin_rows, nodes_of
from mixcheck.core.mixture import Mixture, concatenate, stack
from mixcheck.core.progress import report
from mixcheck.em.distribution import evaluate
from mixcheck.em.families import components_of
from mixcheck.em.families.components import one_column
from mixcheck.em.problem import Problem
from mixcheck.em.search.driver import CLOSE, Settings, Status
from mixcheck.em.search.refit import Refit, refit

_GRID_EDGES = 33  # for each component
_MOST_ROWS = 20_000  # in a bootstrap replicate, unless a component would get too few
_FEWEST_IN_A_COMPONENT = 400


@dataclass(frozen=True)
class Simulator:
    solution: Solution
    rounded: bool = False  # exact values are put on the grid that the data show

    def rows(self, n_rows: int, rng: np.random.Generator) -> Observations:
        """One data set, as distinct rows."""
        templates = self._recorder.templates(n_rows, rng)
        x = self.solution.distribution().sample_like(templates, rng)
        return self._recorder.record(templates, x, rng).distinct()

    def strata(self, data_sets: Sequence[Observations]) -> Strata:
        """Side by side, each summarised around the fit's components if that makes it shorter."""
        tables = [stratify(rows, self.solution.data.scaling) for rows in data_sets]
        return side_by_side([Strata(tuple(map(self._summary, table))) for table in tables])

    def batches(self, n_rows: int, n_replicates: int, rng: np.random.Generator) -> Iterator[Strata]:
        """Replicates, as many side by side as memory allows."""
        solution = self.solution
        plain = solution.source.n_columns == 1 and not solution.source.local.roles
        exact = not solution.model.atoms and not self.rounded
        on_grid = plain and exact and n_rows > 2 * len(self._edges)
        each = 2 * len(self._edges) if on_grid else n_rows
        for block in blocks(n_replicates, each * solution.mle.mixture.locations.size):
            count = len(range(n_replicates)[block])
            if on_grid:
                nodes, chances = self._grid
                values = np.broadcast_to(nodes[:, None], (count, len(nodes), 1))
                counts = rng.multinomial(n_rows, chances, count).astype(float)
                yield Strata((Stratum(values, counts),))
            else:
                yield self.strata([self.rows(n_rows, rng) for _ in range(count)])

    def refit(self, tables: Strata, settings: Settings) -> Refit:
        """Each of the replicates that lie side by side, from the fit that they were drawn from."""
        starts = stack([self.solution.mle.mixture] * len(tables.strata[0].counts))
        return refit(Problem(self.solution.layout, tables), starts, settings)

    @cached_property
    def _recorder(self) -> Recorder:
        source = self.solution.source
        return Recorder(source.local, source.margins if self.rounded else ())

    @cached_property
    def _edges(self) -> Array:
        """In working units, fine within every component."""
        if self.solution.source.n_columns > 1:
            return np.empty(0)
        mle, components = self.solution.mle.mixture, components_of(self.solution.layout)
        shape = one_column(mle)[1:]
        quantiles = components.quantile(special.ndtr(np.linspace(-6, 6, _GRID_EDGES)), *shape)
        return np.unique(mle.locations + quantiles)

    @cached_property
    def _grid(self) -> tuple[Array, Array]:
        """Nodes and probabilities that stand for an exact column.

        Counts on them take the place of rows, so a replicate's cost does not grow with n. Two
        Gauss-Legendre nodes in each cell match the mixture's moments far below sampling error.
        """
        widths = np.diff(self._edges)[:, None]
        nodes = (self._edges[:-1, None] + widths * (0.5 + np.array([-1, 1]) / np.sqrt(12))).ravel()
        points = Stratum(nodes[:, None], np.ones(len(nodes)))
        components = components_of(self.solution.layout)
        log_density = evaluate(components, self.solution.mle.mixture, points)[0]
        chances = (np.exp(log_density).reshape(-1, 2) * widths).ravel()
        return nodes, chances / chances.sum()

    def _summary(self, stratum: Stratum) -> Stratum:
        if stratum.values.shape[1] > 1 or len(stratum) <= len(self._edges):
            return stratum
        edges = np.concatenate([[FAR_BELOW], self._edges, [-FAR_BELOW * 1e100]])
        return nodes_of(bin_rows(stratum, edges), stratum.kind)


def bootstrap(solution: Solution, n_replicates: int, rng: np.random.Generator) -> Mixture:
    """The parametric bootstrap's regular refits, with their labels matched to the MLE's.

    Replicates of very many rows are smaller, and their spread is scaled to the data's size.
    """
    layout, mle, n = solution.layout, solution.mle.mixture, solution.data.n
    n_rows = round(min(n, max(_MOST_ROWS, _FEWEST_IN_A_COMPONENT / mle.weights.min())))
    simulator, refits, n_done = Simulator(solution), [], 0
    for tables in simulator.batches(n_rows, n_replicates, rng):
        fits, support, status = simulator.refit(tables, CLOSE)
        refits.append(fits.take((status == Status.CONVERGED) & support.regular))
        n_done += len(status)
        report("Bootstrap", n_done, n_replicates)
    fits = concatenate(refits)
    if not len(fits.weights):
        return fits
    centre, vectors = layout.pack(mle), layout.pack(fits.permute(solution.anchors.align(fits, mle)))
    return layout.unpack(centre + (vectors - centre) * np.sqrt(n_rows / n))
