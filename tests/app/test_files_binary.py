"""Workbooks, Parquet, .npy and compressed files."""

import bz2
import datetime
import gzip
import io
import lzma
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow
import pytest
from numpy.testing import assert_array_equal

from mixcheck.core.errors import InputError
from mixcheck.files import read_table

X = [1.234, -2.5, 1e-7, 4.0, 123456.789]
ROWS = [["day", "x"], *([datetime.date(2024, 1, day + 1), x] for day, x in enumerate(X))]


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(folder / "book.xlsx")
    return folder / "book.xlsx"


@pytest.mark.parametrize("decimal", [None, ","])
def test_stored_numbers_are_exact_whatever_the_notation(tmp_path, decimal):
    path = workbook(tmp_path, notes=[["Made in", 2024]], data=[["Title"], [], *ROWS])
    table = read_table(path, decimal=decimal)
    assert_array_equal(table.values[:, 0], X)
    assert table.names == ("x",)


@pytest.mark.parametrize("cell", [True, "#DIV/0!", datetime.date(2024, 3, 1), datetime.time(4)])
def test_other_cells_are_refused_by_their_row_on_the_sheet(tmp_path, cell):
    rows = [[], [], *([None, *row] for row in [*ROWS, ["late", cell], *ROWS[1:]])]
    with pytest.raises(InputError, match=f"Row 9, column 'x': '{cell}'"):
        read_table(workbook(tmp_path, data=rows), ["x"])


def test_a_sheet_is_never_guessed(tmp_path):
    path = workbook(tmp_path, first=ROWS, second=[["y"], [7], ["#N/A"], ["8,5"]])
    with pytest.raises(InputError, match=r"'first', 'second'.*--sheet"):
        read_table(path)
    with pytest.raises(InputError, match="no sheet 'third'"):
        read_table(path, sheet="third")
    for table in (read_table(path, sheet="Second"), read_table(path, ["y"])):
        assert_array_equal(table.values[:, 0], [7, 8.5])
        assert table.skipped == 1


def test_a_parquet_name_is_no_pattern(tmp_path):
    folder = tmp_path / "year=2024"
    folder.mkdir()
    pd.DataFrame({"x": [9.0]}).to_parquet(folder / "a1.parquet")
    frame = pd.DataFrame({'the "x"': [*X, None], "id": list("abcdef")}, index=[5, 3, 9, 1, 2, 7])
    frame.to_parquet(folder / "a[1].parquet")
    table = read_table(folder / "a[1].parquet")
    assert_array_equal(table.values[:, 0], X)
    assert (table.names, table.skipped) == (('the "x"',), 1)


def test_parquet_text_is_read_like_any_text(tmp_path):
    path = tmp_path / "data.parquet"
    pd.DataFrame({"x": ["1,5", None, "2"], "n": [1, 2, 3], "ok": True}).to_parquet(path)
    table = read_table(path, ["x"], weights="n")
    assert_array_equal(table.values[:, 0], [1.5, 2])
    assert_array_equal(table.weights, [1, 3])
    with pytest.raises(InputError, match="Row 1, column 'ok': 'true'"):
        read_table(path, ["ok"])


@pytest.mark.parametrize(
    ("array", "columns"),
    [
        (np.array([*X, np.nan]), []),
        (np.column_stack([np.zeros(5), X]), ["2"]),
        (np.rec.fromarrays([list("abcde"), X], names="id,x"), []),
    ],
)
def test_npy(tmp_path, array, columns):
    np.save(tmp_path / "data.npy", array)
    assert_array_equal(read_table(tmp_path / "data.npy", columns).values[:, 0], X)
    assert len(read_table(tmp_path / "data.npy", columns, skip_rows=2).kept) == len(array) - 2


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([X]), r"shape \(1, 5\)"),
        (np.ones((4, 2)), "several columns"),
        (np.array([1, {}], dtype=object), "Python objects"),
        (np.array([1j, 2]), "complex"),
        (np.array([1, np.inf]), "Row 2.*infinite"),
        (np.array([]), r"shape \(0,\)"),
    ],
)
def test_an_unusable_array_is_refused(tmp_path, array, message):
    np.save(tmp_path / "data.npy", array)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "data.npy")


def test_a_truncated_file_is_refused(tmp_path):
    np.save(tmp_path / "data.npy", X)
    pd.DataFrame({"x": X}).to_parquet(tmp_path / "data.parquet")
    for path in (tmp_path / "data.npy", tmp_path / "data.parquet", workbook(tmp_path, data=ROWS)):
        path.write_bytes(path.read_bytes()[:-30])
        with pytest.raises(InputError, match="again"):
            read_table(path)


