"""Run one seeded case of the study."""

import time
import zlib

import numpy as np

import mixcheck
from benchmarks.calibration.scenarios import SCENARIOS, SHORT
from mixcheck.compare.intervals import METHODS

N_REPLICATES = 200


def generator(*labels):
    return np.random.default_rng(zlib.crc32(repr(labels).encode()))


def share(hits):
    hits = np.asarray(hits, dtype=bool)
    return f"{hits.sum()} of {len(hits)} ({hits.mean():.1%})" if len(hits) else "-"


def run_case(name, model, seed, repeat):
    """The verdict and findings and, for a trusted fit of the right model, each interval's hits."""
    rng = generator(name, tuple(model), seed, repeat)
    while True:
        try:
            case = SCENARIOS[name].make(model, rng)
            break
        except mixcheck.DegenerateFitError:  # the fault could not be planted; draw again
            continue
    started = time.process_time()
    result = mixcheck.check(
        case.x,
        model.family,
        model.k,
        covariance_type=model.covariance_type,
        random_state=rng,
        **case.options,
    )
    row = {
        "scenario": name,
        "model": tuple(model),
        "repeat": repeat,
        "n": len(case.x),
        # Short chains rule out "trusted", so their verdicts would flatter us.
        "verdict": None if SHORT.items() <= case.options.items() else str(result.verdict),
        "findings": {str(finding.code): finding.message for finding in result.findings},
        "seconds": time.process_time() - started,
    }
    if case.weights is not None and row["verdict"] == "trusted":
        # With two components the second interval only mirrors the first.
        own = slice(1 if model.k == 2 else None)
        for method in METHODS:
            lower, upper = result.weight_intervals(method, n_replicates=N_REPLICATES).T
            row[method] = ((lower <= case.weights) & (case.weights <= upper))[own].tolist()
    return row
