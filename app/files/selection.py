"""Match the names that the user gave to a file's columns, and never guess among several."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from mixcheck.core.errors import InputError
from mixcheck.files.notation import POINT, is_missing, is_value, quoted
from mixcheck.files.request import Cells, Request

SAMPLE_ROWS = 500

_ROW_NAMES = re.compile(r"Unnamed: 0|__index_level_\d+__|__null_dask_index__|rownames")
_ID = re.compile(r"(.*[ _.])?id", re.IGNORECASE)
_FRACTION = re.compile(r"(?<![\w.:])\d+[.,]\d+(?![\d.])")
_MAX_LISTED = 20
_SHORTEST_COUNT = 9


def choose_columns(header: Sequence[str], sample: Sequence[Cells], request: Request) -> list[int]:
    """Positions of the columns to fit, then of each role's, given each column's first cells.

    A nameless column's header is "".
    """
    numeric = [i for i, cells in enumerate(sample) if _may_hold_numbers(header[i], cells)]
    chosen = [_find(name, header, numeric) for name in request.names]
    if any(chosen.count(index) > 1 for index in chosen[: len(request.columns)]):
        raise InputError("The same column is given twice. Name each column to fit once.")
    if request.columns or request.is_intervals:
        return chosen
    free = [index for index in numeric if index not in chosen]
    free = [index for index in free if not _is_row_names(header, index)] or free
    if len(free) > 1:
        raise InputError(
            f"There are several columns of numbers: {_listed(header, free)}. "
            "Choose with --column, once for each column to fit."
        )
    others = [cells for index, cells in enumerate(sample) if index not in (*chosen, *free)]
    if not free or _may_be_ids(header[free[0]], sample[free[0]], others):
        raise InputError(
            f"No column of measurements stands out among {_listed(header, range(len(header)))}. "
            "Name one with --column."
        )
    return [*free, *chosen]


def column_name(header: Sequence[str], index: int) -> str:
    return header[index].strip().removeprefix("# ") or str(index + 1)


def name_key(name: str) -> str:
    """What is left of a name once case, spacing and Unicode form are set aside."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().lstrip("# ").split())


def _find(name: str, header: Sequence[str], numeric: Sequence[int]) -> int:
    matches = [index for index, cell in enumerate(header) if cell.strip() == name.strip()] or [
        index for index, cell in enumerate(header) if name_key(cell) == name_key(name)
    ]
    if len(matches) == 1:
        return matches[0]
    if matches:
        positions = ", ".join(str(index + 1) for index in matches[:_MAX_LISTED])
        raise InputError(
            f"Several columns are named {quoted(name)}. Choose one by its position ({positions})."
        )
    if name.isdecimal() and 1 <= int(name) <= len(header):
        return int(name) - 1
    choices = _listed(header, numeric or range(len(header)))
    raise InputError(f"There is no column {quoted(name)}. Choose from {choices}.")


def _may_hold_numbers(name: str, cells: Cells) -> bool:
    """Spoilt and empty columns count too: else a clean column of ids would be fitted instead."""
    if not isinstance(cells, list):
        return cells.dtype.kind in "iuf"
    starts_empty = len(cells) >= SAMPLE_ROWS and all(map(is_missing, cells))
    return any(map(is_value, cells)) or (starts_empty and bool(name.strip()))


def _may_be_ids(name: str, cells: Cells, others: list[Cells]) -> bool:
    """Whole numbers that count the rows, are called ids, or stand beside text such as pH 7.4."""
    numbers = np.array([POINT.read(str(cell)) or 0.0 for cell in cells])
    if np.any(numbers != numbers.round()) or not others:
        return False
    texts = (cell for column in others if isinstance(column, list) for cell in column)
    counts_rows = len(numbers) >= _SHORTEST_COUNT and np.all(np.diff(numbers) == 1)
    return bool(counts_rows or _ID.fullmatch(name.strip()) or any(map(_FRACTION.search, texts)))


def _is_row_names(header: Sequence[str], index: int) -> bool:
    if header[index].strip():
        return bool(_ROW_NAMES.fullmatch(header[index].strip()))
    return index == 0 and all(cell.strip() for cell in header[1:])


def _listed(header: Sequence[str], indices: Iterable[int]) -> str:
    names = [quoted(column_name(header, index)) for index in indices]
    rest = f" and {len(names) - _MAX_LISTED:,} more" if len(names) > _MAX_LISTED else ""
    return ", ".join(names[:_MAX_LISTED]) + rest
