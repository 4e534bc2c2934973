"""Coverage of the weights when rows are censored, truncated or binned."""

from functools import partial

import numpy as np

from benchmarks.calibration import coverage
from benchmarks.calibration.coverage import EM_ALONE, Case
from benchmarks.calibration.truth import Model, random_size, random_truth
from benchmarks.markdown import median, print_table
from mixcheck import Observations

_SEPARATION = (3.5, 6)


def censored(share, rng):
    """Weibull lifetimes, each followed for an independent lognormal time."""
    model = Model("weibull", 2)
    truth = random_truth(model, _SEPARATION, rng)
    n = round(random_size(truth, rng, 300, 1500) / (1 - share))
    x = truth.draw(n, rng)[:, 0]
    limits = rng.lognormal(0, np.log(x).std(), n)
    limits *= np.quantile(x / limits, 1 - share)
    return Case(
        Observations(np.minimum(x, limits), event=x <= limits), model.options, truth.weights
    )


def truncated(rng):
    """Lognormal claims above one of three deductibles, which hide 5 to 50% of the small ones."""
    model = Model("lognormal", 2)
    truth = random_truth(model, _SEPARATION, rng)
    x = truth.draw(random_size(truth, rng, 500, 3000), rng)[:, 0]
    levels = np.exp(truth.centers[0, 0] + truth.factors[0, 0, 0] * rng.uniform(-1.6, 0, 3))
    deductibles = rng.choice(levels, len(x))
    seen = x > deductibles
    rows = Observations(x[seen], truncated_below=deductibles[seen])
    return Case(rows, model.options, truth.weights)


def binned(rng):
    """A histogram of Gaussians in 10 to 25 equal bins, and an open bin at each end."""
    model = Model("gaussian", 2)
    truth = random_truth(model, _SEPARATION, rng)
    x = truth.draw(random_size(truth, rng, 300, 5000), rng)[:, 0]
    ends = truth.centers[:, 0] + [-2, 2] * truth.factors[:, 0, 0]
    edges = np.r_[-np.inf, np.linspace(*ends, rng.integers(11, 27)), np.inf]
    counts = np.bincount(np.searchsorted(edges, x) - 1, minlength=len(edges) - 1)
    rows = Observations(lower=edges[:-1], upper=edges[1:])
    return Case(rows, model.options | {"sample_weight": counts}, truth.weights)


SCENARIOS = {
    "30% censored": partial(censored, 0.3),
    "80% censored": partial(censored, 0.8),
    "truncated": truncated,
    "binned": binned,
}
COUNTS = coverage.with_em_alone(dict.fromkeys(SCENARIOS, 40), times=12.5)
_METHODS = ("robust", "posterior", "wilson")


def run(name, repeat, rng):
    case = SCENARIOS[name.removesuffix(EM_ALONE)](rng)
    result = coverage.result_of(name, case, rng)
    bounds = coverage.weight_bounds(result, _METHODS)
    return coverage.judged(name, result) | {"truth": case.truth, "bounds": bounds}


def print_tables(records):
    rows = []
    for name in (each + suffix for each in SCENARIOS for suffix in ("", EM_ALONE)):
        own, whole = coverage.of_scenarios(records, name), name in SCENARIOS
        rows.append(
            [
                name,
                coverage.covered(own, "robust"),
                coverage.covered(own, "posterior") if whole else "-",
                coverage.covered(own, "wilson"),
                median(coverage.width_ratios(own, "wilson"), ".2f"),
                coverage.share_trusted(own) if whole else "-",
            ]
        )
    print_table(
        [
            "Scenario",
            "Robust",
            "Posterior",
            "Wilson",
            "Median width, robust over Wilson",
            "Trusted",
        ],
        rows,
        "Coverage of 95% intervals on a weight, whatever the verdict. The family is right, and "
        f"Wilson's interval takes it to be. {coverage.EM_ALONE_NOTE}",
    )
