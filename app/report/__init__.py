"""A result as HTML: one self-contained page, or a compact fragment for a notebook."""

from mixcheck.report.pages import fragment, page, write

__all__ = ["fragment", "page", "write"]
