"""Rows and columns stay with their partners, and new rows are read as the fit's were."""

import jax
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from numpyro import handlers
from scipy import stats
from support import FAITHFUL, ideal, scipy_components
from unsampled import unsampled

import mixcheck
from mixcheck import InputError, Observations
from mixcheck.em import WeibullMixture
from mixcheck.models import lognormal_mixture

COARSE = ideal((800, stats.norm(2.4, 0.4)), (1200, stats.norm(6, 2))).round()


def test_scipys_censored_rows_take_no_weights_in_an_estimator():
    rows = stats.CensoredData.right_censored([5, 1, 3, 2], [True, False, False, False])
    with pytest.raises(InputError, match="keeps no order"):
        WeibullMixture().fit(rows, sample_weight=[9, 1, 1, 1])


@pytest.mark.parametrize("cells", [np.ones((3, 2)), [[1.0, 2.0]] * 3, [{"a": 1, "b": 2}] * 3])
def test_a_nested_column_is_refused_by_name(cells):
    with pytest.raises(InputError, match="'pair' holds several values"):
        mixcheck.fit(pl.DataFrame({"pair": pl.Series(cells), "z": [1.0, 2, 4]}), "gaussian", 1)


def test_companions_in_different_orders_are_refused_even_beside_a_plain_array():
    groups, weights = pd.Series(list("aabb")), pd.Series([1, 2, 3, 4])[::-1]
    with pytest.raises(InputError, match="in another order"):
        mixcheck.fit(np.arange(4.0), "gaussian", 1, groups=groups, sample_weight=weights)


def test_new_observations_are_matched_by_their_columns_names():
    frame = FAITHFUL.astype(float).mask(np.arange(544).reshape(272, 2) % 21 == 0)
    result = unsampled(Observations(frame), "gaussian", 2)
    for new in (frame.iloc[:, ::-1], frame.assign(other=1).iloc[:, ::-1], frame.to_numpy()):
        pd.testing.assert_frame_equal(result.memberships(Observations(new)), result.memberships())
    with pytest.raises(InputError, match=r"The columns are \['a', 'b'\]"):
        result.memberships(Observations(frame.set_axis(["a", "b"], axis=1)))


@pytest.mark.parametrize("x", [COARSE, Observations(COARSE, rounded_to=1)], ids=["seen", "stated"])
def test_memberships_are_those_of_the_cells_that_the_fit_used(x):
    result, values = unsampled(x, "gaussian", 2), np.array([2, 3, 3.25])
    assert_allclose(result.memberships()["p0"].mean(), result.mle.weights[0], atol=1e-4)
    parts = list(zip(result.mle.weights, scipy_components(result.mle.values), strict=True))
    cells = np.array([w * (each.cdf(values + 0.5) - each.cdf(values - 0.5)) for w, each in parts])
    assert_allclose(result.memberships(values)["p0"], cells[0] / cells.sum(axis=0))
    exact = np.array([w * each.pdf(values) for w, each in parts])
    assert_allclose(result.memberships(Observations(values))["p0"], exact[0] / exact.sum(axis=0))


@pytest.mark.parametrize(
    ("limits", "window"),
    [((0.3, 0.7), (0.25, 0.75)), ((0.25, 0.75), (0.25, 0.75)), ((0.11, 0.99), (0.15, 0.95))],
)
def test_a_limit_on_rounded_values_lets_whole_cells_through(limits, window):
    below, above = limits
    rows = Observations([0.3, 0.7], rounded_to=0.1, truncated_below=below, truncated_above=above)
    assert_allclose(rows.table, [[0.25, 0.35, *window], [0.65, 0.75, *window]])


def test_a_row_may_enter_after_the_last_rounded_event():
    rows = Observations([2, 9], event=[1, 0], rounded_to=1, truncated_below=[1, 6])
    assert_allclose(rows.column("truncated_below"), [0.5, 5.5])


def test_rounding_error_in_a_value_does_not_move_it_past_its_limit():
    x = np.float32([1000.1, 1000.2])  # the first is a little lower, and the second higher
    rows = Observations(x, rounded_to=0.1, truncated_below=1000.1, truncated_above=1000.2)
    assert_allclose(rows.table[:, 2:], [[1000.05, 1000.25]] * 2, atol=1e-4)
    strictly = Observations([501, 502], rounded_to=1, truncated_below=500.001)
    assert_allclose(strictly.column("truncated_below"), 500.5)


@pytest.mark.slow
def test_the_numpyro_model_pools_truncated_groups_by_their_whole_sizes():
    x, groups = np.linspace(1, 9, 30), np.arange(30) % 3 > 0
    with jax.enable_x64(True):
        model = handlers.seed(lognormal_mixture, 0)
        sites = handlers.trace(model).get_trace(
            Observations(x, truncated_below=1), 2, groups=groups
        )
        named = {name: np.asarray(site["value"]) for name, site in sites.items()}
    seen = [each.sf(1) for each in scipy_components(named)] @ named["group_weights"]
    sizes = np.array([10, 20]) / seen
    assert_allclose(named["weights"], named["group_weights"] @ sizes / sizes.sum())
