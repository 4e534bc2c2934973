"""Robust intervals on every quantity, against closed forms and against shapes that we lack."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal, stats
from support import APART, ideal
from unsampled import unsampled

import mixcheck
from mixcheck import Observations
from mixcheck.compare.intervals.summary import POSITIVE, REAL, SHARE, score_interval

Z = stats.norm.ppf(0.975)


def holds(table, truth):
    return ((table.lower <= truth) & (truth <= table.upper)).all()


def width(table):
    return (table.upper - table.lower).to_numpy()


@pytest.mark.parametrize("count", [1, 17, 40])
def test_the_score_interval_is_wilsons_a_poisson_counts_and_walds(count):
    def ends(limits, estimate, variance):
        return score_interval(limits, np.array(estimate), np.sqrt(variance), Z)

    share, wilson = count / 41, stats.binomtest(count, 41).proportion_ci(method="wilson")
    assert_allclose(ends(SHARE, share, share * (1 - share) / 41), wilson)
    poisson = ends(POSITIVE, float(count), count)
    assert_allclose((poisson - count) ** 2, Z**2 * poisson)
    assert_allclose(ends(REAL, 3.0, 4), [3 - 2 * Z, 3 + 2 * Z])


@pytest.mark.parametrize("shape", [stats.laplace, stats.gumbel_r], ids=["laplace", "gumbel"])
def test_a_shape_that_we_lack_is_missed_by_the_posterior_and_held_by_default(shape):
    result = mixcheck.check(ideal((3000, shape(-3)), (2000, shape(5))), "gaussian", 2)
    far, cut = shape(5).isf(0.005 / 0.4), np.linspace(-3, 5, 2001)
    cut = cut[np.argmin(0.6 * shape(-3).sf(cut) + 0.4 * shape(5).cdf(cut))]
    for ask, truth in (
        (lambda **how: result.quantile(0.995, **how), far),
        (lambda **how: result.tail_probability(far, **how), 0.005),
        (lambda **how: result.density(5, **how), 0.6 * shape(-3).pdf(5) + 0.4 * shape(5).pdf(5)),
    ):
        assert not holds(ask(method="posterior"), truth)
        assert holds(ask(), truth)
        assert holds(ask(), ask()["mle"])
        assert ask()["widened_by"].item()
    assert holds(result.cut_points(), cut)
    assert holds(result.table.query("parameter == 'sd'"), shape.std())


def test_components_may_lean_opposite_ways():
    x = ideal((1500, stats.skewnorm(6)), (1500, stats.skewnorm(-6, 5)))
    best = max(unsampled(x, "gaussian", 2).shares.rivals, key=lambda each: each.gain)
    assert_allclose(np.sign(best.mixture["skews"]), [1, -1])


def test_a_rival_may_lie_far_from_the_mle():
    rng = np.random.default_rng(0)
    x = stats.beta(2, 5).rvs(2500, rng) + 0.4 * (rng.random(2500) < 0.3)
    result = unsampled(x, "gaussian", 2)
    assert result.mle.weights[0] < 0.5
    assert result.weight_intervals()[0, 1] > 0.7


@pytest.mark.parametrize("constraint", [{"fixed": {"means": [0, None]}}, {"shared": ["sds"]}])
def test_rivals_keep_what_the_user_knows(constraint):
    x = ideal((1200, stats.laplace()), (800, stats.laplace(7)))
    rivals = unsampled(x, "gaussian", 2, **constraint).shares.rivals
    best = max(rivals, key=lambda each: each.gain)
    assert best.gain > 20
    if "fixed" in constraint:
        assert_allclose(best.mixture["locations"][0], 0, atol=1e-9)
    else:
        assert_allclose(*best.mixture["scales"])


def test_a_rival_may_spend_its_components_on_other_clusters():
    x = ideal((1400, stats.lognorm(0.6)), (600, stats.norm(25, 2)))
    found = unsampled(x, "gaussian", 4).clusters.loc[1, ["lower", "upper"]].to_numpy(float)
    assert_allclose(found, stats.binomtest(600, 2000).proportion_ci(method="wilson"), atol=0.005)


def test_a_cut_at_which_a_wide_component_returns_is_no_threshold():
    x = ideal((500, stats.norm(0, 5)), (500, stats.norm(4, 1)))
    assert list(unsampled(x, "gaussian", 2).cut_points()["note"] > "") == [False, True]


def test_a_cut_in_a_gap_may_lie_anywhere_in_it():
    x = ideal((100, stats.norm()), (100, stats.norm(20)))
    assert holds(unsampled(x, "gaussian", 2).cut_points(), 4)


@pytest.mark.parametrize("memory", [0.5, 0.9])
def test_the_mean_of_a_series_has_the_long_run_variance(memory):
    noise = np.random.default_rng(0).normal(size=20_000)
    x = signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise)
    result = mixcheck.check(x, "gaussian", 1)
    expected = 2 * Z * np.sqrt((1 + memory) / (1 - memory) / len(x))
    assert_allclose(width(result.table[:1]), expected, rtol=0.2)
    assert "neighbouring rows" in result.quantile(0.5)["widened_by"].item()
    assert result.checks.loc["dependence", "status"] == "failed"


def test_repeating_each_subjects_row_narrows_nothing():
    x = ideal((300, stats.norm()))
    once = unsampled(x, "gaussian", 1)
    often = unsampled(np.tile(x, 9), "gaussian", 1, subjects=np.tile(np.arange(300), 9))
    assert_allclose(width(often.quantile(0.5)), width(once.quantile(0.5)), rtol=0.25)


def test_few_long_regimes_leave_the_median_in_either_component():
    x = np.random.default_rng(0).normal(8 * np.repeat([0, 1, 0], [400, 250, 350]))
    result = unsampled(x, "gaussian", 2)
    assert holds(result.quantile(0.5), 7)
    lower, upper = result.weight_intervals()[0]
    chances = [result.probability_weight_exceeds(0, value=end) for end in (lower, upper)]
    assert_allclose(chances, [0.975, 0.025], atol=1e-3)


def test_the_recorded_rows_are_those_that_truncation_lets_through():
    x = ideal((3000, stats.norm(0)), (1000, stats.norm(5)))
    limits = np.resize([-0.5, 1.0], len(x))
    x, limits = x[x > limits], limits[x > limits]
    result = unsampled(Observations(x, truncated_below=limits), "gaussian", 2)
    at, share = np.array([0.0, 2, 6]), 1 - 1000 / len(x)
    seen = result.tail_probability(at, recorded=True)
    assert_allclose(seen["mle"], (x > at[:, None]).mean(axis=1), atol=0.02)
    assert_allclose(result.quantile(1 - seen["mle"], recorded=True)["mle"], at, atol=1e-6)
    slopes = result.tail_probability(at + 1e-6, recorded=True)["mle"].to_numpy() - seen["mle"]
    assert_allclose(result.density(at, recorded=True)["mle"], -1e6 * slopes, rtol=1e-4)
    assert_allclose(result.recorded_weights["mle"], [share, 1 - share], atol=0.01)
    assert "recorded=True" in result.tail_probability(2)["note"].item()


def test_a_rival_that_stops_on_a_ridge_still_knows_the_rows_in_hand():
    x = 1 + stats.lomax(1.4).rvs(1500, 0)
    result = unsampled(Observations(x, truncated_below=1), "lognormal", 2)
    assert width(result.tail_probability(10, recorded=True)) < 0.05


def test_without_truncation_every_row_is_recorded():
    result = unsampled(APART, "gaussian", 2)
    assert_allclose(result.recorded_weights[["lower", "upper"]], result.weight_intervals())
    assert result.quantile(0.9, recorded=True).equals(result.quantile(0.9))
