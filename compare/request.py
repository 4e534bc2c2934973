"""What the user asks for: one model, or the candidates among which BIC chooses."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from mixcheck.compare.fitter import Fitter
from mixcheck.core.arrays import Seed
from mixcheck.core.data.source import Source
from mixcheck.core.errors import InputError
from mixcheck.core.families import FAMILIES, GAUSSIAN, Family
from mixcheck.core.model import (
    COVARIANCE_TYPES,
    FULL,
    CovarianceType,
    Model,
    ModelOptions,
    Structure,
    covariance_named,
)
from mixcheck.core.options import one_of, seed_from, whole_number
from mixcheck.core.progress import Progress

AUTO = "auto"


class Options(ModelOptions, total=False):
    """The keywords that `check`, `fit`, `select` and `prune` have in common."""

    sample_weight: Any
    weight_type: str | None
    groups: Any
    progress: Progress | bool | None


def prepare(
    x: Any, random_state: Seed, options: Mapping[str, Any]
) -> tuple[Fitter, dict[str, Any]]:
    """A fitter for the rows that `x` and the options describe, and the model's own options."""
    of_rows = dict(options)
    of_model = {name: of_rows.pop(name) for name in options if name in ModelOptions.__annotations__}
    return Fitter(Source.of(x, **of_rows), seed_from(random_state)), of_model


@dataclass(frozen=True)
class Specification(Structure):
    """A model in which what is None is left to BIC."""

    family: Family | None
    n_components: int | None
    covariance_type: str | None = None

    @classmethod
    def of(
        cls,
        family: str | None,
        n_components: int | None,
        covariance_type: Any = None,
        **options: Any,
    ) -> "Specification":
        """Given neither a family nor K, both are chosen. With K alone, the family is Gaussian."""
        structure = cls.read(**options)
        fixed, shared = structure["fixed"], structure["shared"]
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
        return cls(own, n_components, covariance_type, **structure)

    @property
    def is_one_model(self) -> bool:
        return self.family is not None and self.n_components is not None

    def options(self) -> dict[str, Any]:
        family = AUTO if self.family is None else self.family.name
        named = {"n_components": self.n_components, "covariance_type": self.covariance_type}
        named |= super().options()
        return {"family": family, **{name: v for name, v in named.items() if v is not None}}

    def anything_else(self) -> "Specification":
        """Any family and K. Constraints belong to one family, so they stay with it."""
        if self.fixed or self.shared:
            return replace(self, n_components=self.n_components if self.fixed else None)
        return Specification(None, None, **self.structure)

    def model(self, source: Source, family: Family, k: int, covariance: CovarianceType) -> Model:
        """One with these constraints. Raises `InputError` unless the rows allow it."""
        model = Model(family, k, covariance, **self.structure)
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
