"""Censored cells, incomplete rows, and the columns that have a role."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from mixcheck.core.errors import InputError
from mixcheck.files import read_table

ENDS = {"lower": "from", "upper": "to"}


@pytest.fixture
def read(tmp_path):
    def read(lines, *columns, **options):
        (tmp_path / "data.csv").write_text("\n".join(lines), encoding="utf-8")
        return read_table(tmp_path / "data.csv", columns, **options)

    return read


@pytest.mark.parametrize("form", ["{}", "a;{}", 'a,"{}"'])
def test_censored_cells_give_their_limit_and_side(read, form):
    cells = ["x", "<4", "< 0,5", "<=4", "≤4", "NA", "7,25", ">100", "≥ 100"]
    table = read(map(form.format, cells), censored=True)
    assert_array_equal(table.values[:, 0], [4, 0.5, 4, 4, 7.25, 100, 100])
    assert_array_equal(table.censoring[:, 0], [-1, -1, -1, -1, 0, 1, 1])
    assert (table.names, table.censoring.dtype) == (("x",), np.int8)


def test_exact_cells_have_no_censoring(read):
    assert read(["x", "1.5", "<NA>", "2"], censored=True).censoring is None


def test_a_censored_column_is_a_column_of_numbers(read):
    with pytest.raises(InputError, match="several columns"):
        read(["id,x", "17,<4", "12,<4", "31,>9"], censored=True)


@pytest.mark.parametrize("row", [1, 4])
@pytest.mark.parametrize(
    ("cell", "censored", "remedy"),
    [("<4", False, "censored=True"), *((c, True, "limit.*<4") for c in ("ND", "BDL", "<LOD"))],
)
def test_no_remedy_loses_a_value_beyond_a_limit(read, row, cell, censored, remedy):
    cells = ["x", "5.5", "6.5", "9"]
    with pytest.raises(InputError, match=f"Row {row + 1}.*{remedy}") as refusal:
        read([*cells[:row], cell, *cells[row:]], censored=censored)
    assert not any(word in str(refusal.value) for word in ("empty", "elete", "skip", "drop"))


def test_incomplete_rows_are_kept_on_request(read):
    table = read(
        ["a,b,n", "1.5,,1", ",,1", "NA,2.5,2", ",,"], "a", "b", weights="n", incomplete=True
    )
    assert_array_equal(table.values, [[1.5, np.nan], [np.nan, 2.5]])
    assert (table.lines.tolist(), table.skipped) == ([2, 4], 2)


def test_events_and_entry_times(read):
    rows = ["t,Failed,entry", "1.5,TRUE,", "2.5,no,-Inf", ",,1", "4.5,1,2"]
    table = read(rows, numbers={"event": "failed", "truncated_below": "3"})
    assert_array_equal(table.values[:, 0], [1.5, 2.5, 4.5])
    assert_array_equal(table.numbers["event"], [1, 0, 1])
    assert_array_equal(table.numbers["truncated_below"], [np.nan, -np.inf, 2])
    assert table.role_names == {"event": "Failed", "truncated_below": "entry"}
    with pytest.raises(InputError, match=r"'dead'.*1, TRUE or yes"):
        read([*rows, "5,dead,1"], "t", numbers={"event": "failed"})


def test_intervals_need_no_column_to_fit(read):
    table = read(["from,to,n", ",1,5", "1,2,9", ",,3", "2,inf,4"], numbers=ENDS, weights="n")
    assert (table.values.shape, table.names, table.skipped) == ((3, 0), (), 1)
    assert_array_equal(table.numbers["lower"], [np.nan, 1, 2])
    assert_array_equal(table.numbers["upper"], [1, 2, np.inf])
    assert_array_equal(table.weights, [5, 9, 4])


def test_labels_stay_text(read):
    table = read(["site,x", " NA ,1.5", "None,2.5", "a,", "007,4.5"], labels={"group": "site"})
    assert (table.labels["group"].tolist(), table.skipped) == (["NA", "None", "007"], 1)


def test_an_accent_names_one_group_however_it_is_encoded(read):
    table = read(["site,x", "Sa\u0303o,1.5", "S\u00e3o,2.5"], labels={"group": "site"})
    assert table.labels["group"].tolist() == ["S\u00e3o"] * 2


def test_a_misused_role_is_refused(read):
    with pytest.raises(InputError, match="no role 'evnt'"):
        read(["x,e", "1.5,1"], numbers={"evnt": "e"})
    with pytest.raises(InputError, match="twice"):
        read(["x,e", "1.5,1"], "x", numbers={"event": "x"})


@pytest.mark.parametrize(
    ("row", "column", "role"),
    [
        ("2.5,", "c", {"numbers": {"event": "c"}}),
        ("2.5,NA", "c", {"numbers": {"event": "c"}}),
        (",0", "x", {"numbers": {"event": "c"}}),
        ("2.5,", "c", {"weights": "c"}),
        ("2.5, ", "c", {"labels": {"group": "c"}}),
        ('2.5,"', "c", {"labels": {"group": "c"}}),
        ("2.5,", "c", {"labels": {"subject": "c"}}),
    ],
)
def test_a_blank_that_may_have_a_meaning_is_skipped_only_on_request(read, row, column, role):
    rows = ["x,c", "1.5,1", ",", row, "# a remark", "3.5,1", row, ",1"]
    with pytest.raises(InputError, match=f"Row 4, column '{column}'.*1 more.*--complete-rows"):
        read(rows, "x", **role)
    table = read(rows, "x", **role, complete_rows=True)
    assert (table.values[:, 0].tolist(), table.skipped) == ([1.5, 3.5], 5)


def test_a_total_without_a_group_is_called_a_total(read):
    rows = ["site,x", *(f"a,{x}" for x in (1.5, 2, 7, 4, 3)), ",17.5"]
    with pytest.raises(InputError, match=r"total.*--drop-last 1"):
        read(rows, labels={"group": "site"})


@pytest.mark.parametrize(
    "counts", [[64, 32, 16, 8, 4, 2, 1, 1], [1, 1, 2, 4, 8, 16, 32], [500, 90, 150, 130, 80, 50]]
)
def test_half_of_the_counts_may_share_one_value(read, counts):
    rows = ["x,from,to,n", *(f"{x},{x},{x + 1},{n}" for x, n in enumerate(counts))]
    assert_array_equal(read(rows, "x", weights="n").weights, counts)
    assert_array_equal(read(rows, numbers=ENDS, weights="n").weights, counts)


@pytest.mark.parametrize(
    ("row", "ends"),
    [(",2.5,,", {}), (",999,,", {}), ("Total,3,,", {}), (",,0,5", ENDS), (",,0,", ENDS)],
)
def test_a_total_of_counts_is_known_by_the_rest_of_its_row(read, row, ends):
    counts = enumerate([3, 9, 11, 14, 13])
    rows = ["note,x,from,to,n", *(f",{x},{x},{x + 1},{n}" for x, n in counts), f"{row},50"]
    with pytest.raises(InputError, match=r"Row 7.*total"):
        read(rows, *([] if ends else ["x"]), numbers=ends, weights="n")
