"""A finished result back in working units, for questions that are asked of it later."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixcheck.compare.result import Checked
from mixcheck.core.data import Dataset
from mixcheck.core.errors import UnavailableError
from mixcheck.core.mixture import Mixture
from mixcheck.core.prepare import prepare
from mixcheck.core.rows import Table
from mixcheck.em.family import Components, components_of


@dataclass(frozen=True)
class Fitted:
    """It needs nothing that a saved result lacks."""

    result: Checked

    @property
    def components(self) -> Components:
        return components_of(self.result.spec)

    @cached_property
    def data(self) -> Dataset:
        spec, rows = self.result.spec, self.result.rows
        return prepare(rows.values, spec.family, spec.covariance, rows.counts)

    @cached_property
    def mle(self) -> Mixture:
        if self.result.mle is None:
            raise UnavailableError("There is no fit, because every start collapsed.")
        return self.data.scaling.standardize(
            self.result.spec.family.mixture(self.result.mle.values)
        )

    @cached_property
    def table(self) -> Table:
        """The rows, or a summary that is fine around the MLE's components."""
        if self.data.summarizable:
            return self.data.summary(self.mle, level=1)
        return self.data.parts.local.table

    @cached_property
    def all_draws(self) -> Mixture:
        """The posterior as a flat batch."""
        if self.result.posterior is None:
            raise UnavailableError("This result has no posterior; its findings say why.")
        family, posterior = self.result.spec.family, self.result.posterior["posterior"]
        named = {name: np.asarray(posterior[name]) for name in ("weights", *family.parameters)}
        return self.data.scaling.standardize(family.mixture(named).flatten())

    def draws(self, most: int) -> Mixture:
        """Up to `most` draws, spread evenly over the chains."""
        n_draws = len(self.all_draws.weights)
        return self.all_draws.take(np.linspace(0, n_draws - 1, min(most, n_draws)).astype(int))
