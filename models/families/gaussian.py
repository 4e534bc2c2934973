"""The Gaussian mixture."""

from typing import Any

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax.scipy.linalg import solve_triangular

from mixcheck.core.arrays import AnyArray
from mixcheck.core.families import FAMILIES
from mixcheck.core.mixture import Mixture
from mixcheck.core.spec import Spec, covariance_named
from mixcheck.models.prior import Prior
from mixcheck.models.sites import as_array, mixture_of, observe, sample_parameters


def gaussian_mixture(
    x: Any,
    n_components: int,
    covariance_type: str = "full",
    *,
    prior: Prior | None = None,
    sample_weight: Any = None,
    observed: bool = True,
) -> None:
    """A NumPyro model of rows `x`, (n,) or (n, d), with `weights`, `means` and `covariances`.

    With `observed=False`, `x` only scales the prior, and `Predictive` draws the site "x" anew.
    """
    rows = as_array(x).reshape(len(x), -1)
    spec = Spec(
        FAMILIES["gaussian"], n_components, rows.shape[1], covariance_named(covariance_type)
    )
    weights, means, scales = sample_parameters(spec, rows, prior or Prior(), sample_weight)
    numpyro.deterministic("means", means)
    numpyro.deterministic("covariances", scales @ scales.mT)
    observe(mixture_of(weights, _components(means, scales)), _events(rows), sample_weight, observed)


def _components(means: AnyArray, scales: AnyArray) -> Any:
    if means.shape[-1] == 1:
        return dist.Normal(means[:, 0], scales[:, 0, 0])
    return dist.MultivariateNormal(means, scale_tril=scales)


def _events(rows: AnyArray) -> AnyArray:
    return rows[:, 0] if rows.shape[1] == 1 else rows


def plain_log_density(named: dict[str, AnyArray], rows: AnyArray) -> AnyArray:
    """The model's log density of rows (n, d), from its named parameters."""
    components = _components(named["means"], jnp.linalg.cholesky(named["covariances"]))
    return mixture_of(named["weights"], components).log_prob(_events(rows))


def constants(spec: Spec, mixture: Mixture) -> tuple[AnyArray, Any]:
    """Each component's log normaliser, and what `log_kernel` needs."""
    identity = jnp.eye(spec.n_columns)
    diagonal = (mixture.scales * identity).sum(axis=-1)
    if spec.correlated:
        identities = jnp.broadcast_to(identity, mixture.scales.shape)
        inverse = solve_triangular(mixture.scales, identities, lower=True)
    else:
        inverse = 1 / diagonal[..., None]
    return -jnp.log(jnp.sqrt(2 * jnp.pi) * diagonal).sum(axis=-1), (mixture.locations, inverse)


def log_kernel(spec: Spec, constants: Any, y: AnyArray) -> AnyArray:
    """The rest of the log density of working rows (d, B), as (K, B)."""
    means, inverse = constants
    centered = y - means[..., None]
    standard = inverse @ centered if spec.correlated else inverse * centered
    return -0.5 * jnp.square(standard).sum(axis=1)
