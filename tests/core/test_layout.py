"""The map between the free vector and a mixture."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import layout

from mixcheck.core.mixture import Mixture
from mixcheck.em.search.matching import match_components


@pytest.mark.parametrize(
    ("own", "size"),
    [
        (layout("gaussian", 3, 4), 44),
        (layout("gaussian", 3, 4, covariance_type="tied"), 24),
        (layout("gaussian", 3, 4, covariance_type="diag"), 26),
        (layout("gaussian", 3, 4, covariance_type="spherical"), 17),
        (layout("student_t", 2, 2, shared="dfs"), 12),
        (layout("exponential", 3), 5),
        (layout("gamma", 3, shared="rates", fixed={"weights": [0.2, None, None]}), 5),
        (layout("weibull", 3, n_groups=4, point_mass="never"), 18),
    ],
)
def test_any_vector_is_a_mixture_and_comes_back(own, size):
    vectors = np.random.default_rng(0).uniform(-2, 1, size=(2, 5, size))
    mixtures = own.unpack(vectors)
    assert own.n_parameters == size
    assert_allclose(mixtures.weights.sum(axis=-1), 1)
    assert_allclose(own.pack(mixtures), vectors)
    shares = np.exp(own.split(vectors).log_shares)
    assert shares.shape == (2, 5, own.n_groups, own.n_labels)
    assert_allclose(shares[..., -1, :], mixtures.in_group(-1).shares)
    assert_allclose(mixtures.shares.sum(axis=-1), 1)


@pytest.mark.parametrize("d", [2, 3, 5, 64, 100])
def test_the_covariance_of_a_random_walk_comes_back(d):
    """Powers of its Cholesky factor reach 1e28, so an inverse that sums them keeps no digit."""
    own, steps = layout("gaussian", 1, d), np.random.default_rng(0).uniform(0.9, 1.1, (1, d, d))
    walk = Mixture(np.ones(1), np.zeros((1, d)), np.tril(steps))
    assert_allclose(own.unpack(own.pack(walk)).scales, walk.scales, atol=1e-9)


def test_matching_finds_the_order_that_undoes_a_permutation():
    own = layout("gaussian", 4, 2)
    mixture = own.unpack(np.random.default_rng(0).normal(size=own.n_parameters))
    shuffled = mixture.permute(np.array([2, 0, 3, 1]))
    order, gap = match_components(own, shuffled, mixture)
    assert gap == 0
    assert_array_equal(shuffled.permute(order).weights, mixture.weights)


def test_renumbering_a_vector_permutes_its_mixture():
    own, order = layout("gamma", 3, n_groups=2, shared="shapes"), np.array([2, 0, 1])
    vector = np.random.default_rng(0).normal(size=own.n_parameters)
    assert_allclose(own.reorder(vector, order), own.pack(own.unpack(vector).permute(order)))


def test_only_exchangeable_components_are_sorted():
    own = layout("gaussian", 3, fixed={"means": [None, 0, None]})
    assert own.ordering(np.array([5.0, 9.0, 1.0])).tolist() == [2, 1, 0]
