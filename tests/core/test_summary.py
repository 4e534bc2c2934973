"""The few weighted nodes that stand for many rows of one column."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from mixcheck.core.data.observations import merge_duplicates
from mixcheck.core.data.source import Source
from mixcheck.core.data.strata import Kind, Stratum
from mixcheck.core.data.summary import bin_rows, merge_bins, nodes_of
from mixcheck.core.families import GAUSSIAN
from mixcheck.core.mixture import Mixture
from mixcheck.core.model import Model

RNG = np.random.default_rng(0)
TABLE = Stratum(*merge_duplicates(RNG.gamma(2, size=(5000, 1)), RNG.integers(1, 4, 5000) * 1.0))
EDGES = np.linspace(0, 30, 12)


@pytest.mark.parametrize("power", range(4))
def test_nodes_keep_the_first_three_moments(power):
    nodes = nodes_of(bin_rows(TABLE, EDGES), Kind())
    assert len(nodes) < 25
    assert_allclose(nodes.counts @ nodes.values**power, TABLE.counts @ TABLE.values**power)


def test_the_bins_of_parts_merge_into_those_of_the_whole():
    parts = [Stratum(TABLE.values[start::3], TABLE.counts[start::3]) for start in range(3)]
    merged = merge_bins([bin_rows(part, EDGES) for part in parts])
    for ours, whole in zip(merged, bin_rows(TABLE, EDGES), strict=True):
        assert_allclose(ours, whole, atol=1e-8)


def test_a_tight_cluster_far_from_zero_keeps_its_variance():
    y = np.sort(1e9 + RNG.normal(0, 1e-2, 1000))
    bins = bin_rows(Stratum(y[:, None], np.ones(1000)), np.array([0, 2e9]))
    assert_allclose(bins.sds, (y - 1e9).std(), rtol=1e-9)


def test_refining_around_a_narrow_component_removes_the_error():
    x = np.append(RNG.normal(size=100_000), RNG.normal(1, 1e-3, 100))
    data = Source.of(x).dataset(Model(GAUSSIAN, 2))
    given = Mixture(np.array([0.999, 0.001]), np.array([[0], [1.0]]), np.array([[[1]], [[1e-3]]]))
    mixture = data.scaling.standardize(given)

    def log_likelihood(rows):
        (table,) = rows
        densities = stats.norm(mixture.locations, mixture.sds).logpdf(table.values[:, 0])
        return special.logsumexp(densities, b=mixture.weights[:, None], axis=0) @ table.counts

    exact = log_likelihood(data.local)
    assert abs(log_likelihood(data.stand_ins.summary()) - exact) > 1
    assert abs(log_likelihood(data.stand_ins.summary(mixture, refinement=1)) - exact) < 0.01
