"""A fit made elsewhere, as it was handed in: what it says of the model, and its parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from mixcheck.compare.elsewhere import formats
from mixcheck.compare.elsewhere.pipelines import Affine, affine_of
from mixcheck.compare.relabelling.implied import (
    covariance_type_of,
    implied_model,
    order_among,
    refuse_other_order,
    stated_model,
)
from mixcheck.compare.request import AUTO, Specification
from mixcheck.core.arrays import Array, diagonal
from mixcheck.core.data.observations import Observations
from mixcheck.core.data.usual_names import read_names
from mixcheck.core.data.validation import as_numbers
from mixcheck.core.errors import InputError
from mixcheck.core.families import Family, Parameter
from mixcheck.core.mixture import Mixture
from mixcheck.core.model import COVARIANCE_TYPES, FULL, CovarianceType, Model
from mixcheck.core.parameters import (
    POOLED,
    SHARES,
    covariance_by_shape,
    read_mixture,
    sources_in,
    with_pooled,
)


class Scaled(NamedTuple):
    """An estimate in a pipeline's units, whose covariance type holds only there."""

    affine: Affine
    mixture: Mixture
    covariance: CovarianceType


@dataclass(frozen=True)
class Estimate:
    model: Model  # with the narrowest covariance type that it states, in the user's units
    mixture: Mixture  # in the user's units
    arrays: Mapping[str, Array]  # by our names, in the shapes in which they were given
    numbers: tuple[int, ...]  # each component's index in those
    typed: bool  # plain numbers, which someone may have rounded
    variational: bool  # a BayesianGaussianMixture, which does not maximise the likelihood
    in_cells: bool  # our own fit, by the likelihood of the values' rounding cells
    implied: Model | None  # a narrower one that its numbers show, such as with equal sds
    scaled: Scaled | None = None
    bic_loss: float = 0.0  # of the constraints that its numbers show

    @classmethod
    def read(cls, given: Any, rows: Observations, asked: Specification) -> "Estimate":
        """From a fitted estimator or a mapping, with which the other arguments must agree."""
        given, steps = formats.unwrap(given)
        named = formats.as_mapping(given, steps, rows.n_columns)
        refuse_other_order(named.get("columns", ()), rows.names)
        asked = _with_options(asked, named)
        family, arrays = _arrays(named, rows, asked.family)
        affine = affine_of(steps, rows, family) if steps else None

        kind, d = COVARIANCE_TYPES.get(asked.covariance_type or ""), rows.n_columns
        mixture = read_mixture(arrays, family, d, kind)
        numbers, occupied = np.arange(len(mixture.weights)), formats.occupied_components(given)
        if occupied is not None and 0 < len(occupied) < len(numbers) != asked.n_components:
            mixture, numbers = mixture.permute(occupied), occupied
            mixture = mixture._replace(weights=mixture.weights / mixture.weights.sum())
        model = stated_model(asked, family, len(numbers), arrays)
        if kind is None and family.multivariate:
            scale = sources_in(arrays, family)["scale"]
            by_shape = covariance_by_shape(scale, arrays[scale.name].shape, numbers.shape, d, None)
            model = replace(model, covariance=by_shape)

        typed = not hasattr(given, "fit")
        knows_its_model = not typed or kind == FULL or {"family", "log_likelihood"} <= set(named)
        found = cls(
            model,
            mixture,
            arrays,
            tuple(numbers.tolist()),
            typed,
            variational=occupied is not None,
            in_cells=named.get("in_cells") is True,
            implied=None if knows_its_model else _narrower(model, mixture, any_type=kind is None),
        )
        return found if affine is None else found._before(affine)

    def _before(self, affine: Affine) -> "Estimate":
        """In the units that the rows had before a pipeline's steps."""
        family, own, d = self.model.family, self.model.covariance, len(affine.offset)
        found = replace(self, mixture=affine.undo(self.mixture, family))
        if own.correlated or d == 1:
            return found
        sds = np.ones(d) if own.isotropic else np.exp(np.linspace(0, 1, d))
        typical = affine.undo(self.mixture._replace(scales=np.diag(sds)), family)
        covariance = covariance_type_of(typical.scales)
        if covariance == own or covariance.isotropic:
            return found
        model = replace(self.model, covariance=covariance)
        return replace(found, model=model, scaled=Scaled(affine, self.mixture, own))

    def is_rounded(self, maximum: Mixture, fewest_digits: int) -> bool:
        """Whether every number given is a maximum's, rounded to the digits that it shows."""
        exact = {n: getattr(maximum, n) for n in SHARES if getattr(maximum, n) is not None}
        total = self.arrays["weights"].sum()
        power = 10 ** np.round(np.log10(total))  # they may be percentages or counts
        exact["weights"] = maximum.weights * (power if abs(total / power - 1) < 0.03 else total)
        for each in sources_in(self.arrays, self.model.family).values():
            exact[each.name] = self._as_given(each, maximum)
        given = {name: self.arrays[name].ravel() for name in exact if name in self.arrays}
        # A little over half a unit, as the source's own EM stopped a little short.
        return len(given) == len(exact) and all(
            (np.abs(own - np.ravel(exact[name])) <= 0.55 * last_digits(own, fewest_digits)).all()
            for name, own in given.items()
        )

    def _as_given(self, parameter: Parameter, mixture: Mixture) -> Array:
        """One parameter of a mixture, less the entries that the given form leaves out."""
        family, size = self.model.family, self.arrays[parameter.name].size
        if parameter.role != "scale" or not family.multivariate:
            return family.value(parameter, mixture)
        values = mixture.sds if parameter.link == "log" else mixture.scales @ mixture.scales.mT
        values = np.linalg.inv(values) if parameter.power < 0 else values
        if values.size != size and self.model.covariance.shared and values[0].size == size:
            return values[0]
        if values.size != size and values.ndim == 3:
            values = diagonal(values)
        return values if values.size == size else values[:, 0]


