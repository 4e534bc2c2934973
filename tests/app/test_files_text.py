"""Text files are read rightly, or refused with the cause and the remedy."""

import io
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from mixcheck.core.errors import InputError
from mixcheck.files import read_table

X = [3.6, 1.8, 3.333, 2.283, 4.533, 2.883, 4.7, 4.0, 1.95, 4.35, 1.833, 3.917]
Y = [79, 54, 74, 62, 85, 55, 88, 85, 51, 85, 54, 84]
FRAME = pd.DataFrame({"x": X, "y": Y})


def lines(template, header=None):
    rows = [template.format(x=x, y=y, i=i + 1) for i, (x, y) in enumerate(zip(X, Y, strict=True))]
    return "\n".join([header, *rows] if header else rows) + "\n"


CLEAN = lines("{x:g},{y}", "x,y")
LABELLED = lines("d{i},{x:g},{y}", "day,x,y")
BARE = lines("{x:g}")


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "data [1]*.csv"

    def read(text, *names, columns=(), **options):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(path, names or columns, **options)

    return read


NAMED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", " | "),
    "decimal-commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted-decimal-commas": lines('"{x}",{y}', "x,y").replace(".", ","),
    "spaces-and-decimal-commas": lines("{x} {y}", "x y").replace(".", ","),
    "bom-and-crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old-mac": CLEAN.replace("\n", "\r"),
    "title": "Old Faithful, 1985\n\n" + CLEAN,
    "title-that-is-the-name": "X\n" + CLEAN,
    "export-details": "Rows,12\nBy,Ann\n\n" + LABELLED,
    "padded-export-details": "Rows,12,\n,,\n" + LABELLED,
    "group-names": ",time,time\n" + LABELLED,
    "sep-line": "sep=:\n" + CLEAN.replace(",", ":"),
    "long-preamble": "# setting 1\n" * 700 + CLEAN,
    "hash-labels": lines("#{i},{x},{y}", "#,x,y"),
    "numpy-header": lines("{x:.18e} {y:.18e}", "# x y"),
    "header-case": CLEAN.replace("x,y", " X , Y "),
    "trailing-separator": lines("{x},{y},", "x,y"),
    "omitted-notes": lines("{x},{y}", "x,y,note").replace("79", "79,wet"),
    "semicolons-in-text": lines("a;b;c,{x},{y}", "tags,x,y"),
    "numbers-in-text": lines("Room 10{i} A,{x},{y}", "room,x,y"),
    "line-break-in-text": lines('"a\nb",{x},{y}', "note,x,y"),
    "aligned": lines("  {x:<8} {y:>4}", "  x    y"),
    "some-ids-with-a-hash": lines("{i},{x},{y}", "id,x,y").replace("\n4,", "\n#4,"),
    "hash-and-space": lines("# {i},{x},{y}", "order,x,y"),
    "padded-ditto-marks": LABELLED.replace("d3", ' " ').replace("d7", ' " '),
    "a-rating": LABELLED.replace("d12", "Average"),
    "ditto-marks": LABELLED.replace("d3", '"').replace("d7", '"'),
    "one-ditto-mark": LABELLED.replace("d3", '"').replace(",", "\t"),
    "inch-marks": lines('{i}" pipe,{x},{y}', "part,x,y"),
    "a-quote-that-never-closes": LABELLED.replace("d5", '"d5'),
    "notes-with-numbers": lines('{x},{y},"Rang back\n\nRoom 12 floor 3\n555 1234"', "x,y,note"),
    "spaces-before-quotes": lines('{x},   "a, b",  {y}', "x,note,y"),
    "r-write-csv": lines('"{i}",{x},{y}', '"","x","y"'),
    "r-write-table": lines('"{i}" {x} {y}', '"x" "y"'),
    "r-write-table-commas": lines('"{i}",{x},{y}', '"x","y"'),
    "pandas-print": FRAME.to_string(),
    "category-named-total": lines("Total,{x},{y}", "firm,x,y"),
}


@pytest.mark.parametrize("form", NAMED)
def test_a_table_reads_like_the_clean_one(read, form):
    table = read(NAMED[form], "y", "x")
    assert_array_equal(table.values, np.column_stack([Y, X]))
    assert [name.lower() for name in table.names] == ["y", "x"]
    assert table.skipped == 0


