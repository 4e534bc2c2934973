"""Models, single fits and the choice among them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mixcheck.compare.quantities import quantities, share_values, values
from mixcheck.core.constraints import layout_of
from mixcheck.core.data.scaling import Scaling
from mixcheck.core.lazy import pd
from mixcheck.core.model import Model
from mixcheck.core.parameters import Parameters
from mixcheck.core.wording import counted, listed
from mixcheck.display.grids import Grid, fixed, number

_MOST_NAMES = 4
_CRITERIA = {
    "log_likelihood": "log-lik",
    "aic": "AIC",
    "bic": "BIC",
    "icl": "ICL",
    "elpd_loo": "LOO",
    "lrt_p": "LRT p",
}


class Atom(NamedTuple):
    """The words for a point mass."""

    label: str
    clause: str
    verb: str


ATOMS = {
    0.0: Atom("exactly zero", "at zero", "are exactly zero"),
    np.inf: Atom("never fails", "that never fails", "never fail"),
}


def model_line(model: Model, names: Sequence[str], n: float, n_skipped: int = 0) -> str:
    """'2 Gaussian components fitted to 272 rows of waiting'."""
    traits = []
    if len(names) > 1 or model.covariance.shared:
        traits.append(f"{model.covariance.name} covariance")
    traits += [f"fixed {name.replace('_', ' ')}" for name, _ in model.fixed]
    traits += [f"shared {name.replace('_', ' ')}" for name in model.shared]
    traits += [f"a share {ATOMS[atom].clause}" for atom in model.atoms]
    components = counted(model.n_components, f"{model.family.title} component")
    components += f" with {listed(traits)}," if traits else ""
    return f"{components} fitted to {rows_line(names, n, n_skipped)}"


def rows_line(names: Sequence[str], n: float, n_skipped: int = 0) -> str:
    skipped = f" ({counted(n_skipped, 'row')} with an empty cell skipped)" if n_skipped else ""
    columns = listed(names) if len(names) <= _MOST_NAMES else f"{len(names)} columns"
    return f"{counted(round(n), 'row')} of {columns}{skipped}"


def components(model: Model, names: Sequence[str], parameters: Parameters) -> Grid:
    """One set of parameters, with a row for each component if there is one column."""
    layout = layout_of(model, Scaling.none(model, len(names)))
    mixture, notes = parameters.mixture(), []
    cells: dict[str, list[str]] = {}
    for quantity, value in zip(quantities(layout), values(layout, mixture), strict=True):
        if quantity.role == "point mass":
            what = ATOMS[model.atoms[0]].label
            notes.append(f"The point mass ({what}) is {number(value)}; weights share the rest.")
            continue
        # A location needs enough digits to show where it lies within its component's spread.
        error = np.nan
        if quantity.role == "location" and not model.family.positive:
            error = mixture.sds[quantity.component or 0, quantity.columns[0]] / 10
        repeats = model.n_components if quantity.component is None else 1
        cells.setdefault(quantity.label(names), []).extend([number(value, error)] * repeats)
    numbers = [str(k + 1) for k in range(model.n_components)]
    if len(names) == 1:
        rows = [list(row) for row in zip(numbers, *cells.values(), strict=True)]
        return Grid("Components", ["", *cells], rows, notes=notes)
    return Grid("Components", ["", *numbers], [[label, *row] for label, row in cells.items()])


def group_weights(groups: Sequence[Any], parameters: Parameters) -> Grid | None:
    """An unchecked fit's weights, and any point mass, in each group."""
    if not groups:
        return None
    mixture = parameters.mixture()
    shares = share_values(mixture, np.empty((len(mixture.weights), 0)))
    columns = [f"weight {k + 1}" for k in range(len(mixture.weights))]
    columns += ["point mass"] * (shares.shape[1] - len(columns))
    rows = [[str(group), *map(number, own)] for group, own in zip(groups, shares[1:], strict=True)]
    return Grid("Groups", ["", *columns], rows)


def candidates(table: pd.DataFrame) -> Grid:
    """Every candidate's criteria; a star marks each criterion's favourite."""
    columns = [name for name in _CRITERIA if name in table]
    favourites = {name: table[name].min() for name in ("aic", "bic", "icl") if name in table}
    favourites["elpd_loo"] = table["elpd_loo"].max() if "elpd_loo" in table else np.nan
    rows = []
    problems: dict[str, list[str]] = {}
    for row in table.to_dict("records"):
        several = table["covariance_type"].nunique() > 1 and pd.notna(row["covariance_type"])
        model = f"{row['family']} {row['covariance_type']}" if several else row["family"]
        cells = [
            ("*" if row[name] == favourites.get(name) else "")
            + fixed(row[name], ".2f" if name == "lrt_p" else ".1f")
            for name in columns
        ]
        rows.append([model, str(row["n_components"]), *cells])
        if row["status"] != "ok":
            status = row["status"].rstrip(".")
            problems.setdefault(status, []).append(f"{model} K={row['n_components']}")
    notes = [f"{', '.join(models)}: {status}." for status, models in problems.items()]
    if "lrt_p" in table:
        notes.append("A small LRT p says that this K fits better than the one before it.")
    return Grid("Candidates", ["", "K", *(_CRITERIA[name] for name in columns)], rows, notes=notes)
