"""R-hat and effective sample size, from ArviZ."""

from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats
from scipy import stats

from mixcheck.core import thresholds
from mixcheck.core.arrays import Array

WANTED_ESS = 1000  # the samplers aim above the least that will do


class Convergence(NamedTuple):
    """For each quantity: rank-normalised split R-hat, and the lesser of bulk and tail ESS."""

    rhat: Array
    ess: Array

    def meets(self, ess: float) -> bool:
        return bool(self.rhat.max() <= thresholds.MAX_RHAT and self.ess.min() >= ess)


def rhat_of(draws: Array, nested: bool = False) -> Array:
    """R-hat (Q,) of draws (chain, draw, Q); 1 for a constant, infinite where it is undefined."""
    if len(draws) == 1:  # ArviZ wants two chains; halves of one serve, as in split R-hat
        draws = in_pieces(draws[0], 2)
    rhat, varying = np.ones(draws.shape[-1]), _varying(draws)
    if varying.any():
        with np.errstate(all="ignore"):
            own = np.moveaxis(draws[..., varying], -1, 0)
            rhat[varying] = _nested_rhat(own) if nested else array_stats.rhat(own)
    return np.where(np.isnan(rhat), np.inf, rhat)


def _nested_rhat(draws: Array) -> Array:
    """Of many walkers (Q, walker, draw), each too short for an R-hat (Margossian and others, 2024).

    The four groups are the early and the late draws of each half of the walkers, so a drift shows.
    """
    n_walkers, half = draws.shape[1] // 2 * 2, draws.shape[2] // 2
    halves = draws[:, :n_walkers, : 2 * half].reshape(len(draws), 2 * n_walkers, half)
    return array_stats.rhat_nested(halves, np.arange(2 * n_walkers) % 4)


def _has_stuck_walker(draws: Array) -> Array:
    """(Q,): whether one walker's range holds next to none of all the draws (walker, draw, Q)."""
    ranks = stats.rankdata(draws.reshape(-1, draws.shape[-1]), axis=0).reshape(draws.shape)
    return np.ptp(ranks, axis=1).min(axis=0) < thresholds.STUCK_RANGE * draws[..., 0].size


def convergence_of(draws: Array, nested: bool = False) -> Convergence:
    """Of draws (chain, draw, Q). A fixed quantity passes, and what cannot be computed fails."""
    varying = _varying(draws) if draws.shape[1] >= 8 else np.zeros(1, dtype=bool)
    if not varying.any():
        return Convergence(np.full(draws.shape[-1], np.inf), np.zeros(draws.shape[-1]))
    ess, own = np.full(draws.shape[-1], np.inf), draws[..., varying]
    with np.errstate(all="ignore"):
        bulk = array_stats.ess(own, chain_axis=0, draw_axis=1, method="bulk")
        tail = array_stats.ess(own, chain_axis=0, draw_axis=1, method="tail", prob=(0.05, 0.95))
    ess[varying] = np.nan_to_num(np.minimum(bulk, tail))
    rhat = rhat_of(draws, nested)
    if nested:  # one stuck walker is lost in its group
        rhat[varying & _has_stuck_walker(draws)] = np.inf
    return Convergence(rhat, ess)


def untied(log_likelihood: Array) -> Array:
    """Pointwise values (chain, draw, row), given a tilt in place, far too small to matter.

    A row that says nothing, such as one censored at 0, has the same value in every draw, and ArviZ
    refuses to fit a Pareto tail to equal values.
    """
    chains, draws = log_likelihood.shape[:2]
    log_likelihood -= np.linspace(0, 1e-10, chains * draws).reshape(chains, draws, 1)
    return log_likelihood


def in_pieces(draws: Array, n_pieces: int) -> Array:
    """Cut a run of draws (T, ...) into equal pieces that serve as chains."""
    length = len(draws) // n_pieces
    return draws[: n_pieces * length].reshape(n_pieces, length, *draws.shape[1:])


def _varying(draws: Array) -> Array:
    """A fixed quantity still shows the rounding error of the free ones that it is computed from."""
    return np.ptp(draws, axis=(0, 1)) > 4e-15 * np.abs(draws).max(axis=(0, 1))
