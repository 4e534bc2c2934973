"""A small seeded part of the studies in benchmarks/calibration, and the tools that judge them."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats
from support import slow

from benchmarks import study
from benchmarks.calibration import coverage, ranks, shapes, verdicts, worlds
from benchmarks.calibration.scenarios import GAUSSIAN, SCENARIOS

FAULTS = [name for name in verdicts.FAULTS if "misfit" not in SCENARIOS[name].findings]


def is_at_least(rate, outcomes):
    """Whether a binomial test at 1% allows that the outcomes are true this often."""
    outcomes = list(outcomes)
    return stats.binom.cdf(sum(outcomes), len(outcomes), rate) > 0.01


def half_as_wide(record):
    bounds = np.asarray(record["bounds"]["robust"])
    return record | {"bounds": {"robust": (bounds + bounds.mean(axis=1, keepdims=True)) / 2}}


@pytest.mark.parametrize("n_cases", [24, slow(200)])
def test_sound_fits_are_trusted_and_their_intervals_cover_unless_half_as_wide(n_cases):
    rng = study.generator("sound")
    records = [verdicts.run_case("sound", GAUSSIAN, rng, ["robust"]) for _ in range(n_cases)]
    assert is_at_least(0.95, (record["verdict"] == "trusted" for record in records))
    assert is_at_least(0.95, coverage.hits(records, "robust"))
    assert not is_at_least(0.95, coverage.hits(map(half_as_wide, records), "robust"))


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_gets_its_finding(name):
    record = verdicts.run_case(name, GAUSSIAN, study.generator(name))
    assert verdicts.found(record)
    assert record["verdict"] != "trusted"


@pytest.mark.slow
def test_the_posterior_passes_calibration_and_fails_it_when_twice_too_narrow():
    rng = study.generator("ranks")
    records = [ranks.run("gaussian", repeat, rng) for repeat in range(16)]
    assert ranks.overall_p(records) > ranks.LEVEL
    assert ranks.overall_p(records, "narrowed") < ranks.LEVEL


@pytest.mark.parametrize(
    ("shift", "sd", "least", "most"),
    [(0, 1, 0, 0.025), (0, 0.5, 0.99, 1), (0, 2, 0.99, 1), (0.7, 1, 0.99, 1)],
    ids=["right", "twice too narrow", "twice too wide", "biased"],
)
def test_the_rank_test_has_its_level_and_power(shift, sd, least, most):
    rng, shape = np.random.default_rng(0), (400, ranks.COUNTS["gaussian"], 3)
    draws = rng.normal(shift, sd, (ranks.N_DRAWS, *shape))
    studies = (draws < rng.normal(size=shape)).sum(axis=0)
    p_values = [
        ranks.overall_p([{"ranks": dict(enumerate(case))} for case in cases]) for cases in studies
    ]
    assert least <= np.mean(np.less(p_values, ranks.LEVEL)) <= most


@pytest.mark.parametrize("name", ["student_t", "lognormal"])
def test_the_shapes_are_standardised(name):
    z = getattr(shapes, name)(np.random.default_rng(0), 400_000)
    assert [z.mean(), z.std()] == pytest.approx([0, 1], abs=0.01)


@pytest.mark.parametrize("logs", [False, True])
def test_a_world_knows_the_quantiles_and_the_best_cut_of_its_rows(logs):
    rng = np.random.default_rng(0)
    world = worlds.World.of(rng, stats.skewnorm(4), (3, 3), logs, mirrored=True)
    labels = world.labels(rng, 200_000)
    x = world.rows(rng, labels)
    assert [(x < world.quantile(q)).mean() for q in (0.05, 0.9)] == pytest.approx(
        [0.05, 0.9], abs=0.002
    )
    left, best, right = (((x > world.cut[0] + d) != labels).mean() for d in (-0.1, 0, 0.1))
    assert best < min(left, right)


def test_a_missing_interval_and_an_error_count_as_misses():
    records = [
        {"truth": [0.3, 0.7], "bounds": {"wald": bounds}}
        for bounds in ([[0.2, 0.4], [0.6, 0.8]], [[0.4, 0.5], [0.5, 0.6]], None)
    ]
    assert coverage.covered([*records, {"error": "raised"}], "wald") == "1 of 4 (25.0%)"


def test_a_run_that_is_cut_short_holds_the_scenarios_in_proportion():
    for share in ((1, 1), (1, 2), (2, 2)):
        cases = study.interleaved({"many": 80, "few": 20}, share)
        assert Counter(name for name, _ in cases[:25]) == {"many": 20, "few": 5}


def test_shares_and_later_runs_fill_one_log_without_repeating_a_case(tmp_path):
    calls = []

    def run(name, repeat, rng):
        calls.append((name, repeat))
        return {"value": rng.random()}

    def values(*words):
        options = study.parser_for("", seed=0).parse_args(words)
        records = study.run_cases("study", {"a": 3, "b": 2}, run, options)
        return {(each["scenario"], each["repeat"]): each["value"] for each in records}

    log = ("--log", str(tmp_path / "log.jsonl"))
    assert values(*log, "--share", "1/2") == values(*log, "--tables")
    assert len(calls) == 3
    whole = values(*log)
    assert len(calls) == len(set(calls)) == 5
    assert whole == values()
    assert values(*log, "--tables", "--seed", "1") == {}
