"""The command, run in this process and in an empty folder."""

import shlex
import sys
from typing import NamedTuple

import pytest
from support import FAITHFUL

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
        monkeypatch.setattr(sys, "argv", ["mixcheck", *shlex.split(line)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Run(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def saved(run, faithful):
    faithful.save("result.nc")
    return faithful
