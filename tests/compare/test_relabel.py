"""Relabelling of draws made elsewhere."""

from itertools import permutations

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from support import APART, FAITHFUL, clusters, ideal

import mixcheck
from mixcheck.compare import relabel


def simulated(means, sds, noise, shape=(4, 200)):
    rng, k = np.random.default_rng(0), len(means)
    return {
        "weights": rng.dirichlet(np.full(k, 1 / noise**2), shape),
        "means": rng.normal(means, noise, (*shape, k)),
        "sds": rng.lognormal(np.log(sds), noise / 2, (*shape, k)),
    }


def shuffled(named, seed=1):
    order = np.random.default_rng(seed).random(named["weights"].shape).argsort(axis=-1)
    return {name: np.take_along_axis(values, order, axis=2) for name, values in named.items()}


@pytest.mark.parametrize("method", ["stephens", "ecr", "ordering"])
def test_each_method_restores_separated_components(method):
    means = [0, 5, 10, 15, 20, 25]
    named = simulated(means, np.ones(6), 0.1)
    fixed = relabel(shuffled(named), clusters(*means, size=30), method=method)
    for name, values in named.items():
        assert_array_equal(fixed.posterior["posterior"][name], values)
    assert fixed.switching.within_chains > 0.9
    assert fixed.certainty.min() > 0.999


def test_ordering_fails_on_equal_means_where_stephens_does_not():
    x, named = (
        ideal((200, stats.norm(0, 1)), (200, stats.norm(0, 4))),
        shuffled(simulated([0, 0], [1, 4], 0.1)),
    )
    good, bad = (relabel(named, x, method=method) for method in ("stephens", "ordering"))
    assert_allclose(
        np.sort(good.posterior["posterior"]["sds"].mean(["chain", "draw"])), [1, 4], rtol=0.02
    )
    assert_allclose(bad.posterior["posterior"]["sds"].mean(["chain", "draw"]), 2.5, rtol=0.1)
    assert bad.rhat_after < 1.01  # which is why R-hat cannot be the judge


def test_stephens_ends_where_no_draw_has_a_better_permutation():
    x, named = clusters(0, 1, 2, size=20), shuffled(simulated([0, 1, 2], [1, 1, 1], 0.6, (1, 300)))
    fixed = {
        name: np.asarray(v)[0, ..., None]
        for name, v in relabel(named, x).posterior["posterior"].items()
    }
    p = special.softmax(
        np.log(fixed["weights"]) + stats.norm.logpdf(x, fixed["means"], fixed["sds"]), axis=1
    )
    divergences = [
        special.rel_entr(p[:, order], p.mean(axis=0)).sum(axis=(1, 2))
        for order in permutations(range(3))
    ]
    assert (divergences[0] <= np.min(divergences, axis=0) + 1e-4).all()


def test_mirrored_chains_are_repaired_on_data_too_large_to_hold_per_draw():
    named = simulated([0, 30], [1, 1], 0.1)
    for values in named.values():
        values[:2] = values[:2, :, ::-1].copy()
    fixed = relabel(named, clusters(0, 30, size=200_000), "gaussian")
    assert fixed.rhat_before > 1.5 > 1.01 > fixed.rhat_after
    assert fixed.switching[:2] == (True, 0)


def test_a_tree_with_its_own_names_carries_other_variables_along():
    named = shuffled(simulated([0, 30], [1, 2], 0.1))
    axes = ("chain", "draw", "group")
    posterior = xr.Dataset(
        {
            "w": (axes, named["weights"]),
            "mu": (axes, named["means"]),
            "sigma": (axes, named["sds"]),
            "effect": (("chain", "draw", "arm", "group"), np.stack([named["means"]] * 2, axis=2)),
            "baseline": (("chain", "draw", "arm"), named["means"]),
        }
    )
    tree = xr.DataTree.from_dict(
        {"posterior": posterior, "observed_data": xr.Dataset({"y": ("row", APART)})}
    )
    with pytest.raises(mixcheck.InputError, match="w, mu, sigma"):
        relabel(tree, APART)
    fixed = relabel(tree, APART, names={"weights": "w", "means": "mu", "sds": "sigma"}).posterior
    assert_array_equal(fixed["posterior"]["effect"][:, :, 1], np.sort(named["means"]))
    assert_array_equal(fixed["posterior"]["baseline"], named["means"])
    assert_array_equal(tree["posterior"]["mu"], named["means"])
    assert "observed_data" in fixed.children


def test_an_unnamed_component_axis_may_come_last():
    named = shuffled(simulated([0, 30], [1, 2], 0.1))
    named["by_row"] = np.stack([named["means"]] * 5, axis=2)
    fixed = relabel(named, APART).posterior["posterior"]
    assert_array_equal(fixed["by_row"][:, :, 3], np.sort(named["means"]))


