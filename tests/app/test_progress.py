"""Long calls show where they stand, but only to someone who is watching."""

import io
import pickle
import sys
import time
from types import SimpleNamespace

import pytest
from support import WAITING

import mixcheck
from mixcheck import progress as lines
from mixcheck.core.progress import report


class Terminal(io.StringIO):
    def isatty(self):
        return True


@lines.with_progress
def work(until):
    report("Sampling", 1, 2)
    deadline = time.monotonic() + 10
    while not until() and time.monotonic() < deadline:
        time.sleep(0.01)


def streams(monkeypatch, stdout, delay=0.0):
    monkeypatch.setattr(lines, "DELAY", delay)
    monkeypatch.setattr(sys, "stdout", stdout)
    monkeypatch.setattr(sys, "stderr", Terminal())
    return sys.stderr.getvalue


def test_a_terminal_gets_a_line_that_is_wiped(monkeypatch):
    written = streams(monkeypatch, Terminal())
    work(lambda: "Sampling" in written())
    assert "[##########..........]" in written()
    assert "\n" not in written()
    assert written().split("\r")[-2].isspace()


@pytest.mark.parametrize(
    ("stdout", "delay", "options"),
    [(io.StringIO, 0, {}), (Terminal, 60, {}), (Terminal, 0, {"progress": False})],
    ids=["redirected", "short", "off"],
)
def test_otherwise_it_is_silent(monkeypatch, stdout, delay, options):
    written = streams(monkeypatch, stdout(), delay)
    work(lambda: time.sleep(0.05) is None, **options)
    assert written() == ""


def test_a_notebook_gets_one_output_that_ends_empty(monkeypatch):
    from IPython.display import DisplayHandle

    shown, kernel = [], SimpleNamespace(get_parent=lambda: {"content": {"allow_stdin": True}})
    written = streams(monkeypatch, io.StringIO())
    monkeypatch.setitem(sys.modules, "ipykernel", kernel)
    monkeypatch.setattr("IPython.get_ipython", lambda: SimpleNamespace(kernel=kernel))
    for how in ("display", "update"):
        monkeypatch.setattr(
            DisplayHandle,
            how,
            lambda _, data, raw, how=how: shown.append((how, data["text/plain"])),
        )
    work(lambda: shown)
    assert [how for how, _ in shown].count("display") == 1
    assert (shown[-1], written()) == (("update", ""), "")


def test_a_function_still_gets_the_stages():
    stages = []
    fit = mixcheck.fit(WAITING, n_components=2, progress=lambda stage, *_: stages.append(stage))
    assert stages[0].startswith("EM")
    assert "54.6" in repr(pickle.loads(pickle.dumps(fit)))
    assert pickle.loads(pickle.dumps(mixcheck.fit)) is mixcheck.fit
