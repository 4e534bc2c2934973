"""Student's t components."""

from typing import Any

import jax.numpy as jnp
from jax.scipy.special import gammaln
from numpyro import distributions as dist

from mixcheck.core.arrays import AnyArray
from mixcheck.core.layout import Coordinates
from mixcheck.models.families import gaussian
from mixcheck.models.families.tails import outward_integral

COSTLY_TAILS = True


def distribution(named: dict[str, AnyArray]) -> Any:
    locations, scatter = named["locations"], named["scatter_matrices"]
    if locations.shape[-1] == 1:
        return dist.StudentT(named["dfs"], locations[:, 0], jnp.sqrt(scatter[:, 0, 0]))
    return dist.MultivariateStudentT(named["dfs"], locations, jnp.linalg.cholesky(scatter))


def log_tail(named: dict[str, AnyArray], x: AnyArray) -> tuple[AnyArray, Any]:
    """With z = √df sinh w, the density of w is in proportion to cosh(w) to the power -df."""
    dfs = named["dfs"][:, None]
    start = jnp.arcsinh((x - named["locations"]) / jnp.sqrt(dfs * named["scatter_matrices"][:, 0]))
    decay = dfs * jnp.abs(jnp.tanh(start)) + jnp.sqrt(dfs) / jnp.cosh(start)
    integral = outward_integral(lambda w: dfs * (jnp.log(2) - jnp.logaddexp(w, -w)), start, decay)
    return gammaln((dfs + 1) / 2) - gammaln(dfs / 2) - jnp.log(jnp.pi) / 2 + integral, start > 0


def constants(parts: Coordinates, seen: AnyArray) -> Any:
    locations, whitening, log_normalizers = gaussian.constants(parts, seen)
    inverse_dfs = jnp.broadcast_to(parts.extras, log_normalizers.shape)
    dfs = 1 / inverse_dfs
    d = locations.shape[-1] if seen is None else seen.sum(axis=1, keepdims=True)
    own = gammaln((dfs + d) / 2) - gammaln(dfs / 2) - d / 2 * jnp.log(dfs / 2)
    return locations, whitening, log_normalizers + own, (dfs + d) / 2, inverse_dfs


def log_density(constants: Any, y: AnyArray) -> AnyArray:
    log_normalizers, powers, inverse_dfs = (each[:, None] for each in constants[2:])
    distances = gaussian.squared_distances(constants, y)
    return log_normalizers - powers * jnp.log1p(inverse_dfs * distances)
