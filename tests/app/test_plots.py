"""What the pictures draw, held against SciPy and plain counts."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.distance import pdist
from support import FAITHFUL, ideal
from unsampled import renamed, unsampled

import mixcheck
from mixcheck import Observations, plots
from mixcheck.compare import relabel


@pytest.fixture
def ax():
    return Figure().subplots()


def labelled(ax, label):
    (artist,) = (child for child in ax.get_children() if child.get_label() == label)
    return artist


def lines_of(ax, component):
    color = to_hex(plots.component_style(component).color)
    return [line for line in ax.lines if to_hex(line.get_color()) == color]


def with_rows(result, values, counts=None, rows_kept="all", mle=None):
    """The same result around other rows, without a fit unless one is given."""
    rows = Observations.of(values, counts)
    return replace(result, rows=rows, n=rows.counts.sum(), rows_kept=rows_kept, mle=mle, drawn=None)


def bars_of(ax):
    """Each bar's area, and the edges."""
    densities, edges, _ = labelled(ax, "data").get_data()
    return densities * np.diff(np.log10(edges) if ax.get_xscale() == "log" else edges), edges


def weibull_survival(mle, x):
    return stats.weibull_min.sf(np.c_[x], mle.shapes, scale=mle.scales) @ mle.weights


TIMES = ideal((150, stats.weibull_min(2, scale=3)), (150, stats.weibull_min(6, scale=12)))


@pytest.fixture(scope="module")
def life_test():
    ends = np.random.default_rng(0).uniform(2, 18, len(TIMES))
    return unsampled(Observations(np.minimum(TIMES, ends), event=ends >= TIMES), "weibull", 2)


@pytest.fixture(scope="module")
def claims():
    return unsampled(Observations(TIMES[TIMES > 2], truncated_below=2), "weibull", 2)


def gaussian_parts(mle, x, column=0):
    sds = np.sqrt(mle.covariances[:, column, column])
    return mle.weights * stats.norm.pdf(x[:, None], mle.means[:, column], sds)


def test_matplotlib_and_the_plots_load_on_demand():
    script = (
        "import sys, mixcheck; assert 'matplotlib' not in sys.modules;"
        "mixcheck.plots.density; assert 'matplotlib.pyplot' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.parametrize(
    "name",
    [
        "density",
        "qq",
        "memberships",
        "history",
        "maxima",
        "criteria",
        "weights",
        "parameter",
        "survival",
        "hazard",
        "shapes",
        "overview",
    ],
)
def test_a_plot_draws_on_the_axes_given_and_returns_them(faithful, ax, name):
    assert getattr(plots, name)(faithful, ax) is ax
    assert ax.has_data()


def test_plots_make_their_own_figures(faithful, faithful_2d):
    try:
        assert faithful.plot().get_ylabel() == "density"
        assert faithful_2d.plot().get_ylabel() == faithful_2d.names[1]
        assert plots.pairs(faithful_2d).shape == (2, 2)
        assert plots.traces(faithful).shape == (2,)
        panels = plots.parameters(faithful, rows=[0, 1, 2, 3, 5])
        assert [panel.get_title("left") for panel in panels[-2:]] == ["mean 2", "sd 2"]
        assert len(panels[0].figure.axes) == 5
    finally:
        pyplot.close("all")


def test_density_is_the_mixture_and_each_component_has_its_colour(faithful, ax):
    x, total = labelled(plots.density(faithful, ax), "MLE").get_data()
    parts = gaussian_parts(faithful.mle, x)
    np.testing.assert_allclose(total, parts.sum(axis=1), rtol=1e-5)
    for k in range(2):
        assert np.nanmax(np.abs(lines_of(ax, k)[0].get_ydata() - parts[:, k])) < 1e-12
    assert [text.get_text() for text in ax.texts] == ["1", "2"]


def test_density_of_one_of_several_columns_is_its_margin(faithful_2d, ax):
    plots.density(faithful_2d, ax, column=faithful_2d.names[1])
    x, total = labelled(ax, "MLE").get_data()
    np.testing.assert_allclose(total, gaussian_parts(faithful_2d.mle, x, 1).sum(axis=1), rtol=1e-5)


@pytest.mark.parametrize("log", [False, True])
def test_areas_are_probabilities_on_either_axis(gammas, ax, log):
    x, total = labelled(plots.density(gammas, ax, log=log), "MLE").get_data()
    mle = gammas.mle
    exact = stats.gamma.pdf(x[:, None], mle.shapes, scale=1 / mle.rates) @ mle.weights
    np.testing.assert_allclose(total, exact * (x * np.log(10) if log else 1), rtol=1e-4, atol=1e-9)
    assert bars_of(ax)[0].sum() == pytest.approx(1)


