"""Saved results come back whole."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from arviz_stats import ess
from numpy.testing import assert_allclose, assert_array_equal
from support import WAITING, scipy_log_likelihood

import mixcheck
from mixcheck.compare.records import FORMAT_VERSION


@pytest.fixture
def path(tmp_path):
    return tmp_path / "result.nc"


@pytest.mark.parametrize("name", ["faithful", "faithful_2d", "gammas"])
def test_a_result_comes_back_whole(name, request, path):
    result = request.getfixturevalue(name).with_intervals("profile")
    result.save(path)
    loaded = mixcheck.load(path)
    assert (
        loaded.to_dict()
        == result.to_dict()
        == json.loads(json.dumps(result.to_dict(), allow_nan=False))
    )
    assert (loaded.findings, loaded.prior, str(loaded)) == (
        result.findings,
        result.prior,
        str(result),
    )
    assert loaded.posterior.identical(result.posterior)
    pd.testing.assert_frame_equal(loaded.table, result.table)
    assert_array_equal(
        *(each.weight_intervals("bootstrap", n_replicates=50) for each in (loaded, result))
    )
    loaded.save(path)
    assert ess(xr.load_datatree(path, engine="h5netcdf"))["weights"].min() > 400


def test_a_result_without_a_fit_comes_back_too(path):
    result = mixcheck.check(pd.Series(np.repeat([1.0, 5.0], 9), name="größe/[b]"), n_components=2)
    result.save(path)
    assert mixcheck.load(path).to_dict() == result.to_dict()
    assert "größe/[b]" in str(mixcheck.load(path))


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_file_of_each_format_version_opens(version):
    loaded = mixcheck.load(Path(__file__).parent / "saved" / f"format-{version}.nc")
    assert_allclose(loaded.mle.log_likelihood, scipy_log_likelihood(loaded.mle.values, WAITING))
    assert_array_equal(loaded.rows.values[:, 0], WAITING)
    assert loaded.verdict in str(loaded)
    assert_allclose(loaded.weight_intervals("posterior"), loaded.intervals[-1].bounds)


def test_files_that_cannot_be_loaded_say_why(faithful, path):
    with pytest.raises(mixcheck.InputError, match="no file"):
        mixcheck.load(path)
    faithful.save(path)
    whole, tree = path.read_bytes(), xr.load_datatree(path, engine="h5netcdf")
    for size in (0, 100, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:size])
        with pytest.raises(mixcheck.InputError, match="truncated"):
            mixcheck.load(path)
    changes = {
        "upgrade mixcheck": {"mixcheck_format": 99},
        "damaged": {"mixcheck_format": 1},
        "not a result": {},
    }
    for cause, attrs in changes.items():
        tree.attrs = attrs
        tree.to_netcdf(path, engine="h5netcdf")
        with pytest.raises(mixcheck.InputError, match=cause):
            mixcheck.load(path)
