"""Independence Metropolis: exact draws from one likelihood evaluation each, with no gradient.

Where the posterior is close to the proposal, nearly every proposal is an effective draw. Where it
is not, the importance ratios say so, and the caller turns to NUTS.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from mixcheck.core.arrays import Array
from mixcheck.models.target import Density, Target

_BLOCK_VALUES = 2**21


class Proposal(NamedTuple):
    """A mixture of multivariate t distributions, whose tails are heavier than the posterior's."""

    weights: Array  # (C,)
    centers: Array  # (C, P)
    factors: Array  # (C, P, P)
    dfs: Array  # (C,)

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        labels = rng.choice(len(self.weights), size, p=self.weights)
        z = rng.normal(size=(size, self.centers.shape[1]))
        z /= np.sqrt(rng.chisquare(self.dfs[labels]) / self.dfs[labels])[:, None]
        for label, (center, factor) in enumerate(zip(self.centers, self.factors, strict=True)):
            z[labels == label] = center + z[labels == label] @ factor.T
        return z

    def log_density(self, vectors: Array) -> Array:
        size, dfs = vectors.shape[1], self.dfs[:, None]
        constants = special.gammaln((dfs + size) / 2) - special.gammaln(dfs / 2)
        constants += (np.log(self.weights) - np.linalg.slogdet(self.factors)[1])[:, None]
        constants -= size / 2 * np.log(np.pi * dfs)
        whitening, step, found = (
            np.linalg.inv(self.factors),
            max(_BLOCK_VALUES // self.centers.size, 1),
            [],
        )
        for start in range(0, len(vectors), step):
            z = whitening @ (vectors[start : start + step].T - self.centers[..., None])
            each = constants - (dfs + size) / 2 * np.log1p(np.square(z, out=z).sum(axis=1) / dfs)
            top = each.max(axis=0)
            found.append(top + np.log(np.exp(each - top).sum(axis=0)))
        return np.concatenate(found)


class Trials(NamedTuple):
    """Proposals, and how the posterior rates them."""

    vectors: Array
    log_density: Array
    log_ratios: Array  # of the posterior to the proposal

    @property
    def efficiency(self) -> float:
        """The share of the proposals that importance sampling would make effective."""
        ratios = np.exp(self.log_ratios - self.log_ratios.max())
        return float(ratios.mean() ** 2 / np.square(ratios).mean()) if ratios.any() else 0.0

    def joined(self, other: "Trials") -> "Trials":
        return Trials(*map(np.concatenate, zip(self, other, strict=True)))


def propose(
    target: Target,
    proposal: Proposal,
    size: int,
    rng: np.random.Generator,
    inside: Callable[[Array], Array] | None = None,
) -> Trials:
    """The posterior is taken as zero wherever `inside` is false."""
    vectors = proposal.draw(size, rng)
    allowed = np.ones(size, dtype=bool) if inside is None else inside(vectors)
    log_density = np.full(size, -1e300)
    if allowed.any():
        log_density[allowed] = np.maximum(target.values(vectors[allowed], Density.SAMPLED), -1e300)
    return Trials(vectors, log_density, log_density - proposal.log_density(vectors))


def run_chains(trials: Trials, n_chains: int, rng: np.random.Generator) -> Array:
    """(chain, step): which trial each chain holds. Each has its own share of the trials."""
    ratios = trials.log_ratios[: len(trials.log_ratios) // n_chains * n_chains]
    bars, held = (ratios + rng.standard_exponential(len(ratios))).tolist(), []
    values = ratios.tolist()
    for own in np.arange(len(ratios)).reshape(-1, n_chains).T:
        # It starts from an importance draw, which is nearly one from the posterior.
        current = int(own[(ratios[own] + rng.gumbel(size=len(own))).argmax()])
        for trial in own.tolist():
            if bars[trial] > values[current]:
                current = trial
            held.append(current)
    return np.array(held).reshape(n_chains, -1)
