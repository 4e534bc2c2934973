"""Carry a fit into another family: its rows, its constraints and its components."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mixcheck.compare.fitter import Solution
from mixcheck.compare.population import of_population
from mixcheck.compare.standard_errors import StandardErrors
from mixcheck.core.arrays import Array
from mixcheck.core.constraints import carry_over, hold_components, layout_of
from mixcheck.core.data.scaling import Scaling
from mixcheck.core.data.strata import Strata
from mixcheck.core.families import Role
from mixcheck.core.layout import HELD
from mixcheck.core.mixture import Mixture
from mixcheck.core.model import Model
from mixcheck.em.distribution import Distribution
from mixcheck.em.information import advance
from mixcheck.em.problem import Problem
from mixcheck.em.search.moments import alike


class Shape(NamedTuple):
    """The rows' best fit with one shape of component, and how well they pin it down."""

    errors: StandardErrors
    scaling: Scaling

    @classmethod
    def of(cls, solution: Solution) -> "Shape":
        return cls(solution.errors, solution.data.scaling)

    @property
    def fit(self) -> Distribution:
        return Distribution(self.errors.layout.family, self.errors.mixture, self.scaling)

    def moved(self, steps: Array) -> Distribution:
        """A batch of fits, each (..., P) so many of the standard steps away."""
        layout = self.errors.layout
        vectors = advance(layout, layout.pack(self.errors.mixture), steps @ self.errors.steps)
        return replace(self.fit, mixture=layout.unpack(vectors))

    def changes(self, function: Callable[[Distribution], Array]) -> Array:
        """(P, ...): how far each independent step of one standard error moves a function."""
        return self.errors.changes(lambda batch: function(replace(self.fit, mixture=batch)))

    def measure(self, function: Callable[[Distribution], Array]) -> tuple[Array, Array]:
        """Its values, and their standard errors."""
        with np.errstate(all="ignore"):
            return function(self.fit), np.linalg.norm(self.changes(function), axis=0)


@dataclass(frozen=True)
class Translation:
    """Some of a solution's `rows`, for another model. `InputError` says that it cannot fit them."""

    solution: Solution
    model: Model
    rows: Strata

    def start(self, mixture: Mixture) -> Mixture:
        """From one of the solution's working mixtures."""
        return alike(self.solution.distribution(mixture), self.model, self.scaling)

    def shape(self, mixture: Mixture) -> Shape:
        """Near the model's maximum, which is given in the user's units.

        A short run can end on a ridge that curves upwards. Taken as flat, that would leave even
        the shares of the rows in hand unknown.
        """
        errors = StandardErrors.at(self.problem, self.scaling.standardize(mixture))
        information = errors.information._replace(retained=np.abs(errors.information.retained))
        return Shape(replace(errors, information=information), self.scaling)

    @property
    def log_jacobian(self) -> float:
        return self._rescaled[1]

    @cached_property
    def problem(self) -> Problem:
        """A component that is known to be Gaussian or lognormal keeps that shape."""
        solution, family = self.solution, self.model.family
        solution.source.faults.refuse_for(self.model, solution.source.n_columns)
        own, start = solution.layout, self.start(solution.mle.mixture)
        layout = layout_of(self.model, self.scaling, solution.data.group_sizes)
        layout = carry_over(own, self._constrained_roles, layout, start)
        is_normal = all(each.power == 1 for each in own.family.parameters)
        known = (np.array([layout.owners.location, layout.owners.scale]) == HELD).all(axis=0)
        normal = {f"{role}s": np.array(each.gaussian) for role, each in family.bounded.items()}
        layout = hold_components(layout, start._replace(**normal), known & is_normal)
        return Problem(of_population(layout, solution.source, self._rescaled[0]), self._rescaled[0])

    @cached_property
    def scaling(self) -> Scaling:
        own, model = self.solution.data.scaling, self.model
        if model.family.positive != own.logarithmic:
            typical = abs(float(np.median(own.to_user(self.solution.anchors.points.values)))) or 1.0
            center, spread = (np.log(typical), 1.0) if model.family.positive else (0.0, typical)
            moved = replace(own, center=np.array([center]), spread=np.array([spread]))
            return replace(moved, logarithmic=model.family.positive)
        if model.covariance.isotropic:
            return replace(own, spread=np.full_like(own.spread, np.sqrt(np.mean(own.spread**2))))
        return own

    @property
    def _constrained_roles(self) -> list[Role]:
        """Another family takes the user's constraints over. Within one, a model states its own."""
        own = self.solution.model
        roles: list[Role] = [each.role for each in own.constrained if each.role != "extra"]
        if own.covariance.shared and not self.model.family.multivariate:
            roles.append("scale")
        return [] if own.family == self.model.family else roles

    @cached_property
    def _rescaled(self) -> tuple[Strata, float]:
        return self.rows.rescaled(self.solution.data.scaling, self.scaling)
