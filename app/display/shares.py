"""The shares to report, each with its robust interval, overall and by group."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from mixcheck.compare.intervals import shares
from mixcheck.compare.intervals.methods import weight_intervals
from mixcheck.compare.result import Intervals, Result
from mixcheck.display.fits import POINT_MASSES
from mixcheck.display.grids import INDENT, Grid, number, percentages
from mixcheck.em.distribution import Distribution

_TYPICAL = np.array([0.05, 0.5, 0.95])


class Share(NamedTuple):
    """Of a cluster, of one component, or with no `components` of the point mass."""

    label: str
    components: tuple[int, ...]
    mle: float
    lower: float
    upper: float

    @property
    def cells(self) -> tuple[str, str]:
        return percentages(self.mle, self.lower, self.upper)

    @property
    def width(self) -> float:
        return self.upper - self.lower


def robust(result: Result) -> Intervals:
    known = (each for each in result.intervals if each.method == "robust")
    return next(known, None) or weight_intervals(result, "robust")


def joins_components(result: Result) -> bool:
    """Whether there are several clusters, and fewer than components."""
    return 1 < len(result.shares.clusters) < result.n_components


def parts(result: Result) -> Sequence[tuple[int, ...]]:
    """The components behind each share to report: clusters where they join any."""
    if joins_components(result):
        return result.shares.clusters
    return [(k,) for k in range(result.n_components)]


def of_components(result: Result) -> list[Share]:
    bounds, weights = robust(result).bounds, result.distribution.mixture.weights
    assert bounds is not None
    return [_share((k,), weight, *bounds[k]) for k, weight in enumerate(weights)]


def of_parts(result: Result) -> list[Share]:
    if joins_components(result):
        return _read(shares.cluster_table(result), parts(result))
    return of_components(result)


def of_point_mass(result: Result) -> list[Share]:
    """For all the data and then for each group, or none."""
    kind = result.request.model.point_mass
    if kind is None:
        return []
    table = shares.point_mass_table(result)
    return [Share(POINT_MASSES[kind], (), r.mle, r.lower, r.upper) for r in table.itertuples()]


def by_group(result: Result) -> list[list[Share]]:
    """For any point mass and then for each part, its share in each group."""
    found = [of_point_mass(result)[1:]] if result.request.model.point_mass else []
    if result.n_components > 1:
        table = shares.group_table(result, joins_components(result))
        members = parts(result)
        listing = _read(table, [*members] * len(result.groups))
        found += [listing[index :: len(members)] for index in range(len(members))]
    return found


def differences(result: Result, group: int) -> list[Share]:
    """Any point mass and each part's share in a group, less that in the first group."""
    pair, found = (result.groups[group], result.groups[0]), []
    if kind := result.request.model.point_mass:
        row = shares.point_mass_difference(result, *pair, 0.95).iloc[0]
        found.append(Share(POINT_MASSES[kind], (), row["mle"], row["lower"], row["upper"]))
    if result.n_components > 1:
        table = shares.weight_difference(result, *pair, joins_components(result), 0.95)
        found += _read(table, parts(result))
    return found


def share_grid(result: Result) -> Grid:
    """Clusters, with the components that they join beneath them, and where their values lie."""
    located = len(result.names) == 1
    of_values = ["median", "middle 90%"] if located else []
    headers = ["", "share", "95% interval", *of_values]
    blanks = [""] * len(of_values)
    rows = [[each.label, *each.cells, *blanks] for each in of_point_mass(result)[:1]]
    for share, indent in _nested(result):
        cells = share.cells if result.n_components > 1 else ("the rest", "")
        where = typical(result.distribution, share.components) if located else ()
        rows.append([indent + share.label, *cells, *where])
    if result.request.model.point_mass is None or result.n_components == 1:
        return Grid("Shares", headers, rows)
    return Grid("Shares", headers, rows, notes=["The components' shares are of the rest."])


def group_grid(result: Result, most_groups: int | None = None) -> Grid | None:
    """Each group's shares, and how far they lie from the first group's."""
    listing = by_group(result) if result.groups else []
    if not listing:
        return None
    groups, rows = [str(group) for group in result.groups[:most_groups]], []
    changes = {
        (change.components, index): percentages(*change[2:], signed=True)
        for index in range(1, len(groups))
        for change in differences(result, index)
    }
    for own in listing:
        for index, (group, share) in enumerate(zip(groups, own, strict=False)):
            change = changes.get((share.components, index), ("", ""))
            rows.append(["" if index else share.label, group, *share.cells, *change])
    headers = ["", "group", "share", "95% interval", "difference", "95% interval"]
    notes = [f"Differences are from {groups[0]}, in percentage points."]
    if len(result.groups) > 2:
        notes[0] += " Each interval holds alone, not all at once."
    if len(groups) < len(result.groups):
        notes.append(f"The first {len(groups)} of {len(result.groups)} groups are shown.")
    return Grid("Shares by group", headers, rows, 2, notes)


def _share(components: tuple[int, ...], mle: float, lower: float, upper: float) -> Share:
    numbers = " + ".join(str(k + 1) for k in components)
    noun = "components" if len(components) > 1 else "component"
    return Share(f"{noun} {numbers}", components, mle, lower, upper)


def _read(table: pd.DataFrame, members: Sequence[tuple[int, ...]]) -> list[Share]:
    rows = table[["mle", "lower", "upper"]].to_numpy()
    return [_share(tuple(own), *row) for own, row in zip(members, rows, strict=True)]


def _nested(result: Result) -> Iterator[tuple[Share, str]]:
    singles = of_components(result)
    for part in of_parts(result):
        yield part, ""
        if len(part.components) > 1:
            yield from ((singles[k], INDENT) for k in part.components)


def typical(fit: Distribution, components: tuple[int, ...]) -> tuple[str, str]:
    """The median and the middle 90% of some components together."""
    low, median, high = ends = fit.component(*components).ppf(_TYPICAL)
    errors = np.minimum((high - low) / 10, ends / 10 if fit.family.positive else np.full(3, np.inf))
    return number(median, errors[1]), f"{number(low, errors[0])} to {number(high, errors[2])}"
