"""Methods that find, for each draw, the order of its components that undoes label switching.

They work on membership probabilities (draws, K, rows), because two components are the same
one when they claim the same rows, whatever their parameters look like. Orders follow the rule
new[t, j] = old[t, order[t, j]].
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from mixcheck.core.arrays import Array, slices
from mixcheck.core.data.points import points_of
from mixcheck.core.data.stand_ins import thinned
from mixcheck.core.data.strata import Kind, Strata, Stratum
from mixcheck.core.layout import Layout
from mixcheck.core.mixture import Mixture, permute_components
from mixcheck.em.distribution import claims
from mixcheck.em.families import components_of
from mixcheck.em.search.searcher import fair_odds

_SMALLEST_PROBABILITY = 1e-6  # keeps one certain row from outvoting all the others
_NEGLIGIBLE = 1e-15  # products of less would be subnormal in single precision, which is slow
_MOST_SWEEPS = 100
_BLOCK_VALUES = 2**16
_FORBIDDEN = -1e30


class Anchors(NamedTuple):
    """A few weighted rows on which the components of different draws are compared."""

    layout: Layout
    points: Stratum  # exact ones, that stand for all the rows
    rows: tuple[Stratum, ...]

    @classmethod
    def of(
        cls,
        layout: Layout,
        mixture: Mixture,
        points: Stratum,
        observed: Strata,
        size: int,
        rng: np.random.Generator,
    ) -> "Anchors":
        """About `size` of the points, among which every component has an equal share.

        Censored rows stay censored, since beyond their limits components may differ at will.
        """

        def some(rows: Stratum) -> Stratum:
            odds = partial(fair_odds, components_of(layout), mixture)
            return thinned(thinned(rows, 200 * size, rng), size, rng, odds)

        points, seen = (
            some(points),
            [s for s in observed if not (s.kind.window or s.kind.holds_point)],
        )
        tails = [
            Stratum(
                np.vstack([s.values for s in own]), np.hstack([s.counts for s in own]), Kind(form)
            )
            for form in ("below", "above")
            if (own := [each for each in seen if each.kind.form == form])
        ]
        if not tails:
            return cls(layout, points, (points,))
        has_closed = any(each.kind.form in ("exact", "between") for each in seen)
        closed = [points_of(observed, closed_only=True)] if has_closed else []
        return cls(layout, points, tuple(map(some, [*closed, *tails])))

    @property
    def counts(self) -> Array:
        return np.concatenate([each.counts for each in self.rows])

    def memberships(self, draws: Mixture) -> Array:
        """(T, K, rows) for a batch of T draws. Single precision is ample, and halves the memory."""
        (n_draws, k), n_rows = draws.weights.shape, len(self.counts)
        found = np.empty((n_draws, k, n_rows), dtype=np.float32)
        size = max(_BLOCK_VALUES // (draws.locations[0].size * n_rows), 1)
        for block in slices(n_draws, size):
            own = [claims(components_of(self.layout), draws.take(block), s) for s in self.rows]
            found[block] = np.fmax(np.concatenate(own, axis=-1), _NEGLIGIBLE)  # which drops NaN
        return found

    def agreement(self, memberships: Array, pivot: Array) -> Array:
        """(T, new, old): Σ p_old log q_new over rows, the gain when `old` gets the label `new`."""
        scores = np.log(np.maximum(pivot, _SMALLEST_PROBABILITY)) * self.counts
        flat = memberships.reshape(-1, scores.shape[1]) @ scores.T.astype(np.float32)
        return self.allowed(flat.reshape(len(memberships), -1, len(pivot)).swapaxes(1, 2))

    def allowed(self, gains: Array) -> Array:
        """Only exchangeable components may take each other's labels."""
        classes = self.layout.classes
        return np.where(classes[:, None] == classes, gains.astype(float), _FORBIDDEN)

    def align(self, draws: Mixture, reference: Mixture) -> Array:
        """The orders (T, K) that bring each draw closest to one reference."""
        pivot = self.memberships(reference.take(None))[0]
        return assign(self.agreement(self.memberships(draws), pivot))[0]


