"""Coverage where two options meet, and false alarms on groups that do not differ."""

from dataclasses import replace

import numpy as np

from benchmarks.calibration import coverage
from benchmarks.calibration.coverage import Case
from benchmarks.calibration.truth import Model, random_truth
from benchmarks.markdown import print_table, share
from mixcheck import Observations

_SEPARATION = (3.5, 6)


def _in_groups(truth, weights, sizes, rng):
    """The rows, and the group of each."""
    parts = zip(weights, sizes, strict=True)
    x = [replace(truth, weights=own).draw(size, rng)[:, 0] for own, size in parts]
    return np.concatenate(x), np.repeat(np.arange(len(sizes)), sizes)


def truncated_groups(rng):
    """Two groups of lognormal claims, under a deductible that hides 15 to 40% of the small ones."""
    model, sizes = Model("lognormal", 2), rng.integers(400, 2000, 2)
    truth, weights = random_truth(model, _SEPARATION, rng), rng.dirichlet([2, 2], 2)
    x, groups = _in_groups(truth, weights, sizes, rng)
    limit = np.exp(truth.centers[0, 0] + truth.factors[0, 0, 0] * rng.uniform(-1, -0.25))
    rows = Observations(x[x > limit], truncated_below=limit)
    return Case(rows, model.options | {"groups": groups[x > limit]}, sizes @ weights / sizes.sum())


def oversampled_group(rng):
    """Two groups of Gaussians, whose rows' sampling weights differ 3 to 100 times."""
    model, sizes = Model("gaussian", 2), rng.integers(200, 800, 2)
    truth, weights = random_truth(model, _SEPARATION, rng), rng.dirichlet([4, 4], 2)
    x, groups = _in_groups(truth, weights, sizes, rng)
    sampling = rng.uniform(0.5, 1.5, len(x)) * np.where(groups, 1, np.exp(rng.uniform(1.1, 4.6)))
    totals = np.bincount(groups, sampling)
    options = model.options | {"groups": groups, "sample_weight": sampling}
    return Case(x, options, totals @ weights / totals.sum())


def small_groups(rng):
    """A hundred identical groups of 15 to 40 rows from two Gaussians."""
    model, sizes = Model("gaussian", 2), rng.integers(15, 41, 100)
    truth = random_truth(model, _SEPARATION, rng)
    x, groups = _in_groups(truth, [truth.weights] * 100, sizes, rng)
    return Case(x, model.options | {"groups": groups}, truth.weights)


def rounded_and_truncated(rng):
    """Exponential dwell times in whole frames, of which those under 1 to 3 frames are dropped."""
    weight, least = rng.uniform(0.3, 0.7), rng.integers(1, 4)
    x = rng.exponential(np.where(rng.random(rng.integers(1000, 5000)) < weight, 3, 30)).round()
    rows = Observations(x[x >= least], rounded_to=1, truncated_below=least)
    return Case(rows, Model("exponential", 2).options, [weight, 1 - weight])


SCENARIOS = {
    "truncated groups": truncated_groups,
    "an oversampled group": oversampled_group,
    "100 small groups": small_groups,
    "rounded and truncated": rounded_and_truncated,
}
COUNTS = dict.fromkeys(SCENARIOS, 60) | {"100 small groups": 30}


def run(name, repeat, rng):
    case = SCENARIOS[name](rng)
    result = coverage.result_of(name, case, rng)
    bounds = coverage.weight_bounds(result, ("robust", "posterior"))
    return coverage.judged(name, result) | {"truth": case.truth, "bounds": bounds}


def print_tables(records):
    rows = []
    for name in SCENARIOS:
        own = coverage.of_scenarios(records, name)
        covered = (coverage.covered(own, method) for method in ("robust", "posterior"))
        misfits = share("misfit" in each.get("findings", ()) for each in own)
        rows.append([name, *covered, coverage.share_trusted(own), misfits])
    print_table(
        ["Scenario", "Robust", "Posterior", "Trusted", "False misfit"],
        rows,
        "Coverage of 95% intervals on the whole population's weight, whatever the verdict.",
    )
