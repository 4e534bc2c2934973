"""`mixcheck.fit`."""

from collections.abc import Callable
from functools import wraps

from mixcheck.api import Arguments, public
from mixcheck.compare import fit as fitting
from mixcheck.progress import with_progress


class Fit(fitting.Fit):
    """The MLE, unchecked. Print it for a table of the components."""

    def __repr__(self) -> str:
        from mixcheck import terminal

        return terminal.as_text(terminal.show_fit(self))


def _returning_fit(function: Callable[Arguments, fitting.Fit]) -> Callable[Arguments, Fit]:
    @wraps(function)
    def wrapper(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Fit:
        return Fit(**vars(function(*args, **kwargs)))

    return wrapper


fit = public(_returning_fit(with_progress(fitting.fit)))
