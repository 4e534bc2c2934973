"""From raw chains to one posterior: relabel the draws, sort them into modes, weigh the modes."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np
from scipy import special

from mixcheck.compare.findings import indices
from mixcheck.compare.posterior.convergence import (
    WANTED_ESS,
    Convergence,
    convergence_of,
    in_pieces,
    rhat_of,
)
from mixcheck.compare.posterior.masses import Regions
from mixcheck.compare.posterior.records import Sampling
from mixcheck.compare.quantities import linked, quantities
from mixcheck.compare.relabelling.permutations import (
    Anchors,
    assign,
    certainty,
    stephens,
    switching_of,
)
from mixcheck.core import thresholds
from mixcheck.core.arrays import Array, last_axis
from mixcheck.core.layout import Layout
from mixcheck.core.mixture import Mixture

N_CHAINS = 4
_MIXING = 0.1  # chains that cross freely spend their time alike, to within this share


@dataclass(frozen=True)
class Draws:
    """The draws of all chains on axes (chain, draw), ours or the user's, and what they show."""

    layout: Layout
    raw: Mixture
    statistics: dict[str, Array]
    orders: Array  # (chain, draw, K), into the MLE's order
    modes: Array  # (chain, draw), the index of each draw's mode
    masses: Array  # (modes,)
    convergence: Convergence  # of what is `monitored`
    certainty: Array  # (K,), of the labels in the heaviest mode
    sampler: str
    reweighted: bool = False  # masses come from bridge sampling, since chains did not cross freely
    n_collapsed: int = 0  # chains that were set aside
    cut_short: bool = False  # by the budget of work

    @cached_property
    def relabelled(self) -> Mixture:
        return self.raw.permute(self.orders)

    @cached_property
    def rhat_before(self) -> Array:
        if (self.orders == np.arange(self.orders.shape[-1])).all() and not self.reweighted:
            return self.convergence.rhat
        return rhat_of(monitored(self.layout, self.raw), nested=self.sampler == "adaptive")

    @property
    def counts(self) -> Array:
        """The draws in each mode."""
        return np.bincount(self.modes.ravel(), minlength=len(self.masses))

    @property
    def divergent(self) -> float:
        """The share of transitions that diverged, with each mode counted by its mass."""
        weights = self.masses[self.modes] / self.counts[self.modes]
        return float((weights * self.statistics.get("diverging", 0)).sum() / weights.sum())

    @property
    def resolved(self) -> bool:
        """Whether the draws can be believed."""
        mixed = self.convergence.meets(thresholds.MIN_ESS)
        return mixed and self.divergent <= thresholds.MAX_DIVERGENT

    def summary(self) -> Sampling:
        """Switching is measured in the heaviest mode, since other modes' labels need not match."""
        inside = self.modes == (self.masses * (self.counts > 0)).argmax()
        switching = switching_of(self.orders[inside], np.nonzero(inside)[0])
        often = np.array(switching.by_component) > switching.within_chains / 4
        ever = (self.orders != self.orders[0, 0]).any(axis=(0, 1))
        (rhat, ess), owners = self.convergence, _owners(self.layout)
        failing = (rhat > thresholds.MAX_RHAT) | (ess < thresholds.MIN_ESS)
        return Sampling(
            n_chains=self.modes.shape[0],
            n_draws=self.modes.shape[1],
            rhat_before=float(self.rhat_before.max()),
            rhat_after=float(rhat.max()),
            ess=float(ess.min()),
            divergent=self.divergent,
            n_collapsed_chains=self.n_collapsed,
            n_massless_chains=int((self.masses[self.modes].max(axis=1) < 1e-3).sum()),
            reweighted=self.reweighted,
            switched_between_chains=switching.between_chains,
            switched_within_chains=switching.within_chains,
            sampler=self.sampler,
            unsettled=indices(owners[row] for row in np.flatnonzero(failing)),
            switched=indices(np.flatnonzero(often if often.any() else ever)),
            cut_short=self.cut_short,
        )

    def resample(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Indices (chain, draw) that give each mode its mass. Walkers are laid end to end."""
        chosen = np.arange(self.modes.size)
        if self.reweighted:
            masses = self.masses * (self.counts > 0) / (self.masses @ (self.counts > 0))
            heavy = _heavy(masses)
            # No more draws than the heavy modes can supply without repeats, unless that is too few.
            size = np.clip(
                (self.counts[heavy] / masses[heavy]).min(), thresholds.MODE_DRAWS, len(chosen)
            )
            counts = np.diff(np.round(np.cumsum(masses) * int(size)), prepend=0).astype(int)
            by_mode = [
                np.resize(rng.permutation(np.flatnonzero(self.modes == index)), count)
                for index, count in enumerate(counts)
            ]
            chosen = rng.permutation(np.concatenate(by_mode))
        is_joined = self.reweighted or self.sampler == "adaptive"
        chosen = in_pieces(chosen, N_CHAINS if is_joined else len(self.modes))
        return np.divmod(chosen, self.modes.shape[1])


def pool(
    raw: Mixture,
    statistics: dict[str, Array],
    regions: Regions,
    sampler: str,
    has_labels: bool = True,
) -> Draws:
    """Relabel chains (chain, draw) within each mode. A mode's mass is its share of the draws."""
    layout, shape, n_modes = regions.anchors.layout, raw.weights.shape[:2], len(regions.modes)
    memberships = regions.anchors.memberships(raw.flatten())
    modes, orders = regions.locate(memberships)
    sure = np.ones((n_modes, layout.n_components))
    for index in np.unique(modes):
        inside = modes == index
        own = memberships if inside.all() else memberships[inside]
        orders[inside], gains = stephens(regions.anchors, own, regions.pivots[index], slack=0.005)
        sure[index] = certainty(gains, orders[inside])
    masses = np.bincount(modes, minlength=n_modes) / len(modes)
    relabelled = raw.permute(orders.reshape(*shape, -1))
    found = convergence_of(monitored(layout, relabelled), nested=sampler == "adaptive")
    if not has_labels:
        orders = _handed_on(regions.anchors, memberships, orders)
        raw = relabelled.permute(orders.reshape(*shape, -1).argsort())
    orders, modes = orders.reshape(*shape, -1), modes.reshape(shape)
    return Draws(
        layout, raw, statistics, orders, modes, masses, found, sure[masses.argmax()], sampler
    )


def _handed_on(anchors: Anchors, memberships: Array, orders: Array) -> Array:
    """Orders (T, K) for labels that can switch, as those of a sampler that follows a path do.

    Draws that keep their components in order have no labelling at all. So each component takes
    the label of the one with which it shares the most rows in the draw before. Labels then switch
    where the posterior has a loop that exchanges two components.
    """
    in_common = (memberships[1:] * anchors.counts.astype(np.float32)) @ memberships[:-1].mT
    steps = np.arange(len(in_common))[:, None, None]
    in_common = in_common[steps, orders[1:, :, None], orders[:-1, None]]
    heirs = assign(anchors.allowed(in_common))[0]
    return np.array(list(accumulate(heirs, np.ndarray.take, initial=np.arange(orders.shape[1]))))


def weighed(draws: Draws, regions: Regions, rng: np.random.Generator) -> Draws:
    """Weigh the modes by bridge sampling, unless each chain visits them in like proportions."""
    shares = np.eye(len(draws.masses))[draws.modes].mean(axis=1)
    mixing, met = np.abs(shares - draws.masses).max() < _MIXING, draws.convergence.meets(WANTED_ESS)
    if len(draws.masses) == 1 or (mixing and met and draws.masses.all()):
        return draws
    masses = regions.masses(draws.raw.flatten(), draws.statistics["lp"].ravel(), rng)
    within = _convergence_within_modes(draws, masses)
    unvisited = masses[draws.masses < 0.1 * masses].sum() > 0.01
    if mixing and not unvisited and (met or not within.meets(WANTED_ESS)):
        return draws
    return replace(draws, masses=masses, convergence=within, reweighted=True)


def monitored(layout: Layout, draws: Mixture) -> Array:
    """The linked quantities, and then the logit of each component's weight in each group."""
    values = linked(layout, draws)
    if draws.group_weights is None:
        return values
    logits = special.logit(np.clip(draws.group_weights, 1e-12, 1 - 1e-12))
    return last_axis([values, logits], values.shape[:-1])


def _owners(layout: Layout) -> list[int | None]:
    """The component behind each of `monitored`."""
    in_groups = np.repeat(range(layout.n_components), layout.n_groups).tolist()
    return [each.component for each in quantities(layout)] + in_groups


def _heavy(masses: Array) -> Array:
    return masses >= min(thresholds.RIVAL_MASS, masses.max())


def _convergence_within_modes(draws: Draws, masses: Array) -> Convergence:
    """The worst R-hat among the heavy modes, and the ESS of their mixture.

    A mode with too few draws has no R-hat, and is worth a single draw.
    """
    values, heavy = monitored(draws.layout, draws.relabelled), _heavy(masses)
    rhat, cost = np.ones(values.shape[-1]), np.zeros(values.shape[-1])
    for index in np.flatnonzero(heavy):
        own, share = values[draws.modes == index], masses[index] / masses[heavy].sum()
        ess = np.ones(len(rhat))
        if len(own) >= thresholds.MODE_DRAWS:
            found = convergence_of(in_pieces(own, N_CHAINS))
            rhat, ess = np.maximum(rhat, found.rhat), found.ess
        cost += share**2 / np.maximum(ess, 1e-9)
    return Convergence(rhat, 1 / np.maximum(cost, 1e-300))
