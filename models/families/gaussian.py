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
    inverse = jnp.exp(-parts.log_scales)
    if parts.triangles is None:
        seen = 1 if seen is None else seen
        log_normalizers = -(seen * (parts.log_scales + jnp.log(2 * jnp.pi) / 2)).sum(axis=-1)
        return parts.locations, inverse * seen, log_normalizers
    whitening = inverse[..., None] * parts.triangles
    log_normalizers = -(parts.log_scales + jnp.log(2 * jnp.pi) / 2).sum(axis=-1)
    if seen is None:
        return parts.locations, whitening, log_normalizers
    whitening, log_integrals = jax.lax.scan(_integrate_out, whitening, jnp.diag(1 - seen))
    return parts.locations, whitening * seen, log_normalizers + log_integrals.sum(axis=0)


def _integrate_out(whitening: AnyArray, missing: AnyArray) -> tuple[AnyArray, AnyArray]:
    """Integrate exp(-|W y|² / 2) over the column that `missing` marks, if it marks one.

    That projects W's own column w out of W, and leaves a factor of √(2π) / |w|.
    """
    column, marked = whitening @ missing, missing.sum()
    square = jnp.square(column).sum(axis=-1) + (1 - marked)
    along = (column[..., None] * whitening).sum(axis=-2) / square[:, None]
    log_integral = marked * jnp.log(2 * jnp.pi / square) / 2
    return whitening - column[..., None] * along[:, None], log_integral


def squared_distances(constants: Any, y: AnyArray) -> AnyArray:
    locations, whitening = constants[:2]
    if whitening.ndim == 2:
        return jnp.square(whitening[..., None] * (y - locations[..., None])).sum(axis=1)
    # One matrix product serves all components, and all draws of a batch.
    return jnp.square(whitening @ y - whitening @ locations[..., None]).sum(axis=1)


def log_density(constants: Any, y: AnyArray) -> AnyArray:
    return constants[2][:, None] - squared_distances(constants, y) / 2
