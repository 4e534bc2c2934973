"""The public functions. They add progress, display and saving to what `compare` returns.

Each has a module of its own, so that `fit` does not wait for JAX.
"""

from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def public(function: Function) -> Function:
    """Name the function as users import it, which is where pickle must find it."""
    function.__module__ = "mixcheck"
    return function
