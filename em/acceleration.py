"""Two ways to leap ahead of EM. The driver keeps a leap only if the log-likelihood rises."""

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.coordinates import pack, unpack
from mixcheck.core.mixture import Mixture
from mixcheck.core.spec import Spec
from mixcheck.em.curvature import Curvature, move

# No Newton step changes a log weight, a log scale or a location (in scales) by more than this.
_LONGEST_STEP = 1.5


def squarem(spec: Spec, start: Mixture, first: Mixture, second: Mixture, limit: Array) -> Mixture:
    """Extrapolate two EM steps, up to `limit` times their length (SQUAREM).

    With r the first step and v the change from it to the second, the leap is
    2 a r + a² v, where a = |r| / |v|. For a = 1 it ends where the second step does.
    """
    origin, middle, end = (pack(spec, mixture) for mixture in (start, first, second))
    r, v = middle - origin, end - 2 * middle + origin
    ratio = np.sqrt((r * r).sum(axis=-1) / np.maximum((v * v).sum(axis=-1), 1e-300))
    a = np.clip(ratio, 1, limit)[:, None]
    return unpack(spec, origin + 2 * a * r + a**2 * v)


def newton(spec: Spec, mixture: Mixture, curvature: Curvature, damping: Array) -> Mixture:
    """A damped Newton step. It follows flat ridges, on which EM takes thousands of steps."""
    step = curvature.newton_step(damping)
    length = np.abs(step).max(axis=-1, keepdims=True)
    return move(spec, mixture, step / np.maximum(length / _LONGEST_STEP, 1))
