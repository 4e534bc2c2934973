"""A fit made elsewhere: what it says of the model, and where EM takes it."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from mixcheck.compare.fits import Fits
from mixcheck.core.arrays import Array
from mixcheck.core.errors import InputError
from mixcheck.core.families import AXES, Family, family_named
from mixcheck.core.mixture import Mixture, match_components
from mixcheck.core.parameters import (
    SPREADS,
    Parameters,
    covariance_by_shape,
    families_of,
    read_mixture,
)
from mixcheck.core.spec import COVARIANCE_TYPES, CovarianceType, Spec, covariance_named
from mixcheck.core.validation import as_numbers
from mixcheck.em.collapse import take_census
from mixcheck.em.covariance import constrain
from mixcheck.em.search import Maximum

# Nats a row: what moving every component by a fifth of its sd costs. Coarser digits are a fault.
_ROUNDING_COST = 0.02


@dataclass(frozen=True)
class Estimate:
    """The parameters as they were given."""

    named: Mapping[str, Any]
    family: Family
    covariance: CovarianceType | None
    typed: bool  # plain numbers, which someone may have rounded

    @classmethod
    def read(cls, given: Any, family: str | None, covariance_type: str | None) -> "Estimate":
        """From a fitted estimator or a mapping, with which the other arguments must agree."""
        named = _as_mapping(given)
        candidates = families_of(named)
        if "weights" not in named or not candidates:
            raise InputError(
                "An estimate needs weights, and either means and sds (or covariances), shapes and "
                f"rates, or log_means and log_sds; it has {', '.join(map(str, named)) or 'none'}."
            )
        own = family_named(named["family"]) if named.get("family") else candidates[0]
        if family is not None and not named.get("family") and family_named(family) in candidates:
            own = family_named(family)
        if family is not None and family_named(family) != own:
            raise InputError(f"The estimate is a {own.name} mixture, but the family is {family!r}.")
        stated = named.get("covariance_type") or covariance_type
        if covariance_type not in (None, stated):
            raise InputError(
                f"The estimate has {stated} covariance, but {covariance_type!r} was asked for."
            )
        covariance = None if stated is None else covariance_named(stated)
        return cls(named, own, covariance, not hasattr(given, "fit"))

    def covariance_for(self, n_columns: int) -> CovarianceType:
        """The stated covariance type, or else the one that the shapes imply."""
        if self.covariance is not None or "covariances" not in self.family.parameters:
            return self.covariance or COVARIANCE_TYPES["full"]
        return covariance_by_shape(self.named, n_columns, None)

    def mixture(self, n_columns: int) -> Mixture:
        """In the user's units."""
        covariance = self.covariance_for(n_columns)
        mixture = read_mixture(self.named, self.family, n_columns, covariance)
        spec = Spec(self.family, len(mixture.weights), n_columns, covariance)
        covariances, sds = mixture.scales @ mixture.scales.swapaxes(1, 2), mixture.sds
        gaps = np.abs(constrain(spec, covariances, mixture.weights) - covariances)
        if (gaps > 1e-6 * sds[:, :, None] * sds[:, None]).any():
            raise InputError(f"The estimate's covariances are not of the type {covariance.name!r}.")
        return mixture


def _as_mapping(given: Any) -> Mapping[str, Any]:
    if isinstance(given, Parameters):
        return {**given.values, "covariance_type": given.covariance_type}
    if isinstance(given, Mapping):
        inner = given.get("mle")  # what `--json` writes
        return {**given, **inner} if isinstance(inner, Mapping) else given
    if not hasattr(given, "fit") or hasattr(given, "steps"):
        raise InputError(
            f"An estimate is a fitted mixture or a mapping, not a {type(given).__name__}."
        )
    if not hasattr(given, "weights_"):
        raise InputError(f"The {type(given).__name__} has no weights_; fit a mixture first.")
    named = {name: getattr(given, f"{name}_") for name in AXES if hasattr(given, f"{name}_")}
    columns = [str(name) for name in getattr(given, "feature_names_in_", [])]
    return {**named, "covariance_type": getattr(given, "covariance_type", None), "columns": columns}


