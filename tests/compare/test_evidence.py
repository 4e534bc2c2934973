"""What EM alone can measure: each planted fault is found, and its lookalike is not."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.datasets import load_iris
from statsmodels.datasets import macrodata
from support import APART, TWO_OF, blobs, clusters, estimated, ideal, observed, two_of, with_holes

import mixcheck
from mixcheck.compare.diagnostics import diagnose
from mixcheck.compare.evidence.clusters import clusters_of
from mixcheck.compare.evidence.gathering import em_evidence
from mixcheck.compare.evidence.goodness import goodness_of_fit, widest_gap
from mixcheck.compare.evidence.groups import group_shift
from mixcheck.core.data.source import Source

N = 2000


def evidence_of(x, family="gaussian", k=2, **options):
    return em_evidence(estimated(x, family, k, **options))


def causes(evidence):
    return {(str(each.code), each.cause) for each in diagnose(evidence)}


def shares_of(x, **options):
    return estimated(x, **options).sensitivity.shares


def rows_of(labels):
    return np.random.default_rng(0).normal(10.0 * labels)


def regimes(memory, n=N):
    """Two labels that switch at random, whose correlation at lag j is memory to the power j."""
    return np.cumsum(np.random.default_rng(1).random(n) < (1 - memory) / 2) % 2


@pytest.mark.parametrize(("memory", "n"), [(0.5, N), (0.9, 5 * N), (0.8, 120_000)])
def test_regimes_widen_the_variance_as_a_markov_chain_does(memory, n):
    shares = shares_of(rows_of(regimes(memory, n)))
    assert (shares.design, shares.is_sorted) == ("order", False)
    assert_allclose(shares.design_effects, (1 + memory) / (1 - memory), rtol=0.25)


@pytest.mark.parametrize("memory", [0, -0.8])
def test_independent_or_alternating_rows_change_no_interval(memory):
    shares = shares_of(rows_of(regimes(memory)))
    assert (shares.design, shares.design_effects.min(), shares.design_effects.max()) == ("", 1, 1)


@pytest.mark.parametrize(
    "x",
    [
        np.sort(rows_of(regimes(0))),
        np.sort(rows_of(regimes(0)))[::-1],
        rows_of(np.sort(regimes(0))),
    ],
    ids=["rising", "falling", "by component"],
)
def test_a_sorted_file_is_not_dependent(x):
    shares = shares_of(x)
    assert (shares.design, shares.is_sorted) == ("", True)


@pytest.mark.parametrize("series", ["infl", "tbilrate", "unemp"])
def test_a_few_long_regimes_in_real_series_are_not_taken_for_a_sorted_file(series):
    evidence = evidence_of(macrodata.load_pandas().data[series].iloc[1:])
    assert ("dependent_rows", "order") in causes(evidence)


ONE_RUN_EACH = rows_of(np.sort(regimes(0)))
DAYS = pd.date_range("2020", periods=N)


@pytest.mark.parametrize(
    ("x", "options"),
    [
        (rows_of(np.repeat([0, 1, 0], [800, 500, 700])), {}),
        (ONE_RUN_EACH, {"ordered": True}),
        (pd.Series(ONE_RUN_EACH, DAYS), {}),
        (pd.Series(ONE_RUN_EACH, DAYS).sample(frac=1, random_state=0), {}),
        (rows_of(regimes(0.9)), {"sample_weight": 1 + (np.arange(N) == 0)}),
        (rows_of(regimes(0.9)), {"subjects": np.arange(N) // 2}),
    ],
    ids=["a regime returns", "ordered", "dates", "shuffled dates", "a count of 2", "subjects"],
)
def test_what_is_no_sorted_file(x, options):
    assert ("dependent_rows", "order") in causes(evidence_of(x, **options))


def test_an_order_that_means_nothing_is_not_examined():
    shares = shares_of(rows_of(regimes(0.9)), ordered=False)
    assert (shares.design, shares.design_effects.max()) == ("", 1)
    assert "mean nothing" in shares.order_untested
    x = two_of("gaussian")
    assert (
        shares_of(stats.CensoredData(x[50:], right=x[:50])).order_untested == shares.order_untested
    )


def test_failures_listed_first_are_sorted_by_censoring():
    x = np.random.default_rng(0).weibull(2, 600) * 20
    x = np.concatenate([x[x < 20], x[x >= 20]])
    limits = np.where(x < 20, x, np.linspace(1, 20, 600))  # the survivors in rising order
    shares = estimated(mixcheck.Observations(limits, event=x < 20), "weibull", 1).sensitivity.shares
    assert (shares.design, shares.order_untested) == ("", "they seem sorted by censoring")


def test_a_series_whose_last_spell_is_open_is_not_sorted():
    rows = mixcheck.Observations(rows_of(regimes(0.9)), event=np.arange(N) < N - 1)
    assert shares_of(rows).design == "order"


@pytest.mark.parametrize("k", [2, 3])
def test_iris_is_only_sorted_by_species(k):
    shares = evidence_of(load_iris().data, k=k).shares
    assert (shares.design, shares.is_sorted) == ("", True)


def test_subjects_count_once_if_their_rows_share_a_label_and_fully_if_not():
    subjects = np.random.default_rng(2).permutation(N) % 200
    alike, unlike = (
        shares_of(rows_of(labels), subjects=subjects) for labels in (subjects < 70, regimes(0))
    )
    assert alike.design == "subjects"
    assert_allclose(alike.design_effects, 10 * 200 / 199)
    assert unlike.design_effects.max() < 1.25


@pytest.mark.parametrize("scale", [1e-4, 1234.5])
def test_sampling_weights_give_the_survey_variance_at_any_scale(scale):
    labels = np.random.default_rng(3).random(N) < 0.1
    weights = np.random.default_rng(4).gamma(4, size=N) * (1 + 5 * labels)
    shares = shares_of(rows_of(labels), sample_weight=scale * weights)
    share = np.average(labels, weights=weights)
    error = np.linalg.norm(weights * (labels - share)) / weights.sum()
    assert_allclose(shares.estimates[0, 1], share)
    assert_allclose(shares.errors * np.sqrt(shares.design_effects), error, rtol=1e-3)


@pytest.mark.parametrize("digits", [9, 1])
def test_a_group_that_was_oversampled_and_weighted_down_is_no_fault(digits):
    x = np.round(clusters(0, 12, size=1000), digits)
    assert causes(evidence_of(x, sample_weight=np.where(x > 6, 0.02, 1))) == set()


def test_many_small_groups_do_not_count_against_a_component():
    evidence = evidence_of(clusters(0, 5, size=150), groups=np.arange(300) % 50)
    assert "unsupported_component" not in dict(causes(evidence))


@pytest.mark.parametrize(
    ("means", "expected"),
    [((0, 1.8, 12), ((0, 1), (2,))), ((0, 5, 12), ((0,), (1,), (2,))), ((0, 1.8), ((0, 1),))],
)
def test_clusters_are_what_no_valley_separates(means, expected):
    assert clusters_of(estimated(clusters(*means, size=600), k=len(means)).solution) == expected


def test_a_component_that_moves_in_one_group_is_named_with_its_likelihood_ratio():
    before = clusters(0, 20, size=150)
    groups = np.repeat(["before", "after"], 300)
    same, moved = (np.append(before, before + shift * (before > 10)) for shift in (0, 0.7))
    assert group_shift(estimated(same, groups=groups).solution).p_value > 0.9
    shift = group_shift(estimated(moved, groups=groups).solution)
    assert (shift.component, shift.quantity) == (1, "mean")
    assert_allclose(shift.gain, 150 * np.log1p(0.35**2 / before[before > 10].var()), atol=0.02)
    assert ("misfit", "groups") in causes(evidence_of(moved, groups=groups))


def test_a_group_may_lack_a_component():
    x, groups = np.append(clusters(0, 20), clusters(0) + 1e-3), np.repeat(["a", "b"], [200, 100])
    evidence = evidence_of(x, groups=groups)
    assert causes(evidence) == set()
    assert_allclose(evidence.shares.estimates[1:, 1], [0.5, 0], atol=1e-4)


def test_heaps_are_named():
    (finding,) = (
        f
        for f in diagnose(evidence_of(np.append(np.round(APART, 1), [30.0] * 25)))
        if f.code == "ties"
    )
    assert "rows at 30 " in finding.message
    assert finding.components == (1,)


def test_the_far_values_on_which_every_start_collapses_are_named():
    evidence = evidence_of(np.append(clusters(0), [8, 8]))
    assert "(2 rows at 8)" in next(f.message for f in diagnose(evidence) if f.code == "degenerate")


def test_a_cap_is_a_heap_at_the_upper_end_until_it_is_censoring():
    x = two_of("gamma")
    assert ("ties", "upper") in causes(evidence_of(np.minimum(x, 16), "gamma"))
    censored = mixcheck.Observations(np.minimum(x, 16), event=x < 16)
    assert causes(evidence_of(censored, "gamma")) == set()


def test_a_deductible_is_a_sharp_edge_until_it_is_truncation():
    x = two_of("gamma", 3000)
    x = x[x > 5]
    evidence = evidence_of(x, "gamma")
    assert (evidence.edge.end, evidence.edge.value) == ("lower", x.min())
    assert ("misfit", "edge") in causes(evidence)
    assert "misfit" not in dict(
        causes(evidence_of(mixcheck.Observations(x, truncated_below=5), "gamma"))
    )


@pytest.mark.parametrize(
    ("strays", "place"),
    [([30.0], "1 row with x at 30,"), (np.linspace(4.9, 5.1, 20), "with x from 4.9")],
)
def test_an_outlier_or_a_missed_cluster_is_a_misfit(strays, place):
    findings = diagnose(evidence_of(np.append(clusters(0, 10, size=8000), strays)))
    assert place in next(each for each in findings if each.code == "misfit").message


def test_a_coarse_grid_is_allowed_for_unless_the_values_are_stated_as_exact():
    x = np.round(clusters(0.3, 12, size=2000))
    plain, stated = (estimated(rows) for rows in (x, mixcheck.Observations(x)))
    assert_allclose(plain.solution.parameters.covariances.ravel(), 1, rtol=0.01)
    assert_allclose(stated.solution.parameters.covariances.ravel(), 1 + 1 / 12, rtol=0.01)
    assert "rounding cells" in plain.notes[0]
    assert causes(em_evidence(plain)) == set()
    assert causes(em_evidence(stated)) == {("rounding", "stated")}


def test_a_fine_grid_is_taken_as_exact():
    assert estimated(np.round(APART, 1)).grid is None


def test_the_middles_of_uneven_bins_are_told_to_give_their_edges():
    edges = np.array([0, 1, 2, 4, 8, 16, 32])
    counts = np.histogram(two_of("gamma", 5000), edges)[0]
    evidence = evidence_of((edges[1:] + edges[:-1]) / 2, "gamma", sample_weight=counts)
    assert ("rounding", "bins") in causes(evidence)


def test_a_weight_that_cares_about_the_shape_is_sensitive_and_its_rival_is_the_real_fit():
    x = ideal((900, stats.lognorm(0.5, scale=3)), (600, stats.lognorm(0.3, scale=10)))
    evidence, right = evidence_of(x, "gamma"), mixcheck.fit(x, "lognormal", 2).mle
    rival = next(each for each in evidence.shares.rivals if each.model.family.name == "lognormal")
    assert ("family_sensitive", "") in causes(evidence)
    assert_allclose(rival.shares[0, :2], right.weights, atol=2e-3)
    gain = right.log_likelihood - mixcheck.fit(x, "gamma", 2).mle.log_likelihood
    assert_allclose(rival.gain, gain, atol=0.02)


def test_one_component_of_another_family_can_beat_two():
    evidence = evidence_of(ideal((400, stats.gamma(2))))
    assert ("unsupported_component", "family") in causes(evidence)


@pytest.mark.parametrize(
    ("family", "forms"),
    [
        *((family, ("exact",)) for family in TWO_OF),
        *(
            ("weibull", (form,))
            for form in ("right", "left", "interval", "truncated", "zero", "never")
        ),
        ("gaussian", ("right", "entry", "groups")),
    ],
    ids=str,
)
def test_the_right_model_has_no_fault_however_its_rows_were_seen(family, forms):
    seen = observed(two_of(family), *forms)
    evidence = evidence_of(
        seen.observations, family, groups=seen.groups, point_mass=seen.point_mass
    )
    assert set(dict(causes(evidence))) <= {"family_sensitive"}


@pytest.mark.parametrize(
    "form", ["exact", "right", "left", "interval", "truncated", "entry", "never"]
)
def test_one_component_for_two_misfits_however_the_rows_were_seen(form):
    seen = observed(two_of("gaussian", 300), form)
    solution = estimated(seen.observations, "lognormal", 1, point_mass=seen.point_mass).solution
    assert goodness_of_fit(solution).misfits


def test_cells_that_are_missing_at_random_are_no_misfit():
    x = blobs(600)
    x[x[:, 0] > 10, 1] = np.nan
    estimation = estimated(mixcheck.Observations(with_holes(x)))
    assert causes(em_evidence(estimation)) == set()
    assert f"{np.isnan(with_holes(x)).any(axis=1).sum()} rows with a missing" in estimation.notes[0]


def test_heavy_tails_in_two_columns_are_a_misfit():
    blob = stats.multivariate_t([0, 0], df=4).rvs(1200, random_state=0)
    assert "misfit" in dict(causes(evidence_of(blob + 30 * (np.arange(1200) % 2)[:, None])))


@pytest.mark.parametrize(("correlation", "found"), [(0, set()), (0.5, {("misfit", "covariance")})])
def test_a_covariance_type_that_is_too_narrow_is_a_misfit(correlation, found):
    parts = [
        stats.multivariate_normal(
            [4 * sign] * 2, [[1, sign * correlation], [sign * correlation, 1]]
        )
        for sign in (-1, 1)
    ]
    x = np.vstack([part.rvs(200, seed) for seed, part in enumerate(parts)])
    assert causes(evidence_of(x, covariance_type="tied")) == found


def test_the_gap_is_anderson_darlings():
    solution, x = estimated(APART).solution, np.sort(np.random.default_rng(1).normal(0.2, 1.1, 500))
    source, mle = Source.of(x), solution.parameters
    gap = widest_gap(solution.distribution(), source.local, source.margins, None)
    u = mle.weights @ stats.norm(mle.means, np.sqrt(mle.covariances[:, 0])).cdf(x)
    textbook = -500 - np.mean((2 * np.arange(500) + 1) * np.log(u * (1 - u[::-1])))
    assert_allclose(500 * gap.size**2, textbook, rtol=1e-3)
