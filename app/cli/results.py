"""What `check` and `report` do with a result."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from mixcheck.cli import outputs
from mixcheck.cli.inputs import Input
from mixcheck.cli.options import Questions, Showing
from mixcheck.cli.questions import answers
from mixcheck.display import document, evidence
from mixcheck.display.grids import frame_section
from mixcheck.result import Result


def with_origin(result: Result, given: Input) -> Result:
    """The result with the file and the command that it came from."""
    credit = [given.example.credit] if given.example else []
    result = replace(result, source=given.source, command=outputs.command_line())
    return given.noted(replace(result, n_skipped=given.n_skipped, notes=(*result.notes, *credit)))


def write_memberships(result: Result, given: Input, path: Path) -> None:
    """Rows of weight zero stay empty, and so do all if there is no fit."""
    assert given.table is not None
    found = pd.DataFrame()
    if result.mle is not None:  # only a plain column is ever summarised
        found = result.memberships(None if result.rows_kept == "all" else given.x)
    outputs.write_memberships(found, given.table, path)


def present(result: Result, asked: Questions, showing: Showing) -> None:
    if showing.report is not None:
        result.report(showing.report)
    found = list(answers(result, asked))
    compared = asked.intervals is not None and not showing.everything
    sections = [
        *document.in_words(result, showing.everything),
        evidence.methods(result) if compared else None,
        *(frame_section(a.title, a.table) for a in found if a.shown or showing.everything),
    ]
    record = {} if showing.json is None else result.to_dict()
    outputs.emit(sections, record | {each.key: each.table for each in found}, showing.json)
