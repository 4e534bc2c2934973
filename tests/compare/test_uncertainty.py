"""Intervals on the weights, and on what people use."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats
from support import (
    APART,
    FAITHFUL,
    TWO_GAMMAS,
    WAITING,
    draws,
    estimated,
    ideal,
    scipy_log_joint,
    scipy_log_likelihood,
)

import mixcheck
from mixcheck.compare.intervals.profile import profile_bounds


@pytest.fixture(scope="module")
def apart():
    return mixcheck.check(APART, n_components=2)


def test_with_certain_labels_all_five_are_the_binomial_ones(apart):
    def drop(p):
        return (
            stats.binom.logpmf(50, 200, 0.25)
            - stats.binom.logpmf(50, 200, p)
            - stats.chi2.ppf(0.9, 1) / 2
        )

    wald = special.expit(stats.norm(special.logit(0.25), np.sqrt(1 / 50 + 1 / 150)).interval(0.9))
    exact = {
        "wald": (wald, 1e-6),
        "profile": ([optimize.brentq(drop, 0.1, 0.25), optimize.brentq(drop, 0.25, 0.5)], 1e-5),
        "bootstrap": (np.array(stats.binom(200, 0.25).interval(0.9)) / 200, 0.006),
        "posterior": (stats.beta(51, 151).interval(0.9), 0.006),
        "robust": (stats.beta(51, 151).interval(0.9), 0.006),
    }
    for method, (bounds, tolerance) in exact.items():
        assert_allclose(
            apart.weight_intervals(method, 0.9)[1], bounds, atol=tolerance, err_msg=method
        )
    assert apart.with_intervals().interval_advice == "The methods agree."


def test_the_profile_of_a_weight_that_is_the_only_free_parameter():
    solution = estimated(APART, fixed={"means": [0, 30], "sds": [1, 1]}).solution
    drops = stats.binom.logpmf(50, 200, 0.25) - stats.binom.logpmf(
        50, 200, profile_bounds(solution, 0.95)[1]
    )
    assert_allclose(2 * drops, stats.chi2(1).ppf(0.95), rtol=1e-3)


def test_at_the_ends_of_a_profile_scipy_finds_the_chi_square_drop():
    x = mixcheck.example("rivers")["length"]
    result = mixcheck.check(x, "gamma", 2).with_intervals("profile")
    for weight in result.weight_intervals("profile")[0]:

        def loss(vector, weight=weight):
            named = {
                "weights": [weight, 1 - weight],
                "shapes": np.exp(vector[:2]),
                "rates": np.exp(vector[:2] - vector[2:]),
            }
            return -scipy_log_likelihood(named, x)

        best = optimize.minimize(loss, np.log([*result.mle.shapes, *result.mle.means[:, 0]])).fun
        assert_allclose(2 * (result.mle.log_likelihood + best), stats.chi2.ppf(0.95, 1), atol=2e-3)
    assert "differ" in result.with_intervals("bootstrap").interval_advice


@pytest.mark.parametrize("family", ["gaussian", "gamma"])
def test_the_bootstrap_of_large_data_matches_wald(family):
    parts = {
        "gaussian": (stats.norm(0), stats.norm(3)),
        "gamma": (stats.gamma(0.5), stats.gamma(8)),
    }[family]
    result = mixcheck.check(ideal((70_000, parts[0]), (30_000, parts[1])), family, 2, max_draws=100)
    wald = result.weight_intervals("wald")
    assert_allclose(result.weight_intervals("bootstrap"), wald, atol=0.07 * np.ptp(wald[0]))


def test_the_bootstrap_of_two_columns_matches_wald(faithful_2d):
    assert_allclose(
        faithful_2d.weight_intervals("bootstrap"), faithful_2d.weight_intervals("wald"), atol=0.012
    )


def test_failed_replicates_are_counted():
    result = mixcheck.check(
        ideal((96, stats.norm(0)), (4, stats.norm(30))), n_components=2, max_draws=100
    )
    note = next(
        e.note for e in result.with_intervals("bootstrap").intervals if e.method == "bootstrap"
    )
    # A replicate fails when it gives the small component two rows or fewer.
    assert_allclose(int(note.split()[0]), 1000 * stats.binom.cdf(2, 100, 0.04), atol=45)


def test_wald_is_refused_on_a_boundary_and_for_a_singular_information(apart):
    singular = replace(apart, shares=apart.shares._replace(is_singular=True), intervals=())
    few = replace(apart, n=1.0, intervals=())
    for result, cause in ((singular, "singular"), (few, "boundary")):
        with pytest.raises(mixcheck.UnavailableError, match=cause):
            result.weight_intervals("wald")


@pytest.mark.parametrize(
    ("arguments", "cause"), [(("hdi",), "Unknown interval"), (("wald", 95), "between 0 and 1")]
)
def test_impossible_intervals_are_refused(apart, arguments, cause):
    with pytest.raises(mixcheck.InputError, match=cause):
        apart.weight_intervals(*arguments)


def test_memberships_keep_the_rows_order_and_bracket_the_mles(faithful):
    found = faithful.memberships()
    at_mle = special.softmax(scipy_log_joint(faithful.mle.values, WAITING), axis=0)[1]
    assert_allclose(found["p1"], at_mle, atol=0.04)
    assert ((found["p1_lower"] <= at_mle) & (at_mle <= found["p1_upper"])).all()
    assert_allclose(found["p0"] + found["p1"], 1)
    new = faithful.memberships(pd.Series([90.0, 45.0], index=["late", "early"]))
    assert new["component"].to_dict() == {"late": 1, "early": 0}


def test_memberships_stay_aligned_with_rows_and_columns(faithful_2d):
    result = mixcheck.check(APART, n_components=2, sample_weight=np.arange(200) % 2, max_draws=100)
    found = result.memberships()
    assert found["component"].to_dict() == {row: APART[row] > 15 for row in range(1, 200, 2)}
    swapped = FAITHFUL[["waiting", "eruptions"]]
    pd.testing.assert_frame_equal(faithful_2d.memberships(swapped), faithful_2d.memberships())
    with pytest.raises(mixcheck.InputError, match="the fit saw"):
        faithful_2d.memberships(swapped.rename(columns=str.upper))


def test_density_tail_and_quantile_are_scipys_over_the_draws(gammas):
    weights, x = draws(gammas, "weights"), 14.0
    parts = stats.gamma(draws(gammas, "shapes"), scale=1 / draws(gammas, "rates"))
    for found, each in (
        (gammas.density(x, method="posterior"), parts.pdf(x)),
        (gammas.tail_probability(x, method="posterior"), parts.sf(x)),
    ):
        values = (weights * each).sum(axis=1)
        expected = [values.mean(), *np.quantile(values, [0.025, 0.975])]
        assert_allclose(
            found[["mean", "lower", "upper"]].iloc[0], expected, atol=0.2 * values.std()
        )
    quantile = gammas.quantile(0.99, method="posterior").iloc[0]
    tails = gammas.tail_probability(
        quantile[["mle", "lower", "upper"]].to_numpy(), method="posterior"
    ).to_numpy()
    assert_allclose([tails[0, 0], tails[1, 2], tails[2, 3]], 0.01, rtol=1e-3)
    assert_allclose(quantile["mle"], np.quantile(TWO_GAMMAS, 0.99), rtol=0.02)
    assert_array_equal(gammas.density([-1, 0]).select_dtypes("number"), 0)


def test_the_chance_that_a_weight_is_larger_is_the_betas(apart):
    assert_allclose(
        apart.probability_weight_exceeds(1, value=0.27), stats.beta(51, 151).sf(0.27), atol=0.03
    )
    assert apart.probability_weight_exceeds(0, other=1) == 1
    with pytest.raises(mixcheck.InputError, match="numbered 0 to 1"):
        apart.probability_weight_exceeds(2, other=1)


def test_memberships_join_onto_the_frame_that_they_came_from():
    frame = pd.DataFrame({"x": np.insert(APART, np.arange(0, 200, 7), np.nan)})
    frame["component"] = mixcheck.check(frame["x"].dropna(), n_components=2).memberships()[
        "component"
    ]
    assert_array_equal(
        frame["component"], (frame["x"] > 15).astype(float).where(frame["x"].notna())
    )


def test_columns_of_one_name_keep_their_own_values_in_a_density():
    twins = FAITHFUL.set_axis(["x", "x"], axis=1)
    result = mixcheck.check(twins, n_components=2, max_draws=100)
    expected = special.logsumexp(scipy_log_joint(result.mle.values, FAITHFUL[:5]), axis=0)
    assert_allclose(np.log(result.density(twins[:5])["mle"]), expected)


def test_the_default_interval_widens_for_subjects_as_if_each_were_one_row():
    subjects = np.random.default_rng(0).permutation(1000) % 100
    x = np.random.default_rng(1).normal(20.0 * (subjects < 30))
    result = mixcheck.check(x, n_components=2, subjects=subjects)
    assert "dependent_rows" in {each.code for each in result.findings}
    assert_allclose(result.weight_intervals()[1], stats.beta(31, 71).interval(0.95), atol=0.012)
    assert np.ptp(result.weight_intervals("posterior")[1]) < 0.07
