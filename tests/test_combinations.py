"""Options that are right alone must be right together, in every number that is reported."""

from itertools import combinations

import numpy as np
import pytest
from combined import PAIRS, Case, covering
from numpy.testing import assert_allclose
from scipy import special, stats
from support import codes, scipy_components
from unsampled import unsampled

import mixcheck
from mixcheck import Observations
from mixcheck.core.combinations import OPTIONS, REFUSED


def cases(*seeds):
    found = [
        Case(options, 100 * seed + i) for seed in seeds for i, options in enumerate(covering(seed))
    ]
    return [pytest.param(each, id="-".join([each.family, *each.options])) for each in found]


def test_the_draws_hold_every_pair_that_is_not_refused():
    assert {frozenset(p) for options in covering(0) for p in combinations(options, 2)} == PAIRS


@pytest.mark.parametrize("pair", REFUSED, ids="-".join)
def test_any_other_pair_is_refused_with_the_reason(pair):
    def ask():
        x = np.random.default_rng(0).gamma(2, size=(30, 2) if "columns" in pair else 30)
        if "scipy" in pair:
            x = stats.CensoredData(x[:20], right=x[20:])
        if "partitioned" in pair:
            x = pytest.importorskip("dask.array").from_array(x)
        stated = {"censored": {"event": np.ones(30)}, "rounded": {"rounded_to": 1}}
        stated = (stated | {"truncated": {"truncated_below": 0}}).get(pair[1])
        name = {"weights": "sample_weight"}.get(pair[1], pair[1])
        single = {"point_mass": "zero", "ordered": True}
        options = {} if stated else {name: single.get(name, np.arange(30) % 2)}
        mixcheck.check(Observations(x, **stated) if stated else x, "gaussian", 1, **options)

    with pytest.raises(mixcheck.InputError) as refusal:
        ask()
    assert all(text in str(refusal.value) for text in (*map(OPTIONS.get, pair), REFUSED[pair]))


def assert_reports_what_scipy_does(result, case):
    """Returns the first weight's standard error."""
    named, has = result.mle.values, case.options.__contains__
    assert_allclose(result.n, case.counts.sum())
    assert_allclose(result.mle.log_likelihood, case.counts @ case.log_likelihoods(named), atol=1e-6)
    *weights, mass = case.pooled(named)
    assert_allclose([*result.mle.weights, named.get("point_mass", 0)], [*weights, mass], atol=1e-7)

    gain, error, influence = case.linearized(named)
    assert 0 <= gain < 1e-3
    assert_allclose(result.shapes["standard_error"][0], error, rtol=0.01)
    if has("subjects"):
        sums = np.bincount(case.subjects, case.counts * influence)
        effect = sums @ sums / (case.counts @ influence**2)
        assert_allclose(result.shares.design_effects[0, 0], max(effect, 1), rtol=0.04)
    elif case.sampling and not has("partitioned"):
        effect = np.square(case.counts * influence).sum() / (case.counts @ influence**2)
        assert result.shares.design_effects[0, 0] > 0.99 * effect

    if not has("columns"):
        x, q = 9.0, 0.55
        assert_allclose(result.tail_probability(x)["mle"], case.tail(named, x), atol=1e-7)
        assert_allclose(result.quantile(q)["mle"], case.quantile(named, q), rtol=1e-6)
        density = np.dot(weights, [each.pdf(x) for each in scipy_components(named)])
        assert_allclose(result.density(x)["mle"], (1 - mass) * density, rtol=1e-6)
    return error


def memberships_of(result, case):
    """As reported for the rows, as they are passed anew, and by SciPy."""
    groups = case.groups if "groups" in case.options else None
    anew = result.memberships(Observations(**case.given), groups=groups)["p0"]
    own = anew if {"partitioned", "scipy"} & set(case.options) else result.memberships()["p0"]
    return own, anew, special.softmax(case.log_joint(result.mle.values), axis=0)[0]


@pytest.mark.parametrize("case", cases(0))
def test_what_em_reports(case):
    result = unsampled(case.x, case.family, 2, **case.arguments)
    assert_reports_what_scipy_does(result, case)
    own, anew, right = memberships_of(result, case)
    assert_allclose([own, anew], [right, right], atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("case", cases(1, 2))
def test_what_a_check_reports_once_it_is_saved_and_loaded(case, tmp_path):
    mixcheck.check(case.x, case.family, 2, **case.arguments).save(tmp_path / "result.nc")
    result = mixcheck.load(tmp_path / "result.nc")
    assert "disagreement" not in codes(result)
    error = assert_reports_what_scipy_does(result, case)
    assert_allclose(result.table["standard_error"][0], error, rtol=0.01)

    draws = result.posterior["posterior"].to_dataset()
    draw = {name: values.values for name, values in draws.isel(chain=1, draw=7).items()}
    assert_allclose(draw["weights"], case.pooled(draw)[:2], atol=1e-7)
    if not codes(result) & {"weakly_identified", "rival_modes"}:
        wald = result.mle.weights[0] + np.array([-1.96, 1.96]) * error
        assert_allclose(result.weight_intervals("posterior")[0], wald, atol=error)
        own, anew, right = memberships_of(result, case)
        assert np.abs(np.array([own, anew]) - right).mean() < 0.02
