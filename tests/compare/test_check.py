"""The MLE, the MAP and the posterior, against exact answers."""

import json
import multiprocessing

import arviz_stats
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats
from support import (
    APART,
    TWO_GAMMAS,
    WAITING,
    clusters,
    codes,
    draws,
    ideal,
    observed,
    scipy_log_likelihood,
    slow,
    two_of,
)

import mixcheck


def test_sound_fits_are_trusted(faithful, faithful_2d, gammas):
    assert faithful.verdict == "trusted"
    assert codes(gammas) == {"family_sensitive"}  # they overlap, and might be lognormal
    assert codes(faithful_2d) <= {"misfit"}  # eruption lengths are skewed
    for result in (faithful, faithful_2d, gammas):
        x = result.rows.values
        assert_allclose(result.mle.log_likelihood, scipy_log_likelihood(result.mle.values, x))
        assert_allclose(result.map.log_likelihood, scipy_log_likelihood(result.map.values, x))
        assert (abs(result.table["mean"] - result.table["mle"]) < 0.5 * result.table["sd"]).all()
        assert_allclose(result.table["sd"], result.table["standard_error"], rtol=0.15)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-9, 0), (1, 1e10)])
def test_with_certain_labels_the_answers_are_the_textbook_ones(scale, shift):
    result = mixcheck.check(APART * scale + shift, n_components=2)
    assert result.verdict == "trusted"
    assert stats.kstest(draws(result, "weights")[::4, 1], stats.beta(51, 151).cdf).pvalue > 0.001
    sds = np.array([APART[APART < 15].std(), APART[APART > 15].std()]) * scale
    errors = [
        *[np.sqrt(0.25 * 0.75 / 200)] * 2,
        *sds / np.sqrt([150, 50]),
        *sds / np.sqrt([300, 100]),
    ]
    assert_allclose(result.table["standard_error"], errors, rtol=1e-4)


def test_the_map_is_the_mode_of_the_stated_density():
    x, prior = (
        ideal((16, stats.norm(0)), (6, stats.norm(40))),
        mixcheck.Prior(weight_concentration=3),
    )

    def loss(vector):
        weights, means, log_sds = special.softmax([vector[0], 0]), vector[1:3], vector[3:]
        named = {
            "weights": weights,
            "means": means[:, None],
            "covariances": np.exp(2 * log_sds)[:, None, None],
        }
        return -(
            scipy_log_likelihood(named, x)
            + stats.beta(3, 3).logpdf(weights[0])
            + stats.norm(x.mean(), 2 * x.std()).logpdf(means).sum()
            + stats.logistic(np.log(x.std() / 2), np.sqrt(3) / np.pi).logpdf(log_sds).sum()
        )

    mode, found = (
        optimize.minimize(loss, [1, 0, 40, 0, 0]).x,
        mixcheck.check(x, n_components=2, prior=prior).map,
    )
    assert_allclose(found.weights, [18 / 26, 8 / 26], atol=1e-5)
    assert_allclose(
        [*found.means.ravel(), *np.log(found.covariances.ravel()) / 2], mode[1:], atol=1e-4
    )


def test_a_sparse_prior_has_no_map_and_says_so():
    result = mixcheck.check(APART, n_components=2, prior=mixcheck.Prior(weight_concentration=0.5))
    assert result.map is None
    assert "no MAP" in result.notes[0]
    assert result.verdict == "trusted"


def test_one_component_has_the_t_posterior_of_a_mean():
    x = clusters(5, size=60)
    result = mixcheck.check(x, n_components=1)
    assert result.verdict == "trusted"
    assert (
        stats.kstest(draws(result, "means")[::4, 0], stats.t(59, 5, stats.sem(x)).cdf).pvalue
        > 0.001
    )
    assert_array_equal(result.weight_intervals("profile"), [[1, 1]])


def test_arviz_reads_the_posterior(gammas):
    summary = arviz_stats.summary(gammas.posterior, var_names=["weights", "shapes", "rates"])
    assert_allclose(summary["mean"].astype(float)[:2], gammas.table["mean"][:2], atol=0.01)
    assert not gammas.posterior["sample_stats"]["diverging"].any()
    raw = gammas.posterior["chains"]
    relabelled = np.take_along_axis(
        np.asarray(raw["shapes"]), np.asarray(raw["permutations"]), axis=2
    )
    assert_array_equal(relabelled, gammas.posterior["posterior"]["shapes"])


