"""The names, layouts and files of draws made elsewhere."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from support import APART, clusters

import mixcheck
from mixcheck.compare import relabel
from mixcheck.compare.relabelling.implied import implied_model
from mixcheck.compare.relabelling.reading import Sampled
from mixcheck.compare.request import Specification

SHAPE = (4, 30)


def around(*centres, noise=0.02):
    rng = np.random.default_rng(len(centres))
    return np.array(centres) + rng.normal(0, noise, (*SHAPE, *np.shape(centres)))


def swapped(values, axis=2):
    """With the other labels in the last two chains."""
    return np.concatenate([values[:2], np.flip(values[2:], axis)])


WEIGHTS = np.random.default_rng(0).dirichlet([150, 50], SHAPE)
PAIR, ONE = around(3, 30), around(4)[..., 0]


def read(variables, names=None, family="auto", **options):
    """Variables whose names end in ! sum to one, and those that end in ? are single weights."""
    kinds = {"!": WEIGHTS, "?": WEIGHTS[..., 0]}
    draws = {name.strip("!?"): kinds.get(name[-1], PAIR) for name in variables.split()}
    return Sampled.read(
        draws, mixcheck.Observations(APART + 5), names, Specification.of(family, None, **options)
    )


@pytest.mark.parametrize(
    ("variables", "options", "family", "expected"),
    [
        ("w! mu sigma", {}, "gaussian", "weights=w means=mu sds=sigma"),
        ("theta? mu sigma alpha", {}, "gaussian", "weights=theta means=mu sds=sigma"),
        ("p? pi! loc sigma2", {}, "gaussian", "weights=pi means=loc covariances=sigma2"),
        (
            "lambda! theta mu sigma nu",
            {},
            "student_t",
            "weights=lambda locations=mu scales=sigma dfs=nu",
        ),
        (
            "w! mu sigma",
            {"family": "lognormal"},
            "lognormal",
            "weights=w log_means=mu log_sds=sigma",
        ),
        ("w! alpha beta", {"family": "gamma"}, "gamma", "weights=w shapes=alpha rates=beta"),
        ("w! alpha beta", {"family": "weibull"}, "weibull", "weights=w shapes=alpha scales=beta"),
        ("p! lambda", {"family": "exponential"}, "exponential", "weights=p rates=lambda"),
        (
            "w! mu tau",
            {"names": {"precisions": "tau"}},
            "gaussian",
            "weights=w means=mu precisions=tau",
        ),
        (
            "w! alpha",
            {"family": "gamma", "fixed": {"rates": [1, 1]}},
            "gamma",
            "weights=w shapes=alpha",
        ),
        ("w! mu sds", {"fixed": {"sds": [1, 1]}}, "gaussian", "weights=w means=mu sds=sds"),
        ("w! mu s rates", {"names": {"sds": "s"}}, "gaussian", "weights=w means=mu sds=s"),
        ("w! shapes", {"fixed": {"rates": [1, 1]}}, "gamma", "weights=w shapes=shapes"),
        ("w! lam alpha", {"names": {"rates": "lam"}}, "exponential", "weights=w rates=lam"),
        ("w! mu sigma", {"fixed": {"sds": [1, 1]}}, "gaussian", "weights=w means=mu"),
        (
            "weights! w! means sds mu sigma nu",
            {},
            "gaussian",
            "weights=weights means=means sds=sds",
        ),
    ],
)
def test_the_usual_names_need_no_telling(variables, options, family, expected):
    found = read(variables, **options)
    assert found.model.family.name == family
    assert {f"{ours}={own}" for ours, (own,) in found.sources.items()} == set(expected.split())


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ("theta! pi! mu sigma", "Both theta and pi could give the weights"),
        ("w! mu sigma sd", "Both sigma and sd"),
        ("w! alpha beta", "gamma or the weibull"),
        ("w! locs scales", "gaussian or .* exponential"),
        ("weights! means sds dfs", "Say which"),
        ("w! mu tau", "Say which"),
        ("w! lambda", "Say which"),
        ("theta mu sigma", "Say which"),
        ("p? shares! mu sigma", "Say which"),
    ],
)
def test_names_that_could_mean_two_things_are_refused(variables, cause):
    with pytest.raises(mixcheck.InputError, match=cause):
        read(variables)


def test_rows_in_other_units_or_of_another_family_are_refused():
    x = clusters(10, 30)
    draws = {"w": WEIGHTS, "mu": np.log(around(10, 30)), "sigma": around(0.1, 0.04, noise=0.001)}
    assert not relabel(draws, x, "lognormal").renumbered
    assert not relabel(draws, np.log(x)).renumbered
    with pytest.raises(mixcheck.InputError, match="same units, or give the family"):
        relabel(draws, x)


# As many columns as components.

MEANS = around([0, 8], [9, 1], noise=0.1)


def rows(sds):
    labels = np.repeat([0, 1], [150, 50])
    centres = np.array([[0, 8], [9, 1]])[labels]
    return np.random.default_rng(0).normal(centres, np.broadcast_to(sds, (2, 2))[labels])


def test_a_vector_for_each_component_is_exchanged_whole():
    drawn = swapped(MEANS)
    draws = {"w": swapped(WEIGHTS), "a": drawn[:, :, 0], "b": drawn[:, :, 1]}
    draws |= {"a_raw": np.random.default_rng(0).normal(draws["a"])}
    options = {"names": {"means": ["a", "b"]}, "fixed": {"sds": [1, 1]}}
    fixed = relabel(draws, rows(1), **options)
    assert_array_equal(np.stack([fixed.posterior["posterior"][n] for n in "ab"], axis=2), MEANS)
    assert (fixed.permuted, fixed.still_switched) == (("w", "a", "b"), ("a_raw",))
    with pytest.raises(mixcheck.InputError, match="3 means for 2 components"):
        relabel(draws, rows(1), **options | {"names": {"means": ["a", "b", "a_raw"]}})


@pytest.mark.parametrize("turned", [False, True], ids=["(K, d)", "(d, K)"])
@pytest.mark.parametrize(
    ("sds", "truth", "own"),
    [
        (around(0.5, 2), [[0.5], [2]], True),
        (around(1, 1), 1, True),
        (around(0.5, 2), [0.5, 2], False),
        (around([0.5, 1], [2, 0.3]), [[0.5, 1], [2, 0.3]], True),
    ],
    ids=["spherical", "alike", "shared", "diag"],
)
def test_the_rows_show_which_axis_is_the_components(turned, sds, truth, own):
    means, axis = (MEANS.swapaxes(2, 3), 3) if turned else (MEANS, 2)
    draws = {"w": swapped(WEIGHTS), "mu": swapped(means, axis)}
    fixed = relabel(draws | {"sigma": swapped(sds) if own else sds}, rows(truth))
    assert_array_equal(fixed.posterior["posterior"]["mu"], means)
    assert_array_equal(fixed.posterior["posterior"]["sigma"], sds)


def test_named_dimensions_decide_where_the_rows_cannot():
    sds, effect = around(1, 1), around([0, 0], [0, 0])
    posterior = xr.Dataset(
        {
            "mu": (("chain", "draw", "column", "k"), swapped(MEANS).swapaxes(2, 3)),
            "sigma": (("chain", "draw", "column"), sds),
            "effect": (("chain", "draw", "arm", "k"), swapped(effect, 3)),
            "square": (("chain", "draw", "k", "k_bis"), effect),
        }
    )
    fixed = relabel(posterior, rows(1), fixed={"weights": [0.5, 0.5]})
    assert (fixed.permuted, fixed.still_switched) == (("mu", "effect"), ("square",))
    assert_array_equal(fixed.posterior["posterior"]["sigma"], sds)
    assert_array_equal(fixed.posterior["posterior"]["effect"], effect)


def test_a_symmetric_square_is_a_tied_covariance_and_another_is_diag():
    draws = {"w": swapped(WEIGHTS), "mu": swapped(MEANS)}
    tied = (ONE / 4)[..., None, None] * np.array([[1, 0.2], [0.2, 1]])
    for values, kind in ((tied, "tied"), (around([1, 2], [3, 4]), "diag")):
        found = Sampled.read(
            draws | {"Sigma": values},
            mixcheck.Observations(rows(1)),
            None,
            Specification(None, None),
        )
        assert implied_model(found.model, found.mixture, any_type=True).covariance_type == kind


# CmdStan's files, in the form that version 2.39 writes.

COLUMNS = "lp__,divergent__,theta.1,theta.2,mu.1.1,mu.2.1,mu.1.2,mu.2.2,sigma,odd"
SETTINGS = """\
# method = sample (Default)
#   sample
#     num_warmup = 5
#     save_warmup = {}
#     thin = 2
#         metric_file =  (Default)
"""
ADAPTED = "# Adaptation terminated\n# Step size = 0.75\n# 0.0018, 0.00098\n"


def write_run(folder, save_warmup="true", adapted=ADAPTED):
    weights, means = swapped(WEIGHTS), swapped(MEANS)
    for chain in range(4):
        warm_up = "0,1,0.5,0.5,9,9,9,9,9,0\n" * (3 if save_warmup in ("true", "1") else 0)
        draws = "".join(
            f"{-draw},{int(draw == 0)},{w[0]},{w[1]},{','.join(map(str, m.T.flat))},1,nan\n"
            for draw, (w, m) in enumerate(zip(weights[chain], means[chain], strict=True))
        )
        text = f"{SETTINGS.format(save_warmup)}{COLUMNS}\n{warm_up}{adapted}{draws}# \n#  Elapsed\n"
        (folder / f"run_{8 + chain}.csv").write_text(text)
    return [folder / f"run_{8 + chain}.csv" for chain in range(4)]


@pytest.mark.parametrize(
    ("save_warmup", "adapted"), [("true", ADAPTED), ("1", ""), ("false (Default)", ADAPTED)]
)
def test_cmdstans_files_are_read_without_their_warm_up(tmp_path, save_warmup, adapted):
    files = write_run(tmp_path, save_warmup, adapted)
    (tmp_path / "data.csv").write_text("x,y\n1,2\n")
    for given in (files, tmp_path, str(tmp_path / "run_*.csv")):
        fixed = relabel(given, rows(1))
        assert_array_equal(fixed.posterior["posterior"]["mu"], MEANS)
        assert_array_equal(fixed.posterior["posterior"]["theta"], WEIGHTS)
        assert_allclose(fixed.posterior["sample_stats"]["diverging"].mean(), 1 / 30)
    assert_array_equal(relabel(files[1], rows(1)).posterior["sample_stats"]["lp"], [-np.arange(30)])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[: text.rindex(",1,nan")], "damaged or unfinished"),
        (lambda text: text[: text.rindex("-29,")], "29 draws, not 30"),
        (lambda text: text.replace("sigma", "tau"), "other columns"),
        (lambda text: text.replace("= sample", "= optimize"), "no draws"),
        (lambda text: "x,y\n1,2\n", "no CSV file from CmdStan"),
    ],
)
def test_a_file_that_is_no_whole_chain_is_refused_by_name(tmp_path, change, cause):
    files = write_run(tmp_path)
    files[2].write_text(change(files[2].read_text()))
    with pytest.raises(mixcheck.InputError, match=f"run_10.csv.* {cause}"):
        relabel(files, rows(1))


def test_a_chain_given_twice_or_not_at_all_is_refused(tmp_path):
    with pytest.raises(mixcheck.InputError, match="no CSV file"):
        relabel(tmp_path, rows(1))
    with pytest.raises(mixcheck.InputError, match="twice"):
        relabel([write_run(tmp_path)[0], tmp_path], rows(1))


def square_draws(sds):
    """Two columns and two components with sds (K, d), of which every other chain is switched."""
    rng, centres = np.random.default_rng(0), np.array([[0.0, 1], [6, 9]])
    x = rng.normal(centres[np.arange(300) % 3 // 2], np.asarray(sds)[np.arange(300) % 3 // 2])
    drawn = {
        "w": rng.dirichlet([200, 100], (4, 200)),
        "mu": rng.normal(centres, 0.08, (4, 200, 2, 2)),
        "sigma": rng.lognormal(np.log(sds), 0.04, (4, 200, 2, 2)),
    }
    for values in drawn.values():
        values[1::2] = values[1::2, :, ::-1].copy()
    return x, drawn


def test_means_and_similar_sds_that_both_have_their_components_last():
    x, drawn = square_draws([[1.0, 1.0], [1.15, 1.0]])
    turned = drawn | {name: drawn[name].swapaxes(2, 3) for name in ("mu", "sigma")}
    by_chain = relabel(turned, x).posterior["posterior"]["sigma"].mean("draw")
    assert_allclose(by_chain, [[[1, 1.15], [1, 1]]] * 4, atol=0.02)


@pytest.mark.parametrize(("second", "dimension"), [(1.1, "sigma_dim_0"), (1.0, "feature")])
def test_one_sd_for_each_column_is_not_swapped(second, dimension):
    x, drawn = square_draws([[1, second]] * 2)
    drawn["sigma"] = np.random.default_rng(1).lognormal(np.log([1, second]), 0.04, (4, 200, 2))
    axes = {"w": ["cluster"], "mu": ["cluster", "mu_dim_1"], "sigma": [dimension]}
    named = xr.Dataset({name: (["chain", "draw", *axes[name]], drawn[name]) for name in drawn})
    assert_array_equal(relabel(named, x).posterior["posterior"]["sigma"], drawn["sigma"])


def test_spherical_sds_that_would_suit_the_columns_better_are_not_taken_for_theirs():
    x, drawn = square_draws([[0.5, 4], [1, 6]])
    sds = np.random.default_rng(1).lognormal(np.log([2.85, 4.3]), 0.04, (4, 200, 2))
    drawn = {name: values[::2] for name, values in (drawn | {"sigma": sds}).items()}
    drawn["mu"] = drawn["mu"] * [-1, 1]  # so that the components are renumbered
    with pytest.raises(mixcheck.InputError, match="each component or for each column"):
        relabel(drawn, x * [-1, 1])
    fixed = relabel(drawn, x * [-1, 1], covariance_type="spherical").posterior["posterior"]
    assert_array_equal(fixed["sigma"], drawn["sigma"][..., ::-1])
    assert relabel(drawn, x * [-1, 1], shared="sds").permuted == ("w", "mu")


def test_as_many_predicted_labels_as_components_are_recoded():
    x, drawn = square_draws([[1.0, 1.0], [1.15, 1.0]])
    labels = (np.random.default_rng(1).random((4, 200, 2)) < [0.1, 0.3]).astype(int)
    drawn["z"] = np.where(np.arange(4)[:, None, None] % 2, 1 - labels, labels)
    assert_array_equal(relabel(drawn, x, also="z").posterior["posterior"]["z"], labels)


def test_columns_in_another_order_than_the_draws_name_are_refused(faithful_2d):
    with pytest.raises(mixcheck.InputError, match="give the data in that order"):
        relabel(faithful_2d.posterior, mixcheck.example("faithful").iloc[:, ::-1])
