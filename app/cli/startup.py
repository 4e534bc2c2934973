"""Settings of the whole process, which the command may change and the library may not."""

import io
import os
import sys

from platformdirs import user_cache_path


def prepare_process() -> None:
    """Keep compiled code between runs, and never fail on a character that stdout cannot show."""
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(user_cache_path("mixcheck") / "jax"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