@pytest.mark.parametrize(
    ("stored", "refused"), [(b"<v/>", True), (b"<v></v>", True), (b"", True), (b"<v>5</v>", False)]
)
def test_a_formula_needs_a_stored_value(tmp_path, stored, refused):
    source = workbook(tmp_path, data=[["x"], [1.5], ["=A2*2"], [7]])
    path = tmp_path / "edited.xlsx"
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(rb"<v ?/>|<v></v>", stored, old.read(name)))
    if refused:
        with pytest.raises(InputError, match="A3 has no stored value"):
            read_table(path)
    else:
        assert_array_equal(read_table(path).values[:, 0], [1.5, 5, 7])


def test_parquet_names_that_differ_in_case_are_told_apart(tmp_path):
    columns = {"t": [1.0], "nested": [{"T": 5, "b": [6]}], "T": [2.0], "T_1": [3.0]}
    pd.DataFrame(columns).to_parquet(tmp_path / "data.parquet")
    table = read_table(tmp_path / "data.parquet", ["T", "T_1", "t"])
    assert (table.names, table.values.tolist()) == (("T", "T_1", "t"), [[2, 3, 1]])


def test_typed_labels_and_events(tmp_path):
    frame = pd.DataFrame(
        {"x": [X[0], None, X[2]], "site": [3.0, None, 2.5], "failed": [True, True, False]}
    )
    frame.to_parquet(tmp_path / "data.parquet")
    rows = [list(frame), [X[0], 3.0, True], [None, None, True], [X[2], 2.5, False]]
    for path in (tmp_path / "data.parquet", workbook(tmp_path, data=rows)):
        table = read_table(path, numbers={"event": "failed"}, labels={"group": "site"})
        assert table.labels["group"].tolist() == ["3", "2.5"]
        assert (table.numbers["event"].tolist(), table.skipped) == ([1, 0], 1)


def test_long_ids_keep_their_digits(tmp_path):
    pd.DataFrame({"x": [1.5, 2], "id": [2**60, 2**60 + 1]}).to_parquet(tmp_path / "data.parquet")
    found = read_table(tmp_path / "data.parquet", labels={"subject": "id"}).labels["subject"]
    assert found.tolist() == [str(2**60), str(2**60 + 1)]


def zipped(text, names=("data.csv",)):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, text)
    return buffer.getvalue()


def test_zstd_is_refused_by_name(tmp_path):
    (tmp_path / "data").write_bytes(pyarrow.compress(b"x\n1\n", "zstd", asbytes=True))
    with pytest.raises(InputError, match="zstd"):
        read_table(tmp_path / "data")


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zipped])
def test_compressed_text_is_read_whole_or_refused(tmp_path, pack, monkeypatch):
    x = np.random.default_rng(0).normal(size=20_000)
    packed = pack("\r\n".join(["x", "", *map(str, x), ""]).encode())
    path = tmp_path / "data"
    path.write_bytes(packed)
    table = read_table(path)
    assert_array_equal(table.values[:, 0], x)
    assert table.skipped == 1
    for size in (len(packed) // 2, len(packed) - 5):
        path.write_bytes(packed[:size])
        with pytest.raises(InputError, match="cut short"):
            read_table(path)
    path.write_bytes(packed)
    monkeypatch.setattr("mixcheck.files.request.MAX_BYTES", len(packed) + 1)
    with pytest.raises(InputError, match="GiB"):
        read_table(path)


def test_a_file_is_never_guessed_from_an_archive(tmp_path):
    (tmp_path / "two.zip").write_bytes(zipped(b"x\n1\n", ["a.csv", "b.csv"]))
    with pytest.raises(InputError, match="holds 2 files"):
        read_table(tmp_path / "two.zip")


SECONDS = pd.to_timedelta([4, 9, 2], unit="s")


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (SECONDS, "durations"),
        (pd.Categorical(SECONDS), "durations"),
        (pd.period_range("2020", periods=3, freq="M"), "periods"),
        (pd.date_range("2020", periods=3), "not a number"),
        (pd.date_range("2020", periods=3).date, "not a number"),
        (pd.date_range("2020", periods=3).time, "not a number"),
    ],
)
def test_times_in_parquet_are_no_numbers(tmp_path, column, cause):
    path = tmp_path / "data.parquet"
    pd.DataFrame({"t": column, "x": X[:3]}).to_parquet(path)
    for roles in ({"columns": ["t"]}, {"columns": ["x"], "numbers": {"truncated_below": "t"}}):
        with pytest.raises(InputError, match=f"'t'.*{cause}"):
            read_table(path, **roles)
    assert_array_equal(read_table(path, ["x"]).values[:, 0], X[:3])