def test_only_skewed_data_get_a_log_axis(faithful):
    skewed = with_rows(faithful, np.random.default_rng(0).lognormal(0, 1, 500))
    assert plots.density(skewed, Figure().subplots()).get_xscale() == "log"
    assert plots.density(faithful, Figure().subplots()).get_xscale() == "linear"


@pytest.mark.parametrize("rows_kept", ["all", "summary"])
@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("step", [1, 0.1, 1 / 60])
def test_rounded_flat_data_give_a_flat_histogram(faithful, ax, step, log, rows_kept):
    values = step * np.arange(20, 117)
    flat = with_rows(faithful, values, np.full(len(values), 30.0), rows_kept=rows_kept)
    shares, edges = bars_of(plots.density(flat, ax, log=log))
    cells = np.diff(np.minimum(edges, values[-1] + step / 2)) / step
    assert len(shares) > 20
    np.testing.assert_allclose(shares[:-1], cells[:-1] / len(values), rtol=1e-6)


def test_a_weight_counts_as_repeated_rows(faithful):
    values, counts = np.unique(faithful.rows.values, return_counts=True)
    weighted = with_rows(faithful, values, counts.astype(float), mle=faithful.mle)
    bars, points = [], []
    for result in (faithful, weighted):
        bars.append(labelled(plots.density(result, Figure().subplots()), "data").get_data()[0])
        points.append(labelled(plots.qq(result, Figure().subplots()), "data").get_xydata())
    np.testing.assert_allclose(*bars)
    np.testing.assert_allclose(*points)


def test_qq_sets_the_sorted_data_against_the_fits_quantiles(faithful, ax):
    expected, observed = labelled(plots.qq(faithful, ax), "data").get_data()
    mle = faithful.mle
    shares = stats.norm.cdf(expected[:, None], mle.means.ravel(), mle.covariances.ravel() ** 0.5)
    np.testing.assert_allclose(shares @ mle.weights, (np.arange(272) + 0.5) / 272, atol=1e-8)
    np.testing.assert_array_equal(observed, np.sort(mixcheck.example("faithful")["waiting"]))


def test_the_density_band_is_the_robust_interval(faithful, ax):
    plots.density(faithful, ax)
    (band,) = (each for each in ax.collections if each.get_label() == "95% band")
    x, height = max(band.get_paths()[0].vertices, key=lambda point: point[1])
    assert_allclose(height, faithful.density(x)["upper"].item(), rtol=0.03)


def test_the_qq_band_holds_most_simulated_quantiles(faithful, ax):
    plots.qq(replace(faithful, drawn=None), ax)
    corners = labelled(ax, "95% of replicates").get_paths()[0].vertices
    ends = [corners[corners[:, 0] == x, 1] for x in np.unique(corners[:, 0])]
    rng, mle = np.random.default_rng(0), faithful.mle
    labels = rng.choice(2, (1000, 272), p=mle.weights)
    rows = np.sort(rng.normal(mle.means.ravel()[labels], mle.covariances.ravel()[labels] ** 0.5))
    inside = (rows > [*map(min, ends)]) & (rows < [*map(max, ends)])
    assert inside.mean() == pytest.approx(0.95, abs=0.015)


@pytest.mark.parametrize("columns", [[0, 1], [1, 0]])
def test_ellipses_hold_their_share(faithful_2d, ax, columns):
    plots.clusters(faithful_2d, ax, columns=columns)
    for k in range(2):
        precision = np.linalg.inv(faithful_2d.mle.covariances[k])
        for line, share in zip(lines_of(ax, k), (0.5, 0.95), strict=True):
            offsets = line.get_xydata()[:, columns] - faithful_2d.mle.means[k]
            distances = np.einsum("ni,ij,nj->n", offsets, precision, offsets)
            np.testing.assert_allclose(distances, stats.chi2.ppf(share, 2))
    assert sum(len(points.get_offsets()) for points in ax.collections) == 272


def test_a_ts_ellipse_holds_its_share(ax):
    rows = stats.multivariate_t([0, 0], [[2, 1], [1, 3]], df=3, seed=0).rvs(400)
    result = unsampled(rows, "student_t", 1)
    mle, outline = result.mle, lines_of(plots.clusters(result, ax), 0)[1].get_xydata()
    offsets = outline - mle.locations[0]
    distances = np.einsum("ni,ij,nj->n", offsets, np.linalg.inv(mle.scatter_matrices[0]), offsets)
    np.testing.assert_allclose(stats.f.cdf(distances / 2, 2, mle.dfs[0]), 0.95)


