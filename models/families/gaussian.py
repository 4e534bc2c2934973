"""Gaussian components."""

from typing import Any

import jax.numpy as jnp
from jax.scipy.special import log_ndtr
from numpyro import distributions as dist

from mixcheck.core.arrays import AnyArray, diagonal
from mixcheck.core.layout import Coordinates, invert_triangles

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
    if seen is None:
        log_normalizers = -(parts.log_scales + jnp.log(2 * jnp.pi) / 2).sum(axis=-1)
        return parts.locations, inverse[..., None] * parts.triangles, log_normalizers
    # A missing column becomes an independent one of unit variance, and is then left out.
    factors = seen[:, None] * invert_triangles(parts.triangles) / inverse[:, None]
    factors = jnp.linalg.cholesky(factors @ factors.mT + jnp.diag(1 - seen))
    scales = diagonal(factors)
    whitening = invert_triangles(factors / scales[:, None]) / scales[..., None]
    log_normalizers = -(seen * jnp.log(jnp.sqrt(2 * jnp.pi) * scales)).sum(axis=-1)
    return parts.locations, whitening * seen, log_normalizers


def squared_distances(constants: Any, y: AnyArray) -> AnyArray:
    locations, whitening = constants[:2]
    if whitening.ndim == 2:
        return jnp.square(whitening[..., None] * (y - locations[..., None])).sum(axis=1)
    # One matrix product serves all components, and all draws of a batch.
    return jnp.square(whitening @ y - whitening @ locations[..., None]).sum(axis=1)


def log_density(constants: Any, y: AnyArray) -> AnyArray:
    return constants[2][:, None] - squared_distances(constants, y) / 2
