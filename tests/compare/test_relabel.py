"""Relabelling of draws made elsewhere."""

from itertools import permutations

import jax
import numpy as np
import numpyro
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from numpyro import distributions as dist
from numpyro.infer import MCMC, NUTS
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
    fixed = relabel(tree, APART).posterior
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


@pytest.mark.parametrize("switch", [shuffled, dict], ids=["switched", "only renumbered"])
def test_an_unnamed_axis_is_listed_until_the_user_says_what_it_is(switch):
    named, rng = simulated([30, 0], [1, 2], 0.1), np.random.default_rng(3)
    named = switch(named | {"effect": rng.normal([5, -5], 1, named["means"].shape)})
    named["beta"] = rng.normal([0.5, -2], 0.1, named["means"].shape)
    named["concentration"] = np.broadcast_to([1, 4], named["means"].shape)
    unsure = relabel(named, APART)
    assert unsure.still_switched == unsure.untouched == ("effect", "beta", "concentration")
    for name in unsure.untouched:
        assert_array_equal(unsure.posterior["posterior"][name], named[name])
    with pytest.raises(mixcheck.InputError, match="'means' belongs to the components"):
        relabel(named, APART, leave="means")
    fixed = relabel(named, APART, also="effect", leave=["beta", "concentration"])
    assert not fixed.untouched
    assert_array_equal(fixed.posterior["posterior"]["beta"], named["beta"])
    assert_allclose(fixed.posterior["posterior"]["effect"].mean("draw"), [[-5, 5]] * 4, atol=0.3)


def test_an_exact_function_of_a_parameter_follows_it_and_a_close_one_is_only_listed():
    named = simulated([0, 0], [1, 4], 0.1)
    order = named["means"].argsort()
    drawn = {name: np.take_along_axis(values, order, axis=2) for name, values in named.items()}
    drawn |= {"medians": np.exp(drawn["means"]), "tau": np.float32(drawn["sds"] ** -2)}
    drawn["near"] = np.random.default_rng(0).normal(drawn["sds"], 0.01)
    fixed = relabel(drawn, ideal((200, stats.norm(0, 1)), (200, stats.norm(0, 4))))
    posterior = fixed.posterior["posterior"]
    assert_allclose(posterior["medians"], np.exp(posterior["means"]))
    assert_allclose(posterior["tau"], posterior["sds"] ** -2, rtol=1e-6)
    assert fixed.still_switched == ("near",)


@pytest.mark.parametrize("first", [0, 1])
def test_predicted_labels_are_listed_and_recoded_on_request(first):
    (_, drawn), rng = mirrored(), np.random.default_rng(0)
    drawn["z_rep"] = first + (rng.random((4, 200, len(APART))) < drawn["weights"][..., 1:])
    drawn["z_new"] = drawn["z_rep"][..., 0]
    assert relabel(drawn, APART).still_switched == ("z_rep", "z_new")
    fixed = relabel(drawn, APART, also=["z_rep", "z_new"])
    assert fixed.recoded == ("z_rep", "z_new")
    shares = (fixed.posterior["posterior"]["z_rep"] - first).mean(["draw", "z_rep_dim_0"])
    assert_allclose(shares, 51 / 202, atol=0.01)


def test_labels_that_the_model_has_sorted_already_are_not_recoded():
    named = simulated([0, 30], [1, 2], 0.1)
    drawn = {name: np.concatenate([v[:3], v[3:, :, ::-1]]) for name, v in named.items()}
    drawn["is_high"] = np.broadcast_to(APART > 15, (4, 200, len(APART)))
    assert_array_equal(relabel(drawn, APART).posterior["posterior"]["is_high"], drawn["is_high"])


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
    ours = faithful_2d.posterior["posterior"]["covariances"]
    assert_allclose(fixed["covariances"], ours, rtol=1e-14)  # a product's last bit may differ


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


def mirrored():
    """APART's components, in order and with the labels of the last two chains swapped."""
    named = simulated([0, 30], [1, 2], 0.1)
    named["weights"] = np.random.default_rng(4).dirichlet([151, 51], (4, 200))
    return named, {name: np.concatenate([v[:2], v[2:, :, ::-1]]) for name, v in named.items()}


def gaps_between(means):
    return means[..., :, None] - means[..., None, :]


def test_every_component_axis_is_permuted_in_every_group_of_the_same_draws():
    (named, drawn), axes = mirrored(), ("chain", "draw", "k")
    posterior = xr.Dataset({name: (axes, values) for name, values in drawn.items()})
    posterior = posterior.assign_coords(chain=range(4), draw=range(200))
    posterior["gap"] = (*axes, "to"), gaps_between(drawn["means"])
    others = {
        "predictions": posterior[["means"]].isel(draw=slice(None, None, 5)),
        "prior": posterior[["means"]],
        "sample_stats": xr.Dataset({"diverging": (axes[:2], drawn["means"][..., 0] > 30.2)}),
    }
    tree = xr.DataTree.from_dict({"posterior": posterior, **others})
    fixed = relabel(tree, APART)
    assert_array_equal(fixed.posterior["posterior"]["gap"], gaps_between(named["means"]))
    assert_array_equal(fixed.posterior["predictions"]["means"], named["means"][:, ::5])
    assert "predictions/means" in fixed.permuted
    for group in ("prior", "sample_stats"):
        assert fixed.posterior[group].identical(tree[group])


