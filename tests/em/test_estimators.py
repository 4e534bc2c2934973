"""The estimators as scikit-learn users meet them."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import FAITHFUL, TWO_GAMMAS, named_of, scipy_components

import mixcheck
from mixcheck.em import GammaMixture, GaussianMixture, LognormalMixture


@pytest.fixture(scope="module", params=[GaussianMixture, GammaMixture, LognormalMixture])
def fit(request):
    return request.param(2, random_state=0).fit(TWO_GAMMAS)


def scipy_mixture(fit, method, x):
    return fit.weights_ @ np.array(
        [getattr(part, method)(x) for part in scipy_components(named_of(fit))]
    )


def test_pdf_and_cdf_are_scipys_also_outside_the_support(fit):
    x = np.array([-1, 0, 0.01, 3, 12, 60])
    assert_allclose(fit.pdf(x), scipy_mixture(fit, "pdf", x), rtol=1e-9)
    assert_allclose(fit.cdf(x), scipy_mixture(fit, "cdf", x), rtol=1e-9)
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
    assert_allclose(x[labels == 1].mean(), fit.means_[1], rtol=0.02)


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


def test_columns_in_another_order_are_refused():
    fit = GaussianMixture(2, random_state=0).fit(FAITHFUL)
    assert list(fit.feature_names_in_) == ["eruptions", "waiting"]
    with pytest.raises(mixcheck.InputError, match="the fit saw"):
        fit.predict(FAITHFUL[["waiting", "eruptions"]])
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
