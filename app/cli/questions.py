"""The tables that --difference, --cut-points, --quantile and --tail ask for."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mixcheck.cli.arguments import words
from mixcheck.cli.options import Questions
from mixcheck.compare.intervals.methods import METHODS
from mixcheck.compare.intervals.shares import differences
from mixcheck.compare.intervals.views import difference_frame
from mixcheck.core.errors import InputError
from mixcheck.core.options import one_of, probability
from mixcheck.display.shares import role_of_parts
from mixcheck.result import Result

_DIFFERENCES = {
    "cluster": "the clusters' shares",
    "weight": "weight",
    "point mass": "the point mass",
}


class Answer(NamedTuple):
    key: str  # in the JSON
    title: str
    table: pd.DataFrame  # components count from 0, as in the JSON
    shown: bool = True  # without --all


def validate(asked: Questions, n_columns: int, k: int | None, groups: Iterable[Any]) -> None:
    """Refuse what has no answer, as far as it is known before the long work."""
    interval_methods(asked)
    _pairs(asked, [str(name) for name in groups])
    for share in asked.quantile or []:
        probability("--quantile", share)
    if not np.isfinite(asked.tail or []).all():
        raise InputError("--tail takes a finite number.")
    if n_columns > 1 and (asked.cut_points or asked.quantile or asked.tail):
        raise InputError(f"--cut-points, --quantile and --tail take one column, not {n_columns}.")
    if (asked.recorded or asked.component is not None) and not (asked.quantile or asked.tail):
        flag = "--recorded" if asked.recorded else "--component"
        raise InputError(f"{flag} goes with --quantile or --tail; give one of them.")
    if asked.component is not None and not 1 <= asked.component <= (k or asked.component):
        raise InputError(f"--component counts from 1 to {k or 'K'}, not {asked.component}.")


def interval_methods(asked: Questions) -> list[str]:
    """The methods that --intervals asks for, besides those that every check has."""
    names = [one_of("interval", name, [*METHODS, "all"]) for name in words(asked.intervals)]
    return list(METHODS) if "all" in names else ["robust", *names]


def answers(result: Result, asked: Questions) -> Iterator[Answer]:
    """None if there is no fit, which the verdict explains."""
    validate(asked, len(result.names), result.n_components, result.groups)
    if result.mle is None:
        return
    if result.groups:
        yield from _differences(result, asked)
    if asked.cut_points:
        yield Answer("cut_points", "Cut points", result.cut_points())
    component = None if asked.component is None else asked.component - 1
    whose = "" if component is None else f" of component {asked.component}"
    for key, title, values, function in (
        ("quantiles", "Quantiles", asked.quantile, result.quantile),
        ("tail_probabilities", "Tail probabilities", asked.tail, result.tail_probability),
    ):
        if values:
            table = function(values, component=component, recorded=asked.recorded).reset_index()
            named = title + whose + " among the recorded rows" * asked.recorded
            yield Answer(key, named, table.assign(component=component) if whose else table)


def _differences(result: Result, asked: Questions) -> Iterator[Answer]:
    """Unless pairs are named, each group is held against the first, as the main output does."""
    first, *others = names = [str(name) for name in result.groups]
    pairs = _pairs(asked, names) or [(name, first) for name in others]
    indices = [(names.index(group), names.index(other)) for group, other in pairs]
    found = dict(zip(pairs, differences(result, indices, 0.95), strict=True))
    for role in dict.fromkeys(
        [role_of_parts(result), "weight", *["point mass"] * len(result.model.atoms)]
    ):
        frames = {pair: difference_frame(rows, role) for pair, rows in found.items()}
        table = pd.concat(frames, names=["group", "other"])
        table = table.reset_index([name for name in table.index.names if name])
        title = f"Differences in {_DIFFERENCES[role]} (group less other)"
        yield Answer(f"{role.replace(' ', '_')}_differences", title, table, bool(asked.difference))


def _pairs(asked: Questions, groups: list[str]) -> list[tuple[str, str]]:
    """A group's name may hold a comma, so each comma is tried."""
    found = []
    for word in asked.difference or []:
        if not groups:
            raise InputError("--difference compares groups, which --group names.")
        cuts = [
            (word[:at].strip(), word[at + 1 :].strip()) for at, c in enumerate(word) if c == ","
        ]
        known = [(a, b) for a, b in cuts if a != b and a in groups and b in groups]
        if not known:
            raise InputError(
                f"--difference takes two different groups as A,B, not {word!r}; "
                f"choose from {', '.join(groups)}."
            )
        found.append(known[0])
    return list(dict.fromkeys(found))
