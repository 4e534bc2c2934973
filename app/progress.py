"""One line that shows where a long call stands, and vanishes when it ends."""

import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from mixcheck.core.errors import InputError
from mixcheck.core.progress import Progress, reporting_to

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

DELAY = 1.5  # seconds; a shorter call shows nothing
_REFRESH = 0.25
_BAR_WIDTH = 20


def with_progress(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Take the keyword `progress`: a function to report to, False for none, or else a line."""

    @wraps(function)
    def wrapper(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        given = kwargs.pop("progress", None)
        if not callable(given) and not isinstance(given, bool | None):
            raise InputError(f"progress takes a function of (stage, done, total), not {given!r}.")
        shown = given in (None, True) and _is_watched()
        with progress_line(shown) as line, reporting_to(given if callable(given) else line):
            return function(*args, **kwargs)

    return wrapper


@contextmanager
def progress_line(shown: bool) -> Iterator[Progress | None]:
    """A thread draws the line, so that its clock runs on while JAX compiles."""
    if not shown:
        yield None
        return
    draw = _notebook_line() if _in_notebook() else _draw_on_terminal
    finished = threading.Event()
    start = time.monotonic()
    state = ("Starting", 0.0)

    def update(stage: str, done: float, total: float, /) -> None:
        nonlocal state
        state = stage, min(done / total, 1) if total else 0

    def follow() -> None:
        if finished.wait(DELAY):
            return
        while not finished.is_set():
            stage, share = state
            bar = ("#" * round(share * _BAR_WIDTH)).ljust(_BAR_WIDTH, ".")
            draw(f"[{bar}] {time.monotonic() - start:3.0f} s  {stage}")
            finished.wait(_REFRESH)
        draw("")

    thread = threading.Thread(target=follow, daemon=True)
    thread.start()
    try:
        yield update
    finally:
        finished.set()
        thread.join()


def is_terminal(stream: Any) -> bool:
    return hasattr(stream, "isatty") and stream.isatty()


def _is_watched() -> bool:
    return _in_notebook() or (is_terminal(sys.stdout) and is_terminal(sys.stderr))


def _in_notebook() -> bool:
    """Whether a person ran this cell. nbconvert and its like allow no input."""
    shell = sys.modules["IPython"].get_ipython() if "ipykernel" in sys.modules else None
    request = shell.kernel.get_parent() if hasattr(shell, "kernel") and shell else {}
    return bool(request.get("content", {}).get("allow_stdin"))


def _draw_on_terminal(line: str) -> None:
    width = min(shutil.get_terminal_size().columns - 1, 70)
    print(f"\r{line[:width]:<{width}}\r", end="", file=sys.stderr, flush=True)


def _notebook_line() -> Callable[[str], None]:
    handle, is_shown = sys.modules["IPython.display"].DisplayHandle(), False

    def draw(line: str) -> None:
        nonlocal is_shown
        (handle.update if is_shown else handle.display)({"text/plain": line}, raw=True)
        is_shown = True

    return draw
