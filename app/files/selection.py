"""Match --column and --weights to a file's columns, and never guess among several."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from mixcheck.core.errors import InputError
from mixcheck.files.notation import quoted
from mixcheck.files.request import Request

_ROW_NAMES = re.compile(r"Unnamed: 0|__index_level_\d+__|__null_dask_index__|rownames")
_MAX_LISTED = 20


def choose_columns(header: Sequence[str], numeric: Sequence[int], request: Request) -> list[int]:
    """Positions of the value columns, then of the weights. A nameless column's header is ""."""
    chosen = [_find(name, header, numeric) for name in request.names]
    if len(set(chosen)) < len(chosen):
        raise InputError("The same column is given twice. Name each once in --column or --weights.")
    if request.columns:
        return chosen
    free = [index for index in numeric if index not in chosen]
    free = [index for index in free if not _is_row_names(header, index)] or free
    if not free:
        raise InputError(
            f"No column of numbers is left to fit among {_listed(header, range(len(header)))}. "
            "Name one with --column."
        )
    if len(free) > 1:
        raise InputError(
            f"There are several columns of numbers: {_listed(header, free)}. "
            "Choose with --column, once for each column to fit."
        )
    return [*free, *chosen]


def column_name(header: Sequence[str], index: int) -> str:
    return header[index].strip() or str(index + 1)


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


def _is_row_names(header: Sequence[str], index: int) -> bool:
    if header[index].strip():
        return bool(_ROW_NAMES.fullmatch(header[index].strip()))
    return index == 0 and all(cell.strip() for cell in header[1:])


def _listed(header: Sequence[str], indices: Iterable[int]) -> str:
    names = [quoted(column_name(header, index)) for index in indices]
    rest = f" and {len(names) - _MAX_LISTED:,} more" if len(names) > _MAX_LISTED else ""
    return ", ".join(names[:_MAX_LISTED]) + rest