@pytest.mark.parametrize(
    ("text", "skipped"),
    [
        (CLEAN.replace("x,y\n", "x,y\n(min),[s]\n"), 1),
        (CLEAN.replace("4.7", "# gap\n#9.9,99\n4.7") + "# end", 3),
        (CLEAN.replace("4.7", "\n,\n  \n4.7") + ",\n\n", 4),
        (lines("| {x} | {y} |", "| x | y |\n|---|--:|"), 1),
    ],
)
def test_units_comments_and_empty_rows_are_counted(read, text, skipped):
    table = read(text, "x")
    assert_array_equal(table.values[:, 0], X)
    assert table.skipped == skipped


LONE = {
    "bare": (BARE, "1"),
    "one-line": (", ".join(map(str, X)), "1"),
    "python-list": (str(X), "1"),
    "header": ("x\n" + BARE, "x"),
    "header-with-comma": ("time, min\n" + BARE, "time, min"),
    "title": ("Old Faithful\n\nx\n" + BARE, "x"),
    "title-with-a-year": ("Old Faithful, 1985\n\n" + lines("d{i},{x}", "day,x"), "x"),
    "decimal-commas": ("x\n" + BARE.replace(".", ","), "x"),
    "bare-decimal-commas": (BARE.replace(".", ","), "1"),
    "three-decimals": (lines("{x:.3f}"), "1"),
    "currency": (lines("${x}", "x"), "x"),
    "percent": (lines("{x} %", "x"), "x"),
    "beside-dates": (lines("2024-01-{i:02} 10:00,{x}", "when,x"), "x"),
    "pandas-index": (FRAME[["x"]].to_csv(), "x"),
    "pandas-series": (pd.Series(X).to_csv(), "0"),
    "r-vector": (lines('"{i}" {x}', '"x"'), "x"),
}


@pytest.mark.parametrize("form", LONE)
def test_the_only_column_of_numbers_needs_no_name(read, form):
    text, name = LONE[form]
    table = read(text)
    assert_array_equal(table.values[:, 0], X)
    assert table.names == (name,)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "987"], [1234.5, 987]),
        (["1.234,5", "987"], [1234.5, 987]),
        (["1\u00a0234,5", "\u22122"], [1234.5, -2]),
        (["1'234.5", "1e-3"], [1234.5, 0.001]),
        (["1,234", "12,34,567"], [1234, 1234567]),
        (["1,234"] * 600 + ["0,5"], [1.234] * 600 + [0.5]),
    ],
)
def test_the_whole_column_settles_the_notation(read, cells, expected):
    assert_array_equal(read("\n".join(["x", *cells])).values[:, 0], expected)


def test_other_columns_settle_an_ambiguous_one(read):
    assert_array_equal(read("x;y\n1.234;0,5\n2.500;1,25\n", "x").values[:, 0], [1234, 2500])


def test_a_number_among_notes_settles_nothing(read):
    assert_array_equal(read("x\tnote\n1.234\t0,5\n2.500\twet\n", "x").values[:, 0], [1.234, 2.5])


