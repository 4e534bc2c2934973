"""The search for the maximum-likelihood estimate: many starts, and every maximum they reach."""

from dataclasses import dataclass, replace

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.data import Dataset
from mixcheck.core.errors import DegenerateFitError
from mixcheck.core.mixture import Mixture, concatenate, match_components, stack
from mixcheck.core.progress import Progress, silent
from mixcheck.core.rows import Rows, Table
from mixcheck.em import density
from mixcheck.em.collapse import take_census
from mixcheck.em.driver import DEFAULTS, SAME_POINT, Runs, Settings, Status, climb
from mixcheck.em.family import Components
from mixcheck.em.regroup import regrouped, underfitted_sites
from mixcheck.em.starts import make_starts
from mixcheck.em.step import Problem, is_usable

_N_STARTS = 100
_MANY_PARAMETERS = 100  # beyond this, half as many starts are made
_REGROUPINGS = 6
_SEED_ROWS = 2048
_MOST_CONTENDERS = 8
_CONTENDING = 3.0  # a maximum of the summary this many nats behind the best may yet win
_RIVAL = 25.0  # and one this far behind may yet hold some of the posterior


@dataclass(frozen=True)
class Maximum:
    """Where some starts ended, in working units, with components ordered by their means."""

    mixture: Mixture
    log_likelihood: float
    n_starts: int
    converged: bool
    history: Array
    distinct_rows: Array  # (K,), the effective number that each component rests on


@dataclass(frozen=True)
class Search:
    """The regular maxima, best first, and what became of the other starts."""

    maxima: tuple[Maximum, ...] = ()
    n_collapsed: int = 0
    n_abandoned: int = 0

    @property
    def n_starts(self) -> int:
        return sum(m.n_starts for m in self.maxima) + self.n_collapsed + self.n_abandoned

    def best(self) -> Maximum:
        """The MLE. Raises `DegenerateFitError` if there is none."""
        if not self.maxima:
            raise DegenerateFitError(
                f"All {self.n_starts} starts collapsed: a component shrank onto a few tied values "
                "or outliers, where the likelihood has no maximum. Use fewer components."
            )
        return self.maxima[0]

    def __add__(self, other: "Search") -> "Search":
        maxima = list(self.maxima)
        for found in other.maxima:
            index = index_of(maxima, found)
            if index is None:
                maxima.append(found)
            else:
                known = maxima[index]
                better = found if found.log_likelihood > known.log_likelihood + 1e-6 else known
                maxima[index] = replace(better, n_starts=known.n_starts + found.n_starts)
        return Search(
            tuple(sorted(maxima, key=lambda maximum: -maximum.log_likelihood)),
            self.n_collapsed + other.n_collapsed,
            self.n_abandoned + other.n_abandoned,
        )


def index_of(maxima: list[Maximum] | tuple[Maximum, ...], found: Maximum) -> int | None:
    """Which of `maxima` is the same point as `found`. Equal heights are not enough."""
    for index, known in enumerate(maxima):
        close = abs(known.log_likelihood - found.log_likelihood) < 0.05
        if close and match_components(found.mixture, known.mixture)[1] < SAME_POINT:
            return index
    return None


