"""The modes' masses, against a sum over allocations that needs no sampler."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from support import WAITING, clusters, codes, draws, estimated, slow

import mixcheck
from mixcheck.compare.posterior import exploration
from mixcheck.compare.posterior.budget import Budget
from mixcheck.compare.posterior.masses import Regions, bridge
from mixcheck.compare.posterior.modes import has_collapsed
from mixcheck.core.mixture import stack
from mixcheck.models.target import Target


def log_evidence(rows, x):
    """Of one Gaussian component under the default prior: the mean exactly, the scale on a grid."""
    log_sds = np.linspace(-6, 7, 500)
    variances, n = np.exp(2 * log_sds), len(rows)
    scatter = (
        -(n - 1) / 2 * np.log(2 * np.pi * variances)
        - n * rows.var() / (2 * variances)
        - np.log(n) / 2
    )
    location = stats.norm.logpdf(rows.mean(), x.mean(), np.sqrt(4 * x.var() + variances / n))
    scale = stats.logistic.logpdf(log_sds, np.log(x.std() / 2), np.sqrt(3) / np.pi)
    return special.logsumexp(scatter + location + scale)


def exact_mass_of_a_lone_left_cluster(x):
    """One outer cluster stands alone, though up to three of its rows may join the rest."""
    x, masses = np.sort(x), []
    size = len(x) // 3
    for own in (np.arange(size), np.arange(2 * size, 3 * size)):
        terms = []
        for n_lost in range(4):
            for lost in combinations(own, n_lost):
                alone = np.isin(np.arange(len(x)), np.setdiff1d(own, lost))
                counts = special.betaln(alone.sum() + 1, (~alone).sum() + 1)
                terms.append(counts + log_evidence(x[alone], x) + log_evidence(x[~alone], x))
        masses.append(special.logsumexp(terms))
    return special.softmax(masses)[0]


def by_nuts(x):
    return mixcheck.check(x, n_components=2, sampler="nuts")


@pytest.mark.parametrize("sampler", ["auto", "nuts"])
@pytest.mark.parametrize("middle", [0, 0.9, slow(-1.5)])
def test_masses_are_exact_whether_the_split_is_even_or_not(middle, sampler):
    x = clusters(-40, middle, 40, size=16)
    exact = exact_mass_of_a_lone_left_cluster(x)
    result = mixcheck.check(x, n_components=2, sampler=sampler)
    assert middle == 0 or 0.05 < min(exact, 1 - exact) < 0.3
    assert "rival_modes" in codes(result)
    assert result.sampling.reweighted == (sampler == "nuts")
    assert_allclose(result.modes["mass"][0], max(exact, 1 - exact), atol=0.025)
    sds = np.sqrt(draws(result, "covariances"))
    narrow = np.take_along_axis(draws(result, "means"), sds.argmin(axis=1)[:, None], axis=1)
    assert_allclose((narrow < 0).mean(), exact, atol=0.025)


def test_a_mode_with_chains_but_little_mass_is_no_rival():
    result = by_nuts(clusters(-40, 3.5, 40, size=16))
    assert result.modes["chains"][:2].tolist() == [2, 2]
    assert result.modes["mass"][1] < 0.01
    assert "rival_modes" not in codes(result)
    assert (draws(result, "means")[:, 0] < -35).mean() > 0.98


@pytest.mark.parametrize("n_draws", [0, 4000])
def test_the_bridge_finds_a_known_integral(n_draws):
    rng, target, proposal = np.random.default_rng(0), stats.gamma(5), stats.norm(5, 4)
    at_draws, at_proposals = (
        7 + target.logpdf(points) - proposal.logpdf(points)
        for points in (target.rvs(n_draws, rng), proposal.rvs(8000, rng))
    )
    assert_allclose(bridge(at_draws, at_proposals), 7, atol=0.03)


def test_a_spike_too_narrow_to_hold_its_own_row_is_no_mode():
    solution = estimated(WAITING).solution
    layout, mle = solution.layout, solution.mle.mixture
    target = Target(layout, solution.rows, mixcheck.Prior().scaled_to(solution.data, layout))
    spike = mle._replace(scales=mle.scales * np.array([1, 1e-17])[:, None, None])
    assert has_collapsed(target, layout.pack(stack([mle, spike]))).tolist() == [False, True]


def test_a_mode_with_mass_gets_chains_though_it_had_none_at_first(monkeypatch):
    monkeypatch.setattr("mixcheck.compare.posterior.nuts._MOST_FIRST_MODES", 1)
    x = clusters(-40, 0.9, 40, size=16)
    exact, result = exact_mass_of_a_lone_left_cluster(x), by_nuts(x)
    assert result.modes["chains"][:2].tolist() == [4, 2]
    assert result.sampling.resolved
    assert_allclose(result.modes["mass"][0], max(exact, 1 - exact), atol=0.025)


def test_a_few_stray_draws_do_not_decide_a_mass():
    solution = estimated(clusters(-40, 0, 40, size=16)).solution
    found = exploration.explore_posterior(solution, mixcheck.Prior(), "nuts", Budget(100))
    regions, mode = Regions(found.sampled_modes, solution.anchors), found.sampled_modes[1]
    strays = mode.vector + 30 * mode.factor.T[:3]
    without, among = (
        regions.log_mass(1, own, np.full(len(own), mode.log_density), np.random.default_rng(0))
        for own in (strays[:0], strays)
    )
    assert among == without
    assert_allclose(among, mode.laplace_log_mass, atol=0.5)
