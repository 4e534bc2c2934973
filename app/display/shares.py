"""The shares to report, each with its robust interval, overall and by group."""

from collections.abc import Iterator

import numpy as np

from mixcheck.compare.intervals import shares
from mixcheck.compare.intervals.summary import Summary
from mixcheck.display.fits import ATOMS
from mixcheck.display.grids import INDENT, Grid, number, percentages
from mixcheck.em.distribution import Distribution
from mixcheck.result import Result

_TYPICAL = np.array([0.05, 0.5, 0.95])


def has_shares(result: Result) -> bool:
    return result.mle is not None and result.model.n_labels > 1


def clusters_of(result: Result) -> tuple[tuple[int, ...], ...]:
    return result.measured.clusters


def role_of_parts(result: Result) -> str:
    """Clusters are reported if there are several and they join any components."""
    return "cluster" if 1 < len(clusters_of(result)) < result.n_components else "weight"


def of_role(result: Result, role: str, group: int | None = None) -> list[Summary]:
    return [r for r in result.quantities if (r.quantity.role, r.quantity.group) == (role, group)]


def to_report(result: Result, group: int | None = None) -> list[Summary]:
    """Any point mass, and then the clusters or the weights."""
    parts = of_role(result, role_of_parts(result), group) if result.n_components > 1 else []
    return [*of_role(result, "point mass", group), *parts]


def differences(result: Result, n_groups: int) -> list[list[Summary]]:
    """The shares `to_report` in the second and later groups, less those in the first."""
    pairs = [(group, 0) for group in range(1, n_groups)]
    tables = shares.differences(result, pairs, 0.95)
    found = [{row.quantity: row for row, _ in table} for table in tables]
    return [[table[share.quantity] for share in to_report(result)] for table in found]


def label(result: Result, share: Summary) -> str:
    numbers = [str(k + 1) for k in share.quantity.components]
    if not numbers:
        return ATOMS[result.model.atoms[0]].label
    return f"component{'s' * (len(numbers) > 1)} {' + '.join(numbers)}"


def cells(share: Summary, signed: bool = False) -> tuple[str, str]:
    return percentages(share.mle, share.lower, share.upper, signed=signed)


def share_grid(result: Result) -> Grid:
    """Clusters, with the components that they join beneath them, and where their values lie."""
    headers = ["", "share", "95% interval", *["median", "middle 90%"] * (len(result.names) == 1)]
    rows = []
    for share, indent in _nested(result):
        components = share.quantity.components
        own = ("the rest", "") if components and result.n_components == 1 else cells(share)
        where = typical(result.distribution, components)
        rows.append([indent + label(result, share), *own, *where][: len(headers)])
    of_the_rest = result.model.n_labels > result.n_components > 1
    return Grid("", headers, rows, notes=["The components' shares are of the rest."] * of_the_rest)


def group_grid(result: Result, most_groups: int | None = None) -> Grid:
    """Each group's shares, and how far they lie from the first group's."""
    groups = [str(group) for group in result.groups[:most_groups]]
    tables, changes = (
        [to_report(result, g) for g in range(len(groups))],
        differences(result, len(groups)),
    )
    rows = []
    for index, first in enumerate(tables[0]):
        rows.append([label(result, first), groups[0], *cells(first), "", ""])
        for group, table, change in zip(groups[1:], tables[1:], changes, strict=True):
            rows.append(["", group, *cells(table[index]), *cells(change[index], signed=True)])
    headers = ["", "group", "share", "95% interval", "difference", "95% interval"]
    notes = [f"Differences are from {groups[0]}, in percentage points."]
    if len(result.groups) > 2:
        notes[0] += " Each interval holds alone, not all at once."
    if len(groups) < len(result.groups):
        notes.append(f"The first {len(groups)} of {len(result.groups)} groups are shown.")
    return Grid("", headers, rows, 2, notes)


def _nested(result: Result) -> Iterator[tuple[Summary, str]]:
    singles = of_role(result, "weight")
    for part in to_report(result) + singles * (result.n_components == 1):
        yield part, ""
        if len(part.quantity.components) > 1:
            yield from ((singles[k], INDENT) for k in part.quantity.components)


def typical(fit: Distribution, components: tuple[int, ...]) -> tuple[str, str]:
    """The median and the middle 90% of some components together, in one column."""
    if not components or fit.mixture.locations.shape[-1] > 1:
        return "", ""
    low, median, high = ends = fit.component(*components).ppf(_TYPICAL)
    errors = np.minimum((high - low) / 10, ends / 10 if fit.family.positive else np.full(3, np.inf))
    return number(median, errors[1]), f"{number(low, errors[0])} to {number(high, errors[2])}"
