"""Rows that stand in for the data: a summary of one column, or a weighted sample.

Two callers choose among them for EM. Sums near a fit use `Solution.rows`, and many starts run on
`Searcher.stand_in`.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from mixcheck.core.arrays import Array, systematic_sample
from mixcheck.core.data.observations import Observations
from mixcheck.core.data.strata import FAR_BELOW, Kind, Strata, Stratum
from mixcheck.core.data.summary import Bins, bin_rows, edges_around, lumps, merge_bins, nodes_of
from mixcheck.core.mixture import Mixture

Outcome = TypeVar("Outcome")
Odds = Callable[[Stratum], Array]

SUMMARY_THRESHOLD = 768  # one column with more distinct rows than this is summarised
SAMPLE_ROWS = 2048
_BASE_BINS = 96
_EDGES_PER_SD = 3
_FEWEST_OF_A_KIND = 16


@dataclass(frozen=True)
class Part:
    """Distinct rows in sorted order: as the user gave them, and as strata in working units."""

    raw: Observations
    rows: Strata


@dataclass(frozen=True)
class Parts:
    """Where the rows are kept."""

    local: Part  # all of them, or a sample drawn across all partitions
    map_partitions: Callable[[Callable[[Part], Any]], list[Any]] | None = None

    @property
    def all_local(self) -> bool:
        return self.map_partitions is None

    def map(self, function: Callable[[Part], Outcome]) -> list[Outcome]:
        """Apply a picklable function to each part that holds rows, where that part is."""
        return self.map_partitions(function) if self.map_partitions else [function(self.local)]


class StandIn(NamedTuple):
    """What many starts run on."""

    rows: Strata | None = None  # None for all the rows
    is_sample: bool = False  # its maxima are then not those of all the rows


@dataclass(frozen=True)
class StandIns:
    """A summary for one column, which is nearly exact, and samples for anything else."""

    parts: Parts
    n: float
    lowest: Array  # (d,), in working units
    highest: Array

    @cached_property
    def summarizable(self) -> bool:
        """Whether there is a faithful summary, and the rows are many enough to need it."""
        rows, many = self.parts.local.rows, not self.parts.all_local
        if len(self.lowest) > 1 or (many and "between" in rows.forms):
            return False
        return many or sum(len(each) for each in rows if _binnable(each)) > SUMMARY_THRESHOLD

    def faithful(self, around: Mixture | None = None, refinement: int = 0) -> Strata | None:
        """All rows or their summary; None if they are partitioned and have none."""
        if self.summarizable:
            return self.summary(around, refinement)
        return self.parts.local.rows if self.parts.all_local else None

    def in_memory(self) -> Strata:
        """All rows or their summary, or failing that the sample that is at hand."""
        rows = self.parts.local.rows
        return self.faithful() or rows.scaled(self.n / rows.n)

    def for_search(
        self,
        size: int,
        rng: np.random.Generator,
        around: Mixture | None,
        odds: Odds | None,
        rough: bool,
    ) -> StandIn:
        """`size` is that of a sample. A `rough` summary is for passes that cost much a row."""
        rows = self.parts.local.rows
        if len(self.lowest) == 1 and (self.summarizable or self.parts.all_local):
            if self.summarizable or (rough and len(rows) > _BASE_BINS):
                rows = self.summary(around, -2 if rough else 0)
            if sum(len(each) for each in rows if not _binnable(each)) <= size:
                return StandIn(None if rows is self.parts.local.rows else rows)
            kept = (each if _binnable(each) else _fewer(each, size // 2, rng) for each in rows)
            return StandIn(Strata(tuple(kept)), is_sample=True)
        if self.parts.all_local and len(rows) <= 2 * size:
            return StandIn()
        return StandIn(self.sample(size, rng, odds), is_sample=True)

    def sample(self, size: int, rng: np.random.Generator, odds: Odds | None = None) -> Strata:
        """About `size` rows from all strata, weighted to stand for all the rows."""
        rows = self.parts.local.rows
        shares = [max(size * abs(each.n) / rows.n, _FEWEST_OF_A_KIND) for each in rows]
        kept = [
            each if each.kind.window or len(rows) <= size else thinned(each, share, rng, odds)
            for each, share in zip(rows, shares, strict=True)
        ]
        return Strata(tuple(kept)).scaled(self.n / rows.n)

    def summary(self, around: Mixture | None = None, refinement: int = 0) -> Strata:
        """Nodes that stand for one column, made finer `around` some components.

        Each refinement halves the bins, which cuts the error about sixteenfold.
        """
        if around is None and refinement in self._summaries:
            return self._summaries[refinement]
        even = self._even_edges(round(_BASE_BINS * 2.0**refinement))
        edges = [np.union1d(even, self._lump_edges)]
        if around is not None:
            per_sd = _EDGES_PER_SD * 2.0 ** max(refinement, -1)
            locations, sds = around.locations.ravel(), around.sds.ravel()
            fine = edges_around(locations, sds, per_sd).reshape(len(sds), -1)
            home = np.clip(np.searchsorted(edges[0], fine), 1, len(edges[0]) - 1)
            edges.append(fine[np.diff(edges[0])[home - 1] > sds[:, None] / per_sd])
        nodes = [nodes_of(bins, kind) for kind, bins in self._bins(np.concatenate(edges)).items()]
        found = Strata((*nodes, *(each for each in self.parts.local.rows if not _binnable(each))))
        if around is None:
            self._summaries[refinement] = found
        return found

    @cached_property
    def fine_bins(self) -> Bins:
        """Bins of all groups' exact rows, in which even a very narrow component shows."""
        found = self._bins(np.append(self._lump_edges, self._even_edges(1024)))
        return merge_bins([bins for kind, bins in found.items() if kind.form == "exact"])

    @cached_property
    def _summaries(self) -> dict[int, Strata]:
        return {}

    @cached_property
    def _lump_edges(self) -> Array:
        found = self._bins(self._even_edges(_BASE_BINS))
        exact = [bins for kind, bins in found.items() if kind.form == "exact"]
        if not exact:
            return np.empty(0)
        bins = merge_bins(exact)
        lumpy = lumps(bins)
        return edges_around(bins.means[lumpy], bins.sds[lumpy], per_sd=2)

    @cached_property
    def _ranked(self) -> tuple[Array, Array]:
        """All strata's values in rising order, and the running total of their counts."""
        strata = [each for each in self.parts.local.rows if each.kind.form != "point"]
        if len(strata) > 1:
            values = np.concatenate([each.values[:, :1] for each in strata])
            strata = [Stratum(values, np.concatenate([abs(s.counts) for s in strata])).merged()]
        return strata[0].values[:, 0], np.cumsum(strata[0].counts)

    def _even_edges(self, n_bins: int) -> Array:
        """Edges at equal steps of probability and of rank, and of value for the tails."""
        values, totals = self._ranked
        rows = np.searchsorted(totals, np.arange(n_bins) * (totals[-1] / n_bins))
        # Where one value holds most of the count, the others still need their share of edges.
        if len(np.unique(rows)) < n_bins / 2:
            rows = np.append(rows, np.arange(n_bins) * len(values) // n_bins)
        return np.append(values[rows], np.linspace(self.lowest[0], self.highest[0], n_bins + 1))

    def _bins(self, edges: Array) -> dict[Kind, Bins]:
        lowest, beyond = self.lowest[0], np.nextafter(self.highest[0], np.inf)
        edges = np.unique(np.append(np.clip(edges, lowest, beyond), [FAR_BELOW, lowest, beyond]))
        found: dict[Kind, list[Bins]] = {}
        for part in self.parts.map(partial(_bin, edges)):
            for kind, bins in part:
                found.setdefault(kind, []).append(bins)
        return {kind: merge_bins(parts) for kind, parts in found.items()}


def thinned(
    stratum: Stratum, size: float, rng: np.random.Generator, odds: Odds | None = None
) -> Stratum:
    """About `size` of the rows, drawn by their counts or `odds`, and weighted to stand for all."""
    if len(stratum) <= size or stratum.kind.window:
        return stratum
    expected = stratum.counts if odds is None else odds(stratum)
    chance = np.minimum(expected * (size / expected.sum()), 1)
    drawn = systematic_sample(chance, rng)
    counts = stratum.counts[drawn] / chance[drawn]
    return Stratum(stratum.values[drawn], counts * (stratum.n / counts.sum()), stratum.kind)


def _fewer(intervals: Stratum, size: int, rng: np.random.Generator) -> Stratum:
    """Windows with like ends are averaged. A sample of them would not match the rows within."""
    if not intervals.kind.window or len(intervals) <= size:
        return thinned(intervals, size, rng)
    side = math.isqrt(size)
    cells = (intervals.values.argsort(axis=0).argsort(axis=0) * side // len(intervals)) @ [side, 1]
    cells = np.unique(cells, return_inverse=True)[1]
    counts, *sums = (
        np.bincount(cells, intervals.counts * each) for each in (1, *intervals.values.T)
    )
    return Stratum(np.column_stack(sums) / counts[:, None], counts, intervals.kind)


def _binnable(stratum: Stratum) -> bool:
    return stratum.kind.form != "between"


def _bin(edges: Array, part: Part) -> Sequence[tuple[Kind, Bins]]:
    found = []
    for each in filter(_binnable, part.rows):
        own = np.array([0.0, 1.0]) if each.kind.form == "point" else edges
        found.append((each.kind, bin_rows(each, own)))
    return found
