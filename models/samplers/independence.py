"""Independence Metropolis: exact draws from one likelihood evaluation each, with no gradient.

Where the posterior is close to the proposal, nearly every proposal is an effective draw. Where it
is not, the importance ratios say so, and the caller turns to NUTS.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from mixcheck.core.arrays import Array
from mixcheck.models.samplers.funnel import Funnel
from mixcheck.models.target import Density, Target


class StudentT(NamedTuple):
    """A multivariate t distribution, in the straightened variables of a `funnel` if it has one."""

    center: Array  # (P,)
    factor: Array  # (P, P)
    df: float
    funnel: Funnel | None = None

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        z = rng.normal(size=(size, len(self.center)))
        z /= np.sqrt(rng.chisquare(self.df, size) / self.df)[:, None]
        vectors = self.center + z @ self.factor.T
        return self.funnel.bend(vectors) if self.funnel else vectors

    @property
    def log_normalizer(self) -> float:
        size, df = len(self.center), self.df
        gammas = special.gammaln((df + size) / 2) - special.gammaln(df / 2)
        return float(gammas - size / 2 * np.log(np.pi * df) - np.linalg.slogdet(self.factor)[1])

    def log_density(self, vectors: Array) -> Array:
        size, df, level = len(self.center), self.df, np.full(len(vectors), self.log_normalizer)
        if self.funnel:
            level = level - (vectors - self.funnel.mode) @ self.funnel.jacobian_slope
            vectors = self.funnel.straighten(vectors)
        z = (vectors - self.center) @ np.linalg.inv(self.factor).T
        return level - (df + size) / 2 * np.log1p(np.einsum("sp,sp->s", z, z) / df)


class Proposal(NamedTuple):
    """A mixture of t distributions, whose tails are heavier than the posterior's."""

    weights: Array
    parts: tuple[StudentT, ...]

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        counts = rng.multinomial(size, self.weights)
        drawn = [part.draw(n, rng) for part, n in zip(self.parts, counts, strict=True) if n]
        return rng.permutation(np.concatenate(drawn))

    def log_density(self, vectors: Array) -> Array:
        each = np.array([part.log_density(vectors) for part in self.parts])
        return special.logsumexp(np.nan_to_num(each, nan=-np.inf), axis=0, b=self.weights[:, None])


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


def propose(target: Target, proposal: Proposal, size: int, rng: np.random.Generator) -> Trials:
    with np.errstate(all="ignore"):
        vectors = proposal.draw(size, rng)
        proposed = proposal.log_density(vectors)
    log_density = np.maximum(target.values(vectors, Density.SAMPLED, many=True), -1e300)
    log_ratios = np.where(np.isfinite(proposed), log_density - proposed, -1e300)
    return Trials(vectors, log_density, log_ratios)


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
