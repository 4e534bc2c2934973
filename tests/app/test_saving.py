"""Saved results come back whole."""

import errno
import json
import os
from dataclasses import dataclass, fields, is_dataclass, replace
from datetime import timedelta, timezone
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from arviz_stats import ess
from dateutil import tz
from numpy.testing import assert_allclose, assert_array_equal
from support import FAITHFUL, TWO_GAMMAS, WAITING, read_netcdf, scipy_log_likelihood

import mixcheck
from mixcheck import Observations
from mixcheck.compare.diagnostics.advice import Step
from mixcheck.core.arrays import Array
from mixcheck.core.families import FAMILIES
from mixcheck.core.model import Model, covariance_named, read_fixed
from mixcheck.saving import FORMAT_VERSION
from mixcheck.saving.fields import converter
from mixcheck.saving.frames import from_index, to_index

SAVED = Path(__file__).parent / "saved"
DAYS = pd.date_range("2020-03-01", periods=272)
PST = timezone(timedelta(hours=-8), "PST")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "result.nc"


def assert_same(found, expected):
    """In type, shape and value, all the way down."""
    if isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(found, expected, check_exact=True, check_column_type=False)
    elif isinstance(expected, pd.Index):
        pd.testing.assert_index_equal(found, expected)
    elif isinstance(expected, xr.DataTree):
        assert found.identical(expected)
    elif isinstance(expected, np.ndarray):
        assert_array_equal(found, expected, strict=True)
    elif isinstance(expected, Observations):
        for name in Observations.__annotations__:
            assert_same(getattr(found, name), getattr(expected, name))
    elif is_dataclass(expected):
        for field in fields(expected):
            if field.metadata.get("saved", True):
                assert_same(getattr(found, field.name), getattr(expected, field.name))
    elif isinstance(expected, dict):
        assert_same(list(found.items()), list(expected.items()))
    elif isinstance(expected, tuple | list):
        assert type(found) is type(expected)
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    else:
        np.testing.assert_equal(found, expected)


def assert_comes_back(result, path):
    result.save(path)
    loaded = mixcheck.load(path)
    assert_same(loaded, result)
    assert loaded.to_dict() == json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert loaded.to_dict() == result.to_dict()
    return loaded


def through_json(value, kind):
    return converter().structure(json.loads(json.dumps(converter().unstructure(value, kind))), kind)


@pytest.mark.parametrize("name", ["faithful", "faithful_2d", "gammas"])
def test_a_result_comes_back_whole(name, request, path):
    result = request.getfixturevalue(name)
    loaded = assert_comes_back(result, path)
    assert str(loaded) == str(result)
    assert_array_equal(
        *(each.weight_intervals("bootstrap", n_replicates=20) for each in (loaded, result))
    )
    with xr.open_datatree(path) as tree:
        assert ess(tree)["weights"].min() > 400


