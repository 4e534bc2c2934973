"""Read the chosen columns from a stream of rows of text, a batch at a time."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np

from mixcheck.core.errors import InputError
from mixcheck.files.layout import HEAD_ROWS, Body, Layout, find_layout, take_head
from mixcheck.files.notation import Row, evident_decimal, is_missing, is_number, quoted
from mixcheck.files.number_column import NumberColumn, UnreadableCellError
from mixcheck.files.request import Columns, Request, check_value_count
from mixcheck.files.selection import choose_columns, column_name
from mixcheck.files.totals import LAST_ROWS

_BATCH_ROWS = 512  # small enough that rows die before the garbage collector visits them
_MEASUREMENT = re.compile(r"[<>~(\[]?[-+]?\d+([.,]\d+)?( ?[a-zA-Zµ°]{1,4}|[)\]])?")

Batch = tuple[list[int], list[Row]]  # row numbers, as a spreadsheet shows them, and rows


def read_grid(
    rows: Iterator[Row], request: Request, *, separator: str | None, row_names: bool
) -> Columns:
    """`rows` start below --skip-rows. A spreadsheet has no `separator`."""
    head = take_head(rows, lambda row: any(map(is_number, row)))
    filled = [row for row in head if any(row)]
    if len(filled) == 1 and not request.names and all(map(is_number, filter(None, filled[0]))):
        head = [[cell] for cell in filled[0] if cell]  # a list typed on one line
    layout = find_layout(head, request, row_names=row_names)
    first = (request.skip_rows or 0) + layout.start + 1
    if separator == " " and len(layout.header) != layout.body.width:
        raise InputError(
            f"The header in row {first - 1} has {len(layout.header)} words for {layout.body.width} "
            f"columns. Put names with spaces in quotes, or pass --skip-rows {first - 1}."
        )
    candidates = _columns_with_numbers(layout, more_follows=len(head) >= HEAD_ROWS)
    chosen = choose_columns(layout.header, candidates, request)
    columns = [NumberColumn(column_name(layout.header, i), request.notations) for i in chosen]
    labels = [index for index in range(layout.body.width) if index not in layout.body.numeric][:3]
    subtotals: dict[int, int] = {}
    count = 0
    batches = _batches(chain(head[layout.start :], rows), first, layout.body, request.drop_last)
    for (numbers, batch), is_last in batches:
        if set(map(len, batch)) != {len(layout.header)}:
            aligned = separator == " "
            for number, row in zip(numbers, batch, strict=True):
                _even_out(row, number, layout, max(chosen), aligned=aligned)
        try:
            for index, column in zip(chosen, columns, strict=True):
                column.extend([row[index] for row in batch], numbers)
        except UnreadableCellError as error:
            tail = numbers[-LAST_ROWS:] if is_last else []
            raise _with_remedy(error, first, tail, request.drop_last) from None
        subtotals |= {count + offset: numbers[offset] for offset in _totals(batch, labels)}
        count += len(batch)
        check_value_count(count * len(chosen))

    decimal = evident_decimal(chain.from_iterable(map(layout.body.cells, layout.body.rows)))
    values = [column.finish(decimal, expect_point=separator != ";") for column in columns]
    last_rows = list(zip(numbers, batch, strict=True))[-LAST_ROWS:]
    names = [column.name for column in columns]
    return Columns(names, np.column_stack(values), last_rows, subtotals)


def _columns_with_numbers(layout: Layout, *, more_follows: bool) -> list[int]:
    """Spoilt columns count too: else a clean column of ids would be fitted in their place."""
    columns = zip(layout.header, zip(*layout.body.rows, strict=True), strict=False)
    return [
        index
        for index, (name, cells) in enumerate(columns)
        if any(is_number(cell) or _MEASUREMENT.fullmatch(cell) for cell in cells)
        or (more_follows and name.strip() and all(map(is_missing, cells)))
    ]


def _batches(
    rows: Iterator[Row], first: int, body: Body, drop_last: int
) -> Iterator[tuple[Batch, bool]]:
    """The rows of data, and whether the batch is the last, which holds all the final rows."""
    reserve = drop_last + LAST_ROWS
    numbers: list[int] = []
    held: list[Row] = []
    while batch := list(islice(rows, _BATCH_ROWS)):
        if len(held) > 2 * reserve:
            yield (numbers[:-reserve], held[:-reserve]), False
            numbers, held = numbers[-reserve:], held[-reserve:]
        if _may_hold_filler(batch):
            data = [offset for offset, row in enumerate(batch) if not body.is_filler(row)]
            numbers += [first + offset for offset in data]
            held += [batch[offset] for offset in data]
        else:
            numbers += range(first, first + len(batch))
            held += batch
        first += len(batch)
    end = max(len(held) - drop_last, 0)
    yield (numbers[:end], held[:end]), True


def _may_hold_filler(batch: list[Row]) -> bool:
    starts = [row[0] if row else "" for row in batch]
    text = "".join(starts)
    return any(mark in text for mark in ("#", "--", "`", "\x1a")) or not all(map(str.strip, starts))


def _even_out(row: Row, number: int, layout: Layout, last_chosen: int, *, aligned: bool) -> None:
    """Pad a short row in place. Refuse a row whose cells may have slid into other columns."""
    width, body = len(layout.header), layout.body
    if len(row) == width:
        return
    beside = (cell for index, cell in enumerate(row) if index not in body.numeric)
    has_slid = len(row) != len(body.rows[0]) and any(map(is_number, beside))
    lacks_number = last_chosen < len(row) <= body.numeric[-1] and body.has_number(row)
    if aligned or has_slid or lacks_number or "".join(row[width:]).strip():
        raise InputError(
            f"Row {number} has {len(row)} cell(s) where the table has {width}: "
            f"{quoted(' | '.join(row))}. Give it one cell a column, with quotes around decimal or "
            "thousands commas, or pass --separator (or --drop-last for a footer)."
        )
    row += [""] * (width - len(row))


def _totals(batch: list[Row], labels: Sequence[int]) -> Iterator[int]:
    for index in labels:
        cells = [row[index] if index < len(row) else "" for row in batch]
        if "total" in "".join(cells).lower():
            yield from (offset for offset, cell in enumerate(cells) if "total" in cell.lower())


def _with_remedy(
    error: UnreadableCellError, first: int, tail: list[int], dropped: int
) -> InputError:
    if error.row in tail and error.row > first + 1:
        count = dropped + len(tail) - tail.index(error.row)
        return InputError(f"{error} If it starts a footer or totals, pass --drop-last {count}.")
    if error.row < first + LAST_ROWS:
        return InputError(f"{error} If the data start below it, pass --skip-rows {error.row}.")
    return error