def assign(gains: Array) -> tuple[Array, Array]:
    """The orders (T, K) with the largest total of gains[t, new, old], and those totals."""
    orders = gains.argmax(axis=1).argsort(axis=1)
    # Where every component prefers a different label, that is already the best assignment.
    clash = (np.sort(gains.argmax(axis=1), axis=1) != np.arange(gains.shape[1])).any(axis=1)
    for draw in np.flatnonzero(clash):
        orders[draw] = linear_sum_assignment(gains[draw], maximize=True)[1]
    return orders, np.take_along_axis(gains, orders[..., None], axis=2).sum(axis=(1, 2))


def stephens(
    anchors: Anchors, memberships: Array, pivot: Array, slack: float = 0
) -> tuple[Array, Array]:
    """Stephens' method from one pivot (K, rows): the orders, and the last `agreement`.

    It minimises the Kullback-Leibler divergence between each draw's memberships and their
    mean, by reordering the draws and updating the mean in turn. It stops when no more than a
    share `slack` of the draws change.
    """
    n_draws, k, n_rows = memberships.shape
    previous = None
    for _ in range(_MOST_SWEEPS):
        gains = anchors.agreement(memberships, pivot)
        orders, _ = assign(gains)
        if previous is not None and (orders != previous).any(axis=1).mean() <= slack:
            break
        chosen = np.eye(k, dtype=np.float32)[orders.T].reshape(k, -1)
        previous, pivot = orders, chosen @ memberships.reshape(-1, n_rows) / n_draws
    return orders, gains


def ecr(anchors: Anchors, memberships: Array, pivot: Array) -> Array:
    """Equivalence classes representatives: most rows get the same label as under the pivot."""
    k = len(pivot)
    labels, pivots = memberships.argmax(axis=1), np.eye(k)[pivot.argmax(axis=0)]
    matches = [(labels == old) @ (pivots * anchors.counts[:, None]) for old in range(k)]
    return assign(anchors.allowed(np.stack(matches, axis=2)))[0]


def certainty(gains: Array, orders: Array) -> Array:
    """(K,): the mean probability that a component's label is right, against any one swap."""
    ordered = permute_components(gains.swapaxes(1, 2), orders)
    own = np.diagonal(ordered, axis1=1, axis2=2)
    swapped = ordered + ordered.swapaxes(1, 2) - own[:, None] - own[..., None]
    return (1 / np.exp(np.minimum(swapped, 50)).sum(axis=2)).mean(axis=0)


class Switching(NamedTuple):
    """How the labels of some chains were permuted."""

    between_chains: bool  # chains differ in their usual order
    within_chains: float  # the share of draws that depart from their chain's usual order
    by_component: tuple[float, ...]  # that share for each component


def describe_switching(between_chains: bool, within_chains: float) -> str:
    """'between chains and within chains in 2.0% of draws'; empty if labels did not switch."""
    places = ["between chains"] if between_chains else []
    if within_chains:
        places.append(f"within chains in {within_chains:.1%} of draws")
    return " and ".join(places)


def usual_order(orders: Array) -> Array:
    """The commonest of orders (T, K), and in a tie the one that comes first."""
    _, firsts, counts = np.unique(orders, axis=0, return_index=True, return_counts=True)
    return orders[firsts[counts == counts.max()].min()]


def switching_of(orders: Array, groups: Array) -> Switching:
    """Of orders (T, K), where `groups` (T,) tells which draws come from one chain."""
    usual = np.empty_like(orders)
    for group in np.unique(groups):
        usual[groups == group] = usual_order(orders[groups == group])
    departs = orders != usual
    return Switching(
        bool((usual != usual[0]).any()),
        float(departs.any(axis=1).mean()),
        tuple(departs.mean(axis=0).tolist()),
    )
