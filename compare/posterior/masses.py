"""The posterior mass of each mode, by bridge sampling. Chain counts say nothing about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import optimize, special

from mixcheck.compare.posterior.modes import Mode
from mixcheck.compare.relabelling.permutations import Anchors, assign
from mixcheck.core import thresholds
from mixcheck.core.arrays import Array
from mixcheck.core.mixture import Mixture, stack
from mixcheck.models.samplers.metropolis import Proposal
from mixcheck.models.samplers.nuts import adapted_factor
from mixcheck.models.target import Density

_N_PROPOSALS = 1000


@dataclass(frozen=True)
class Regions:
    """Divides all parameter values among modes: each goes to the one that sorts rows most alike."""

    modes: Sequence[Mode]
    anchors: Anchors

    @cached_property
    def pivots(self) -> Array:
        return self.anchors.memberships(stack([mode.mixture for mode in self.modes]))

    def locate(self, memberships: Array) -> tuple[Array, Array]:
        """Each draw's mode (T,), and the order (T, K) that gives it that mode's labels."""
        fits = [assign(self.anchors.agreement(memberships, pivot)) for pivot in self.pivots]
        orders, totals = (np.array(part) for part in zip(*fits, strict=True))
        nearest = totals.argmax(axis=0)
        return nearest, orders[nearest, np.arange(len(nearest))]

    def masses(self, draws: Mixture, lp: Array, rng: np.random.Generator) -> Array:
        """Each mode's share of the posterior, from a batch of draws and their log densities."""
        nearest, orders = self.locate(self.anchors.memberships(draws))
        vectors = self.anchors.layout.pack(draws.permute(orders))
        found = [
            self.log_mass(index, vectors[nearest == index], lp[nearest == index], rng)
            for index in range(len(self.modes))
        ]
        return special.softmax(found)

    def log_mass(self, index: int, draws: Array, lp: Array, rng: np.random.Generator) -> float:
        """The log integral of the density over one mode's region, in one labelling.

        `draws` (T, P) lie in that region and labelling, with log densities `lp`.
        """
        mode = self.modes[index]
        center, factor = mode.vector, mode.factor
        if len(draws) < thresholds.MODE_DRAWS:
            draws, lp = draws[:0], lp[:0]
        elif (
            len(draws) >= 2 * thresholds.MODE_DRAWS
        ):  # the draws that shape the proposal are not reused
            fitting, draws, lp = draws[::2], draws[1::2], lp[1::2]
            center, factor = fitting.mean(axis=0), adapted_factor(factor, fitting)

        nearly_gaussian = np.array([1e4])
        proposal = Proposal(np.ones(1), center[None], factor[None], dfs=nearly_gaussian)
        proposals = proposal.draw(_N_PROPOSALS, rng)
        with np.errstate(all="ignore"):
            nearest, orders = self.locate(
                self.anchors.memberships(mode.target.layout.unpack(proposals))
            )
        inside = (nearest == index) & (orders == np.arange(orders.shape[1])).all(axis=1)
        if not inside.any():
            return mode.laplace_log_mass
        proposed = np.where(inside, mode.target.values(proposals, Density.SAMPLED), -np.inf)
        found = bridge(lp - proposal.log_density(draws), proposed - proposal.log_density(proposals))
        # Nothing in the region is higher than the mode, so its mass cannot far exceed this.
        return min(found, mode.log_density + np.linalg.slogdet(factor)[1] + 2 * len(center) + 10)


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
