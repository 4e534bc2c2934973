"""The technical evidence behind a verdict. Each function is a section, or None if none applies."""

from collections.abc import Iterator, Sequence

import numpy as np

from mixcheck.compare.findings import Code
from mixcheck.compare.intervals.summary import Summary
from mixcheck.compare.intervals.views import by_shape
from mixcheck.compare.quantities import Quantity
from mixcheck.core.wording import counted, listed
from mixcheck.display import fits, recipes
from mixcheck.display.grids import MISSING, Grid, Section, Text, fixed, number, precision
from mixcheck.display.shares import has_shares
from mixcheck.result import Result

_MOST_MODES = 8
_SAMPLERS = {
    "nuts": "NUTS",
    "independence": "Independence Metropolis",
    "adaptive": "Adaptive Metropolis",
}


def estimate(result: Result) -> Section | None:
    if result.estimate is None:
        return None
    about = "The fit that was handed in to be judged"
    grid = fits.components(result.model, result.names, result.estimate)._replace(title="")
    if result.mle is not None:
        about += ", beside the maximum-likelihood estimate (MLE) and its standard error (SE)"
        heights = [f"{each.log_likelihood:.2f}" for each in (result.estimate, result.mle)]
        rows = [
            [row.quantity.numbered(result.names)]
            + [number(x, row.standard_error) for x in (row.estimate, row.mle, row.standard_error)]
            for row in result.parameters
        ]
        grid = Grid("", ["", "yours", "MLE", "SE"], [["log-likelihood", *heights, ""], *rows])
    return Section("estimate", "Your estimate", [Text(f"{about}."), grid])


def their_draws(result: Result) -> Section | None:
    theirs, rows = result.their_draws, []
    if theirs is None:
        return None
    for index, row in enumerate(result.parameters):
        error = np.fmin(np.fmin(row.standard_error, row.sd), theirs.sd[index])
        cells = _posterior(theirs.mean[index], theirs.lower[index], theirs.upper[index], error)
        cells += _posterior(row.mean, row.posterior_lower, row.posterior_upper, error)
        rows.append([row.quantity.numbered(result.names), *cells])
    seen = theirs.sampling
    about = (
        f"You gave {counted(seen.n_chains, 'chain')} of {counted(seen.n_draws, 'draw')}. "
        f"Relabelled, their largest R-hat is {fixed(seen.rhat_after, '.2f')}, and their least ESS "
        f"{fixed(seen.ess, ',.0f')}."
    )
    headers = ["", "your mean", "95% interval", "our mean", "95% interval"]
    return Section("draws", "Your draws", [Text(about), Grid("", headers, rows)])


def checks(result: Result) -> Section:
    """A failure is given in short, as its finding stands above."""
    meanings = {each.message: each.code.meaning for each in result.findings}
    rows = [
        [each.name, each.status.replace("_", " "), meanings.get(each.detail, each.detail)]
        for each in result.outcomes
    ]
    return Section("checks", "The checks", [Grid("", ["", "status", "detail"], rows, 3)])


def shapes(result: Result) -> Section | None:
    if not has_shares(result) or result.shares is None or not result.shares.rivals:
        return None
    labels, table = list(result.shares.labels.values()), by_shape(result)
    shown = slice(int(result.n_components == 1), None)
    values = table["mle"].to_numpy().reshape(-1, len(labels))[:, shown]
    rows: list[list[str]] = []
    for row, own in zip(table[:: len(labels)].itertuples(), values, strict=True):
        standing = "plausible" if row.plausible else "ruled out"
        cells = [f"{row.gain:+z.1f}", *(f"{share:.3f}" for share in own)]
        rows.append([row.shape, standing if rows else "as fitted", *cells])
    about = (
        "The mixture was fitted again with components of other shapes. The gain is in "
        "log-likelihood, over the fit. A shape is ruled out if the best one clearly beats it; the "
        "robust intervals allow for all the others."
    )
    headers = ["", "", "gain", *(each.numbered(result.names) for each in labels[shown])]
    return Section("shapes", "Shares under other shapes", [Text(about), Grid("", headers, rows, 2)])


