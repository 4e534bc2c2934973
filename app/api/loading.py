"""`mixcheck.load`."""

from pathlib import Path

from mixcheck import saving
from mixcheck.result import Result


def load(path: str | Path) -> Result:
    """A result that `save` wrote, in this release or an earlier one."""
    return Result.of(saving.read(path)).with_intervals("robust")
