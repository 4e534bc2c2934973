"""R-hat and effective sample size, as Vehtari and others (2021) define them.

The estimators are NumPyro's, and the tests hold the results against ArviZ's. That takes a third of
a second to import, and works through the quantities one at a time.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from mixcheck.core import thresholds
from mixcheck.core.arrays import Array, mid_ranks

WANTED_ESS = 1000  # the samplers aim above the least that will do


class Convergence(NamedTuple):
    """For each quantity: rank-normalised split R-hat, and the lesser of bulk and tail ESS."""

    rhat: Array
    ess: Array

    def meets(self, ess: float) -> bool:
        return bool(self.rhat.max() <= thresholds.MAX_RHAT and self.ess.min() >= ess)


def rhat_of(draws: Array, nested: bool = False) -> Array:
    """R-hat (Q,) of draws (chain, draw, Q); 1 for a constant, infinite where it is undefined."""
    return convergence_of(draws, nested).rhat if _varying(draws).any() else np.ones(draws.shape[-1])


@np.errstate(all="ignore")
def convergence_of(draws: Array, nested: bool = False) -> Convergence:
    """Of draws (chain, draw, Q). A fixed quantity passes, and what cannot be computed fails.

    Many walkers, each too short for an R-hat, get the `nested` one (Margossian and others, 2024).
    Its four groups are the early and the late draws of each half of them, so that a drift shows.
    """
    from numpyro.diagnostics import gelman_rubin

    varying, half = _varying(draws), draws.shape[1] // 2
    if not varying.any() or half < 4:
        return Convergence(np.full(draws.shape[-1], np.inf), np.zeros(draws.shape[-1]))
    own = np.moveaxis(draws[..., varying], -1, 0)
    halves = np.concatenate([own[..., :half], own[..., -half:]], axis=1)
    ranks, folded = _ranks(halves), _ranks(abs(halves - np.median(halves, (1, 2), keepdims=True)))
    ess = np.min([ess_of(each) for each in (special.ndtri(ranks), ranks <= 0.05, ranks <= 0.95)], 0)
    groups = (
        np.stack([in_pieces(q.ravel(), 4) for q in r]) if nested else r for r in (ranks, folded)
    )
    rhat = np.fmax(*(gelman_rubin(np.moveaxis(special.ndtri(each), 0, -1)) for each in groups))
    if nested:  # one stuck walker is lost in its group
        ranges = np.ptp(np.concatenate(np.split(ranks, 2, axis=1), axis=2), axis=2)
        rhat[ranges.min(axis=1) < thresholds.STUCK_RANGE] = np.inf
    found = Convergence(np.ones(len(varying)), np.full(len(varying), np.inf))
    found.rhat[varying], found.ess[varying] = np.nan_to_num(rhat, nan=np.inf, posinf=np.inf), ess
    return found


def ess_of(series: Array) -> Array:
    """(Q,), of the means of series (Q, chain, draw), by Geyer's monotone estimate."""
    from numpyro.diagnostics import effective_sample_size

    size = series[0].size
    with np.errstate(all="ignore"):
        correlation_time = size / effective_sample_size(np.moveaxis(series, 0, -1).astype(float))
    # Draws that alternate can bring it to zero. Stan sets this floor too.
    return size / np.maximum(np.nan_to_num(correlation_time, nan=1), 1 / np.log10(size))


def _ranks(draws: Array) -> Array:
    """Blom's shares of each quantity's draws (Q, chain, draw)."""
    ranks = mid_ranks(draws.reshape(len(draws), -1).T).T
    return ((ranks - 3 / 8) / (draws[0].size + 1 / 4)).reshape(draws.shape)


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
