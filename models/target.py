"""The log posterior of one data set, as a function of the unconstrained vector."""

from dataclasses import dataclass
from enum import Enum
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from mixcheck.core.arrays import AnyArray, Array, float64
from mixcheck.core.blocks import CHUNK_BLOCKS, Chunk, blocks_for, chunk_shapes, make_chunk, shaped
from mixcheck.core.coordinates import split
from mixcheck.core.rows import Table
from mixcheck.core.spec import Spec
from mixcheck.core.threads import in_parallel
from mixcheck.models.likelihood import log_likelihood
from mixcheck.models.prior import ScaledPrior, log_jacobian

_LANES = 32


class Density(Enum):
    """What is added to the log-likelihood: (the log prior, the log Jacobian)."""

    FLAT = (0.0, 0.0)  # its maximum is the MLE
    STATED = (1.0, 0.0)  # its maximum is the MAP
    SAMPLED = (1.0, 1.0)  # the density of the vector itself


class Inputs(NamedTuple):
    """What compiled code takes as arguments, so that new data compile nothing."""

    chunk: Chunk
    n_blocks: AnyArray
    prior: ScaledPrior


def log_density(spec: Spec, inputs: Inputs, powers: Any, vector: AnyArray) -> AnyArray:
    """The log-likelihood plus the terms that `powers`, a `Density` value, selects."""
    parts = split(spec, vector)
    likelihood = log_likelihood(spec, vector, inputs.chunk, inputs.n_blocks)
    return (
        likelihood + powers[0] * inputs.prior.log_density(parts) + powers[1] * log_jacobian(parts)
    )


def capacity_for(n_rows: int) -> int:
    """Room in blocks. It grows fourfold at a time, so that similar sizes share compiled code."""
    capacity = CHUNK_BLOCKS
    while capacity < blocks_for(n_rows):
        capacity *= 4
    return capacity


def input_shapes(spec: Spec, capacity: int) -> Inputs:
    """Stand-ins for `Inputs`, from which code is compiled."""
    d = spec.n_columns
    prior = ScaledPrior(shaped(), shaped(d), shaped(d), shaped(spec.n_sds), shaped(), shaped())
    return Inputs(chunk_shapes(d, capacity), jax.ShapeDtypeStruct((), np.int64), prior)


@dataclass(frozen=True)
class Target:
    """A mixture model, its rows and its prior, all in working units."""

    spec: Spec
    table: Table
    prior: ScaledPrior

    @property
    def capacity(self) -> int:
        return capacity_for(len(self.table))

    @property
    def cost(self) -> int:
        """Roughly, the arithmetic in one gradient."""
        return (len(self.table) + 512) * self.spec.n_components * self.spec.n_columns

    @cached_property
    def inputs(self) -> Inputs:
        chunk = make_chunk(self.table.values[None], self.table.counts[None], self.capacity)
        with float64():
            return jax.device_put(Inputs(chunk, np.int64(blocks_for(len(self.table))), self.prior))

    def evaluate(self, vectors: Array, density: Density) -> tuple[Array, Array]:
        """The log density (S,) at vectors (S, P), -inf if undefined, and its gradient (S, P)."""
        compiled, inputs = compile_gradient(self.spec, self.capacity), self.inputs
        powers = np.array(density.value)
        size = int(np.clip(10**7 // self.cost, 1, _LANES))  # short calls keep Ctrl-C prompt

        def work(start: int) -> Array:
            used = vectors[start : start + size]
            lanes = np.zeros((_LANES, vectors.shape[1]))
            lanes[: len(used)] = used
            return np.asarray(compiled(inputs, powers, lanes, len(used)))[: len(used)]

        both = np.concatenate(in_parallel(work, range(0, len(vectors), size)))
        defined = np.isfinite(both).all(axis=1)
        return np.where(defined, both[:, 0], -np.inf), np.where(defined[:, None], both[:, 1:], 0)


@lru_cache(maxsize=128)
def compile_gradient(spec: Spec, capacity: int) -> Any:
    """The log density and its gradient, by autodiff, for a batch of vectors."""

    def gradients(inputs: Inputs, powers: AnyArray, vectors: AnyArray, used: AnyArray) -> AnyArray:
        def fill(lane: Any, both: AnyArray) -> AnyArray:
            function = jax.value_and_grad(log_density, argnums=3)
            return both.at[lane].set(jnp.append(*function(spec, inputs, powers, vectors[lane])))

        return jax.lax.fori_loop(0, used, fill, jnp.zeros((_LANES, 1 + spec.n_parameters)))

    with float64():
        arguments = input_shapes(spec, capacity), shaped(2), shaped(_LANES, spec.n_parameters), 0
        return jax.jit(gradients).lower(*arguments).compile()
