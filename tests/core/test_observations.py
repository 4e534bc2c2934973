"""What was seen of each row: how it is read, refused, and estimated without a model."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats
from support import observed, two_of

from mixcheck import InputError, Observations
from mixcheck.core.data.empirical import empirical, turnbull

INF = np.inf
TIMES = np.array([1.0, 2, 3, 4])
REFUSED = {
    "either x, or both": {"lower": TIMES},
    "go with x": {"lower": TIMES, "upper": TIMES, "event": [1] * 4},
    "Row 3 has its lower end above": {"lower": TIMES, "upper": [1, 2, 2, 4]},
    "Row 2 has no finite end": {"lower": [1, np.nan], "upper": [1, INF]},
    r"Row 2 \(like 1 more\) has an event other.*subtract 1": {"x": TIMES, "event": [1, 2, 1, 2]},
    "Row 4 has an event other": {"x": TIMES, "event": [1, 0, 1, np.nan]},
    "Row 2 has a missing": {"x": [1, np.nan], "event": [1, 0]},
    "one event for each row": {"x": TIMES, "event": [1, 0]},
    r"Row 1 lies outside its window \(truncated_below": {"x": TIMES, "truncated_below": 1.5},
    r"Row 4 lies outside its window \(truncated_above": {"x": TIMES, "truncated_above": 3},
    "Row 2 lies outside": {"x": TIMES, "event": [1, 0, 1, 1], "truncated_below": [0, 3, 0, 0]},
    "at or above truncated_above": {"x": [1], "truncated_below": 1, "truncated_above": 1},
    "row with patient c lies outside": {
        "x": pd.Series(TIMES, pd.Index(list("abcd"), name="patient")),
        "truncated_below": [0, 0, 9, 0],
    },
    "in another order": {"x": pd.Series(TIMES), "event": pd.Series([1, 1, 0, 0])[::-1]},
    "rounded_to must be a positive number": {"x": TIMES, "rounded_to": 0},
    "several columns with rounded_to": {"x": np.eye(2), "rounded_to": 1},
}


@pytest.mark.parametrize("cause", REFUSED)
def test_impossible_rows_are_refused_with_the_row_and_the_cause(cause):
    with pytest.raises(InputError, match=cause):
        Observations(**REFUSED[cause])


@pytest.mark.parametrize(
    ("x", "lower", "upper"),
    [
        (Observations([1, 2], event=[True, False]), [1, 2], [1, INF]),
        (Observations([1, 2], event=[1, 0], rounded_to=0.5), [0.75, 2], [1.25, INF]),
        (Observations(lower=[np.nan, 2], upper=[1, np.nan]), [-INF, 2], [1, INF]),
        (Observations([1, 2], rounded_to=1, truncated_below=1), [0.5, 1.5], [1.5, 2.5]),
        (Observations([1, 2], event=[0, 1], truncated_above=5), [1, 2], [5, 2]),
        (
            stats.CensoredData([2], left=[1], right=[5], interval=[[3, 4]]),
            [-INF, 2, 3, 5],
            [1, 2, 4, INF],
        ),
    ],
)
def test_each_way_of_saying_it_gives_the_rows_ends(x, lower, upper):
    rows = Observations.of(x)
    assert_array_equal([rows.lower, rows.upper], [lower, upper])


def test_only_rows_that_were_seen_alike_are_merged():
    rows = Observations([5] * 4, event=[1, 0, 1, 1], truncated_below=[0, 0, 0, 1]).distinct()
    assert rows.table.tolist() == [[5, 5, 0], [5, 5, 1], [5, INF, 0]]
    assert rows.counts.tolist() == [2, 1, 1]
    assert Observations([[1, np.nan], [1, 2], [1, np.nan]]).distinct().counts.tolist() == [1, 2]


def test_giving_weights_or_groups_leaves_the_users_observations_as_they_were():
    rows = Observations(TIMES, event=[1, 0, 1, 1])
    Observations.of(rows, [1, 2, 3, 4], list("abab"), list("xxyy"))
    assert (rows.weights, rows.roles, rows.table.shape) == (None, ("upper",), (4, 2))


def test_kaplan_meier_is_scipys_with_ties_and_counts():
    rng = np.random.default_rng(0)
    times, censored = rng.integers(1, 30, 300).astype(float), rng.random(300) < 0.4
    found = empirical(Observations(times, event=~censored).distinct())
    theirs = stats.ecdf(stats.CensoredData.right_censored(times, censored)).cdf
    assert_allclose(np.cumsum(found.mass)[found.closed], theirs.evaluate(found.upper[found.closed]))
    assert_allclose(found.mass.sum(), 1)


def test_a_row_is_at_risk_only_after_it_enters():
    found = empirical(Observations([1, 2, 3, 4], truncated_below=[0, 0, 1.5, 2.5]))
    assert_allclose(found.mass, [1 / 2, 1 / 4, 1 / 8, 1 / 8])


def test_turnbull_of_single_inspections_is_the_isotonic_regression():
    # 1 of 4, 3 of 4, 2 of 4 and 9 of 10 had failed at the four times; the middle two are pooled.
    counts = [1, 3, 2, 9, 3, 1, 2, 1]
    rows = Observations(lower=[-INF] * 4 + [*TIMES], upper=[*TIMES] + [INF] * 4)
    found = empirical(Observations.of(rows, counts))
    failed = [found.mass[found.upper <= time].sum() for time in TIMES]
    assert_allclose(failed, [1 / 4, 5 / 8, 5 / 8, 9 / 10], atol=1e-4)


def test_turnbull_converges_on_thousands_of_single_inspections():
    rng = np.random.default_rng(0)
    times = np.sort(rng.uniform(0, 2.5, 3000))
    failed = rng.weibull(1.5, 3000) <= times
    found = empirical(
        Observations(lower=np.where(failed, -INF, times), upper=np.where(failed, times, INF))
    )
    ours = np.append(0, np.cumsum(found.mass))[np.searchsorted(found.upper, times, side="right")]
    assert_allclose(ours, optimize.isotonic_regression(failed).x, atol=1e-6)


def test_turnbull_of_overlapping_intervals_meets_the_conditions_for_a_maximum():
    x, (before, after) = two_of("gamma", 600), 4 * np.random.default_rng(0).random((2, 600))
    found = empirical(Observations(lower=x - before, upper=x + after))

    def holds(points):
        return ((x - before)[:, None] < points) & (points <= (x + after)[:, None])

    slopes = (1 / (holds(found.upper) @ found.mass)) @ holds(x + after)
    assert_allclose(slopes.max(), 600, rtol=1e-4)  # no mass could be moved to anywhere better


def test_turnbull_of_a_histogram_is_its_shares():
    rows = Observations(lower=[-INF, 1, 2, 5], upper=[1, 2, 5, INF])
    assert_allclose(empirical(Observations.of(rows, TIMES)).mass, TIMES / 10)


def test_turnbull_of_censored_rows_with_delayed_entry_is_kaplan_meier():
    seen = observed(two_of("weibull", 200), "right", "entry")
    expected = empirical(seen.observations)
    found = turnbull(seen.lower, seen.upper, np.ones(len(seen.lower)), seen.below, seen.above)
    at = np.linspace(2, 16, 15)
    ours, theirs = ([each.mass[each.upper <= t].sum() for t in at] for each in (found, expected))
    assert_allclose(ours, theirs, atol=1e-4)