def test_without_switching_the_user_says_which_axes_of_a_square_are_renumbered():
    named = simulated([30, 0], [1, 2], 0.1)
    named["gap"] = gaps_between(named["means"])
    with pytest.raises(mixcheck.InputError, match="which axes of 'gap'"):
        relabel(named, APART, also="gap")
    fixed = relabel(named, APART, also={"gap": (0, 1)}).posterior["posterior"]
    assert_array_equal(fixed["gap"], gaps_between(named["means"][..., ::-1]))


@pytest.mark.parametrize("own", [0, 1], ids=["log_mix", "Bernoulli"])
def test_one_weight_a_shared_sd_and_a_variable_for_each_mean(own):
    named, drawn = mirrored()
    draws = {"p": drawn["weights"][..., own], "sd": named["sds"][..., 0]}
    draws |= {"a": drawn["means"][..., 0], "b": drawn["means"][..., 1]}
    fixed = relabel(draws, APART, names={"weights": "p", "means": ["a", "b"], "sds": "sd"})
    posterior = fixed.posterior["posterior"]
    assert_allclose(posterior["p"], named["weights"][..., own])
    assert_array_equal(posterior["b"], named["means"][..., 1])
    assert_array_equal(posterior["sd"], draws["sd"])
    assert fixed.permuted == ("p", "a", "b")


def test_what_cannot_be_repaired_is_named():
    named, drawn = mirrored()
    drawn |= {"p": drawn["weights"][..., 0], "gap": np.diff(drawn["means"])[..., 0]}
    fixed = relabel(drawn | {"total": named["sds"].sum(axis=-1)}, APART)
    assert_array_equal(fixed.posterior["posterior"]["p"], named["weights"][..., 0])
    assert fixed.still_switched == ("gap",)
    assert "between chains" in repr(fixed)
    assert fixed.untouched == ("gap", "total")
    assert "may still be switched: 'gap'" in repr(fixed)


def test_fixed_values_need_no_variable_and_may_rule_switching_out():
    named, drawn = mirrored()
    draws = {"means": drawn["means"]}
    with pytest.raises(mixcheck.InputError, match="fixed="):
        relabel(draws, APART)
    fixed = relabel(draws, APART, fixed={"weights": [0.5, 0.5], "sds": [1, 1]})
    assert_array_equal(fixed.posterior["posterior"]["means"], named["means"])
    unlike = relabel(draws, APART, fixed={"weights": [0.75, 0.25], "sds": [1, 1]})
    assert not unlike.renumbered
    assert unlike.rhat_after > 1.5


def test_named_components_keep_their_meaning():
    named = simulated([30, 0], [1, 2], 0.1)
    drawn = {name: np.concatenate([v[:1, :, ::-1], v[1:]]) for name, v in named.items()}
    axes, coords = ("chain", "draw", "kind"), {"kind": ["slow", "fast"]}
    posterior = xr.Dataset({name: (axes, values) for name, values in drawn.items()}, coords)
    fixed = relabel(posterior, APART).posterior["posterior"]
    assert_array_equal(fixed["means"].sel(kind="slow"), named["means"][..., 0])


@pytest.mark.parametrize(
    ("family", "centres"),
    [
        ("gamma", {"shapes": [30, 30], "scales": [0.1, 1]}),
        ("weibull", {"shapes": [6, 6], "scales": [3, 30]}),
        (None, {"rates": [1, 0.02]}),
        (None, {"log_means": [1, 3.4], "log_sds": [0.2, 0.2]}),
        (None, {"locations": [3, 30], "scales": [1, 5], "dfs": [4, 4]}),
    ],
)
def test_every_family_is_relabelled_on_censored_rows(family, centres):
    rng, x = np.random.default_rng(0), ideal(*((60, stats.gamma(30, 0, s)) for s in (0.1, 1)))
    named = {"weights": rng.dirichlet([60, 60], (2, 50))}
    named |= {name: rng.lognormal(np.log(v), 0.05, (2, 50, 2)) for name, v in centres.items()}
    rows = mixcheck.Observations(np.minimum(x, 33), event=x < 33)
    fixed = relabel(shuffled(named), rows, family).posterior["posterior"]
    for name, values in named.items():
        assert_array_equal(fixed[name], values)
    if family:
        with pytest.raises(mixcheck.InputError, match="give the family"):
            relabel(named, rows)


def test_an_mcmc_brings_its_statistics():
    def model():
        numpyro.sample("means", dist.Normal(np.array([30.0, 0]), 0.1).to_event())

    mcmc = MCMC(NUTS(model), num_warmup=20, num_samples=20, progress_bar=False)
    mcmc.run(jax.random.key(0), extra_fields=("potential_energy", "num_steps"))
    tree = relabel(mcmc, APART, fixed={"weights": [0.5, 0.5], "sds": [1, 1]}).posterior
    assert set(tree["sample_stats"]) == {"diverging", "lp", "n_steps"}
    assert_array_equal(tree["sample_stats"]["lp"][0], -mcmc.get_extra_fields()["potential_energy"])
