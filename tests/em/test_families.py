"""Each family's arithmetic, against SciPy, scikit-learn and finite differences."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn import mixture as sklearn
from sklearn.exceptions import ConvergenceWarning
from support import (
    EXTREME_SHAPES,
    FAITHFUL,
    TWO_GAMMAS,
    SinhArcsinh,
    named_of,
    scipy_components,
    scipy_log_likelihood,
    two_of,
)

import mixcheck
from mixcheck.core.families import FAMILIES, RIVAL_SHAPES
from mixcheck.core.mixture import Mixture
from mixcheck.core.model import COVARIANCE_TYPES, Model
from mixcheck.core.parameters import read_mixture
from mixcheck.em import GammaMixture, GaussianMixture, LognormalMixture
from mixcheck.em.distribution import Distribution
from mixcheck.em.families.gamma_function import solve_shape

PROBABILITIES = np.array([1e-12, 1e-6, 0.01, 0.3, 0.5, 0.9, 1 - 1e-6])


def test_the_shape_is_solved_from_tiny_to_huge():
    shapes = np.geomspace(0.005, 1e6, 200)
    # Binet's integral gives log a - digamma(a) without cancellation.
    t, weights = special.roots_laguerre(40)
    u = t / shapes[:, None]
    series = 1 / 2 + u / 12 - u**3 / 720 + u**5 / 30240
    gaps = np.where(
        shapes > 1e3, series @ weights / shapes, np.log(shapes) - special.digamma(shapes)
    )
    assert_allclose(solve_shape(gaps), shapes, rtol=1e-10)


@pytest.mark.parametrize("shape", [0.05, 1, 40, 1e6])
def test_one_gamma_is_scipys_fit(shape):
    x = np.random.default_rng(0).gamma(shape, 3, 700)
    fit, (expected, _, scale) = GammaMixture(1).fit(x), stats.gamma.fit(x, floc=0)
    assert_allclose([fit.shapes_[0], fit.rates_[0]], [expected, 1 / scale], rtol=1e-6)
    assert_allclose(fit.log_likelihood_, scipy_log_likelihood(named_of(fit), x), atol=1e-5)


def test_a_lognormal_mixture_is_a_gaussian_mixture_of_logs():
    ours = LognormalMixture(2, random_state=0).fit(TWO_GAMMAS)
    peer = sklearn.GaussianMixture(2, tol=1e-13, reg_covar=0, max_iter=999, random_state=0)
    peer.fit(np.log(TWO_GAMMAS)[:, None])
    assert_allclose(ours.log_means_, np.sort(peer.means_.ravel()), atol=1e-4)
    assert_allclose(ours.log_likelihood_, scipy_log_likelihood(named_of(ours), TWO_GAMMAS))


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_plain_steps_are_scikit_learns(covariance_type):
    precisions = {"full": [np.eye(2) / 9] * 2, "tied": np.eye(2) / 9, "diag": np.ones((2, 2)) / 9}
    options = {
        "covariance_type": covariance_type,
        "weights_init": [0.5, 0.5],
        "means_init": [[2, 50], [3, 62]],
        "precisions_init": np.array(precisions.get(covariance_type, [1 / 9] * 2)),
        "max_iter": 2,
        "n_init": 1,
        "reg_covar": 0,
    }
    with pytest.warns(ConvergenceWarning, match="not converged"):
        ours = GaussianMixture(2, accelerate=False, **options).fit(FAITHFUL)
    with warnings.catch_warnings(action="ignore"):
        peer = sklearn.GaussianMixture(2, **options).fit(FAITHFUL)
    for name in ("weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_"):
        assert_allclose(getattr(ours, name), getattr(peer, name), rtol=1e-9, err_msg=name)
    for method in ("score", "aic", "bic", "score_samples", "predict_proba", "predict"):
        assert_allclose(getattr(ours, method)(FAITHFUL), getattr(peer, method)(FAITHFUL), atol=1e-8)


def assert_is_scipys(ours, theirs, probabilities=PROBABILITIES):
    x = np.append(theirs.ppf(probabilities), theirs.isf(probabilities[:2]))
    assert_allclose(ours.log_density(x[:, None]), theirs.logpdf(x), rtol=1e-7, atol=1e-7)
    assert_allclose(ours.cdf(x), theirs.cdf(x), rtol=1e-6)
    assert_allclose(ours.sf(x), theirs.sf(x), rtol=1e-6)
    assert_allclose(theirs.cdf(ours.ppf(probabilities)), probabilities, rtol=1e-6)
    drawn = ours.sample(2000, np.random.default_rng(0))[0][:, 0]
    assert stats.kstest(drawn, theirs.cdf).pvalue > 0.001


@pytest.mark.parametrize(("name", "parameters"), EXTREME_SHAPES, ids=str)
def test_density_tails_quantiles_and_draws_are_scipys(name, parameters):
    named, family = {"weights": [1], **parameters}, FAMILIES[name]
    ours = Distribution.of(Model(family, 1), read_mixture(named, family, 1))
    assert_is_scipys(ours, scipy_components(named)[0])


def rival_shape(name, skew, tail):
    mixture = Mixture(np.ones(1), np.ones((1, 1)), np.full((1, 1, 1), 0.5))
    mixture = mixture._replace(extras=np.array([tail], float), skews=np.array([skew], float))
    return Distribution.of(Model(RIVAL_SHAPES[name], 1), mixture)


@pytest.mark.parametrize("tail", [0.1, 1, 4])
@pytest.mark.parametrize("skew", [-0.9, 0, 0.4])
def test_the_sinh_arcsinh_shape_is_a_bent_normal_with_its_mean_and_sd(skew, tail):
    assert_is_scipys(rival_shape("sinh_arcsinh", skew, tail), SinhArcsinh(1, 0.5, skew, tail))


def test_the_sinh_arcsinh_shapes_hold_the_gaussian_and_the_lognormal():
    assert_is_scipys(rival_shape("sinh_arcsinh", 0, 1), stats.norm(1, 0.5))
    assert_is_scipys(rival_shape("log_sinh_arcsinh", 0, 1), stats.lognorm(0.5, scale=np.e))


@pytest.mark.parametrize(
    ("name", "theirs", "held"),
    [
        ("weibull", stats.weibull_min, {"floc": 0}),
        ("exponential", stats.expon, {"floc": 0}),
        ("student_t", stats.t, {}),
    ],
)
def test_one_component_is_scipys_fit(name, theirs, held):
    x = stats.t(4, 30, 2).rvs(400, 0)
    expected = theirs.logpdf(x, *theirs.fit(x, **held)).sum()
    assert_allclose(mixcheck.fit(x, name, 1).mle.log_likelihood, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("special_case", "general", "fixed"),
    [
        ("exponential", "gamma", {"shapes": [1, 1]}),
        ("exponential", "weibull", {"shapes": [1, 1]}),
        ("gaussian", "student_t", {"dfs": [np.inf, np.inf]}),
    ],
)
def test_a_special_case_is_the_general_family_with_a_parameter_fixed(special_case, general, fixed):
    x = two_of(special_case)
    narrow, wide = mixcheck.fit(x, special_case, 2), mixcheck.fit(x, general, 2, fixed=fixed)
    assert_allclose(wide.bic, narrow.bic, atol=1e-3, rtol=0)
    assert_allclose(wide.mle.weights, narrow.mle.weights, atol=1e-4)
    assert_allclose(wide.mle.means, narrow.mle.means, rtol=1e-3)


def test_light_tails_are_an_answer_and_no_failure():
    x = np.linspace(0, 1, 200)
    fit = mixcheck.fit(x, "student_t", 1)
    assert fit.starts.converged
    assert fit.notes == ("The tails of component 1 are as light as a Gaussian's.",)
    assert_allclose(fit.mle.log_likelihood, stats.norm(0.5, x.std()).logpdf(x).sum(), atol=1e-3)


@pytest.mark.parametrize("point_mass", [None, "zero", "never"])
def test_a_mixtures_quantiles_invert_its_distribution_function(point_mass):
    named = {"weights": [0.3, 0.7], "shapes": [0.5, 50], "rates": [1, 1]}
    mass = 0.2 if point_mass else 0
    mixture = read_mixture(named | {"point_mass": mass or None}, FAMILIES["gamma"], 1)
    ours, q = (
        Distribution.of(Model.of("gamma", 1, point_mass=point_mass), mixture),
        np.array([0.21, 0.5, 0.79]),
    )
    x, parts = ours.ppf(q), stats.gamma([[0.5], [50]])
    below = (1 - mass) * ([0.3, 0.7] @ parts.cdf(x)) + mass * (point_mass == "zero")
    assert_allclose([below, ours.cdf(x), 1 - ours.sf(x)], [q] * 3)
    low, high = ours.ppf(np.array([0.1, 0.9]))
    assert (low == 0, high == np.inf) == (point_mass == "zero", point_mass == "never")
