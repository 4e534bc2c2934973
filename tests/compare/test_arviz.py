"""Our own posterior in ArviZ."""

import numpy as np
import pytest
from arviz_stats import loo
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from support import APART, FAITHFUL, WAITING

import mixcheck


def test_arviz_gets_the_pointwise_likelihood_and_predictions(faithful):
    tree = faithful.to_arviz()
    first = tree["posterior"].isel(chain=1, draw=7)
    means, sds = first["means"].to_numpy(), np.sqrt(first["covariances"].to_numpy()[:, 0])
    expected = first["weights"].to_numpy() @ stats.norm.pdf(WAITING.to_numpy(), means, sds)
    assert_allclose(tree["log_likelihood"]["x"][1, 7], np.log(expected))
    assert_array_equal(tree["observed_data"]["x"], WAITING)
    assert_allclose(
        (tree["posterior_predictive"]["x"] < 67).mean(), (WAITING < 67).mean(), atol=0.01
    )
    assert_allclose(loo(tree).elpd, faithful.mle.log_likelihood - 5, atol=1)
    with pytest.warns(UserWarning, match="sample of 50 rows"):
        assert faithful.to_arviz(max_rows=50)["log_likelihood"].sizes["row"] == 50


def test_arviz_gets_a_variable_for_each_column(faithful_2d):
    tree = faithful_2d.to_arviz()
    for name, column in FAITHFUL.items():
        assert_allclose(tree["posterior_predictive"][name].mean(), column.mean(), rtol=0.01)
    assert_allclose(loo(tree).elpd, faithful_2d.mle.log_likelihood - 11, atol=1.5)


@pytest.mark.slow
def test_arviz_gets_counted_censored_rows_in_their_groups():
    x, counts = np.minimum(APART, 30.5), 1 + np.arange(len(APART)) % 2
    groups = np.where((x > 15) | (np.arange(len(x)) % 4 == 0), "late", "early")
    rows = mixcheck.Observations(x, event=x < 30.5)
    result = mixcheck.check(rows, "gaussian", 2, sample_weight=counts, groups=groups, max_draws=100)
    tree = result.to_arviz()
    assert_array_equal(tree["observed_data"]["x"], np.repeat(x, counts))
    predicted, about = tree["posterior_predictive"]["x"], tree["constant_data"]
    assert predicted.max() == 30.5
    assert (predicted.where(about["group"] == "early") > 15).mean() < 0.01
    row, first = int(about["upper"].argmax("row")), tree["posterior"].isel(chain=0, draw=0)
    tails = stats.norm.logsf(30.5, first["means"][:, 0], np.sqrt(first["covariances"][:, 0, 0]))
    expected = special.logsumexp(tails, b=first["group_weights"].sel(group="late").to_numpy())
    assert_allclose(tree["log_likelihood"]["x"][0, 0, row], expected)


def test_arviz_itself_compares_and_plots(faithful):
    az = pytest.importorskip("arviz", minversion="1.0")
    tree, poor = faithful.to_arviz(), faithful.to_arviz()
    poor["log_likelihood"]["x"] = poor["log_likelihood"]["x"] - 0.1 - WAITING.to_numpy() / 1000
    assert az.compare({"poor": poor, "fit": tree}).index[0] == "fit"
    assert "x" in az.plot_ppc_dist(tree, num_samples=5, backend="none").data
