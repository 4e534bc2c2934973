"""Output is whole or absent, and never replaces the input."""

import csv
import os

import pandas as pd
import pytest

from mixcheck.core.errors import InputError
from mixcheck.files import atomic_write, check_output, write_csv


@pytest.fixture
def old(tmp_path):
    (tmp_path / "old.csv").write_text("old")
    return tmp_path / "old.csv"


def test_an_input_is_protected_under_any_name(old, tmp_path):
    (tmp_path / "soft").symlink_to(old)
    (tmp_path / "hard").hardlink_to(old)
    for path in (old, tmp_path / "soft", tmp_path / "hard"):
        with pytest.raises(InputError, match="input file"):
            check_output(path, [tmp_path / "-", old])


def test_an_unusable_path_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    causes = {".": "is a folder", "no/a": "not exist", "pipe": "ordinary", "a" * 300: "too long"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            check_output(tmp_path / name)


def test_a_check_leaves_nothing_behind(old, tmp_path):
    check_output(tmp_path / "new.csv", [old])
    assert list(tmp_path.iterdir()) == [old]


@pytest.mark.parametrize(
    ("failure", "seen"), [(KeyboardInterrupt, KeyboardInterrupt), (OSError, InputError)]
)
def test_a_failed_write_keeps_the_old_file(old, tmp_path, failure, seen):
    def write():
        with atomic_write(old) as temporary:
            temporary.write_text("half")
            raise failure

    with pytest.raises(seen):
        write()
    assert list(tmp_path.iterdir()) == [old]
    assert old.read_text() == "old"


def test_permissions_are_ordinary_and_links_survive(old, tmp_path):
    with atomic_write(tmp_path / "new.png") as temporary:
        assert (temporary.parent, temporary.suffix) == (tmp_path, ".png")
    assert (tmp_path / "new.png").stat().st_mode == old.stat().st_mode

    old.chmod(0o600)
    (tmp_path / "link").symlink_to(old)
    with atomic_write(tmp_path / "link") as temporary:
        temporary.write_text("new")
    assert (old.read_text(), old.stat().st_mode & 0o777) == ("new", 0o600)


def test_text_stays_text_and_numbers_stay_numbers(old):
    frame = pd.DataFrame({"=x": [-1.5, 0.1], "label": ["@SUM(A1)", "a\r=b"], "mixed": [-2, "-b"]})
    write_csv(frame, old)
    with old.open(newline="") as file:
        rows = list(csv.reader(file))
    assert rows == [
        ["'=x", "label", "mixed"],
        ["-1.5", "'@SUM(A1)", "-2"],
        ["0.1", "a\\r=b", "'-b"],
    ]
    assert frame["label"][0] == "@SUM(A1)"


def test_control_characters_are_spelt_out(old):
    write_csv(pd.DataFrame({"\x1b[2Jµg\u00a0l": ["\t=1", "a\x00\x9b"]}), old)
    lines = old.read_text(encoding="utf-8").splitlines()
    assert lines == ["\\x1b[2Jµg\u00a0l", "'\\t=1", "a\\x00\\x9b"]
