"""The posterior mass of each mode, by bridge sampling. Chain counts say nothing about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import optimize, special

from mixcheck.compare.peaks import Peak
from mixcheck.compare.permutations import Probes, assign
from mixcheck.core.arrays import Array
from mixcheck.core.coordinates import unpack
from mixcheck.core.mixture import stack
from mixcheck.models.nuts import adapted_factor
from mixcheck.models.target import Density

_N_PROPOSALS = 1000
_FEWEST_TO_FIT = 100


@dataclass(frozen=True)
class Regions:
    """Divides all parameter values among peaks: each goes to the one that sorts rows most alike."""

    peaks: Sequence[Peak]
    probes: Probes

    @cached_property
    def pivots(self) -> Array:
        return self.probes.memberships(stack([peak.mixture for peak in self.peaks]))

    def locate(self, memberships: Array) -> tuple[Array, Array]:
        """Each draw's peak (T,), and the order (T, K) that gives it that peak's labels."""
        fits = [assign(self.probes.agreement(memberships, pivot)) for pivot in self.pivots]
        orders, totals = (np.array(part) for part in zip(*fits, strict=True))
        nearest = totals.argmax(axis=0)
        return nearest, orders[nearest, np.arange(len(nearest))]

    def log_mass(self, index: int, draws: Array, heights: Array, rng: np.random.Generator) -> float:
        """The log integral of the density over one peak's region, in one labelling.

        `draws` (T, P) lie in that region and labelling, with log densities `heights`.
        """
        peak = self.peaks[index]
        center, factor = peak.vector, peak.factor
        if len(draws) >= 2 * _FEWEST_TO_FIT:  # the draws that shape the proposal are not reused
            fitting, draws, heights = draws[::2], draws[1::2], heights[1::2]
            center, factor = fitting.mean(axis=0), adapted_factor(factor, fitting)

        def log_proposal(vectors: Array) -> Array:
            z = np.linalg.solve(factor, (vectors - center).T)
            return -(z**2 + np.log(2 * np.pi)).sum(axis=0) / 2 - np.linalg.slogdet(factor)[1]

        proposals = center + rng.normal(size=(_N_PROPOSALS, len(center))) @ factor.T
        with np.errstate(all="ignore"):
            nearest, orders = self.locate(
                self.probes.memberships(unpack(peak.target.spec, proposals))
            )
        inside = (nearest == index) & (orders == np.arange(orders.shape[1])).all(axis=1)
        if not inside.any():
            return peak.laplace_log_mass
        proposed = np.where(inside, peak.target.evaluate(proposals, Density.SAMPLED)[0], -np.inf)
        return bridge(heights - log_proposal(draws), proposed - log_proposal(proposals))


def bridge(at_draws: Array, at_proposals: Array) -> float:
    """Meng and Wong's estimate of a log integral, from log(density / proposal) at both samples.

    Without draws it is importance sampling.
    """
    importance = float(special.logsumexp(at_proposals) - np.log(len(at_proposals)))
    if not len(at_draws):
        return importance
    offset = np.log(len(at_draws) / len(at_proposals))

    def imbalance(log_integral: float) -> float:
        claimed = special.expit(at_proposals + offset - log_integral).sum()
        return float(claimed - special.expit(log_integral - offset - at_draws).sum())

    ends = np.append(at_draws, importance)
    return float(optimize.brentq(imbalance, ends.min() - 50, ends.max() + 50))
