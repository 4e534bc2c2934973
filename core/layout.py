"""The one map between the free vector and a mixture, for EM and for NumPyro.

A fixed parameter has no slot in the vector, and a shared one has the same slot in every
component. The vector holds each group's logit weights, each group's logit point mass, and then the
components' locations, log scales, slopes, skews and extras.

A row's label is a component, or a point mass, which has a share and no parameters. Others read the
labels' shares from `Coordinates.log_shares` or `Mixture.shares`, and set them by `with_shares`.

Slopes hold the correlations. With T unit lower triangular and the slopes below its diagonal,
T (y - location) has uncorrelated entries whose scales are exp(log scales).
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from mixcheck.core.arrays import AnyArray, Array, diagonal, last_axis, log_softmax
from mixcheck.core.errors import InputError
from mixcheck.core.families import Family
from mixcheck.core.mixture import Mixture
from mixcheck.core.model import FULL, CovarianceType

# The information matrix has this many rows and columns, and is factorised many times.
MAX_PARAMETERS = 6000
HELD = -1
_STARTING_POINT_MASS = 0.3
_NO_ROWS, _LEAST_ROWS = 0.01, 1e-11


class Owners(NamedTuple):
    """For each role and component: which free set of values it uses, or `HELD`."""

    weight: tuple[int, ...]
    location: tuple[int, ...]
    scale: tuple[int, ...]
    skew: tuple[int, ...]
    extra: tuple[int, ...]


class Held(NamedTuple):
    """The fixed values. Compiled code takes them as arguments."""

    log_weights: AnyArray  # (K,); for a free weight, the log of what the free ones share
    coordinates: AnyArray  # (K, m), zero where there is a slot


class Coordinates(NamedTuple):
    """The parts of a vector, with fixed and shared values filled in."""

    log_weights: AnyArray  # (..., groups, K)
    point_logits: AnyArray  # (..., groups, labels - K)
    locations: AnyArray  # (..., K, d)
    log_scales: AnyArray  # (..., K, d)
    triangles: AnyArray  # (..., K, d, d), or None for uncorrelated columns
    extras: AnyArray = None  # (..., K), like the next
    skews: AnyArray = None

    @property
    def log_shares(self) -> AnyArray:
        """(..., groups, labels): the log of each label's share of its group's rows."""
        if not self.point_logits.size:
            return self.log_weights
        xp = self.point_logits.__array_namespace__()
        odds = xp.concatenate([self.log_weights, self.point_logits], axis=-1)
        return odds - xp.logaddexp(0, self.point_logits)


@dataclass(frozen=True)
class Layout:
    """Compiled code is keyed by it, so only its structure counts towards equality."""

    family: Family
    n_columns: int
    owners: Owners
    held: Held = field(compare=False)
    covariance: CovarianceType = FULL
    point_mass: str | None = None
    n_groups: int = 1
    shear: float = 0  # the location's slot holds the location plus this times the log scale
    constrained: bool = False  # by the user, beyond the family and the covariance type
    group_sizes: tuple[float, ...] = field(default=(1.0,), compare=False)  # in rows
    # The groups' sizes (..., groups) in the population, where its groups are not as the rows'.
    population: Callable[[Mixture], Array] | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.n_parameters > MAX_PARAMETERS:
            raise InputError(
                f"This mixture has {self.n_parameters:,} parameters, over the limit of "
                f"{MAX_PARAMETERS:,}; use fewer components or columns, or diag covariance."
            )

    @property
    def n_components(self) -> int:
        return len(self.owners.weight)

    @property
    def n_labels(self) -> int:
        """The components, and then any point mass, which is a label without parameters."""
        return self.n_components + (self.point_mass is not None)

    @property
    def correlated(self) -> bool:
        return self.covariance.correlated and self.n_columns > 1

    @cached_property
    def pairs(self) -> tuple[Array, Array]:
        """The row and column of each slope."""
        rows, columns = np.tril_indices(self.n_columns if self.correlated else 0, -1)
        return rows, columns

    @cached_property
    def free_weights(self) -> Array:
        return np.array(self.owners.weight) != HELD

    @cached_property
    def n_logits(self) -> int:
        """In one group."""
        return max(int(self.free_weights.sum()) - 1, 0)

    @cached_property
    def n_shares(self) -> int:
        """The slots that weights and point masses take, at the front of the vector."""
        return self.n_groups * (self.n_logits + self.n_labels - self.n_components)

    @cached_property
    def share_slots(self) -> tuple[Array, Array]:
        """Those slots, with a row for each group: of the weights, and of any point mass."""
        weights, masses = np.split(np.arange(self.n_shares), [self.n_groups * self.n_logits])
        return weights.reshape(self.n_groups, -1), masses.reshape(self.n_groups, -1)

    @cached_property
    def slots(self) -> Array:
        """(K, m): where each component finds its coordinates in the vector, or `HELD`."""
        d, blocks, start = self.n_columns, [], self.n_shares
        for owners, places in (
            (self.owners.location, np.arange(d)),
            (self.owners.scale, np.zeros(d, int) if self.covariance.isotropic else np.arange(d)),
            (self.owners.scale, np.arange(len(self.pairs[0]))),
            *((getattr(self.owners, role), np.arange(1)) for role in self.family.bounded),
        ):
            own, width = np.array(owners)[:, None], places.max(initial=-1) + 1
            blocks.append(np.where(own == HELD, HELD, start + own * width + places))
            start += (own.max() + 1) * width
        return np.hstack(blocks)

    @cached_property
    def n_parameters(self) -> int:
        return max(int(self.slots.max()) + 1, self.n_shares)

    @cached_property
    def uses(self) -> Array:
        """(K, m): one over the number of coordinates that share a slot, and 0 where it is held."""
        sharing = np.bincount(self.slots.ravel() + 1)[self.slots + 1]
        return np.where(self.slots == HELD, 0, 1 / sharing)

    @cached_property
    def extra_slots(self) -> Array:
        """Those of the skews and the extras, which have bounds."""
        own = self.slots[:, self.slots.shape[1] - len(self.family.bounded) :]
        return np.unique(own[own != HELD])

    @property
    def log_extras(self) -> bool:
        extra = self.family.parameter("extra")
        return extra is not None and extra.link == "log"

    @cached_property
    def extra_bounds(self) -> Array:
        """The lowest and the highest value of each of those slots."""
        ends = np.reshape(
            [(each.lowest, each.highest) for each in self.family.bounded.values()], (-1, 2)
        )
        sizes = [max(getattr(self.owners, role)) + 1 for role in self.family.bounded]
        bounds = np.repeat(ends, np.array(sizes, dtype=int), axis=0).T
        return np.log(bounds) if self.log_extras else bounds

    @cached_property
    def classes(self) -> Array:
        """(K,): components with the same number are exchangeable."""
        held = np.array(self.owners).T == HELD
        marks = np.column_stack([held, self.held.log_weights, self.held.coordinates])
        return np.unique(marks, axis=0, return_inverse=True)[1].ravel()

    def ordering(self, keys: Array) -> Array:
        """The orders (..., K) that sort exchangeable components by `keys`, and move no others."""
        order = np.empty(keys.shape, dtype=int)
        for members in (np.flatnonzero(self.classes == each) for each in set(self.classes)):
            order[..., members] = members[np.argsort(keys[..., members], axis=-1, kind="stable")]
        return order

    def ordered(self, mixture: Mixture) -> Mixture:
        """Number exchangeable components by their means."""
        return mixture.permute(self.ordering(self.family.centres(mixture)))

    def split(self, vector: AnyArray, held: Held | None = None) -> Coordinates:
        """Cut vectors (..., P) into their parts."""
        xp = vector.__array_namespace__()
        held = self.held if held is None else held
        batch = vector.shape[:-1]
        d = self.n_columns
        end = self.n_groups * self.n_logits
        padded = xp.concatenate([vector, xp.zeros((*batch, 1))], axis=-1)
        free = log_softmax(padded[..., self._logit_slots])
        if HELD in self.owners.weight:
            free = free[..., np.maximum(self.owners.weight, 0)] * self.free_weights
        own = padded[..., self._padded_slots] + held.coordinates
        triangles, bounded = None, {}
        if self.correlated:
            places, below, identity = self._triangle
            triangles = own[..., places] * below + identity
        for at, (role, extra) in enumerate(self.family.bounded.items(), -len(self.family.bounded)):
            values = xp.exp(own[..., at]) if self.log_extras else own[..., at]
            bounded[f"{role}s"] = values.clip(extra.lowest, extra.highest)
        log_scales = own[..., d : 2 * d]
        return Coordinates(
            free + held.log_weights,
            vector[..., end : self.n_shares].reshape(*batch, *self.share_slots[1].shape),
            own[..., :d] - self.shear * log_scales if self.shear else own[..., :d],
            log_scales,
            triangles,
            **bounded,
        )

    @cached_property
    def _padded_slots(self) -> Array:
        """`slots` in a vector that has a zero added to its end, like the next."""
        return self.slots % (self.n_parameters + 1)

    @cached_property
    def _logit_slots(self) -> Array:
        return np.pad(self.share_slots[0], ((0, 0), (0, 1)), constant_values=self.n_parameters)

    @cached_property
    def _triangle(self) -> tuple[Array, Array, Array]:
        """Where a component's slopes stand among its coordinates, and T's two fixed parts."""
        places = np.zeros((d := self.n_columns, d), dtype=int)
        places[self.pairs] = 2 * d + np.arange(len(self.pairs[0]))
        return places, np.tri(d, k=-1), np.eye(d)

    def unpack(self, vector: Array) -> Mixture:
        """The mixtures that vectors (..., P) stand for."""
        parts = self.split(vector)
        triangles = invert_triangles(parts.triangles) if self.correlated else self._triangle[2]
        scales = triangles * np.exp(parts.log_scales)[..., None, :]
        components = Mixture(None, parts.locations, scales, parts.extras, parts.skews)
        return self.with_shares(components, np.exp(parts.log_shares))

    def with_shares(self, mixture: Mixture, shares: Array) -> Mixture:
        """Set the labels' shares in each group (..., groups, labels), and in all together."""
        weights = shares[..., : self.n_components] + 1e-300  # all may lie at the point mass
        weights /= weights.sum(axis=-1, keepdims=True)
        masses = shares[..., -1] if self.point_mass else None
        if self.n_groups == 1:
            mass = None if masses is None else masses[..., 0]
            return mixture._replace(weights=weights[..., 0, :], point_mass=mass)
        by_group = mixture._replace(
            group_weights=weights.swapaxes(-1, -2), group_point_masses=masses
        )
        by_rows = by_group.pooled_by(np.array(self.group_sizes))
        return by_rows if self.population is None else by_rows.pooled_by(self.population(by_rows))

    def pack(self, mixture: Mixture) -> Array:
        """The inverse of `unpack`. It averages what is shared, and supplies what is missing."""
        batch, weights = mixture.weights.shape[:-1], mixture.group_weights
        least = np.full(1, np.finfo(float).tiny)
        if self.n_groups > 1:  # one may lack a component, and a vast logit would swamp all others
            least = _LEAST_ROWS / np.maximum(self.group_sizes, 1)
        if weights is None or weights.shape[-1] != self.n_groups:
            weights = mixture.weights[..., None].repeat(self.n_groups, axis=-1)
        log_free = np.log(np.maximum(weights, least).swapaxes(-1, -2)[..., self.free_weights])
        parts = [log_free[..., :-1] - log_free[..., -1:]]
        if self.point_mass:
            masses = mixture.group_point_masses
            if masses is None:
                mass = _STARTING_POINT_MASS if mixture.point_mass is None else mixture.point_mass
                masses = np.broadcast_to(np.asarray(mass)[..., None], (*batch, self.n_groups))
            parts.append(special.logit(np.clip(masses, least, 1 - np.maximum(least, 1e-16))))
        own = self.coordinates_of(mixture).reshape(*batch, self.slots.size)
        return last_axis([*parts, self.sum_slots(own * self.uses.ravel())], batch)

    def shares_at_bounds(self, mixture: Mixture, fewest: float = _NO_ROWS) -> Array:
        """(P,): the slots to hold, so that no share with under the `fewest` rows can change."""
        shares = np.exp(self.split(self.pack(mixture)).log_shares)
        rows, at_point = np.hsplit(
            np.array(self.group_sizes)[:, None] * shares, [self.n_components]
        )
        at_ends = np.minimum(at_point, rows.sum(axis=1, keepdims=True)) < fewest
        rows = rows[:, self.free_weights]
        held = rows < fewest
        if self.n_logits:  # logits are taken against the last weight; if it is gone, another serves
            held[np.arange(self.n_groups), rows.argmax(axis=1)] |= held[:, -1]
        shares = np.append(held[:, : self.n_logits], at_ends)
        return np.pad(shares, (0, self.n_parameters - self.n_shares))

    def sum_slots(self, values: Array) -> Array:
        """Add up values (..., K m) by slot, for the components' part of the vector."""
        order, firsts = self._by_slot
        if len(firsts) == len(order):  # nothing is fixed or shared
            return values[..., order]
        return np.add.reduceat(values[..., order], firsts, axis=-1)

    @cached_property
    def _by_slot(self) -> tuple[Array, Array]:
        order = np.argsort(self.slots.ravel(), kind="stable")
        own = np.arange(self.n_shares, self.n_parameters)
        return order, np.searchsorted(self.slots.ravel()[order], own)

    def coordinates_of(self, mixture: Mixture) -> Array:
        """(..., K, m): each component's coordinates, as if none were fixed or shared."""
        scales = diagonal(mixture.scales) if self.correlated else mixture.sds
        parts = [mixture.locations + self.shear * np.log(scales), np.log(scales)]
        if self.correlated:
            parts.append(invert_triangles(mixture.scales / scales[..., None, :])[..., *self.pairs])
        for role, extra in self.family.bounded.items():
            given = getattr(mixture, f"{role}s")
            extras = (extra.start if given is None else given) + 0 * scales[..., 0]
            extras = np.clip(extras, extra.lowest, extra.highest)
            parts.append((np.log(extras) if self.log_extras else extras)[..., None])
        return np.concatenate(parts, axis=-1)

    def renumbering(self, order: Array) -> Array:
        """(P, P): the linear map that renumbers a vector's exchangeable components."""
        matrix, free = np.eye(self.n_parameters), self.slots != HELD
        matrix[self.slots[free]] = matrix[self.slots[order][free]]
        logits = np.eye(self.n_logits + 1)[np.array(self.owners.weight)[order][self.free_weights]]
        end = self.n_groups * self.n_logits
        matrix[:end, :end] = np.kron(np.eye(self.n_groups), (logits[:-1] - logits[-1:])[:, :-1])
        return matrix

    def reorder(self, vector: Array, order: Array) -> Array:
        return self.renumbering(order) @ vector


def invert_triangles(triangles: AnyArray) -> AnyArray:
    """Invert unit lower triangles (..., d, d). NaN passes through, where LAPACK might raise.

    Blocks on the diagonal double in size, by [[A, 0], [B, C]]⁻¹ = [[A⁻¹, 0], [-C⁻¹ B A⁻¹, C⁻¹]].
    """
    d = triangles.shape[-1]
    inverse = np.eye(d) - triangles * _corners(d, 1)
    for doublings in range(1, (d - 1).bit_length()):
        inverse = inverse - inverse @ (triangles * _corners(d, 2**doublings)) @ inverse
    return inverse


@cache
def _corners(d: int, size: int) -> Array:
    """Where the blocks B lie, if A and C have this size."""
    return np.tril(np.bitwise_xor(*np.indices((d, d))) // size == 1)
