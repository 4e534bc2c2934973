"""The sample sites that every mixture model shares."""

from typing import Any

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from mixcheck.core.arrays import AnyArray
from mixcheck.core.mixture import Mixture
from mixcheck.core.spec import Spec
from mixcheck.models.prior import LOGISTIC_SD, Prior, typical_scale


def as_array(values: Any) -> AnyArray:
    """A JAX array from a list, an array, a tracer, a Series or a DataFrame."""
    return jnp.asarray(getattr(values, "values", values), dtype=float)


def sample_parameters(spec: Spec, y: AnyArray, prior: Prior, sample_weight: Any) -> Mixture:
    """Draw from `prior`, scaled to rows `y` (n, d). Standardised sites suit any sampler."""
    k, d = spec.n_components, spec.n_columns
    counts = None if sample_weight is None else as_array(sample_weight)
    mean = jnp.average(y, axis=0, weights=counts)
    sd = jnp.sqrt(jnp.average((y - mean) ** 2, axis=0, weights=counts))
    center = mean if prior.center is None else prior.center
    spread = sd if prior.spread is None else jnp.full(d, prior.spread)

    if k > 1:
        weights = numpyro.sample("weights", dist.Dirichlet(jnp.full(k, prior.weight_concentration)))
    else:
        weights = numpyro.deterministic("weights", jnp.ones(1))
    locations = numpyro.sample(
        "standard_locations", dist.Normal(0, prior.location_width).expand((k, d)).to_event()
    )
    log_scale = dist.Logistic(0, prior.log_scale_sd / LOGISTIC_SD)
    log_scales = numpyro.sample(
        "log_relative_scales", log_scale.expand((spec.n_covariances, spec.n_sds)).to_event()
    )
    factors = jnp.eye(d)
    if spec.correlated:
        lkj = dist.LKJCholesky(d, prior.correlation_concentration)
        factors = numpyro.sample(
            "correlation_factors", lkj.expand((spec.n_covariances,)).to_event()
        )
    scales = (typical_scale(spec, spread) * jnp.exp(log_scales))[..., None] * factors
    return Mixture(weights, center + spread * locations, jnp.broadcast_to(scales, (k, d, d)))


def mixture_of(weights: AnyArray, components: Any) -> Any:
    """The distribution of one row, with its label summed out."""
    return dist.MixtureSameFamily(dist.Categorical(probs=weights), components)


def observe(distribution: Any, x: AnyArray, sample_weight: Any, observed: bool) -> None:
    """The site "x": the rows, or new rows in their place if they are not `observed`."""
    counts = jnp.ones(len(x)) if sample_weight is None else as_array(sample_weight)
    with (
        numpyro.plate("row", len(x)),
        numpyro.handlers.mask(mask=True if sample_weight is None else counts > 0),
        numpyro.handlers.scale(scale=jnp.where(counts > 0, counts, 1)),
    ):
        numpyro.sample("x", distribution, obs=x if observed else None)
