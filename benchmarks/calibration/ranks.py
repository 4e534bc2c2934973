"""Simulation-based calibration: under the prior, the truth's rank among the draws is uniform."""

import numpy as np

import mixcheck
from benchmarks.calibration.truth import Truth

PRIOR = mixcheck.Prior(
    weight_concentration=4, center=0, spread=0.5, location_width=4, log_scale_sd=0.4
)
N_ROWS, N_DRAWS = 120, 99
QUANTITIES = ("smaller weight", "lower location", "overall location", "mean log scale")


def _label_free(weights, locations, scales):
    return np.stack(
        [
            weights.min(axis=-1),
            locations.min(axis=-1),
            (weights * locations).sum(axis=-1),
            (weights * np.log(scales)).sum(axis=-1),
        ],
        axis=-1,
    )


def ranks(family, rng):
    """One simulation with K=2: each quantity's rank from 0 to 99, or None without a posterior."""
    weights = rng.dirichlet(np.full(2, PRIOR.weight_concentration))
    locations = rng.normal(PRIOR.center, PRIOR.location_width * PRIOR.spread, 2)
    width = PRIOR.log_scale_sd * np.sqrt(3) / np.pi
    scales = np.exp(rng.logistic(np.log(PRIOR.spread / 2), width, 2))
    x = Truth(family, weights, locations[:, None], scales[:, None, None]).draw(N_ROWS, rng)
    result = mixcheck.check(x, family, 2, prior=PRIOR, max_draws=1000, random_state=rng)
    if result.posterior is None:
        return None
    named = {
        name: np.asarray(values).reshape(-1, 2)
        for name, values in result.posterior["posterior"].items()
    }
    if family == "gamma":
        draws = np.log(named["means"]), named["shapes"] ** -0.5
    elif family == "lognormal":
        draws = named["log_means"], named["log_sds"]
    else:
        draws = named["means"], np.sqrt(named["covariances"])
    values = _label_free(named["weights"], *draws)
    thinned = values[np.linspace(0, len(values) - 1, N_DRAWS).astype(int)]
    return (thinned < _label_free(weights, locations, scales)).sum(axis=0).tolist()
