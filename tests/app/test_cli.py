"""What each command reads, works out and writes."""

import inspect
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import stats
from support import (
    FAITHFUL,
    WAITING,
    Seen,
    ideal,
    read_netcdf,
    scipy_incomplete_log_likelihood,
    scipy_log_likelihood,
)

import mixcheck
from mixcheck import compare

COUNTED = "-c time --event event --weights count"
X = ideal((180, stats.lognorm(0.4, scale=5)), (120, stats.lognorm(0.3, scale=30)))


def fitted(run, options):
    done = run(f"fit {options} --json -")
    assert done.status == 0, done.err
    return json.loads(done.out)


def test_an_example_prints_a_verdict_in_80_columns(run):
    done = run("check --example faithful --intervals profile")
    assert (done.status, done.err) == (0, "")
    assert "Verdict: " in done.out
    assert "profile" in done.out.lower()
    assert max(map(len, done.out.splitlines())) <= 80


@pytest.mark.parametrize(
    ("options", "spelt_out"),
    [
        ("circuits", f"{COUNTED} --family weibull --point-mass never -k 1"),
        ("circuits -c 1 --point-mass none --family gamma", f"{COUNTED} --family gamma -k 1"),
        ("circuits -c count -k 1", "-c count -k 1"),
        ("veteran --family exponential", "-c time --event event --family exponential -k 1"),
        ("seattle -k 1", "-c rain --family lognormal --point-mass zero -k 1"),
        ("seattle -c temperature -k 1", "-c temperature -k 1"),
        ("faithful -c eruptions", "-c eruptions -k 2"),
    ],
)
def test_an_example_brings_what_belongs_to_its_column(run, options, spelt_out):
    mixcheck.example(options.split()[0]).to_csv("copy.csv", index=False)
    assert fitted(run, f"--example {options}") == fitted(run, f"copy.csv {spelt_out}")


@pytest.mark.parametrize("command", ["check", "select", "prune", "relabel draws.npz"])
def test_every_command_gets_an_examples_roles(run, monkeypatch, command):
    def stop(*given, sample_weight, point_mass, **_):
        (rows,) = (each for each in given if isinstance(each, mixcheck.Observations))
        censored = sample_weight @ np.isinf(rows.upper)
        raise mixcheck.InputError(f"{censored:g} of {sample_weight.sum():g}, {point_mass}")

    name = command.split()[0]
    monkeypatch.setattr(f"mixcheck.{'compare.' * (name == 'relabel')}{name}", stop)
    np.savez("draws.npz", w=np.ones((2, 4, 1)))
    assert "4128 of 4156, never" in run(f"{command} --example circuits").err


@pytest.mark.parametrize(
    ("command", "options", "expected"),
    [
        ("fit", "", {"family": "gamma", "n_components": 2}),
        ("fit", "--family AUTO --seed 0", {"family": "AUTO", "random_state": 0}),
        ("fit", "--shared shapes,rates", {"family": "gamma", "shared": ["shapes", "rates"]}),
        (
            "check",
            "-k 3 --weight-concentration 2 --sampler nuts --max-draws 200",
            {
                "family": "gamma",
                "n_components": 3,
                "prior": mixcheck.Prior(weight_concentration=2),
                "sampler": "nuts",
                "max_draws": 200,
            },
        ),
        ("check", "--estimate fit.json", {"estimate": {"weights": [1]}}),
        ("select", "--lrt", {"family": "gamma", "lrt": True}),
        ("select", "-k 2,4-5 --family a,b", {"family": ["a", "b"], "n_components": [2, 4, 5]}),
        ("prune", "-k 4", {"family": "gamma", "max_components": 4}),
        ("relabel", "a.csv --method ecr --also u,v", {"method": "ecr", "also": ["u", "v"]}),
    ],
)
def test_the_library_gets_the_options_given_and_the_examples(
    run, monkeypatch, command, options, expected
):
    home, given = compare if command == "relabel" else mixcheck, {}
    signature = inspect.signature(getattr(home, command))

    def stop(*rows, progress=None, sample_weight=None, **keywords):
        signature.bind(*rows, **keywords)
        given.update(keywords)
        raise mixcheck.InputError("Stop.")

    monkeypatch.setattr(home, command, stop)
    Path("fit.json").write_text('{"weights": [1]}')
    assert "Stop." in run(f"{command} --example rivers {options}").err
    assert given == expected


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
    assert "--all" in first.out
    assert len(run("report result.nc --all").out) > 1.5 * len(first.out)
    assert "trusted" in Path("page.html").read_text(encoding="utf-8")


def test_the_order_is_the_users_to_state(run):
    pd.DataFrame({"x": np.sort(WAITING)}).to_csv("sorted.csv", index=False)
    for flag, ordered in (("", None), ("--ordered", True), ("--no-ordered", False)):
        found = json.loads(run(f"check sorted.csv -k 2 --json - {flag}").out)
        (status,) = (each["status"] for each in found["checks"] if each["check"] == "dependence")
        assert (found["ordered"], status) == (ordered, "failed" if ordered else "not_run")