@pytest.mark.parametrize(
    ("text", "columns", "message", "remedy", "expected"),
    [
        ("x\n1,234\n2,500\n", [], "--thousands ','", {"thousands": ","}, [1234, 2500]),
        ("x\n1,234\n2,500\n", [], "--decimal ','", {"decimal": ","}, [1.234, 2.5]),
        ("x\n735\n1.459\n", [], "--thousands '.'", {"thousands": "."}, [735, 1459]),
        ("id;x\na;9.172\nb;9.350\n", [], "--decimal '.'", {"decimal": "."}, [9.172, 9.35]),
        ("3,6\n1,8\n", [], "--decimal ','", {"decimal": ","}, [3.6, 1.8]),
        ("3,6\n1,8\n", ["2"], "--separator ','", {"separator": ","}, [6, 8]),
        ("mass, kg\n3,6\n1,8\n", [], "--decimal ','", {"decimal": ","}, [3.6, 1.8]),
        ("Our survey\n\n9,71\n2,54\n", ["1"], "--separator ','", {"separator": ","}, [9, 2]),
        ("1 200\n3 400\n", [], "--thousands space", {"thousands": "space"}, [1200, 3400]),
        ("0\n" + BARE, [], "--skip-rows 1", {"skip_rows": 1}, X),
        ("0\n" + BARE, [], "--skip-rows 0", {"skip_rows": 0}, [0, *X]),
        (lines("d{i},{x}", "day,2020"), [], "--skip-rows 1", {"skip_rows": 1}, X),
        (LABELLED + "Total,39.182,856\n", ["x"], "'Total'.*--drop-last 1", {"drop_last": 1}, X),
        (LABELLED + "Mean:,3.3,71\n\nSource\n", ["x"], "--drop-last 2", {"drop_last": 2}, X),
        (LABELLED + "Min,1.8,51\nMax,4.7,88\n", ["x"], "'Min'", {"drop_last": 2}, X),
        (lines("{i},{y}", "Title"), ["2"], "--separator ','", {"separator": ","}, Y),
        (CLEAN + "39.182,856\n", ["x"], "Row 14.*total.*--drop-last 1", {"drop_last": 1}, X),
        (BARE + "39.2\n", [], "total", {"drop_last": 1}, X),
        (BARE + "3.265167\n", [], "mean", {"drop_last": 1}, X),
        (CLEAN + "Source: NPS\n", ["x"], "'Source: NPS'.*--drop-last 1", {"drop_last": 1}, X),
        (
            "id\t\tx\na\t\t1\nlong\t2\nb\t\t3\n",
            ["x"],
            "--separator",
            {"separator": "space"},
            [1, 2, 3],
        ),
        ("Old Faithful\nx\n" + BARE, [], "'x'.*--skip-rows 1", {"skip_rows": 1}, X),
        (f"```csv\n{CLEAN}```\n", ["x"], "Markdown", {"skip_rows": 1, "drop_last": 1}, X),
        ("5.1,60\n" + CLEAN, ["x"], "Row 1.*could be data.*--skip-rows 1", {"skip_rows": 1}, X),
        ("T\n5.1,\n\n" + CLEAN, ["x"], "Row 2.*data.*--skip-rows 3", {"skip_rows": 3}, X),
        ("a,5.1,60\n\n" + LABELLED, ["x"], "Row 1.*could be data", {"skip_rows": 2}, X),
        (lines("d{i},{x}", "a,5.1\n\nday,x"), [], "Row 1.*could be data", {"skip_rows": 2}, X),
        ("5.1\n\nx\n" + BARE, [], "Row 1.*could be data", {"skip_rows": 2}, X),
        ("5.1\n" + lines("{x};{y}"), ["1"], "Row 1.*could be data", {"skip_rows": 1}, X),
        ("{draft}\n" + CLEAN, ["x"], "JSON.*--skip-rows", {"skip_rows": 1}, X),
        (BARE + "39.2\n", [], "--keep-totals", {"keep_totals": True}, [*X, 39.2]),
        ("39.2\n" + BARE, [], "--keep-totals", {"keep_totals": True}, [39.2, *X]),
        ('a,x\n"b,1.5\nc",2.5\nd,3\n', ["x"], "--quote none", {"quote": "none"}, [1.5, 2.5, 3]),
        ('a,x\n"b,1.5\nc",2.5\nd,3\n', ["x"], "--quote '\"'", {"quote": '"'}, [2.5, 3]),
        ('a,x\n"b",1\n"c,2\nd,3\n', ["x"], "Row 3.*stray quote", {"quote": "none"}, [1, 2, 3]),
        ('a,x\n"b",1\n"c" d,2\n', ["x"], "Row 3.*stray quote", {"quote": "none"}, [1, 2]),
        (lines("{i},d{i}", "x,day"), [], "--column", {"columns": ["x"]}, range(1, 13)),
        (CLEAN.replace("y\n", "y\nmin,s\n"), ["1"], "units.*--skip-rows 1", {"skip_rows": 1}, X),
        (CLEAN.encode("utf-16"), ["x"], "--encoding", {"encoding": "utf-16"}, X),
    ],
)
def test_a_refusal_names_the_option_that_settles_it(read, text, columns, message, remedy, expected):
    with pytest.raises(InputError, match=message):
        read(text, *columns)
    assert_array_equal(read(text, *columns, **remedy).values[:, 0], expected)


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        (CLEAN, [], "several columns.*'x', 'y'"),
        (CLEAN, ["z"], "no column 'z'.*'x', 'y'"),
        (CLEAN, ["x", "X"], "twice"),
        (CLEAN.replace("x,y", "x,x"), ["x"], r"position \(1, 2\)"),
        (lines("{i},{x} kg", "id,x"), [], "several columns"),
        (CLEAN.replace("4.7", "about 4"), ["x"], "Row 8, column 'x': 'about 4'"),
        (CLEAN.replace("3.6", "about 4"), ["x"], "Row 2, column 'x': 'about 4'"),
        ("x\nabout 4\n" + BARE, [], "Row 2, column 'x': 'about 4'"),
        ("<0.5\n" + BARE, [], "Row 1.*'<0.5'"),
        ("x\n" + "1.5\n\n" * 900 + "oops\n" + BARE, [], "Row 1802"),
        (CLEAN.replace("4.7", "#DIV/0!"), ["x"], "#DIV/0!"),
        (CLEAN.replace("4.7", "+-4"), ["x"], "-4' is not a number"),
        (lines("d{i},{x},{y}", "day,2021,2020"), ["2"], "names or data"),
        (CLEAN.replace("4.7", "4_7"), ["x"], "'4_7'"),
        (CLEAN.replace("4.7", "\x1b[31m"), ["x"], r"'\\x1b\[31m'"),
        (CLEAN.replace("4.7", "inf"), ["x"], "Row 8.*infinite"),
        (BARE.replace("4.7", "4,7"), [], "'4,7'.*one decimal mark"),
        (BARE.replace("4.7", "47%"), [], "'47%'.*one unit"),
        (CLEAN.replace("4.7", "4,7"), ["x"], "Row 8 has 3"),
        (CLEAN.replace("4.7,", ""), ["x"], "Row 8 has 1"),
        (lines("d{i},{x}", "day,x").replace(".", ","), ["x"], "decimal"),
        (lines("{x},", "x,note").replace("4.7", "1,234"), ["x"], "Row 8 has 3"),
        (lines("{x} {y}", "body mass height"), ["mass"], "3 words for 2 columns"),
        (lines("{y},{x} mg/dL", "id,x"), [], "several columns"),
        (lines("{y},pH {x}", "tube,x"), [], "No column of measurements"),
        (lines("{y},1:0{i}", "runner_id,time"), [], "No column of measurements"),
        (lines("{y},USD {x}", "id,x"), [], "several columns"),
        (LABELLED.replace("d1,3.6,79", "d1,pending,pending"), ["2"], "Row 2, column 'x'"),
        ("id,x\na,ND\nb,ND\n" + lines("d{i},{x}"), [], "Row 2, column 'x': 'ND'"),
        ("ND\n" + BARE, [], "Row 1.*'ND'"),
        (LABELLED.replace("d4,2.283", "#4,about 2"), ["x"], "'about 2'"),
        (LABELLED.replace("d3,", "Subtotal,5.4,133\nd3,"), ["x"], "Row 4.*is a total"),
        (LABELLED.replace("d1,", "All,39.182,856\nd1,"), ["x"], "Row 2.*is a total"),
        ("id,x\n" + "7.5,\n" * 600 + "8.5,1\n", [], "several columns"),
        ("bin,n\n0-1,4\n1-2,9\n", ["bin"], "--lower and --upper"),
        ("", [], "empty"),
        ("x,y\n", ["x"], "no rows"),
        (lines("{x},NA", "x,y"), ["y"], "No row has a number in 'y'"),
        (b"\x1f\x8b\x08\x00", [], "compressed"),
    ],
)
def test_a_spoilt_file_is_refused_with_its_cause(read, text, columns, message):
    with pytest.raises(InputError, match=message):
        read(text, *columns)


