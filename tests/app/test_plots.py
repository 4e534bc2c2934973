"""What the pictures draw, held against SciPy and plain counts."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from scipy import stats
from scipy.spatial.distance import pdist

import mixcheck
from mixcheck import plots
from mixcheck.compare import relabel
from mixcheck.core.rows import Table


@pytest.fixture
def ax():
    return Figure().subplots()


def labelled(ax, label):
    (artist,) = (child for child in ax.get_children() if child.get_label() == label)
    return artist


def lines_of(ax, component):
    color = to_hex(plots.component_style(component).color)
    return [line for line in ax.lines if to_hex(line.get_color()) == color]


def with_rows(result, values, counts=None, **changes):
    """The same result around other rows, without a fit unless one is given."""
    counts = np.ones(len(values)) if counts is None else counts
    fields = {"mle": None, "posterior": None, "n": counts.sum(), **changes}
    return replace(result, rows=Table(values[:, None], counts), **fields)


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
    ["density", "qq", "memberships", "history", "maxima", "criteria", "weights", "parameter"],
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
        assert np.nanmax(np.abs(lines_of(ax, k)[0].get_ydata() - parts[:, k])) < 1e-8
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
    heights, edges, _ = labelled(ax, "data").get_data()
    assert heights @ np.diff(np.log10(edges) if log else edges) == pytest.approx(1)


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
    heights, edges, _ = labelled(plots.density(flat, ax, log=log), "data").get_data()
    shares = heights * np.diff(np.log10(edges) if log else edges)
    cells = np.diff(np.minimum(edges, values[-1] + step / 2)) / step
    assert len(heights) > 20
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


def test_the_qq_band_holds_most_simulated_quantiles(faithful, ax):
    plots.qq(replace(faithful, posterior=None), ax)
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
    assert (np.abs(points.mean(axis=0) - rows["mean"]) < 0.2 * rows["sd"]).all()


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


def test_names_are_never_formulas(faithful_2d):
    named = replace(faithful_2d, names=(r"$\nosuch{$", "US$ per $"))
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
    with pytest.raises(mixcheck.UnavailableError, match="no posterior"):
        plots.weakest_direction(replace(faithful, posterior=None), ax)
    with pytest.raises(mixcheck.UnavailableError, match="collapsed"):
        plots.qq(replace(faithful, mle=None), ax)
    with pytest.raises(mixcheck.InputError, match="positive values"):
        plots.density(with_rows(faithful, np.arange(-3.0, 9)), ax, log=True)
