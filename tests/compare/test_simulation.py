"""Replicates are recorded as the data were."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import blobs, estimated, observed, two_of, with_holes

import mixcheck
from mixcheck.compare.simulation import Simulator, bootstrap

X = two_of("gamma")


def replicate(x, family="gamma", k=2, **options):
    solution = estimated(x, family, k, **options).solution
    rows = Simulator(solution, rounded=True).rows(20_000, np.random.default_rng(0))
    return rows.take(np.repeat(np.arange(len(rows)), rows.counts.astype(int)))


def shares_by_form(rows):
    left, right = rows.lower == -np.inf, rows.upper == np.inf
    return np.mean([left, right, rows.lower == rows.upper, rows.upper == 0], axis=1)


@pytest.mark.parametrize(
    "forms",
    [
        ("right",),
        ("left",),
        ("interval",),
        ("zero",),
        ("never",),
        ("right", "left", "interval"),
        ("right", "entry"),
    ],
    ids=str,
)
def test_each_form_keeps_its_share_of_the_rows(forms):
    seen = observed(X, *forms)
    rows = replicate(seen.observations, point_mass=seen.point_mass)
    assert_allclose(shares_by_form(rows), shares_by_form(seen), atol=0.02)


def test_a_common_limit_stays_the_limit():
    rows = replicate(mixcheck.Observations(np.minimum(X, 15), event=X < 15))
    assert set(rows.lower[rows.upper == np.inf]) == {15}
    assert rows.lower.max() == 15


def test_random_limits_keep_their_distribution():
    limits = np.random.default_rng(0).uniform(0, 20, len(X))
    rows = replicate(mixcheck.Observations(np.minimum(X, limits), event=limits > X))
    assert stats.ks_2samp(rows.lower[rows.upper == np.inf], limits[limits <= X]).pvalue > 0.5


def test_rows_that_were_inspected_once_are_so_again():
    times = np.resize([4.0, 6, 9, 13, 16], len(X))
    lower, upper = np.where(times < X, times, -np.inf), np.where(times < X, np.inf, times)
    rows = replicate(mixcheck.Observations(lower=lower, upper=upper), k=1)
    assert (np.isinf(rows.lower) != np.isinf(rows.upper)).all()
    inspected, counts = np.unique(
        np.where(np.isinf(rows.lower), rows.upper, rows.lower), return_counts=True
    )
    assert (inspected.tolist(), set(counts)) == ([4, 6, 9, 13, 16], {4000})


@pytest.mark.parametrize("form", ["truncated", "entry"])
def test_truncated_rows_follow_the_fit_within_their_windows(form):
    seen = observed(X, form)
    rows = replicate(seen.observations)
    below, above = rows.column("truncated_below"), rows.column("truncated_above")
    assert ((below <= rows.lower) & (rows.upper <= above)).all()
    assert set(below) == set(seen.below)
    assert stats.ks_2samp(rows.lower, seen.lower).statistic < 0.02


def test_a_histogram_keeps_its_edges():
    edges = np.array([-np.inf, 3, 4, 5, 6, 8, 11, 12, 14, 17, np.inf])
    counts = np.histogram(X, edges)[0]
    rows = replicate(mixcheck.Observations(lower=edges[:-1], upper=edges[1:]), sample_weight=counts)
    assert set(zip(rows.lower, rows.upper, strict=True)) == set(pairwise(edges))
    assert_allclose(np.unique(rows.upper, return_counts=True)[1] / 20_000, counts / 500, atol=0.01)


def test_stated_rounding_gives_the_same_cells():
    rows = replicate(mixcheck.Observations(np.round(X * 2) / 2, rounded_to=0.5))
    assert_allclose(rows.upper - rows.lower, 0.5)
    assert_allclose(rows.upper % 0.5, 0.25)


def test_a_grid_that_the_values_show_is_kept():
    rows = replicate(mixcheck.Observations(np.round(X * 2) / 2))
    assert (rows.lower % 0.5 == 0).mean() > 0.99


def test_each_group_keeps_its_size_and_its_weights():
    seen = observed(X, "groups")
    rows = replicate(seen.observations, groups=seen.groups)
    for group in (0, 1):
        ours, theirs = rows.lower[rows.column("group") == group], X[seen.groups == group]
        assert_allclose(len(ours) / 20_000, len(theirs) / 500, atol=1e-3)
        assert_allclose((ours > 10).mean(), (theirs > 10).mean(), atol=0.02)


def test_missing_cells_keep_their_patterns():
    x = with_holes(blobs())
    rows = replicate(mixcheck.Observations(x), "gaussian")
    assert_allclose(np.isnan(rows.values).mean(axis=0), np.isnan(x).mean(axis=0), atol=1e-3)


def test_the_bootstrap_of_censored_and_truncated_rows_has_the_standard_errors_spread():
    solution = estimated(
        observed(two_of("weibull"), "right", "entry").observations, "weibull"
    ).solution
    weights = bootstrap(solution, 200, np.random.default_rng(0)).weights[:, 0]
    error = solution.errors.of(lambda mixture: mixture.weights)[0]
    assert_allclose(weights.std(), error, rtol=0.15)
    assert_allclose(weights.mean(), solution.mle.mixture.weights[0], atol=0.25 * error)