def methods(result: Result) -> Section | None:
    if result.mle is None or result.n_components == 1:
        return None
    rows = []
    for k, weight in enumerate(result.mle.weights):
        ends = [None if each.bounds is None else each.bounds[k] for each in result.intervals]
        width = min((pair[1] - pair[0] for pair in ends if pair is not None), default=0) or 0.1
        digits = int(np.clip(1 - np.floor(np.log10(max(width, 1e-9) / 2)), 3, 7))
        cells = [
            MISSING if pair is None else f"{pair[0]:.{digits}f}-{pair[1]:.{digits}f}"
            for pair in ends
        ]
        rows.append([str(k + 1), f"{weight:.{digits}f}", *cells])
    names = [each.method.capitalize() for each in result.intervals]
    notes = [result.interval_advice]
    notes += [each.note for each in result.intervals if each.method != "robust"]
    grid = Grid("", ["", "MLE", *names], rows, notes=list(filter(None, notes)))
    return Section("weights", "Weights, with 95% intervals by each method", [grid])


def goodness(result: Result) -> Section | None:
    title, seen = "Does the mixture describe the data?", result.goodness
    if seen is None or np.isnan(seen.gap.size):
        return None if result.mle is None else Section("fit", title, [])
    gap, what = seen.gap, "the rows' distances from their components"
    if gap.column is not None:
        what = result.names[gap.column]
    judgement = "too little to matter"
    if seen.misfits:  # the simulation stops once that is clear, so it has no exact p-value
        judgement = "more than chance explains (Anderson-Darling)"
    elif seen.p_value is not None:
        judgement = f"no more than chance explains (Anderson-Darling, p = {seen.p_value:.2g})"
    if not seen.misfits and Code.MISFIT in {each.code for each in result.findings}:
        judgement += ". The finding of misfit comes from another test"
    words = (
        f"For {what}, the fit's cumulative probabilities differ from the data's by up to "
        f"{gap.largest:.1%}: {judgement}."
    )
    return Section("fit", title, [Text(words)])


def parameters(result: Result) -> Section | None:
    rows = []
    for row in result.parameters:
        error = np.fmin(row.standard_error, row.sd)
        cells = [number(value, error) for value in (row.mle, row.standard_error, row.map)]
        cells += [fixed(row.map_distance, "+z.2f")]
        cells += _posterior(row.mean, row.posterior_lower, row.posterior_upper, error)
        rows.append(
            [row.quantity.numbered(result.names), *cells, fixed(min(row.rhat, 9.99), ".2f")]
        )
    about = (
        "Three answers that should agree: the maximum-likelihood estimate (MLE) with its standard "
        "error (SE), the most probable value under the priors (MAP), and the posterior."
    )
    if result.drawn is None:
        about += " This result has no posterior; the findings say why."
    note = (
        "'in SE' is the MAP's distance from the MLE. The mean and interval are the posterior's, "
        "which takes the family as right and the rows as independent. R-hat is after relabelling, "
        "and should be 1.01 or less."
    )
    grid = Grid(
        "", ["", "MLE", "SE", "MAP", "in SE", "mean", "95% interval", "R-hat"], rows, 1, [note]
    )
    return Section("parameters", "Parameters, three ways", [Text(about), grid]) if rows else None


def parameter_intervals(result: Result) -> Section | None:
    if result.n_components == 1 or not result.parameters:  # one component's are in the answer
        return None
    grid = interval_grid(result, result.parameters)
    return Section("robust", "Parameters, with the intervals to report", [grid])


def interval_grid(result: Result, rows: Sequence[Summary]) -> Grid:
    name = Quantity.label if result.n_components == 1 else Quantity.numbered
    cells = [
        [name(r.quantity, result.names), *_posterior(*r[1:4], precision(*r[1:4]))] for r in rows
    ]
    causes = dict.fromkeys(each for row in rows for each in (row.widened_by or "").split(", "))
    notes = [f"Intervals are widened by {listed([*filter(None, causes)])}."] if any(causes) else []
    return Grid("", ["", "MLE", "95% interval"], cells, notes=notes)


def _posterior(mean: float, lower: float, upper: float, error: float) -> list[str]:
    interval = MISSING if np.isnan(lower) else f"{number(lower, error)} to {number(upper, error)}"
    return [number(mean, error), interval]


def modes(result: Result) -> Section | None:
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
        f"{counted(starts.abandoned, 'start')} fell far behind, and stopped.": starts.abandoned,
    }
    if sampling is not None:
        collapsed, massless = sampling.n_collapsed_chains, sampling.n_massless_chains
        asides[f"{counted(collapsed, 'chain')} collapsed, and got no mass."] = collapsed
        asides[f"{counted(massless, 'chain')} sat in modes without mass."] = massless
    notes += [text for text, applies in asides.items() if applies]
    about = (
        f"EM goes to the nearest maximum of the likelihood, so it was started {starts.total} "
        "times. A maximum's mass is its share of the posterior. A start collapses when a component "
        "shrinks onto a few values."
    )
    grid = Grid("", ["", "weights", "log-likelihood", "starts", "chains", "mass"], rows, 2, notes)
    return Section("modes", "Maxima and modes", [Text(about), grid])


