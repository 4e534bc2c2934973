"""Metropolis steps for many chains at once, for posteriors that are far from Gaussian.

Each step leaves a mixture of t distributions invariant, so it is accepted by the ratio of the
posterior to that mixture (Tran, Pitt and Kohn, 2016). Some steps are fresh draws, which jump
between modes. The others are autoregressive, and get out of places that the mixture covers badly.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.models.samplers.independence import Proposal
from mixcheck.models.target import Density, Target

_JUMPING = 0.5  # the share of steps that are fresh draws
_STEP_LENGTHS = np.array([0.1, 0.3, 0.5, 0.5, 0.8])  # of the others, in units of a part's own scale


class Population(NamedTuple):
    """Where the chains are, or with a leading axis of steps, where they have been."""

    vectors: Array  # (..., chains, P)
    log_density: Array  # (..., chains)


def advance(
    target: Target,
    inside: Callable[[Array], Array],
    proposal: Proposal,
    start: Population,
    n_steps: int,
    rng: np.random.Generator,
) -> Population:
    """Each step's population. The posterior is taken as zero wherever `inside` is false."""
    mixture, (vectors, levels), steps = _Stacked.of(proposal), start, []
    joint = mixture.log_joint(vectors)
    for _ in range(n_steps):
        moved = mixture.move(vectors, joint, rng)
        moved_joint, moved_levels = mixture.log_joint(moved), np.full(len(moved), -np.inf)
        if (allowed := inside(moved)).any():
            moved_levels[allowed] = target.values(moved[allowed], Density.SAMPLED, many=True)
        gain = moved_levels - levels - _total(moved_joint) + _total(joint)
        accepted = gain + rng.standard_exponential(len(gain)) > 0
        vectors = np.where(accepted[:, None], moved, vectors)
        levels = np.where(accepted, moved_levels, levels)
        joint = np.where(accepted, moved_joint, joint)
        steps.append((vectors, levels))
    return Population(*map(np.array, zip(*steps, strict=True)))


class _Stacked(NamedTuple):
    """A proposal's parts on one axis, since a step is too short for a loop over them."""

    weights: Array
    centers: Array
    factors: Array
    whitenings: Array
    dfs: Array
    log_peaks: Array

    @classmethod
    def of(cls, proposal: Proposal) -> "_Stacked":
        own = [(p.center, p.factor, np.linalg.inv(p.factor), p.df) for p in proposal.parts]
        peaks = np.log(proposal.weights) + [part.log_normalizer for part in proposal.parts]
        centers, factors, whitenings, dfs = map(np.array, zip(*own, strict=True))
        return cls(proposal.weights, centers, factors, whitenings, dfs, peaks)

    def log_joint(self, vectors: Array) -> Array:
        """(parts, chains)."""
        z, dfs = (vectors - self.centers[:, None]) @ self.whitenings.mT, self.dfs[:, None]
        distances = np.einsum("csp,csp->cs", z, z)
        return self.log_peaks[:, None] - (dfs + z.shape[-1]) / 2 * np.log1p(distances / dfs)

    def move(self, vectors: Array, joint: Array, rng: np.random.Generator) -> Array:
        """Draw each vector's part and its t's variance, and take a Gaussian step given both."""
        (n_chains, size), jumps = vectors.shape, rng.random(len(vectors)) < _JUMPING
        odds = np.where(jumps, np.log(self.weights)[:, None], joint)
        part = (odds + rng.gumbel(size=odds.shape)).argmax(axis=0)
        away, dfs = (vectors - self.centers[part]) * ~jumps[:, None], self.dfs[part]
        distances = np.square(self.whitenings[part] @ away[..., None]).sum(axis=(1, 2))
        sds = np.sqrt((dfs + distances) / rng.chisquare(dfs + size * ~jumps))[:, None]
        lengths = np.where(jumps, 1, rng.choice(_STEP_LENGTHS, n_chains))[:, None]
        noise = (self.factors[part] @ rng.normal(size=(n_chains, size, 1)))[..., 0]
        return self.centers[part] + np.sqrt(1 - lengths**2) * away + lengths * sds * noise


def _total(log_joint: Array) -> Array:
    return np.logaddexp.reduce(log_joint, axis=0)
