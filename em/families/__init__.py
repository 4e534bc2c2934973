"""EM's code for each family."""

from typing import Any

from mixcheck.core.layout import Layout
from mixcheck.em.families.components import Components
from mixcheck.em.families.gamma import Exponential, Gamma
from mixcheck.em.families.gaussian import Gaussian
from mixcheck.em.families.sinh_arcsinh import SinhArcsinh
from mixcheck.em.families.student_t import StudentT
from mixcheck.em.families.weibull import Weibull

__all__ = ["BY_FAMILY", "Components", "components_of"]

# A positive family is a distribution of y = log x, so a lognormal's code is the Gaussian's.
BY_FAMILY: dict[str, type[Components]] = {
    "gaussian": Gaussian,
    "gamma": Gamma,
    "lognormal": Gaussian,
    "weibull": Weibull,
    "exponential": Exponential,
    "student_t": StudentT,
    "sinh_arcsinh": SinhArcsinh,
    "log_sinh_arcsinh": SinhArcsinh,
}


def components_of(layout: Layout, ridge: Any = 0.0) -> Components:
    return BY_FAMILY[layout.family.name](layout.n_columns, layout.covariance, ridge)
