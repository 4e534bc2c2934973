"""The same mixtures as NumPyro models, with their priors, optima and samplers."""

from mixcheck.models.plain import model_of
from mixcheck.models.prior import Prior

gaussian_mixture = model_of("gaussian")
gamma_mixture = model_of("gamma")
lognormal_mixture = model_of("lognormal")
weibull_mixture = model_of("weibull")
exponential_mixture = model_of("exponential")
student_t_mixture = model_of("student_t")

__all__ = [
    "Prior",
    "exponential_mixture",
    "gamma_mixture",
    "gaussian_mixture",
    "lognormal_mixture",
    "student_t_mixture",
    "weibull_mixture",
]