def switching(result: Result) -> Section | None:
    sampling = result.sampling
    if sampling is None or result.n_components == 1:
        return None
    words = (
        "The numbering of components is arbitrary, so the draws are renumbered to match the MLE. "
        f"Labels {'differed' if sampling.switched_between_chains else 'agreed'} between chains, "
        f"and switched within them in {sampling.switched_within_chains:.1%} of draws. Relabelling "
        f"took the largest R-hat from {sampling.rhat_before:.2f} to {sampling.rhat_after:.2f}."
    )
    return Section("labels", "Label switching", [Text(words)])


def identifiability(result: Result) -> Section | None:
    weakest = result.weakest_direction
    if weakest is None or result.n_components == 1:
        return None
    rows = [
        [
            str(row.component + 1),
            f"{row.effective_rows:,.0f}",
            f"{row.overlap:.0%}" + (f" ({row.neighbour + 1})" if row.overlap >= 0.005 else ""),
            f"{row.information_lost:.0%}",
            fixed(row.posterior_to_prior_sd, ".2f"),
            fixed(row.label_certainty, ".0%"),
        ]
        for row in result.identifiability.itertuples()
    ]
    headers = ["", "rows", "overlap (with)", "information lost", "sd / prior sd", "label sure"]
    about = (
        "Overlap is the share of a component's rows that others also claim, most of all the one in "
        "brackets. Information is lost because the rows carry no labels. An sd near the prior's "
        "means that the data taught little, and a label is sure if every draw can be matched to "
        "the MLE."
    )
    grid = Grid("", headers, rows, notes=[weakest.text])
    return Section("identifiability", "Are the components told apart?", [Text(about), grid])


def record(result: Result) -> Section:
    run = {"Data": result.source, "Columns": ", ".join(result.names), "Seed": str(result.seed)}
    if (seen := result.sampling) is not None:
        divergent = f"; {seen.divergent:.1%} divergent" if seen.sampler == "nuts" else ""
        run["Sampler"] = (
            f"{_SAMPLERS.get(seen.sampler, seen.sampler)}: {seen.n_chains} chains of "
            f"{seen.n_draws:,} draws; least ESS {seen.ess:,.0f}{divergent}."
        )
    run["Versions"] = ", ".join(f"{name} {version}" for name, version in result.versions.items())
    data = "your mixcheck.Observations" if result.rows.stated else "your data"
    names = f"x stands for {data}, and any other name for the argument that you passed."
    names += " Add names if you gave it." * (result.their_draws is not None)
    blocks = [
        Grid("Priors", [], [list(each) for each in _priors(result)], 2),
        Grid("Run", [], [[name, words] for name, words in run.items() if words], 2),
        Text("To reproduce it:"),
        Text(result.command or recipes.python_call(result), "code"),
        None if result.command else Text(names, "note"),
    ]
    return Section("record", "How this was made", blocks)


def _priors(result: Result) -> Iterator[tuple[str, str]]:
    prior, model = result.prior, result.model
    data = "the log data" if model.family.positive else "the data"
    center = f"mean of {data}" if prior.center is None else f"{prior.center:g}"
    spread = f"sd of {data}" if prior.spread is None else f"{prior.spread:g}"
    if model.n_components > 1:
        each = ", in each group" if result.groups else ""
        yield "Weights", f"Dirichlet({prior.weight_concentration:g}){each}"
    if model.atoms:
        yield "Point mass", "Uniform(0, 1)"
    yield "Locations", f"Normal({center}, {prior.location_width:g} * {spread})"
    if model.family.parameter("scale"):
        median = f"log({spread} / {model.n_components})"
        yield "Log scales", f"Logistic around {median}, with sd {prior.log_scale_sd:g}"
    if model.covariance.correlated and len(result.names) > 1:
        yield "Correlations", f"LKJ({prior.correlation_concentration:g})"
    if model.family.extra:
        yield "1 / df", f"Exponential with mean {prior.inverse_df_mean:g}"
    if model.fixed:
        yield "Fixed", "; ".join(f"{name} {list(values)}" for name, values in model.fixed)
