"""Have DuckDB split a text file into rows of cells, and account for every line."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.errors import InputError
from mixcheck.files.database import connect, file_literal, literal
from mixcheck.files.grid import Grid
from mixcheck.files.notation import is_number, quoted
from mixcheck.files.request import CELL_BREAK, Request
from mixcheck.files.separator import find_separator

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,; ]*\n', re.IGNORECASE)
# A quote that stands alone in its cell is a ditto mark.
_QUOTED_CELL = re.compile(
    r'"(?<![^,;:|\s]")(?! *[,;|\t\n])((?:[^"]++|"")*+)"(?= *(?:[,;:|\t\n]|$)| [\d"N+-])'
)
_HEAD_CHARACTERS = 1_000_000
_SPARE_COLUMNS = 8
_NEVER_A_CELL = "\x01\x02\x03"
_QUOTE_REMEDY = "Correct it, or pass --quote none if quotes are plain text in this file"


def read_delimited(
    path: Path, request: Request, separator: str | None, quote: str | None, encoding: str
) -> Grid:
    separator = separator and _SEPARATOR_NAMES.get(separator.lower(), separator)
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise InputError("--separator takes one character, or the word tab or space.")
    if quote not in (None, '"', "'", "none") or (separator and quote == separator):
        raise InputError("--quote takes a double quote, a single quote or the word none.")
    *skipped, text = (_decoded(path, encoding) + "\n").split("\n", request.skip_rows or 0)
    if hint := _EXCEL_HINT.match(text):
        separator, text = separator or hint[1], text[hint.end() :]
        skipped.append(hint[0].strip())
    text = text.rstrip(" \n\x1a")  # DOS ends a file with \x1a
    if "\n" not in text and not request.names and separator is None:
        text = _as_column(text)

    start = text[: (text.find("\n", _HEAD_CHARACTERS) + 1) or None]
    head = _QUOTED_CELL.sub(_without_separators, start).split("\n")
    separator = separator or find_separator(head, request)
    if separator == " ":
        text = re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", text))
    elif '"' in text and '  "' in text:
        text = re.sub(' +"', ' "', text)  # DuckDB allows one space before a quote
    mark = quote or ('"' if _QUOTED_CELL.search(text) else "none")
    width = max(len(line.split() if separator == " " else line.split(separator)) for line in head)
    rows = _split(text, separator, mark.replace("none", ""), width + _SPARE_COLUMNS, len(skipped))
    lines = _line_numbers(rows, text, separator, len(skipped), trust_quotes=bool(quote))
    # Between commas, one cell more than the header is likelier a decimal comma than a row name.
    row_names = separator != "," or text.rpartition("\n")[2].startswith('"')
    return Grid(rows, lines, skipped, separator, row_names)


def _decoded(path: Path, encoding: str) -> str:
    try:
        return path.read_text(encoding).removeprefix("\ufeff").replace(CELL_BREAK, " ")
    except LookupError:
        raise InputError(
            f"There is no text encoding {quoted(encoding)}. Try --encoding cp1252 or utf-16."
        ) from None
    except UnicodeError:
        raise InputError(
            f"The file is not {encoding} text. Save it as CSV UTF-8, or pass --encoding "
            "(Excel on Windows writes cp1252, or utf-16 for 'Unicode Text')."
        ) from None


def _as_column(line: str) -> str:
    """A list of numbers typed on one line, or printed by Python, as one number a line."""
    cells = re.split(r"[,;]?\s+|;" if re.search(r"[\s;]", line) else ",", line.strip("[] "))
    return "\n".join(cells) if len(cells) > 2 and all(map(is_number, cells)) else line


def _without_separators(cell: re.Match[str]) -> str:
    return "0" if is_number(cell[1]) else re.sub(r"[,;:|\s]", "_", cell[1]) or "NA"


def _split(text: str, separator: str, quote: str, width: int, n_above: int) -> list[str]:
    import duckdb

    names = [f"c{index}" for index in range(width)]
    types = ", ".join(f"{name}: 'VARCHAR'" for name in names)
    # DuckDB passes over an empty line, but not over a line with a space.
    spaced = re.sub(r"\n(?=\n)", "\n ", f"\n{text}\n")[1:]
    with TemporaryDirectory(prefix="mixcheck-") as folder, connect() as database:
        Path(folder, "text").write_bytes(spaced.encode(errors="replace"))
        # Only the padding of a short row is null, and concat_ws leaves it out.
        query = f"""
            SELECT concat_ws({literal(CELL_BREAK)}, {", ".join(names)}) AS cells
            FROM read_csv({file_literal(Path(folder, "text"))}, columns={{{types}}},
                delim={literal(separator)}, quote={literal(quote)}, escape={literal(quote)},
                nullstr={literal(_NEVER_A_CELL)}, null_padding=true, comment='', header=false,
                auto_detect=false, strict_mode=true, parallel=false, hive_partitioning=false)"""
        try:
            return database.execute(query).fetchnumpy()["cells"].tolist()
        except duckdb.Error as error:
            place = re.search(r"Line: (\d+)", str(error))
            raise InputError(
                f"Row {int(place[1]) + n_above if place else '1 or a later one'} has a stray "
                f"quote, or is far too long. {_QUOTE_REMEDY}, or --separator."
            ) from None


def _line_numbers(
    rows: list[str], text: str, separator: str, n_above: int, *, trust_quotes: bool
) -> Array:
    """The line on which each row starts. Quotes must not have swallowed any row."""
    if len(rows) == text.count("\n") + 1:
        return np.arange(len(rows)) + n_above + 1
    lines = text.split("\n")
    edges = np.cumsum([0, *(row.count("\n") + 1 for row in rows)])
    if edges[-1] != len(lines):  # DuckDB drops all that follows a quote that never closes
        raise InputError(f"Row {edges[-1] + n_above + 1} has a stray quote. {_QUOTE_REMEDY}.")
    for index in () if trust_quotes else np.flatnonzero(np.diff(edges) > 1):
        first, last = (lines[i].split(separator) for i in (edges[index], edges[index + 1] - 1))
        pairs = zip(first, last, strict=False)
        if len(first) == len(last) and any(is_number(a) and is_number(b) for a, b in pairs):
            raise InputError(
                f"A quote in row {edges[index] + n_above + 1} joins lines that look like rows. "
                f"{_QUOTE_REMEDY}, or --quote '\"' if they are one row."
            )
    return edges[:-1] + n_above + 1
