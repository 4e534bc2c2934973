"""A fit made elsewhere, as it was handed in: what it says of the model, and its parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np

from mixcheck.compare.request import AUTO, Wanted
from mixcheck.core.arrays import Array, diagonal
from mixcheck.core.data.validation import as_numbers
from mixcheck.core.errors import InputError
from mixcheck.core.families import Family, Parameter
from mixcheck.core.mixture import Mixture
from mixcheck.core.model import FULL, CovarianceType, covariance_named
from mixcheck.core.parameters import (
    NAMES,
    Parameters,
    covariance_by_shape,
    family_of,
    read_mixture,
    sources_in,
)


@dataclass(frozen=True)
class Estimate:
    named: Mapping[str, Any]
    family: Family
    covariance: CovarianceType
    mixture: Mixture  # in the user's units
    typed: bool  # plain numbers, which someone may have rounded

    @classmethod
    def read(
        cls, given: Any, family: str | None, covariance_type: str | None, names: tuple[str, ...]
    ) -> "Estimate":
        """From a fitted estimator or a mapping, with which the other arguments must agree."""
        named, family = _as_mapping(given), None if family == AUTO else family
        own = family_of(named, named.get("family") or family, "The estimate")
        if family is not None and family_of({}, family, "") != own:
            raise InputError(f"The estimate is a {own.name} mixture, but the family is {family!r}.")
        stated = named.get("covariance_type") or covariance_type
        if covariance_type not in (None, stated):
            raise InputError(
                f"The estimate has {stated} covariance, but {covariance_type!r} was asked for."
            )
        columns = [str(name) for name in named.get("columns") or []]
        if columns != list(names) and sorted(columns) == sorted(names):
            raise InputError(f"The estimate's columns are {columns}; give the data in that order.")
        covariance = None if stated is None else covariance_named(stated)
        mixture = read_mixture(named, own, len(names), covariance)
        if covariance is None and own.multivariate:
            scale = sources_in(named, own)["scale"]
            covariance = covariance_by_shape(
                scale, np.shape(named[scale.name]), mixture.weights.shape, len(names), None
            )
        return cls(named, own, covariance or FULL, mixture, not hasattr(given, "fit"))

    def wanted(
        self, n_components: int | None, fixed: Any, shared: Any, point_mass: str | None
    ) -> Wanted:
        """The model that the estimate and the other arguments agree on."""
        k, named = len(self.mixture.weights), self.named.get("model", {})
        if n_components not in (None, k):
            raise InputError(f"The estimate has {k} components, but K is given as {n_components}.")
        fixed, shared = fixed or named.get("fixed"), shared or named.get("shared")
        point_mass = point_mass or named.get("point_mass")
        if (point_mass is None) != (self.mixture.point_mass is None):
            raise InputError(
                "Give both the kind of point mass, as point_mass=, and its share, as the estimate's "
                '"point_mass"; or neither.'
            )
        return replace(
            Wanted.of(self.family.name, k, None, fixed, shared, point_mass),
            covariance_type=self.covariance.name,
        )

    def is_rounded(self, maximum: Mixture, fewest_digits: int) -> bool:
        """Whether every number given is a maximum's, rounded to the digits that it shows."""
        weights = as_numbers(self.named["weights"], "weights")
        power = 10 ** np.round(np.log10(weights.sum()))  # they may be percentages or counts
        pairs = [
            (
                weights,
                maximum.weights
                * (power if abs(weights.sum() / power - 1) < 0.03 else weights.sum()),
            )
        ]
        for each in sources_in(self.named, self.family).values():
            given = as_numbers(self.named[each.name], each.name)
            pairs.append((given, self._as_given(each, maximum, given.size)))
        # A little over half a unit, as the source's own EM stopped a little short.
        return all(
            (
                np.abs(given.ravel() - exact.ravel())
                <= 0.55 * last_digits(given.ravel(), fewest_digits)
            ).all()
            for given, exact in pairs
        )

    def _as_given(self, parameter: Parameter, mixture: Mixture, size: int) -> Array:
        """One parameter of a mixture, less the entries that the given form leaves out."""
        if parameter.role != "scale" or not self.family.multivariate:
            return self.family.value(parameter, mixture)
        values = mixture.sds if parameter.link == "log" else mixture.scales @ mixture.scales.mT
        values = np.linalg.inv(values) if parameter.power < 0 else values
        if values.size != size and self.covariance.shared and values[0].size == size:
            return values[0]
        if values.size != size and values.ndim == 3:
            values = diagonal(values)
        return values if values.size == size else values[:, 0]


def _as_mapping(given: Any) -> Mapping[str, Any]:
    if isinstance(given, Parameters) or hasattr(given, "mle"):
        given = given.to_dict()
    if isinstance(given, Mapping):
        inner = given.get("mle")  # what `--json` writes
        return {**given, **inner, "model": given} if isinstance(inner, Mapping) else given
    if not hasattr(given, "fit") or hasattr(given, "steps"):
        raise InputError(
            f"An estimate is a fitted mixture or a mapping, not a {type(given).__name__}."
        )
    if not hasattr(given, "weights_"):
        raise InputError(f"The {type(given).__name__} has no weights_; fit a mixture first.")
    named = {
        name: getattr(given, f"{name}_")
        for name in ("weights", *NAMES)
        if hasattr(given, f"{name}_")
    }
    model = {name: getattr(given, name, None) for name in ("family", "covariance_type")}
    return {**named, **model, "columns": list(getattr(given, "feature_names_in_", []))}


def last_digits(values: Array, fewest_digits: int = 1) -> Array:
    """The place value of each number's last digit, such as 0.01 for 5.87.

    A float forgets trailing zeros, so each number is credited with as many decimals or as many
    significant digits as its neighbours show, whichever asks less of it.
    """
    numbers = [Decimal(f"{value:.12g}").normalize() for value in values]
    shown = [number for number in numbers if number] or [Decimal(1)]
    finest = min(int(number.as_tuple().exponent) for number in shown)
    digits = max(len(number.as_tuple().digits) for number in shown)
    places = [
        min(max(finest, number.adjusted() + 1 - digits), number.adjusted() + 1 - fewest_digits)
        if number
        else min(finest, 0)
        for number in numbers
    ]
    return 10.0 ** np.array(places)
