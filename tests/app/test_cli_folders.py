"""The command line on folders and globs of Parquet files."""

import json
import socket
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

from mixcheck.cli.inputs import open_input
from mixcheck.cli.options import Data
from mixcheck.core.errors import InputError
from mixcheck.em import GaussianMixture
from mixcheck.files import folders
from mixcheck.files.request import Request


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    latency = np.sort(np.append(rng.normal(0, 1, 700), rng.normal(6, 1, 300)))
    latency[[3, 500, 999]] = np.nan
    return pd.DataFrame({"latency": latency, "count": rng.integers(1, 4, 1000), "host": "a"})


@pytest.fixture
def folder(table, tmp_path):
    """As Spark leaves one: nested, with an empty file, markers and an unfinished attempt."""
    root = tmp_path / "_logs"
    files = {
        "a.parquet": table[:400],
        "b.parquet": table[:0],
        "day=2/000000_0": table[400:],
        "_temporary/a.parquet": table,
    }
    for name, rows in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        rows.to_parquet(root / name, row_group_size=100)
    (root / "_SUCCESS").touch()
    (root / "README.md").write_text("Latencies")
    return root


def opened(place, column=None, roles=(), scheduler=None, **reading):
    data = Data(
        file=str(place), columns=column, roles=dict(roles), reading=reading, scheduler=scheduler
    )
    return open_input(data)


def read(place, **options):
    with opened(place, **options) as given:
        return given.x.compute(), given


