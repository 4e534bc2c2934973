"""Results laid out for a terminal."""

from typing import TYPE_CHECKING

from mixcheck.core.lazy import lazy_names
from mixcheck.terminal.layout import as_text, paragraphs, print_out, show_table
from mixcheck.terminal.summaries import show_fit, show_pruned, show_relabelling, show_selection

__all__ = [
    "as_text",
    "paragraphs",
    "print_out",
    "show_check",
    "show_fit",
    "show_pruned",
    "show_relabelling",
    "show_selection",
    "show_table",
]

if TYPE_CHECKING:
    from mixcheck.terminal.check import show_check
else:  # it brings in xarray and the intervals, which a plain fit does without
    __getattr__ = lazy_names(__name__, {"show_check": ".check"})
