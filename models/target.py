"""The log posterior of one data set, as a function of the free vector."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mixcheck.core.arrays import AnyArray, Array, jax_settings
from mixcheck.core.compute.compiled import batched, total
from mixcheck.core.compute.compiler import Program, kernel_of, shaped
from mixcheck.core.data.stand_ins import Part, Parts
from mixcheck.core.data.strata import Strata
from mixcheck.core.layout import Held, Layout
from mixcheck.models.likelihood import (
    RowBlocks,
    blocks_by_form,
    cost_of,
    log_likelihood,
    log_likelihoods,
)
from mixcheck.models.prior import ScaledPrior

_TOGETHER = 8  # vectors that share one pass over the rows
_WORTH_COMPILING = 5 * 10**8  # in the units of `Target.cost`


class Density(Enum):
    """What is added to the log-likelihood: (the log prior, the log Jacobian)."""

    FLAT = (0.0, 0.0)  # its maximum is the MLE
    STATED = (1.0, 0.0)  # its maximum is the MAP
    SAMPLED = (1.0, 1.0)  # the density of the vector itself


class Inputs(NamedTuple):
    """What compiled code takes as arguments."""

    rows: dict[str, RowBlocks]
    held: Held
    prior: ScaledPrior


@dataclass(frozen=True)
class Signature:
    """What compiled code is looked up by."""

    layout: Layout
    tree: Any
    shapes: tuple[Any, ...]

    @property
    def inputs(self) -> Inputs:
        return self.tree.unflatten([jax.ShapeDtypeStruct(*each) for each in self.shapes])


def log_density(layout: Layout, inputs: Inputs, powers: Any, vector: AnyArray) -> AnyArray:
    """The log-likelihood plus the terms that `powers`, a `Density` value, selects."""
    prior = inputs.prior.at(layout, vector, inputs.held)
    likelihood = log_likelihood(layout, inputs.rows, inputs.held, vector)
    return likelihood + powers[0] * prior.stated + powers[1] * prior.jacobian


@dataclass(frozen=True)
class Target:
    """A mixture model, its rows and its prior, all in working units."""

    layout: Layout
    rows: Strata  # only a sample, if there are `partitions`
    prior: ScaledPrior
    narrow: float = 0.0  # the width under which quadrature integrates an interval
    partitions: Parts | None = field(default=None, repr=False)

    @cached_property
    def inputs(self) -> Inputs:
        with jax_settings():
            return jax.device_put(
                Inputs(blocks_by_form(self.rows, self.narrow), self.layout.held, self.prior)
            )

    @cached_property
    def signature(self) -> Signature:
        leaves, tree = jax.tree.flatten(self.inputs)
        return Signature(self.layout, tree, tuple((leaf.shape, leaf.dtype) for leaf in leaves))

    @cached_property
    def cost(self) -> int:
        return cost_of(self.layout, self.inputs.rows)

    def gradients(self, vectors: Array, density: Density) -> tuple[Array, Array]:
        """The log density (S,) at vectors (S, P), -inf if undefined, and its gradient (S, P)."""
        both = self._gradients(vectors, density)
        if self.partitions is not None:  # the sample's likelihood gives way to that of all rows
            both += self._over_partitions(Target._gradients, vectors) - self._gradients(vectors)
        defined: Array = np.all(np.isfinite(both), axis=1)
        return np.where(defined, both[:, 0], -np.inf), np.where(defined[:, None], both[:, 1:], 0)

    def values(self, vectors: Array, density: Density, *, many: bool = False) -> Array:
        """The log density alone. It has faster code of its own, for `many` vectors or calls."""
        many |= len(vectors) * self.cost >= _WORTH_COMPILING or len(vectors) > 4096
        if not (many or self.partitions):
            return self.gradients(vectors, density)[0]
        found = (
            self._over_partitions(Target._values, vectors)
            if self.partitions
            else self._values(vectors)
        )
        with np.errstate(all="ignore"):
            prior = self.prior.at(self.layout, vectors)
            found = found + density.value[0] * prior.stated + density.value[1] * prior.jacobian
        return np.where(np.isfinite(found), found, -np.inf)

    def _gradients(self, vectors: Array, density: Density = Density.FLAT) -> Array:
        term = (self.inputs, np.array(density.value)), np.arange(len(vectors))
        return total(kernel_of(gradients_program, self.signature), (vectors,), [term], self.cost)[0]

    def _values(self, vectors: Array) -> Array:
        few = np.resize(vectors, (math.ceil(len(vectors) / _TOGETHER), _TOGETHER, vectors.shape[1]))
        term, cost = (self.inputs, np.arange(len(few))), _TOGETHER * self.cost
        kernel = kernel_of(values_program, self.signature)
        return total(kernel, (few,), [term], cost)[0].ravel()[: len(vectors)]

    def _over_partitions(self, method: Callable[..., Array], vectors: Array) -> Array:
        assert self.partitions is not None
        empty = Target(self.layout, Strata(()), self.prior, self.narrow)
        return np.sum(self.partitions.map(partial(_on_part, method, empty, vectors)), axis=0)


def _on_part(method: Callable[..., Array], target: Target, vectors: Array, part: Part) -> Array:
    return method(replace(target, rows=part.rows), vectors)


def gradients_program(signature: Signature) -> Program:
    """The log density and its gradient, by autodiff."""

    def both(shared: tuple[Inputs, AnyArray], vector: AnyArray) -> tuple[AnyArray]:
        function = jax.value_and_grad(partial(log_density, signature.layout, *shared))
        return (jnp.append(*function(vector)),)

    return batched(both, (signature.inputs, shaped(2)), [(signature.layout.n_parameters,)])


def values_program(signature: Signature) -> Program:
    """The log-likelihood alone, of a few vectors together."""

    def values(inputs: Inputs, vectors: AnyArray) -> tuple[AnyArray]:
        return (log_likelihoods(signature.layout, inputs.rows, inputs.held, vectors),)

    return batched(values, signature.inputs, [(_TOGETHER, signature.layout.n_parameters)])
