"""What was seen of each row, in the user's units."""

import copy
from itertools import combinations
from typing import Any, Self

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.combinations import refuse_clashes
from mixcheck.core.data import validation
from mixcheck.core.data.validation import Faults, is_collection
from mixcheck.core.errors import InputError
from mixcheck.core.model import MAX_GROUPS

WINDOW = {"truncated_below": -np.inf, "truncated_above": np.inf}
_HALVES = np.array([[-0.5], [0.5]])
# Of a step. 0.3 is not quite three steps of 0.1, and a value in float32 is further off.
_ON_THE_GRID, _ON_THE_LIMIT = 1e-6, 1e-2


class Observations:
    """Data as they were observed. It goes wherever `x` goes.

    - `Observations(x)` takes the values exactly as given. With several columns, NaN is a missing
      cell, assumed missing at random.
    - `Observations(time, event=failed)` is right-censored where `event` is 0 or False.
    - `Observations(lower=lo, upper=hi)` puts each row in (lo, hi]. Equal ends are exact, and an
      infinite or NaN end is open. With `sample_weight`, this is a histogram.
    - `rounded_to=0.1` puts each value in its rounding cell.
    - `truncated_below` and `truncated_above`, a number or one for each row, say that a row outside
      them would not have been seen at all. With `rounded_to` they apply to the recorded values.
    """

    table: Array  # (n, d + roles): the values or lower ends, and then one column for each role
    roles: tuple[str, ...] = ()  # of "upper", the two of WINDOW, "group" and "subject"
    names: tuple[str, ...]
    weights: Array | None = None
    index: Any = None  # the pandas index that the rows came with
    group_names: tuple[Any, ...] = ()
    rounded_to: float | None = None
    stated = True  # False for a plain array, whose NaN is a fault and whose grid may matter
    partitioned: dict[str, Any] | None = None  # the arguments, if they are Dask collections

    def __init__(
        self,
        x: Any = None,
        *,
        event: Any = None,
        lower: Any = None,
        upper: Any = None,
        rounded_to: float | None = None,
        truncated_below: Any = None,
        truncated_above: Any = None,
    ) -> None:
        ends = {"lower": lower, "upper": upper, "event": event, "rounded_to": rounded_to}
        window = {"truncated_below": truncated_below, "truncated_above": truncated_above}
        given = {
            name: value for name, value in ({"x": x} | ends | window).items() if value is not None
        }
        if set(given) - {"event", "rounded_to", *WINDOW} not in ({"x"}, {"lower", "upper"}):
            raise InputError("Observations take either x, or both lower= and upper=.")
        if x is None and (event is not None or rounded_to is not None):
            raise InputError("event= and rounded_to= go with x, not with lower= and upper=.")
        if any(map(is_collection, given.values())):
            self.partitioned, self.table, self.names = given, np.empty((0, 0)), ()
            return
        kinds = {
            "rounded": rounded_to is not None,
            "truncated": not WINDOW.keys().isdisjoint(given),
        }
        refuse_clashes(scipy=is_scipys(x), **kinds)
        first = lower if x is None else x
        self.table, self.index = validation.as_matrix(first), validation.index_of(first)
        self.names = ("x",) if x is None else validation.column_names(x, self.table.shape[1])
        censored = x is None or event is not None
        refuse_clashes(columns=self.table.shape[1] > 1, censored=censored, **kinds)
        self._refuse_other_index(*given.values())
        if rounded_to is not None:
            self._read_step(rounded_to)
        if x is None:
            self._read_ends(upper)
        elif event is not None or rounded_to is not None:
            self._read_events(event)
        for role in (role for role in WINDOW if role in given):
            self._read_window(role, given[role], has_events=event is not None)
        if self.rounded_to and len(self):
            values = np.unique(
                self.lower[(self.lower == self.upper) | (self.upper == np.inf).all()]
            )
            steps = np.full(len(values), self.rounded_to)
            self.table = self.in_cells(values, values + _HALVES * steps, steps).table
        elif "upper" in self.roles and self.truncated:
            self.table = self.with_ends(self.lower, self.upper).table

    @classmethod
    def of(
        cls,
        x: Any,
        sample_weight: Any = None,
        groups: Any = None,
        subjects: Any = None,
        ordered: bool = False,
    ) -> "Observations":
        """Whatever users pass as `x`, with what they say of its rows."""
        refuse_clashes(
            scipy=is_scipys(x),
            partitioned=is_collection(x) or (isinstance(x, Observations) and bool(x.partitioned)),
            weights=sample_weight is not None,
            groups=groups is not None,
            subjects=subjects is not None,
            ordered=ordered,
        )
        if is_scipys(x):
            found = _from_scipy(x)
        else:
            found = copy.copy(x) if isinstance(x, Observations) else cls(x).changed(stated=False)
        if found.partitioned is not None:
            weights = {} if sample_weight is None else {"sample_weight": sample_weight}
            return found.changed(partitioned=found.partitioned | weights)
        if is_collection(sample_weight):
            raise InputError(
                "The weights are a Dask collection but the data are not; compute them."
            )
        found._refuse_other_index(sample_weight, groups, subjects)
        if sample_weight is not None:
            found.weights = validation.as_counts(sample_weight, len(found))
        if found.stated and found.n_columns > 1 and (empty := np.isnan(found.values).all(1)).any():
            found.weights = found.counts * ~empty
        if groups is not None:
            codes, found.group_names = validation.as_labels(groups, len(found), "group")
            found._set("group", codes)
            if not 2 <= len(found.group_names) <= MAX_GROUPS:
                raise InputError(
                    f"groups= takes 2 to {MAX_GROUPS} groups, not {len(found.group_names):,}. For "
                    "repeated measures of many units, use subjects=."
                )
        if subjects is not None:
            found._set("subject", validation.as_labels(subjects, len(found), "subject")[0])
        return found

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        rows = "partitioned rows" if self.partitioned else f"{len(self):,} rows of {self.names}"
        return f"<Observations: {rows}>"

    @property
    def n_columns(self) -> int:
        return len(self.names)

    @property
    def values(self) -> Array:
        """(n, d): the exact values, or the lower ends."""
        return self.table[:, : self.n_columns]

    @property
    def lower(self) -> Array:
        return self.table[:, 0]

    @property
    def upper(self) -> Array:
        return self.column("upper") if "upper" in self.roles else self.lower

    @property
    def counts(self) -> Array:
        return np.broadcast_to(1.0, len(self)) if self.weights is None else self.weights

    @property
    def groups(self) -> Array:
        """Each row's place among `group_names`; 0 if there are none."""
        return self.column("group").astype(int)

    @property
    def truncated(self) -> bool:
        return any(role in self.roles for role in WINDOW)

    @property
    def all_exact(self) -> bool:
        """Whether no row is censored, binned or rounded."""
        return "upper" not in self.roles or bool((self.lower == self.upper).all())

    def column(self, role: str) -> Array:
        """One role's column; an open window, or group 0, where the role is absent."""
        if role in self.roles:
            return self.table[:, self.n_columns + self.roles.index(role)]
        return np.broadcast_to(WINDOW.get(role, 0.0), len(self))

    def changed(self, **fields: Any) -> Self:
        new = copy.copy(self)
        new.__dict__.update(fields)
        return new

    def take(self, rows: Any) -> Self:
        weights, index = (None if v is None else v[rows] for v in (self.weights, self.index))
        return self.changed(table=self.table[rows], weights=weights, index=index)

    def scaled(self, factor: Any) -> Self:
        """With each weight multiplied by a factor, or by one of its own."""
        return self if np.all(factor == 1) else self.changed(weights=self.counts * factor)

    def counted(self) -> Self:
        """The rows whose weight is above zero."""
        return self if self.weights is None or self.weights.all() else self.take(self.weights > 0)

    def without(self, *roles: str) -> Self:
        kept = [role for role in self.roles if role not in roles]
        if len(kept) == len(self.roles):
            return self
        table = np.column_stack([self.values, *map(self.column, kept)])
        names = self.group_names if "group" in kept else ()
        return self.changed(table=table, roles=tuple(kept), group_names=names)

    def in_groups(self, groups: Any, known: tuple[Any, ...]) -> Self:
        """New rows, each in one of the groups that a fit knows."""
        self._refuse_other_index(groups)
        codes, names = validation.as_labels(groups, len(self), "group")
        if unknown := [name for name in names if name not in known]:
            raise InputError(f"The fit has no group {unknown[0]!r}.")
        new = self.changed(group_names=known)
        new._set("group", np.array([known.index(name) for name in names])[codes])
        return new

    def with_ends(self, lower: Array, upper: Array) -> Self:
        """The same rows, each known to lie in (lower, upper] and within its window."""
        new = self.changed(table=self.table.copy())
        new.table[:, 0] = np.maximum(lower, self.column("truncated_below"))
        new._set("upper", np.minimum(upper, self.column("truncated_above")))
        return new

    def in_columns(self, names: tuple[str, ...]) -> Self:
        """Some of the columns, in the order of `names`."""
        places = [*map(self.names.index, names), *range(self.n_columns, self.table.shape[1])]
        return self.changed(table=self.table[:, places], names=names)

    def in_cells(self, values: Array, cells: Array, steps: Array, kept: Any = False) -> Self:
        """Each exact row, unless `kept`, in its rounding cell.

        The rising `values` have the `cells` (2, m), and the grid goes on from them by `steps`.
        A truncation limit was applied to the recorded values, so it moves to the outer edge of the
        last cell that it lets through.
        """
        new = self.changed()
        for role, sign, end in (("truncated_below", 1, 0), ("truncated_above", -1, 1)):
            if role in self.roles:
                limit = self.column(role)
                nearest = np.searchsorted(values + sign * _ON_THE_LIMIT * steps, limit) - end
                nearest = np.clip(nearest, 0, len(values) - 1)
                room = sign * (values[nearest] - limit) / steps[nearest]
                room = np.where(abs(room) < _ON_THE_LIMIT, 0, np.floor(room + _ON_THE_GRID))
                new._set(role, cells[end, nearest] - sign * room * steps[nearest])
        x = self.lower
        place = np.minimum(np.searchsorted(values, x), len(values) - 1)
        own = np.where(values[place] == x, cells[:, place], x + _HALVES * steps[place])
        exact = (x == self.upper) & np.logical_not(kept)
        return new.with_ends(*np.where(exact, own, [x, self.upper]))

    def distinct(self) -> Self:
        """The distinct rows in sorted order, with their total weights.

        All fitting starts from this form, so that neither the order of rows nor the choice between
        a weight and a repeated row can change a result.
        """
        rows = self.counted().without("subject")
        table, counts = merge_duplicates(rows.table, rows.weights)
        return rows.changed(table=table, weights=counts, index=None)

    def faults(self) -> Faults:
        """Among the rows that count. An interval is as good as the value at its upper end."""
        rows = self.counted()
        if "upper" not in self.roles:
            found = Faults.of(rows.values)
            return found._replace(missing=0) if self.stated and self.n_columns > 1 else found
        return Faults.of(np.where(rows.upper == np.inf, np.maximum(rows.lower, 1), rows.upper))

    def name_row(self, row: int) -> str:
        """'row 8', or as the file or the pandas index has it."""
        if self.index is None:
            return f"row {row + 1}"
        name = self.index.name or "index"
        return f"{'line' if name == 'line' else f'the row with {name}'} {self.index[row]}"

    def refuse(self, wrong: Array, problem: str) -> None:
        """Raise for the first row that is `wrong`, if any is."""
        if wrong.any():
            where = self.name_row(int(wrong.argmax()))
            others = f" (like {wrong.sum() - 1:,} more)" if wrong.sum() > 1 else ""
            raise InputError(f"{where[0].upper()}{where[1:]}{others} {problem}.")

    def _set(self, role: str, column: Array) -> None:
        rest = self.without(role)
        roles = sorted([*rest.roles, role], key=["upper", *WINDOW, "group", "subject"].index)
        columns = [column if each == role else rest.column(each) for each in roles]
        self.table, self.roles = np.column_stack([rest.values, *columns]), tuple(roles)

    def _refuse_other_index(self, *companions: Any) -> None:
        """Rows are paired by position, which would be wrong for the same rows in another order."""
        indexes = [i for i in (self.index, *map(validation.index_of, companions)) if i is not None]
        for one, other in combinations(indexes, 2):
            if not one.equals(other) and len(one) == len(other) and other.isin(one).all():
                raise InputError(
                    "The data and the columns that go with them have the same index in another "
                    "order; align them first, or pass plain arrays."
                )

    def _read_ends(self, upper: Any) -> None:
        lower, upper = self.lower, validation.per_row(upper, len(self), "upper end")
        self.table = np.where(np.isnan(lower), -np.inf, lower)[:, None]
        self._set("upper", np.where(np.isnan(upper), np.inf, upper))
        self.refuse(self.lower > self.upper, "has its lower end above its upper end; swap them")
        self.refuse(np.isinf(self.lower) & np.isinf(self.upper), "has no finite end")

    def _read_events(self, event: Any) -> None:
        x, seen = self.lower, np.ones(len(self))
        self.refuse(~np.isfinite(x), "has a missing or infinite value")
        if event is not None:
            seen = validation.per_row(event, len(self), "event")
            self.refuse(
                (seen != 0) & (seen != 1),
                "has an event other than 1 (it happened) or 0 (censored); if events are coded "
                "1 and 2, as in R's survival package, subtract 1",
            )
        self._set("upper", np.where(seen, x, np.inf))

    def _read_step(self, given: Any) -> None:
        if np.ndim(given) or not 0 < validation.as_numbers(given, "rounded_to") < np.inf:
            raise InputError(f"rounded_to must be a positive number, not {given!r}.")
        self.rounded_to = float(given)

    def _read_window(self, role: str, given: Any, has_events: bool) -> None:
        given = np.full(len(self), given) if np.ndim(given) == 0 else given
        edge = validation.per_row(given, len(self), f"{role} value")
        edge = np.where(np.isnan(edge), WINDOW[role], edge)
        self._set(role, edge)
        sign, near = (1, self.upper) if role == "truncated_below" else (-1, self.lower)
        inside, slack = sign * near, _ON_THE_LIMIT * (self.rounded_to or 0)
        outside = np.where(
            self.lower == self.upper, inside + slack < sign * edge, inside <= sign * edge
        )
        if has_events and role == "truncated_below":  # it left before it entered
            outside |= (self.upper == np.inf) & (self.lower < edge)
        self.refuse(outside, f"lies outside its window ({role}), so it could not have been seen")
        below, above = map(self.column, WINDOW)
        self.refuse(below >= above, "has truncated_below at or above truncated_above")


