"""What people use a mixture for, each with its interval."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import special

from mixcheck.compare.evidence.shapes import Function
from mixcheck.compare.evidence.translation import Shape
from mixcheck.compare.intervals.inference import Inference
from mixcheck.compare.intervals.recorded import Recorded, windows_of
from mixcheck.compare.intervals.summary import (
    POSITIVE,
    REAL,
    SHARE,
    Doubts,
    Interval,
    Limits,
    Summary,
    in_words,
    score_interval,
)
from mixcheck.core.arrays import Array, blocks
from mixcheck.core.data import validation
from mixcheck.core.data.empirical import Empirical, empirical
from mixcheck.core.data.observations import WINDOW, Observations
from mixcheck.core.data.rounding import Margin, in_cells
from mixcheck.core.data.validation import LARGEST_VALUE
from mixcheck.core.errors import InputError, UnavailableError
from mixcheck.core.lazy import pd
from mixcheck.core.options import one_of, probability
from mixcheck.em.distribution import Distribution

MOST_DRAWS = 2000
_CONTRADICTED = 0.05  # the chance of the rows' count, at the end of the interval that suits it best


_OF_ALL_ROWS = "of all rows, seen or not; recorded=True (--recorded) asks about those seen"
METHODS = ("robust", "posterior")
# In logit probability, around a quantile: where its interval's ends are sought.
_OFFSETS = 1e-4 * np.sinh(np.linspace(0, 12, 28))

Part: TypeAlias = Callable[[Distribution], Distribution | Recorded]


class Question(NamedTuple):
    """How a prediction is asked for."""

    level: float = 0.95
    method: str = "robust"
    component: int | None = None
    recorded: bool = False  # among the rows that truncation lets through


def is_robust(method: str) -> bool:
    return one_of("method", method, METHODS) == "robust"


def _summarize(
    inference: Inference,
    asked: Question,
    function: Callable[..., Array],
    n_points: int,
    doubts: Callable[[Function, slice], Doubts],
) -> dict[str, Array]:
    """A function of a mixture and of the points `at` a slice, a block of them at a time."""
    parts = []
    each = MOST_DRAWS * inference.n_components * (50 if asked.recorded else 1)
    for block in blocks(max(n_points, 1), each):
        own = partial(function, at=block)
        with np.errstate(all="ignore"):
            doubted = doubts(own, block) if is_robust(asked.method) else None
            doubted = doubted and inference.with_drift(doubted, own, asked.level)
        found = inference.summarize(own, asked.level, doubted, MOST_DRAWS)
        lower, upper = np.moveaxis(found.bounds, -1, 0)
        reasons = {
            name: some.any(axis=tuple(range(some.ndim - 1))) for name, some in found.reasons.items()
        }
        parts.append([found.mle, found.mean, lower, upper, in_words(reasons, lower.shape[-1:])])
    columns = (np.concatenate(column, axis=-1) for column in zip(*parts, strict=True))
    names = ("mle", "mean", "lower", "upper", *["widened_by"] * is_robust(asked.method))
    return dict(zip(names, columns, strict=False))


def _within(inference: Inference, limits: Limits) -> Callable[[Function, slice], Doubts]:
    return lambda function, _: inference.doubts(function, limits)


def _observations(inference: Inference, x: Any) -> Observations:
    """New rows, with their columns in the fit's order."""
    names = inference.names
    rows = Observations.of([x] if np.isscalar(x) else _chosen(inference, x))
    if rows.partitioned is not None:
        raise InputError("The rows must be in memory here; use map_blocks or map_partitions.")
    if rows.n_columns != len(names):
        raise InputError(f"The rows have {rows.n_columns} columns, but the fit has {len(names)}.")
    rows.changed(stated=rows.stated or len(names) > 1).faults().refuse(len(names))
    return rows


def _chosen(inference: Inference, x: Any) -> Any:
    """The fit's columns, by name wherever both sides have names."""
    names, frame = inference.names, None if isinstance(x, Observations) else validation.as_frame(x)
    given = tuple(getattr(x, "names", ()) if frame is None else frame.columns)
    if len(given) < 2 or (frame is None and _are_made_up(given)):
        return x
    if set(names) <= set(given):
        return x.in_columns(names) if frame is None else frame.select(list(names)).to_native()
    if not _are_made_up(names):
        raise InputError(f"The columns are {list(given)}, but the fit saw {list(names)}.")
    return x


def _are_made_up(names: tuple[str, ...]) -> bool:
    return names == validation.column_names(None, len(names))


def _as_fitted(inference: Inference, rows: Observations) -> Observations:
    """Plain values stand for their rounding cells, if the fit's own rows did."""
    step, keep_zeros = inference.rows.rounded_to, 0 in inference.model.atoms
    if step and not rows.stated:
        return Observations(rows.lower, rounded_to=step)
    if inference.in_cells and not rows.stated:
        return in_cells(rows, inference.as_given.margins[0], keep_zeros=keep_zeros)
    return rows