@pytest.mark.parametrize(
    "option",
    [
        {"decimal": ";"},
        {"decimal": ",", "thousands": ","},
        {"separator": "::"},
        {"encoding": "klingon"},
        {"drop_last": -1},
        {"quote": "x"},
        {"sheet": "one"},
    ],
)
def test_an_impossible_option_is_named(read, option):
    with pytest.raises(InputError, match="--" + next(iter(option)).replace("_", "-")):
        read(CLEAN, "x", **option)


def test_missing_cells_are_counted_and_located(read):
    table = read("x,n,note\nNA,1,\n1.5,2,\n\n,,a\n#N/A,4,\n3.5,5,\n", weights="n")
    assert_array_equal(table.values, [[1.5], [3.5]])
    assert_array_equal(table.weights, [2, 5])
    assert_array_equal(table.kept, [False, True, False, False, False, True])
    assert_array_equal(table.lines, [3, 7])
    assert (table.names, table.skipped) == (("x",), 4)


def test_in_one_column_an_empty_line_is_an_empty_cell_unless_it_ends_the_file(read):
    assert_array_equal(read('x\n1.5\n""\n\n  \n2.5\n\n \n').kept, [1, 0, 0, 0, 1])


def test_columns_are_chosen_by_position_or_by_a_numeric_name(read):
    assert_array_equal(read(lines("{x},{y}"), "2").values[:, 0], Y)
    assert_array_equal(read(lines("d{i},{x},{y}", "day,2020,2021"), "2021").values[:, 0], Y)
    for header in ("day,1,2", "id,1,2", ",1,2"):
        assert_array_equal(read(lines("d{i},{x},{y}", header), "2").values[:, 0], Y)
    assert_array_equal(read(lines("{i},{x},{y}", "id,1,2"), "2").values[:, 0], Y)
    assert_array_equal(read(lines("d{i},{y},{i},{i}", "dose,2,5,10"), "2").values[:, 0], Y)
    with pytest.raises(InputError, match="names or data"):
        read(lines("d{i},{y},{y}", "day,70,2"), "2")


