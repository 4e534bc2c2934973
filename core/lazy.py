"""Names that load on first use, so that a call pays only for what it needs."""

import gc
import sys
from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.util import resolve_name
from typing import TYPE_CHECKING, Any

__all__ = ["lazy_names", "pd", "xr"]


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module(self._name), name)


# A check needs neither, until one of its tables or its posterior is asked for.
if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
else:
    pd, xr = _LazyModule("pandas"), _LazyModule("xarray")


def lazy_names(package: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """A module `__getattr__` that imports each name from its home module."""

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        if (home := sys.modules.get(resolve_name(homes[name], package))) and hasattr(home, name):
            return getattr(home, name)
        was_collecting = gc.isenabled()
        gc.disable()  # imports make no garbage, and looking for it takes a sixth of their time
        try:
            return getattr(import_module(homes[name], package), name)
        finally:
            if not gc.get_freeze_count():  # as old objects, or each generation would search them
                gc.freeze()
                gc.unfreeze()
            if was_collecting:
                gc.enable()

    return load