def is_scipys(x: Any) -> bool:
    return type(x).__name__ == "CensoredData"


def _from_scipy(data: Any) -> Observations:
    """SciPy offers no public view of a `CensoredData`, and keeps no order of rows."""
    exact, left, right, between = data._uncensored, data._left, data._right, data._interval
    lower = np.concatenate([exact, np.full(len(left), -np.inf), right, between[:, 0]])
    upper = np.concatenate([exact, left, np.full(len(right), np.inf), between[:, 1]])
    order = np.argsort(upper, kind="stable")
    return Observations(lower=lower[order], upper=upper[order])


def merge_duplicates(values: Array, counts: Array | None = None) -> tuple[Array, Array]:
    """The distinct rows of (n, c) in sorted order, and their total counts. NaN equals NaN."""
    if values.shape[1] == 1 and counts is None:
        values = np.sort(values, axis=0)
    else:
        order = np.argsort(values[:, 0])
        if values.shape[1] > 1 and not (values[order[1:], 0] > values[order[:-1], 0]).all():
            order = np.lexsort(values.T[::-1])
        values, counts = values[order], None if counts is None else counts[order]
    differs = values[1:] != values[:-1]
    if values.shape[1] > 1:
        differs &= ~(np.isnan(values[1:]) & np.isnan(values[:-1]))
    is_first = np.append(np.ones(min(len(values), 1), dtype=bool), differs.any(axis=1))
    if is_first.all():
        return values, np.ones(len(values)) if counts is None else counts
    firsts = np.flatnonzero(is_first)
    if counts is None:
        return values[firsts], np.diff(firsts, append=len(values)).astype(float)
    return values[firsts], np.add.reduceat(counts, firsts)
