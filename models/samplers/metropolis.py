"""Metropolis steps for many walkers at once: one likelihood evaluation each, and no gradient.

Both kinds of step leave a mixture of t distributions invariant, so both are accepted by the ratio
of the posterior to that mixture. A jump is a fresh draw from it (Tierney, 1994). A nudge is
autoregressive, and gets out of places that it covers badly (Tran, Pitt and Kohn, 2016).
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from mixcheck.core.arrays import Array
from mixcheck.models.samplers.funnel import Funnel
from mixcheck.models.target import Density, Target

_NUDGE_LENGTHS = np.array([0.1, 0.3, 0.5, 0.5, 0.8])  # in units of a part's own scale
_NEVER = -1e300  # the log of a ratio of zero; unlike -inf, it can be subtracted from itself


@dataclass(frozen=True)
class Proposal:
    """A mixture of C multivariate t distributions, whose tails are heavier than the posterior's."""

    weights: Array  # (C,)
    centers: Array  # (C, P)
    factors: Array  # (C, P, P)
    dfs: Array  # (C,)
    funnels: tuple[Funnel, ...] = ()  # if any, each part is a t in the straight variables of one
    ordered: bool = False  # of the K! copies of a point, only that in order of location is taken

    @cached_property
    def whitenings(self) -> Array:
        return np.linalg.inv(self.factors)

    @cached_property
    def _log_peaks(self) -> Array:
        size, dfs = self.centers.shape[1], self.dfs
        gammas = special.gammaln((dfs + size) / 2) - special.gammaln(dfs / 2)
        volumes = size / 2 * np.log(np.pi * dfs) + np.linalg.slogdet(self.factors)[1]
        return np.log(self.weights) + gammas - volumes

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        parts = rng.choice(len(self.weights), size, p=self.weights)
        vectors = rng.normal(size=(size, self.centers.shape[1]))
        vectors *= np.sqrt(self.dfs[parts] / rng.chisquare(self.dfs[parts]))[:, None]
        for part in np.unique(parts):
            own = self.centers[part] + vectors[parts == part] @ self.factors[part].T
            vectors[parts == part] = self.funnels[part].bend(own) if self.funnels else own
        return vectors

    def log_joint(self, vectors: Array) -> Array:
        """(C, S): the log of each part's weight times its density at vectors (S, P)."""
        found, dfs = self._log_peaks[:, None], self.dfs[:, None]
        if self.funnels:
            found = found - [(vectors - each.mode) @ each.jacobian_slope for each in self.funnels]
            vectors = np.array([each.straighten(vectors) for each in self.funnels])
        z = (vectors - self.centers[:, None]) @ self.whitenings.mT
        found = found - (dfs + z.shape[-1]) / 2 * np.log1p(np.einsum("csp,csp->cs", z, z) / dfs)
        return np.fmax(found, _NEVER)  # which drops NaN

    def log_density(self, vectors: Array) -> Array:
        joint = self.log_joint(vectors)
        top = joint.max(axis=0)  # SciPy's logsumexp takes longer to start than a step does to run
        return top + np.log(np.exp(joint - top).sum(axis=0))


class Points(NamedTuple):
    """Vectors on axes (walker) or (step, walker), and how the posterior rates them."""

    vectors: Array
    log_density: Array
    log_ratios: Array  # of the posterior to the proposal

    def take(self, index: Any) -> "Points":
        return Points(*(each[index] for each in self))


def joined(runs: Iterable[Points]) -> Points:
    return Points(*map(np.concatenate, zip(*runs, strict=True)))


def rate(target: Target, proposal: Proposal, vectors: Array) -> Points:
    flat, layout = vectors.reshape(-1, vectors.shape[-1]), target.layout
    log_proposal, log_density = proposal.log_density(flat), np.full(len(flat), -np.inf)
    allowed = log_proposal > _NEVER
    if proposal.ordered:
        order = layout.ordering(layout.split(flat).locations[..., 0])
        allowed &= (order == np.arange(layout.n_components)).all(axis=1)
    if allowed.any():
        log_density[allowed] = target.values(flat[allowed], Density.SAMPLED, many=True)
    log_ratios = np.maximum(log_density - log_proposal, _NEVER)
    return Points(vectors, *np.reshape([log_density, log_ratios], (2, *vectors.shape[:-1])))


def jumps(
    target: Target, proposal: Proposal, n_steps: int, n_walkers: int, rng: np.random.Generator
) -> Points:
    """Trials (step, walker). They do not depend on where the walkers are, so one pass rates all."""
    vectors = proposal.draw(n_steps * n_walkers, rng)
    return rate(target, proposal, vectors.reshape(n_steps, n_walkers, -1))


def nudges(target: Target, proposal: Proposal, now: Points, rng: np.random.Generator) -> Points:
    """One step of trials: draw each walker's part and its t's variance, then a Gaussian step.

    The proposal must have no funnels.
    """
    (n_walkers, size), joint = now.vectors.shape, proposal.log_joint(now.vectors)
    part = (joint + rng.gumbel(size=joint.shape)).argmax(axis=0)
    away, dfs = now.vectors - proposal.centers[part], proposal.dfs[part]
    distances = np.square(proposal.whitenings[part] @ away[..., None]).sum(axis=(1, 2))
    sds = np.sqrt((dfs + distances) / rng.chisquare(dfs + size))[:, None]
    lengths = rng.choice(_NUDGE_LENGTHS, (n_walkers, 1))
    noise = (proposal.factors[part] @ rng.normal(size=(n_walkers, size, 1)))[..., 0]
    moved = proposal.centers[part] + np.sqrt(1 - lengths**2) * away + lengths * sds * noise
    return rate(target, proposal, moved[None])


def walk(now: Points, trials: Points, rng: np.random.Generator) -> Points:
    """Accept or reject each of the trials (step, walker) in turn; where that leaves the walkers."""
    points, walkers = joined([now.take(None), trials]), np.arange(len(now.vectors))
    bars = trials.log_ratios + rng.standard_exponential(trials.log_ratios.shape)
    held = np.zeros(points.log_ratios.shape, dtype=int)
    for step, bar in enumerate(bars):
        held[step + 1] = np.where(
            bar > points.log_ratios[held[step], walkers], step + 1, held[step]
        )
    return points.take((held[1:], walkers))
