"""Array types, and the few array functions that serve NumPy and JAX alike."""

import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from mixcheck.core.errors import MixcheckError

Array: TypeAlias = NDArray[Any]
# A NumPy or a JAX array. Formulas written for it serve compiled passes and the host alike.
AnyArray: TypeAlias = Any
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None

# The log of probability zero. It is finite, so that differences and products stay defined.
IMPOSSIBLE = -1e300

_thread = threading.local()


@cache
def _process_that_started_jax() -> int:
    return os.getpid()


@contextmanager
def jax_settings() -> Iterator[None]:
    """For this thread: float64, no strict modes, and the CPU unless `JAX_PLATFORMS` says otherwise.

    The user's own settings are left alone. Our loops over small blocks are slower on a GPU.
    """
    if _process_that_started_jax() != os.getpid():
        raise MixcheckError(
            "This process was forked after JAX had started, and JAX would hang in it. Start "
            'workers with multiprocessing.get_context("spawn").Pool() instead.'
        )
    if getattr(_thread, "has_settings", False):  # entering them costs as much as a small kernel
        yield
        return
    import jax

    device = jax.devices(None if jax.config.jax_platforms else "cpu")[0]
    with (
        jax.enable_x64(True),
        jax.default_device(device),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
        jax.transfer_guard("allow"),
        jax.debug_nans(False),
        jax.debug_infs(False),
        jax.disable_jit(False),
        jax.check_tracer_leaks(False),
        jax.debug_key_reuse(False),
    ):
        _thread.has_settings = True
        try:
            yield
        finally:
            _thread.has_settings = False


def log_softmax(logits: AnyArray) -> AnyArray:
    """The logs of shares in proportion to exp(logits), along the last axis."""
    xp = logits.__array_namespace__()
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - xp.log(xp.exp(shifted).sum(axis=-1, keepdims=True))


def diagonal(matrices: AnyArray) -> AnyArray:
    return matrices.diagonal(axis1=-2, axis2=-1)


def last_axis(parts: list[Array], batch: tuple[int, ...]) -> Array:
    """Flatten whatever follows the `batch` axes of each part, and join the parts."""
    flat = [part.reshape(*batch, math.prod(part.shape[len(batch) :])) for part in parts]
    return np.concatenate(flat, axis=-1)


def slices(length: int, size: int) -> list[slice]:
    """Consecutive pieces of up to `size` items."""
    return [slice(start, start + size) for start in range(0, length, size)]


def blocks(length: int, values_each: int) -> list[slice]:
    """Consecutive pieces of items, each of which needs that many values, within 16 MB a piece."""
    return slices(length, max(2**21 // values_each, 1))


def evenly(length: int, most: int) -> slice:
    """Every item, or every few if that is needed to keep to `most`."""
    return slice(None, None, math.ceil(length / most))


def systematic_sample(expected: Array, rng: np.random.Generator) -> Array:
    """The indices at which the running total of `expected` passes a whole number."""
    totals = np.cumsum(expected)
    return np.searchsorted(totals, np.arange(1 - rng.random(), totals.max(initial=0)))


def systematic_hits(expected: Array, rng: np.random.Generator) -> Array:
    """How often a systematic sample draws each row."""
    return np.bincount(systematic_sample(expected, rng), minlength=len(expected)).astype(float)


def mid_ranks(values: Array) -> Array:
    """Of each column (n, c), from 1. Equal values share their mean rank, and NaN stays NaN."""
    ranks = np.empty(values.shape[::-1])
    for column, own in zip(values.T, ranks, strict=True):
        _, places, counts = np.unique(column, return_inverse=True, return_counts=True)
        own[:] = np.where(np.isnan(column), np.nan, (np.cumsum(counts) - (counts - 1) / 2)[places])
    return ranks.T
