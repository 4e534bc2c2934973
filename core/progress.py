"""How long work tells its caller where it stands."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

# It is called with the name of a stage, how much of that is done, and the total.
Progress: TypeAlias = Callable[[str, float, float], object]

_listener: ContextVar[Progress | None] = ContextVar("progress", default=None)


def report(stage: str, done: float = 0, total: float = 1) -> None:
    if listener := _listener.get():
        listener(stage, done, total)


@contextmanager
def reporting_to(listener: Progress | None) -> Iterator[None]:
    """For the work of this thread alone."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
