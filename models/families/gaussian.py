"""Gaussian components."""

from typing import Any

import jax
import jax.numpy as jnp
from jax.scipy.special import log_ndtr
from numpyro import distributions as dist

from mixcheck.core.arrays import AnyArray
from mixcheck.core.layout import Coordinates

COSTLY_TAILS = False


def distribution(named: dict[str, AnyArray]) -> Any:
    means, covariances = named["means"], named["covariances"]
    if means.shape[-1] == 1:
        return dist.Normal(means[:, 0], jnp.sqrt(covariances[:, 0, 0]))
    return dist.MultivariateNormal(means, scale_tril=jnp.linalg.cholesky(covariances))


def log_tail(named: dict[str, AnyArray], x: AnyArray) -> tuple[AnyArray, Any]:
    return standard_tail((x - named["means"]) / jnp.sqrt(named["covariances"][:, 0]))


def standard_tail(z: AnyArray) -> tuple[AnyArray, Any]:
    return log_ndtr(jnp.where(z > 0, -z, z)), z > 0


def constants(parts: Coordinates, seen: AnyArray) -> Any:
    """The locations, what standardises a row's deviation from them, and the log normalisers."""
    inverse, each = jnp.exp(-parts.log_scales), -parts.log_scales - jnp.log(2 * jnp.pi) / 2
    whitening = inverse if parts.triangles is None else inverse[..., None] * parts.triangles
    if seen is None:
        return parts.locations, whitening, each.sum(axis=-1)
    locations = jnp.broadcast_to(parts.locations, (len(seen), *inverse.shape))
    if parts.triangles is None:
        return locations, whitening * seen[:, None], seen @ each.T
    # The patterns go last, where the processor takes several at a time.
    whitening = jnp.broadcast_to(whitening[..., None], (*whitening.shape, len(seen)))
    columns = jnp.arange(seen.shape[1]), 1 - seen.T
    whitening, log_integrals = jax.lax.scan(_integrate_out, whitening, columns)
    log_normalizers = each.sum(axis=-1) + log_integrals.sum(axis=0).T
    return locations, jnp.moveaxis(whitening * seen.T, -1, 0), log_normalizers


def _integrate_out(whitening: AnyArray, column: Any) -> tuple[AnyArray, AnyArray]:
    """Integrate exp(-|W y|² / 2) over one column, in each pattern that lacks it.

    That projects W's own column w out of W, and leaves a factor of √(2π) / |w|.
    """
    index, missing = column
    own = whitening[:, :, index] * missing
    square = jnp.square(own).sum(axis=1) + (1 - missing)
    along = (own[:, :, None] * whitening).sum(axis=1) / square[:, None]
    return whitening - own[:, :, None] * along[:, None], missing * jnp.log(2 * jnp.pi / square) / 2


def squared_distances(constants: Any, y: AnyArray) -> AnyArray:
    locations, whitening = constants[:2]
    if whitening.ndim == 2:
        return jnp.square(whitening[..., None] * (y - locations[..., None])).sum(axis=1)
    # One matrix product serves all components, and all draws of a batch.
    return jnp.square(whitening @ y - whitening @ locations[..., None]).sum(axis=1)


def log_density(constants: Any, y: AnyArray) -> AnyArray:
    return constants[2][:, None] - squared_distances(constants, y) / 2
