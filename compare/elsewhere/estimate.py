"""A fit made elsewhere, as it was handed in: what it says of the model, and its parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from mixcheck.compare.elsewhere.estimators import Unwrapped
from mixcheck.compare.elsewhere.mclust import in_our_layout
from mixcheck.compare.elsewhere.pipelines import Affine, affine_of
from mixcheck.compare.relabelling.structure import covariance_type_of, implied_model
from mixcheck.compare.request import Specification
from mixcheck.core.arrays import Array, diagonal
from mixcheck.core.data.observations import Observations
from mixcheck.core.data.usual_names import usual_names
from mixcheck.core.data.validation import as_numbers
from mixcheck.core.errors import InputError
from mixcheck.core.families import Family, Parameter
from mixcheck.core.mixture import Mixture
from mixcheck.core.model import (
    FULL,
    CovarianceType,
    Model,
    covariance_named,
    read_fixed,
    read_shared,
)
from mixcheck.core.parameters import (
    Parameters,
    covariance_by_shape,
    family_of,
    read_mixture,
    sources_in,
)


class Scaled(NamedTuple):
    """An estimate in a pipeline's units, whose covariance type holds only there."""

    affine: Affine
    mixture: Mixture
    covariance: CovarianceType


@dataclass(frozen=True)
class Estimate:
    named: Mapping[str, Any]
    family: Family
    covariance: CovarianceType  # the narrowest that holds it in the user's units
    mixture: Mixture  # in the user's units
    numbers: tuple[int, ...]  # each component's index in what was handed in
    typed: bool = True  # plain numbers, which someone may have rounded
    states_its_type: bool = False  # of covariance
    variational: bool = False
    scaled: Scaled | None = None
    bic_loss: float = 0.0  # of the constraints that its numbers show

    @classmethod
    def read(cls, given: Any, rows: Observations, asked: Specification) -> "Estimate":
        """From a fitted estimator or a mapping, with which the other arguments must agree."""
        if not hasattr(given, "fit"):
            named = in_our_layout(_with_our_names(_as_mapping(given), asked), rows)
            _refuse_other_order(named, rows)
            return cls._of(_with_groups_in_order(named, rows), rows, asked)
        inner = Unwrapped.of(given)
        named = inner.named()
        _refuse_other_order(named, rows)
        affine = affine_of(inner.steps, rows, family_of(named, named.get("family"), "The estimate"))
        found = cls._of(named, rows, asked)
        found = replace(found, typed=False, variational=inner.variational)
        kept = inner.occupied()
        if 0 < len(kept) < len(found.numbers) != asked.n_components:
            mixture = found.mixture.permute(kept)
            mixture = mixture._replace(weights=mixture.weights / mixture.weights.sum())
            found = replace(found, mixture=mixture, numbers=tuple(kept.tolist()))
        return found if affine is None else found._before(affine)

    @classmethod
    def _of(cls, named: Mapping[str, Any], rows: Observations, asked: Specification) -> "Estimate":
        family = None if asked.family is None else asked.family.name
        own = family_of(named, named.get("family") or family, "The estimate")
        if asked.family not in (None, own):
            raise InputError(f"The estimate is a {own.name} mixture, but the family is {family!r}.")
        stated = named.get("covariance_type") or asked.covariance_type
        if asked.covariance_type not in (None, stated):
            raise InputError(
                f"The estimate has {stated} covariance, not {asked.covariance_type!r}."
            )
        if stated is None and not asked.shared and not asked.fixed:
            named = {**named, **named.get("implied", {})}
            stated = named.get("covariance_type")
        covariance = None if stated is None else covariance_named(stated)
        d, k = rows.n_columns, as_numbers(named.get("weights", 1), "The weights").size
        for name in (each.name for each in sources_in(named, own).values()):
            if as_numbers(named[name], f"The {name}").size == 1:  # it serves every component
                named = {**named, name: np.repeat(named[name], k)}
        mixture = read_mixture(named, own, d, covariance)
        if covariance is None and own.multivariate:
            scale = sources_in(named, own)["scale"]
            shape = np.shape(named[scale.name])
            covariance = covariance_by_shape(scale, shape, mixture.weights.shape, d, None)
        numbers = tuple(range(len(mixture.weights)))
        return cls(named, own, covariance or FULL, mixture, numbers, states_its_type=bool(stated))

    def _before(self, affine: Affine) -> "Estimate":
        """In the units that the rows had before a pipeline's steps."""
        found = replace(self, mixture=affine.undo(self.mixture, self.family))
        d = len(affine.offset)
        if self.covariance.correlated or d == 1:
            return found
        sds = np.ones(d) if self.covariance.isotropic else np.exp(np.linspace(0, 1, d))
        typical = affine.undo(self.mixture._replace(scales=np.diag(sds)), self.family)
        covariance = covariance_type_of(typical.scales)
        if covariance == self.covariance or covariance.isotropic:
            return found
        scaled = Scaled(affine, self.mixture, self.covariance)
        return replace(found, covariance=covariance, scaled=scaled)

    @property
    def in_cells(self) -> bool:
        """Whether it is our own fit, by the likelihood of the values' rounding cells."""
        return self.named.get("in_cells") is True

    def wanted(self, asked: Specification) -> Specification:
        """The model that the estimate and the other arguments agree on."""
        k, named = len(self.mixture.weights), self.named
        if asked.n_components not in (None, k):
            raise InputError(
                f"The estimate has {k} components, but K is given as {asked.n_components}."
            )
        point_mass = asked.point_mass or named.get("point_mass_kind")
        if (point_mass is None) != (self.mixture.point_mass is None):
            raise InputError(
                "Give both the kind of point mass, as point_mass=, and its share, as the "
                'estimate\'s "point_mass"; or neither.'
            )
        fixed = asked.fixed or read_fixed(named.get("fixed"))
        shared = asked.shared or read_shared(named.get("shared"))
        own = Model.read(None, shared, point_mass)
        return replace(Specification(self.family, k, self.covariance.name, **own), fixed=fixed)

    def narrowed(self, wanted: Specification) -> Specification:
        """With the constraints that plain numbers show, such as equal sds. No free fit has them."""
        is_ours = {"family", "log_likelihood"} <= set(self.named)
        if not self.typed or is_ours or (self.states_its_type and self.covariance == FULL):
            return wanted  # its model is known
        model = Model(self.family, len(self.numbers), self.covariance, **wanted.structure)
        model = implied_model(model, self.mixture, any_type=not self.states_its_type)
        n_shared = len({*model.shared} - {"weights"}) + model.covariance.shared
        if n_shared == len(self.family.parameters):
            return wanted  # identical components are a fault, and no model
        return replace(wanted, covariance_type=model.covariance.name, shared=model.shared)

    def is_rounded(self, maximum: Mixture, fewest_digits: int) -> bool:
        """Whether every number given is a maximum's, rounded to the digits that it shows."""
        weights = as_numbers(self.named["weights"], "weights")
        power = 10 ** np.round(np.log10(weights.sum()))  # they may be percentages or counts
        total = power if abs(weights.sum() / power - 1) < 0.03 else weights.sum()
        exact = {"weights": maximum.weights * total}
        for each in sources_in(self.named, self.family).values():
            exact[each.name] = self._as_given(each, maximum, np.size(self.named[each.name]))
        for name in ("point_mass", "group_weights", "group_point_masses"):
            if getattr(self.mixture, name) is not None:
                exact[name] = getattr(maximum, name)
            elif getattr(maximum, name) is not None:
                return False
        given = {name: as_numbers(self.named[name], name).ravel() for name in exact}
        # A little over half a unit, as the source's own EM stopped a little short.
        return all(
            (np.abs(own - np.ravel(exact[name])) <= 0.55 * last_digits(own, fewest_digits)).all()
            for name, own in given.items()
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


def _with_our_names(named: Mapping[str, Any], asked: Specification) -> Mapping[str, Any]:
    family = named.get("family") or (None if asked.family is None else asked.family.name)
    usual = usual_names(named, (), family, n_batch_axes=0)
    kept = {name: value for name, value in named.items() if name not in usual.values()}
    return kept | {ours: named[theirs] for ours, theirs in usual.items()}


def _refuse_other_order(named: Mapping[str, Any], rows: Observations) -> None:
    columns = [str(name) for name in named.get("columns") or []]
    if columns != list(rows.names) and sorted(columns) == sorted(rows.names):
        raise InputError(f"The estimate's columns are {columns}; give the data in that order.")


def _with_groups_in_order(named: Mapping[str, Any], rows: Observations) -> Mapping[str, Any]:
    """Groups are numbered as they first appear, which differs once the rows are shuffled."""
    theirs = [str(name) for name in named.get("groups") or ()]
    ours = [str(name) for name in rows.group_names]
    if theirs == ours or sorted(theirs) != sorted(ours):
        return named
    order = [theirs.index(name) for name in ours]
    own = [name for name in ("group_weights", "group_point_masses") if name in named]
    return {**named, **{name: np.take(named[name], order, axis=-1) for name in own}}


def _as_mapping(given: Any) -> Mapping[str, Any]:
    if isinstance(given, Parameters) or hasattr(given, "mle"):
        given = given.to_dict()
    if not isinstance(given, Mapping):
        raise InputError(
            f"An estimate is a fitted mixture or a mapping, not a {type(given).__name__}."
        )
    if not isinstance(given.get("mle"), Mapping):
        return given
    # What `--json` writes, where the point mass is a kind outside the MLE and a share inside it.
    return {**given, "point_mass_kind": given.get("point_mass"), **given["mle"]}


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
