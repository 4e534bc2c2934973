"""The rule that tells a small component from a collapsed one.

The likelihood grows without bound as a component shrinks onto one value, and real clusters can
be narrower than such spikes. So the rule counts rows and ignores width: a component must rest
on enough distinct rows to have a spread. In several columns, those must also not lie on a plane.
"""

from typing import Any, NamedTuple

import numpy as np

from mixcheck.core.arrays import AnyArray, Array
from mixcheck.core.mixture import Mixture
from mixcheck.core.rows import Rows
from mixcheck.core.spec import Spec
from mixcheck.em.family import Components
from mixcheck.em.step import e_step, parameters_of

_HANDFUL = 5  # distinct rows beyond the fewest allowed, which chance alone can huddle or align


class Census(NamedTuple):
    """What the components of each mixture in a batch rest on."""

    log_likelihood: Array  # (runs,)
    counts: Array  # (runs, K), the rows that each component takes
    distinct: Array  # (runs, K), the exp of the entropy of that share over distinct rows
    collapsed: Array  # (runs, K)


def fewest_distinct_rows(spec: Spec) -> float:
    """The effective number of distinct rows below which a component has collapsed."""
    if spec.covariance.shared or spec.n_components == 1:
        return 0.0  # all rows share in the one spread
    return spec.n_columns + 1.5 if spec.correlated else 2.5


def sum_entropy(
    components: Components, parameters: Any, y: AnyArray, counts: AnyArray
) -> tuple[AnyArray, ...]:
    xp = y.__array_namespace__()
    log_density, responsibility = e_step(components, parameters, y)
    log_joint = parameters[0][:, None] + components.log_density(parameters[1], y)
    log_mass = log_joint + (xp.log(xp.where(counts > 0, counts, 1)) - log_density)
    mass = responsibility * counts
    return (counts * log_density).sum(), mass.sum(axis=-1), (mass * log_mass).sum(axis=-1)


def take_census(
    components: Components, rows: Rows, mixture: Mixture, runs: Array | None = None
) -> Census:
    """Count in one pass. `rows` must be distinct real rows, never a summary's nodes."""
    parameters = parameters_of(components, mixture)
    log_likelihood, counts, mass_log_mass = rows.total(sum_entropy, components, parameters, runs)
    total = np.maximum(counts, 1e-300)
    distinct, spec = np.exp(np.log(total) - mass_log_mass / total), components.spec
    collapsed = ~(distinct >= fewest_distinct_rows(spec))
    if spec.n_columns > 1 and fewest_distinct_rows(spec) and not spec.covariance.isotropic:
        collapsed |= _on_a_plane(mixture, rows.resolution, is_a_handful(spec, distinct))
    return Census(log_likelihood, counts, distinct, collapsed)


def is_a_handful(spec: Spec, distinct: Array) -> Array:
    """Which components are so small that a chance huddle of rows could explain them."""
    fewest = fewest_distinct_rows(spec)
    return distinct < (fewest + _HANDFUL if fewest else 0)


def _on_a_plane(mixture: Mixture, resolution: Array, handful: Array) -> Array:
    """Components that are flat without being exactly singular.

    Rounding by h gives any real cluster an sd of 0.29 h in every direction, so one that is half
    as thick lies along the rounding grid. And a handful of rows can fall in line by chance.
    """
    d, usable = len(resolution), np.isfinite(mixture.scales).all(axis=(-2, -1))
    whitening = np.linalg.inv(np.where(usable[..., None, None], mixture.scales, np.eye(d)))
    on_grid = np.linalg.norm(whitening * resolution, ord=2, axis=(-2, -1)) > 2 * np.sqrt(12)
    if not handful.any():
        return on_grid
    # Each component's axes, measured against those of the heaviest.
    heaviest = mixture.weights.argmax(axis=-1)[:, None, None, None]
    usual = np.nan_to_num(np.take_along_axis(mixture.scales, heaviest, axis=1))
    axes = np.linalg.svd(whitening @ usual, compute_uv=False)
    return on_grid | (handful & (axes[..., 0] > 16 * d * axes[..., -1]))