def test_fit_on_a_scheduler_and_on_threads_is_the_in_memory_fit(run, folder, table):
    complete = table.dropna()
    expected = GaussianMixture(2, random_state=0).fit(
        complete["latency"], sample_weight=complete["count"]
    )
    line = f"fit '{folder}' --weights count -k 2 --json -"
    options = {"host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        outputs = [run(f"{line} --scheduler {cluster.scheduler_address}")]
        assert any("mixcheck" in name for name in cluster.scheduler.task_prefixes)
    for output in [*outputs, run(line)]:
        found = json.loads(output.out)
        assert found["columns"] == ["latency"]
        assert (found["n"], found["n_skipped"]) == (complete["count"].sum(), 3)
        assert_allclose(found["mle"]["log_likelihood"], expected.log_likelihood_, atol=1e-3, rtol=0)


@pytest.mark.parametrize(("pattern", "stop"), [("", 1000), ("**", 1000), ("*.parquet", 400)])
def test_each_complete_row_is_read_once(folder, table, pattern, stop):
    rows, given = read(folder / pattern, column=["LATENCY", "2"], complete_rows=True)
    assert_array_equal(rows, table[:stop].dropna()[["latency", "count"]])
    assert (given.n_skipped, given.table) == (stop - len(rows), None)


def test_large_files_are_cut_at_row_groups(folder, table, monkeypatch):
    monkeypatch.setattr(folders, "_PARTITION_VALUES", 200)
    rows, given = read(folder, column=["count"])
    assert given.x.npartitions == 2 + 1 + 3
    assert_array_equal(rows["count"], table["count"])


def test_number_types_may_differ_between_files(tmp_path):
    for name, values in {"a": [1, 2], "b": [Decimal("2.5"), None], "c": [None]}.items():
        pd.DataFrame({"x": values}).to_parquet(tmp_path / f"{name}.parquet")
    rows, given = read(tmp_path)
    assert (rows["x"].tolist(), given.n_skipped) == ([1, 2, 2.5], 2)


@pytest.mark.parametrize(
    ("place", "options", "message"),
    [
        ("", {}, "several columns of numbers: 'latency', 'count'"),
        ("", {"column": ["size"]}, "Choose from 'latency', 'count'"),
        ("", {"column": ["host"]}, "holds .*string values"),
        ("", {"drop_last": 1}, "--drop-last does not apply"),
        ("", {"roles": {"group": "host"}}, "--group needs a single file"),
        ("*.md", {}, "no Parquet files"),
        ("b*", {"column": ["latency"]}, "No row has a number in 'latency'"),
        ("a.parquet", {"scheduler": "127.0.0.1"}, "--scheduler needs a folder"),
    ],
)
def test_refusals_name_the_remedy(folder, place, options, message):
    with pytest.raises(InputError, match=message):
        read(folder / place, **options)


def test_a_faulty_file_is_named(folder, table):
    table[["count"]].to_parquet(folder / "z.parquet")
    with pytest.raises(InputError, match=r"z\.parquet' must have one column 'latency'"):
        read(folder, column=["latency"])
    (folder / "z.parquet").write_bytes((folder / "a.parquet").read_bytes()[:100])
    with pytest.raises(InputError, match=r"Cannot read .*z\.parquet"):
        read(folder, column=["latency"])


def test_a_file_named_like_a_glob_is_a_file(table, tmp_path):
    table.to_parquet(tmp_path / "run[1].parquet")
    with opened(tmp_path / "run[1].parquet", column=["count"]) as given:
        assert given.table.kept.all()


def test_an_unreachable_scheduler_is_an_error(folder, monkeypatch):
    monkeypatch.setattr(folders, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(InputError, match="Cannot reach a Dask scheduler"):
            read(folder, column=["latency"], scheduler=address)


def test_without_the_extra_the_error_says_how_to_install_it(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "dask.dataframe", None)
    with pytest.raises(InputError, match=r'pip install "\.\[dask\]"'):
        read(folder)


@pytest.mark.parametrize("pattern", ["", "*.parquet"])
def test_an_output_may_not_be_one_of_the_files(run, folder, pattern):
    done = run(f"fit '{folder / pattern}' -c latency -k 2 --json '{folder / 'a.parquet'}'")
    assert (done.status, "is an input file" in done.err) == (2, True)


@pytest.mark.parametrize("place", ["", "*.parquet", "day=2", "../*/day=*/*", ".."])
@pytest.mark.parametrize(
    ("kind", "log"),
    [
        ("Delta", "_delta_log/0.json"),
        ("Iceberg", "metadata/v1.metadata.json"),
        ("Hudi", ".hoodie/a"),
    ],
)
def test_a_versioned_table_is_refused_however_it_is_reached(folder, place, kind, log):
    folder = folder.rename(folder.with_name("logs"))
    (folder / log).parent.mkdir()
    (folder / log).touch()
    with pytest.raises(InputError, match=f"{kind} table.*Export its current rows"):
        read(folder / place, column=["latency"])


def test_roles_are_series_of_the_same_rows(tmp_path):
    columns = {"t": [1.5, 2.5, 3.5, None], "T": [0, None, 1, None], "e": [True, False, None, True]}
    pd.DataFrame(columns).to_parquet(tmp_path / "a.parquet")
    roles = {"event": "e", "truncated_below": "T"}
    with folders.open_folder(str(tmp_path), Request([], roles, complete_rows=True)) as got:
        assert_array_equal(got.frame.compute(), [[1.5], [2.5]])
        assert_array_equal(got.cells["event"].compute(), [1, 0])
        assert_array_equal(got.cells["truncated_below"].compute(), [0, np.nan])
    with folders.open_folder(str(tmp_path), Request([], {"lower": "T", "upper": "t"})) as got:
        assert (got.frame.compute().shape, got.n_skipped) == ((3, 0), 1)


@pytest.mark.parametrize("role", ["event", "weights"])
def test_a_blank_role_is_refused_with_its_file_and_row(folder, table, role, monkeypatch):
    monkeypatch.setattr(folders, "_PARTITION_VALUES", 200)
    gaps = table.assign(count=np.where(table.index == 450, np.nan, 1))
    gaps.to_parquet(folder / "z.parquet", row_group_size=100)
    with pytest.raises(InputError, match=r"Row 451 of .*z\.parquet', column 'count'.*blank"):
        read(folder, column=["latency"], roles={role: "count"})


def test_durations_are_refused_though_stored_as_categories(tmp_path):
    seconds = pd.Categorical(pd.to_timedelta([4, 9], unit="s"))
    pd.DataFrame({"t": seconds}).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(InputError, match=r"'t'.*durations"):
        read(tmp_path, column=["t"])