def test_the_same_seed_gives_the_same_result(gammas):
    again, other = (mixcheck.check(TWO_GAMMAS, "gamma", 2, random_state=seed) for seed in (0, None))
    assert json.dumps(again.to_dict(), allow_nan=False) == json.dumps(gammas.to_dict())
    assert_array_equal(draws(again, "shapes"), draws(gammas, "shapes"))
    assert other.table["mean"][0] != gammas.table["mean"][0]
    repeated = mixcheck.check(TWO_GAMMAS, "gamma", 2, random_state=other.seed)
    assert repeated.to_dict() == other.to_dict()


def test_without_k_bic_chooses_and_says_so():
    result = mixcheck.check(WAITING, "gaussian")
    assert result.n_components == 2
    assert "BIC chose" in result.notes[0]


def test_large_data_have_the_exact_posterior_and_keep_only_a_summary():
    rng = np.random.default_rng(0)
    result = mixcheck.check(
        np.append(rng.normal(0, 1, 240_000), rng.normal(25, 2, 60_000)), n_components=2
    )
    assert result.verdict == "trusted"
    assert (
        stats.kstest(draws(result, "weights")[::4, 1], stats.beta(60_001, 240_001).cdf).pvalue
        > 0.001
    )
    assert result.rows_kept == "summary"
    assert len(result.rows) < 5000


def test_a_summary_that_is_too_coarse_is_refined(monkeypatch):
    x = ideal((6000, stats.norm(0)), (4000, stats.norm(3.5)))
    fine = mixcheck.check(x, n_components=2)
    monkeypatch.setattr("mixcheck.core.data.stand_ins._BASE_BINS", 3)
    monkeypatch.setattr("mixcheck.core.data.stand_ins._EDGES_PER_SD", 0.4)
    coarse = mixcheck.check(x, n_components=2)
    assert coarse.verdict == "trusted"
    assert coarse.sampling.likelihood_error <= 0.02
    assert_allclose(coarse.mle.weights, fine.mle.weights, atol=1e-5)


def test_new_data_of_another_size_compile_nothing(faithful):
    events = []

    def listen(event, duration, **_):
        events.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    mixcheck.check(ideal((3000, stats.norm(0)), (2000, stats.norm(6))), n_components=2)
    assert not events
    jax.jit(lambda value: value + 1)(1.0)
    assert any("jaxpr_trace" in event for event in events)  # so the listener does hear


@pytest.mark.slow
def test_a_lognormal_mean_that_overflows_is_missing_and_raises_no_warning():
    x = ideal((30, stats.lognorm(35)))
    table = mixcheck.check(x, "lognormal", 1).table.set_index("parameter")
    assert np.isnan(table.loc["mean", "mean"])
    assert_allclose(table.loc["log sd", "mle"], np.log(x).std())


@pytest.mark.parametrize(("covariance_type", "d"), [("diag", 2), ("spherical", 4), slow("full", 3)])
@pytest.mark.slow
def test_in_several_columns_certain_labels_give_the_exact_posterior(covariance_type, d):
    labels = np.arange(400) % 4 == 0
    x = np.random.default_rng(0).normal(size=(400, d)) + 20 * labels[:, None]
    x = x @ (np.eye(d) + 0.5 * (covariance_type == "full"))
    result = mixcheck.check(x, "gaussian", 2, covariance_type=covariance_type)
    assert result.verdict == "trusted"
    assert_allclose(result.mle.log_likelihood, scipy_log_likelihood(result.mle.values, x))
    assert stats.kstest(draws(result, "weights")[::8, 1], stats.beta(101, 301).cdf).pvalue > 0.001
    means = np.asarray(result.posterior["posterior"]["means"])[:, :, 1].reshape(-1, d)
    assert_allclose(means.mean(axis=0), x[labels].mean(axis=0), atol=0.02)
    assert_allclose(means.std(axis=0), stats.sem(x[labels]), rtol=0.15)


@pytest.mark.slow
def test_censored_rows_with_a_constraint_go_all_the_way_through():
    seen = observed(two_of("weibull"), "right", "entry")
    result = mixcheck.check(seen.observations, "weibull", 2, fixed={"shapes": [8, None]})
    assert codes(result) <= {"family_sensitive"}
    assert_allclose(result.map.log_likelihood, seen.log_likelihoods(result.map.values).sum())
    assert_allclose(draws(result, "shapes")[:, 0], 8)
    assert_allclose(
        result.weight_intervals("posterior"), result.weight_intervals("wald"), atol=0.01
    )
    assert_allclose(result.weight_intervals("profile"), result.weight_intervals("wald"), atol=0.003)


def verdict_in_a_worker():
    return mixcheck.check(WAITING, n_components=2).verdict


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_pool_fails_at_once_and_names_spawn(faithful):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        job = pool.apply_async(verdict_in_a_worker)
        with pytest.raises(mixcheck.MixcheckError, match="spawn"):
            job.get(timeout=30)
