"""The one picture that suits a result."""

from collections.abc import Callable
from functools import partial
from typing import Any

from mixcheck.plots.distribution import density
from mixcheck.plots.lifetimes import is_life_test, survival
from mixcheck.plots.scatter import MOST_COLUMNS, clusters, pairs, telling_columns
from mixcheck.result import Result


def overview(result: Result, ax: Any = None, **options: Any) -> Any:
    """`density` for one column, `clusters` for two and `pairs` for more.

    Rows that are often right-censored get `survival`. Of more than five columns, `pairs` takes
    those that tell the components apart best.
    """
    draw: Callable[..., Any] = survival if is_life_test(result) else density
    if len(result.names) > 1:
        most = partial(pairs, columns=telling_columns(result, MOST_COLUMNS))
        draw = clusters if len(result.names) == 2 else most
    return draw(result, ax, **options)
