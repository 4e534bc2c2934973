"""What must hold for any data."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from support import clusters

import mixcheck
from mixcheck.compare import relabel
from mixcheck.core.families import FAMILIES
from mixcheck.em import GammaMixture, GaussianMixture


def quick(n_examples):
    return settings(max_examples=n_examples, deadline=None, derandomize=True, database=None)


ESTIMATORS = st.sampled_from([GaussianMixture, GammaMixture])
FINITE = st.floats(allow_nan=False, allow_infinity=False)
ANY_COLUMN = arrays(
    float, st.integers(1, 40), elements=FINITE | st.floats(0.1, 9), fill=st.nothing()
)


@st.composite
def two_groups(draw):
    rng, sizes = np.random.default_rng(draw(st.integers(0, 999))), st.integers(30, 120)
    return np.append(
        rng.gamma(4, 1, draw(sizes)), rng.gamma(40, draw(st.floats(0.4, 3)), draw(sizes))
    )


@quick(20)
@given(two_groups(), ESTIMATORS, st.booleans())
def test_the_log_likelihood_never_falls(x, kind, accelerate):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fit = kind(2, n_init=1, max_iter=50, accelerate=accelerate, random_state=0).fit(x)
    assert (np.diff(fit.log_likelihood_history_) > -1e-10).all()
    assert_allclose(fit.log_likelihood_history_[-1], fit.log_likelihood_)


@quick(15)
@given(two_groups(), ESTIMATORS, st.floats(-100, 100))
def test_neither_row_order_nor_units_matter(x, kind, exponent):
    fit, backwards, scaled = (
        kind(2, random_state=0).fit(rows) for rows in (x, x[::-1], x * 10**exponent)
    )
    assert_array_equal(backwards.weights_, fit.weights_)
    assert_allclose(scaled.weights_, fit.weights_, atol=1e-4)
    assert_allclose(
        scaled.log_likelihood_ + len(x) * exponent * np.log(10), fit.log_likelihood_, atol=1e-6
    )


@quick(3)
@given(two_groups(), st.integers(0, 99))
def test_a_weight_is_a_repeated_row_throughout(x, seed):
    counts = np.random.default_rng(seed).integers(0, 4, len(x))
    order = np.random.default_rng(seed).permutation(counts.sum())  # or repeats would be dependent
    weighted = mixcheck.check(x, "gamma", 2, sample_weight=counts, max_draws=200)
    repeated = mixcheck.check(np.repeat(x, counts)[order], "gamma", 2, max_draws=200)
    assert weighted.findings == repeated.findings
    pd.testing.assert_frame_equal(weighted.table, repeated.table)
    pd.testing.assert_frame_equal(weighted.criteria, repeated.criteria)


@quick(20)
@given(st.integers(2, 6), st.integers(0, 999), st.sampled_from(["stephens", "ecr"]))
def test_relabelling_undoes_any_permutation(k, seed, method):
    rng = np.random.default_rng(seed)
    means, order = rng.normal(5 * np.arange(k), 0.2, (2, 30, k)), rng.random((2, 30, k)).argsort()
    named = {
        "weights": np.ones_like(means),
        "means": np.take_along_axis(means, order, 2),
        "sds": np.ones_like(means),
    }
    fixed = relabel(named, clusters(*5 * np.arange(k), size=10), method=method)
    assert_array_equal(fixed.permutations, order.argsort())


@quick(150)
@given(ANY_COLUMN, ESTIMATORS, st.integers(1, 2), st.booleans())
def test_any_finite_column_ends_in_a_finite_fit_or_our_error(x, kind, k, positive):
    try:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fit = kind(k, n_init=5, max_iter=30, random_state=0).fit(np.abs(x) if positive else x)
    except mixcheck.MixcheckError:
        return
    assert np.isfinite(fit.log_likelihood_)
    assert all(np.isfinite(values).all() for values in fit.maxima_[0].parameters.values.values())


@pytest.mark.slow
@quick(12)
@given(
    arrays(
        float,
        st.tuples(st.integers(2, 30), st.integers(1, 2)),
        elements=st.floats(1e-30, 1e30) | st.floats(0.1, 9),
        fill=st.nothing(),
    ),
    st.sampled_from(["gaussian", "gamma"]),
)
def test_any_finite_array_ends_in_a_verdict_or_our_error(x, family):
    try:
        result = mixcheck.check(x, family, 2, max_draws=100)
    except mixcheck.MixcheckError:
        return
    assert result.verdict in str(result)
    assert result.mle is None or np.isfinite(result.table["mle"]).all()
    assert "nan" not in " ".join(finding.message for finding in result.findings).split()


@pytest.mark.slow
@quick(12)
@given(
    st.lists(
        st.tuples(
            st.floats(0, 9) | st.floats(0, 1e30), st.sampled_from([0, 0, 0.5, 1e9, np.inf, -np.inf])
        ),
        min_size=2,
        max_size=25,
    ),
    st.sampled_from(list(FAMILIES)),
    st.integers(1, 2),
    st.sampled_from([None, None, "zero", "never"]),
    st.booleans(),
)
@example(
    [(4.817400705705185e29, 0), (2.398612451109666, 0), (0, 0.5), (2.0640354974733777, 0.5)],
    "gamma",
    2,
    None,
    True,
)
def test_any_censored_rows_end_in_a_finite_fit_or_our_error(rows, family, k, point_mass, truncated):
    ends = np.sort([(value, value + reach) for value, reach in rows]).T
    try:
        below = np.minimum(ends[0] / 2, 5) if truncated else None
        seen = mixcheck.Observations(lower=ends[0], upper=ends[1], truncated_below=below)
        fit = mixcheck.fit(seen, family, k, point_mass=point_mass)
    except mixcheck.MixcheckError:
        return
    assert np.isfinite(fit.bic)
    assert_allclose(fit.mle.weights.sum(), 1)
