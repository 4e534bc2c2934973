"""The choice of K and family, by criteria and by a sparse prior."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn.datasets import make_blobs
from sklearn.mixture import GaussianMixture as Sklearn
from support import APART, FAITHFUL, TWO_GAMMAS, WAITING, clusters, estimated, ideal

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
    assert chosen.table["status"][:2].tolist() == ["ok", "every start collapsed"]
    assert "only 2 distinct rows, too few for 3 components" in chosen.table["status"][2]
    assert "30 zeros" in chosen.table["status"][3]
    assert json.loads(json.dumps(chosen.to_dict(), allow_nan=False))["best"]["n_components"] == 1
    with pytest.raises(mixcheck.InputError, match="positive"):
        mixcheck.select(APART, "gamma")


@pytest.mark.parametrize("x", [TWO_GAMMAS - 5, FAITHFUL], ids=["signed", "two columns"])
def test_auto_has_the_winner_that_fit_chooses(x):
    chosen, fit = mixcheck.select(x, "auto", range(1, 4)), mixcheck.fit(x)
    assert set(chosen.table["family"]) == {"gaussian", "student_t"}
    assert chosen.table["covariance_type"].nunique() == (4 if x.ndim > 1 else 1)
    assert chosen.best[:3] == (fit.family, fit.covariance_type, fit.n_components)
    winner = chosen.table.loc[chosen.table["bic"].idxmin()]
    assert (winner["bic"], winner["search"]) == (pytest.approx(fit.bic), "full")
    assert "short search" in repr(chosen)


def test_where_rounding_matters_every_candidate_uses_the_cells():
    x = np.round(ideal((1000, stats.norm(0, 0.5)), (1000, stats.norm(4, 0.5))))
    chosen = mixcheck.select(x, n_components=[1, 2])
    cells = stats.CensoredData.interval_censored(x - 0.5, x + 0.5)
    one = stats.norm(*stats.norm.fit(cells))
    expected = np.log(one.cdf(x + 0.5) - one.cdf(x - 0.5)).sum()
    assert_allclose(chosen.table["log_likelihood"][0], expected)
    assert_allclose(chosen.table["bic"][1], mixcheck.fit(x, n_components=2).bic)
    assert "rounding cells" in chosen.notes[0]


@pytest.mark.parametrize(
    ("options", "n_parameters"),
    [
        ({"fixed": {"means": [0, None]}}, [4]),
        ({"shared": ["sds"], "n_components": [1, 2]}, [2, 4]),
        ({"groups": APART > 1, "n_components": [1, 2]}, [2, 6]),
    ],
)
def test_only_free_parameters_count(options, n_parameters):
    assert mixcheck.select(APART, **options).table["n_parameters"].tolist() == n_parameters


def test_loo_of_one_gaussian_is_the_exact_one():
    x = np.round(3 * clusters(0, size=150), 1)
    exact = 0
    for index, value in enumerate(x):
        rest = np.delete(x, index)
        exact += stats.t.logpdf(value, 148, rest.mean(), rest.std(ddof=1) * np.sqrt(1 + 1 / 149))
    assert_allclose(
        mixcheck.select(x, n_components=1, loo=True).table["elpd_loo"], exact, atol=0.15
    )


def test_ten_gammas_prune_to_two():
    pruned = mixcheck.prune(TWO_GAMMAS, "gamma")
    assert pruned.n_occupied == 2
    assert_allclose(pruned.weights, mixcheck.fit(TWO_GAMMAS, "gamma", 2).mle.weights, atol=0.005)
    assert repr(pruned).startswith("2 of 10 gamma components stayed occupied")
    assert json.loads(json.dumps(pruned.to_dict(), allow_nan=False))["n_occupied"] == 2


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


LIVES = ideal((300, stats.weibull_min(2, scale=1)), (200, stats.weibull_min(6, scale=8)))
WAITS = ideal((300, stats.expon()), (200, stats.expon(scale=50)))
HEAVY = ideal((300, stats.t(3)), (200, stats.t(3, 12)))
EDGES = np.arange(0, 12, 0.25)


@pytest.mark.parametrize(
    ("x", "family", "options"),
    [
        (WAITS, "exponential", {}),
        (HEAVY, "student_t", {}),
        (clusters(0, 0, 0, 9, 9), "student_t", {"shared": "dfs"}),
        (mixcheck.Observations(np.minimum(LIVES, 8), event=LIVES < 8), "weibull", {}),
        (mixcheck.Observations(LIVES[LIVES > 0.4], truncated_below=0.4), "weibull", {}),
        (np.append(TWO_GAMMAS, np.zeros(100)), "gamma", {"point_mass": "zero"}),
        (
            mixcheck.Observations(lower=EDGES[:-1], upper=EDGES[1:]),
            "weibull",
            {"sample_weight": np.histogram(LIVES, EDGES)[0]},
        ),
    ],
    ids=["exponential", "t", "shared", "censored", "truncated", "zeros", "histogram"],
)
def test_every_kind_of_data_prunes_to_the_true_weights(x, family, options):
    assert_allclose(mixcheck.prune(x, family, **options).weights, [0.6, 0.4], atol=0.02)


def test_prune_keeps_a_small_narrow_component():
    x = ideal((20_000, stats.norm()), (100, stats.norm(2, 0.01)))
    assert_allclose(mixcheck.prune(x).weights[1:], [100 / 20_100], rtol=0.05)


def test_prune_puts_coarsely_rounded_values_in_their_cells():
    x = np.round(ideal((1000, stats.norm(0, 0.5)), (1000, stats.norm(4, 0.5))))
    assert_allclose(mixcheck.prune(x).parameters.covariances.ravel(), [0.25, 0.25], rtol=0.02)


def test_clusters_that_collapse_on_the_grid_are_not_taken_for_one():
    x = np.round(ideal((500, stats.norm(0, 0.5)), (500, stats.norm(4, 0.5))))
    exact = mixcheck.select(mixcheck.Observations(x), n_components=[1, 2])
    assert exact.table["status"][1] == "every start collapsed"
    assert mixcheck.select(x, n_components=[1, 2]).best.n_components == 2
    assert mixcheck.prune(x).n_occupied == 2


@pytest.mark.parametrize("choose", [mixcheck.select, mixcheck.prune])
def test_a_gross_outlier_is_noted_as_in_a_fit(choose):
    assert "-999 in row 8" in choose(np.insert(APART, 7, -999), "student_t", 1).notes[0]


def test_a_smaller_model_drops_only_components_that_are_wholly_free():
    estimation = estimated(clusters(0, 5, 10), k=3, fixed={"means": [None, 5, 10]})
    fitter, model = estimation.fitter, estimation.solution.model
    assert fitter.resized(model, 2).model.fixed == (("means", (5, 10)),)
    assert [fitter.resized(model, k) for k in (0, 1, 4)] == [None] * 3


def test_equal_weights_cannot_be_pruned():
    with pytest.raises(mixcheck.InputError, match="cannot be shared"):
        mixcheck.prune(APART, shared="weights")


def test_a_large_model_says_that_it_is_slow_before_it_is_fitted():
    x, stages = np.random.default_rng(0).normal(size=(500, 30)), []
    with pytest.raises(mixcheck.SlowWarning, match="several minutes"):  # warnings are errors here
        mixcheck.fit(x, "gaussian", 2, progress=lambda stage, *_: stages.append(stage))
    assert not stages


def test_prune_refuses_what_it_cannot_do_and_what_it_does_not_know():
    x = np.random.default_rng(0).normal(size=40)
    for options in ({"groups": x > 0}, {"fixed": {"means": [0, None]}}):
        with pytest.raises(mixcheck.InputError, match="neither fixed= nor groups="):
            mixcheck.prune(x, "gaussian", 2, **options)
    with pytest.raises(TypeError, match="unexpected keyword argument 'group'"):
        mixcheck.prune(x, "gaussian", 2, group=x > 0)
