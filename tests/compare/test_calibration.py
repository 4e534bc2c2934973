"""A small seeded part of the study in benchmarks/calibration."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.calibration import ranks
from benchmarks.calibration.scenarios import SCENARIOS
from benchmarks.calibration.study import generator, run_case
from benchmarks.calibration.truth import Model

MODELS = [Model("gaussian", 2), Model("gamma", 2)]
FAULTS = [name for name, scenario in SCENARIOS.items() if scenario.finding not in (None, "misfit")]


def test_sound_fits_are_trusted_and_their_intervals_cover():
    rows = [run_case("sound", model, 3, repeat) for model in MODELS for repeat in range(5)]
    trusted = [row for row in rows if row["verdict"] == "trusted"]
    assert len(trusted) >= 9
    assert sum(row["posterior"] != [True] for row in trusted) <= 2


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.family)
@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_gets_its_finding(name, model):
    assert SCENARIOS[name].finding in run_case(name, model, 3, 0)["findings"]


def test_the_truths_ranks_are_not_extreme():
    found = np.array([ranks.ranks("gamma", generator("test", repeat)) for repeat in range(10)])
    for column in found.T:
        assert stats.kstest((column + 0.5) / 100, "uniform").pvalue > 0.001