def test_an_assays_low_component_gets_a_log_axis(ax):
    x = ideal((100, stats.lognorm(0.4, scale=4)), (200, stats.lognorm(0.3, scale=200)))
    assert unsampled(x, "lognormal", 2).plot(ax).get_xscale() == "log"


@pytest.mark.parametrize("n_rare", [20, 300])
def test_a_tiny_component_does_not_vanish(ax, n_rare):
    x = ideal((10_000, stats.norm()), (n_rare, stats.norm(12, 2)))
    plots.density(unsampled(x, "gaussian", 2), ax)
    top = np.nanmax(lines_of(ax, 1)[0].get_ydata())
    assert (ax.transData + ax.transAxes.inverted()).transform([12, top])[1] > 0.1


def test_survival_is_the_fit_over_scipys_kaplan_meier(life_test, ax):
    x, curve = labelled(life_test.plot(ax), "MLE").get_data()
    np.testing.assert_allclose(curve, weibull_survival(life_test.mle, x))
    rows = life_test.rows
    theirs = stats.ecdf(stats.CensoredData.right_censored(rows.lower, rows.upper == np.inf)).sf
    between = np.linspace(1, 13, 50)
    ours = np.interp(between, *labelled(ax, "Kaplan-Meier").get_data())
    np.testing.assert_allclose(ours, theirs.evaluate(between))


def test_censored_rows_have_kaplan_meiers_bars_and_quantiles(life_test):
    rows, (left, right) = life_test.rows, Figure().subplots(2)
    theirs = stats.ecdf(stats.CensoredData.right_censored(rows.lower, rows.upper == np.inf)).cdf
    shares, edges = bars_of(plots.density(life_test, left))
    np.testing.assert_allclose(np.cumsum(shares), theirs.evaluate(edges[1:]))
    expected, observed = labelled(plots.qq(life_test, right), "data").get_data()
    middles = (theirs.evaluate(observed) + theirs.evaluate(observed - 1e-9)) / 2
    np.testing.assert_allclose(1 - weibull_survival(life_test.mle, expected), middles)
    assert not right.collections


def test_the_hazard_is_the_density_over_the_survival(life_test, ax):
    (x, curve), mle = labelled(plots.hazard(life_test, ax), "MLE").get_data(), life_test.mle
    exact = stats.weibull_min.pdf(np.c_[x], mle.shapes, scale=mle.scales) @ mle.weights
    np.testing.assert_allclose(curve, exact / weibull_survival(mle, x))


def test_truncated_rows_are_set_against_the_fit_within_their_window(claims):
    axes, seen = Figure().subplots(3), weibull_survival(claims.mle, [2.0])
    x, curve = labelled(plots.survival(claims, axes[0]), "MLE").get_data()
    np.testing.assert_allclose(curve, weibull_survival(claims.mle, x) / seen)
    x, density = labelled(plots.density(claims, axes[1]), "MLE").get_data()
    shares, edges = bars_of(axes[1])
    assert edges[0] >= 2
    assert np.trapezoid(density[x >= 2], x[x >= 2]) == pytest.approx(shares.sum(), abs=0.01)
    expected, observed = labelled(plots.qq(claims, axes[2]), "data").get_data()
    ranks = (np.arange(len(observed)) + 0.5) / len(observed)
    np.testing.assert_allclose(1 - weibull_survival(claims.mle, expected) / seen, ranks, atol=1e-3)


def test_a_value_at_the_limit_of_its_window_is_one_row(claims, ax):
    values = np.append(claims.rows.lower, 2)
    plots.density(with_rows(claims, Observations(values, truncated_below=2)), ax)
    shares, edges = bars_of(ax)
    np.testing.assert_allclose(shares * len(values), np.histogram(values, edges)[0], atol=1e-6)


def test_bins_keep_their_own_edges_and_an_open_one_is_named(faithful, ax):
    edges, counts = np.array([1, 2, 2.5, 5, 6, 10, np.inf]), np.array([5, 20, 30, 15, 20, 10])
    binned = with_rows(faithful, Observations(lower=edges[:-1], upper=edges[1:]), counts)
    shares, drawn = bars_of(plots.density(binned, ax, log=False))
    np.testing.assert_array_equal(drawn, edges[:-1])
    np.testing.assert_allclose(shares, counts[:-1] / 100)
    assert labelled(ax, "10% lie above 10")


