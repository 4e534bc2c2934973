"""The modes of the posterior density, reached from EM's maxima and from dispersed points.

Chains started at EM's answer alone could confirm a wrong optimum. So the optimiser also sets out
from points that owe nothing to EM, and every mode that it finds is weighed.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from mixcheck.compare.fitter import Solution
from mixcheck.compare.relabelling.permutations import Anchors
from mixcheck.core import thresholds
from mixcheck.core.arrays import Array
from mixcheck.core.data.stand_ins import SAMPLE_ROWS
from mixcheck.core.layout import Layout
from mixcheck.core.mixture import Mixture
from mixcheck.em.collapse import has_width, support_of
from mixcheck.em.problem import Problem
from mixcheck.models.optimize import dispersed_start, laplace_factor, maximize
from mixcheck.models.target import Density, Target

_N_DISPERSED = 4
_ROUGHLY = 2e-2  # the slope at which a dispersed start can show that it is on a known hill
_MOST_MAXIMA = 10
_NEGLIGIBLE = 9.0  # a mode whose Laplace mass is this many nats below the largest is left out


@dataclass(frozen=True, eq=False)
class Mode:
    """A mode of the posterior, with its components in the MLE's order."""

    target: Target
    vector: Array
    log_density: float
    maxima: tuple[int, ...] = ()  # which of EM's maxima lead here
    arrivals: tuple[Array, ...] = ()  # the order of components in which each run arrived

    @property
    def mixture(self) -> Mixture:
        return self.target.layout.unpack(self.vector)

    @cached_property
    def factor(self) -> Array:
        return laplace_factor(self.target, self.vector)

    @property
    def laplace_log_mass(self) -> float:
        volume = np.linalg.slogdet(self.factor)[1] + len(self.vector) / 2 * np.log(2 * np.pi)
        return self.log_density + float(volume)


def reach(layout: Layout) -> float:
    """How many nats a mode may lie below the best, and still make up for it by its width."""
    return 25.0 + layout.n_parameters


def has_collapsed(target: Target, vectors: Array) -> Array:
    """Which of a batch have a component that holds rows, but too few distinct ones."""
    with np.errstate(all="ignore"):
        mixtures = target.layout.unpack(vectors)
        support = support_of(Problem(target.layout, target.rows), mixtures)
    spike = (support.counts > 0.5) & support.collapsed
    # A spike narrower than rounding error misses even its own row, and so seems to hold none.
    return spike.any(axis=1) | ~has_width(mixtures) | ~np.isfinite(support.log_likelihood)


def stay_collapsed(target: Target, steps: Array) -> Array:
    """Which chains of steps (step, chain, P) fell into a spike. Others may brush one and leave."""
    fallen = np.ones(steps.shape[1], dtype=bool)
    for step in np.linspace(len(steps) - 1, 0, 4).astype(int):
        if fallen.any():
            fallen[fallen] = has_collapsed(target, steps[step, fallen])
    return fallen


def find_modes(
    target: Target, solution: Solution, factor: Array, rng: np.random.Generator
) -> list[Mode]:
    """The distinct regular modes. `factor` scales the steps near the MLE."""
    layout, maxima, anchors = target.layout, solution.search.maxima, solution.anchors
    starts: list[tuple[tuple[int, ...], Array]] = [
        ((index,), layout.pack(maximum.mixture))
        for index, maximum in enumerate(maxima[:_MOST_MAXIMA])
        if maximum.log_likelihood > maxima[0].log_likelihood - reach(layout)
    ]
    starts += [((), start) for start in _dispersed_starts(target, solution, rng)]
    modes: list[Mode] = []
    for own, start in starts:
        least = max((mode.log_density for mode in modes), default=-np.inf) - reach(layout)
        least = -np.inf if own else least
        rise = partial(maximize, target, density=Density.SAMPLED, least=least)
        top = rise(
            start, factor=factor if own == (0,) else None, tolerance=1e-3 if own else _ROUGHLY
        )
        rough = Mode(target, top.vector, top.log_density)
        is_rough = not own and least < top.log_density < np.inf
        if is_rough and not any(_same_hill(known, rough, anchors) for known in modes):
            # A point partway along a curved ridge would pass for a mode.
            top = rise(top.vector)
        if not least < top.log_density < np.inf or has_collapsed(target, top.vector[None])[0]:
            continue
        order = anchors.align(layout.unpack(top.vector[None]), maxima[0].mixture)[0]
        found = Mode(target, layout.reorder(top.vector, order), top.log_density)
        at = next(
            (i for i, known in enumerate(modes) if _same_hill(known, found, anchors)), len(modes)
        )
        known = [*modes, found][at]
        higher = max(known, found, key=lambda mode: mode.log_density)
        arrival = anchors.align(higher.mixture.take(None), layout.unpack(top.vector))[0]
        modes[at : at + 1] = [
            replace(higher, maxima=known.maxima + own, arrivals=(*known.arrivals, arrival))
        ]
    return modes


def plausible(modes: list[Mode]) -> list[Mode]:
    """The modes that may hold mass, the heaviest first."""
    top = max((mode.log_density for mode in modes), default=0)
    near = [mode for mode in modes if mode.log_density > top - reach(mode.target.layout)]
    near.sort(key=lambda mode: -mode.laplace_log_mass)
    return [m for m in near if m.laplace_log_mass > near[0].laplace_log_mass - _NEGLIGIBLE]


def _dispersed_starts(target: Target, solution: Solution, rng: np.random.Generator) -> list[Array]:
    """With many rows they are optimised on a sample first, and go on only if they may matter."""
    starts = [dispersed_start(target, solution.anchors.points, rng) for _ in range(_N_DISPERSED)]
    if len(target.rows) <= 1.5 * SAMPLE_ROWS and target.partitions is None:
        return starts
    layout, rows = target.layout, solution.data.stand_ins.sample(SAMPLE_ROWS, rng)
    small = Target(layout, rows.scaled(SAMPLE_ROWS / rows.n), target.prior, target.narrow)
    rise = partial(maximize, small, density=Density.SAMPLED, tolerance=_ROUGHLY)
    mle = Mode(small, *rise(layout.pack(solution.mle.mixture))[:2])
    least = mle.log_density - reach(layout)
    ends = (Mode(small, *rise(start, least=least)[:2]) for start in starts)
    hopeful = [end for end in ends if end.log_density > least]
    return [end.vector for end in hopeful if not _same_hill(mle, end, solution.anchors)]


def _same_hill(one: Mode, other: Mode, anchors: Anchors) -> bool:
    """Whether the straight path between two modes, labels matched, crosses no valley."""
    layout = one.target.layout
    end = layout.reorder(other.vector, anchors.align(other.mixture.take(None), one.mixture)[0])
    along = one.target.values(
        one.vector + np.linspace(0, 1, 17)[:, None] * (end - one.vector), Density.SAMPLED
    )
    return bool(along.min() > min(along[0], along[-1]) - thresholds.SHALLOW_VALLEY)
