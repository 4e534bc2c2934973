"""The same mixtures as NumPyro models, with their priors, optima and sampler."""

from mixcheck.models.gamma import gamma_mixture
from mixcheck.models.gaussian import gaussian_mixture
from mixcheck.models.lognormal import lognormal_mixture
from mixcheck.models.prior import Prior

__all__ = ["Prior", "gamma_mixture", "gaussian_mixture", "lognormal_mixture"]
