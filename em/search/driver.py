"""The loop that takes a batch of starts to their maxima, for any family and any rows."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.mixture import Mixture, match_components
from mixcheck.core.progress import Progress, silent
from mixcheck.em.acceleration import newton, squarem
from mixcheck.em.curvature import curvature_at
from mixcheck.em.step import Problem, is_usable

SAME_POINT = 0.02  # the largest gap, as `match_components` measures it
_SAME_HEIGHT = 1e-3
_HOPELESS = 25.0  # nats behind the best maximum
_PARAMETERS_PER_ROUND = 40  # curvature costs about one round for each this many parameters


class Status(IntEnum):
    RUNNING = 0
    CONVERGED = 1
    COLLAPSED = 2
    EXHAUSTED = 3  # reached max_iter
    MERGED = 4  # met another run, which went on for both
    ABANDONED = 5  # too far behind to catch up


@dataclass(frozen=True)
class Settings:
    """When to stop. `tol` bounds the nats that remain to the maximum, not the last step."""

    tol: float = 1e-7
    max_iter: int = 1000
    accelerate: bool = True


DEFAULTS = Settings()


class Runs:
    """A batch of EM runs, each at the best point that it has reached."""

    def __init__(self, problem: Problem, starts: Mixture) -> None:
        n_runs = len(starts.weights)
        self.problem = problem
        self.mixture = Mixture(*(np.array(field) for field in starts))
        self.log_likelihood, self.following = problem.step(self.mixture, np.arange(n_runs))
        self.status = np.full(n_runs, Status.RUNNING)
        self.leader = np.arange(n_runs)  # the run that went on for each one
        self.singular = np.zeros(n_runs, dtype=bool)
        self.n_iter = np.zeros(n_runs, dtype=int)
        self.heights: list[Array] = []
        self._reach = np.full(n_runs, 4.0)
        self._damping = np.full(n_runs, 0.01)

    @property
    def running(self) -> Array:
        return np.flatnonzero(self.status == Status.RUNNING)

    def history(self, run: int) -> Array:
        """The log-likelihood after each round of one run."""
        return np.array([heights[run] for heights in self.heights[: self.n_iter[run]]])

    def em_step(self) -> None:
        """Take one plain EM step in every run, and retire those that it collapses."""
        self.status[(self.status == Status.RUNNING) & ~is_usable(self.following)] = Status.COLLAPSED
        runs = self.running
        if len(runs):
            mixture = self.following.take(runs)
            self._accept(runs, mixture, *self.problem.step(mixture, runs))

    def squarem_step(self, before: Mixture) -> None:
        """Extrapolate from `before` through the EM step that was just taken and the next."""
        runs = np.flatnonzero((self.status == Status.RUNNING) & is_usable(self.following))
        path = (mixture.take(runs) for mixture in (before, self.mixture, self.following))
        start, first, second = path
        leap = squarem(self.problem.components.spec, start, first, second, self._reach[runs])
        kept = self._try(runs, leap)
        self._reach[runs] = np.clip(self._reach[runs] * np.where(kept, 4, 1 / 8), 1, 1e4)

    def newton_step(self, runs: Array, tol: float, leap: bool) -> None:
        """Retire the runs that are within `tol` of a maximum, and let the others leap."""
        if not len(runs):
            return
        mixture = self.mixture.take(runs)
        curvature = curvature_at(self.problem, mixture, runs)
        self.singular[runs] = curvature.singular
        arrived = curvature.gap < tol
        self.status[runs[arrived]] = Status.CONVERGED
        if leap:
            runs, damping = runs[~arrived], self._damping[runs[~arrived]]
            spec = self.problem.components.spec
            target = newton(spec, mixture.take(~arrived), curvature.take(~arrived), damping)
            kept = self._try(runs, target)
            self._damping[runs] = np.clip(damping * np.where(kept, 1 / 10, 20), 1e-9, 1)

    def _try(self, runs: Array, leap: Mixture) -> Array:
        """Follow each leap with an EM step, and keep those that end higher."""
        kept = np.zeros(len(runs), dtype=bool)
        tried = np.flatnonzero(is_usable(leap))
        if not len(tried):
            return kept
        _, settled = self.problem.step(leap.take(tried), runs[tried])
        usable = is_usable(settled)
        tried, settled = tried[usable], settled.take(usable)
        if len(tried):
            height, following = self.problem.step(settled, runs[tried])
            higher = height >= self.log_likelihood[runs[tried]]
            kept[tried[higher]] = True
            self._accept(runs[kept], settled.take(higher), height[higher], following.take(higher))
        return kept

    def _accept(self, runs: Array, mixture: Mixture, height: Array, following: Mixture) -> None:
        self.mixture.put(runs, mixture)
        self.log_likelihood[runs] = height
        self.following.put(runs, following)

    def merge_twins(self) -> None:
        """Let one run go on for all that have met."""
        alive = np.flatnonzero(self.status <= Status.CONVERGED)
        leaders: list[int] = []
        for run in alive[np.lexsort((-self.log_likelihood[alive], -self.status[alive]))]:
            twin = next((other for other in leaders if self._met(run, other)), None)
            if twin is None:
                leaders.append(run)
            else:
                self.status[run] = Status.MERGED
                self.leader[self.leader == run] = twin

    def _met(self, run: int, other: int) -> bool:
        if abs(self.log_likelihood[run] - self.log_likelihood[other]) > _SAME_HEIGHT:
            return False
        if (
            self.singular[[run, other]].all()
            and (self.status[[run, other]] == Status.CONVERGED).all()
        ):
            return True  # two points of one flat ridge
        return match_components(self.mixture.take(run), self.mixture.take(other))[1] < SAME_POINT

    def abandon_hopeless(self, gain: Array) -> None:
        """Give up on runs that fifty more rounds like the last would leave far behind."""
        best = self.log_likelihood[self.status == Status.CONVERGED].max(initial=-np.inf)
        hopeless = self.log_likelihood + 50 * gain < best - _HOPELESS
        self.status[hopeless & (self.status == Status.RUNNING)] = Status.ABANDONED


def climb(
    problem: Problem,
    starts: Mixture,
    settings: Settings = DEFAULTS,
    *,
    rivals: bool = False,
    progress: Progress = silent,
) -> Runs:
    """Run EM from a batch of starts until each converges, collapses or runs out of rounds.

    A plain round is one EM step. An accelerated one adds a SQUAREM leap and, as often as its
    cost allows, a Newton leap. If the runs are `rivals`, racing on the same rows, they stop
    when they meet or fall hopelessly behind.
    """
    interval = -(-problem.components.spec.n_parameters // _PARAMETERS_PER_ROUND)
    # A sum over n rows has rounding errors, and fractional weights shrink all gaps alike.
    n = problem.rows.n
    tol = max(settings.tol * min(n, 1), 2e-15 * n)
    with np.errstate(all="ignore"):  # collapsing runs overflow; `is_usable` catches them
        runs = Runs(problem, starts)
        for iteration in range(1, settings.max_iter + 1):
            runs.n_iter[runs.running] = iteration
            before, height = (
                runs.mixture.take(np.arange(len(runs.status))),
                runs.log_likelihood.copy(),
            )
            runs.em_step()
            if settings.accelerate:
                runs.squarem_step(before)
                if rivals:
                    runs.merge_twins()
            due = runs.log_likelihood - height < tol
            if settings.accelerate and iteration % interval == 0 and (iteration > 2 or not rivals):
                due[:] = True
            runs.newton_step(runs.running[due[runs.running]], tol, leap=settings.accelerate)
            if rivals and settings.accelerate and (interval > 1 or iteration > 30):
                runs.abandon_hopeless(runs.log_likelihood - height)
            runs.heights.append(runs.log_likelihood.copy())
            progress("EM", len(runs.status) - len(runs.running), len(runs.status))
            if not len(runs.running):
                break
        runs.newton_step(runs.running, tol, leap=False)
        runs.status[runs.running] = Status.EXHAUSTED
        if rivals:
            runs.merge_twins()
    return runs
