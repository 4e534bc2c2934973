"""Settings of the whole process, which the command may change and the library may not."""

import atexit
import gc
import io
import os
import sys
from typing import TextIO


def prepare_process() -> None:
    """Start fast, and never fail on a character that stdout cannot show."""
    # Imports and tracing make millions of objects that live to the end, so collect rarely.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")


def discard(stream: TextIO) -> None:
    """Give up on a full or closed stream, which Python would try to flush again at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
