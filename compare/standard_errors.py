"""Standard errors of anything that depends on a mixture: the delta method on EM's information."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from mixcheck.compare.quantities import linked
from mixcheck.core.arrays import Array, blocks
from mixcheck.core.layout import Layout
from mixcheck.core.mixture import Mixture
from mixcheck.em.information import Information, information_at
from mixcheck.em.problem import Problem

_NUDGE = 0.01  # of a standard error, and the most that any coordinate moves


@dataclass(frozen=True)
class StandardErrors:
    """How well the rows pin down a mixture that sits at a maximum."""

    layout: Layout
    mixture: Mixture
    information: Information

    @classmethod
    def at(cls, problem: Problem, mixture: Mixture, held: Any = False) -> "StandardErrors":
        """With the slots of the vector that are `held` taken as known."""
        with np.errstate(all="ignore"):
            vectors = problem.layout.pack(mixture)[None]
            information = information_at(problem, vectors, held=held).take(0)
        return cls(problem.layout, mixture, information)

    @cached_property
    def steps(self) -> Array:
        """(P, P): independent steps of one standard error each, as rows, the weakest first."""
        return self.information.standard_steps()

    def changes(self, function: Callable[[Mixture], Array]) -> Array:
        """(P, ...): how far each of `steps` moves a function of a batch, to first order."""
        vector, found = self.layout.pack(self.mixture), []
        for steps in (
            self.steps[piece] for piece in blocks(len(vector), 2 * self.mixture.scales.size)
        ):
            shrink = _NUDGE / np.maximum(np.abs(steps).max(axis=1), 1)
            with np.errstate(all="ignore"):
                up, down = (
                    function(self.layout.unpack(vector + sign * shrink[:, None] * steps))
                    for sign in (1, -1)
                )
                found.append(((up - down).T / (2 * shrink)).T)
        return np.concatenate(found)

    def of(self, function: Callable[[Mixture], Array]) -> Array:
        with np.errstate(all="ignore"):
            return np.linalg.norm(self.changes(function), axis=0)

    @cached_property
    def linked(self) -> Array:
        return linked(self.layout, self.mixture)

    @cached_property
    def linked_changes(self) -> Array:
        return self.changes(partial(linked, self.layout))

    @cached_property
    def errors(self) -> Array:
        """(Q,), of the linked quantities; zero for one that is fixed or at its bound."""
        errors = np.linalg.norm(self.linked_changes, axis=0)
        if self.layout.constrained:
            return np.where(errors < 1e-12 * np.abs(self.linked), 0, errors)
        return errors

    @cached_property
    def known_label_errors(self) -> Array:
        """What `errors` would be if every row's component were known."""
        return np.linalg.norm(self.linked_changes * np.sqrt(self.information.kept)[:, None], axis=0)

    @property
    def information_lost(self) -> Array:
        lost = np.clip(1 - self.standardized(self.known_label_errors) ** 2, 0, 1)
        return np.where(self.errors > 0, lost, 0)

    def standardized(self, differences: Array) -> Array:
        return differences / np.where(self.errors > 0, self.errors, np.inf)

    def distances(self, other: Mixture) -> Array:
        """How many standard errors each quantity of `other` lies from here."""
        with np.errstate(all="ignore"):
            return self.standardized(linked(self.layout, other) - self.linked)