def test_a_comment_may_be_wider_than_the_table(read):
    table = read("id,x\n" + "a,1.5\nb,7\n" * 60_000 + "#checked, once, by, Ann, Bo\n", "x")
    assert (len(table.values), table.skipped) == (120_000, 1)


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(BARE.encode())))
    assert_array_equal(read_table("-").values[:, 0], X)


def test_a_path_that_is_no_file_is_refused(tmp_path):
    for path in (tmp_path, tmp_path / "absent.csv"):
        with pytest.raises(InputError, match="Cannot read"):
            read_table(path)


def test_the_limits_are_enforced(read, monkeypatch):
    monkeypatch.setattr("mixcheck.files.request.MAX_VALUES", 5)
    with pytest.raises(InputError, match="limit of 5 values"):
        read(BARE)
    monkeypatch.setattr("mixcheck.files.request.MAX_BYTES", 5)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(BARE.encode())))
    for attempt in (lambda: read(BARE), lambda: read_table("-")):
        with pytest.raises(InputError, match="GiB"):
            attempt()


def quick_and_long(most, **strategies):
    """Run a property on a few examples by default, and on the `most` in the slow set."""

    def decorate(holds):
        @pytest.mark.parametrize("n", [most // 8, pytest.param(most, marks=pytest.mark.slow)])
        def test(read, n):
            @settings(max_examples=n, deadline=None, derandomize=True, database=None)
            @given(st.fixed_dictionaries(strategies))
            def search(example):
                holds(read, **example)

            search()

        return test

    return decorate


@quick_and_long(
    300,
    text=st.text('0123,.;\t \n\n\n"#x-e%', max_size=40),
    columns=st.sampled_from([(), ("x",), ("2",)]),
)
def test_any_text_gives_finite_numbers_or_our_error(read, text, columns):
    try:
        table = read(text, *columns)
    except InputError:
        return
    assert np.isfinite(table.values).all()
    assert table.kept.sum() == len(table.values) > 0


NOTES = ["a", "#12", "# 7", "Average", "", '5" pipe', '"b{s} c"', '"two\n\nlines"', '"say ""hi"""']
NUMBERS = st.integers(1, 10**6).map(lambda n: n / 100 + 0.005).map("{:.4f}".format)
ROWS = st.tuples(st.sampled_from(NOTES), NUMBERS | st.sampled_from(["", "NA"]))


@quick_and_long(
    200,
    preamble=st.lists(st.sampled_from(["Old Faithful, 1985", "# by Ann", "", "Run 7"]), max_size=3),
    body=st.lists(ROWS | st.sampled_from(["", "  ", "# a remark"]), max_size=25),
    last=st.lists(st.tuples(st.just("z"), NUMBERS), min_size=3, max_size=3),
    separator=st.sampled_from([",", ";", "\t", "|", None]),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_every_line_is_preamble_header_read_or_counted(read, preamble, body, last, separator, end):
    def written(row):
        if isinstance(row, str):
            return row
        return separator.join(row).format(s=separator) if separator else row[1]

    rows = [*body, *last]
    texts = [*preamble, written(("note", "x")), *map(written, rows)]
    starts = np.cumsum([1, *(text.count("\n") + 1 for text in texts)])[len(preamble) + 1 : -1]
    has_number = np.array([isinstance(row, tuple) and row[1] not in ("", "NA") for row in rows])

    table = read("\n".join([*texts, "", ""]).replace("\n", end), "x", keep_totals=True)
    assert table.preamble == tuple(preamble)
    assert_array_equal(table.kept, has_number)
    assert_array_equal(table.lines, starts[has_number])
    assert_array_equal(table.values[:, 0], [float(rows[i][1]) for i in np.flatnonzero(has_number)])
    assert table.skipped == np.sum(~has_number)
