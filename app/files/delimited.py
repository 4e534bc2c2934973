"""Have DuckDB split text into the table `grid`, and account for every line."""

import re
from pathlib import Path
from statistics import mode
from typing import NamedTuple

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.errors import InputError
from mixcheck.files.grid import CELL_BREAK, Database, file_literal, literal
from mixcheck.files.notation import REMARK, is_number, is_value, quoted
from mixcheck.files.request import Request
from mixcheck.files.selection import name_key

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
# A quote that stands alone in its cell is a ditto mark.
_QUOTED_CELL = re.compile(
    r'"(?<![^,;:|\s]")(?! *[,;|\t\n])((?:[^"]++|"")*+)"(?= *(?:[,;:|\t\n]|$)| [\d"N+-])'
)
_ONE_NAME = r" *[^\s,]+ *([\[(].*)?"  # a word, perhaps with a unit
_HEAD_CHARACTERS = 500_000
_QUOTE_REMEDY = "Correct it, or pass --quote none if quotes are plain text in this file"


class Text(NamedTuple):
    """The lines of a table, and how to split them."""

    content: str
    above: list[str]  # the lines that were skipped
    separator: str  # CELL_BREAK for a sheet, or for one column
    quote: str | None  # as the user gave it


def read_text(path: Path, request: Request) -> Text:
    separator, quote, encoding = request.separator, request.quote, request.encoding
    if separator is not None:
        separator = _SEPARATORS.get(separator.lower(), separator)
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise InputError("--separator takes one character, or the word tab or space.")
    if quote not in (None, '"', "'", "none") or (separator and quote == separator):
        raise InputError("--quote takes a double quote, a single quote or the word none.")
    try:
        text = path.read_text(encoding).removeprefix("\ufeff").replace(CELL_BREAK, " ") + "\n"
    except (LookupError, UnicodeError):
        raise InputError(
            f"The file cannot be read as {quoted(encoding)} text. Save it as CSV UTF-8, or pass "
            "--encoding (Excel on Windows writes cp1252, or utf-16 for 'Unicode Text')."
        ) from None
    *above, text = text.split("\n", request.skip_rows or 0)
    if hint := re.match(r'(?i)"?sep=(.)"?[,; ]*\n', text):
        above = [*above, hint[0]]
        separator = separator or hint[1]
        text = text[hint.end() :]
    text = text.rstrip(" \n\x1a")  # DOS ends a file with \x1a
    if not (separator or request.names or "\n" in text):  # a list of numbers on one line
        cells = re.split(r"[,;]?\s+|;" if re.search(r"[\s;]", text) else ",", text.strip("[] "))
        text = "\n".join(cells) if len(cells) > 2 and all(map(is_number, cells)) else text
    separator = separator or _find_separator(_head(text), request)
    if separator == " ":
        text = re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", text))
    elif '"' in text and '  "' in text:
        text = re.sub(' +"', ' "', text)  # DuckDB allows one space before a quote
    return Text(text, above, separator, quote)


def load_grid(database: Database, text: Text, scratch: Path) -> Array:
    """Return the line on which each row starts. Cells that a row lacks are null."""
    import duckdb

    content, first = text.content, len(text.above) + 1
    mark = text.quote or ('"' if _QUOTED_CELL.search(content) else "none")
    quote = literal("" if mark == "none" else mark)
    # Comments may be longer than rows. A spare cell lets a long row be refused with its contents.
    width = max(line.count(text.separator) for line in _head(content) + re.findall("#.*", content))
    names = [f"c{index}" for index in range(width + 2)]
    with (scratch / "grid").open("wb") as file:
        # DuckDB passes over an empty line, but not over a line with a space.
        file.write(re.sub(r"\n(?=\n)", "\n ", f"\n{content}\n")[1:].encode(errors="replace"))
    try:
        database.execute(f"""
            CREATE TABLE grid AS FROM read_csv({file_literal(scratch / "grid")},
                columns={dict.fromkeys(names, "VARCHAR")}, delim={literal(text.separator)},
                quote={quote}, escape={quote}, nullstr='\x01\x02', null_padding=true, comment='',
                header=false, auto_detect=false, parallel=false, hive_partitioning=false)""")
    except duckdb.Error as error:
        place = re.search(r"Line: (\d+)", str(error))
        raise InputError(
            f"Row {int(place[1]) + first - 1 if place else '1 or a later one'} has a stray quote "
            f"or too many cells. {_QUOTE_REMEDY}, or --separator."
        ) from None
    n_lines = content.count("\n") + 1
    if len(database.table("grid")) == n_lines:
        return np.arange(n_lines) + first
    query = f"SELECT len(split(concat({', '.join(names)}), chr(10))) AS height FROM grid"
    edges = np.append(0, np.cumsum(database.execute(query).fetchnumpy()["height"]))
    if edges[-1] != n_lines:  # DuckDB drops all that follows a quote that never closes
        raise InputError(f"Row {edges[-1] + first} has a stray quote. {_QUOTE_REMEDY}.")
    lines = content.split("\n")
    for row in () if text.quote else np.flatnonzero(np.diff(edges) > 1):
        top, end = (lines[i].split(text.separator) for i in (edges[row], edges[row + 1] - 1))
        pairs = zip(top, end, strict=False)
        if len(top) == len(end) and any(is_number(a) and is_number(b) for a, b in pairs):
            raise InputError(
                f"A quote in row {edges[row] + first} joins lines that look like rows. "
                f"{_QUOTE_REMEDY}, or --quote '\"' if they are one row."
            )
    return edges[:-1] + first


