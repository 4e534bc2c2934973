"""The estimators as scikit-learn users meet them."""

import pickle
from dataclasses import replace

import dask.array
import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.mixture import GaussianMixture as Sklearn
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks
from support import FAITHFUL, TWO_GAMMAS

import mixcheck
from mixcheck import Observations
from mixcheck.em import (
    ExponentialMixture,
    GammaMixture,
    GaussianMixture,
    LognormalMixture,
    StudentTMixture,
    WeibullMixture,
    expected_failed_checks,
)
from mixcheck.em.search.searcher import Searcher

SCIPY = {
    GaussianMixture: lambda f: stats.norm(f.means_.ravel(), f.covariances_.ravel() ** 0.5),
    GammaMixture: lambda f: stats.gamma(f.shapes_, scale=1 / f.rates_),
    LognormalMixture: lambda f: stats.lognorm(f.log_sds_, scale=np.exp(f.log_means_)),
    WeibullMixture: lambda f: stats.weibull_min(f.shapes_, scale=f.scales_),
    ExponentialMixture: lambda f: stats.expon(scale=1 / f.rates_),
    StudentTMixture: lambda f: stats.t(
        f.dfs_, f.locations_.ravel(), f.scatter_matrices_.ravel() ** 0.5
    ),
}
COVARIANCE_TYPES = ["full", "tied", "diag", "spherical"]


@pytest.fixture(scope="module", params=list(SCIPY))
def fit(request):
    return request.param(2, n_init=5, random_state=0).fit(TWO_GAMMAS)


def scipy_mixture(fit, method, x):
    return getattr(SCIPY[type(fit)](fit), method)(x[:, None]) @ fit.weights_


def test_pdf_and_cdf_are_scipys_also_outside_the_support(fit):
    x = np.array([-1, 0.01, 3, 12, 60])
    assert_allclose(fit.pdf(x), scipy_mixture(fit, "pdf", x), rtol=1e-8)
    assert_allclose(np.exp(fit.score_samples(x)), scipy_mixture(fit, "pdf", x), rtol=1e-8)
    assert_allclose(fit.cdf(x), scipy_mixture(fit, "cdf", x), rtol=1e-9)
    assert_allclose(fit.means_.ravel(), SCIPY[type(fit)](fit).mean())
    assert np.ndim(fit.pdf(3.0)) == np.ndim(fit.cdf(3.0)) == np.ndim(fit.ppf(0.99)) == 0


def test_ppf_inverts_both_tails(fit):
    q = np.array([1e-9, 0.01, 0.5, 0.99, 1 - 1e-9])
    assert_allclose(scipy_mixture(fit, "cdf", fit.ppf(q)), q, rtol=1e-8)
    assert_allclose(scipy_mixture(fit, "sf", fit.ppf(q)), 1 - q, rtol=1e-8)
    assert fit.ppf(1) == np.inf
    with pytest.raises(mixcheck.InputError, match="from 0 to 1"):
        fit.ppf(99)


def test_samples_follow_the_fit(fit):
    x, labels = fit.sample(5000)
    assert x.shape == (5000, 1)
    assert stats.kstest(x[:, 0], lambda at: scipy_mixture(fit, "cdf", at)).pvalue > 0.001
    assert abs(x[labels == 1].mean() - fit.means_[1, 0]) < 4 * stats.sem(x[labels == 1, 0])


def test_a_fit_survives_pickle_and_its_options_survive_clone(fit):
    assert_array_equal(
        pickle.loads(pickle.dumps(fit)).predict_proba(TWO_GAMMAS), fit.predict_proba(TWO_GAMMAS)
    )
    assert_array_equal(clone(fit).fit(TWO_GAMMAS).weights_, fit.weights_)
    with pytest.raises(NotFittedError):
        clone(fit).predict(TWO_GAMMAS)