def _with_options(asked: Specification, named: Mapping[str, Any]) -> Specification:
    """The user's arguments, and the estimate's own where they are silent."""
    given = {name: value for name, value in asked.options().items() if value != AUTO}
    own = formats.options_of(named)
    if not (asked.covariance_type or asked.fixed or asked.shared):
        own |= named.get("implied", {})
    for name in ("family", "covariance_type"):
        if name in own and name in given and given[name] != str(own[name]).lower():
            raise InputError(f"The estimate has {name}={own[name]!r}, not {given[name]!r}.")
    return Specification.of(**{"family": AUTO, "n_components": None, **own, **given})


def _arrays(
    named: Mapping[str, Any], rows: Observations, stated: Family | None
) -> tuple[Family, dict[str, Array]]:
    """Its family and its parameters, with the components first and the groups in our order."""
    family, sources = read_names(named, {}, {}, stated, n_batch_axes=0)
    arrays = with_pooled({n: as_numbers(named[own], f"The {n}") for n, (own,) in sources.items()})
    for name in (each.name for each in sources_in(arrays, family).values()):
        if arrays[name].size == 1:  # it serves every component
            arrays[name] = np.repeat(arrays[name], arrays["weights"].size)
    # Groups are numbered as they first appear, which differs once the rows are shuffled.
    if order := order_among(named.get("groups", ()), rows.group_names):
        arrays |= {name: np.take(arrays[name], order, axis=-1) for name in POOLED.keys() & arrays}
    return family, arrays if "family" in named else formats.components_first(arrays, rows)


def _narrower(stated: Model, mixture: Mixture, any_type: bool) -> Model | None:
    """With the constraints that plain numbers show, if any. No free fit has them."""
    model = implied_model(stated, mixture, any_type)
    n_shared = len({*model.shared} - {"weights"}) + model.covariance.shared
    # Identical components are a fault, and no model.
    return None if model == stated or n_shared == len(model.family.parameters) else model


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
