"""The lognormal mixture. In working units, which are logs, it is the Gaussian one."""

from typing import Any

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from mixcheck.core.arrays import AnyArray
from mixcheck.core.families import FAMILIES
from mixcheck.core.spec import Spec
from mixcheck.models.gaussian import constants, log_kernel
from mixcheck.models.prior import Prior
from mixcheck.models.sites import as_array, mixture_of, observe, sample_parameters

__all__ = ["constants", "log_kernel", "lognormal_mixture", "plain_log_density"]


def lognormal_mixture(
    x: Any,
    n_components: int,
    *,
    prior: Prior | None = None,
    sample_weight: Any = None,
    observed: bool = True,
) -> None:
    """A NumPyro model of positive values `x`, with `weights`, `means`, `log_means` and `log_sds`.

    With `observed=False`, `x` only scales the prior, and `Predictive` draws the site "x" anew.
    """
    x = as_array(x).reshape(len(x))
    spec = Spec(FAMILIES["lognormal"], n_components)
    mixture = sample_parameters(spec, jnp.log(x)[:, None], prior or Prior(), sample_weight)
    components = dist.LogNormal(
        numpyro.deterministic("log_means", mixture.locations[:, 0]),
        numpyro.deterministic("log_sds", mixture.scales[:, 0, 0]),
    )
    numpyro.deterministic("means", components.mean[:, None])
    observe(mixture_of(mixture.weights, components), x, sample_weight, observed)


def plain_log_density(named: dict[str, AnyArray], rows: AnyArray) -> AnyArray:
    """The model's log density of rows (n, 1), from its named parameters."""
    components = dist.LogNormal(named["log_means"], named["log_sds"])
    return mixture_of(named["weights"], components).log_prob(rows[:, 0])
