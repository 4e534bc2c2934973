"""Draws made elsewhere, held against our posterior."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import stats
from support import APART, FAITHFUL, clusters, codes, finding, handed_in

import mixcheck
from mixcheck.compare.diagnostics import diagnose
from mixcheck.compare.evidence.records import Evidence, Starts
from mixcheck.compare.posterior.records import Differences, Sampling, TheirDraws
from mixcheck.compare.quantities import Quantity
from mixcheck.core.families import GAUSSIAN
from mixcheck.core.model import Model


def posterior_of_apart(width=1.0, shift=0.0):
    """APART's posterior in closed form, with the labels of two chains swapped."""
    rng, shape, rows = np.random.default_rng(0), (4, 500, 2), np.array([150, 50])
    small = 0.2525 + width * (rng.beta(51, 151, shape[:2]) - 0.2525)
    parts = {
        "w": np.stack([1 - small, small], axis=-1),
        "mu": rng.normal([0, 30 + shift], width / np.sqrt(rows), shape),
        "sigma": rng.lognormal(0, width / np.sqrt(2 * rows), shape),
    }
    return {name: np.concatenate([each[:2], each[2:, :, ::-1]]) for name, each in parts.items()}


NAMES = {"weights": "w", "means": "mu", "sds": "sigma"}


def test_sound_draws_are_trusted_summarised_and_saved(tmp_path):
    result = mixcheck.check(APART, draws=posterior_of_apart(), names=NAMES)
    assert result.verdict == "trusted"
    assert finding(result, "label_switching").message.startswith("In your draws")
    result.save(tmp_path / "result.nc")
    theirs = mixcheck.load(tmp_path / "result.nc").their_draws
    assert_allclose(
        [theirs.lower[1], theirs.upper[1]], stats.beta(51, 151).interval(0.95), atol=0.005
    )
    assert theirs.sampling.rhat_before > 1.5 > 1.01 > theirs.sampling.rhat_after


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"width": 0.5}, "sure"), ({"width": 2}, "vague"), ({"shift": 0.2}, "moved")],
)
def test_draws_that_differ_are_named(change, cause):
    result = mixcheck.check(APART, draws=posterior_of_apart(**change), names=NAMES)
    assert codes(result) == {"draws_differ"}
    assert finding(result, "draws_differ").cause == cause


@pytest.mark.parametrize(
    "max_draws",
    [pytest.param(None, marks=pytest.mark.slow), 100],
    ids=["compared", "ours unsettled"],
)
def test_draws_in_other_units_are_rejected_and_stay_so_when_saved(tmp_path, max_draws):
    draws = posterior_of_apart()
    assert mixcheck.check(APART, draws=draws, max_draws=max_draws).verdict != "rejected"
    draws |= {"mu": draws["mu"] * 1.1, "sigma": draws["sigma"] * 1.1}
    mixcheck.check(APART, draws=draws, max_draws=max_draws).save(tmp_path / "result.nc")
    result = mixcheck.load(tmp_path / "result.nc")
    assert (result.verdict, result.findings[0].code) == ("rejected", "draws_differ")
    assert "same units" in result.step.text
    assert "The draws were read with weights=w, means=mu, sds=sigma." in result.notes


@pytest.mark.slow
def test_a_ts_scales_are_not_compared_but_must_describe_the_rows():
    draws = posterior_of_apart() | {"nu": np.random.default_rng(0).uniform(20, 60, (4, 500))}
    assert "draws_differ" not in codes(mixcheck.check(APART, draws=draws))
    assert mixcheck.check(APART, draws=draws | {"sigma": 3 * draws["sigma"]}).verdict == "rejected"


def test_one_chain_on_a_lower_maximum_is_named():
    rng, shape = np.random.default_rng(0), (4, 200)
    draws = {
        "weights": rng.dirichlet([200, 100], shape),
        "means": rng.normal([5, 25], [0.35, 0.1], (*shape, 2)),
        "sds": rng.lognormal(np.log([5.1, 1]), 0.06, (*shape, 2)),
    }
    draws["weights"][2] = draws["weights"][2, :, ::-1]
    draws["means"][2] += [-5, -7.6]
    draws["sds"][2] *= [1 / 5.1, 7.6]
    result = mixcheck.check(clusters(0, 10, 25), draws=draws)
    assert result.verdict == "rejected"
    assert "Your chain 3 stayed" in finding(result, "local_optimum").message
    assert finding(result, "sampler_unresolved").cause == "draws"


def test_each_groups_weights_are_compared_and_found_by_name():
    late = np.where(APART > 15, np.arange(200) % 5 > 0, np.arange(200) % 5 < 2)
    counts = pd.crosstab(late, APART > 15).to_numpy()
    rng, draws = np.random.default_rng(0), posterior_of_apart()
    weights = np.stack([rng.dirichlet(1 + each, (4, 500)) for each in counts], axis=2)
    weights[2:] = weights[2:, ..., ::-1]
    axes, groups = ("chain", "draw", "k"), np.where(late, "late", "early")
    posterior = xr.Dataset({"means": (axes, draws["mu"]), "sds": (axes, draws["sigma"])})
    posterior["group_weights"] = ("chain", "draw", "when", "k"), weights
    named = posterior.assign_coords(when=["early", "late"])  # the rows begin with a late one
    assert "draws_differ" not in codes(mixcheck.check(APART, draws=named, groups=groups))
    unnamed = mixcheck.check(APART, draws=posterior, groups=groups)
    assert "weight in the group" in finding(unnamed, "draws_differ").message


def test_draws_bring_their_constraints():
    draws = posterior_of_apart()
    draws |= {"w": np.full((4, 500, 2), 0.5), "sigma": draws["sigma"][..., 0]}
    implied, _ = handed_in(APART, draws=draws, names=NAMES)
    assert (implied.covariance_type, dict(implied.fixed)) == ("tied", {"weights": (0.5, 0.5)})
    with pytest.raises(mixcheck.InputError, match="2 components"):
        handed_in(APART, draws=draws, names=NAMES, n_components=3)
    with pytest.raises(mixcheck.InputError, match="the data call for"):
        handed_in(FAITHFUL, draws=draws, names=NAMES)


@pytest.mark.parametrize(
    ("rhat", "shortfall", "rank", "ratio", "expected"),
    [
        (1.0, 0, np.nan, 1.2, set()),
        (1.0, 0, np.nan, 0.5, {"draws_differ"}),
        (1.05, 0, np.nan, 0.5, {"draws_differ", "sampler_unresolved"}),
        (1.5, 0, np.nan, 0.5, {"sampler_unresolved"}),
        (1.0, 20, 0.0, 0.5, {"local_optimum"}),
        (1.0, 20, 0.4, 1.0, set()),  # the higher maximum is a spike that holds no mass
    ],
)
def test_the_findings_on_draws_follow_from_the_evidence(rhat, shortfall, rank, ratio, expected):
    one = np.ones(1)
    differences = Differences(0 * one, one, ratio * one, 1.4 * one)
    theirs = TheirDraws(
        Sampling(1, 1000, rhat, rhat, 900),
        (0,),
        *[one] * 4,
        shortfall * one,
        rank * one,
        differences,
    )
    known = (Model(GAUSSIAN, 1), ("x",), 100, Starts(1, at_mle=1), (Quantity("mean", 0),))
    assert {each.code for each in diagnose(Evidence(*known, their_draws=theirs))} == expected