def test_stated_rounding_cells_give_a_flat_histogram(faithful, ax):
    flat = with_rows(faithful, Observations(np.arange(1, 61) / 10, rounded_to=0.1))
    shares, edges = bars_of(plots.density(flat, ax))
    np.testing.assert_allclose(shares, np.diff(edges) / 6)


def test_rows_below_a_limit_are_not_heaped_on_it(faithful, ax):
    x = np.arange(1.0, 41)
    limited = with_rows(faithful, Observations(lower=np.where(x < 11, np.nan, x), upper=x.clip(11)))
    assert bars_of(plots.density(limited, ax))[0].sum() == pytest.approx(0.75)
    assert labelled(ax, "25% lie below 11")


def test_a_point_mass_has_a_gauge_and_no_bar(ax):
    result = unsampled(np.append(TIMES, np.zeros(200)), "weibull", 2, point_mass="zero")
    (gauge,) = plots.density(result, ax).child_axes
    assert gauge.patches[0].get_height() == pytest.approx(0.4)
    assert bars_of(ax)[0].sum() == pytest.approx(0.6)


def test_each_group_has_its_own_shares_and_rows(ax):
    late = (np.arange(len(TIMES)) % 3 == 0) & (TIMES > 2)
    result = unsampled(TIMES, "weibull", 2, groups=np.where(late, "$late{$", "early"))
    left, right = plots.groups(result, ax.figure.subplots(2))
    table = result.group_weights.query("component == 1")
    drawn = [line.get_xdata() for line in lines_of(left, 1)]
    np.testing.assert_allclose(drawn, table[["lower", "mle", "upper"]])
    assert [label.get_text() for label in right.get_yticklabels()] == list(table["group"])
    shares, edges = bars_of(plots.density(result, ax, group="early"))
    np.testing.assert_allclose(shares * sum(~late), np.histogram(TIMES[~late], edges)[0], atol=1e-9)
    ax.figure.draw_without_rendering()


def test_shapes_shows_the_robust_interval_and_each_shapes_weight(faithful, ax):
    robust, *each = (line.get_xdata() for line in lines_of(plots.shapes(faithful, ax), 0))
    np.testing.assert_allclose(robust[::2], faithful.weight_intervals()[0])
    np.testing.assert_allclose(np.array(each)[:, 1], faithful.shapes.query("component == 0")["mle"])


def test_incomplete_rows_are_ticks_and_have_no_qq(ax):
    rows = FAITHFUL.astype(float)
    rows.loc[:9, "waiting"] = np.nan
    result = unsampled(Observations(rows), "gaussian", 2)
    assert len(plots.clusters(result, ax).collections[-1].get_segments()) == 10
    assert plots.memberships(result, Figure().subplots()).has_data()
    assert labelled(plots.density(result, Figure().subplots(), column=1), "cells seen")
    with pytest.raises(mixcheck.UnavailableError, match="missing cells"):
        plots.qq(result, ax, column="waiting")


def test_the_overview_of_many_columns_includes_the_one_that_matters():
    rows = np.random.default_rng(0).normal(size=(200, 8))
    rows[::2, 7] += 9
    result = unsampled(rows, "gaussian", 2, covariance_type="diag")
    assert result.plot(Figure().subplots(5, 5))[4, 4].get_xlabel() == result.names[7]


def test_memberships_follow_bayes_rule(faithful, ax):
    x, curve = lines_of(plots.memberships(faithful, ax), 1)[0].get_data()
    parts = gaussian_parts(faithful.mle, x)
    np.testing.assert_allclose(curve, parts[:, 1] / parts.sum(axis=1), atol=1e-9)


def test_each_interval_is_drawn_in_its_components_colour(faithful, ax):
    plots.weights(faithful, ax)
    for k in range(2):
        drawn = [line.get_xdata() for line in lines_of(ax, k)]
        np.testing.assert_allclose(drawn, [each.bounds[k] for each in faithful.intervals])


def test_the_weakest_direction_is_in_the_users_units(faithful, ax):
    points = labelled(plots.weakest_direction(faithful, ax), "posterior").get_offsets()
    rows = faithful.table.iloc[list(faithful.weakest_direction.rows)]
    assert (np.abs(np.asarray(points).mean(axis=0) - rows["mean"]) < 0.2 * rows["sd"]).all()


def test_every_start_is_in_some_bar(gammas, ax):
    assert sum(bar.get_width() for bar in plots.maxima(gammas, ax).patches) == gammas.starts.total


def test_criteria_ring_the_lowest(ax):
    chosen = mixcheck.select(mixcheck.example("faithful")["waiting"], n_components=[1, 2])
    plots.criteria(chosen, ax)
    np.testing.assert_allclose(labelled(ax, "AIC").get_ydata(), chosen.table["aic"])
    assert [ring.get_offsets()[0, 0] for ring in ax.collections] == [2, 2, 2]


