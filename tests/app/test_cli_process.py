"""The command as a process: what it imports, its pipes, and Ctrl-C."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from mixcheck.cli import main

PROGRAM = Path(sys.executable).parent / "mixcheck"


@pytest.mark.parametrize(
    ("line", "status", "needed", "spared"),
    [
        ("check --help", 0, "typer", {"numpy"}),
        ("check --example faithful --fixed means=low", 2, "typer", {"numpy"}),
        ("check absent.csv", 2, "pandas", set()),
        ("fit --example faithful", 0, "pandas", set()),
    ],
)
def test_a_command_imports_only_what_it_needs(line, status, needed, spared):
    done = subprocess.run(
        [PROGRAM, *line.split()],
        env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"},
        capture_output=True,
        text=True,
    )
    imported = {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}
    assert (done.returncode, needed in imported) == (status, True)
    assert not imported & {"jax", "numpyro", "arviz_stats", "sklearn", "matplotlib", "cattrs"}
    assert not imported & spared


@pytest.mark.parametrize("output", ["--json out.json", "--json -"])
def test_a_closed_pipe_costs_no_file_and_is_no_error(run, saved, monkeypatch, output):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        done = run(f"report result.nc --report page.html {output}")
    assert (done.status, done.err) == (0, "")
    assert Path("page.html").exists()
    assert Path("out.json").exists() == ("out.json" in output)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a full device")
@pytest.mark.parametrize("line", ["report result.nc --json out.json", "--version", "--help"])
def test_a_full_stdout_is_one_line_and_costs_no_file(run, saved, monkeypatch, line):
    with open("/dev/full", "w") as full, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", full)
        done = run(line)
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert "No space left" in done.err
    assert Path("out.json").exists() == ("out.json" in line)


def test_a_quoted_glob_stays_whole_on_windows(run, monkeypatch):
    given = {}
    monkeypatch.setattr("mixcheck.cli.commands.app", lambda **options: given.update(options))
    main()
    assert given["windows_expand_args"] is False


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_leaves_no_traceback_and_no_file(tmp_path, request):
    # A job in the background ignores SIGINT, and its children would inherit that.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    cache, work = tmp_path / "cache", tmp_path / "work"
    work.mkdir()
    words = ["check", "--example", "four_gammas", "--save", "result.nc"]
    with subprocess.Popen(
        [PROGRAM, *words],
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
