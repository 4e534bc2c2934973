"""The search: it reaches the maximum, keeps the others, and sets collapses aside."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from sklearn import mixture as sklearn
from sklearn.exceptions import ConvergenceWarning
from support import FAITHFUL, clusters, ideal, named_of, scipy_log_likelihood, slow

import mixcheck
from mixcheck.core.data.source import Source
from mixcheck.core.mixture import Mixture
from mixcheck.core.model import Model
from mixcheck.em import GammaMixture, GaussianMixture
from mixcheck.em.problem import Problem
from mixcheck.em.search.refit import refit

FOUR_GAMMAS = mixcheck.example("four_gammas")["x"].to_numpy()


@pytest.mark.parametrize(
    ("x", "k", "covariance_type"),
    [(FAITHFUL, 2, "full"), (FAITHFUL, 2, "spherical"), (FAITHFUL, 2, "tied")],
)
def test_the_default_fit_is_the_best_of_many_scikit_learn_runs(x, k, covariance_type):
    peer = sklearn.GaussianMixture(
        k,
        covariance_type=covariance_type,
        n_init=20,
        tol=1e-10,
        random_state=0,
        max_iter=999,
    )
    ours = GaussianMixture(k, covariance_type=covariance_type, random_state=0).fit(x)
    assert ours.converged_
    assert_allclose(ours.log_likelihood_, peer.fit(x).score(x) * len(x), atol=1e-4)


def test_no_optimiser_improves_on_the_end_of_a_flat_ridge():
    fit = GammaMixture(4, random_state=0).fit(FOUR_GAMMAS)

    def loss(vector):
        logits, shapes, means = vector.reshape(3, 4)
        named = {
            "weights": special.softmax(logits),
            "shapes": np.exp(shapes),
            "rates": np.exp(shapes - means),
        }
        return -scipy_log_likelihood(named, FOUR_GAMMAS)

    start = np.log([fit.weights_, fit.shapes_, fit.means_[:, 0]]).ravel()
    assert_allclose(-loss(start), fit.log_likelihood_, atol=1e-7, rtol=0)
    assert loss(start) - optimize.minimize(loss, start, options={"maxiter": 15}).fun < 1e-5
    last_bit = np.spacing(-fit.log_likelihood_)
    assert (np.diff(fit.log_likelihood_history_) >= -2 * last_bit).all()

    textbook = GammaMixture(4, accelerate=False, n_init=1, max_iter=200, random_state=0)
    with pytest.warns(ConvergenceWarning, match="max_iter=200"):
        textbook.fit(FOUR_GAMMAS)
    assert len(textbook.log_likelihood_history_) == textbook.n_iter_ == 200
    assert textbook.log_likelihood_ < fit.log_likelihood_ - 0.01


def test_mirror_images_of_equal_height_are_two_maxima():
    first, second = GaussianMixture(2, random_state=0).fit(clusters(-10, 0, 10)).maxima_[:2]
    assert_allclose(first.parameters.log_likelihood, second.parameters.log_likelihood)
    assert_allclose(first.parameters.weights, second.parameters.weights[::-1], atol=1e-4)
    assert min(first.n_starts, second.n_starts) > 5


def test_a_given_start_is_followed_to_its_own_maximum():
    x = clusters(0, 10, 25)
    start = {"means_init": [[0], [17]], "precisions_init": [[[1]], [[0.02]]], "random_state": 0}
    alone, among = (GaussianMixture(2, n_init=n_init, **start).fit(x) for n_init in (1, 20))
    peer = sklearn.GaussianMixture(2, tol=1e-12, reg_covar=0, **start).fit(x[:, None])
    assert_allclose(alone.means_, peer.means_, atol=1e-3)
    assert among.log_likelihood_ > alone.log_likelihood_ + 10


def test_spikes_on_tied_values_are_counted_and_never_returned():
    fit = GaussianMixture(3, random_state=0).fit(mixcheck.example("geyser")["duration"])
    assert fit.n_collapsed_ > 0
    assert np.sqrt(fit.covariances_).min() > 0.1


def test_rows_along_the_rounding_grid_are_a_collapse():
    # Eruptions were timed in seconds and waits in minutes, so some rows line up almost exactly.
    fit = GaussianMixture(5, n_init=100, random_state=0).fit(FAITHFUL)
    for maximum in fit.maxima_:
        assert np.sqrt(np.linalg.eigvalsh(maximum.parameters.covariances)).min() > 1e-3
    assert fit.bic(FAITHFUL) > GaussianMixture(2, random_state=0).fit(FAITHFUL).bic(FAITHFUL)


def test_three_galaxies_are_a_component_and_no_collapse():
    velocities = mixcheck.example("galaxies")["velocity"]
    fit = GaussianMixture(3, random_state=0).fit(velocities)
    assert_allclose(fit.means_[2], velocities.nlargest(3).mean(), rtol=1e-4)


def test_a_fit_with_no_regular_maximum_raises_unless_a_ridge_bounds_it():
    x = np.repeat([1.0, 2.0, 7.0], 30)
    with pytest.raises(mixcheck.DegenerateFitError, match="collapsed"):
        GaussianMixture(3, random_state=0).fit(x)
    bounded = GaussianMixture(3, reg_covar=1e-4, random_state=0).fit(x)
    assert_allclose(bounded.covariances_.ravel(), 1e-4)
    assert_allclose(bounded.log_likelihood_, scipy_log_likelihood(named_of(bounded), x))


def test_rows_on_a_line_are_a_collapse():
    rng = np.random.default_rng(0)
    line = np.linspace(20, 21, 40)[:, None] * [1, 2]
    start = {"means_init": [[0, 0], [20.5, 41]], "n_init": 1, "random_state": 0}
    with pytest.raises(mixcheck.DegenerateFitError):
        GaussianMixture(2, **start).fit(np.vstack([rng.normal(size=(100, 2)), line]))


@pytest.mark.parametrize("distance", [1e4, 1e9])
def test_tight_clusters_far_apart_keep_their_width(distance):
    fit = GaussianMixture(2, random_state=0).fit(clusters(0, distance))
    assert_allclose(fit.covariances_.ravel(), clusters(0).var(), rtol=1e-5)


@pytest.mark.parametrize(
    "needle", [stats.norm(1, 0.002), stats.norm(500, 0.01)], ids=["inside", "far"]
)
def test_a_narrow_component_of_one_row_in_a_thousand_is_found(needle):
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.normal(0, 1, 120_000), rng.normal(5, 1, 79_800), needle.rvs(200, rng)])
    fit = GaussianMixture(3, random_state=0).fit(x)
    assert_allclose(fit.means_[fit.weights_.argmin()], needle.mean(), atol=needle.std())
    assert_allclose(fit.log_likelihood_, scipy_log_likelihood(named_of(fit), x), atol=1e-6, rtol=0)


def test_starts_on_a_sample_are_finished_on_all_rows():
    rng = np.random.default_rng(0)
    x = np.vstack([rng.normal(0, 1, (20_000, 2)), rng.normal(2, 0.7, (10_000, 2))])
    peer = sklearn.GaussianMixture(2, tol=1e-11, reg_covar=0, max_iter=999, random_state=0).fit(x)
    assert_allclose(
        GaussianMixture(2, random_state=0).fit(x).log_likelihood_,
        peer.score(x) * len(x),
        atol=1e-4,
        rtol=0,
    )


def test_a_small_far_cluster_that_a_sample_misses_is_found():
    rng = np.random.default_rng(0)
    x = np.vstack([rng.normal(0, 1, (100_000, 2)), rng.normal(7, 0.1, (20, 2))])
    fit = GaussianMixture(2, random_state=0).fit(x)
    assert_allclose(fit.weights_[1] * len(x), 20, rtol=1e-3)


def test_components_with_one_mean_are_told_apart_by_their_width():
    x = ideal((700, stats.norm(0, 1)), (300, stats.norm(0, 5)))
    fit = GaussianMixture(2, random_state=0).fit(x)
    assert_allclose(np.sort(np.sqrt(fit.covariances_.ravel())), [1, 5], rtol=0.02)


def test_a_refit_tells_the_runs_that_reach_a_maximum_from_those_that_collapse():
    model = Model.of("gaussian", 2)
    data = Source.of(np.append(clusters(0, 6), [3.0] * 5)).dataset(model)
    means, sds = np.array([[0, 6.0], [0, 3]]), np.array([[1, 1], [5, 1e-3]])
    starts = Mixture(np.full((2, 2), 0.5), means[..., None], sds[..., None, None])
    found = refit(Problem(data.layout(model), data), data.scaling.standardize(starts))
    assert found.support.regular.tolist() == [True, False]
    assert_allclose(found.mixtures.weights[0], 0.5, atol=0.02)


def thin_groups(d, seed):
    """Two groups 6 sd apart along a direction in which the columns hardly vary."""
    rng = np.random.default_rng(seed)
    labels = rng.random(800) < 0.4
    z = rng.normal(size=(800, d)) + np.outer(6 * labels, np.eye(d)[0])
    rotation = stats.ortho_group.rvs(d, random_state=rng)
    return z, (z * np.geomspace(0.02, 5, d)) @ rotation, labels


@pytest.mark.parametrize(("d", "seed"), [(12, 0), slow(20, 1)])
@pytest.mark.slow
def test_the_search_does_not_care_how_columns_are_rotated_or_scaled(d, seed):
    z, sheared, labels = thin_groups(d, seed)
    parts = z[labels], z[~labels]
    by_labels = {
        "weights": [labels.mean(), 1 - labels.mean()],
        "means": [part.mean(axis=0) for part in parts],
        "covariances": [np.cov(part.T, bias=True) for part in parts],
    }
    plain, turned = (mixcheck.fit(x, "gaussian", 2).mle for x in (z, sheared))
    assert plain.log_likelihood >= scipy_log_likelihood(by_labels, z)
    volume = len(z) * np.log(np.geomspace(0.02, 5, d)).sum()
    assert_allclose(turned.log_likelihood + volume, plain.log_likelihood, atol=1e-3, rtol=0)


def test_a_search_that_keeps_finding_higher_maxima_says_so(monkeypatch):
    monkeypatch.setattr("mixcheck.core.thresholds.MOST_BATCHES", 2)
    monkeypatch.setattr("mixcheck.em.search.searcher.N_STARTS", 20)
    rough = mixcheck.fit(np.random.default_rng(0).normal(size=(150, 8)), "gaussian", 4)
    assert rough.starts.unfinished
    assert "may not be the MLE" in rough.notes[-1]
    assert not mixcheck.fit(FAITHFUL, "gaussian", 2).starts.unfinished