def _part(inference: Inference, asked: Question) -> Part:
    """Without truncation every row is recorded."""
    if (component := asked.component) is not None:
        require_component(inference, component)
    if asked.recorded and inference.rows.truncated:
        return partial(Recorded, windows=windows_of(inference.solution.source), component=component)
    return lambda fit: fit if component is None else fit.component(component)


def require_component(inference: Inference, index: Any) -> None:
    if not (isinstance(index, int | np.integer) and 0 <= index < inference.n_components):
        raise InputError(
            f"Components are numbered 0 to {inference.n_components - 1}, not {index!r}."
        )


def require_one_column(inference: Inference, what: str) -> None:
    if len(inference.names) > 1:
        raise UnavailableError(f"{what} need a fit to one column.")


def memberships(inference: Inference, x: Any, asked: Question, groups: Any = None) -> pd.DataFrame:
    """Each row's likeliest component, and each probability's posterior mean and interval."""
    if x is None and inference.rows_kept != "all":
        raise UnavailableError("This result does not keep every row; pass the rows that you mean.")
    rows = inference.rows if x is None else _observations(inference, x)
    model, rows = inference.model, _as_fitted(inference, rows).changed(index=rows.index)
    if groups is not None:
        rows = rows.in_groups(groups, inference.groups)
    rows = rows.changed(index=pd.RangeIndex(len(rows)) if rows.index is None else rows.index)
    rows = rows.counted().without("subject") if x is None else rows
    rows.faults().refuse_for(model, rows.n_columns)
    table = np.nan_to_num(rows.table, nan=np.inf)  # since NaN never equals NaN
    _, first, place = np.unique(table, axis=0, return_index=True, return_inverse=True)
    distinct = rows.take(first)

    def responsibilities(fit: Distribution, at: slice) -> Array:
        return fit.explain(distinct.take(at))[1]

    found = _summarize(inference, asked, responsibilities, len(first), _within(inference, SHARE))
    chances, k = found["mle" if inference.drawn is None else "mean"], inference.n_components
    if is_robust(asked.method):  # far from a border, a few draws can make the whole mean
        found |= {
            "lower": np.fmin(found["lower"], chances),
            "upper": np.fmax(found["upper"], chances),
        }
    columns = {"component": np.where(chances.argmax(axis=0) == k, -1, chances.argmax(axis=0))}
    for label, name in enumerate([*(f"p{j}" for j in range(k)), "point_mass"][: len(chances)]):
        columns[name] = chances[label]
        columns |= {f"{name}_{end}": found[end][label] for end in ("lower", "upper")}
    columns |= {name: found[name] for name in found.keys() & {"widened_by"}}
    return pd.DataFrame(columns).iloc[place.ravel()].set_axis(rows.index)


def densities(inference: Inference, x: Any, asked: Question) -> pd.DataFrame:
    """The density at each row; zero outside the family's support."""
    rows, part = _observations(inference, x).values, _part(inference, asked)

    def density(fit: Distribution, at: slice) -> Array:
        return np.exp(part(fit).log_density(rows[at]))

    found = _summarize(inference, asked, density, len(rows), _within(inference, POSITIVE))
    return pd.DataFrame(found, index=pd.Index(rows[:, 0], name="x") if rows.shape[1] == 1 else None)


def quantiles(inference: Inference, q: Any, asked: Question) -> pd.DataFrame:
    """The values below which shares `q` lie."""
    require_one_column(inference, "Quantiles")
    shares = np.array([probability("A quantile", share) for share in np.ravel(q).tolist()])
    part = _part(inference, asked)

    def quantile(fit: Distribution, at: slice) -> Array:
        return part(fit).ppf(shares[at])

    def doubts(function: Function, at: slice) -> Doubts:
        x = np.minimum(function(inference.distribution), LARGEST_VALUE)
        limits = POSITIVE if inference.model.family.positive else REAL
        inverted = partial(_inverted, part, shares[at])
        return inference.doubts(lambda fit: part(fit).cdf(x), limits, inverted)

    found = _summarize(inference, asked, quantile, len(shares), doubts)
    low, high = _ends(found)
    # A quantile in a point mass has the rest of that mass at it, and not above it.
    least = np.nextafter(low, -np.inf), 1 - shares
    notes = _remarks(inference, found["mle"], least, (high, 1 - shares), asked)
    return pd.DataFrame(found | notes, index=pd.Index(shares, name="q"))


def _inverted(part: Part, shares: Array, shape: Shape) -> Interval:
    """The values whose share below could be the one asked for (Woodruff, 1952).

    Unlike the delta method's, such an interval crosses the gap between two components.
    """
    outwards = special.logit(shares)[:, None, None] + np.outer([-1, 1], _OFFSETS)
    x = part(shape.fit).ppf(np.clip(special.expit(outwards), 1e-300, 1 - 1e-16).ravel())
    below, errors = (e.reshape(outwards.shape) for e in shape.measure(lambda fit: part(fit).cdf(x)))
    x = x.reshape(outwards.shape)

    def interval(z: Array) -> Array:
        ends = score_interval(SHARE, below, errors, z[:, None, None]) - shares[:, None, None, None]
        excess = np.stack([-ends[:, 0, :, 1], ends[:, 1, :, 0]], axis=1)
        out = np.where((excess > 0).any(axis=-1), (excess > 0).argmax(axis=-1), len(_OFFSETS) - 1)
        pair = np.stack([np.maximum(out - 1, 0), out], axis=-1)
        (near, far), (before, after) = (
            np.take_along_axis(each, pair, -1).T for each in (x, excess)
        )
        between = near + (far - near) * np.clip(before / (before - after), 0, 1)
        return np.where((after > 0) & np.isfinite(between), between, far).T

    return interval


