"""What EM needs from a family: a log density, tails and quantiles. The rest has defaults."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from mixcheck.core.arrays import IMPOSSIBLE, AnyArray, Array
from mixcheck.core.data.strata import Form
from mixcheck.core.mixture import Mixture
from mixcheck.core.model import FULL, CovarianceType
from mixcheck.em.families.differences import differentiate


@dataclass(frozen=True)
class Components(ABC):
    """The K components of one family, as distributions of the working value y.

    One column's functions take u = y - location, the scale, and the extra if the family has one.
    Derivatives are along the location in units of the scale, the log scale, and the extra.
    """

    n_columns: int = 1
    covariance: CovarianceType = FULL
    ridge: Any = field(default=0.0, compare=False)  # compiled code meets it only in `terms`

    closed_form: ClassVar[bool] = False  # it has `statistics` and `maximize`
    compilable: ClassVar[bool] = False  # its formulas for exact rows also run under JAX

    @abstractmethod
    def log_density(self, u: Array, scale: Array, *extra: Array) -> Array: ...

    @abstractmethod
    def log_tail(self, upper: Any, u: Array, scale: Array, *extra: Array) -> Array:
        """The log probability above u where `upper` is true, and below it elsewhere."""

    @abstractmethod
    def quantile(self, probability: Array, scale: Array, *extra: Array) -> Array:
        """The u below which this probability lies."""

    def draw(self, size: int, rng: np.random.Generator, scale: Array, *extra: Array) -> Array:
        """Values (size, d) of u, for one component."""
        return self.quantile(rng.random((size, 1)), scale, *extra)

    def match_moments(self, means: Array, factors: Array) -> tuple[Array, Array]:
        """Locations and scales at which y has about these means and Cholesky factors."""
        return means, factors

    def terms(self, mixture: Mixture, missing: tuple[int, ...] = ()) -> tuple[Array, ...]:
        """What depends on the parameters alone, so that a pass over rows is plain arithmetic."""
        extras = () if mixture.extras is None else (mixture.extras[..., None],)
        return mixture.locations, mixture.scales[..., 0], *extras

    def residuals(self, terms: Any, y: AnyArray) -> Any:
        """u, as (..., K, ends, rows)."""
        return y - terms[0][..., None]

    def log_probability(self, form: Form, terms: Any, residuals: Any) -> AnyArray:
        """(..., K, rows): the log density of exact rows, or the log probability of intervals."""
        return self._of_rows(form, residuals, *terms[1:])

    def statistics(self, terms: Any, residuals: Any, responsibility: AnyArray) -> Any:
        """Sums of the sufficient statistics, weighted by `responsibility` (..., K, rows)."""
        raise NotImplementedError

    def maximize(self, mixture: Mixture, counts: Array, *statistics: Array) -> Mixture:
        """The M-step for free components, with NaN where one has collapsed."""
        raise NotImplementedError

    def derivatives(
        self, form: Form, terms: Any, residuals: Any, responsibility: AnyArray
    ) -> tuple[AnyArray, AnyArray]:
        """Each row's scores (..., K, m, rows), and -Σ r ∇² log p_k as (..., K, m, m)."""
        scale, *extra = terms[1:]

        def moved(step: Array) -> Array:
            extras = [value + step[2] for value in extra]
            u = residuals - step[0] * scale[..., None]
            return self._of_rows(form, u, scale * np.exp(step[1]), *extras)

        return differentiate(moved, 2 + len(extra), responsibility)

    def _of_rows(self, form: Form, ends: Array, *shape: Array) -> Array:
        u = ends[..., 0, :]
        if form == "exact":
            return self.log_density(u, *shape)
        if form == "point":
            return np.full_like(u, IMPOSSIBLE)
        if form != "between":
            return self.log_tail(form == "above", u, *shape)
        # The difference of the two smaller tails keeps its digits far from the location.
        upper = u > 0
        first, second = (self.log_tail(upper, ends[..., end, :], *shape) for end in (0, 1))
        gap = np.maximum(np.abs(first - second), 1e-300)
        return np.maximum(first, second) + np.log(-np.expm1(-gap))
