"""Hold the Metropolis sampler against long runs of NUTS, on posteriors that are no bells."""

from unittest.mock import patch

import numpy as np
from scipy import special

import mixcheck
from benchmarks.markdown import print_table
from benchmarks.speed.data import sheared_clusters

_LONG_ESS, _LONG_DRAWS = 5000, 12_000


def _gaussians(sizes, means):
    return np.random.default_rng(0).permutation(
        np.random.default_rng(1).normal(np.repeat(means, sizes))
    )


# The middle cluster can join either neighbour, and lies a little nearer to one.
_TWO_READINGS = (special.ndtri((np.arange(60) + 0.5) / 60) + np.c_[[-7, 0.05, 7]]).ravel()
CASES = {
    "sheared, 4,000 x 2, K=3": (sheared_clusters(4000, 2, 3, 0), 3, "independence"),
    "curved, 3,000 rows 3 sd apart": (_gaussians([1800, 1200], [0, 3]), 2, "independence"),
    "curved, 300 rows 2.5 sd apart": (_gaussians([180, 120], [0, 2.5]), 2, "adaptive"),
    "two modes, 180 rows": (_TWO_READINGS, 2, "independence"),
    "two modes, 180 rows, again": (_TWO_READINGS, 2, "adaptive"),
    "one component too many, 300 rows": (_gaussians([180, 120], [0, 5]), 3, "adaptive"),
}


def _label_free(result):
    """The weights, locations and log sds, in order of location."""
    draws = result.draws().mixture
    ordered = draws.permute(draws.locations[..., 0].argsort(axis=-1))
    return np.hstack([ordered.weights, ordered.locations[..., 0], np.log(ordered.sds[..., 0])])


def _cells(name):
    x, k, sampler = CASES[name]
    fast = mixcheck.check(x, "gaussian", k, sampler=sampler)
    with patch("mixcheck.compare.posterior.nuts.WANTED_ESS", _LONG_ESS):
        long = mixcheck.check(x, "gaussian", k, sampler="nuts", max_draws=_LONG_DRAWS)
    ours, theirs = _label_free(fast), _label_free(long)
    shifts = np.abs(ours.mean(axis=0) - theirs.mean(axis=0)) / theirs.std(axis=0)
    ratios = ours.std(axis=0) / theirs.std(axis=0)
    sizes = f"{fast.sampling.ess:,.0f}, {long.sampling.ess:,.0f}"
    spread = f"{ratios.min():.2f} to {ratios.max():.2f}"
    switched = ", ".join(f"{each.sampling.switched_within_chains:.0%}" for each in (fast, long))
    return [name, fast.sampling.sampler, sizes, f"{shifts.max():.2f}", spread, switched]


if __name__ == "__main__":
    print_table(
        [
            "Posterior",
            "Sampler",
            "ESS: it, NUTS",
            "Largest shift (sds)",
            "Ratios of sds",
            "Labels switched: it, NUTS",
        ],
        [_cells(name) for name in CASES],
    )
