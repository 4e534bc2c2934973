"""A parameter on its bound, a chance spike and a stray code are answers, and no alarms."""

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose
from scipy import stats
from support import codes, estimated, ideal, scipy_log_likelihood
from unsampled import unsampled

import mixcheck
from mixcheck import Observations
from mixcheck.compare.diagnostics.adequacy import misfit
from mixcheck.compare.evidence.gathering import em_evidence
from mixcheck.compare.evidence.groups import group_shift
from mixcheck.compare.posterior.convergence import untied
from mixcheck.core import thresholds
from mixcheck.core.mixture import stack
from mixcheck.em import GaussianMixture

# Ten early failures, and thousands of units that are still running hundreds of times later.
LIFE_TEST = Observations(
    [3, 60, 110, 150, 160, 175, 190, 200, 215, 230, 4e4, 6e4, 8e4], event=[1] * 10 + [0] * 3
)
UNITS = [1] * 10 + [1300] * 3
TWO = ideal((120, stats.norm(0)), (80, stats.norm(2.2)))


def lacking_groups():
    """Certain labels. One group has both components, and the others lack one each."""
    parts = [(60, 0), (40, 30), (50, 0), (30, 30)]
    x = np.concatenate([ideal((n, stats.norm(mean))) for n, mean in parts])
    return x, np.repeat(["both", "low", "high"], [100, 50, 30])


def test_groups_that_lack_a_component_leave_the_standard_errors_right():
    x, groups = lacking_groups()
    result = unsampled(x, "gaussian", 2, groups=groups)
    assert_allclose(result.shapes["standard_error"][0], np.sqrt(100 * 0.6 * 0.4) / 180, rtol=1e-3)
    low = result.group_weights.query("group == 'low' and component == 1").iloc[0]
    wilson = stats.binomtest(0, 50).proportion_ci(method="wilson")
    assert_allclose([low["lower"], low["upper"]], wilson, atol=1e-3)


