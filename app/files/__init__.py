"""Read tables as people save them, and write results without risk to what is on disk."""

from mixcheck.files.output import atomic_write, check_output, write_csv
from mixcheck.files.table import FileRows, read_table

__all__ = ["FileRows", "atomic_write", "check_output", "read_table", "write_csv"]
