"""From raw chains to one posterior: relabel the draws, sort them into modes, weigh the modes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from mixcheck.compare.posterior.convergence import (
    WANTED_ESS,
    Convergence,
    convergence_of,
    in_pieces,
    rhat_of,
)
from mixcheck.compare.posterior.masses import FEWEST_DRAWS, Regions
from mixcheck.compare.quantities import linked
from mixcheck.compare.relabelling.permutations import Switching, certainty, stephens, switching_of
from mixcheck.core import thresholds
from mixcheck.core.arrays import Array
from mixcheck.core.layout import Layout
from mixcheck.core.mixture import Mixture

N_CHAINS = 4
_MIXING = 0.1  # chains that cross freely spend their time alike, to within this share


@dataclass(frozen=True)
class Draws:
    """The draws of all chains on axes (chain, draw), and what was learnt of each."""

    layout: Layout
    raw: Mixture
    statistics: dict[str, Array]
    orders: Array  # (chain, draw, K), into the MLE's order
    modes: Array  # (chain, draw), the index of each draw's mode
    masses: Array  # (modes,)
    reweighted: bool  # masses come from bridge sampling, since chains did not cross freely
    convergence: Convergence  # of the quantities, and then of each group's weights
    certainty: Array  # (K,), of the labels in the heaviest mode
    sampler: str = "nuts"
    n_collapsed: int = 0  # chains that were set aside

    @cached_property
    def relabelled(self) -> Mixture:
        return self.raw.permute(self.orders)

    @cached_property
    def rhat_before(self) -> Array:
        if (self.orders == np.arange(self.orders.shape[-1])).all() and not self.reweighted:
            return self.convergence.rhat
        return rhat_of(_monitored(self.layout, self.raw))

    @property
    def divergent(self) -> float:
        """The share of transitions that diverged, with each mode counted by its mass."""
        weights = self.masses[self.modes] / np.bincount(self.modes.ravel())[self.modes]
        return float((weights * self.statistics["diverging"]).sum() / weights.sum())

    @property
    def resolved(self) -> bool:
        """Whether the draws can be believed."""
        return (
            self.convergence.meets(thresholds.MIN_ESS)
            and self.divergent <= thresholds.MAX_DIVERGENT
        )

    @property
    def starved(self) -> Array:
        """The modes that have mass, but too few draws to show it."""
        counts = np.bincount(self.modes.ravel(), minlength=len(self.masses))
        return np.flatnonzero((self.masses > 0.01) & (counts < 4 * FEWEST_DRAWS) & self.reweighted)

    @cached_property
    def switching(self) -> Switching:
        """Within the heaviest mode, since the labels of different modes need not match."""
        inside = self.modes == self.modes.ravel()[self.masses[self.modes].argmax()]
        return switching_of(self.orders[inside], np.nonzero(inside)[0])

    def resample(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Indices (chain, draw) that give each mode its mass."""
        if not self.reweighted:
            return np.divmod(
                np.arange(self.modes.size).reshape(self.modes.shape), self.modes.shape[1]
            )
        available = np.bincount(self.modes.ravel(), minlength=len(self.masses))
        masses = self.masses * (available > 0) / (self.masses @ (available > 0))
        heavy = masses >= min(thresholds.RIVAL_MASS, masses.max())
        # No more draws than the heavy modes can supply without repeats, unless that is too few.
        supply = np.clip((available[heavy] / masses[heavy]).min(), 100, self.modes.size)
        size = N_CHAINS * int(supply // N_CHAINS)
        wanted = np.diff(np.round(np.cumsum(masses) * size), prepend=0).astype(int)
        chosen = [
            np.resize(rng.permutation(np.flatnonzero(self.modes == index)), count)
            for index, count in enumerate(wanted)
        ]
        return np.divmod(
            rng.permutation(np.concatenate(chosen)).reshape(N_CHAINS, -1), self.modes.shape[1]
        )


def pool(
    vectors: Array, statistics: dict[str, Array], regions: Regions, rng: np.random.Generator | None
) -> Draws:
    """Chains (chain, draw, P) are pooled as they are if each visits the modes in like proportions.

    Otherwise the modes are weighed, for which `rng` is needed.
    """
    layout, shape, n_modes = regions.anchors.layout, vectors.shape[:2], len(regions.modes)
    raw = layout.unpack(vectors)
    flat = raw.flatten()
    memberships = regions.anchors.memberships(flat)
    modes, pivot_orders = regions.locate(memberships)
    orders, sure = pivot_orders.copy(), np.ones((n_modes, layout.n_components))
    for index in np.unique(modes):
        inside = modes == index
        own = memberships if inside.all() else memberships[inside]
        orders[inside], gains = stephens(regions.anchors, own, regions.pivots[index], slack=0.005)
        sure[index] = certainty(gains, orders[inside])
    values = _monitored(layout, flat.permute(orders))
    shares = np.eye(n_modes)[modes.reshape(shape)].mean(axis=1)
    masses, reweighted = shares.mean(axis=0), False
    convergence = convergence_of(values.reshape(*shape, -1))
    mixing = np.abs(shares - masses).max() < _MIXING
    if (
        rng is not None
        and n_modes > 1
        and not (mixing and convergence.meets(WANTED_ESS) and masses.all())
    ):
        aligned, levels = layout.pack(flat.permute(pivot_orders)), statistics["lp"].ravel()
        bridged = special.softmax(
            [
                regions.log_mass(i, aligned[modes == i], levels[modes == i], rng)
                for i in range(n_modes)
            ]
        )
        within = _convergence_within_modes(values, modes, bridged)
        unvisited = bridged[masses < 0.1 * bridged].sum() > 0.01
        if (
            not mixing
            or unvisited
            or (within.meets(WANTED_ESS) and not convergence.meets(WANTED_ESS))
        ):
            masses, convergence, reweighted = bridged, within, True
    return Draws(
        layout,
        raw,
        statistics,
        orders.reshape(*shape, -1),
        modes.reshape(shape),
        masses,
        reweighted,
        convergence,
        sure[masses.argmax()],
    )


def _monitored(layout: Layout, draws: Mixture) -> Array:
    values = linked(layout, draws)
    if draws.group_weights is None:
        return values
    return np.concatenate(
        [values, draws.group_weights[..., 1:, :].reshape(*values.shape[:-1], -1)], axis=-1
    )


def _convergence_within_modes(values: Array, modes: Array, masses: Array) -> Convergence:
    """The worst R-hat among the heavy modes, and the ESS of their mixture.

    A mode with too few draws has no R-hat, and is worth a single draw.
    """
    heavy = masses >= min(thresholds.RIVAL_MASS, masses.max())
    rhat, cost = np.ones(values.shape[1]), np.zeros(values.shape[1])
    for index in np.flatnonzero(heavy):
        own, share = values[modes == index], masses[index] / masses[heavy].sum()
        ess = np.ones(len(rhat))
        if len(own) >= FEWEST_DRAWS:
            found = convergence_of(in_pieces(own, N_CHAINS))
            rhat, ess = np.maximum(rhat, found.rhat), found.ess
        cost += share**2 / np.maximum(ess, 1e-9)
    return Convergence(rhat, 1 / np.maximum(cost, 1e-300))
