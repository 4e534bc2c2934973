"""The roles that a further column of a file can have.

An entry here gives the command its option, lets a file be read with that column, and hands the
column to the library.
"""

from typing import NamedTuple


class Role(NamedTuple):
    """What a column says of each row."""

    help: str
    for_a_blank: str | None = None  # the remedy; None if a blank or infinite cell is an open end
    keyword: str | None = None  # of `check`; None if `Observations` takes it, by the role's name
    is_text: bool = False
    may_be_constant: bool = False  # a number, given for the column's name, holds for every row


ROLES = {
    "weights": Role(
        "A column of counts or sampling weights.", "Write each row's weight, or 0", "sample_weight"
    ),
    "event": Role(
        "A column: 1 if seen, 0 if censored.", "Write 1 for an event and 0 for a censored row"
    ),
    "lower": Role("A column of intervals' lower ends."),
    "upper": Role("A column of their upper ends."),
    "truncated_below": Role("Smaller values went unrecorded.", may_be_constant=True),
    "truncated_above": Role("Larger values went unrecorded.", may_be_constant=True),
    "group": Role(
        "A column of groups, each with its own weights.",
        "Name the group in every row",
        "groups",
        is_text=True,
    ),
    "subject": Role(
        "A column of subjects, whose rows may be dependent.",
        "Name the subject in every row",
        "subjects",
        is_text=True,
    ),
}
