"""The search for the maximum-likelihood estimate: many starts, and every maximum they reach."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from mixcheck.core import thresholds
from mixcheck.core.arrays import Array
from mixcheck.core.data.dataset import Dataset
from mixcheck.core.data.points import points_of
from mixcheck.core.data.stand_ins import SAMPLE_ROWS, StandIn, thinned
from mixcheck.core.data.strata import Stratum
from mixcheck.core.layout import Layout
from mixcheck.core.mixture import Mixture, concatenate, stack
from mixcheck.em.collapse import has_escaped, support_of
from mixcheck.em.distribution import evaluate
from mixcheck.em.families import Components, components_of
from mixcheck.em.problem import Problem
from mixcheck.em.search.clumps import clump_charges
from mixcheck.em.search.driver import DEFAULTS, MANY_PARAMETERS, Ends, Settings, Status, maximize
from mixcheck.em.search.maxima import Maximum, Search
from mixcheck.em.search.regroup import grown, regrouped, underfitted_sites, with_sites
from mixcheck.em.search.starts import joined, make_starts

N_STARTS = 100
N_ROUGH_STARTS = 10
_REGROUPINGS = 6
_MOST_CONTENDERS = 8
_CONTENDING = 3.0  # a maximum of the summary this many nats behind the best may yet win
_RIVAL = 25.0  # and one this far behind may yet hold some of the posterior


@dataclass(frozen=True)
class Searcher:
    """Looks for the maxima of one mixture's likelihood on one data set.

    On large data the starts run on a stand-in, and the contenders are finished on all the rows.
    With rough settings the stand-in is coarser, and only the best is finished.
    """

    layout: Layout
    data: Dataset
    rng: np.random.Generator
    settings: Settings = DEFAULTS
    ridge: Any = 0.0  # it bounds the likelihood, so that nothing counts as collapsed

    def search(
        self, n_starts: int | None = None, given: Mixture | None = None, least: float = -np.inf
    ) -> Search:
        """Run a batch of starts, the `given` ones first.

        Without `n_starts`, further batches follow for as long as the best maximum is unconfirmed,
        unless its log-likelihood is under the `least` that matters.
        """
        found = Search(self.layout) if given is None else self.refine(given)
        if n_starts is not None:
            left = n_starts - (0 if given is None else len(given.weights))
            return found + self._batch(left)[0] if left > 0 else found
        size = N_STARTS // (1 + (self.layout.n_parameters > MANY_PARAMETERS))
        if not self.problem.closed_form or self.layout.n_groups > 4:
            size //= 2
        for _ in range(thresholds.MOST_BATCHES):
            batch, n_direct = self._batch(size)
            earlier, found = found, found + batch
            if not found.maxima or self.layout.n_components == 1 or not self.settings.accelerate:
                return found
            best = found.best_beyond_chance().log_likelihood
            if batch.n_starts_at(best) and (
                earlier.n_starts_at(best) or n_direct >= thresholds.CONFIRMING_STARTS
            ):
                return found
            if found.best().log_likelihood < least:
                break
        return replace(found, unfinished=True)

    def screen(self, *given: Mixture) -> Search:
        """A short search, from a few fresh starts and any batches that are given."""
        return self._batch(N_ROUGH_STARTS, *given)[0]

    def follow(self, *given: Mixture) -> Search:
        """The shortest search: from these batches alone."""
        stand_in = self.stand_in()
        with np.errstate(all="ignore"):
            return self._finish(self._explore(joined(self.layout, given), stand_in), stand_in)

    def refine(self, starts: Mixture) -> Search:
        """The maxima that a batch of starts leads to."""
        stand_in = self.stand_in(around=starts)
        if stand_in.is_sample and not self.settings.rough:
            stand_in = StandIn()
        return self._finish(self._explore(starts, stand_in), stand_in)

    @cached_property
    def problem(self) -> Problem:
        return Problem(self.layout, self.data, self.ridge)

    @cached_property
    def points(self) -> Stratum:
        """What starts are made from."""
        return thinned(
            self.data.points, SAMPLE_ROWS // (4 if self.layout.n_columns == 1 else 1), self.rng
        )

    def starts(self, n_starts: int) -> Mixture:
        """Where rows are censored, half of the starts look at the closed rows alone."""
        layout, rows = self.layout, self.data.local
        if layout.n_components == 1:
            n_starts = min(n_starts, 1 if self.problem.closed_form else 6)
        n_closed = n_starts // 2 if self.data.forms & {"below", "above"} else 0
        starts = make_starts(layout, self.points, n_starts - n_closed, self.rng)
        if n_closed:
            closed = thinned(points_of(rows, closed_only=True), len(self.points), self.rng)
            starts = concatenate([starts, make_starts(layout, closed, n_closed, self.rng)])
        if layout.n_labels == layout.n_components:
            return starts
        # The last label starts with between half and all of the rows that it could have given.
        held = sum(each.n for each in rows if each.kind.holds_point and not each.kind.window)
        last = np.clip(self.rng.uniform(0.5, 1, (n_starts, 1)) * held / rows.n, 1e-3, 1 - 1e-6)
        shares = np.hstack([starts.weights * (1 - last), last])
        by_group = np.repeat(shares[:, None], layout.n_groups, axis=1)
        return layout.with_shares(joined(layout, [starts]), by_group)

    def grown(self, smaller: Mixture) -> Mixture:
        """Starts that add a component to a fit which has one fewer."""
        with np.errstate(all="ignore"):
            sites = underfitted_sites(self.layout, smaller, self.data)
            return grown(self.layout, smaller, self.points, sites, self.rng)

    def stand_in(self, around: Mixture | None = None) -> StandIn:
        """What many starts run on. It does justice to the components of `around`."""
        if not self.settings.accelerate:
            return StandIn()
        layout, rough, odds = self.layout, self.settings.rough, None
        size = max(SAMPLE_ROWS // (1 + rough), 40 * layout.n_components * layout.n_columns)
        if layout.n_columns == 1:
            size //= 4
        elif around is not None:
            odds = partial(fair_odds, components_of(layout), around.take(0))
        rough = rough or not self.problem.closed_form
        return self.data.stand_ins.for_search(size, self.rng, around, odds, rough)

    def _batch(self, n_starts: int, *given: Mixture) -> tuple[Search, int]:
        """Explore, then regroup the best. Also says how many starts reached the best unaided."""
        layout, stand_in = self.layout, self.stand_in()
        regroupings = 1 if self.settings.rough else _REGROUPINGS
        with np.errstate(all="ignore"):
            starts = joined(layout, [self.starts(n_starts), *given])
            direct = found = self._explore(starts, stand_in)
            if not found.maxima:
                return found, 0
            for _ in range(regroupings if n_starts > 1 and layout.n_components > 1 else 0):
                best = found.best()
                sites = underfitted_sites(layout, best.mixture, self.data)
                if sites and stand_in.rows is not None:
                    stand_in = self.stand_in(with_sites(best.mixture, sites).take(None))
                starts = regrouped(layout, best.mixture, self.points, sites, self.rng)
                found += self._explore(starts, stand_in)
                if found.best().standing < best.standing + 1e-2:
                    break
        n_direct = direct.n_starts_at(found.best_beyond_chance().log_likelihood)
        return self._finish(found, stand_in), n_direct

    def _run(self, stand_in: StandIn, starts: Mixture) -> Ends:
        problem = replace(self.problem, rows=self.data if stand_in.rows is None else stand_in.rows)
        # A sample's log-likelihood says little about that of all the rows.
        settings = replace(self.settings, aim=-np.inf) if stand_in.is_sample else self.settings
        with np.errstate(all="ignore"):
            vectors = self.layout.pack(starts)
        return maximize(problem, vectors, settings, racing=True)

    def _explore(self, starts: Mixture, stand_in: StandIn) -> Search:
        ends = self._run(stand_in, starts)
        return self._collect(ends, np.ones(len(ends.status)))

    def _finish(self, explored: Search, stand_in: StandIn) -> Search:
        """Take the contenders among a stand-in's maxima to the maxima of all the rows."""
        if stand_in.rows is None:
            return explored
        reach, most = _CONTENDING, 1 if self.settings.rough else _MOST_CONTENDERS
        if stand_in.is_sample:
            # A sample's maximum is about P / 2 of its own nats below that of all the rows.
            reach = _RIVAL + self.layout.n_parameters * self.data.n / len(stand_in.rows)
        found, waiting = replace(explored, maxima=()), list(explored.maxima)
        while waiting:
            best = max(m.standing for m in [*waiting, *found.maxima])
            contenders = [m for m in waiting if m.standing > best - reach][:most]
            if not contenders or len(found.maxima) >= most:
                break
            waiting = waiting[len(contenders) :]
            ends = self._run(StandIn(), stack([m.mixture for m in contenders]))
            earlier = None if stand_in.is_sample else [m.history for m in contenders]
            found += self._collect(ends, np.array([m.n_starts for m in contenders]), earlier)
        if stand_in.is_sample:
            return found + Search(self.layout, n_abandoned=sum(m.n_starts for m in waiting))
        return found + Search(self.layout, tuple(waiting))

    def _collect(self, ends: Ends, n_starts: Array, earlier: list[Array] | None = None) -> Search:
        """Apply the collapse rule, on the real rows, to where each run ended."""
        totals = np.bincount(ends.leader, n_starts, minlength=len(n_starts)).astype(int)
        n_collapsed = int(totals[ends.status == Status.COLLAPSED].sum())
        n_abandoned = int(totals[ends.status == Status.ABANDONED].sum())
        ended = np.flatnonzero(np.isin(ends.status, [Status.CONVERGED, Status.EXHAUSTED]))
        if not len(ended):
            return Search(self.layout, (), n_collapsed, n_abandoned)
        with np.errstate(all="ignore"):
            mixtures = self.layout.ordered(self.layout.unpack(ends.vectors[ended]))
            support = support_of(self.problem, mixtures)
            charges = clump_charges(self.layout, mixtures, support, self.data)
            escaped = has_escaped(self.layout.family, self.data.scaling.restore(mixtures))
        regular = np.logical_or(np.any(self.ridge), ~support.collapsed.any(axis=1)) & ~escaped
        maxima = tuple(
            Maximum(
                mixtures.take(index),
                float(support.log_likelihood[index]),
                int(totals[run]),
                bool(ends.status[run] == Status.CONVERGED),
                _one_history(earlier[run], ends.history(run)) if earlier else ends.history(run),
                support.distinct[index],
                0.0 if np.any(self.ridge) else float(charges[index]),
            )
            for index, run in enumerate(ended.tolist())
            if regular[index]
        )
        n_collapsed += int(totals[ended[~regular]].sum())
        return Search(self.layout) + Search(self.layout, maxima, n_collapsed, n_abandoned)


def fair_odds(components: Components, mixture: Mixture, rows: Stratum) -> Array:
    """Odds for a sample of rows in which even the smallest component has an equal share."""
    mass = evaluate(components, mixture.continuous(), rows)[1] * rows.counts
    return (mass / np.maximum(mass.sum(axis=1, keepdims=True), 1e-300)).mean(axis=0)


def _one_history(on_summary: Array, on_rows: Array) -> Array:
    """Less any rounds that the summary's small error lifts too high."""
    return np.append(on_summary[on_summary <= on_rows[0]], on_rows)