@dataclass(frozen=True)
class Searcher:
    """Looks for the maxima of one mixture's likelihood on one data set.

    On large data the starts run on a stand-in, a summary in one dimension and a sample in more,
    and the contenders are finished on all the rows.
    """

    components: Components
    data: Dataset
    rng: np.random.Generator
    settings: Settings = DEFAULTS
    progress: Progress = silent
    bounded: bool = False  # a ridge bounds the likelihood, so that nothing counts as collapsed

    def search(self, n_starts: int | None = None, given: Mixture | None = None) -> Search:
        """Climb from `n_starts` starts, the `given` ones first, then try to better the best."""
        if n_starts is None:
            n_starts = _N_STARTS // (1 + (self.components.spec.n_parameters > _MANY_PARAMETERS))
        found = Search()
        if given is not None:
            found, n_starts = self.climb_from(given), n_starts - len(given.weights)
        if not n_starts:
            return found
        stand_in = self._stand_in()
        table = self.data.parts.local.table if stand_in is None else stand_in
        seeds = table if len(table) <= _SEED_ROWS else self.data.sample(_SEED_ROWS, self.rng)
        with np.errstate(all="ignore"):
            rough = self._explore(make_starts(self.components, seeds, n_starts, self.rng), stand_in)
            several = n_starts > 1 and self.components.spec.n_components > 1
            for _ in range(_REGROUPINGS if several and rough.maxima else 0):
                best = rough.maxima[0]
                sites = underfitted_sites(self.components, best.mixture, self.data)
                if sites and stand_in is not None:
                    stand_in = self._stand_in(around=concatenate([best.mixture, *sites]))
                starts = regrouped(self.components, best.mixture, seeds, sites)
                rough += self._explore(starts, stand_in)
                if rough.maxima[0].log_likelihood < best.log_likelihood + 1e-2:
                    break
        return found + self._finish(rough, stand_in)

    def climb_from(self, starts: Mixture) -> Search:
        """The maxima that a batch of starts leads to."""
        stand_in = self._stand_in(around=starts) if self.data.summarizable else None
        return self._finish(self._explore(starts, stand_in), stand_in)

    def _stand_in(self, around: Mixture | None = None) -> Table | None:
        spec = self.components.spec
        if not self.settings.accelerate:
            return None
        if self.data.summarizable:
            return self.data.summary(around)
        size = max(_SEED_ROWS, 40 * spec.n_components * spec.n_columns)
        if self.data.n_distinct <= 2 * size and self.data.parts.all_local:
            return None
        if around is None:
            return self.data.sample(size, self.rng)
        table = self.data.sample(self.data.n_distinct, self.rng)
        return density.fair_sample(self.components, around, table, size, self.rng)

    def _run(self, rows: Rows, starts: Mixture) -> Runs:
        problem = Problem(self.components, rows)
        return climb(problem, starts, self.settings, rivals=True, progress=self.progress)

    def _explore(self, starts: Mixture, stand_in: Table | None) -> Search:
        usable = is_usable(starts)
        lost = Search(n_collapsed=int((~usable).sum()))
        if not usable.any():
            return lost
        runs = self._run(self.data if stand_in is None else stand_in, starts.take(usable))
        return lost + self._collect(runs, np.ones(usable.sum()))

    def _finish(self, rough: Search, stand_in: Table | None) -> Search:
        """Take the contenders among a stand-in's maxima to the maxima of all the rows."""
        if stand_in is None:
            return rough
        reach = _CONTENDING
        if not self.data.summarizable:
            # A sample's maximum is about P / 2 of its own nats below that of all the rows.
            reach = _RIVAL + self.components.spec.n_parameters * self.data.n / len(stand_in)
        found, waiting = replace(rough, maxima=()), list(rough.maxima)
        while waiting:
            best = max(m.log_likelihood for m in [*waiting, *found.maxima])
            contenders = [m for m in waiting if m.log_likelihood > best - reach][:_MOST_CONTENDERS]
            if not contenders or len(found.maxima) >= _MOST_CONTENDERS:
                break
            waiting = waiting[len(contenders) :]
            runs = self._run(self.data, stack([m.mixture for m in contenders]))
            earlier = [m.history for m in contenders] if self.data.summarizable else None
            found += self._collect(runs, np.array([m.n_starts for m in contenders]), earlier)
        if self.data.summarizable:
            return found + Search(tuple(waiting))
        return found + Search(n_abandoned=sum(m.n_starts for m in waiting))

    def _collect(self, runs: Runs, n_starts: Array, earlier: list[Array] | None = None) -> Search:
        """Apply the collapse rule, on the real rows, to where each run ended."""
        spec = self.components.spec
        totals = np.bincount(runs.leader, n_starts, minlength=len(n_starts)).astype(int)
        n_collapsed = int(totals[runs.status == Status.COLLAPSED].sum())
        n_abandoned = int(totals[runs.status == Status.ABANDONED].sum())
        ended = np.flatnonzero(np.isin(runs.status, [Status.CONVERGED, Status.EXHAUSTED]))
        if not len(ended):
            return Search((), n_collapsed, n_abandoned)
        with np.errstate(all="ignore"):
            mixtures = spec.family.ordered(runs.mixture.take(ended))
            census = take_census(self.components, self.data, mixtures)
        regular = np.logical_or(self.bounded, ~census.collapsed.any(axis=1))
        maxima = tuple(
            Maximum(
                mixtures.take(index),
                float(census.log_likelihood[index]),
                int(totals[run]),
                bool(runs.status[run] == Status.CONVERGED),
                _joined(earlier[run], runs.history(run)) if earlier else runs.history(run),
                census.distinct[index],
            )
            for index, run in enumerate(ended.tolist())
            if regular[index]
        )
        return Search() + Search(
            maxima, n_collapsed + int(totals[ended[~regular]].sum()), n_abandoned
        )


def _joined(on_summary: Array, on_rows: Array) -> Array:
    """One history, less any rounds that the summary's small error lifts too high."""
    return np.append(on_summary[on_summary <= on_rows[0]], on_rows)
