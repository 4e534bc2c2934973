"""Rows in working units, kept in strata of one kind, over which a function can be summed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.compute.blocks import Blocks
from mixcheck.core.data.observations import WINDOW, Observations, merge_duplicates
from mixcheck.core.data.scaling import Scaling

Form = Literal["exact", "below", "above", "between", "point"]
Sums = tuple[Array, ...]
FAR_BELOW = -1e100
_SMALL = 256  # rows


class Kind(NamedTuple):
    """What the rows of a stratum have in common."""

    form: Form = "exact"  # "point" is a row that only the point mass can give
    group: int = 0
    holds_point: bool = False  # the point mass could have given these rows
    window: bool = False  # these are truncation windows, whose counts are negative
    missing: tuple[int, ...] = ()  # columns; their cells hold zero


@dataclass(frozen=True)
class Stratum(Blocks):
    """Rows of one kind. Their values are (m, d) if exact, and otherwise the finite ends."""

    kind: Kind = field(default_factory=Kind)

    def __len__(self) -> int:
        return self.counts.shape[-1]

    def __reduce__(self) -> tuple[Any, ...]:
        return Stratum, (self.values, self.counts, self.kind)  # without what is cached

    @cached_property
    def n(self) -> float:
        return float(self.counts.sum(axis=-1).mean())

    def merged(self) -> "Stratum":
        return Stratum(*merge_duplicates(self.values, self.counts), self.kind)


@dataclass(frozen=True)
class Bundle(Blocks):
    """Small strata of one form side by side, since a call for each costs more than its rows."""

    kinds: tuple[Kind, ...]


PassFunction = Callable[[Stratum | Bundle], dict[int, Sums]]


class Rows(Protocol):
    """Strata in memory, or spread over partitions."""

    @property
    def n(self) -> float:
        """The number of rows that they stand for."""

    @property
    def resolution(self) -> Array:
        """(d,): the smallest step between each column's values, or 0 if it is unknown."""

    @property
    def forms(self) -> set[Form]: ...

    def total(self, function: PassFunction) -> dict[int, Sums]:
        """Sum a picklable function, which gives each group's sums, over the strata."""


@dataclass(frozen=True)
class Strata:
    """Rows in memory."""

    strata: tuple[Stratum, ...]

    def __iter__(self) -> Iterator[Stratum]:
        return iter(self.strata)

    def __len__(self) -> int:
        return sum(map(len, self.strata))

    @cached_property
    def n(self) -> float:
        return sum(each.n for each in self if not each.kind.window)

    @cached_property
    def forms(self) -> set[Form]:
        return {each.kind.form for each in self}

    @cached_property
    def resolution(self) -> Array:
        exact = [each for each in self if each.kind.form == "exact"]
        if not exact or exact[0].values.ndim > 2:
            return np.zeros(exact[0].values.shape[-1] if exact else 1)
        steps = []
        for column in range(exact[0].values.shape[1]):
            seen = [each.values[:, column] for each in exact if column not in each.kind.missing]
            gaps = np.diff(seen[0] if len(seen) == 1 else np.concatenate(seen or [np.empty(0)]))
            if not (gaps > 0).all():
                gaps = np.diff(np.unique(np.concatenate(seen)))
            steps.append(gaps.min() if len(gaps) else 0)
        return np.array(steps)

    def total(self, function: PassFunction) -> dict[int, Sums]:
        return add_by_group([function(each) for each in self._bundled])

    @cached_property
    def _bundled(self) -> list[Stratum | Bundle]:
        alike: dict[Any, list[Stratum]] = {}
        for place, each in enumerate(self):
            is_small = each.counts.ndim == 1 and len(each) < _SMALL
            marks = each.kind.form, each.kind.holds_point, len(each).bit_length()
            alike.setdefault(marks if is_small else place, []).append(each)
        found: list[Stratum | Bundle] = []
        for own in alike.values():
            bundle = (
                Bundle(*_padded(own), tuple(each.kind for each in own)) if len(own) > 2 else None
            )
            found += [bundle] if bundle else own
        return found

    def scaled(self, factor: float) -> "Strata":
        return Strata(tuple(replace(each, counts=each.counts * factor) for each in self))

    def rescaled(self, old: Scaling, new: Scaling) -> tuple["Strata", float]:
        """The same rows in other working units, and the log Jacobian from those to the user's."""
        strata, log_jacobian = [], 0.0
        for each in self:
            y = np.maximum(new.to_working(old.to_user(each.values)), FAR_BELOW)
            strata.append(each if each.kind.form == "point" else replace(each, values=y))
            if each.kind.form == "exact":
                log_jacobian += float(each.counts @ new.log_jacobian(y, each.kind.missing))
        return Strata(tuple(strata)), log_jacobian