def test_a_slot_on_its_bound_leaves_each_other_step_one_standard_error_long():
    x = ideal((150, stats.uniform(0, 3)), (200, stats.t(2, 40)), (300, stats.uniform(90, 3)))
    solution = estimated(x, "student_t", 3).solution
    steps = solution.errors.steps[solution.errors.steps.any(axis=1)]
    assert len(steps) == solution.layout.n_parameters - 2
    vector, family = solution.layout.pack(solution.mle.mixture), solution.model.family

    def level(step):
        mixture = solution.data.scaling.restore(solution.layout.unpack(vector + step))
        return scipy_log_likelihood(family.named(mixture), x)

    bends = [(2 * level(0) - level(0.05 * each) - level(-0.05 * each)) / 0.05**2 for each in steps]
    assert_allclose(bends, 1, atol=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("case", ["groups", "point mass", "cells"])
def test_a_bound_is_no_disagreement(case):
    (x, groups), options = lacking_groups(), {}
    if case == "point mass":
        x, options = np.where(groups == "low", 0, x), {"point_mass": "zero"}
    if case == "cells":  # one component's scale is lost within two cells
        x, groups = np.where(x > 15, 30 + (x - 30) / 50 + 0.5, x), None
        x = Observations(x.round(), rounded_to=1)
    result = mixcheck.check(x, "gaussian", 2, groups=groups, max_draws=100, **options)
    assert not codes(result) & {"disagreement", "not_checked"}


@pytest.mark.slow
def test_groups_that_each_hold_one_component_are_trusted():
    x = np.append(ideal((200, stats.norm(0))), ideal((200, stats.norm(6))))
    assert mixcheck.check(x, "gaussian", 2, groups=np.arange(400) // 200).verdict == "trusted"


@pytest.mark.slow
def test_components_that_coincide_are_no_disagreement():
    x = mixcheck.example("galaxies")["velocity"]
    rows = Observations(x[x > 19_300], truncated_below=19_300)
    assert "disagreement" not in codes(mixcheck.check(rows, "exponential", 4, max_draws=100))


@pytest.mark.parametrize("family", ["exponential", "lognormal", "weibull"])
def test_components_keep_their_labels_beyond_the_censoring(family):
    result = unsampled(LIFE_TEST, family, 2, sample_weight=UNITS)
    assert (result.shapes.query("component == 0")["mle"] < 0.01).all()


def test_a_draw_with_a_wide_early_component_keeps_its_label():
    solution = estimated(LIFE_TEST, "lognormal", 2, sample_weight=UNITS).solution
    mle = solution.mle.mixture
    # Its tail is then the heavier one, far beyond the last unit.
    wide = mle._replace(locations=np.array([[0.0], [8.0]]), scales=np.array([[[2.0]], [[0.3]]]))
    assert solution.anchors.align(stack([wide, wide.permute([1, 0])]), mle).tolist() == [
        [0, 1],
        [1, 0],
    ]


def test_a_chance_clump_is_not_the_answer():
    x = np.append(TWO, 0.5 + 1e-3 * np.array([-1, 0.2, 1]))
    fit = GaussianMixture(2, means_init=[[0.5], [1]], precisions_init=[1e6, 0.5], random_state=0)
    fit = fit.set_params(weights_init=[0.015, 0.985]).fit(x)
    spike = max(fit.maxima_, key=lambda each: each.parameters.log_likelihood).parameters
    assert spike.log_likelihood > fit.log_likelihood_ + 1
    assert spike.weights.min() * len(x) < 3.1
    assert fit.weights_.min() > 0.3


def test_a_spike_that_was_set_aside_is_told():
    fit = mixcheck.fit(mixcheck.example("galaxies")["velocity"], "gaussian", 5)
    assert fit.starts.spike
    assert "set aside" in fit.notes[0]
    assert np.sqrt(fit.mle.covariances.min()) > 100


@pytest.mark.parametrize(("family", "k", "rows"), [("gaussian", 2, [7]), ("gamma", 4, [7, 3])])
def test_small_clusters_that_stand_apart_are_real(family, k, rows):
    fit = mixcheck.fit(mixcheck.example("galaxies")["velocity"], family, k)
    assert_allclose(82 * fit.mle.weights[[0, -1][: len(rows)]], rows, atol=0.05)


def test_a_clump_too_tight_for_chance_is_real():
    x = np.append(TWO, 0.5 + 1e-7 * np.arange(6))
    start = {"means_init": [[0.5], [1]], "precisions_init": [1e12, 0.5], "random_state": 0}
    assert_allclose(GaussianMixture(2, **start).fit(x).weights_[0] * len(x), 6, atol=0.01)


def test_a_component_on_the_edge_between_two_cells_keeps_a_width():
    values, counts = [0, 1, 4, 5, 6, 7, 8], [300, 200, 20, 90, 150, 90, 20]
    rows = Observations(values, rounded_to=1)
    start = {"means_init": [[0.5 - 2.5e-7], [6]], "precisions_init": [1e12, 1], "random_state": 0}
    with pytest.raises(mixcheck.DegenerateFitError):
        GaussianMixture(2, n_init=1, **start).fit(rows, sample_weight=counts)
    fit = GaussianMixture(2, **start).fit(rows, sample_weight=counts)
    assert np.sqrt(fit.covariances_.min()) > 0.05
    assert_allclose(fit.weights_[0], 500 / 870, atol=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_a_bent_ridge_is_a_maximum_wherever_a_run_meets_it(seed):
    """Two cells fix only the share of a component that lies below their common edge."""
    values, counts = [0, 1, 4, 5, 6, 7, 8], [300, 200, 20, 90, 150, 90, 20]
    rows = Observations(values, rounded_to=1)
    fit = GaussianMixture(2, random_state=seed).fit(rows, sample_weight=counts)
    assert fit.converged_
    below = stats.norm.cdf(0.5, fit.means_[0, 0], np.sqrt(fit.covariances_.min()))
    assert_allclose(below, 300 / 500, atol=1e-3)


@pytest.mark.parametrize(
    ("x", "named"),
    [
        (np.insert(TWO, 7, -999), "-999 in row 8"),
        (pd.Series(np.insert(TWO, 7, 99), np.arange(201) + 50), "99 in the row with index 57"),
        (np.insert(ideal((300, stats.gamma(4, scale=300))), 7, -999), "-999 in row 8"),
        (np.insert(TWO, [1, 2], [-99, 999]), "-99 in row 2 and 999 in row 4"),
        (np.insert(TWO, [0] * 5, -999), "-999 in row 3 and 2 more rows"),
        (Observations(np.insert(TWO, 7, -999).round(1), rounded_to=0.1), "-999 in row 8"),
        (np.column_stack([np.append(TWO, 1), np.insert(TWO[::-1], 0, 9999)]), "9999 in row 1"),
    ],
)
def test_a_gross_outlier_is_named_with_its_row(x, named):
    assert named in " ".join(mixcheck.fit(x, "student_t", 1).notes)


def test_an_outlier_that_leaves_no_fit_is_named_in_the_error():
    with pytest.raises(mixcheck.DegenerateFitError, match="-999 in row 8"):
        mixcheck.fit(np.insert(TWO, 7, -999), "gaussian", 2)


def test_an_outlier_that_a_heavy_tail_takes_in_is_a_misfit_but_a_cauchys_largest_is_none():
    def judged(x):
        evidence = em_evidence(estimated(x, "student_t", 1))
        return len(evidence.gross), [each.cause for each in misfit(evidence)]

    assert judged(np.append(ideal((500, stats.norm())), -999)) == (1, ["outlier"])
    assert judged(np.append(ideal((500, stats.cauchy())), 5000)) == (1, [])


def test_neither_a_long_tail_nor_a_wide_last_bin_is_an_outlier():
    assert not mixcheck.fit(ideal((500, stats.lognorm(2))), "lognormal", 1).notes
    edges = np.array([0, 1, 2, 3, 4, 5, 6, 1000])
    bins = Observations(lower=edges[:-1], upper=edges[1:])
    assert not mixcheck.fit(bins, "gamma", 1, sample_weight=[20, 50, 60, 40, 20, 9, 3]).notes


def test_a_quantile_in_a_point_mass_is_not_contradicted():
    wet = ideal((200, stats.gamma(3)))
    rain = unsampled(np.append(wet, np.zeros(300)), "gamma", 1, point_mass="zero")
    assert rain.quantile([0.1, 0.5]).to_dict("list")["mle"] == [0, 0]
    assert "note" not in rain.quantile([0.1, 0.5])
    rows = Observations(np.append(wet, [30] * 300), event=np.arange(500) < 200)
    found = unsampled(rows, "gamma", 1, point_mass="never").quantile(0.9).iloc[0]
    assert (found["mle"], found["note"]) == (np.inf, "in the share that never fails")


def test_a_tail_that_few_uncensored_rows_show_is_not_contradicted():
    # The last unit at risk fails early by chance, and Kaplan and Meier's estimate drops to zero.
    x, limits = ideal((400, stats.expon())), np.linspace(0.01, 1, 400)
    rows = Observations([*np.minimum(x, limits), 1.1], event=[*(x <= limits), True])
    assert "contradict" not in str(unsampled(rows, "exponential", 1).tail_probability(1.1))


def test_a_row_that_says_nothing_adds_nothing_to_loo():
    elpd, pareto_k = array_stats.loo(untied(np.zeros((4, 500, 1))), chain_axis=0, draw_axis=1)[:2]
    assert abs(elpd[0]) < 1e-9
    assert pareto_k[0] < thresholds.MAX_PARETO_K


@pytest.mark.slow
def test_loo_takes_a_row_that_is_censored_at_zero():
    x = ideal((100, stats.weibull_min(2)))
    rows = Observations([*x, 0], event=[1] * 100 + [0])
    with_it, without = (mixcheck.select(each, "weibull", [1], loo=True) for each in (rows, x))
    assert_allclose(with_it.table["elpd_loo"], without.table["elpd_loo"], atol=0.3)


@pytest.mark.slow
def test_many_small_groups_are_judged_by_what_chance_gives_them(monkeypatch):
    rng, groups = np.random.default_rng(1), np.arange(1600) % 100
    x = rng.normal(5 * (rng.random(1600) > 0.35), 1)
    solution = estimated(x, groups=groups).solution
    assert group_shift(solution).p_value > thresholds.GROUP_P_VALUE
    monkeypatch.setattr("mixcheck.compare.evidence.groups._LARGE_GROUP", 0)  # which is χ² alone
    assert group_shift(solution).p_value < thresholds.GROUP_P_VALUE


def test_subjects_that_differ_are_not_taken_for_groups_that_do():
    rng, subjects = np.random.default_rng(2), np.repeat(np.arange(60), 20)
    x = rng.normal(0, 0.7, 60)[subjects] + rng.normal(6 * (rng.random(1200) > 0.35), 0.7)

    def differ(shift, **options):
        solution = estimated(x + shift * (subjects < 30), groups=subjects < 30, **options).solution
        return group_shift(solution).p_value < thresholds.GROUP_P_VALUE

    assert differ(0)
    assert not differ(0, subjects=subjects)
    assert differ(1.5, subjects=subjects)


@pytest.mark.slow
def test_the_priors_of_many_small_groups_do_not_pull_the_interval_off_the_count():
    x = ideal((100, stats.norm(0)), (700, stats.norm(30)))
    result = mixcheck.check(x, "gaussian", 2, groups=np.arange(800) % 40)
    lower, _ = stats.binomtest(100, 800).proportion_ci(method="wilson")
    assert result.weight_intervals("posterior")[0, 0] > 0.125
    assert_allclose(result.weight_intervals()[0, 0], lower, atol=2e-3)