def test_all_that_is_said_of_the_rows_comes_back(path):
    rows = np.arange(len(TWO_GAMMAS))
    times = pd.Series(np.minimum(TWO_GAMMAS, 13), rows * 2 + 1, name="größe/[b]")
    result = mixcheck.check(
        Observations(times, event=times < 13, truncated_below=times / 10),
        "weibull",
        fixed={"shapes": [2, None]},
        point_mass="never",
        sample_weight=rows % 7 / 3,
        groups=np.array([2020, 2021])[rows % 2],
        subjects=rows // 2,
        max_draws=100,
    )
    loaded = assert_comes_back(result, path)
    assert_same(loaded.memberships(), result.memberships())
    assert_same(loaded.weight_difference(2021, 2020), result.weight_difference(2021, 2020))
    step = replace(loaded, step=Step("Again.", {"family": "auto"})).next_step
    assert (step["weight_type"], step["groups"]) == ("sampling", (2020 + rows % 2).tolist())
    assert_allclose(step["sample_weight"] / step["sample_weight"][1], rows % 7)
    assert_array_equal(step["subjects"], rows // 2)
    record = loaded.to_dict()
    assert (record["point_mass"], record["fixed"]) == ("never", {"shapes": [2, None]})
    assert record["group_weights"] == result.group_weights.to_dict("records")
    assert record["point_masses"][0]["mle"] == pytest.approx(result.mle.point_mass)


def test_a_result_without_a_fit_comes_back_too(path):
    result = mixcheck.check(Observations(np.repeat([1.0, 5.0], 9)), n_components=2)
    assert assert_comes_back(result, path).mle is None


@pytest.mark.parametrize(
    "index",
    [
        None,
        pd.RangeIndex(544, 0, -2, name="line"),
        pd.Index([f"row {n}" for n in range(272)]),
        pd.Index(np.append(np.nan, np.arange(271) / 3)),
        pd.Index([None, *range(271)], dtype="Int64"),
        pd.date_range("2020-03-01", periods=272, freq="7h", tz="Europe/Berlin", name="when"),
        pd.to_timedelta([None, *range(271)], unit="s"),
        pd.period_range("1990Q1", periods=272, freq="Q"),
        pd.MultiIndex.from_product([["a", "b"], range(136)], names=["site", None]),
        pd.CategoricalIndex(["lo", None] * 136, ["lo", "mid", "hi"], ordered=True),
        pd.CategoricalIndex(pd.cut(np.arange(272), 4)),
        pd.interval_range(pd.Timestamp("2020", tz="Asia/Tokyo"), periods=272, closed="left"),
        pd.MultiIndex.from_arrays([DAYS.tz_localize(PST), DAYS.date, DAYS.time, DAYS.to_period()]),
        pd.Index([Decimal(n) / 4 for n in range(272)]),
        DAYS.tz_localize("UTC"),
    ],
)
def test_the_index_comes_back(faithful, path, index):
    rows = faithful.rows.changed(index=index)
    replace(faithful, rows=rows, drawn=None).save(path)
    found = mixcheck.load(path).rows.index
    if index is None:
        assert found is None
    else:
        pd.testing.assert_frame_equal(found.to_frame(index=False), index.to_frame(index=False))


@pytest.mark.parametrize(
    "zone",
    [
        PST,
        timezone(timedelta(hours=1), "CET"),  # which, unlike the real CET, has no summer time
        timezone(timedelta(hours=5.5)),
        tz.tzoffset("a, b", 3600),
        ZoneInfo("America/New_York"),
    ],
)
def test_a_zone_keeps_its_clock_and_its_name(zone):
    index = DAYS.tz_localize(zone)
    found = to_index(json.loads(json.dumps(from_index(index))))
    assert found.strftime("%c %z %Z").tolist() == index.strftime("%c %z %Z").tolist()


@pytest.mark.parametrize(
    ("name", "hour"),
    [("PST", 0), ("pytz.FixedOffset(60)", 0), ("UTC-08:00", 16), ("Asia/Tokyo", 9)],
)
def test_a_zone_that_was_saved_by_its_name_alone_keeps_the_instants(name, hour):
    level = {"dtype": f"datetime64[s, {name}]", "values": [86_400]}
    (found,) = to_index({"names": [None], "levels": [level]})
    assert (found, found.hour) == (pd.Timestamp("1970-01-02", tz="UTC"), hour)


def test_a_next_step_never_takes_a_summary_for_the_weights(faithful, path):
    kept = replace(faithful, rows=faithful.rows.distinct(), rows_kept="summary")
    again = replace(kept, step=Step("Again.", {"family": "auto"}), drawn=None)
    again.save(path)
    assert mixcheck.load(path).next_step == {"family": "auto"}
    replace(again, weight_type="counts").save(path)
    with pytest.raises(mixcheck.UnavailableError, match="sample_weight=sample_weight"):
        _ = mixcheck.load(path).next_step


def test_very_many_rows_keep_their_weights(monkeypatch, path):
    monkeypatch.setattr("mixcheck.api.checking._MOST_KEPT_ROWS", 10)
    x, weights = Observations(np.repeat([1.0, 5.0], 9)), np.arange(18) % 4
    mixcheck.check(x, n_components=2, sample_weight=weights).save(path)
    assert_array_equal(mixcheck.load(path).next_step["sample_weight"], weights)


def test_every_model_comes_back():
    fixed = read_fixed({"locations": [[0, 1], None], "dfs": [np.inf, 4]})
    constrained = Model(
        FAMILIES["student_t"], 2, covariance_named("diag"), fixed=fixed, shared=("weights",)
    )
    for model in (constrained, *(Model(family, 3) for family in FAMILIES.values())):
        assert through_json(model, Model) == model


def test_a_new_record_needs_no_code():
    class Inner(NamedTuple):
        sizes: Array | None
        pairs: tuple[tuple[int, ...], ...] = ()

    @dataclass
    class Outer:
        limit: float
        parts: tuple[Inner, ...]

    parts = (
        Inner(np.array([[np.nan], [-np.inf]]), ((1, 2),)),
        Inner(np.zeros((0, 2), int)),
        Inner(None),
    )
    assert_same(through_json(Outer(np.inf, parts), Outer), Outer(np.inf, parts))


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_file_of_each_format_version_opens(version):
    loaded = mixcheck.load(SAVED / f"format-{version}.nc")
    assert_allclose(loaded.mle.log_likelihood, scipy_log_likelihood(loaded.mle.values, WAITING))
    assert_array_equal(loaded.rows.values[:, 0], WAITING)
    assert loaded.verdict in str(loaded)
    assert_allclose(loaded.modes["log_likelihood"][0], loaded.mle.log_likelihood)
    assert_allclose(loaded.weight_intervals("posterior"), loaded.intervals[-1].bounds)


def assert_holds(new, old):
    """All that `old` says, `new` says too."""
    if isinstance(old, dict):
        for key in old:
            assert_holds(new[key], old[key])
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_holds(*pair)
    else:
        assert new == old


@pytest.mark.parametrize("name", ["format-1", "format-1-columns", "format-1-collapsed"])
def test_format_1_loses_nothing(name, path):
    loaded = mixcheck.load(SAVED / f"{name}.nc")
    old = json.loads(read_netcdf(SAVED / f"{name}.nc").attrs["mixcheck"])
    del old["format_version"], old["interval_advice"]
    new = loaded.to_dict()
    assert new["intervals"].pop(0)["method"] == "robust"
    assert_holds(new, old)
    assert str(assert_comes_back(loaded, path)) == str(loaded)


@pytest.mark.parametrize("name", ["format-2", "format-2-groups", "format-2-collapsed"])
def test_format_2_loses_nothing_and_keeps_its_intervals(name, path):
    loaded = mixcheck.load(SAVED / f"{name}.nc")
    old = json.loads(read_netcdf(SAVED / f"{name}.nc").attrs["mixcheck"])
    assert_holds(loaded.to_dict(), old | {"format_version": 3})
    assert loaded.checks.loc["dependence", "status"] == "not_run"
    if loaded.mle is not None:
        assert_array_equal(loaded.weight_intervals(), old["intervals"][0]["bounds"])
        assert f"{old['intervals'][0]['bounds'][0][1]:.1%}" in str(loaded)
    assert str(assert_comes_back(loaded, path)) == str(loaded)


def test_format_1_does_what_a_new_result_does(faithful, tmp_path):
    loaded = mixcheck.load(SAVED / "format-1.nc")
    assert_allclose(loaded.weight_intervals(), faithful.weight_intervals(), atol=0.02)
    assert_allclose(loaded.cut_points()["mle"], faithful.cut_points()["mle"], rtol=1e-4)
    weighted = mixcheck.load(SAVED / "format-1-columns.nc")
    counted = FAITHFUL[np.arange(272) % 3 > 0]
    labels = weighted.memberships()["component"]
    assert (labels == (counted["eruptions"] > 3)).mean() > 0.98  # pandas compares the indexes too
    weighted.report(tmp_path / "page.html")
    assert "eruptions" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_a_hole_anywhere_is_refused(faithful, path):
    faithful.save(path)
    whole = path.read_bytes()
    for start in (*range(0, len(whole), len(whole) // 40), len(whole) - 4096):
        damaged = whole[:start] + bytes(4096) + whole[start + 4096 :]
        path.write_bytes(damaged)
        if damaged != whole:
            with pytest.raises(mixcheck.InputError, match="damaged"):
                mixcheck.load(path)


@pytest.mark.parametrize("variable", ["posterior/means", "chains/means", "observed_data/x"])
def test_a_hole_in_format_1_is_found_by_its_figures(variable, path):
    whole = (SAVED / "format-1.nc").read_bytes()
    values = read_netcdf(SAVED / "format-1.nc")[variable].values.tobytes()
    path.write_bytes(whole.replace(values, bytes(512) + values[512:]))
    with pytest.raises(mixcheck.InputError, match="damaged"):
        mixcheck.load(path)


def test_files_that_cannot_be_loaded_say_why(faithful, path):
    with pytest.raises(mixcheck.InputError, match="no file"):
        mixcheck.load(path)
    faithful.save(path)
    whole, tree = path.read_bytes(), read_netcdf(path)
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


def test_a_full_disk_is_an_error_that_leaves_the_old_file(faithful, path, monkeypatch):
    def fill_up(file, content):
        file.write_text("part")
        raise OSError(errno.ENOSPC, "No space left on device")

    path.write_text("old")
    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(mixcheck.InputError, match="No space left"):
        faithful.save(path)
    assert (os.listdir(path.parent), path.read_text()) == ([path.name], "old")


def test_a_path_may_start_at_home(faithful, tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    faithful.save("~/x.nc")
    assert (tmp_path / "x.nc").exists()
    assert mixcheck.load("~/x.nc").n == 272