def test_a_tail_among_the_recorded_rows(run):
    pd.DataFrame({"x": WAITING[WAITING > 80]}).to_csv("long.csv", index=False)
    done = run("check long.csv -k 1 --truncated-below 80.5 --tail 85.5 --recorded --json out.json")
    (found,) = json.loads(Path("out.json").read_text())["tail_probabilities"]
    assert found["mle"] == pytest.approx((WAITING[WAITING > 80] > 85.5).mean(), abs=0.05)
    assert "among the recorded rows" in done.out


def test_skipped_rows_are_counted_and_keep_their_place(run):
    name = "=[red]x\x1b[2J"
    pd.DataFrame({"id": "a", name: [np.nan, *WAITING]}).to_csv("gaps.csv", index=False)
    done = run("check gaps.csv -k 2 --memberships rows.csv --json out.json")
    assert "rows of =[red]x\\x1b[2J" in done.out
    assert "1 row with an empty cell skipped." in done.out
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
    fixed = read_netcdf("fixed.nc")["posterior"]
    assert_allclose(fixed["w"], posterior["weights"])
    assert_allclose(fixed["raw"], mirrored["weights"])


def test_relabel_reads_a_file_from_cmdstan_for_each_chain(run):
    Path("run").mkdir()
    for chain, line in enumerate(["0.36,0.64,54.{},80.1", "0.64,0.36,80.1,54.{}"]):
        rows = "".join(f"0,{line.format(draw)},5.9\n" for draw in range(10))
        Path(f"run/{chain}.csv").write_text(f"lp__,theta.1,theta.2,mu.1,mu.2,sigma\n{rows}")
    for draws in ("run/0.csv run/1.csv", "run"):
        done = run(f"relabel {draws} --data faithful.csv --column waiting --json -")
        assert json.loads(done.out)["switching"]["between_chains"]


def test_a_saved_result_is_an_estimate(run, saved):
    done = run("check faithful.csv --column waiting --estimate result.nc --json -")
    assert_allclose(json.loads(done.out)["estimate"]["means"], saved.mle.means)


def test_draws_made_elsewhere_are_judged(run, faithful):
    posterior = faithful.posterior["posterior"]
    means = np.asarray(posterior["means"])[..., 0]
    sds = np.sqrt(np.asarray(posterior["covariances"])[..., 0, 0])
    np.savez("draws.npz", w=posterior["weights"], means=means + np.array([3, 0]), sds=sds)
    done = run("check faithful.csv --column waiting --draws draws.npz --name weights=w --json -")
    assert "draws_differ" in [finding["code"] for finding in json.loads(done.out)["findings"]]


def test_questions_count_components_from_one(run, saved):
    line = "report result.nc --cut-points --quantile 0.975 --tail 60 --component 1"
    found = json.loads(run(f"{line} --json -").out)
    first, second = map(stats.norm, saved.mle.means[:, 0], saved.mle.covariances[:, 0, 0] ** 0.5)
    assert_allclose(found["quantiles"][0]["mle"], first.ppf(0.975))
    assert_allclose(found["tail_probabilities"][0]["mle"], first.sf(60))
    cut = found["cut_points"][0]["mle"]
    assert_allclose(*(saved.mle.weights * [first.pdf(cut), second.pdf(cut)]), rtol=1e-6)
    assert "Quantiles of component 1" in run(line).out
    assert "counts from 1 to 2" in run("report result.nc --tail 60 --component 3").err


@pytest.mark.slow
def test_groups_of_censored_rows(run):
    period = np.where((X > 14) | (np.arange(300) % 3 == 0), "late, wet", "early")
    period[:60] = "early"
    cells = ["<3" if value < 3 else str(value) for value in X]
    table = pd.DataFrame({"titre": ["", *cells], "period": ["early", *period]})
    table.to_csv("assay.csv", index=False)
    options = "--group period --family lognormal -k 2 --memberships rows.csv --json out.json"
    done = run(f"check assay.csv {options} --difference 'late, wet,early' --max-draws 200")
    assert "Differences in weight" in done.out
    difference = json.loads(Path("out.json").read_text())["weight_differences"][1]
    counted = np.mean(X[period != "early"] > 14) - np.mean(X[period == "early"] > 14)
    assert (difference["group"], difference["component"]) == ("late, wet", 1)
    assert_allclose(difference["mle"], counted, atol=0.01)
    rows = pd.read_csv("rows.csv")
    assert rows.iloc[0, 1:].isna().all()
    assert rows["titre"][1:].str.startswith("<").tolist() == (X < 3).tolist()
    clear = np.abs(X - 14) > 4
    assert (rows["component"][1:] == 1 + (X > 14))[clear].all()


CAPPED, ENTRY, BIN = np.minimum(X, 35), X.round() / 4, np.floor(X / 2) * 2
RIGHT = Seen(CAPPED, np.where(X < 35, X, np.inf))
OBSERVED = {
    "-c time --event failed": RIGHT,
    "-c time --event failed --truncated-below entry": RIGHT._replace(below=ENTRY),
    "-c time --event failed --point-mass never": RIGHT._replace(point_mass="never"),
    "-c cells": RIGHT._replace(
        lower=np.where(X < 3, -np.inf, CAPPED), upper=np.maximum(RIGHT.upper, 3)
    ),
    "-c x --truncated-below 1.5 --truncated-above 75": Seen(X, X, 1.5, 75),
    "-c whole --rounded-to 1": Seen(X.round() - 0.5, X.round() + 0.5),
    "--lower from --upper to": Seen(BIN, BIN + 2),
}


