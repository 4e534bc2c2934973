import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mixcheck.core.coordinates import pack, unpack
from mixcheck.core.families import FAMILIES
from mixcheck.core.mixture import match_components
from mixcheck.core.spec import COVARIANCE_TYPES, Spec


@pytest.mark.parametrize(
    ("name", "size"), [("full", 44), ("tied", 24), ("diag", 26), ("spherical", 17)]
)
def test_any_vector_is_a_mixture_and_comes_back(name, size):
    spec = Spec(FAMILIES["gaussian"], 3, 4, COVARIANCE_TYPES[name])
    vectors = np.random.default_rng(0).normal(size=(2, 5, size))
    assert spec.n_parameters == size
    assert_allclose(pack(spec, unpack(spec, vectors)), vectors)


def test_matching_finds_the_order_that_undoes_a_permutation():
    spec = Spec(FAMILIES["gaussian"], 4, 2)
    mixture = unpack(spec, np.random.default_rng(0).normal(size=spec.n_parameters))
    shuffled = mixture.permute(np.array([2, 0, 3, 1]))
    order, gap = match_components(shuffled, mixture)
    assert gap == 0
    assert_array_equal(shuffled.permute(order).weights, mixture.weights)
