"""What EM needs from a family, and the table from a family's name to its code."""

from typing import Any, Protocol

import numpy as np

from mixcheck.core.arrays import AnyArray, Array
from mixcheck.core.mixture import Mixture
from mixcheck.core.spec import Spec
from mixcheck.em.gamma import Gamma
from mixcheck.em.gaussian import Gaussian
from mixcheck.em.lognormal import Lognormal


class Components(Protocol):
    """The K components of one family, as densities of the working value y.

    Rows come as (d, B). `terms` holds what depends on the parameters alone, so that the
    compiled pass over the rows is plain arithmetic.
    """

    @property
    def spec(self) -> Spec: ...

    def __hash__(self) -> int:
        """Compiled code is looked up by it."""

    def terms(self, mixture: Mixture) -> Any:
        """Each component's constants, as a tuple of arrays."""

    def log_density(self, terms: Any, y: AnyArray) -> AnyArray:
        """log p_k(y), (..., K, B)."""

    def statistics(self, terms: Any, y: AnyArray, responsibility: AnyArray) -> Any:
        """Sums of the sufficient statistics, weighted by `responsibility` (K, B)."""

    def maximize(self, mixture: Mixture, counts: Array, statistics: Any) -> tuple[Array, Array]:
        """The M-step: new locations and scales, NaN where a component has collapsed."""

    def scores(self, terms: Any, y: AnyArray) -> AnyArray:
        """The derivatives of log p_k(y) along the steps of `curvature.move`, (K, m, B)."""

    def score_variances(self, mixture: Mixture) -> Array:
        """One row's information, (..., K, m). Scores are uncorrelated, so this is all of it."""

    def match_moments(self, means: Array, factors: Array) -> tuple[Array, Array]:
        """Locations and scales at which y has about these means and Cholesky factors."""

    def cdf(self, location: Array, sd: Array, y: Array) -> Array:
        """One column's distribution function in one component; arguments broadcast."""

    def sf(self, location: Array, sd: Array, y: Array) -> Array:
        """1 - cdf, accurate in the upper tail."""

    def ppf(self, location: Array, sd: Array, probability: Array) -> Array:
        """The inverse of `cdf`."""

    def draw(self, locations: Array, scales: Array, rng: np.random.Generator) -> Array:
        """One row (..., d) from each of the components given."""


_COMPONENTS = {"gaussian": Gaussian, "gamma": Gamma, "lognormal": Lognormal}


def components_of(spec: Spec) -> Components:
    """EM's code for a mixture."""
    return _COMPONENTS[spec.family.name](spec)
