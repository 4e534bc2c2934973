"""Coverage of the difference between two groups, in a weight and in a cluster's share."""

from dataclasses import replace

import numpy as np

from benchmarks.calibration import coverage
from benchmarks.calibration.coverage import EM_ALONE, Case
from benchmarks.calibration.truth import Model, random_size, random_truth
from benchmarks.markdown import median, print_table, share


def _two_groups(model, truth, rng):
    """The truth is the change in the last weight, which one time in three is none."""
    before = truth.weights
    after = before if rng.random() < 1 / 3 else (before + rng.dirichlet(np.ones(model.k))) / 2
    sizes = [random_size(truth, rng, 150, 1500) for _ in range(2)]
    x = np.vstack([truth.draw(sizes[0], rng), replace(truth, weights=after).draw(sizes[1], rng)])
    options = model.options | {"groups": np.repeat(["before", "after"], sizes)}
    return Case(x, options, [after[-1] - before[-1]])


def weights(rng):
    """Two Gaussians, 3 to 6 sd apart."""
    model = Model("gaussian", 2)
    return _two_groups(model, random_truth(model, (3, 6), rng), rng)


def clusters(rng):
    """A narrow and a wide Gaussian with no valley between them, and a third that stands apart."""
    model = Model("gaussian", 3)
    truth = replace(
        random_truth(model, (3, 6), rng),
        centers=np.array([[0], [rng.uniform(0.3, 1)], [rng.uniform(6, 9)]]),
        factors=np.array([0.5, 1.5, 1])[:, None, None],
    )
    return _two_groups(model, truth, rng)


SCENARIOS = {"weights": weights, "clusters": clusters}
COUNTS = coverage.with_em_alone({"weights": 80, "clusters": 40}, times=10)


def run(name, repeat, rng):
    make = SCENARIOS[name.removesuffix(EM_ALONE)]
    case = make(rng)
    result = coverage.result_of(name, case, rng)
    table = result.weight_difference("after", "before", clusters=make is clusters)
    bounds = {"robust": table[["lower", "upper"]].to_numpy()[-1:]}
    return coverage.judged(name, result) | {"truth": case.truth, "bounds": bounds}


def print_tables(records):
    rows = []
    for name in (each + suffix for each in SCENARIOS for suffix in ("", EM_ALONE)):
        own, whole = coverage.of_scenarios(records, name), name in SCENARIOS
        unchanged = [record for record in own if record.get("truth") == [0]]
        rows.append(
            [
                name,
                coverage.covered(own, "robust"),
                coverage.covered(unchanged, "robust"),
                median(coverage.widths([each for each in own if "bounds" in each], "robust")),
                coverage.share_trusted(own) if whole else "-",
                share("misfit" in each.get("findings", ()) for each in own) if whole else "-",
            ]
        )
    print_table(
        ["Difference in", "Covered", "Covered, if none", "Median width", "Trusted", "False misfit"],
        rows,
        "Coverage of the 95% interval on a difference between two groups, whatever the verdict. "
        "Rows marked EM alone have no posterior and no verdict; their interval is the one that a "
        "result without a posterior gives, from the standard errors.",
    )
