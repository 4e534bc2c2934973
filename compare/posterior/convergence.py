"""R-hat and effective sample size, from ArviZ, and the bounds that they must meet."""

from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats

from mixcheck.core.arrays import Array

MAX_RHAT = 1.01
MIN_ESS = 400
WANTED_ESS = 1000
MAX_DIVERGENT = 0.01


class Convergence(NamedTuple):
    """For each quantity: rank-normalised split R-hat, and the lesser of bulk and tail ESS."""

    rhat: Array
    ess: Array

    def meets(self, ess: float) -> bool:
        return bool(self.rhat.max() <= MAX_RHAT and self.ess.min() >= ess)


def rhat_of(draws: Array) -> Array:
    """R-hat (Q,) of draws (chain, draw, Q); 1 for a constant, infinite where it is undefined."""
    if len(draws) == 1:  # ArviZ wants two chains; halves of one serve, as in split R-hat
        draws = in_pieces(draws[0], 2)
    varying = np.ptp(draws, axis=(0, 1)) > 0
    rhat = np.ones(draws.shape[-1])
    if varying.any():
        with np.errstate(all="ignore"):
            rhat[varying] = array_stats.rhat(draws[..., varying], chain_axis=0, draw_axis=1)
    return np.where(np.isnan(rhat), np.inf, rhat)


def convergence_of(draws: Array) -> Convergence:
    """Of draws (chain, draw, Q). What cannot be computed counts as failing."""
    if draws.shape[1] < 8:
        return Convergence(np.full(draws.shape[-1], np.inf), np.zeros(draws.shape[-1]))
    with np.errstate(all="ignore"):
        bulk = array_stats.ess(draws, chain_axis=0, draw_axis=1, method="bulk")
        tail = array_stats.ess(draws, chain_axis=0, draw_axis=1, method="tail", prob=(0.05, 0.95))
    return Convergence(rhat_of(draws), np.nan_to_num(np.minimum(bulk, tail)))


def in_pieces(draws: Array, n_pieces: int) -> Array:
    """Cut a run of draws (T, Q) into equal pieces that serve as chains."""
    length = len(draws) // n_pieces
    return draws[: n_pieces * length].reshape(n_pieces, length, draws.shape[-1])