def test_a_grid_search_over_a_pipeline_finds_two_clusters():
    pipeline = make_pipeline(StandardScaler(), GaussianMixture(n_init=5, random_state=0))
    search = GridSearchCV(pipeline, {"gaussianmixture__n_components": [1, 2]}, cv=3).fit(FAITHFUL)
    assert search.best_params_ == {"gaussianmixture__n_components": 2}
    assert np.bincount(search.predict(FAITHFUL)).tolist() == [97, 175]


@pytest.mark.parametrize("frame", [lambda x: x, pl.from_pandas, pa.Table.from_pandas])
def test_columns_in_another_order_are_refused(frame):
    fit = GaussianMixture(2, n_init=2, random_state=0).fit(frame(FAITHFUL))
    assert list(fit.feature_names_in_) == ["eruptions", "waiting"]
    assert np.bincount(fit.predict(frame(FAITHFUL))).tolist() == [97, 175]
    with pytest.raises(mixcheck.InputError, match="the fit saw"):
        fit.predict(frame(FAITHFUL[["waiting", "eruptions"]]))
    with pytest.raises(mixcheck.InputError, match="one column"):
        fit.cdf(3)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"n_init": 0}, "n_init"),
        ({"tol": -1}, "tol"),
        ({"max_iter": 0.5}, "max_iter"),
        ({"reg_covar": -1}, "reg_covar"),
        ({"means_init": [1, 2, 3]}, "means have shape"),
        ({"weights_init": [1, 0]}, "weights must be positive"),
    ],
)
def test_impossible_options_are_named(options, cause):
    with pytest.raises(mixcheck.InputError, match=cause):
        GaussianMixture(2, **options).fit(TWO_GAMMAS)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", [GaussianMixture, StudentTMixture])
@pytest.mark.parametrize("covariance_type", ["full", "diag"])
def test_scikit_learns_checks_pass_and_no_excuse_is_idle(kind, covariance_type):
    estimator = kind(covariance_type=covariance_type)
    excused = expected_failed_checks(estimator)
    outcomes = estimator_checks.check_estimator(estimator, expected_failed_checks=excused)
    assert {each["check_name"] for each in outcomes if each["status"] == "xfail"} == set(excused)


def test_the_checks_that_need_no_matrix_pass_for_every_family(fit):
    for check in (
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_estimators_unfitted,
        estimator_checks.check_set_params,
        estimator_checks.check_valid_tag_types,
    ):
        check(type(fit).__name__, type(fit)())
    assert fit.__sklearn_tags__().input_tags.positive_only == (fit.pdf(-1) == 0)


def test_means_set_by_hand_move_every_family(fit):
    moved, means = pickle.loads(pickle.dumps(fit)), fit.means_ + 1000
    moved.means_ = means
    assert_allclose(SCIPY[type(fit)](moved).mean(), means.ravel())
    assert moved.sample(2000)[0].mean() > 900


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
@pytest.mark.parametrize("name", ["covariances_", "precisions_", "precisions_cholesky_"])
def test_an_estimator_built_by_hand_is_scikit_learns(covariance_type, name):
    x = FAITHFUL.to_numpy()
    theirs = Sklearn(2, covariance_type=covariance_type, random_state=0).fit(x)
    ours = GaussianMixture(2, covariance_type=covariance_type)
    for each in ("weights_", "means_", name):
        setattr(ours, each, getattr(theirs, each))
    for each in ("covariances_", "precisions_", "precisions_cholesky_"):
        assert_allclose(getattr(ours, each), getattr(theirs, each))
    for method in ("score_samples", "predict_proba", "aic", "bic"):
        assert_allclose(getattr(ours, method)(x), getattr(theirs, method)(x))
    with pytest.raises(ValueError, match="read-only"):
        ours.precisions_cholesky_[0] = 1


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_a_regularised_fit_from_a_given_start_is_scikit_learns(covariance_type):
    x, options = FAITHFUL.to_numpy(), {"covariance_type": covariance_type, "reg_covar": 0.01}
    theirs = Sklearn(2, tol=1e-12, means_init=[[2, 50], [4, 80]], **options).fit(x)
    ours = GaussianMixture(2, n_init=1, precisions_init=theirs.precisions_, **options).fit(x)
    assert_allclose(ours.covariances_, theirs.covariances_, rtol=5e-3)
    assert_allclose(ours.log_likelihood_, len(x) * ours.score(x))


