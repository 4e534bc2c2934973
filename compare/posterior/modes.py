"""The peaks of the posterior density, climbed to from EM's maxima and from dispersed points.

Chains started at EM's answer alone could confirm a wrong optimum. So scouts set out from points
that owe nothing to EM, and every peak that they or EM's maxima lead to is weighed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from mixcheck.compare.permutations import Probes
from mixcheck.core.arrays import Array
from mixcheck.core.coordinates import pack, unpack
from mixcheck.core.mixture import Mixture
from mixcheck.core.spec import Spec
from mixcheck.em.collapse import take_census
from mixcheck.em.family import components_of
from mixcheck.em.search import Maximum
from mixcheck.em.step import has_width
from mixcheck.models.optimize import dispersed_start, laplace_factor, maximize
from mixcheck.models.target import Density, Target

N_SCOUTS = 4
_MOST_MAXIMA = 10
_SHALLOW = 0.5  # a valley of fewer nats does not part two peaks


@dataclass(eq=False)
class Peak:
    """A mode of the posterior, with its components in the MLE's order."""

    target: Target
    vector: Array
    log_density: float
    maxima: list[int] = field(default_factory=list)  # which of EM's maxima lead here
    arrivals: list[Array] = field(default_factory=list)  # each climber's own order of components

    @property
    def mixture(self) -> Mixture:
        return unpack(self.target.spec, self.vector)

    @cached_property
    def factor(self) -> Array:
        return laplace_factor(self.target, self.vector)

    @property
    def laplace_log_mass(self) -> float:
        volume = np.linalg.slogdet(self.factor)[1] + len(self.vector) / 2 * np.log(2 * np.pi)
        return self.log_density + float(volume)


def reach(spec: Spec) -> float:
    """How many nats a mode may lie below the best, and still make up for it by its width."""
    return 25.0 + spec.n_parameters


def reorder(spec: Spec, vectors: Array, order: Array) -> Array:
    """Vectors (..., P) with their components renumbered by one order (K,)."""
    mixture = unpack(spec, vectors)
    return pack(spec, mixture.permute(np.broadcast_to(order, mixture.weights.shape)))


def has_collapsed(target: Target, vectors: Array) -> Array:
    """Which of a batch have a component that holds rows, but too few distinct ones."""
    spec = target.spec
    with np.errstate(all="ignore"):
        mixtures = unpack(spec, vectors)
        census = take_census(components_of(spec), target.table, mixtures)
    spike = (census.counts > 0.5) & census.collapsed
    # A spike narrower than rounding error misses even its own row, and so seems to hold none.
    return spike.any(axis=1) | ~has_width(mixtures) | ~np.isfinite(census.log_likelihood)


def find_peaks(
    target: Target, maxima: Sequence[Maximum], probes: Probes, rng: np.random.Generator
) -> list[Peak]:
    """The distinct regular peaks. `maxima` has the MLE first."""
    spec, mle = target.spec, maxima[0]
    starts: list[tuple[int | None, Array]] = [
        (index, pack(spec, maximum.mixture))
        for index, maximum in enumerate(maxima[:_MOST_MAXIMA])
        if maximum.log_likelihood > mle.log_likelihood - reach(spec)
    ]
    starts += [(None, dispersed_start(target, rng)) for _ in range(N_SCOUTS)]
    peaks: list[Peak] = []
    for index, start in starts:
        top = maximize(target, start, Density.SAMPLED, tolerance=1e-3)
        if not np.isfinite(top.log_density) or has_collapsed(target, top.vector[None])[0]:
            continue
        order = probes.align(unpack(spec, top.vector[None]), mle.mixture)[0]
        found = Peak(target, reorder(spec, top.vector, order), top.log_density)
        peak = next((known for known in peaks if _same_hill(known, found, probes)), found)
        if peak is found:
            peaks.append(found)
        peak.arrivals.append(probes.align(peak.mixture.take(None), unpack(spec, top.vector))[0])
        if found.log_density > peak.log_density:
            peak.vector, peak.log_density = found.vector, found.log_density
        if index is not None:
            peak.maxima.append(index)
    return peaks


def _same_hill(one: Peak, other: Peak, probes: Probes) -> bool:
    """Whether the straight path between two peaks, labels matched, crosses no valley."""
    spec = one.target.spec
    end = reorder(spec, other.vector, probes.align(other.mixture.take(None), one.mixture)[0])
    path = one.vector + np.linspace(0, 1, 17)[:, None] * (end - one.vector)
    heights, _ = one.target.evaluate(path, Density.SAMPLED)
    return bool(heights.min() > min(heights[0], heights[-1]) - _SHALLOW)
