"""The loops that take a batch of starts to their maxima, for any family and any rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np

from mixcheck.core import thresholds
from mixcheck.core.arrays import AnyArray, Array
from mixcheck.core.data.strata import add
from mixcheck.core.mixture import Mixture
from mixcheck.core.progress import report
from mixcheck.em.algorithm import em_step, iterate, responsibilities
from mixcheck.em.collapse import is_usable
from mixcheck.em.information import advance, information_at
from mixcheck.em.problem import Block, Problem
from mixcheck.em.search.matching import gaps

MANY_PARAMETERS = 100
VAST_PARAMETERS = 800  # one information matrix then costs as much as a whole search
_PARAMETERS_PER_ROUND = 30  # the information costs about one round for each this many parameters
_CROWD = 16  # runs
_PATIENCE = 25  # the rounds for which a racing run may trail, and the nats by which
_HOPE = 20  # rounds like the last, which a run may need to reach its aim
_MOST_DAMPING = 1e6
_NEARLY_THERE = 1e-3  # nats; a run this close that cannot rise has met rounding error


class Status(IntEnum):
    RUNNING = 0
    CONVERGED = 1
    COLLAPSED = 2
    EXHAUSTED = 3  # reached max_iter, or could not rise
    MERGED = 4  # met another run, which went on for both
    ABANDONED = 5  # too far behind to catch up


@dataclass(frozen=True)
class Settings:
    """When to stop. `tol` bounds the nats that remain to the maximum, not the last step."""

    tol: float = 1e-7
    max_iter: int = 1000
    accelerate: bool = True
    rough: bool = False  # give up early on runs that trail, and spare a costly information matrix
    aim: float = -np.inf  # a log-likelihood; a run ends once it is clear that it will fall short


DEFAULTS = Settings()  # for the MLE
CLOSE = Settings(tol=1e-4, max_iter=100)  # for intervals: within 0.015 standard errors
ROUGH = Settings(tol=1e-2, max_iter=20, rough=True)  # where only the log-likelihood is compared


class Ends(NamedTuple):
    """Where each run of a batch ended."""

    vectors: Array
    log_likelihood: Array
    status: Array
    leader: Array  # the run that went on for each one
    histories: Array  # (rounds, runs), the log-likelihood after each round; NaN once it has ended

    def history(self, run: int) -> Array:
        return self.histories[:, run][~np.isnan(self.histories[:, run])]


def maximize(
    problem: Problem,
    starts: Array,
    settings: Settings = DEFAULTS,
    *,
    racing: bool = False,
) -> Ends:
    """Run EM from starts (runs, P) until each converges, collapses or runs out of rounds.

    Runs that are `racing` share their rows, and stop when they meet or fall hopelessly behind.
    """
    with np.errstate(all="ignore"):  # collapsing runs overflow; `is_usable` catches them
        runs, histories = _Runs(problem, starts, settings), []
        textbook = problem.closed_form and not settings.accelerate
        rounds = runs.textbook() if textbook else runs.accelerated(racing and settings.accelerate)
        for moved in islice(rounds, settings.max_iter):
            histories.append(np.where(moved, runs.log_likelihood, np.nan))
            if racing:
                layout = problem.layout
                report(
                    f"EM, {layout.family.name} K={layout.n_components}",
                    len(starts) - len(runs.running),
                    len(starts),
                )
            if not len(runs.running):
                break
        if not (settings.rough and runs.is_large):
            runs.newton_step(runs.running, move=False)
        runs.status[runs.running] = Status.EXHAUSTED
        if racing:
            runs.merge_twins()
        if problem.layout.n_groups > 1:  # Newton's steps run on past the least share of a group
            runs.vectors = problem.layout.pack(problem.layout.unpack(runs.vectors))
    return Ends(runs.vectors, runs.log_likelihood, runs.status, runs.leader, np.array(histories))


class _Runs:
    """A batch of runs, each at the best point that it has reached."""

    def __init__(self, problem: Problem, starts: Array, settings: Settings) -> None:
        self.problem, self.settings = problem, settings
        self.vectors, self.leader = starts.copy(), np.arange(len(starts))
        self.log_likelihood, self.following = self._evaluate(self.leader, self.vectors)
        self.status = np.where(np.isfinite(self.log_likelihood), Status.RUNNING, Status.COLLAPSED)
        self.singular = np.zeros(len(starts), dtype=bool)
        self.reach = np.full(len(starts), 4.0)  # SQUAREM's longest step
        self.damping = np.full(len(starts), 0.01 if problem.closed_form else 1.0)  # Newton's

    @property
    def tol(self) -> float:
        """A sum over n rows has rounding errors, and fractional weights shrink all gaps alike."""
        n = self.problem.rows.n
        return max(self.settings.tol * min(n, 1), 2e-15 * n)

    @property
    def is_large(self) -> bool:
        """Whether EM can do without the information, and it costs more than all else."""
        return self.problem.closed_form and self.problem.layout.n_parameters > MANY_PARAMETERS

    @property
    def running(self) -> Array:
        return np.flatnonzero(self.status == Status.RUNNING)

    def textbook(self) -> Iterator[Array]:
        """A round is one EM step. Each yields which runs took part."""
        for vectors, log_likelihood in iterate(self.problem, self.following):
            self._retire_unusable(vectors)
            moved, gain = self.status == Status.RUNNING, log_likelihood - self.log_likelihood
            self.vectors[moved], self.log_likelihood[moved] = vectors[moved], log_likelihood[moved]
            self.newton_step(np.flatnonzero(moved & (gain < self.tol)), move=False)
            yield moved

    def accelerated(self, racing: bool) -> Iterator[Array]:
        """A round is an EM step, a SQUAREM step and, as often as its cost allows, a Newton step.

        Without a closed-form M-step it is the Newton step alone, which starts out as the M-step.
        """
        closed, size = self.problem.closed_form, self.problem.layout.n_parameters
        factorising = max(3 * size / self.problem.rows.n, 1) if self.is_large else 1
        rounds_of_information = size * factorising / _PARAMETERS_PER_ROUND
        patience = 1 if self.settings.rough else _PATIENCE
        for number in count(1):
            moved = self.status == Status.RUNNING
            origins, before = self.vectors.copy(), self.log_likelihood.copy()
            if closed:
                self.em_step()
            if closed and not (self.settings.rough and rounds_of_information <= 1 and number > 2):
                self.squarem_step(origins)
            if racing:
                self.merge_twins()
            stalled = self.log_likelihood - before < self.tol
            if self.is_large:  # take runs that stall at their word, where little depends on them
                best = self.log_likelihood[self.status <= Status.CONVERGED].max(initial=-np.inf)
                outrun = self.log_likelihood < best - _NEARLY_THERE
                is_spared = self.settings.rough or size > VAST_PARAMETERS
                self._end(stalled & (outrun & racing | is_spared), Status.CONVERGED)
            # In a crowd it is the arithmetic that costs, and most runs will merge before long.
            crowding = 3 if racing and len(self.running) > _CROWD else 1
            interval = math.ceil(crowding * rounds_of_information) if closed else 1
            due = stalled | (number % interval == 0 and (number > 2 or not racing))
            self.newton_step(self.running[due[self.running]])
            gain = self.log_likelihood - before
            if racing and (interval > 1 or number > patience):
                self.abandon_hopeless(gain, patience, number)
            self._end(self.log_likelihood + _HOPE * gain < self.settings.aim, Status.EXHAUSTED)
            yield moved

    def em_step(self) -> None:
        self._retire_unusable(self.following)
        if len(runs := self.running):
            self._accept(runs, self.following[runs], *self._evaluate(runs, self.following[runs]))

    def squarem_step(self, origins: Array) -> None:
        """Extrapolate the EM step that was just taken and the next (Varadhan and Roland).

        With r the first step and v the change from it to the second, it goes to 2 a r + a² v,
        where a = |r| / |v|. For a = 1 it ends where the second step does.
        """
        runs = self.running
        origin, middle, end = origins[runs], self.vectors[runs], self.following[runs]
        r, v = middle - origin, end - 2 * middle + origin
        ratio = np.sqrt((r * r).sum(axis=-1) / np.maximum((v * v).sum(axis=-1), 1e-300))
        a = np.clip(ratio, 1, self.reach[runs])[:, None]
        kept = self._try(runs, advance(self.problem.layout, origin + 2 * a * r + a**2 * v, 0 * r))
        self.reach[runs] = np.clip(self.reach[runs] * np.where(kept, 4, 1 / 8), 1, 1e4)

    def newton_step(self, runs: Array, move: bool = True) -> None:
        """Retire the runs that are within `tol` of a maximum, and move the others.

        It follows flat ridges, on which EM takes thousands of steps.
        """
        if not len(runs):
            return
        information = information_at(self.problem, self.vectors[runs], runs)
        self.singular[runs], gap = information.singular, information.gap
        self.status[runs[gap < self.tol]] = Status.CONVERGED
        left, closed = np.flatnonzero(~(gap < self.tol) & move), self.problem.closed_form
        least = 1e-9 if self.settings.accelerate else 1  # with 1, it stays the M-step
        for _ in range(1 if closed else 3):
            if not len(left):
                return
            own, damping = runs[left], self.damping[runs[left]]
            step = information.take(left).newton_step(
                self.problem.layout, self.vectors[own], damping
            )
            kept = self._try(own, step)
            damping = damping * np.where(kept, 0.1 if closed else 0.2, 20 if closed else 10)
            self.damping[own] = np.clip(damping, least, 1 if closed else _MOST_DAMPING)
            left = left[~kept]
        stuck = left[self.damping[runs[left]] >= _MOST_DAMPING]
        # A bent ridge looks like a slight saddle, but no step of any length has led out of it.
        there = information.gain[stuck] < _NEARLY_THERE
        self.status[runs[stuck]] = np.where(there, Status.CONVERGED, Status.EXHAUSTED)

    def merge_twins(self) -> None:
        """Let one run go on for all that have met."""
        alive = np.flatnonzero(self.status <= Status.CONVERGED)
        alive = alive[np.lexsort((-self.log_likelihood[alive], -self.status[alive]))]
        heights, done = self.log_likelihood[alive], self.status[alive] == Status.CONVERGED
        apart = np.abs(heights[:, None] - heights)
        later, earlier = np.nonzero(np.tril(apart < np.where(done[:, None], 1e-3, 0.5), -1))
        if not len(later):
            return
        layout = self.problem.layout
        mixtures = Mixture(*layout.unpack(self.vectors[alive])[:3])
        mixtures = mixtures.permute(layout.ordering(mixtures.locations[..., 0]))
        met = (
            gaps(mixtures.take(later), mixtures.take(earlier)).max(axis=-1) < thresholds.SAME_POINT
        )
        ridge = done & self.singular[alive]  # two points of one flat ridge are one maximum
        met |= ridge[later] & ridge[earlier]
        for run, first in zip(*np.unique(later[met], return_index=True), strict=True):
            self.status[alive[run]] = Status.MERGED
            self.leader[self.leader == alive[run]] = self.leader[alive[earlier[met][first]]]

    def abandon_hopeless(self, gain: Array, patience: int, n_rounds: int) -> None:
        """Give up on runs that many more rounds like the last would leave far behind.

        One that has crawled for long is near no maximum, so it may trail by less and less.
        """
        ended = (self.status == Status.CONVERGED) | (self.status == Status.EXHAUSTED)
        behind = patience * np.clip(2 - n_rounds / _PATIENCE, 0, 1)
        least = self.log_likelihood[ended].max(initial=-np.inf) - behind
        self._end(self.log_likelihood + (2 * patience + 8) * gain < least, Status.ABANDONED)

    def _end(self, chosen: Array, status: Status) -> None:
        self.status[chosen & (self.status == Status.RUNNING)] = status

    def _evaluate(self, runs: Array, vectors: Array) -> tuple[Array, Array]:
        """The log-likelihoods, and where an EM step leads if it has a closed form."""
        if self.problem.closed_form:
            return em_step(self.problem, vectors, runs)
        mixture = self.problem.layout.unpack(vectors)
        by_group = self.problem.by_group(_log_likelihood, mixture, runs)
        return add(list(by_group.values()))[0], vectors.copy()

    def _try(self, runs: Array, vectors: Array) -> Array:
        """Keep the proposals that end higher, after an EM step where that is cheap."""
        if not len(runs):
            return np.zeros(0, dtype=bool)
        if self.problem.closed_form:
            vectors = self._evaluate(runs, vectors)[1]
        heights, following = self._evaluate(runs, vectors)
        kept, usable = heights >= self.log_likelihood[runs], self._is_usable(vectors)
        if not self.problem.closed_form:
            self.status[runs[kept & ~usable]] = Status.COLLAPSED
            kept &= heights > self.log_likelihood[runs]
        kept &= usable
        self._accept(runs[kept], vectors[kept], heights[kept], following[kept])
        return kept

    def _accept(self, runs: Array, vectors: Array, heights: Array, following: Array) -> None:
        self.vectors[runs], self.log_likelihood[runs] = vectors, heights
        self.following[runs] = following

    def _is_usable(self, vectors: Array) -> Array:
        mixture = self.problem.layout.unpack(vectors)
        return is_usable(mixture, self.problem.rows.resolution) & np.isfinite(vectors).all(axis=-1)

    def _retire_unusable(self, vectors: Array) -> None:
        runs = self.running
        self.status[runs[~self._is_usable(vectors[runs])]] = Status.COLLAPSED


def _log_likelihood(block: Block, parameters: Any, y: AnyArray, counts: AnyArray) -> Any:
    return ((counts * responsibilities(block.log_joint(parameters, y)[0])[0]).sum(axis=-1),)
