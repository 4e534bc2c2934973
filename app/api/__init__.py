"""The public functions. They add progress, display and saving to what `compare` returns.

Each has a module of its own, so that `fit` does not wait for JAX.
"""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from mixcheck.compare.request import Options
from mixcheck.progress import with_progress

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


def public(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Spell out `**options` for `help` and for misspelt names, and put it where pickle looks."""
    given = inspect.signature(function)
    *own, _ = given.parameters.values()
    options = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in Options.__annotations__.items()
    ]
    signature, reporting = given.replace(parameters=[*own, *options]), with_progress(function)

    @wraps(function)
    def wrapper(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        for name in kwargs.keys() - signature.parameters:
            raise TypeError(f"{function.__name__}() got an unexpected keyword argument {name!r}")
        return reporting(*args, **kwargs)

    vars(wrapper).update(__signature__=signature)
    wrapper.__module__ = "mixcheck"
    return wrapper
