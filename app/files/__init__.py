"""Read tables as people save them, and write results without risk to what is on disk."""

from mixcheck.files.output import atomic_write, check_output, write_csv
from mixcheck.files.table import Table, read_table

__all__ = ["Table", "atomic_write", "check_output", "read_table", "write_csv"]
