"""The public functions. They add display and saving to what `compare` returns."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import ParamSpec

from mixcheck import saving
from mixcheck.compare import checking
from mixcheck.compare.result import Checked
from mixcheck.compare.selection import select
from mixcheck.compare.sparse import prune
from mixcheck.result import Result

__all__ = ["check", "load", "prune", "select"]

Arguments = ParamSpec("Arguments")


def _returning_result(function: Callable[Arguments, Checked]) -> Callable[Arguments, Result]:
    @wraps(function)
    def wrapper(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return Result.of(function(*args, **kwargs))

    return wrapper


check = _returning_result(checking.check)


def load(path: str | Path) -> Result:
    """Open a result that `Result.save` or `--save` wrote."""
    return Result(**saving.read(Path(path)))
