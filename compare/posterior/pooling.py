"""From raw chains to one posterior: relabel the draws, sort them into modes, weigh the modes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixcheck.compare.convergence import WANTED_ESS, Convergence, convergence_of, in_pieces, rhat_of
from mixcheck.compare.masses import Regions
from mixcheck.compare.permutations import Switching, certainty, stephens, switching_of
from mixcheck.compare.quantities import linked
from mixcheck.core.arrays import Array, softmax
from mixcheck.core.coordinates import pack, unpack
from mixcheck.core.mixture import Mixture
from mixcheck.core.spec import Spec
from mixcheck.models.nuts import STATISTICS, Chain

RIVAL_MASS = 0.05
N_CHAINS = 4
_MIXING = 0.1  # chains that cross freely spend their time alike, to within this share


@dataclass(frozen=True)
class Pool:
    """The draws of all chains on axes (chain, draw), and what was learnt of each."""

    spec: Spec
    raw: Mixture
    statistics: dict[str, Array]
    orders: Array  # (chain, draw, K), into the MLE's order
    modes: Array  # (chain, draw), the index of each draw's peak
    masses: Array  # (peaks,)
    reweighted: bool  # masses come from bridge sampling, since chains did not cross freely
    convergence: Convergence
    certainty: Array  # (K,), of the labels in the heaviest mode

    @cached_property
    def relabelled(self) -> Mixture:
        return self.raw.permute(self.orders)

    @cached_property
    def rhat_before(self) -> Array:
        return rhat_of(linked(self.spec, self.raw))

    @property
    def divergent(self) -> float:
        """The share of transitions that diverged, with each mode counted by its mass."""
        weights = self.masses[self.modes] / np.bincount(self.modes.ravel())[self.modes]
        return float((weights * self.statistics["diverging"]).sum() / weights.sum())

    @cached_property
    def switching(self) -> Switching:
        """Within the heaviest mode, since the labels of different modes need not match."""
        inside = self.modes == self.modes.ravel()[self.masses[self.modes].argmax()]
        return switching_of(self.orders[inside], np.nonzero(inside)[0])

    def in_mode(self, index: int) -> Mixture:
        """The relabelled draws of one mode, as a flat batch."""
        return self.relabelled.take(self.modes == index)

    def resample(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Indices (chain, draw) that give each mode its mass."""
        if not self.reweighted:
            return self._places(np.arange(self.modes.size).reshape(self.modes.shape))
        available = np.bincount(self.modes.ravel(), minlength=len(self.masses))
        masses = self.masses * (available > 0) / (self.masses @ (available > 0))
        heavy = masses >= min(RIVAL_MASS, masses.max())
        # No more draws than the heavy modes can supply without repeats, unless that is too few.
        supply = np.clip((available[heavy] / masses[heavy]).min(), 100, self.modes.size)
        size = N_CHAINS * int(supply // N_CHAINS)
        wanted = np.diff(np.round(np.cumsum(masses) * size), prepend=0).astype(int)
        chosen = [
            np.resize(rng.permutation(np.flatnonzero(self.modes == index)), count)
            for index, count in enumerate(wanted)
        ]
        shuffled = rng.permutation(np.concatenate(chosen)).reshape(N_CHAINS, -1)
        return self._places(shuffled)

    def _places(self, flat: Array) -> tuple[Array, Array]:
        return flat // self.modes.shape[1], flat % self.modes.shape[1]


def pool(spec: Spec, chains: Sequence[Chain], regions: Regions, rng: np.random.Generator) -> Pool:
    """Chains are pooled as they are only if each visits the modes in the same proportions."""
    raw = unpack(spec, np.array([chain.vectors for chain in chains]))
    statistics = {name: np.array([c.statistic(name) for c in chains]) for name in STATISTICS}
    flat, shape, n_peaks = raw.flatten(), raw.weights.shape[:2], len(regions.peaks)
    memberships = regions.probes.memberships(flat)
    modes, pivot_orders = regions.locate(memberships)
    orders, sure = pivot_orders.copy(), np.ones((n_peaks, spec.n_components))
    for index in np.unique(modes):
        inside = modes == index
        own = memberships if inside.all() else memberships[inside]
        orders[inside], gains = stephens(regions.probes, own, regions.pivots[index], slack=0.005)
        sure[index] = certainty(gains, orders[inside])
    values = linked(spec, flat.permute(orders))

    shares = np.eye(n_peaks)[modes.reshape(shape)].mean(axis=1)
    masses, reweighted = shares.mean(axis=0), False
    mixing = np.abs(shares - masses).max() < _MIXING
    convergence = convergence_of(values.reshape(*shape, -1)) if mixing else None
    if n_peaks > 1 and (convergence is None or not convergence.meets(WANTED_ESS)):
        vectors, heights = pack(spec, flat.permute(pivot_orders)), statistics["lp"].ravel()
        log_masses = [
            regions.log_mass(index, vectors[modes == index], heights[modes == index], rng)
            for index in range(n_peaks)
        ]
        bridged = softmax(np.array(log_masses))
        within = _convergence_within_modes(values, modes, bridged)
        if convergence is None or within.meets(WANTED_ESS):
            masses, convergence, reweighted = bridged, within, True
    assert convergence is not None
    return Pool(
        spec,
        raw,
        statistics,
        orders.reshape(*shape, -1),
        modes.reshape(shape),
        masses,
        reweighted,
        convergence,
        sure[masses.argmax()],
    )


def _convergence_within_modes(values: Array, modes: Array, masses: Array) -> Convergence:
    """The worst R-hat among the heavy modes, and the ESS of their mixture."""
    heavy = np.flatnonzero(masses >= min(RIVAL_MASS, masses.max()))
    each = [convergence_of(in_pieces(values[modes == index], N_CHAINS)) for index in heavy]
    rhat, ess = (np.array(part) for part in zip(*each, strict=True))
    shares = masses[heavy] / masses[heavy].sum()
    return Convergence(rhat.max(axis=0), 1 / (shares**2 @ (1 / np.maximum(ess, 1e-9))))
