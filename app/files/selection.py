"""Match the names that the user gave to a file's columns, and never guess among several."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mixcheck.core.errors import InputError
from mixcheck.files.notation import is_missing, is_value, quoted
from mixcheck.files.request import Request

SAMPLE_ROWS = 500

_ROW_NAMES = r"Unnamed: 0|__index_level_\d+__|__null_dask_index__|rownames"
_MAX_LISTED = 20


class Chosen(NamedTuple):
    """The positions of the columns that are read."""

    fitted: list[int]
    roles: dict[str, int]

    @property
    def all(self) -> list[int]:
        return [*self.fitted, *self.roles.values()]


def choose_columns(header: list[str], sample: list[list[str]], request: Request) -> Chosen:
    """Those that were asked for, given each column's first cells."""
    header = [name.strip() for name in header]
    numeric = [i for i, cells in enumerate(sample) if _may_hold_numbers(header[i], cells)]
    fitted = [find_column(name, header, numeric) for name in request.columns]
    roles = {role: find_column(name, header, numeric) for role, name in request.roles.items()}
    chosen = Chosen(fitted, roles).all
    if any(chosen.count(index) > 1 for index in fitted):
        raise InputError("The same column is given twice. Name each column to fit once.")
    if request.columns or request.is_intervals:
        return Chosen(fitted, roles)
    row_names = [i for i, name in enumerate(header) if re.fullmatch(_ROW_NAMES, name)]
    row_names += [0] if not header[0] and all(header[1:]) else []
    free = [index for index in numeric if index not in chosen]
    free = [index for index in free if index not in row_names] or free
    if len(free) > 1:
        raise InputError(
            f"There are several columns of numbers: {_listed(header, free)}. "
            "Choose with --column, once for each column to fit."
        )
    others = [cell for i, cells in enumerate(sample) if i not in (*chosen, *free) for cell in cells]
    if not free or (others and _may_be_ids(header[free[0]], sample[free[0]], others)):
        raise InputError(
            f"No column of measurements stands out among {_listed(header, range(len(header)))}. "
            "Name one with --column."
        )
    return Chosen(free, roles)


def name_key(name: str) -> str:
    """What is left of a name once case, spacing and Unicode form are set aside."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().lstrip("# ").split())


def find_column(name: str, header: Sequence[str], numeric: Sequence[int] = ()) -> int:
    matches = [index for index, cell in enumerate(header) if cell == name.strip()]
    matches = matches or [i for i, cell in enumerate(header) if name_key(cell) == name_key(name)]
    if len(matches) > 1:
        positions = ", ".join(str(index + 1) for index in matches[:_MAX_LISTED])
        raise InputError(
            f"Several columns are named {quoted(name)}. Choose one by its position ({positions})."
        )
    if matches or (name.isdecimal() and 1 <= int(name) <= len(header)):
        return matches[0] if matches else int(name) - 1
    choices = _listed(header, numeric or range(len(header)))
    raise InputError(f"There is no column {quoted(name)}. Choose from {choices}.")


def _may_hold_numbers(name: str, cells: list[str]) -> bool:
    """Spoilt and empty columns count too: else a clean column of ids would be fitted instead."""
    starts_empty = bool(name) and len(cells) >= SAMPLE_ROWS and all(map(is_missing, cells))
    return starts_empty or any(map(is_value, cells))


def _may_be_ids(name: str, cells: list[str], others: list[str]) -> bool:
    """Whole numbers that count the rows, are called ids, or stand beside text such as pH 7.4."""
    wholes = [re.fullmatch(r"\s*(\d+)(\.0)?\s*", cell) for cell in cells if is_value(cell)]
    ids = [int(whole[1]) for whole in wholes if whole]
    counts_rows = len(ids) > 8 and ids == list(range(ids[0], ids[0] + len(ids)))
    has_fraction = re.search(r"(?<![\w.:])\d+[.,]\d+(?![\d.])", " ".join(others))
    return all(wholes) and bool(counts_rows or has_fraction or re.search(r"(?i)(\b|_)id$", name))


def _listed(header: Sequence[str], indices: Iterable[int]) -> str:
    names = [quoted(header[index] or str(index + 1)) for index in indices]
    rest = f" and {len(names) - _MAX_LISTED:,} more" if len(names) > _MAX_LISTED else ""
    return ", ".join(names[:_MAX_LISTED]) + rest
