"""Results as lines and grids of plain text, which the terminal and the report lay out."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from mixcheck.compare.quantities import quantities, values
from mixcheck.core.parameters import Parameters
from mixcheck.core.spec import Spec
from mixcheck.core.validation import counted

if TYPE_CHECKING:
    from mixcheck.compare.selection import Selection
    from mixcheck.result import Result

MISSING = "-"
_MOST_MODES = 8


class Grid(NamedTuple):
    """A table of text. The first `n_labels` columns hold words, and the others numbers."""

    title: str
    headers: list[str]
    rows: list[list[str]]
    n_labels: int = 1
    notes: Sequence[str] = ()


def number(value: Any, error: Any = np.nan) -> str:
    """A value to two digits of its error, or to four of its own."""
    if pd.isna(value):
        return MISSING
    if not (0 < error < np.inf and np.isfinite(value)):
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e7 else f"{value:.4g}"
    decimals = 1 - math.floor(math.log10(error))
    size = math.floor(math.log10(max(abs(value), error)))
    if -4 <= size < 7 or (size > 0 and decimals >= 0):
        return f"{round(value, decimals) + 0.0:.{max(decimals, 0)}f}"
    return f"{value:.{min(size + decimals, 16)}e}"


def fixed(value: Any, form: str) -> str:
    return MISSING if pd.isna(value) else format(value, form)


def model_line(spec: Spec, names: Sequence[str], n: float, n_skipped: int = 0) -> str:
    """'2 Gaussian components fitted to 272 rows of waiting'."""
    shown = spec.n_columns > 1 or spec.covariance.shared
    covariance = f" with {spec.covariance.name} covariance" if shown else ""
    components = counted(spec.n_components, f"{spec.family.title} component")
    return f"{components}{covariance} fitted to {rows_line(names, n, n_skipped)}"


def rows_line(names: Sequence[str], n: float, n_skipped: int = 0) -> str:
    skipped = f" ({counted(n_skipped, 'row')} with an empty cell skipped)" if n_skipped else ""
    return f"{counted(n, 'row')} of {', '.join(names)}{skipped}"


def _owner(component: int) -> str:
    return str(component + 1)


def parameter_label(parameter: str, component: Any) -> str:
    """'mean 1', 'mean 1 of waiting', or 'shared sd'."""
    if pd.isna(component):
        return f"shared {parameter}"
    name, of, columns = parameter.partition(" of ")
    return f"{name} {component + 1}{of}{columns}"


def comparison(result: "Result") -> Grid:
    """The MLE, the MAP and the posterior of every parameter."""
    rows = []
    for row in result.table.itertuples():
        error = np.fmin(row.standard_error, row.sd)
        mle, standard_error, mode, mean, lower, upper = (
            number(value, error)
            for value in (row.mle, row.standard_error, row.map, row.mean, row.lower, row.upper)
        )
        rhats = f"{fixed(min(row.rhat_before, 9.99), '.2f')} → {fixed(min(row.rhat, 9.99), '.2f')}"
        rows.append(
            [
                parameter_label(row.parameter, row.component),
                f"{mle} ± {standard_error}",
                mode,
                fixed(row.map_distance, "+z.2f"),
                mean,
                MISSING if lower == MISSING else f"{lower} to {upper}",
                MISSING if pd.isna(row.rhat) else rhats,
            ]
        )
    headers = ["", "MLE ± SE", "MAP", "in SE", "mean", "95% interval", "R-hat"]
    note = (
        "'in SE' is the MAP's distance from the MLE. The mean and interval are the posterior's. "
        "R-hat is before → after relabelling."
    )
    return Grid("Parameters", headers, rows, notes=[note])


def estimate(result: "Result") -> Grid | None:
    """The fit that was judged, beside the MLE."""
    if result.estimate is None or result.mle is None:
        return None
    rows = [
        [parameter_label(row.parameter, row.component)]
        + [
            number(value, row.standard_error)
            for value in (row.estimate, row.mle, row.standard_error)
        ]
        for row in result.table.itertuples()
    ]
    heights = (f"{fit.log_likelihood:.2f}" for fit in (result.estimate, result.mle))
    return Grid(
        "Your estimate", ["", "yours", "MLE", "SE"], [*rows, ["log-likelihood", *heights, ""]]
    )


def weight_intervals(result: "Result") -> Grid | None:
    """Each method's intervals, side by side."""
    if result.mle is None or result.n_components == 1:
        return None
    rows = []
    for k, weight in enumerate(result.mle.weights):
        ends = [None if each.bounds is None else each.bounds[k] for each in result.intervals]
        width = min((pair[1] - pair[0] for pair in ends if pair is not None), default=0.1)
        digits = int(np.clip(1 - np.floor(np.log10(max(width, 1e-9) / 2)), 3, 7))
        cells = [
            MISSING if pair is None else f"{pair[0]:.{digits}f}-{pair[1]:.{digits}f}"
            for pair in ends
        ]
        rows.append([_owner(k), f"{weight:.{digits}f}", *cells])
    methods = [each.method.capitalize() for each in result.intervals]
    notes = [
        text for text in (result.interval_advice, *(each.note for each in result.intervals)) if text
    ]
    return Grid("Weights, with 95% intervals", ["", "MLE", *methods], rows, notes=notes)


