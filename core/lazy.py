"""Public names that load on first use, so that a command pays only for what it needs."""

import gc
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def lazy_names(package: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """A module `__getattr__` that imports each name from its home module."""

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        was_collecting = gc.isenabled()
        gc.disable()  # imports make no garbage, and looking for it takes a sixth of their time
        try:
            return getattr(import_module(homes[name], package), name)
        finally:
            if was_collecting:
                gc.enable()

    return load
