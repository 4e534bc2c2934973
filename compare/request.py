"""What the user asks for: one model, or the candidates among which BIC chooses."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from mixcheck.core.data.source import Source
from mixcheck.core.errors import InputError
from mixcheck.core.families import FAMILIES, GAUSSIAN, Family
from mixcheck.core.model import (
    COVARIANCE_TYPES,
    FULL,
    CovarianceType,
    Fixed,
    Model,
    constraint_options,
    covariance_named,
    read_fixed,
    read_shared,
)
from mixcheck.core.options import one_of, whole_number

AUTO = "auto"


@dataclass(frozen=True)
class Wanted:
    """The model options. What is None is to be chosen."""

    family: Family | None
    n_components: int | None
    covariance_type: str | None = None
    fixed: Fixed = ()
    shared: tuple[str, ...] = ()
    point_mass: str | None = None

    @classmethod
    def of(
        cls,
        family: str | None,
        n_components: int | None,
        covariance_type: str | None = None,
        fixed: Any = None,
        shared: Any = None,
        point_mass: str | None = None,
    ) -> "Wanted":
        """Given neither a family nor K, both are chosen. With K alone, the family is Gaussian."""
        fixed, shared = read_fixed(fixed), read_shared(shared)
        if n_components is not None:
            n_components = whole_number("The number of components", n_components)
        elif fixed:
            n_components = len(fixed[0][1])
        if family is None:
            own = None if n_components is None and not shared else GAUSSIAN
        else:
            own = FAMILIES.get(one_of("family", family, [AUTO, *FAMILIES]))
        if covariance_type is not None:
            covariance_type = covariance_named(covariance_type).name
        return cls(own, n_components, covariance_type, fixed, shared, point_mass)

    @property
    def is_one_model(self) -> bool:
        return self.family is not None and self.n_components is not None

    def options(self) -> dict[str, Any]:
        """The keyword arguments that ask for this."""
        family = AUTO if self.family is None else self.family.name
        named = {"n_components": self.n_components, "covariance_type": self.covariance_type}
        named |= constraint_options(self.fixed, self.shared, self.point_mass)
        return {"family": family, **{name: v for name, v in named.items() if v is not None}}

    def anything_else(self) -> "Wanted":
        """Any family and K. Constraints belong to one family, so they stay with it."""
        if self.fixed or self.shared:
            return replace(self, n_components=self.n_components if self.fixed else None)
        return Wanted(None, None, point_mass=self.point_mass)

    def model(self, source: Source, family: Family, k: int, covariance: CovarianceType) -> Model:
        """One with these constraints. Raises `InputError` unless the rows allow it."""
        model = Model(family, k, covariance, self.fixed, self.shared, self.point_mass)
        source.dataset(model).layout(model)
        return model

    def candidates(self, source: Source) -> list[Model]:
        """Those that the rows allow, with one component if K is open. Raises if there is none."""
        open_type = self.covariance_type is None and self.family is None and source.n_columns > 1
        covariances = [covariance_named(self.covariance_type)]
        if open_type:
            covariances = list(COVARIANCE_TYPES.values())
        families = [self.family] if self.family else FAMILIES.values()
        models, refusals = [], []
        for family, covariance in product(families, covariances):
            covariance = covariance if family.multivariate or covariance.shared else FULL
            try:
                models.append(self.model(source, family, self.n_components or 1, covariance))
            except InputError as refusal:
                refusals.append(refusal)
        if not models:
            raise refusals[0]
        return models