@pytest.fixture
def observed(run):
    cells = np.select([X < 3, X >= 35], ["<3", "> 35"], X.astype(str))
    columns = {"x": X, "time": CAPPED, "failed": X < 35, "entry": ENTRY, "whole": X.round()}
    table = pd.DataFrame(columns | {"from": BIN, "to": BIN + 2, "cells": cells})
    table.to_csv("seen.csv", index=False)
    Path("parts").mkdir()
    table[:100].to_parquet("parts/a.parquet")
    table[100:].to_parquet("parts/b.parquet")


@pytest.mark.usefixtures("observed")
@pytest.mark.parametrize(
    ("place", "options"),
    [
        *(("seen.csv", options) for options in OBSERVED),
        ("parts", "-c time --event failed --truncated-below entry"),
        ("parts", "--lower from --upper to"),
    ],
)
def test_each_kind_of_observation_has_scipys_likelihood(run, place, options):
    mle = fitted(run, f"{place} {options} --family lognormal -k 2")["mle"]
    assert_allclose(mle["log_likelihood"], OBSERVED[options].log_likelihoods(mle).sum())


def test_a_plain_column_may_be_found_to_be_rounded(run):
    coarse = ideal((600, stats.norm(0, 0.7)), (400, stats.norm(6, 0.7))).round()
    pd.DataFrame({"x": coarse}).to_csv("coarse.csv", index=False)
    mle = fitted(run, "coarse.csv -k 2")["mle"]
    assert_allclose(np.sqrt(mle["covariances"]), 0.7, atol=0.01)


@pytest.mark.parametrize("place", ["gaps.csv", "'gaps*.parquet'"])
def test_incomplete_rows_are_used_unless_told_otherwise(run, place):
    table = FAITHFUL.mask((np.arange(272) % 4 == 0)[:, None] & np.array([False, True]))
    table.to_csv("gaps.csv", index=False)
    table.to_parquet("gaps.parquet")
    options = f"{place} -c eruptions -c waiting -k 2"
    found = fitted(run, options)
    assert (found["n"], found["n_incomplete"], found["n_skipped"]) == (272, 68, 0)
    expected = scipy_incomplete_log_likelihood(found["mle"], table.to_numpy())
    assert_allclose(found["mle"]["log_likelihood"], expected)
    assert fitted(run, f"{options} --complete-rows")["n_skipped"] == 68


def test_constraints_and_the_choice_of_family(run):
    mle = fitted(run, "--example faithful --fixed means=_,81 --shared sds")["mle"]
    assert_allclose(mle["means"][1], 81)
    assert_allclose(*mle["covariances"])
    pd.DataFrame({"x": X}).to_csv("x.csv", index=False)
    chosen = fitted(run, "x.csv")
    assert (chosen["family"], chosen["n_components"]) == ("lognormal", 2)
    assert fitted(run, "x.csv -k 2")["family"] == "gaussian"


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
        ("fit ends.csv --lower a --upper b", "line 4"),
        ("fit ends.csv --lower a", "both --lower and --upper"),
        ("fit ends.csv -c a --event b", "line 4"),
        ("fit ends.csv -c a --truncated-above 2", "line 4"),
        ("fit ends.csv -c a -c c", "censoring takes one column"),
        ("fit ends.csv -c c --event d", "contradicts"),
        ("fit --example faithful --fixed means=low,_", "means=0,_"),
        ("fit --example faithful --weight-type sampling", "--weights"),
        ("check --example faithful --quantile 99", "between 0 and 1"),
        ("check --example faithful --component 1", "--quantile or --tail"),
        ("check --example faithful --difference a,b", "--group"),
        ("fit ends.csv --lower a --upper b --rounded-to 1", "leave out --rounded-to"),
        ("check --example faithful --name weights=w", "--draws"),
    ],
)
def test_bad_input_is_one_line_and_status_2(run, line, cause):
    Path("zero.csv").write_text("x\n0\n1\n2\n2\n")
    Path("ends.csv").write_text("a,b,c,d\n1,1,<2,0\n,,,\n3,2,5,1\n")
    done = run(line)
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert cause.lower() in done.err.lower()
    assert sorted(os.listdir()) == ["ends.csv", "faithful.csv", "zero.csv"]


def test_lines_of_numbers_above_the_table_are_counted(run):
    rows = [f"s{i},{value:.3f}," for i, value in enumerate(X[:60])]
    Path("x.csv").write_text("\n".join([*rows[:20], "id,x,g", *(row + "a" for row in rows[20:])]))
    said = " ".join(run("fit x.csv -c x -k 1").out.split())
    assert "fitted to 40 rows" in said
    assert "not read: 20 lines with a number" in said
