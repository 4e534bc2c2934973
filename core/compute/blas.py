"""Keep BLAS to one thread. After a small product its others spin, on cores that XLA needs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

_FIRST_CALLER = Lock()
_controller = cache(ThreadpoolController)  # it takes milliseconds to find the libraries


@contextmanager
def one_blas_thread(wanted: bool) -> Iterator[None]:
    """The limit holds for the whole process, so only one caller at a time sets and restores it."""
    with ExitStack() as stack:
        if wanted and _FIRST_CALLER.acquire(blocking=False):
            stack.callback(_FIRST_CALLER.release)
            stack.enter_context(_controller().limit(limits=1, user_api="blas"))
        yield
