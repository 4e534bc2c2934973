"""Each family's arithmetic, against SciPy, scikit-learn and finite differences."""

import warnings
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn import mixture as sklearn
from sklearn.exceptions import ConvergenceWarning
from support import FAITHFUL, TWO_GAMMAS, WAITING, named_of, scipy_log_likelihood

from mixcheck.core.families import FAMILIES
from mixcheck.core.prepare import prepare
from mixcheck.core.spec import COVARIANCE_TYPES, Spec
from mixcheck.em import GammaMixture, GaussianMixture, LognormalMixture
from mixcheck.em.curvature import curvature_at, move
from mixcheck.em.family import components_of
from mixcheck.em.gamma_shape import solve_shape
from mixcheck.em.search import Searcher
from mixcheck.em.step import Problem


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


@pytest.mark.parametrize(
    ("x", "family", "covariance_type"),
    [(TWO_GAMMAS, "gamma", "full"), (WAITING, "gaussian", "full")]
    + [(FAITHFUL, "gaussian", name) for name in COVARIANCE_TYPES],
)
def test_the_information_is_the_curvature_of_scipys_log_likelihood(x, family, covariance_type):
    data = prepare(x, FAMILIES[family], COVARIANCE_TYPES[covariance_type])
    spec = Spec(FAMILIES[family], 2, data.n_columns, COVARIANCE_TYPES[covariance_type])
    components, rng = components_of(spec), np.random.default_rng(0)
    mle = Searcher(components, data, rng).search().best().mixture
    steps = curvature_at(Problem(components, data), mle.take(None)).take(0).standard_steps()
    # Scaling all weights alike changes nothing, so that direction is left out.
    slope = np.zeros(len(steps))
    slope[
        np.arange(2)
        * (1 + spec.n_columns + (0 if spec.covariance.shared else spec.n_sds + spec.n_correlations))
    ] = mle.weights
    null = steps @ slope / np.linalg.norm(steps @ slope)

    def height(step, size):
        moved = data.scaling.restore(move(spec, mle, size * step))
        return scipy_log_likelihood(spec.family.named(moved), x)

    for direction in rng.normal(size=(4, len(steps))):
        direction -= (direction @ null) * null
        along = partial(height, direction @ steps / np.linalg.norm(direction))
        assert_allclose((along(0.01) - 2 * along(0) + along(-0.01)) / 0.01**2, -1, atol=2e-3)