@dataclass(frozen=True)
class Audit:
    """An estimate in working units, with its components in the order of where it leads."""

    mixture: Mixture
    log_likelihood: float
    distinct_rows: Array  # (K,)
    counts: Array  # (K,), the rows that each component takes
    collapsed: Array  # (K,), by the rule that EM's own starts must meet
    destination: Maximum | None  # None if EM collapses from here
    is_rounded_destination: bool


def audit(estimate: Estimate, fits: Fits) -> Audit:
    """Run EM on from the estimate, and let `fits` know of the maximum that it reaches."""
    data, columns = fits.data, list(estimate.named.get("columns") or [])
    if columns != list(data.names) and sorted(map(str, columns)) == sorted(data.names):
        raise InputError(f"The estimate's columns are {columns}; give the data in that order.")
    mixture = data.scaling.standardize(estimate.mixture(data.n_columns))
    k = len(mixture.weights)
    searcher = fits.searcher(k)
    found = searcher.climb_from(mixture.take(None))
    fits.add(k, found)
    destination = next(iter(found.maxima), None)
    with np.errstate(all="ignore"):
        census = take_census(searcher.components, data, mixture.take(None))
    height, rounded = float(census.log_likelihood[0]), False
    order = np.argsort(estimate.family.named(mixture)["means"][:, 0])
    if destination is not None:
        order, _ = match_components(mixture, destination.mixture)
        there = data.scaling.restore(destination.mixture.permute(np.argsort(order)))
        # One digit, as in "weights 0.5 and 0.5", may be a guess, so it must also cost little.
        cost = destination.log_likelihood - height
        cheap = cost < searcher.components.spec.n_parameters / 2
        harmless = estimate.typed and cost < _ROUNDING_COST * data.n
        rounded = harmless and _rounds_to(estimate, there, 1 if cheap else 2)
    distinct = census.distinct[0, order]
    collapsed = census.collapsed[0, order]
    return Audit(
        mixture.permute(order),
        height,
        distinct,
        census.counts[0, order],
        collapsed,
        destination,
        rounded,
    )


def _rounds_to(estimate: Estimate, maximum: Mixture, fewest_digits: int) -> bool:
    """Whether every number given is the maximum's, rounded to the digits that it shows."""
    precisions = np.linalg.inv(maximum.scales @ maximum.scales.swapaxes(1, 2))
    exact = {**estimate.family.named(maximum), "sds": maximum.sds, "precisions": precisions}
    for name in {"weights", *estimate.family.parameters, *SPREADS} & set(exact):
        if name not in estimate.named:
            continue
        given = as_numbers(estimate.named[name], name)
        target = exact[name]
        if name == "weights":  # they may be percentages or counts
            power = 10 ** np.round(np.log10(given.sum()))
            target = target * (power if abs(given.sum() / power - 1) < 0.03 else given.sum())
        elif name in SPREADS:
            form = covariance_by_shape(estimate.named, maximum.sds.shape[1], estimate.covariance)
            target = _as_given(target, given.size, form)
        units = last_digits(given.ravel(), fewest_digits)
        # A little over half a unit, as the source's own EM stopped a little short.
        if (np.abs(given.ravel() - target.ravel()) > 0.55 * units).any():
            return False
    return True


def _as_given(values: Array, size: int, covariance: CovarianceType) -> Array:
    """Drop the entries of full covariances or sds that a compact form leaves out."""
    if values.size != size and covariance.shared and values[0].size == size:
        return values[0]
    if values.size != size and values.ndim == 3:
        values = np.diagonal(values, axis1=1, axis2=2)
    return values if values.size == size else values[:, 0]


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
