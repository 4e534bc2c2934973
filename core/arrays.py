"""Array types, and the scope in which JAX computes in float64."""

from contextlib import AbstractContextManager
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
# A NumPy or a JAX array. Formulas written for it serve compiled passes and the host alike.
AnyArray: TypeAlias = Any
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None


def float64() -> AbstractContextManager[Any]:
    """Make JAX use float64 on this thread, leaving the user's own setting alone."""
    import jax

    return jax.enable_x64(True)


def softmax(logits: AnyArray, axis: int = -1) -> AnyArray:
    """Exponentiate and normalise along one axis, without overflow."""
    xp = logits.__array_namespace__()
    raised = xp.exp(logits - logits.max(axis=axis, keepdims=True))
    return raised / raised.sum(axis=axis, keepdims=True)
