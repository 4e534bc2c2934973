"""Results laid out for a terminal."""

from mixcheck.terminal.layout import as_text, paragraphs, print_out, show_table
from mixcheck.terminal.summaries import show_fit, show_pruned, show_relabelling, show_selection

__all__ = [
    "as_text",
    "paragraphs",
    "print_out",
    "show_fit",
    "show_pruned",
    "show_relabelling",
    "show_selection",
    "show_table",
]
