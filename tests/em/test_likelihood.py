"""Each family, form of row and constraint: the maximum and its curvature, against SciPy."""

from functools import partial
from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from support import (
    FORMS,
    TWO_OF,
    Seen,
    SinhArcsinh,
    blobs,
    estimated,
    observed,
    scipy_incomplete_log_likelihood,
    scipy_log_likelihood,
    two_of,
    with_holes,
)

import mixcheck
from mixcheck.compare.fitter import Fitter
from mixcheck.core.data.source import Source
from mixcheck.core.families import FAMILIES, RIVAL_SHAPES
from mixcheck.core.model import COVARIANCE_TYPES, Model
from mixcheck.em.algorithm import iterate
from mixcheck.em.problem import Problem
from mixcheck.em.search.starts import make_starts


def assert_is_scipys_maximum(solution, log_likelihood):
    """SciPy finds the same value, no slope, and a curvature of -1 along each standard error."""
    layout, steps = solution.layout, solution.errors.steps
    vector = layout.pack(solution.mle.mixture)

    def along(step):
        return log_likelihood(
            layout.family.named(solution.data.scaling.restore(layout.unpack(vector + step)))
        )

    top = along(0)
    assert solution.mle.converged
    assert_allclose(solution.log_likelihood, top, atol=1e-6, rtol=0)
    for direction in np.random.default_rng(0).normal(size=(4, len(steps))):
        step = 0.01 * direction @ steps / np.linalg.norm(direction)
        up, down = along(step), along(-step)
        assert_allclose((up - down) / 0.02, 0, atol=5e-3)
        assert_allclose((up - 2 * top + down) / 0.01**2, -1, atol=2e-3)


def assert_fits(seen, family, **options):
    rows = {"groups": seen.groups, "point_mass": seen.point_mass}
    solution = estimated(seen.observations, family, **rows, **options).solution
    assert_is_scipys_maximum(solution, lambda named: seen.log_likelihoods(named).sum())
    return solution


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("family", TWO_OF)
def test_each_form_of_row_in_each_family(family, form):
    assert_fits(observed(two_of(family), form), family)


@pytest.mark.parametrize("point_mass", ["zero", "never"])
def test_all_forms_together(point_mass):
    forms = "left", "right", "interval", "entry", "groups", point_mass
    assert_fits(observed(two_of("weibull"), *forms), "weibull")


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
@pytest.mark.parametrize("holes", [False, True])
@pytest.mark.parametrize(("family", "df"), [("gaussian", np.inf), ("student_t", 3)])
def test_several_columns_with_or_without_missing_cells(family, df, holes, covariance_type):
    x = with_holes(blobs(df=df)) if holes else blobs(df=df)
    solution = estimated(mixcheck.Observations(x), family, covariance_type=covariance_type).solution
    assert_is_scipys_maximum(solution, partial(scipy_incomplete_log_likelihood, x=x))


def test_groups_in_several_columns():
    x, groups = blobs(), np.arange(300) % 3

    def log_likelihood(named):
        own = (named | {"weights": weights} for weights in named["group_weights"].T)
        return sum(scipy_log_likelihood(each, x[groups == g]) for g, each in enumerate(own))

    assert_is_scipys_maximum(estimated(x, groups=groups).solution, log_likelihood)


@pytest.mark.parametrize("form", ["exact", "right"])
@pytest.mark.parametrize(
    ("family", "fixed", "shared", "n_parameters"),
    [
        ("gaussian", {"means": [6, None], "covariances": [1, None]}, [], 3),
        ("gaussian", {"weights": [0.5, 0.5]}, ["covariances"], 3),
        ("gamma", {}, ["shapes"], 4),
        ("gamma", {}, ["rates"], 4),
        ("gamma", {"rates": [None, 2.8]}, ["weights"], 3),
        ("gamma", {"means": [14, None]}, [], 4),
        ("lognormal", {"weights": [0.55, None]}, ["log_sds"], 3),
        ("weibull", {"scales": [6, None]}, ["shapes"], 3),
        ("exponential", {"rates": [None, 0.5]}, [], 2),
        ("student_t", {"dfs": [4, None]}, [], 6),
        ("student_t", {}, ["dfs", "scatter_matrices"], 5),
    ],
    ids=str,
)
def test_each_constraint(family, fixed, shared, n_parameters, form):
    solution = assert_fits(observed(two_of(family), form), family, fixed=fixed, shared=shared)
    mle = solution.parameters
    assert_allclose(solution.bic, n_parameters * np.log(500) - 2 * mle.log_likelihood)
    for name in shared:
        assert_allclose(*mle.values[name])
    for name, values in fixed.items():
        found = mle.values[name].ravel()
        assert_allclose(found, [v or own for v, own in zip(values, found, strict=True)])


