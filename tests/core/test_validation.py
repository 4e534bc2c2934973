"""Each library's frames are read alike, and bad input is refused with its cause."""

import jax
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from support import APART, FAITHFUL, TWO_GAMMAS, blobs, with_holes

import mixcheck

BAD_DATA = {
    "1 negative value": (np.append(TWO_GAMMAS, [0, 0, -1]), {"family": "gamma"}),
    "2 zeros.*point_mass.*censored": (np.append(TWO_GAMMAS, [0, 0]), {"family": "gamma"}),
    r"Observations\(x\) to use the incomplete": (with_holes(blobs()), {}),
    r"1 missing value \(NaN\)": (np.append(APART, np.nan), {}),
    "2 missing values": (pd.Series([1, None, 3, None], dtype="Int64"), {}),
    "3 missing values": (np.ma.masked_greater(np.arange(10.0), 6), {}),
    "1 infinite value": (np.append(APART, -np.inf), {}),
    "beyond 1e": (np.append(APART, 1e200), {}),
    "constant": (np.full(50, 0.1), {}),
    "'b' is constant": (pd.DataFrame({"a": APART, "b": 7}), {}),
    "'a', 'c' are collinear": (pd.DataFrame({"a": APART, "b": APART**2, "c": 3 - APART / 7}), {}),
    "only 2 distinct rows": ([1, 2, 1, 2], {"n_components": 3}),
    "single row": (APART[None], {}),
    "empty": ([], {}),
    "real numbers": (["a", "b"], {}),
    "datetime64": (pd.date_range("2020", periods=9).to_numpy(), {}),
    "'x' holds dates": (pd.Series(pd.date_range("2020", periods=9)), {}),
    "'at' holds dates": (pd.DataFrame({"at": pd.date_range("2020", periods=9, tz="UTC")}), {}),
    "must be real numbers": (pd.date_range("2020", periods=9, tz="UTC"), {}),
    "'wait' holds dates or durations": (
        pa.table({"wait": pa.array(range(9), pa.duration("s"))}),
        {},
    ),
    "must be in memory; collect": (pl.LazyFrame({"a": APART}), {}),
    r"\(n,\) or \(n, d\)": (np.ones((3, 3, 3)), {}),
    "takes one column": (np.ones((9, 2)), {"family": "lognormal"}),
    "101 columns, over the limit": (np.ones((200, 101)), {}),
    "too many to sample": (np.ones((200, 60)), {"covariance_type": "diag"}),
    "one weight for each row": (APART, {"sample_weight": [1, 2]}),
    "weights hold 200 negative": (APART, {"sample_weight": -np.ones(200)}),
    "all zero": (APART, {"sample_weight": np.zeros(200)}),
    "Unknown weight type": (APART, {"weight_type": "survey"}),
    "in another order": (pd.Series(APART), {"sample_weight": pd.Series(np.ones(200))[::-1]}),
    "Row 3 has no group": (APART, {"groups": ["a", "b", None, "a"] * 50}),
    "2 to 200 groups, not 1": (APART, {"groups": ["a"] * 200}),
    "one subject for each row": (APART, {"subjects": [1, 2]}),
    "group 'b' has no row": (APART, {"groups": ["a", "b"] * 100, "sample_weight": [1, 0] * 100}),
    "needs rows at zero": (TWO_GAMMAS, {"point_mass": "zero"}),
    "needs right-censored rows": (TWO_GAMMAS, {"point_mass": "never"}),
    "Every row is right-censored": (mixcheck.Observations(APART, event=np.zeros(200)), {}),
    "no parameter 'shapes'": (APART, {"shared": ["shapes"]}),
    "both fixed and shared": (APART, {"shared": "sds", "fixed": {"sds": [1] * 7}}),
    "2 means for 7 components": (APART, {"fixed": {"means": [0, None]}}),
    "contradict or repeat": (APART, {"shared": "sds", "covariance_type": "tied"}),
    "sum to under 1": (APART, {"fixed": {"weights": [0.6, 0.6, *[None] * 5]}}),
    "sds must be positive": (APART, {"fixed": {"sds": [-1, *[None] * 6]}}),
    "nothing to fit": (APART, {"n_components": 1, "fixed": {"means": [0], "sds": [1]}}),
    "Unknown sampler": (APART, {"sampler": "gibbs"}),
    "Unknown family": (APART, {"family": "cauchy"}),
    "Unknown covariance type": (APART, {"covariance_type": "VVV"}),
    "no tied covariance": (TWO_GAMMAS, {"family": "gamma", "covariance_type": "tied"}),
    "at least 1, not 0": (APART, {"n_components": 0}),
    "whole number": (APART, {"n_components": 2.5}),
    "over the limit of 50": (APART, {"n_components": 51}),
    "seed must be": (APART, {"random_state": -1}),
    "mixcheck.Prior": (APART, {"prior": {"weight_concentration": 2}}),
}


@pytest.mark.parametrize("cause", BAD_DATA)
def test_bad_input_is_refused_with_its_cause_before_anything_compiles(cause, monkeypatch):
    monkeypatch.setattr(jax, "jit", None)
    x, options = BAD_DATA[cause]
    with pytest.raises(mixcheck.InputError, match=cause):
        mixcheck.check(x, **{"n_components": 7, **options})


@pytest.mark.parametrize("value", [0, -1, np.nan, np.inf, "1"])
def test_an_impossible_prior_is_refused(value):
    with pytest.raises(mixcheck.InputError, match="weight_concentration must be a positive"):
        mixcheck.Prior(weight_concentration=value)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_of_any_library_give_the_same_fit(make):
    columns = {name: FAITHFUL[name].tolist() for name in FAITHFUL}
    columns |= {
        "count": [1, 2] * 136,
        "site": ["b", "a", "a", "a"] * 68,
        "seen": [True, False] * 136,
    }
    columns["gaps"] = [None, *range(271)]
    frame, arrays = make(columns), {name: np.array(values) for name, values in columns.items()}

    def fit(own):
        rows = mixcheck.Observations(own["waiting"], event=own["seen"])
        return mixcheck.fit(rows, "gaussian", 1, sample_weight=own["count"], groups=own["site"])

    found = fit(frame)
    assert (found.bic, found.groups, found.n) == (fit(arrays).bic, ("b", "a"), 408)
    rows = mixcheck.Observations(make({name: columns[name] for name in ("waiting", "gaps")}))
    assert rows.names == ("waiting", "gaps")
    assert_array_equal(rows.values.T, [columns["waiting"], [np.nan, *range(271)]])


def test_repeated_column_names_are_told_apart():
    rows = mixcheck.Observations(pd.DataFrame(np.eye(4), columns=["a", "a", "a.1", 7]))
    assert len(set(rows.names)) == 4
    assert_array_equal(rows.values, np.eye(4))