@pytest.mark.parametrize(
    ("centres", "spreads"), [([0.5, -2], 0.1), ([0.5, 0.6], 0.1), (0, [100, 0.1]), (0, [0, 1])]
)
def test_coefficients_that_happen_to_number_k_are_left_alone(centres, spreads):
    named = shuffled(simulated([0, 30], [1, 2], 0.1))
    named["beta"] = np.random.default_rng(3).normal(centres, spreads, named["means"].shape)
    named["by_arm"] = np.stack([named["means"], named["means"] + 100], axis=2)
    fixed = relabel(named, APART)
    assert fixed.permuted == ("weights", "means", "sds", "by_arm")
    assert_array_equal(fixed.posterior["posterior"]["beta"], named["beta"])
    assert_array_equal(fixed.posterior["posterior"]["by_arm"][:, :, 0], np.sort(named["means"]))


def test_one_switched_draw_does_not_disturb_the_coefficients():
    named = simulated([0, 30], [1, 2], 0.1)
    for values in named.values():
        values[0, 0] = values[0, 0, ::-1].copy()
    named["beta"] = np.random.default_rng(3).normal([0.5, -2], 0.1, named["means"].shape)
    assert_array_equal(relabel(named, APART).posterior["posterior"]["beta"], named["beta"])


def test_a_constant_or_uninformative_variable_stays_with_its_component():
    named = shuffled(simulated([0, 30], [1, 2], 0.1))
    named["noise"] = np.random.default_rng(3).normal(size=named["means"].shape)
    named["concentration"] = np.broadcast_to([1, 4], named["means"].shape)
    fixed = relabel(named, APART)
    for name in ("noise", "concentration"):
        expected = np.take_along_axis(named[name], fixed.permutations, axis=2)
        assert_array_equal(fixed.posterior["posterior"][name], expected)


def test_without_switching_the_user_says_what_is_renumbered():
    named = simulated([30, 0], [1, 2], 0.1)
    named["spread"] = named["sds"] ** 2
    named["beta"] = np.random.default_rng(3).normal([0.5, -2], 0.1, named["means"].shape)
    with pytest.raises(mixcheck.InputError, match="whether 'beta' has one value for each"):
        relabel(named, APART, also="spread")
    with pytest.raises(mixcheck.InputError, match="'means' belongs to the components"):
        relabel(named, APART, leave="means")
    fixed = relabel(named, APART, also="spread", leave="beta").posterior["posterior"]
    assert_array_equal(fixed["beta"], named["beta"])
    assert_array_equal(fixed["spread"], named["spread"][..., ::-1])


def test_a_function_of_ordered_means_is_not_taken_for_an_unrelated_variable():
    named = simulated([0, 0], [1, 4], 0.1)
    order = named["means"].argsort()
    named = {name: np.take_along_axis(values, order, axis=2) for name, values in named.items()}
    x = ideal((200, stats.norm(0, 1)), (200, stats.norm(0, 4)))
    with pytest.raises(mixcheck.InputError, match="whether 'medians'"):
        relabel(named | {"medians": np.exp(named["means"])}, x)


@pytest.mark.parametrize(("first", "dtype"), [(0, int), (1, float)], ids=["PyMC", "Stan"])
def test_the_rows_labels_are_recoded_and_other_whole_numbers_are_not(first, dtype):
    named, rng = shuffled(simulated([0, 10, 20], [1, 1, 1], 0.1)), np.random.default_rng(2)
    truth = rng.integers(3, size=90)
    x = rng.normal(10 * truth)
    labels = np.abs(x[:, None] - named["means"][:, :, None]).argmin(axis=-1)
    others = {"flag": rng.binomial(1, 0.05, labels.shape), "site": truth + 0 * labels}
    fixed = relabel(named | others | {"z": (labels + first).astype(dtype)}, x)
    posterior = fixed.posterior["posterior"]
    assert fixed.recoded == ("z",)
    assert posterior["z"].dtype == dtype
    assert (posterior["z"] == truth + first).all()
    for name, values in others.items():
        assert_array_equal(posterior[name], values)


def test_precisions_serve_in_place_of_sds():
    named = simulated([0, 0], [1, 4], 0.1)
    draws = shuffled(named)
    draws["tau"] = draws.pop("sds") ** -2
    x = ideal((200, stats.norm(0, 1)), (200, stats.norm(0, 4)))
    tau = relabel(draws, x, names={"precisions": "tau"}).posterior["posterior"]["tau"]
    assert_allclose(np.sort(tau.mean(["chain", "draw"])), [1 / 16, 1], rtol=0.02)


def test_our_own_raw_chains_relabel_to_our_posterior(faithful_2d):
    raw = faithful_2d.posterior["chains"].to_dataset()[["weights", "means", "covariances"]]
    fixed = relabel(raw, FAITHFUL).posterior["posterior"]
    assert_array_equal(fixed["covariances"], faithful_2d.posterior["posterior"]["covariances"])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda named: {name: values[0] for name, values in named.items()}, r"\(chain, draw, K\)"),
        (lambda named: named | {"sds": -named["sds"]}, "must be positive"),
        (lambda named: named | {"means": named["means"][:, :9]}, "same"),
        (lambda named: list(named.values()), "not a list"),
    ],
)
def test_malformed_draws_are_refused(change, cause):
    with pytest.raises(mixcheck.InputError, match=cause):
        relabel(change(simulated([0, 30], [1, 1], 0.1)), APART)
