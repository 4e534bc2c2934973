"""The null distribution of the bootstrap likelihood-ratio test."""

import numpy as np
import pytest
from scipy import stats

import mixcheck
from mixcheck.compare import likelihood_ratio
from mixcheck.core.families import family_named
from mixcheck.core.mixture import Mixture
from mixcheck.core.rows import Replicates
from mixcheck.core.spec import Spec
from mixcheck.em.family import components_of


@pytest.mark.parametrize("n", [300, 1000], ids=["rows", "summarised"])
def test_replicates_gain_as_much_as_real_rows(n):
    rng = np.random.default_rng(0)
    one, two = (components_of(Spec(family_named("gaussian"), k, 1)) for k in (1, 2))
    null = Mixture(np.ones(1), np.zeros((1, 1)), np.ones((1, 1, 1)))
    real = Replicates(rng.normal(size=(400, n, 1)), np.ones((400, n)))
    ours = [rows for _ in range(4) for rows in likelihood_ratio._replicates(one, null, n, rng)]
    expected, *gains = (likelihood_ratio._gains(one, two, null, r, rng) for r in (real, *ours))
    assert stats.mannwhitneyu(np.concatenate(gains), expected).pvalue > 0.01


def test_a_small_narrow_component_of_summarised_data_is_significant():
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(size=20_000), rng.normal(2, 0.01, 100))
    assert mixcheck.select(x, n_components=[1, 2], lrt=True).table["lrt_p"][1] == 0.01