@pytest.mark.parametrize("form", ["exact", "right", "interval"])
@pytest.mark.parametrize("name", RIVAL_SHAPES)
def test_the_rival_shapes(name, form):
    seen = observed(5 * np.log(9 * two_of("weibull")), form)

    def components(named):
        names = ("locations", "scales", "skews", "tails")
        return [SinhArcsinh(*each) for each in zip(*map(named.get, names), strict=True)]

    rows, jacobian = seen, 0
    if RIVAL_SHAPES[name].positive:  # the same shape, of the logs
        rows = Seen(np.exp(seen.lower / 5), np.exp(seen.upper / 5))
        seen = Seen(seen.lower / 5, seen.upper / 5)
        jacobian = seen.lower[seen.lower == seen.upper].sum()
    model = Model(RIVAL_SHAPES[name], 2, shared=("tails",))
    assert_is_scipys_maximum(
        Fitter(Source.of(rows.observations), 0).fit(model),
        lambda named: seen.log_likelihoods(named, components(named)).sum() - jacobian,
    )


def test_a_weibulls_standard_errors_are_those_of_a_whole_numerical_hessian():
    seen = observed(two_of("weibull"), "right")
    solution = estimated(seen.observations, "weibull").solution

    def log_likelihood(vector):
        named = {"weights": [vector[0], 1 - vector[0]], "shapes": vector[1:3], "scales": vector[3:]}
        return seen.log_likelihoods(named).sum()

    def parameters(mixture):
        named = FAMILIES["weibull"].named(solution.data.scaling.restore(mixture))
        return np.concatenate([named["weights"][..., :1], named["shapes"], named["scales"]], -1)

    mle, steps = parameters(solution.mle.mixture), 1e-3 * np.eye(5)
    corners = [(1, 1), (1, -1), (-1, 1), (-1, -1)]
    hessian = [
        [sum(a * b * log_likelihood(mle + a * i + b * j) for a, b in corners) / 4e-6 for i in steps]
        for j in steps
    ]
    errors = np.sqrt(np.diag(-np.linalg.inv(hessian)))
    assert_allclose(solution.errors.of(parameters), errors, rtol=1e-3)


def test_a_censored_exponential_has_its_closed_form():
    seen = observed(two_of("exponential"), "right", "entry")
    exposure = (seen.lower - np.maximum(seen.below, 0)).sum()
    rate = mixcheck.fit(seen.observations, "exponential", 1).mle.rates
    assert_allclose(rate, (seen.lower == seen.upper).sum() / exposure, rtol=1e-4)


def test_rows_that_say_nothing_new_change_nothing():
    x = two_of("gamma")
    expected = mixcheck.fit(x, "gamma", 2).mle
    for rows, gain in [
        (mixcheck.Observations(x, event=np.ones(500)), 0),
        (mixcheck.Observations(lower=x, upper=x), 0),
        (mixcheck.Observations(x, truncated_below=0, truncated_above=1e9), 0),
        (stats.CensoredData(x), 0),
        (mixcheck.Observations(np.append(x, 0), event=np.arange(501) < 500), 0),
        (mixcheck.Observations(x, rounded_to=1e-4), 500 * np.log(1e-4)),
    ]:
        found = mixcheck.fit(rows, "gamma", 2).mle
        assert_allclose(found.log_likelihood, expected.log_likelihood + gain, atol=1e-4, rtol=0)
        assert_allclose(found.shapes, expected.shapes, rtol=1e-3)


def test_zeros_take_their_share_and_leave_the_components_alone():
    x = two_of("gamma")
    plain = mixcheck.fit(x, "gamma", 2).mle
    found = mixcheck.fit(np.append(x, np.zeros(125)), "gamma", 2, point_mass="zero").mle
    assert_allclose(found.point_mass, 0.2)
    assert_allclose(found.weights, plain.weights, atol=1e-4)
    labels = special.xlogy([125, 500], [0.2, 0.8]).sum()
    assert_allclose(found.log_likelihood, plain.log_likelihood + labels)


def test_in_one_column_tied_covariance_is_a_shared_sd():
    x = two_of("gaussian")
    tied = mixcheck.fit(x, "gaussian", 2, covariance_type="tied")
    assert_allclose(mixcheck.fit(x, "gaussian", 2, shared=["sds"]).bic, tied.bic)


@pytest.mark.parametrize(
    ("x", "family", "options"),
    [
        *((two_of(name), name, {}) for name in ("gaussian", "gamma", "lognormal", "exponential")),
        *((with_holes(blobs()), "gaussian", {"covariance_type": c}) for c in COVARIANCE_TYPES),
        (np.append(two_of("gamma"), [0] * 9), "gamma", {"point_mass": "zero"}),
        (two_of("gamma"), "gamma", {"groups": np.arange(500) % 3}),
    ],
)
def test_the_textbook_loop_never_falls_and_ends_at_the_searchs_maximum(x, family, options):
    solution = estimated(mixcheck.Observations(x), family, **options).solution
    layout, data = solution.layout, solution.data
    starts = layout.pack(make_starts(layout, data.points, 6, np.random.default_rng(0)))
    history = np.array([each for _, each in islice(iterate(Problem(layout, data), starts), 80)])
    assert (np.diff(history, axis=0) > -1e-9).all()
    assert_allclose(history[-1].max(), solution.mle.log_likelihood, atol=1e-4, rtol=0)
