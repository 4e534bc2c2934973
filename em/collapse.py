"""The rule that tells a small component from a collapsed one.

The likelihood grows without bound as a component shrinks onto one value, and real clusters can
be narrower than such spikes. So the rule counts rows and ignores width: a component must rest
on enough distinct rows to have a spread. In several columns, those must also not lie on a plane.
"""

from typing import Any, NamedTuple

import numpy as np

from mixcheck.core import thresholds
from mixcheck.core.arrays import IMPOSSIBLE, AnyArray, Array, diagonal
from mixcheck.core.families import Family
from mixcheck.core.layout import HELD, Layout
from mixcheck.core.mixture import Mixture
from mixcheck.em.algorithm import responsibilities
from mixcheck.em.families.covariance import invert
from mixcheck.em.problem import Block, Problem

_VALUES_IN_A_CELL = thresholds.FEWEST_VALUES / thresholds.FEWEST_CELLS
_SMALLEST_SCALE = 1e-14  # of the location, below which a scale is lost in its rounding error


class Support(NamedTuple):
    """What the components of each mixture in a batch rest on."""

    log_likelihood: Array  # (runs,)
    counts: Array  # (runs, K), the rows that each component takes
    closed: Array  # (runs, K), those of them that are not censored
    distinct: Array  # (runs, K), the exp of the entropy of the closed share over distinct rows
    collapsed: Array  # (runs, K)

    @property
    def regular(self) -> Array:
        """(runs,)."""
        return np.isfinite(self.log_likelihood) & ~self.collapsed.any(axis=1)


def fewest_distinct_rows(layout: Layout) -> Array:
    """(K,): the effective number of distinct rows below which a component has collapsed."""
    owners = np.array(layout.owners.scale)
    own_scale = (owners != HELD) & (np.bincount(owners + 1)[owners + 1] == 1) & (len(owners) > 1)
    return own_scale * (thresholds.FEWEST_VALUES + layout.correlated * (layout.n_columns - 1))


def is_a_handful(layout: Layout, distinct: Array) -> Array:
    """Which components are so small that rows lying close by chance could explain them."""
    fewest = fewest_distinct_rows(layout)
    return distinct < np.where(fewest > 0, fewest + thresholds.HANDFUL, 0)


def is_usable(mixture: Mixture, resolution: Array | float = 0.0) -> Array:
    """Which mixtures of a batch are finite, with no weight or scale shrunk to nothing."""
    return has_width(mixture, resolution) & (mixture.weights > 1e-200).all(axis=-1)


def has_width(mixture: Mixture, resolution: Array | float = 0.0) -> Array:
    """Which mixtures have only scales that float64, and the steps between values, can resolve."""
    least = _SMALLEST_SCALE * np.abs(mixture.locations) + 1e-6 * resolution + 1e-100
    wide = (diagonal(mixture.scales) > least) & np.isfinite(mixture.scales).all(axis=-1)
    return wide.all(axis=(-2, -1))


def has_escaped(family: Family, mixtures: Mixture) -> Array:
    """Which have a component so far beyond a limit that no number holds it, in the user's units."""
    location = next(each for each in family.parameters if each.role == "location")
    values = family.value(location, mixtures)
    return ~np.isfinite(values).reshape(len(values), -1).all(axis=1)


def sum_log_likelihood(block: Block, parameters: Any, y: AnyArray, counts: AnyArray) -> Any:
    """The log-likelihood, each label's rows, and for each label four sums over its counts m.

    Of closed rows they are Σ m, Σ m log m and Σ m log(the cell's width). Of censored rows it is
    Σ m (1 - p), where p is the probability that the component alone gives the row.
    """
    xp, log_joint = y.__array_namespace__(), block.log_joint(parameters, y)[0]
    log_likelihood, responsibility = responsibilities(log_joint)
    seen = (counts * (counts > 0))[..., None, :]
    mass = responsibility * seen
    total, taken = (counts * log_likelihood).sum(axis=-1), mass.sum(axis=-1)
    none = 0 * taken
    if block.form not in ("exact", "between"):
        doubt = -(mass * xp.expm1(log_joint - parameters[0][..., None])).sum(axis=-1)
        return total, taken, none, none, none, doubt
    values = _VALUES_IN_A_CELL if block.form == "between" else 1
    log_mass = log_joint + (
        xp.log(xp.where(seen > 0, seen, 1) / values) - log_likelihood[..., None, :]
    )
    log_widths = IMPOSSIBLE * (taken > 0.5)  # an exact row has no width
    if block.form == "between":
        log_widths = (mass * xp.log(y[..., 1:, :] - y[..., :1, :])).sum(axis=-1)
    return total, taken, taken, (mass * log_mass).sum(axis=-1), log_widths, none


def support_of(problem: Problem, mixture: Mixture) -> Support:
    """Count in one pass. The rows must be distinct real rows, never a summary's nodes."""
    layout, sums = problem.layout, problem.total(sum_log_likelihood, mixture, None)
    counts, closed, entropy, log_widths, doubt = (
        each[:, : layout.n_components] for each in (sums.counts.sum(axis=1), *sums.others)
    )
    total, fewest = np.maximum(closed, 1e-300), fewest_distinct_rows(layout)
    with np.errstate(all="ignore"):
        # A component that lies wholly beyond the censoring, or reaches across it, is no spike.
        is_vague = (counts >= 0.5) & ((closed < 0.5) | (doubt > closed * thresholds.ACROSS_A_LIMIT))
        distinct = np.where(is_vague, np.inf, total * np.exp(-entropy / total))
        collapsed = ~(distinct >= fewest)
        # On the edge between two cells, a scale can shrink for ever and still split its rows.
        is_thin = mixture.sds[..., 0] < thresholds.ON_AN_EDGE * np.exp(log_widths / total)
        two_cells = (
            (thresholds.FEWEST_CELLS + 1) * _VALUES_IN_A_CELL * layout.n_groups
        )  # each group counts them anew
        collapsed |= is_thin & (distinct < two_cells) & (fewest > 0)
        if layout.n_columns > 1 and fewest.any() and not layout.covariance.isotropic:
            flat = _on_a_plane(mixture, problem.rows.resolution, is_a_handful(layout, distinct))
            collapsed |= flat & (fewest > 0)
    return Support(sums.log_likelihood, counts, closed, distinct, collapsed)


def _on_a_plane(mixture: Mixture, resolution: Array, handful: Array) -> Array:
    """Components that are flat without being exactly singular.

    Rounding by h gives an sd of h / √12, so a thinner one lies along the rounding grid. And a
    handful of rows can fall in line by chance.
    """
    d = len(resolution)
    whitening = np.nan_to_num(invert(mixture.scales), posinf=1e100, neginf=-1e100)
    thinness = np.linalg.norm(whitening * resolution, ord=2, axis=(-2, -1)) / np.sqrt(12)
    on_grid = thinness > 1 / thresholds.ON_THE_GRID
    if not handful.any():
        return on_grid
    # Each component's axes, measured against those of the heaviest.
    heaviest = mixture.weights.argmax(axis=-1)[:, None, None, None]
    usual = np.take_along_axis(mixture.scales, heaviest, axis=1)
    axes = np.linalg.svd(np.nan_to_num(whitening @ usual), compute_uv=False)
    return on_grid | (handful & (axes[..., 0] > thresholds.FLATNESS * d * axes[..., -1]))
