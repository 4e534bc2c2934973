"""Each planted fault gets its finding, and what only looks like one gets none."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.mixture import GaussianMixture as Sklearn
from support import (
    APART,
    FAITHFUL,
    TWO_GAMMAS,
    WAITING,
    clusters,
    codes,
    draws,
    estimated,
    finding,
    ideal,
    slow,
)

import mixcheck
from mixcheck.compare.diagnostics import diagnose
from mixcheck.compare.evidence.gathering import em_evidence
from mixcheck.compare.evidence.records import Gap, Goodness
from mixcheck.em import GammaMixture

RNG = np.random.default_rng(0)


def check(x, k=2, **options):
    return mixcheck.check(x, n_components=k, **options)


def test_scikit_learn_stopping_early_is_rejected_and_running_on_is_not():
    x = ideal((1400, stats.norm(0)), (600, stats.norm(3, 1.6)))[:, None]
    early = mixcheck.check(x, estimate=Sklearn(2, random_state=0).fit(x))
    assert (early.verdict, codes(early)) == ("rejected", {"not_converged"})
    patient = Sklearn(2, tol=1e-10, max_iter=9999, random_state=0).fit(x)
    assert_allclose(early.mle.log_likelihood, patient.score(x) * len(x), atol=1e-4, rtol=0)
    assert mixcheck.check(x, estimate=patient).verdict == "trusted"


@pytest.mark.slow
def test_our_own_estimators_and_results_pass_as_estimates(gammas, faithful_2d):
    for estimate in (GammaMixture(2).fit(TWO_GAMMAS), gammas.mle, gammas.to_dict()):
        assert codes(mixcheck.check(TWO_GAMMAS, estimate=estimate)) == codes(gammas)
    assert codes(mixcheck.check(FAITHFUL, estimate=faithful_2d.to_dict())) == codes(faithful_2d)


@pytest.mark.parametrize(
    ("weights", "verdict"),
    [
        ([0.333, 0.667], "trusted"),
        ([33.3, 66.7], "trusted"),
        ([0.33, 0.67], "trusted"),
        ([0.335, 0.665], "rejected"),
        ([0.3, 0.7], "rejected"),
    ],
)
def test_rounding_is_no_fault_but_a_wrong_digit_is(weights, verdict):
    x = ideal((20_000, stats.norm(10.04, 1)), (10_000, stats.norm(30.04, 2)))
    estimate = {"weights": weights, "means": [30.04, 10.04], "sds": [2.0, 1.0]}
    assert mixcheck.check(x, estimate=estimate, max_draws=500).verdict == verdict


def test_a_lower_maximum_is_rejected_and_gets_no_mass():
    x = clusters(0, 10, 25)
    start = {
        "means_init": [[0], [17]],
        "precisions_init": [[[1]], [[0.02]]],
        "weights_init": [0.3, 0.7],
    }
    result = mixcheck.check(x, estimate=Sklearn(2, tol=1e-10, **start).fit(x[:, None]))
    assert codes(result) == {"local_optimum", "misfit"}
    assert result.modes["mass"][0] > 0.999
    assert_allclose(draws(result, "weights").mean(axis=0), [2 / 3, 1 / 3], atol=0.01)


def test_an_estimate_on_a_spike_is_degenerate():
    x = np.append(APART, [0.5] * 9)
    result = mixcheck.check(
        x, estimate={"weights": [0.95, 0.05], "means": [7, 0.5], "sds": [13, 1e-3]}
    )
    assert result.verdict == "rejected"
    assert "at 0.5 has collapsed" in finding(result, "degenerate").message


@pytest.mark.parametrize(
    ("estimate", "options", "cause"),
    [
        ({"weights": [0.5, 0.5], "means": [1, 2]}, {}, "needs weights, and the parameters"),
        ({"weights": [0.5, 0.5], "means": [1, 2], "sds": [1, -1]}, {}, "sds must be positive"),
        ({"weights": [1.5, -0.5], "means": [1, 2], "sds": [1, 1]}, {}, "weights must be positive"),
        ({"weights": [0.5, 0.5], "means": [1, 2, 3], "sds": [1, 1]}, {}, "means have shape"),
        ({"weights": [0.5, 0.5], "means": [1, None], "sds": [1, 1]}, {}, "finite"),
        ({"weights": [0.5, 0.5], "means": [1, 2], "covariances": [1, -1]}, {}, "positive definite"),
        ({"weights": [0.5, 0.5], "means": [1, 2], "precisions": [1, 0]}, {}, "precisions must be"),
        (
            {"weights": [0.5, 0.5], "means": [1, 2], "sds": [1, 2]},
            {"covariance_type": "tied"},
            "not of the type",
        ),
        (
            {"weights": [0.5, 0.5], "shapes": [1, 2], "rates": [1, 1]},
            {"family": "gaussian"},
            "parameters of a gamma",
        ),
        (
            {"weights": [0.5, 0.5], "shapes": [1, 2], "rates": [1, 1]},
            {"n_components": 3},
            "has 2 components",
        ),
        (Sklearn(2), {}, "fit a mixture first"),
        ([0.5, 0.5], {}, "not a list"),
    ],
)
def test_an_invalid_estimate_is_refused(estimate, options, cause):
    with pytest.raises(mixcheck.InputError, match=cause):
        mixcheck.check(WAITING, estimate=estimate, **options)


def test_when_every_start_collapses_there_is_no_fit():
    result = check(np.repeat([1.0, 5.0], 40))
    assert (result.verdict, codes(result)) == ("rejected", {"degenerate"})
    assert result.mle is result.map is result.posterior is None
    with pytest.raises(mixcheck.UnavailableError, match="collapsed"):
        result.weight_intervals("wald")


def test_a_component_too_many_is_not_supported():
    result = check(RNG.normal(size=300), max_draws=200)
    assert result.verdict == "caution"
    assert result.next_step["n_components"] == 1


def test_components_that_trade_weight_are_named():
    x = ideal((1500, stats.norm(0)), (1500, stats.norm(1.9, 1.3)), (1000, stats.norm(20)))
    result = check(x, 3)
    weak = finding(result, "weakly_identified")
    assert weak.components == (0, 1)
    assert (
        f"1 and 2 trade weight; their sum is 0.750 +/- {np.sqrt(0.75 * 0.25 / 4000):.3f}"
        in weak.message
    )
    assert_allclose(result.identifiability["information_lost"] > 0.9, [True, True, False])
    assert_allclose(result.identifiability["effective_rows"][2], 1000)


def test_an_overbearing_prior_is_named_and_not_mistaken_for_weak_data():
    result = check(APART, prior=mixcheck.Prior(weight_concentration=150))
    assert codes(result) == {"prior_sensitive"}
    assert_allclose(draws(result, "weights")[:, 1].mean(), 200 / 500, atol=0.003)


def test_a_prior_that_only_narrows_is_named_too():
    result = check(clusters(0, 20), prior=mixcheck.Prior(weight_concentration=200))
    assert codes(result) == {"prior_sensitive"}
    share = int(finding(result, "prior_sensitive").message.split("%")[0].split()[-1])
    assert_allclose(share, 100 * 400 / 600, atol=12)


def test_digits_too_coarse_for_the_components_are_a_fault():
    estimate = {"weights": [0.5, 0.5], "means": [1990, 2010], "sds": [1, 1]}
    assert codes(check(clusters(1993, 2007), estimate=estimate)) == {"not_converged"}


@pytest.mark.parametrize(("second", "found"), [(0.029, set()), (0.031, {"not_converged"})])
def test_precisions_are_judged_by_their_digits_too(second, found):
    estimate = {"weights": [0.361, 0.639], "means": [54.6, 80.1], "precisions": [0.029, second]}
    assert codes(check(WAITING, estimate=estimate)) == found


def test_an_estimate_in_other_units_is_told_so():
    estimate = {"weights": [0.36, 0.64], "means": [3276, 4806], "sds": [35, 35]}
    assert "units" in finding(check(WAITING, estimate=estimate), "degenerate").advice


def test_two_values_cannot_show_that_a_gaussian_fits():
    assert codes(check(np.repeat([0.0, 1.0], 100), 1)) == {"misfit"}


def test_short_chains_leave_the_verdict_open():
    result = check(WAITING, max_draws=100)
    assert (result.verdict, codes(result)) == ("inconclusive", {"sampler_unresolved"})


def test_a_diagnostic_that_gives_nan_is_not_a_pass(monkeypatch):
    undefined = Goodness(Gap(np.nan, np.nan, 0), None, 0)
    monkeypatch.setattr("mixcheck.compare.evidence.gathering.goodness_of_fit", lambda *_: undefined)
    result = check(WAITING)
    assert (result.verdict, codes(result)) == ("inconclusive", {"not_checked"})


@pytest.mark.parametrize("n", [300, slow(100_000)])
@pytest.mark.parametrize("family", ["gaussian", "gamma"])
def test_whole_numbers_are_neither_heaps_nor_misfit(family, n):
    parts = {
        "gaussian": (stats.norm(10, 1.2), stats.norm(20, 2)),
        "gamma": (stats.gamma(9, scale=0.7), stats.gamma(60, scale=0.4)),
    }
    rng = np.random.default_rng(0)
    x = np.concatenate([part.rvs(n // 2, rng) for part in parts[family]])
    assert check(np.maximum(np.round(x), 1), family=family).verdict == "trusted"


def test_the_wrong_family_is_a_misfit():
    result = check(ideal((1500, stats.lognorm(0.9))))
    assert "Anderson-Darling" in finding(result, "misfit").message
    assert result.next_step == {"family": "auto"}


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_a_nearly_right_family_is_a_misfit_that_names_the_right_one(unit):
    parts = [ideal((600, stats.lognorm(0.35, scale=unit * scale))) for scale in (1, 30, 900)]
    x = np.concatenate(parts)
    evidence = em_evidence(estimated(x, "gamma", 3))
    (found,) = diagnose(evidence)
    assert not evidence.goodness.misfits
    assert (found.code, "with lognormal components" in found.message) == ("misfit", True)
    # The groups lie so far apart that SciPy can fit each alone.
    gain = sum(
        sign * family.logpdf(part, *family.fit(part, floc=0)).sum()
        for part in parts
        for sign, family in [(1, stats.lognorm), (-1, stats.gamma)]
    )
    assert_allclose(found.value, 2 * gain, rtol=0.1)
    assert diagnose(em_evidence(estimated(x, "lognormal", 3))) == ()


def test_a_family_that_is_better_by_too_little_to_matter_is_no_misfit():
    x = ideal((50_000, stats.lognorm(0.1)), (50_000, stats.lognorm(0.1, scale=5)))
    wrong, right = check(x, family="gamma"), mixcheck.fit(x, "lognormal", 2)
    assert right.mle.log_likelihood - wrong.mle.log_likelihood > 50
    assert wrong.verdict == "trusted"


def test_chains_that_start_with_other_labels_are_relabelled_and_it_is_harmless():
    result = check(clusters(0, 20, 45), 3, sampler="nuts")
    assert result.verdict == "trusted"
    assert result.findings[-1].code == "label_switching"
    assert result.sampling.rhat_before > 1.5 > 1.01 > result.sampling.rhat_after
    assert (np.diff(draws(result, "means"), axis=1) > 15).all()


def test_following_the_next_step_ends_in_a_trusted_check():
    x = clusters(0, 20)
    first = check(x, 3, max_draws=500)
    second = mixcheck.check(x, **first.next_step)
    assert (second.n_components, second.verdict, second.next_step) == (2, "trusted", None)
