"""Differences between groups' shares, where the labels are plain to see."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import mixcheck

SIZE, LOW = 200, {"a": 60, "b": 40}


@pytest.fixture(scope="module")
def result():
    rng = np.random.default_rng(0)
    is_high = np.concatenate([np.arange(SIZE) >= low for low in LOW.values()])
    x, groups = rng.normal(12 * is_high), np.repeat([*LOW], SIZE)
    order = rng.permutation(len(x))
    return mixcheck.check(x[order], "gaussian", 2, groups=groups[order])


@pytest.mark.parametrize("has_posterior", [True, False])
def test_it_is_the_difference_of_two_counted_shares(result, has_posterior):
    if not has_posterior:
        result = replace(result, drawn=None, sampling=None)
    a, b = (stats.beta(1 + n, 1 + SIZE - n).rvs(10**5, random_state=n) for n in LOW.values())
    found = result.weight_difference("a", "b").loc[0]
    assert_allclose(found["mle"], (LOW["a"] - LOW["b"]) / SIZE, atol=1e-6)
    assert_allclose([found.lower, found.upper], np.quantile(a - b, [0.025, 0.975]), atol=0.01)
    assert_allclose(found["probability"], (a > b).mean(), atol=0.008)


def test_the_probability_allows_for_few_subjects_as_the_interval_does(result):
    few = result.shares._replace(worst_design=("subjects", 1.0, 4.0))
    assert result.weight_difference("a", "b")["lower"][0] > 0
    found = replace(result, shares=few, rows_kept="sample").weight_difference("a", "b").loc[0]
    assert found["lower"] < 0
    assert found["probability"] < 0.975


def test_what_has_no_difference_is_refused(result):
    with pytest.raises(mixcheck.InputError, match="not 'a' twice"):
        result.weight_difference("a", "a")
    with pytest.raises(mixcheck.InputError, match="no group 'c'"):
        result.weight_difference("a", "c")
    with pytest.raises(mixcheck.UnavailableError, match="no point mass"):
        result.point_mass_difference("a", "b")
