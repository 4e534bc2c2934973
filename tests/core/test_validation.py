import jax
import numpy as np
import pandas as pd
import pytest
from support import APART, TWO_GAMMAS

import mixcheck

BAD_DATA = {
    "2 zeros and 1 negative value": (np.append(TWO_GAMMAS, [0, 0, -1]), {"family": "gamma"}),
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
    "datetime64": (pd.Series(pd.date_range("2020", periods=9)), {}),
    r"\(n,\) or \(n, d\)": (np.ones((3, 3, 3)), {}),
    "takes one column": (np.ones((9, 2)), {"family": "lognormal"}),
    "101 columns, over the limit": (np.ones((200, 101)), {}),
    "too many to sample": (np.ones((200, 60)), {"covariance_type": "diag"}),
    "one weight for each row": (APART, {"sample_weight": [1, 2]}),
    "weights hold 200 negative": (APART, {"sample_weight": -np.ones(200)}),
    "all zero": (APART, {"sample_weight": np.zeros(200)}),
    "proportions, not counts": (APART, {"sample_weight": np.full(200, 1 / 200)}),
    "Unknown family": (APART, {"family": "weibull"}),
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
