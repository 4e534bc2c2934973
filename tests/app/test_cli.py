"""The command, run in this process except where the process itself is under test."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from support import FAITHFUL, WAITING, scipy_log_likelihood

from mixcheck.cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mixcheck.cli.commands.prepare_process", lambda: None)
    FAITHFUL.to_csv("faithful.csv", index=False)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["mixcheck", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return Run(stop.value.code, *capsys.readouterr())

    return run


@pytest.mark.parametrize("example", ["faithful", "rivers"])
def test_an_example_prints_a_verdict_in_80_columns(run, example):
    done = run(f"check --example {example} --intervals all")
    assert done.status == 0
    assert "Verdict: " in done.out
    assert "Wald      Profile    Bootstrap    Posterior" in done.out
    assert max(map(len, done.out.splitlines())) <= 80


def test_what_fit_writes_check_can_judge(run):
    assert "54.6" in run("fit faithful.csv --column waiting -k 2 --json fit.json").out
    fit = json.loads(Path("fit.json").read_text())
    named = {name: np.array(values) for name, values in fit["mle"].items()}
    assert_allclose(fit["mle"]["log_likelihood"], scipy_log_likelihood(named, WAITING))
    line = "check faithful.csv --column waiting --estimate fit.json --strict --json -"
    done = run(line)
    assert (done.status, json.loads(done.out)["verdict"], fit["n"]) == (0, "trusted", 272)

    Path("fit.json").write_text('{"weights": [0.5, 0.5], "means": [50.1, 80.1], "sds": [5.5, 5.5]}')
    done = run(line)
    assert (done.status, json.loads(done.out)["findings"][0]["code"]) == (1, "not_converged")


def test_a_saved_result_is_shown_again_as_it_was(run):
    first = run("check faithful.csv --column waiting -k 2 --save result.nc")
    assert run("report result.nc --report page.html") == first
    assert "trusted" in Path("page.html").read_text(encoding="utf-8")


def test_skipped_rows_are_counted_and_keep_their_place(run):
    name = "=[red]x\x1b[2J"
    pd.DataFrame({"id": "a", name: [np.nan, *WAITING]}).to_csv("gaps.csv", index=False)
    done = run("check gaps.csv -k 2 --memberships rows.csv --json out.json")
    assert "=[red]x\\x1b[2J (1 row with an empty cell skipped)" in " ".join(done.out.split())
    assert json.loads(Path("out.json").read_text())["n_skipped"] == 1
    rows = pd.read_csv("rows.csv")
    assert not rows.columns[1].startswith("=")
    assert rows.iloc[0, 1:].isna().all()
    assert rows["component"][1:].tolist() == (1 + (WAITING > 66.5)).tolist()


def test_a_histogram_gives_the_fit_of_its_rows(run):
    WAITING.value_counts().to_csv("histogram.csv")
    lines = ("fit histogram.csv --weights count", "fit faithful.csv --column waiting")
    assert run(f"{lines[0]} -k 2 --json -") == run(f"{lines[1]} -k 2 --json -")


def test_select_and_prune_find_two_components(run):
    done = run("select --example faithful --family gaussian,gamma -k 1-2")
    assert done.out.count("*") == 3
    assert "with K=2" in done.out
    assert "2 of 3 components stayed occupied" in run("prune --example faithful -k 3").out


def test_relabel_writes_draws_in_one_order(run, faithful):
    posterior = faithful.posterior["posterior"].to_dataset()
    mirrored = posterior.where(posterior["chain"] < 2, posterior.roll(component=1))
    draws = mirrored.rename(weights="w").assign(raw=mirrored["weights"])
    xr.DataTree.from_dict({"posterior": draws}).to_netcdf("draws.nc", engine="h5netcdf")
    options = "--column waiting --name weights=w --leave raw"
    done = run(f"relabel draws.nc --data faithful.csv {options} -o fixed.nc")
    assert "to 1.00" in done.out
    fixed = xr.load_datatree("fixed.nc", engine="h5netcdf")["posterior"]
    assert_allclose(fixed["w"], posterior["weights"])
    assert_allclose(fixed["raw"], mirrored["weights"])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("check", "FILE or --example"),
        ("check --example faithfull", "Unknown example"),
        ("check absent.csv", "absent.csv"),
        ("fit faithful.csv", "eruptions"),
        ("fit faithful.csv --column wait", "waiting"),
        ("fit faithful.csv --column waiting -k 0", "at least 1"),
        ("fit zero.csv --family gamma -k 1", "1 zero"),
        ("fit zero.csv -k 4", "3 distinct rows"),
        ("fit zero.csv -k 2", "collapsed"),
        ("select --example faithful -k 5-2", "range such as"),
        ("check --example faithful --intervals hdi", "Unknown interval"),
        ("check --example faithful --estimate faithful.csv", "not valid JSON"),
        ("check --example faithful --save absent/result.nc", "absent"),
        ("check --example faithful --save a --report a", "Two outputs"),
        ("check faithful.csv --column waiting --json faithful.csv", "input"),
        ("report faithful.csv", "netCDF"),
    ],
)
def test_bad_input_is_one_line_and_status_2(run, line, cause):
    Path("zero.csv").write_text("x\n0\n1\n2\n2\n")
    done = run(line)
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert cause in done.err
    assert sorted(os.listdir()) == ["faithful.csv", "zero.csv"]


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_leaves_no_traceback_and_no_file(tmp_path, request):
    # A job in the background ignores SIGINT, and its children would inherit that.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    cache, work = tmp_path / "cache", tmp_path / "work"
    work.mkdir()
    words = ["check", "--example", "four_gammas", "--save", "result.nc"]
    with subprocess.Popen(
        [Path(sys.executable).parent / "mixcheck", *words],
        cwd=work,
        env={**os.environ, "JAX_COMPILATION_CACHE_DIR": str(cache)},
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        while process.poll() is None and not any(cache.glob("*")):  # until work is under way
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=120)[1] == "Interrupted.\n"
    assert process.returncode == 130
    assert not os.listdir(work)
