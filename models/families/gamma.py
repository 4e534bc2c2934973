"""The Gamma mixture."""

from typing import Any

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax.scipy.special import gammaln

from mixcheck.core.arrays import AnyArray
from mixcheck.core.families import FAMILIES
from mixcheck.core.mixture import Mixture
from mixcheck.core.spec import Spec
from mixcheck.models.prior import Prior
from mixcheck.models.sites import as_array, mixture_of, observe, sample_parameters


def gamma_mixture(
    x: Any,
    n_components: int,
    *,
    prior: Prior | None = None,
    sample_weight: Any = None,
    observed: bool = True,
) -> None:
    """A NumPyro model of positive values `x`, with `weights`, `means`, `shapes` and `rates`.

    It samples log means and log coefficients of variation, which are nearly independent.
    With `observed=False`, `x` only scales the prior, and `Predictive` draws the site "x" anew.
    """
    x = as_array(x).reshape(len(x))
    spec = Spec(FAMILIES["gamma"], n_components)
    mixture = sample_parameters(spec, jnp.log(x)[:, None], prior or Prior(), sample_weight)
    means = numpyro.deterministic("means", jnp.exp(mixture.locations))
    shapes = numpyro.deterministic("shapes", mixture.scales[:, 0, 0] ** -2)
    rates = numpyro.deterministic("rates", shapes / means[:, 0])
    observe(mixture_of(mixture.weights, dist.Gamma(shapes, rates)), x, sample_weight, observed)


def plain_log_density(named: dict[str, AnyArray], rows: AnyArray) -> AnyArray:
    """The model's log density of rows (n, 1), from its named parameters."""
    components = dist.Gamma(named["shapes"], named["rates"])
    return mixture_of(named["weights"], components).log_prob(rows[:, 0])


def constants(spec: Spec, mixture: Mixture) -> tuple[AnyArray, Any]:
    """Each component's log normaliser, and what `log_kernel` needs."""
    shapes = mixture.scales[:, 0, 0] ** -2
    exact = shapes * (jnp.log(shapes) - 1) - gammaln(shapes)
    # Those terms cancel for a large shape, where Stirling's series is exact to rounding.
    stirling = 0.5 * jnp.log(shapes / (2 * jnp.pi)) - 1 / (12 * shapes) + 1 / (360 * shapes**3)
    return jnp.where(shapes < 200, exact, stirling), (mixture.locations, shapes[:, None])


def log_kernel(spec: Spec, constants: Any, y: AnyArray) -> AnyArray:
    """The rest of the log density of y = log x, (1, B), as (K, B)."""
    log_means, shapes = constants
    relative = jnp.minimum(y - log_means, 200.0)  # beyond it the density is zero either way
    return shapes * (relative + (1 - jnp.exp(relative)))
