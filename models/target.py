"""The log posterior of one data set, as a function of the free vector."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mixcheck.core.arrays import AnyArray, Array, jax_settings
from mixcheck.core.compute.compiled import compile_for, shaped, with_room
from mixcheck.core.compute.threads import N_THREADS, in_parallel
from mixcheck.core.data.stand_ins import Part, Parts
from mixcheck.core.data.strata import Strata
from mixcheck.core.layout import Held, Layout
from mixcheck.models.likelihood import Laid, cost_of, lay_out, log_likelihood, log_likelihoods
from mixcheck.models.prior import ScaledPrior

_GRADIENTS_IN_A_CALL = 32
_VALUES_IN_A_CALL, _TOGETHER = 1024, 8
_COST_OF_A_CALL = 5 * 10**7  # short calls keep Ctrl-C prompt


class Density(Enum):
    """What is added to the log-likelihood: (the log prior, the log Jacobian)."""

    FLAT = (0.0, 0.0)  # its maximum is the MLE
    STATED = (1.0, 0.0)  # its maximum is the MAP
    SAMPLED = (1.0, 1.0)  # the density of the vector itself


class Inputs(NamedTuple):
    """What compiled code takes as arguments."""

    laid: Laid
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
    likelihood = log_likelihood(layout, inputs.laid, inputs.held, vector)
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
                Inputs(lay_out(self.rows, self.narrow), self.layout.held, self.prior)
            )

    @cached_property
    def signature(self) -> Signature:
        leaves, tree = jax.tree.flatten(self.inputs)
        return Signature(self.layout, tree, tuple((leaf.shape, leaf.dtype) for leaf in leaves))

    @cached_property
    def cost(self) -> int:
        return cost_of(self.layout, self.inputs.laid)

    def gradients(self, vectors: Array, density: Density) -> tuple[Array, Array]:
        """The log density (S,) at vectors (S, P), -inf if undefined, and its gradient (S, P)."""
        both = self._gradients(vectors, density)
        if self.partitions is not None:  # the sample's likelihood gives way to that of all rows
            both += self._over_partitions(Target._gradients, vectors) - self._gradients(vectors)
        defined: Array = np.all(np.isfinite(both), axis=1)
        return np.where(defined, both[:, 0], -np.inf), np.where(defined[:, None], both[:, 1:], 0)

    def values(self, vectors: Array, density: Density, *, many: bool = False) -> Array:
        """The log density alone. It has faster code of its own, for `many` vectors or calls."""
        many |= len(vectors) * self.cost >= 10 * _COST_OF_A_CALL or len(vectors) > 4096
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
        compiled = partial(compile_gradients(self.signature), self.inputs, np.array(density.value))
        return self._in_calls(compiled, vectors, _GRADIENTS_IN_A_CALL, 1)

    def _values(self, vectors: Array) -> Array:
        compiled = partial(compile_values(self.signature), self.inputs)
        return self._in_calls(compiled, vectors, _VALUES_IN_A_CALL, _TOGETHER)

    def _in_calls(
        self, compiled: Callable[..., Any], vectors: Array, room: int, least: int
    ) -> Array:
        size = min(
            _COST_OF_A_CALL // self.cost, max(-(-len(vectors) // N_THREADS), 10**5 // self.cost)
        )
        size = int(np.clip(size // least * least, least, room))

        def work(start: int) -> Array:
            used = vectors[start : start + size]
            return np.asarray(compiled(with_room(used, room), len(used)))[: len(used)]

        return np.concatenate(in_parallel(work, range(0, len(vectors), size)))

    def _over_partitions(self, method: Callable[..., Array], vectors: Array) -> Array:
        assert self.partitions is not None
        empty = Target(self.layout, Strata(()), self.prior, self.narrow)
        return np.sum(self.partitions.map(partial(_on_part, method, empty, vectors)), axis=0)


def _on_part(method: Callable[..., Array], target: Target, vectors: Array, part: Part) -> Array:
    return method(replace(target, rows=part.rows), vectors)


@lru_cache(maxsize=128)
def compile_gradients(signature: Signature) -> Any:
    """The log density and its gradient, by autodiff, for a batch of vectors."""
    size = signature.layout.n_parameters

    def gradients(inputs: Inputs, powers: AnyArray, vectors: AnyArray, used: AnyArray) -> AnyArray:
        def fill(index: Any, both: AnyArray) -> AnyArray:
            function = jax.value_and_grad(log_density, argnums=3)
            return both.at[index].set(
                jnp.append(*function(signature.layout, inputs, powers, vectors[index]))
            )

        return jax.lax.fori_loop(0, used, fill, jnp.zeros((_GRADIENTS_IN_A_CALL, 1 + size)))

    vectors = shaped(_GRADIENTS_IN_A_CALL, size)
    return compile_for(gradients, signature.inputs, shaped(2), vectors, 0)


@lru_cache(maxsize=128)
def compile_values(signature: Signature) -> Any:
    """The log-likelihood of a batch of vectors, a few at a time."""

    def values(inputs: Inputs, vectors: AnyArray, used: AnyArray) -> AnyArray:
        def fill(index: Any, found: AnyArray) -> AnyArray:
            few = vectors.reshape(len(found), _TOGETHER, -1)[index]
            return found.at[index].set(
                log_likelihoods(signature.layout, inputs.laid, inputs.held, few)
            )

        found = jnp.zeros((_VALUES_IN_A_CALL // _TOGETHER, _TOGETHER))
        return jax.lax.fori_loop(0, -(-used // _TOGETHER), fill, found).ravel()

    vectors = shaped(_VALUES_IN_A_CALL, signature.layout.n_parameters)
    return compile_for(values, signature.inputs, vectors, 0)
