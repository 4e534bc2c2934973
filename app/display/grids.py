"""The blocks that every output is made of, and the numbers in them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from mixcheck.compare.findings import Finding, Verdict
from mixcheck.core.lazy import pd

MISSING = "-"
INDENT = "  "  # marks a row as a part of the one above
_NUMBERED = ("component", "components", "cluster", "below", "above")


class Grid(NamedTuple):
    """A table of text. The first `n_labels` columns hold words, and the others numbers."""

    title: str
    headers: list[str]
    rows: list[list[str]]
    n_labels: int = 1
    notes: Sequence[str] = ()

    def head(self, most: int | None) -> Grid:
        """At most this many rows, with a note on the rest."""
        if most is None or len(self.rows) <= most:
            return self
        note = f"The first {most} of {len(self.rows):,} rows are shown."
        return self._replace(rows=self.rows[:most], notes=[*self.notes, note])


class Text(NamedTuple):
    words: str
    kind: Literal[
        "plain", "strong", "lead", "note", "code", "step", "passed", "unsure", "concern"
    ] = "plain"


class Section(NamedTuple):
    """A part of the document. The report adds the pictures that belong to its `name`."""

    name: str
    title: str
    blocks: Sequence[Text | Grid | Finding | None]
    verdict: Verdict | None = None  # which gives the title its colour


def untitled(*blocks: str | Text | Grid | None) -> Section:
    return Section("", "", [Text(each) if isinstance(each, str) else each for each in blocks])


def number(value: Any, error: Any = np.nan) -> str:
    """A value to two digits of its error, or to four of its own."""
    if _is_missing(value):
        return MISSING
    if not (0 < error < np.inf and np.isfinite(value)):
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e7 else f"{value:.4g}"
    decimals = 1 - math.floor(math.log10(error))
    size = math.floor(math.log10(max(abs(value), error)))
    if -4 <= size < 7 or (size > 0 and decimals >= 0):
        return f"{round(value, decimals) + 0.0:.{max(decimals, 0)}f}"
    return f"{value:.{min(size + decimals, 16)}e}"


def precision(value: float, lower: float, upper: float) -> float:
    """An error for `number`. One long arm of an interval must not round the value away."""
    return min((arm / 2 for arm in (value - lower, upper - value) if arm > 0), default=np.nan)


def fixed(value: Any, form: str) -> str:
    return MISSING if _is_missing(value) else format(value, form)


def percentages(
    share: float, lower: float, upper: float, *, signed: bool = False
) -> tuple[str, str]:
    """A share and its interval, with enough decimals to tell the ends apart and from zero."""
    finest = min(filter(None, (upper - lower, abs(share), 1 - share)), default=1.0)
    finest = upper - lower if signed and upper > lower else finest
    decimals = int(np.clip(-1 - np.floor(np.log10(max(finest, 1e-12))), 1, 5))
    decimals = min(decimals, 2) if upper - lower > 0.01 else decimals
    middle, low, high = (
        f"{100 * each:+z.{decimals}f}" if signed else f"{each:.{decimals}%}"
        for each in (share, lower, upper)
    )
    return middle, f"{low} to {high}" if upper - lower > 1e-9 else "fixed"


def frame_section(title: str, frame: pd.DataFrame) -> Section:
    """Any small table. Components are counted from 1, and a column `note` goes below the rows."""
    frame = frame.reset_index(drop=frame.index.name is None)
    notes = [f"Row {n}: {note}." for n, note in enumerate(frame.get("note", ()), 1) if note]
    widened = enumerate(frame.get("widened_by", ()), 1)
    notes += [f"Row {n} is widened by {causes}." for n, causes in widened if causes]
    frame = frame.drop(columns=["note", "widened_by"], errors="ignore")
    for name in [name for name in frame if f"{name}_lower" in frame]:  # an interval in its cell
        ends = frame[name], frame.pop(f"{name}_lower"), frame.pop(f"{name}_upper")
        frame[name] = ["{} ({})".format(*percentages(*each)) for each in zip(*ends, strict=True)]
    has_intervals = {"mle", "lower", "upper"} <= {*frame}

    def cell(name: str, row: int) -> str:
        value = frame[name].iloc[row]
        if name in _NUMBERED:
            return " + ".join(str(index + 1) for index in np.ravel(value))
        if not isinstance(value, float):
            return "all" if value is None and name == "group" else str(value)
        if has_intervals and name in ("mle", "mean", "lower", "upper"):
            return number(value, precision(*frame[["mle", "lower", "upper"]].iloc[row]))
        return number(value)

    headers = ["MLE" if name == "mle" else str(name).replace("_", " ") for name in frame]
    rows = [[cell(name, row) for name in frame] for row in range(len(frame))]
    shown = Grid("", headers, rows, notes=notes) if rows else Text("There are none.")
    return Section("", title, [shown])


def _is_missing(value: Any) -> bool:
    return math.isnan(value) if isinstance(value, float | int) else pd.isna(value)
