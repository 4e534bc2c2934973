"""The log-likelihood twice: as the plain model defines it, and in the form that samplers use."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import numpyro

from mixcheck.core.arrays import AnyArray, Array
from mixcheck.core.blocks import Chunk, sum_blocks
from mixcheck.core.coordinates import split, unpack
from mixcheck.core.data import Dataset, Part
from mixcheck.core.mixture import Mixture
from mixcheck.core.rows import Table
from mixcheck.core.spec import Spec
from mixcheck.models import gamma, gaussian, lognormal
from mixcheck.models.prior import log_weights

_PIECE_ROWS = 2**20


class FamilyModule(Protocol):
    """What a family's file offers besides its model."""

    def plain_log_density(self, named: dict[str, AnyArray], rows: AnyArray) -> AnyArray: ...

    def constants(self, spec: Spec, mixture: Mixture) -> tuple[AnyArray, Any]: ...

    def log_kernel(self, spec: Spec, constants: Any, y: AnyArray) -> AnyArray: ...


_MODULES: dict[str, FamilyModule] = {"gaussian": gaussian, "gamma": gamma, "lognormal": lognormal}


def plain_log_likelihood(spec: Spec, data: Dataset, named: Mapping[str, Array]) -> Array:
    """The plain model on the raw rows, for a batch of parameters in the user's units.

    It passes through neither the shared scaling nor any summary, so it can expose their faults.
    """
    return np.sum(data.parts.map(partial(_plain_part, spec, dict(named))), axis=0)


def _plain_part(spec: Spec, named: dict[str, Array], part: Part) -> Array:
    # A piece at a time, so that the device never holds a second copy of all the rows.
    pieces = [slice(start, start + _PIECE_ROWS) for start in range(0, len(part.raw), _PIECE_ROWS)]
    tables = (Table(part.raw[piece], part.table.counts[piece]) for piece in pieces)
    return np.sum([table.total(_plain_block, spec, named) for table in tables], axis=0)


def _plain_block(spec: Spec, named: dict[str, AnyArray], x: AnyArray, counts: AnyArray) -> AnyArray:
    with numpyro.validation_enabled(False):
        return (counts * _MODULES[spec.family.name].plain_log_density(named, x.T)).sum()


def log_likelihood(spec: Spec, vector: AnyArray, chunk: Chunk, n_blocks: AnyArray) -> AnyArray:
    """The log-likelihood of working rows at an unconstrained vector. To be called under jit."""
    module = _MODULES[spec.family.name]
    log_normalizers, constants = module.constants(spec, unpack(spec, vector))
    offsets = log_weights(split(spec, vector)) + log_normalizers

    def block(inputs: Any, y: AnyArray, counts: AnyArray) -> AnyArray:
        joint = inputs[0][:, None] + module.log_kernel(spec, inputs[1], y)
        top = jax.lax.stop_gradient(joint.max(axis=0))
        return (counts * (top + jnp.log(jnp.exp(joint - top).sum(axis=0)))).sum()

    # Each block is differentiated as it is summed, so no reverse pass stores (K, n) values.
    inputs = (offsets, constants)
    frozen = jax.lax.stop_gradient(inputs)
    value, slopes = sum_blocks(partial(jax.value_and_grad(block), frozen), chunk, 0, n_blocks)
    # Zero in value, this term hands the summed slopes on to the chain rule.
    terms = jax.tree.map(lambda slope, x, x0: (slope * (x - x0)).sum(), slopes, inputs, frozen)
    return value + sum(jax.tree.leaves(terms))