def add(sums: Sequence[Sums]) -> Sums:
    return sums[0] if len(sums) == 1 else tuple(map(sum, zip(*sums, strict=True)))  # type: ignore[arg-type]


def add_by_group(parts: Sequence[dict[int, Sums]]) -> dict[int, Sums]:
    found: dict[int, list[Sums]] = {}
    for part in parts:
        for group, sums in part.items():
            found.setdefault(group, []).append(sums)
    return {group: add(found[group]) for group in sorted(found)}


def stratify(rows: Observations, scaling: Scaling) -> Strata:
    """The strata of distinct rows."""
    strata = [stratum for stratum, _ in placed_strata(rows, scaling)]
    return Strata(tuple(each.merged() if rows.truncated else each for each in strata))


def placed_strata(rows: Observations, scaling: Scaling) -> Iterator[tuple[Stratum, Any]]:
    """Each stratum, and the places of its rows.

    Truncation divides a row's likelihood by the probability of its window. So a window is one more
    interval, with a negative count.
    """
    if rows.n_columns > 1:
        yield from _by_missing_cells(rows, scaling)
    elif not rows.roles and not scaling.atoms:
        yield Stratum(scaling.to_working(rows.values), rows.counts), slice(None)
    else:
        yield from _by_form(rows, rows.lower, rows.upper, scaling, window=False)
        if rows.truncated:
            below, above = map(rows.column, WINDOW)
            yield from _by_form(rows, below, above, scaling, window=True)


def _by_missing_cells(rows: Observations, scaling: Scaling) -> Iterator[tuple[Stratum, Any]]:
    y = scaling.to_working(rows.values)
    missing = np.isnan(y)
    if "group" not in rows.roles and not missing.any():
        yield Stratum(y, rows.counts), slice(None)
        return
    marks = np.column_stack([rows.groups, missing])
    distinct, codes = np.unique(marks, axis=0, return_inverse=True)
    y[missing] = 0
    for code, places in _places(codes.ravel()):
        group, pattern = int(distinct[code, 0]), np.flatnonzero(distinct[code, 1:])
        kind = Kind(group=group, missing=tuple(pattern.tolist()))
        yield Stratum(y[places], rows.counts[places], kind), places


_FORMS: tuple[Form, ...] = ("between", "below", "above", "exact", "point")


def _by_form(
    rows: Observations, lower: Array, upper: Array, scaling: Scaling, window: bool
) -> Iterator[tuple[Stratum, Any]]:
    ends = scaling.to_working(np.column_stack([lower, upper]))
    holds = scaling.holds_atom(lower, upper, closed=window | (lower == upper))
    open_below, open_above = ends[:, 0] == -np.inf, ends[:, 1] == np.inf
    only_point = holds & ((lower == upper) | (ends[:, 1] == -np.inf))
    forms = np.select([only_point, lower == upper, open_above, open_below], [4, 3, 2, 1])
    # An interval that is open at both ends is one above a value that no component reaches.
    ends[open_below & open_above, 0] = FAR_BELOW
    codes = (rows.groups * 2 + holds) * len(_FORMS) + forms
    certain = open_below & open_above & (holds | (not scaling.atoms))
    for code, places in _places(np.where(certain & window, -1, codes)):
        if code < 0:
            continue
        form, rest = _FORMS[code % len(_FORMS)], code // len(_FORMS)
        values = ends[places][:, {"between": [0, 1], "below": [1]}.get(form, [0])]
        counts = rows.counts[places] * (-1 if window else 1)
        kind = Kind(form, rest // 2, bool(rest % 2), window)
        yield Stratum(np.zeros_like(values) if form == "point" else values, counts, kind), places


def _places(codes: Array) -> Iterator[tuple[int, Array]]:
    order = np.argsort(codes, kind="stable")
    for places in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
        if len(places):
            yield int(codes[places[0]]), places


def side_by_side(tables: Sequence[Strata]) -> Strata:
    """Replicates on a leading axis. One that lacks a kind of row gets such a row, counted zero."""
    by_kind = [{each.kind: each for each in table} for table in tables]
    strata = []
    for kind, some in {kind: each for table in by_kind for kind, each in table.items()}.items():
        none = Stratum(some.values[:1], np.zeros(1))
        strata.append(Stratum(*_padded([table.get(kind, none) for table in by_kind]), kind))
    return Strata(tuple(strata))


def _padded(strata: Sequence[Stratum]) -> tuple[Array, Array]:
    """Their values and counts on a leading axis. Padding repeats a real row, and counts zero."""
    length = max(map(len, strata))
    values = np.tile(strata[0].values[0], (len(strata), length, 1))
    counts = np.zeros((len(strata), length))
    for index, each in enumerate(strata):
        values[index, : len(each)], counts[index, : len(each)] = each.values, each.counts
    return values, counts
