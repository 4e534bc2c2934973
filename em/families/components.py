"""What EM needs from a family: a log density, tails and quantiles. The rest has defaults."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from mixcheck.core.arrays import AnyArray, Array
from mixcheck.core.data.strata import Form
from mixcheck.core.mixture import Mixture
from mixcheck.core.model import FULL, CovarianceType
from mixcheck.em.families.differences import differentiate


class RowLikelihood(ABC):
    """The likelihood of rows of one form under each of K components, in working units.

    Derivatives are along the location in units of the scale, the log scale, and any others.
    """

    compilable: ClassVar[bool] = False  # its formulas also run under JAX

    def terms(self, mixture: Mixture, columns: Array | None = None) -> tuple[Array, ...]:
        """What depends on the parameters alone, so that a pass over rows is plain arithmetic.

        Where cells are missing, `columns` (..., d) has a one for each that was seen.
        """
        return one_column(mixture)

    def residuals(self, terms: Any, y: AnyArray) -> Any:
        """u = y - location, as (..., K, rows)."""
        return y[..., 0, :] - terms[0]

    @abstractmethod
    def log_probability(self, terms: Any, residuals: Any) -> AnyArray:
        """(..., K, rows): the log density of exact rows, or the log probability of intervals."""

    def statistics(self, terms: Any, residuals: Any, responsibility: AnyArray) -> Any:
        """Sums of the sufficient statistics, weighted by `responsibility` (..., K, rows)."""
        raise NotImplementedError

    def derivatives(self, terms: Any, residuals: Any, responsibility: AnyArray) -> Any:
        """Each row's scores (..., K, m, rows), and -Σ r ∇² log p_k as (..., K, m, m)."""
        (location, scale, *extra), axes = terms, [slice(None)] * responsibility.ndim

        def moved(step: Array) -> Array:
            own = location, scale * np.exp(step[1]), *map(np.add, extra, step[2:])
            return self.log_probability(own, residuals[..., None, *axes] - step[0] * scale)

        return differentiate(moved, 2 + len(extra), responsibility)


@dataclass(frozen=True)
class Components(RowLikelihood):
    """The K components of one family, with their likelihood of exact rows.

    One column's functions take u = y - location, the scale, and any skew and extra.
    """

    n_columns: int = 1
    covariance: CovarianceType = FULL
    ridge: Any = field(default=0.0, compare=False)  # compiled code meets it only in `terms`

    closed_form: ClassVar[bool] = False  # it has `statistics` and `maximize`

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

    def maximize(self, mixture: Mixture, counts: Array, *statistics: Array) -> Mixture:
        """The M-step for free components, with NaN where one has collapsed."""
        raise NotImplementedError


@dataclass(frozen=True)
class Censored(RowLikelihood):
    """Of rows that lie below, above or between their ends. It needs only a family's tails."""

    components: Components
    form: Form

    def residuals(self, terms: Any, y: AnyArray) -> Any:
        """u, as (ends, ..., K, rows)."""
        return np.stack([end - terms[0] for end in np.moveaxis(y, -2, 0)])

    def log_probability(self, terms: Any, residuals: Any) -> AnyArray:
        if self.form != "between":
            return self.components.log_tail(self.form == "above", residuals[0], *terms[1:])
        # The difference of the two smaller tails keeps its digits far from the location.
        upper = residuals[0] > 0
        first, second = (self.components.log_tail(upper, u, *terms[1:]) for u in residuals)
        gap = np.maximum(np.abs(first - second), 1e-300)
        return np.maximum(first, second) + np.log(-np.expm1(-gap))


def one_column(mixture: Mixture) -> tuple[Array, ...]:
    """The locations, scales and any skews and extras, each (..., K, 1)."""
    others = (each[..., None] for each in (mixture.skews, mixture.extras) if each is not None)
    return mixture.locations, mixture.scales[..., 0], *others
