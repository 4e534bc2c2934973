"""The choice of K and family, by criteria and by a sparse prior."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn.datasets import make_blobs
from sklearn.mixture import GaussianMixture as Sklearn
from support import APART, TWO_GAMMAS, WAITING, clusters, ideal

import mixcheck


def test_criteria_are_scikit_learns():
    x = WAITING.to_frame().astype(float)
    chosen = mixcheck.select(x, n_components=range(1, 4))
    peer = Sklearn(2, tol=1e-12, reg_covar=0, max_iter=999, random_state=0).fit(x)
    icl = peer.bic(x) - 2 * np.log(peer.predict_proba(x).max(axis=1)).sum()
    assert_allclose(
        chosen.table.loc[1, ["aic", "bic", "icl"]].astype(float),
        [peer.aic(x), peer.bic(x), icl],
        atol=0.01,
    )
    assert chosen.best.n_components == 2
    assert chosen.message == "BIC, ICL and AIC choose gaussian with K=2."


def test_families_meet_on_the_datas_own_scale():
    x = 1e6 * TWO_GAMMAS
    chosen = mixcheck.select(x, ["gaussian", "lognormal", "gamma"], [1, 2])
    assert chosen.best[:3] == ("gamma", None, 2)
    exact = [
        kind(*kind.fit(x, **fixed)).logpdf(x).sum()
        for kind, fixed in (
            (stats.norm, {}),
            (stats.lognorm, {"floc": 0}),
            (stats.gamma, {"floc": 0}),
        )
    ]
    assert_allclose(chosen.table.query("n_components == 1")["log_likelihood"], exact)


def test_disagreement_is_said():
    chosen = mixcheck.select(
        ideal((1500, stats.norm(0)), (1500, stats.norm(2.2))), n_components=[1, 2]
    )
    assert (
        "disagree: BIC and AIC choose gaussian with K=2; ICL chooses gaussian with K=1"
        in chosen.message
    )


def test_what_cannot_be_fitted_is_a_row_that_says_why():
    chosen = mixcheck.select(np.repeat([0.0, 5.0], 30), ["gaussian", "gamma"], range(1, 4))
    assert chosen.table["status"][:3].tolist() == [
        "ok",
        "every start collapsed",
        "too few distinct rows",
    ]
    assert "30 zeros" in chosen.table["status"][3]
    assert json.loads(json.dumps(chosen.to_dict(), allow_nan=False))["best"]["n_components"] == 1
    with pytest.raises(mixcheck.InputError, match="positive"):
        mixcheck.select(APART, "gamma")


def test_the_likelihood_ratio_test_stops_at_the_true_k():
    p_values = mixcheck.select(TWO_GAMMAS, "gamma", range(1, 4), lrt=True).table["lrt_p"]
    assert np.isnan(p_values[0])
    assert p_values[1] == 0.01
    assert p_values[2] > 0.2


def test_loo_of_one_gaussian_is_the_exact_one():
    x = np.round(3 * clusters(0, size=150), 1)
    exact = 0
    for index, value in enumerate(x):
        rest = np.delete(x, index)
        exact += stats.t.logpdf(value, 148, rest.mean(), rest.std(ddof=1) * np.sqrt(1 + 1 / 149))
    assert_allclose(
        mixcheck.select(x, n_components=1, loo=True).table["elpd_loo"], exact, atol=0.15
    )


def test_ten_gammas_prune_to_two(gammas):
    pruned = mixcheck.prune(TWO_GAMMAS, "gamma")
    assert pruned.n_occupied == 2
    assert_allclose(pruned.weights, gammas.mle.weights, atol=0.005)


def test_six_gaussians_prune_to_three_sheared_blobs():
    x = make_blobs(600, centers=[[0, 0], [6, 1], [1, 7]], random_state=0)[0] @ [
        [0.6, -0.6],
        [0.3, 1],
    ]
    assert_allclose(mixcheck.prune(x, max_components=6).weights, 1 / 3, atol=0.01)


def test_the_variational_bound_of_one_gaussian_is_its_evidence():
    x = clusters(3, size=200)
    means, log_sds = np.meshgrid(np.linspace(2.5, 3.5, 101), np.linspace(-0.4, 0.4, 81))
    joint = stats.norm.logpdf(x[:, None, None], means, np.exp(log_sds)).sum(axis=0)
    joint += stats.norm.logpdf(means, x.mean(), 2 * x.std())
    joint += stats.logistic.logpdf(log_sds, np.log(x.std()), np.sqrt(3) / np.pi)
    exact = special.logsumexp(joint) + np.log(0.01**2)
    assert_allclose(mixcheck.prune(x, max_components=1).lower_bounds[1], exact, atol=0.05)