def tail_probabilities(inference: Inference, x: Any, asked: Question) -> pd.DataFrame:
    """The probability of a value above each of `x`."""
    require_one_column(inference, "Tail probabilities")
    values, part = _observations(inference, x).lower, _part(inference, asked)

    def above(fit: Distribution, at: slice) -> Array:
        return part(fit).sf(values[at])

    found = _summarize(inference, asked, above, len(values), _within(inference, SHARE))
    low, high = _ends(found)
    notes = _remarks(inference, values, (values, low), (values, high), asked)
    return pd.DataFrame(found | notes, index=pd.Index(values, name="x"))


def recorded_weights(inference: Inference) -> list[Summary]:
    """The components' shares of the rows that truncation lets through."""
    windows = windows_of(inference.solution.source)

    def weights(fit: Distribution) -> Array:
        return Recorded(fit, windows).weights

    found = inference.summarize(weights, 0.95, inference.doubts(weights, SHARE), MOST_DRAWS)
    return found.rows(inference.measured.quantities[: inference.n_components])


def _ends(found: dict[str, Array]) -> list[Array]:
    """The interval's, or the MLE where there is no posterior."""
    return [np.where(np.isnan(found[end]), found["mle"], found[end]) for end in ("lower", "upper")]


def _remarks(
    inference: Inference,
    values: Array,
    least: tuple[Array, Array],
    most: tuple[Array, Array],
    asked: Question,
) -> dict[str, list[str]]:
    """A column `note`, if any value lies beyond what was observed or the rows contradict the fit.

    The fit says that at `least` one share of the rows lies above one value, and at `most` another.
    """
    rows, n = inference.rows.counted().distinct(), inference.n
    ends = np.append(rows.lower, rows.upper)
    first, last = ends[np.isfinite(ends)].min(), ends[np.isfinite(ends)].max()
    too_high = f"beyond the largest value observed, {last:.6g}"
    too_low = f"beyond the smallest value observed, {first:.6g}"
    never = "in the share that never fails"
    in_never = (values == np.inf) & (np.inf in inference.model.atoms)
    cases = [in_never, values > last, values < first]
    notes = np.select(cases, [never, too_high, too_low], "").tolist()
    if rows.truncated and not asked.recorded:
        notes = ["; ".join(filter(None, [each, _OF_ALL_ROWS])) for each in notes]
    elif rows.truncated and np.isfinite(ends).all():
        rows = rows.without(*WINDOW)
    if asked.component is None and not rows.truncated:
        seen, margin, reach = empirical(rows), Margin.of(rows), np.zeros(len(values))
        if margin.is_rounded and inference.rows_kept == "all":
            reach = np.interp(values, margin.values, margin.steps) / 2
        for index, step in enumerate(reach):
            (low, at_least), (high, at_most) = ((x[index], p[index]) for x, p in (least, most))
            for value, share, due, words in (
                (low, seen.mass[seen.upper > low - step].sum(), at_least, "more"),
                (high, seen.mass[seen.lower > high + step].sum(), at_most, "fewer"),
            ):
                telling = _telling_rows(inference, rows, seen, value)
                found, expected = (share, due) if words == "more" else (1 - share, 1 - due)
                if _chance_of_at_most(found * telling, telling, expected) < _CONTRADICTED:
                    notes[index] = (
                        f"the data contradict this: {n * share:,.0f} of {n:,.0f} rows lie above "
                        f"{value:.6g}, where it expects {n * due:,.1f} or {words}"
                    )
    return {"note": notes} if any(notes) else {}


def _telling_rows(inference: Inference, rows: Observations, seen: Empirical, value: float) -> float:
    """As many exact rows as would tell the share above a value this well (Peto and others)."""
    n, shares = inference.n, rows.counts / rows.counts.sum()
    if inference.groups and inference.weight_type == "sampling":  # each group has a size of its own
        n = inference.rows.counts.sum() ** 2 / np.square(inference.rows.counts).sum()
    high, low = min(value, rows.lower.max()), max(value, rows.upper.min())
    sides = (rows.lower >= high, seen.lower >= high), (rows.upper <= low, seen.upper <= low)
    return n * min(1, *(shares[sure].sum() / (seen.mass[at].sum() + 1e-300) for sure, at in sides))


def _chance_of_at_most(count: float, n: float, share: float) -> float:
    """The binomial distribution function, for counts that need not be whole."""
    return 1.0 if count >= n - 1e-6 else float(special.betainc(n - count, count + 1, 1 - share))