def modes(result: "Result") -> Grid | None:
    """The distinct maxima, and where the posterior's mass lies."""
    table, starts, sampling = result.modes, result.starts, result.sampling
    if table.empty:
        return None
    shown = table[(table.index < _MOST_MODES) | (table["mass"] > 0.01)]
    rows = [
        [
            str(row.Index + 1),
            " ".join(f"{weight:.2f}" for weight in row.weights),
            f"{row.log_likelihood:.2f}",
            str(row.starts),
            str(row.chains),
            fixed(row.mass, ".1%"),
        ]
        for row in shown.itertuples()
    ]
    notes = [f"{row.Index + 1}: {row.note}." for row in shown.itertuples() if row.note]
    asides = {
        f"{len(table) - len(shown)} lower maxima are not shown.": len(table) > len(shown),
        f"{starts.collapsed} of {starts.total} starts collapsed.": starts.collapsed,
        f"{starts.abandoned} starts were stopped, far behind.": starts.abandoned,
    }
    if sampling is not None:
        collapsed, massless = sampling.n_collapsed_chains, sampling.n_massless_chains
        asides[f"{counted(collapsed, 'chain')} collapsed, and got no mass."] = collapsed
        asides[f"{counted(massless, 'chain')} sat in modes without mass."] = massless
    notes += [text for text, applies in asides.items() if applies]
    return Grid(
        "Maxima", ["", "weights", "log-likelihood", "starts", "chains", "mass"], rows, 2, notes
    )


def identifiability(result: "Result") -> Grid | None:
    """How well each component is told from the others."""
    if result.weakest_direction is None or result.n_components == 1:
        return None
    rows = [
        [
            _owner(row.component),
            f"{row.effective_rows:,.0f}",
            f"{row.overlap:.0%}" + (f" ({_owner(row.neighbour)})" if row.overlap >= 0.005 else ""),
            f"{row.information_lost:.0%}",
            fixed(row.posterior_to_prior_sd, ".2f"),
            fixed(row.label_certainty, ".0%"),
        ]
        for row in result.identifiability.itertuples()
    ]
    headers = ["", "rows", "overlap (with)", "information lost", "sd / prior sd", "label sure"]
    return Grid("Identifiability", headers, rows, notes=[result.weakest_direction.text])


def sampling_line(result: "Result") -> str | None:
    sampling = result.sampling
    if sampling is None:
        return None
    return (
        f"{sampling.n_chains} chains of {sampling.n_draws:,} draws; least ESS {sampling.ess:,.0f}; "
        f"{sampling.divergent:.1%} divergent; seed {result.seed}."
    )


def fit(spec: Spec, names: Sequence[str], parameters: Parameters) -> Grid:
    """One set of parameters, with a row for each component if there is one column."""
    mixture = spec.family.mixture(parameters.values)
    cells: dict[str, list[str]] = {}
    for quantity, value in zip(quantities(spec), values(spec, mixture), strict=True):
        # A mean needs enough digits to show where it lies within its component's spread.
        located = quantity.name == "mean" and quantity.link == "identity"
        error = mixture.sds[quantity.component, quantity.columns[0]] / 10 if located else np.nan
        repeats = spec.n_components if quantity.component is None else 1
        cells.setdefault(quantity.label(names), []).extend([number(value, error)] * repeats)
    numbers = [_owner(k) for k in range(spec.n_components)]
    if spec.n_columns == 1:
        rows = [list(row) for row in zip(numbers, *cells.values(), strict=True)]
        return Grid("Components", ["", *cells], rows)
    return Grid("Components", ["", *numbers], [[label, *row] for label, row in cells.items()])


def selection(chosen: "Selection") -> Grid:
    """Every candidate's criteria; a star marks each criterion's favourite."""
    table = chosen.table
    titles = {
        "log_likelihood": "log-lik",
        "aic": "AIC",
        "bic": "BIC",
        "icl": "ICL",
        "elpd_loo": "LOO",
        "lrt_p": "LRT p",
    }
    columns = [name for name in titles if name in table]
    favourites = {name: table[name].min() for name in ("aic", "bic", "icl")}
    favourites["elpd_loo"] = table["elpd_loo"].max() if "elpd_loo" in table else np.nan
    rows, problems = [], dict[str, list[str]]()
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
            problems.setdefault(row["status"].rstrip("."), []).append(
                f"{model} K={row['n_components']}"
            )
    notes = [f"{', '.join(models)}: {status}." for status, models in problems.items()]
    if "lrt_p" in table:
        notes.append("A small LRT p says that this K fits better than the one before it.")
    return Grid("Candidates", ["", "K", *(titles[name] for name in columns)], rows, notes=notes)