def test_censored_rows_are_fitted_and_scored_as_scipy_does():
    time, failed = np.minimum(TWO_GAMMAS, 10), TWO_GAMMAS < 10
    censored, rows = (
        stats.CensoredData.right_censored(time, ~failed),
        Observations(time, event=failed),
    )
    shape, _, scale = stats.weibull_min.fit(censored, floc=0)
    for x in (censored, rows):
        fit = WeibullMixture().fit(x)
        assert_allclose([fit.shapes_[0], fit.scales_[0]], [shape, scale], rtol=1e-4)
        assert_allclose(fit.bic(x), -2 * fit.log_likelihood_ + 2 * np.log(len(time)))
    own = stats.weibull_min(fit.shapes_[0], scale=fit.scales_[0])
    assert_allclose(fit.score_samples(rows), np.where(failed, own.logpdf(time), own.logsf(time)))


def test_missing_cells_are_scored_by_their_margins():
    fit = GaussianMixture(2, n_init=2, random_state=0).fit(FAITHFUL.to_numpy())
    rows = Observations([[3.0, np.nan], [np.nan, np.nan]])
    joint = fit.weights_ * stats.norm.pdf(3, fit.means_[:, 0], fit.covariances_[:, 0, 0] ** 0.5)
    assert_allclose(fit.predict_proba(rows), [joint / joint.sum(), fit.weights_])
    assert_allclose(fit.score_samples(rows), [np.log(joint.sum()), 0], atol=1e-12)


def test_a_point_mass_is_the_last_label_and_a_parameter():
    x = np.append(np.zeros(100), TWO_GAMMAS)
    fit = GammaMixture(2, point_mass="zero", n_init=5, random_state=0).fit(x)
    assert_allclose([fit.point_mass_, fit.cdf(0), np.exp(fit.score_samples([0])[0])], 0.2)
    assert_array_equal(fit.predict([0, 2, 12]), [2, 0, 1])
    assert_allclose(fit.aic(x), -2 * fit.log_likelihood_ + 2 * 6)


def test_constraints_hold_and_cost_no_parameter():
    options = {"fixed": {"means": [12, None]}, "shared": ["sds"], "random_state": 0}
    fit = GaussianMixture(2, weights_init=[0.4, 0.6], **options).fit(TWO_GAMMAS)
    assert_allclose([fit.means_[0, 0], np.ptp(fit.covariances_)], [12, 0])
    assert_allclose(fit.aic(TWO_GAMMAS), -2 * fit.log_likelihood_ + 2 * 3)


def test_fractional_weights_count_rows_and_partitions_change_nothing():
    whole, halved = (
        GammaMixture(2, n_init=3, random_state=0).fit(x, sample_weight=weights)
        for x, weights in (
            (dask.array.from_array(TWO_GAMMAS, chunks=150), None),
            (TWO_GAMMAS, np.full(len(TWO_GAMMAS), 0.5)),
        )
    )
    assert_allclose(halved.log_likelihood_, whole.log_likelihood_ / 2)
    assert_allclose(halved.shapes_, whole.shapes_, rtol=1e-4)


def test_an_unfinished_run_or_search_warns(monkeypatch):
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        GaussianMixture(2, max_iter=1, n_init=1, accelerate=False).fit(TWO_GAMMAS)
    search = Searcher.search
    monkeypatch.setattr(Searcher, "search", lambda *a: replace(search(*a), unfinished=True))
    with pytest.warns(ConvergenceWarning, match="may not be the MLE"):
        GaussianMixture().fit(TWO_GAMMAS)