def test_traces_show_a_cycle_of_labels_and_its_repair():
    rng, orders = np.random.default_rng(0), np.array([[0, 1, 2], [1, 2, 0]])
    means = 10.0 * orders[:, None] + rng.normal(0, 0.1, (2, 50, 3))
    draws = {"weights": np.full(means.shape, 1 / 3), "means": means, "sds": np.ones(means.shape)}
    fixed = relabel(draws, rng.normal([0, 10, 20], 1, (30, 3)).ravel())
    before, after = plots.traces(fixed, Figure().subplots(2))
    for k in range(3):
        np.testing.assert_array_equal(before.collections[k].get_offsets()[:, 1], means[..., k].flat)
        np.testing.assert_allclose(after.collections[k].get_offsets()[:, 1], 10 * k, atol=1)


def test_traces_pass_over_a_single_weight():
    rng = np.random.default_rng(0)
    means = rng.normal([[[0, 10]], [[10, 0]]], 0.1, (2, 50, 2))
    weight = rng.normal([[0.3], [0.7]], 0.02, (2, 50))
    draws = {"p": weight, "means": means, "sds": rng.normal(1, 0.02, (2, 50))}
    fixed = relabel(draws, rng.normal([0, 10, 10], 1, (30, 3)).ravel(), names={"weights": "p"})
    assert "p" in fixed.permuted
    after = plots.traces(fixed, Figure().subplots(2))[1]
    np.testing.assert_allclose(after.collections[1].get_offsets()[:, 1], 10, atol=1)


def test_names_are_never_formulas(faithful_2d):
    named = renamed(faithful_2d, r"$\nosuch{$", "US$ per $")
    figure = Figure()
    grid = figure.subplots(4, 3)
    for ax, draw in zip(grid[0], (plots.clusters, plots.qq, plots.weakest_direction), strict=True):
        draw(named, ax)
    plots.parameters(named, grid[1], rows=[2, 3, 10])
    plots.traces(named, grid[2:, 0], variable="means")
    plots.pairs(named, grid[2:, 1:])
    figure.draw_without_rendering()  # this raises if the first name is parsed
    assert (grid[0, 0].get_xlabel(), grid[0, 0].get_ylabel()) == named.names


def test_no_two_components_look_alike():
    looks = [plots.component_style(k) for k in range(50)]
    assert len({(look.color, look.linestyle) for look in looks}) == 50
    assert len({(look.color, look.marker) for look in looks}) == 50


@pytest.mark.parametrize(
    "vision",  # Machado, Oliveira and Fernandes (2009), at full severity
    [
        [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
        [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    ],
    ids=["protanopia", "deuteranopia"],
)
def test_colours_stay_apart_for_colour_blind_readers(vision):
    def closest(colors):
        linear = np.array([to_rgb(color) for color in colors]) ** 2.2
        return pdist(np.clip(linear @ np.transpose(vision), 0, 1) ** (1 / 2.2)).min()

    ours = closest(plots.component_style(k).color for k in range(8))
    assert ours > 0.15 > closest(f"C{k}" for k in range(8))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("density", {"column": "age"}, "no column 'age'"),
        ("density", {"y_scale": "cubic"}, "sqrt"),
        ("qq", {"column": 1}, "no column 1"),
        ("parameter", {"row": 6}, "rows are 0 to 5"),
        ("traces", {"variable": "rates"}, "choose from weights"),
        ("traces", {}, "needs 2 by 1 axes"),
        ("criteria", {"criterion": "aic"}, "choose from bic"),
    ],
)
def test_bad_arguments_are_explained(faithful, ax, name, options, message):
    with pytest.raises(mixcheck.InputError, match=message):
        getattr(plots, name)(faithful, ax, **options)


def test_what_a_result_lacks_is_explained(faithful, ax):
    with pytest.raises(mixcheck.UnavailableError, match="two columns"):
        plots.clusters(faithful, ax)
    with pytest.raises(mixcheck.UnavailableError, match="no groups"):
        plots.groups(faithful)
    with pytest.raises(mixcheck.UnavailableError, match="no posterior"):
        plots.weakest_direction(replace(faithful, drawn=None), ax)
    with pytest.raises(mixcheck.UnavailableError, match="collapsed"):
        plots.qq(replace(faithful, mle=None), ax)
    with pytest.raises(mixcheck.InputError, match="positive values"):
        plots.density(with_rows(faithful, np.arange(-3.0, 9)), ax, log=True)
