"""The bundled data are whole, credited, and as their sources describe them."""

from importlib.resources import files

import pandas as pd
import pytest

import mixcheck
from mixcheck.examples import EXAMPLES

DATA = files("mixcheck") / "data"


def test_every_file_is_an_example():
    bundled = {each.name for each in DATA.iterdir() if each.name.endswith(".csv")}
    assert bundled == {f"{name}.csv" for name in EXAMPLES}


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_has_its_columns_and_its_credit(name):
    frame, known = mixcheck.example(name), EXAMPLES[name]
    assert {known.column, *known.roles.values()} <= set(frame)
    assert frame.attrs["credit"] == known.credit
    assert f"| {name}.csv | {len(frame):,} |" in (DATA / "README.md").read_text(encoding="utf-8")
    assert name in mixcheck.example.__doc__


def test_the_incomplete_rows_are_kept():
    circuits = mixcheck.example("circuits")
    assert circuits.groupby("event")["count"].sum().to_dict() == {0: 4128, 1: 28}
    assert (mixcheck.example("veteran")["event"] == 0).sum() == 9
    assert mixcheck.example("airquality").isna().sum().tolist() == [37, 7, 0, 0]


def test_seattle_has_every_day_in_step_with_the_seasons():
    days = mixcheck.example("seattle")
    assert days["date"].tolist() == pd.date_range("2012-01-01", "2015-12-31").tolist()
    months = days.groupby(days["date"].dt.month)
    assert months["temperature"].mean().idxmax() in (7, 8)
    assert months["rain"].mean().idxmin() == 7


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(mixcheck.InputError, match=r"'circuit'; choose from .*circuits"):
        mixcheck.example("circuit")
