"""Validated data in working units, whether in memory or spread over partitions."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Protocol, TypeVar

import jax
import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.blocks import BlockFunction
from mixcheck.core.mixture import Mixture
from mixcheck.core.rows import Table
from mixcheck.core.scaling import Scaling
from mixcheck.core.summary import Bins, bin_rows, edges_around, lumps, merge_bins, nodes_of

Outcome = TypeVar("Outcome")

# One column with more distinct values than this is summarised.
SUMMARY_THRESHOLD = 768
_BASE_BINS = 96
_EDGES_PER_SD = 3


@dataclass(frozen=True)
class Part:
    """Distinct rows in sorted order: as the user gave them, and in working units."""

    raw: Array  # (m, d)
    table: Table

    @classmethod
    def of(cls, raw: Array, counts: Array, scaling: Scaling) -> "Part":
        return cls(raw, Table(scaling.to_working(raw), counts))


class Parts(Protocol):
    """Where the rows are kept."""

    @property
    def local(self) -> Part:
        """The rows that are at hand: all of them, or a sample drawn across all partitions."""

    @property
    def all_local(self) -> bool: ...

    def map(self, function: Callable[[Part], Outcome]) -> list[Outcome]:
        """Apply a picklable function to each part that holds rows, where that part is."""


@dataclass(frozen=True)
class InMemory:
    """Rows in one part."""

    local: Part
    all_local: bool = True

    def map(self, function: Callable[[Part], Outcome]) -> list[Outcome]:
        return [function(self.local)]


@dataclass(frozen=True)
class Dataset:
    """All the rows, what is known of them, and smaller tables that stand in for them."""

    parts: Parts
    scaling: Scaling
    names: tuple[str, ...]
    n: float  # rows, or the sum of their weights
    n_distinct: int  # across partitions, an upper bound
    mean: Array  # (d,), in working units like the three below
    sd: Array
    lowest: Array
    highest: Array
    given: Table | None = None  # the rows in the user's order and units, if they are in memory

    @property
    def n_columns(self) -> int:
        return len(self.names)

    @property
    def log_jacobian(self) -> float:
        """What turns a log-likelihood in working units into one in the user's units."""
        return self.n * float(self.scaling.log_jacobian(self.mean))  # it is linear in y

    @property
    def resolution(self) -> Array:
        return self.parts.local.table.resolution

    @property
    def summarizable(self) -> bool:
        return self.n_columns == 1 and (
            self.n_distinct > SUMMARY_THRESHOLD or not self.parts.all_local
        )

    @property
    def can_be_sampled(self) -> bool:
        """Whether the rows, or a faithful summary, are at hand for the many passes of NUTS."""
        return self.summarizable or self.parts.all_local

    def total(
        self, function: BlockFunction, static: Hashable, parameters: Any, runs: Array | None = None
    ) -> Any:
        """Sum over every row; see `Rows`."""
        sums = self.parts.map(partial(_total, function, static, parameters))
        return jax.tree.map(lambda *leaves: sum(leaves), *sums)

    def sample(self, size: int, rng: np.random.Generator) -> Table:
        """Up to `size` rows, drawn with replacement and weighted to stand for all of them."""
        table = self.parts.local.table
        if len(table) <= size:
            return Table(table.values, table.counts * (self.n / table.n))
        # One draw from each of `size` equal shares of the sorted rows.
        marks = (np.arange(size) + rng.random(size)) * (table.n / size)
        drawn = np.searchsorted(self._cumulative_counts[:-1], marks, side="right")
        rows, repeats = np.unique(drawn, return_counts=True)
        return Table(table.values[rows], repeats * (self.n / size))

    def bins(self, edges: Array) -> Bins:
        """The moments of one-dimensional rows between `edges`, which are extended to hold all."""
        lowest, beyond = self.lowest[0], np.nextafter(self.highest[0], np.inf)
        edges = np.unique(np.clip(np.append(edges, [lowest, beyond]), lowest, beyond))
        return merge_bins(self.parts.map(partial(_bin, edges)))

    def even_edges(self, n_bins: int) -> Array:
        """Edges at equal steps of probability, and at equal steps of value for the tails."""
        table = self.parts.local.table
        rows = np.searchsorted(self._cumulative_counts, np.arange(n_bins) * (table.n / n_bins))
        return np.append(
            table.values[rows, 0], np.linspace(self.lowest[0], self.highest[0], n_bins + 1)
        )

    def summary(self, around: Mixture | None = None, level: int = 0) -> Table:
        """Nodes that stand for one-dimensional rows, made finer `around` some components.

        Each level halves the bins, which cuts the error about sixteenfold.
        """
        if around is None and level == 0:
            return self._base_summary
        edges = [np.union1d(self._base_bins.edges, self.even_edges(_BASE_BINS * 2**level))]
        if around is not None:
            per_sd = _EDGES_PER_SD * 2**level
            locations, sds = around.locations.ravel(), around.sds.ravel()
            fine = edges_around(locations, sds, per_sd).reshape(len(sds), -1)
            home = np.clip(np.searchsorted(edges[0], fine), 1, len(edges[0]) - 1)
            edges.append(fine[np.diff(edges[0])[home - 1] > sds[:, None] / per_sd])
        return nodes_of(self.bins(np.concatenate(edges)))

    @cached_property
    def fine_bins(self) -> Bins:
        """Bins in which even a very narrow component shows."""
        return self.bins(np.append(self._base_bins.edges, self.even_edges(1024)))

    @cached_property
    def _base_summary(self) -> Table:
        return nodes_of(self._base_bins)

    @cached_property
    def _base_bins(self) -> Bins:
        bins = self.bins(self.even_edges(_BASE_BINS))
        lumpy = lumps(bins)
        if not lumpy.any():
            return bins
        finer = edges_around(bins.means[lumpy], bins.sds[lumpy], per_sd=2)
        return self.bins(np.append(bins.edges, finer))

    @cached_property
    def _cumulative_counts(self) -> Array:
        return np.cumsum(self.parts.local.table.counts)


def _total(function: BlockFunction, static: Hashable, parameters: Any, part: Part) -> Any:
    return part.table.total(function, static, parameters)


def _bin(edges: Array, part: Part) -> Bins:
    return bin_rows(part.table, edges)
