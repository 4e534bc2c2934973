"""Find the table in a grid of text: each row is above the header, the header, or in the body."""

import re
from itertools import accumulate, zip_longest
from statistics import mode

from mixcheck.core.arrays import Array
from mixcheck.core.errors import InputError
from mixcheck.files.delimited import Text
from mixcheck.files.grid import CELL_BREAK, IS_FILLED, Database, Table, literal
from mixcheck.files.notation import ERROR, REMARK, is_missing, is_name, is_number, is_value, quoted
from mixcheck.files.request import Request
from mixcheck.files.selection import SAMPLE_ROWS, choose_columns, name_key
from mixcheck.roles import ROLES

_LONGEST_HEAD = 20_000
_MOST_DETAILS = 20  # rows such as "Wells,96" above the header
_UNITS = r"\s*([\[(]\D.*[\])]|:?--+:?)?\s*"

Row = list[str]


class _Shape:
    """What the rows of data look like, judged from the later rows, below any title."""

    def __init__(self, rows: list[Row]) -> None:
        rows = rows[len(rows) // 4 :]
        self.length = mode(len(row) for row in reversed(rows))
        self.columns = list(zip(*(row for row in rows if len(row) == self.length), strict=True))
        filled = [[cell for cell in cells if not is_missing(cell)] for cells in self.columns]
        shares = [sum(map(is_value, cells)) / max(len(cells), 1) for cells in filled]
        self.numeric = [i for i, share in enumerate(shares) if share > 0.5 or share == max(shares)]
        self.width = 1 + max(i for i, cells in enumerate(self.columns) if "".join(cells).strip())

    def cells(self, row: Row) -> Row:
        return [row[index].strip() for index in self.numeric if index < len(row)]


def find_table(database: Database, text: Text, lines: Array, request: Request) -> Table:
    cells = database.table("grid").columns
    grid = f"(SELECT rowid, concat_ws('{CELL_BREAK}', {', '.join(cells)}) AS text, * FROM grid)"
    head, shape = _head(database, grid)
    first, header = _find_header(head, shape, text, request, lines)
    start, stop = first + bool(header), len(lines)
    if text.separator == " " and len(header) not in (0, shape.width):
        raise InputError(
            f"The header in row {lines[first]} has {len(header)} words for {shape.width} "
            f"columns. Put names with spaces in quotes, or pass --skip-rows {lines[first]}."
        )
    if request.drop_last:  # empty rows in and above a footer go with it
        ends = database.sql(f"SELECT rowid + 1 AS stop FROM {grid} WHERE {IS_FILLED}").fetchnumpy()
        stop = int(ends["stop"][: -request.drop_last].max(initial=start))
    database.execute(f"""CREATE VIEW body AS SELECT rowid - {start} AS place, * FROM {grid}
        WHERE rowid >= {start} AND rowid < {stop}""")

    below = shape.cells(head[start]) if header and start < len(head) else []
    has_units = any(below) and all(re.fullmatch(_UNITS, cell) for cell in below)
    header = header or [""] * shape.length
    rows = [row for row in head[start + has_units : stop] if not _is_remark(row)]
    sample = [[row[i] if i < len(row) else "" for row in rows] for i in range(len(header))]
    _refuse_data_above(head[:first], shape, sample, lines)
    chosen = choose_columns(header, sample, request)
    numbers = [column for role, column in chosen.roles.items() if not ROLES[role].is_text]
    starts_with_number = 0 in chosen.fitted + numbers
    # A row that starts with # is data if the # may belong to an id.
    comment = f"""(place = 0 AND {has_units}) OR if(contains(c0, '#'),
        regexp_matches(c0, '^ *#') AND NOT regexp_full_match(trim(c0), '{ERROR}') AND (
            {starts_with_number} OR regexp_matches(text, '^{REMARK}')
            OR (c{len(header)} IS NOT NULL AND NOT regexp_matches(text, '[0-9]'))), false)"""
    titles = "".join(text.separator.join(row) + "\n" for row in head[:first]).split("\n")[:-1]
    preamble = tuple(line.replace(CELL_BREAK, " ").strip() for line in (*text.above, *titles))
    table = Table(
        database, header, sample, chosen, lines[start:stop], preamble, comment, text.separator
    )
    _refuse_ragged_rows(table, shape, cells)
    return table


def _head(database: Database, grid: str) -> tuple[list[Row], _Shape]:
    """Enough rows to judge a file by, however many comments or empty cells come first."""
    head: list[Row] = []
    data: list[Row] = []
    database.execute(f"SELECT text FROM {grid} LIMIT {_LONGEST_HEAD}")
    while len(data) < SAMPLE_ROWS and (found := database.fetchone()):
        head.append(row := found[0].split(CELL_BREAK))
        if any(map(is_value, row)) and not _is_remark(row):
            data.append(row)
    if not data:
        start = next((quoted(" ".join(row)) for row in head if "".join(row).strip()), None)
        cause = f"starts with {start}" if start else "is empty"
        raise InputError(
            f"There are no rows of numbers: the table {cause}. "
            "Check the export, or pass --separator or --skip-rows."
        )
    return head, _Shape(data)


def _is_remark(row: Row) -> bool:
    return bool(re.match(REMARK, " ".join(row)))


def _find_header(
    head: list[Row], shape: _Shape, text: Text, request: Request, lines: Array
) -> tuple[int, Row]:
    """The table's first row, and its names if it is a header.

    The header is the fullest row of names above the numbers. Of equals with no empty row between,
    it is the first, because the others may be data.
    """
    asked = set(map(name_key, request.names)) - {str(i + 1) for i in range(shape.width)}
    blocks = list(accumulate(not "".join(row).strip() for row in head))
    ranks, n_data = {}, 0
    for index, row in enumerate(head):
        names = _as_header(row, shape, text)
        cells, is_remark = shape.cells(names), _is_remark(row)
        has_name, has_number = any(map(is_name, cells)), any(map(is_number, cells))
        is_asked = bool(asked) and asked <= set(map(name_key, names))
        # Details of an export can pass for data, but an empty row or the asked name follows them.
        is_above = not n_data or (has_name and (is_asked or not "".join(head[index - 1]).strip()))
        is_title = shape.width > 1 and not "".join(names[1:]).strip()
        if is_above and (is_asked or (has_name and not has_number and not is_title)):
            n_names = sum(map(bool, cells))
            rank = (is_asked, not is_remark, len(row) >= shape.width, n_names, blocks[index])
            ranks[index] = (*rank, is_asked and index)
        n_data += has_number and not has_name and not is_remark
        if n_data > (0 if any(rank[0] or not asked for rank in ranks.values()) else _MOST_DETAILS):
            break
    if ranks:
        best = max(ranks, key=ranks.__getitem__)
        return best, _as_header(head[best], shape, text)
    rows = (i for i, row in enumerate(head) if len(row) >= shape.width and "".join(row).strip())
    first = next((index for index in rows if not _is_remark(head[index])), 0)
    is_names = _numbers_are_names(head[first], shape, request, lines[first])
    return first, head[first] if is_names else []


def _as_header(row: Row, shape: _Shape, text: Text) -> Row:
    """The row without NumPy's #, and with a place for the row names that R leaves unnamed."""
    if row[0] == "#" and len(row) == shape.width + 1:
        return row[1:]
    if len(row) != shape.width - 1 or any(map(is_number, row)) or text.separator == CELL_BREAK:
        return row
    firsts = shape.columns[0]
    counts = [int(cell) for cell in firsts if cell.isdecimal()]
    are_names = 0 not in shape.numeric or (len(counts) == len(firsts) and counts == sorted(counts))
    # Between commas, one cell more than the header is likelier a decimal comma than a row name.
    may_be_r = text.separator != "," or text.content.startswith('"', text.content.rfind("\n") + 1)
    return ["", *row] if are_names and may_be_r and len(set(firsts)) == len(firsts) else row


def _numbers_are_names(row: Row, shape: _Shape, request: Request, line: int) -> bool:
    """Whether a first row such as 0,1,2 or country,2020 is a header. In doubt, the user says."""
    row = [cell.strip() for cell in row]
    numbers = [cell for cell in shape.cells(row) if is_number(cell)]
    wholes = [int(cell) for cell in numbers] if all(map(str.isdecimal, numbers)) else []
    is_years = shape.width > 1 and all(1900 <= whole < 2100 for whole in wholes)
    is_series = bool(wholes) and (is_years or wholes == sorted(set(wholes)))
    is_unlike = is_series and _stands_out(wholes, is_years, shape.columns[shape.numeric[-1]][1:])
    # A name such as 2 is also a position, and may be a value in a first row of data.
    asked = [name for name in request.names if name in row]
    has_text = any(map(is_name, row))
    if (is_unlike and (asked or not row[0])) or (asked and has_text and is_series and wholes[2:]):
        return True
    is_doubtful = is_unlike or any(has_text or str(row.index(name) + 1) != name for name in asked)
    if is_doubtful and request.skip_rows is None:
        raise InputError(
            f"Row {line} ({quoted(', '.join(row))}) could be column names or data. Pass "
            f"--skip-rows {line} if it is names, and choose columns by position, or "
            f"--skip-rows {line - 1} if it is data."
        )
    return False


def _stands_out(wholes: list[int], is_years: bool, column: tuple[str, ...]) -> bool:
    """Whether years, a count from 0 or 1, or whole numbers above fractions are unlike `column`."""
    below = [int(cell) for cell in column if cell.strip().isdecimal()]
    if not column or any(abs(value - wholes[-1]) <= wholes[-1] / 50 + 1 for value in below):
        return False
    is_count = wholes[-1] <= len(wholes) and wholes != [1]
    return is_years or is_count or (len(wholes) > 1 and 2 * len(below) < len(column))


def _refuse_data_above(above: list[Row], shape: _Shape, sample: list[Row], lines: Array) -> None:
    """A row with a number is a title only if it has words, and a cell unlike its column's."""

    def form(cell: str) -> tuple[bool, ...]:
        return is_missing(cell), is_value(cell), cell.startswith(" ")  # as after a comma in prose

    for index, row in enumerate(above):
        if _is_remark(row) or not any(map(is_number, shape.cells(row))):
            continue
        pairs = zip_longest(row, sample, fillvalue="")
        is_alike = all(form(cell) in map(form, column or [""]) for cell, column in pairs)
        if is_alike or not any(map(is_name, row)):
            start = lines[len(above)]
            raise InputError(
                f"Row {lines[index]} ({quoted(', '.join(row))}) could be data, but lies above the "
                f"table, which starts in row {start}. Move the rows of data into the table, or "
                f"pass --skip-rows {start - 1} to leave out all above it."
            )


def _refuse_ragged_rows(table: Table, shape: _Shape, cells: list[str]) -> None:
    """The numbers of a row that is too long or too short may be in the wrong columns."""
    width = len(table.header)
    last = width - 1 if table.separator == " " else shape.numeric[-1]
    has_number = literal(rf"(^|{CELL_BREAK})[^\pL{CELL_BREAK}]*\d")
    is_usual = f"c{shape.length - 1} IS NOT NULL AND c{shape.length} IS NULL"
    is_ragged = f"""CASE
        WHEN c{last} IS NULL THEN regexp_matches(text, {has_number})
        WHEN c{width} IS NULL THEN false
        WHEN {is_usual} THEN trim(concat({", ".join(cells[width:])})) <> ''
        ELSE {IS_FILLED} END"""
    for place in table.fetch("place", f"{is_ragged} AND NOT ({table.comment})")[:1]:
        row = table.fetch("text", f"place = {place}")[0].split(CELL_BREAK)
        raise InputError(
            f"Row {table.lines[place]} has {len(row)} cell(s) where the table has {width}: "
            f"{quoted(' | '.join(row))}. Give it one cell a column, with quotes around decimal or "
            "thousands commas, or pass --separator (or --skip-rows for a title, --drop-last for "
            "a footer)."
        )
