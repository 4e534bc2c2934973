"""`mixcheck.check`."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

from mixcheck.api import public
from mixcheck.compare import check as checking
from mixcheck.compare import result as record
from mixcheck.compare.intervals.methods import QUICK_METHODS
from mixcheck.progress import with_progress
from mixcheck.result import Result

Arguments = ParamSpec("Arguments")

_WITH_THE_ROWS = ("sample_weight", "weight_type", "groups", "subjects")


def _returning_result(function: Callable[Arguments, record.Result]) -> Callable[Arguments, Result]:
    @wraps(function)
    def wrapper(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        passed = {name: kwargs.get(name) for name in _WITH_THE_ROWS}
        return Result.of(function(*args, **kwargs), passed).with_intervals(*QUICK_METHODS)

    return wrapper


check = public(_returning_result(with_progress(checking.check)))
