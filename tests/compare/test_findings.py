"""Each planted fault gets its finding, and what only looks like one gets none."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.mixture import GaussianMixture as Sklearn
from support import APART, FAITHFUL, TWO_GAMMAS, WAITING, clusters, codes, draws, finding, ideal

import mixcheck
from mixcheck.compare.findings import Code, Finding, figure, verdict_of
from mixcheck.compare.goodness import Gap, Goodness, margins_of, widest_gap
from mixcheck.core.families import FAMILIES
from mixcheck.core.scaling import Scaling
from mixcheck.em import GammaMixture
from mixcheck.em.gaussian import Gaussian
from mixcheck.models import lognormal

RNG = np.random.default_rng(0)


def check(x, k=2, **options):
    return mixcheck.check(x, n_components=k, **options)


def test_the_gravest_finding_sets_the_verdict():
    order = [Code.LABEL_SWITCHING, Code.NOT_CHECKED, Code.MISFIT, Code.DISAGREEMENT]
    found = [verdict_of(Finding(code, "", "") for code in order[:count]) for count in range(5)]
    assert found == ["trusted", "trusted", "inconclusive", "caution", "rejected"]


def test_figures_in_messages_are_written_out():
    assert [figure(value, 2) for value in (0.0314, 163, 12_345)] == ["0.031", "160", "12,000"]


def test_a_bug_in_ems_density_is_a_disagreement(monkeypatch):
    right = Gaussian.terms

    def wrong(self, mixture):
        terms = right(self, mixture)
        return terms._replace(log_normalizer=terms.log_normalizer + 0.001)

    monkeypatch.setattr(Gaussian, "terms", wrong)
    result = check(WAITING)
    assert (result.verdict, codes(result)) == ("rejected", {"disagreement"})
    assert "-0.272" in finding(result, "disagreement").message


def test_a_bug_in_numpyros_density_is_a_disagreement(monkeypatch):
    right = lognormal.log_kernel
    # Compiled code is kept by family, so a renamed copy keeps the faulty code to this test.
    monkeypatch.setitem(FAMILIES, "lognormal", replace(FAMILIES["lognormal"], title="faulty"))
    monkeypatch.setattr(lognormal, "log_kernel", lambda *arguments: 1.1 * right(*arguments))
    result = check(ideal((300, stats.lognorm(0.5))), 1, family="lognormal")
    assert result.verdict == "rejected"
    assert "flat-prior optimum" in finding(result, "disagreement").message


def test_a_bug_in_the_shared_scaling_is_a_disagreement(monkeypatch):
    right = Scaling.restore

    def wrong(self, mixture):
        restored = right(self, mixture)
        return restored._replace(scales=1.05 * restored.scales)

    monkeypatch.setattr(Scaling, "restore", wrong)
    assert "disagreement" in codes(check(WAITING))


def test_scikit_learn_stopping_early_is_rejected_and_running_on_is_not():
    x = ideal((1400, stats.norm(0)), (600, stats.norm(3, 1.6)))[:, None]
    early = mixcheck.check(x, estimate=Sklearn(2, random_state=0).fit(x))
    assert (early.verdict, codes(early)) == ("rejected", {"not_converged"})
    patient = Sklearn(2, tol=1e-10, max_iter=9999, random_state=0).fit(x)
    assert_allclose(early.mle.log_likelihood, patient.score(x) * len(x), atol=1e-4, rtol=0)
    assert mixcheck.check(x, estimate=patient).verdict == "trusted"


def test_our_own_estimators_and_results_pass_as_estimates(gammas, faithful_2d):
    for estimate in (GammaMixture(2).fit(TWO_GAMMAS), gammas.mle, gammas.to_dict()):
        assert mixcheck.check(TWO_GAMMAS, estimate=estimate).verdict == "trusted"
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
    assert "K=3" in finding(result, "misfit").advice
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
        ({"weights": [0.5, 0.5], "means": [1, 2]}, {}, "needs weights, and either"),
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
            "is a gamma",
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
    assert "K=1" in finding(result, "unsupported_component").advice


def test_components_that_trade_weight_are_named():
    x = ideal((1500, stats.norm(0)), (1500, stats.norm(1.9, 1.3)), (1000, stats.norm(20)))
    result = check(x, 3)
    weak = finding(result, "weakly_identified")
    assert weak.components == (0, 1)
    assert (
        f"1 and 2 trade weight; their sum is 0.750 ± {np.sqrt(0.75 * 0.25 / 4000):.3f}"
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


@pytest.mark.parametrize(("correlation", "found"), [(0, set()), (0.5, {"misfit"})])
def test_a_covariance_type_that_is_too_narrow_is_a_misfit(correlation, found):
    blobs = [
        stats.multivariate_normal(
            [4 * sign] * 2, [[1, sign * correlation], [sign * correlation, 1]]
        )
        for sign in (-1, 1)
    ]
    x = np.vstack([blob.rvs(200, seed) for seed, blob in enumerate(blobs)])
    result = check(x, covariance_type="tied")
    assert codes(result) == codes(mixcheck.check(x, estimate=result.mle)) == found


@pytest.mark.parametrize(
    ("strays", "place"),
    [([30.0], "1 row with x at 30,"), (np.linspace(4.9, 5.1, 20), "with x from 4.9")],
)
def test_an_outlier_or_a_missed_cluster_is_a_misfit(strays, place):
    result = check(np.append(clusters(0, 10, size=8000), strays))
    assert place in finding(result, "misfit").message


def test_two_values_cannot_show_that_a_gaussian_fits():
    assert codes(check(np.repeat([0.0, 1.0], 100), 1)) == {"not_checked"}


def test_short_chains_leave_the_verdict_open():
    result = check(WAITING, max_draws=100)
    assert (result.verdict, codes(result)) == ("inconclusive", {"sampler_unresolved"})


def test_a_diagnostic_that_gives_nan_is_not_a_pass(monkeypatch):
    undefined = Goodness(Gap(np.nan, np.nan, 0), None, 0)
    monkeypatch.setattr("mixcheck.compare.evidence.goodness_of_fit", lambda *_: undefined)
    result = check(WAITING)
    assert (result.verdict, codes(result)) == ("inconclusive", {"not_checked"})


def test_heaps_are_named():
    result = check(np.append(np.round(APART, 1), [30.0] * 25))
    assert "rows at 30 " in finding(result, "ties").message
    assert finding(result, "ties").components == (1,)


@pytest.mark.parametrize("n", [300, 100_000])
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
    found = finding(check(ideal((1500, stats.lognorm(0.9)))), "misfit")
    assert "Anderson-Darling" in found.message
    assert "family fits better" in found.advice


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_a_nearly_right_family_is_a_misfit_that_names_the_right_one(unit):
    parts = [ideal((600, stats.lognorm(0.35, scale=unit * scale))) for scale in (1, 30, 900)]
    x = np.concatenate(parts)
    result = check(x, 3, family="gamma")
    assert not result.goodness.misfits
    assert "with the lognormal family" in finding(result, "misfit").message
    # The groups lie so far apart that SciPy can fit each alone.
    gain = sum(
        sign * family.logpdf(part, *family.fit(part, floc=0)).sum()
        for part in parts
        for sign, family in [(1, stats.lognorm), (-1, stats.gamma)]
    )
    stated = float(finding(result, "misfit").message.split()[-1].rstrip("."))
    assert_allclose(stated, 2 * gain, rtol=0.1)
    assert check(x, 3, family="lognormal").verdict == "trusted"


def test_a_family_that_is_better_by_too_little_to_matter_is_no_misfit():
    x = ideal((50_000, stats.lognorm(0.1)), (50_000, stats.lognorm(0.1, scale=5)))
    wrong, right = check(x, family="gamma"), check(x, family="lognormal")
    assert right.mle.log_likelihood - wrong.mle.log_likelihood > 50
    assert wrong.verdict == "trusted"


def test_heavy_tails_in_two_columns_are_a_misfit():
    blob = stats.multivariate_t([0, 0], df=4).rvs(1200, random_state=0)
    assert "misfit" in codes(check(blob + 30 * (np.arange(1200) % 2)[:, None], max_draws=100))


def test_the_gap_is_anderson_darlings(faithful):
    x = np.sort(np.random.default_rng(1).normal(68, 12, 500))[:, None]
    fitted = faithful.fitted
    gap = widest_gap(
        fitted.components, fitted.mle, fitted.data.scaling, margins_of(x, np.ones(500)), None
    )
    u = (
        stats.norm(faithful.mle.means, np.sqrt(faithful.mle.covariances[:, 0])).cdf(x.T).T
        @ faithful.mle.weights
    )
    textbook = -500 - np.mean((2 * np.arange(500) + 1) * np.log(u * (1 - u[::-1])))
    assert_allclose(500 * gap.size**2, textbook, rtol=1e-3)