def _head(text: str) -> list[str]:
    """The first lines, with no separators inside quotes."""

    def masked(cell: re.Match[str]) -> str:
        return "0" if is_number(cell[1]) else re.sub(r"[,;:|\s]", "_", cell[1]) or "NA"

    start = text[: text.find("\n", _HEAD_CHARACTERS) + 1 or None]
    return (_QUOTED_CELL.sub(masked, start) if '"' in start else start).split("\n")


def _find_separator(head: list[str], request: Request) -> str:
    """The one that splits most lines as it does a header, and leaves the most digits in numbers.

    DuckDB's own choice would split 3,6;79,1 at its commas.
    """
    lines = [line for line in head[:5000] if line.strip(" \t,;|")]
    lines = [line for line in lines if not re.match(REMARK, line)] or lines
    sample = [line for line in lines if re.search(r"\d", line)]
    sample = sample[len(sample) // 4 :][-60:]
    others = [line.split(",") for line in sample if "\t" in line or not is_number(line)]
    if 2 * len(others) < len(sample) and not any(all(map(is_number, row)) for row in others):
        return _one_column_or_several(lines, request)
    scores: dict[str, tuple[bool, int]] = {}
    for separator in "\t;|, ":
        rows = [_split(line, separator) for line in sample]
        # Spaces also occur inside cells, and in titles of any number of words.
        if separator == " " and any(has_header for has_header, _ in scores.values()):
            break
        if rows and (width := mode(map(len, rows))) > 1:
            top = (_split(line, separator) for line in lines[: len(lines) // 2 + 1])
            has_header = any(len(row) == width and not any(map(is_value, row)) for row in top)
            digits = sum(len(cell.strip()) for row in rows for cell in row if is_number(cell))
            scores[separator] = (has_header and separator != " ", digits)
    return max(scores, key=scores.__getitem__, default=CELL_BREAK)


def _one_column_or_several(lines: list[str], request: Request) -> str:
    """Settle lines such as 3,6 or 120 450, which are one number or two."""
    numbers = [line.strip("<>≤≥=$€£% ") for line in lines if is_number(line)]
    above = lines[: next(index for index, line in enumerate(lines) if is_number(line))]
    header = next((line for line in reversed(above) if not is_value(line)), "")
    asked = set(map(name_key, request.names))
    for mark, name in ((",", "','"), (" ", "space")):
        widths = {len(_split(line, mark)) for line in numbers}
        if max(widths) == 1:
            continue
        names = [name_key(name) for name in _split(header, mark)]
        # "mass, kg" and "body mass" may each be one name.
        is_plain = (mark == "," and ", " not in header) or asked & set(names[mark == "," :])
        if len(asked) > 1 or (len(names) == max(widths) and is_plain):
            return mark
        marks = [*request.notations.values()]
        is_claimed = len(marks) == 1 if mark == "," else marks[0].startswith(" ")
        # Several words may be a title above columns without names.
        is_one_name = re.fullmatch(_ONE_NAME, header) and not _are_pairs(numbers)
        if not (len(widths) > 1 or is_claimed or is_one_name or name_key(header) in asked):
            raise InputError(
                f"The line {quoted(numbers[0])} could be one number or several columns. Pass "
                f"{'--decimal ' + name + ' or ' if mark == ',' else ''}--thousands {name} "
                f"for one number, or --separator {name} for columns."
            )
    return CELL_BREAK


def _are_pairs(lines: list[str]) -> bool:
    """Whether the halves are unlike a number's: a running index, or both 3,5 and 3,50."""
    wholes, _, ends = zip(*(line.partition(",") for line in lines), strict=True)
    is_padded = len(set(map(len, ends))) > 1 and any(re.fullmatch(r"\d+0", end) for end in ends)
    return is_padded or wholes == tuple(str(index + 1) for index in range(max(len(lines), 5)))


def _split(line: str, separator: str) -> list[str]:
    return line.split() if separator == " " else line.split(separator)
