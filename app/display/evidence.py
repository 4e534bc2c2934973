"""The technical evidence behind a verdict."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mixcheck.compare.findings import Code
from mixcheck.compare.intervals.methods import compare_methods
from mixcheck.compare.intervals.shares import shape_table
from mixcheck.compare.result import Result
from mixcheck.core.wording import counted
from mixcheck.display import fits
from mixcheck.display.fits import parameter_label
from mixcheck.display.grids import MISSING, Grid, fixed, number

_MOST_MODES = 8
_SAMPLERS = {
    "nuts": "NUTS",
    "independence": "Independence Metropolis",
    "adaptive": "Adaptive Metropolis",
}


def comparison(result: Result) -> Grid:
    """The MLE, the MAP and the posterior of every parameter."""
    rows = []
    for row in result.tables.table.itertuples():
        error = np.fmin(row.standard_error, row.sd)
        cells = [number(value, error) for value in (row.mle, row.standard_error, row.map)]
        cells += [fixed(row.map_distance, "+z.2f"), number(row.mean, error)]
        cells += [_interval(row.lower, row.upper, error), fixed(min(row.rhat, 9.99), ".2f")]
        rows.append([parameter_label(row.parameter, row.component), *cells])
    headers = ["", "MLE", "SE", "MAP", "in SE", "mean", "95% interval", "R-hat"]
    note = (
        "'in SE' is the MAP's distance from the MLE. The mean and interval are the posterior's, "
        "which takes the family as right and the rows as independent. R-hat is after relabelling."
    )
    return Grid("Parameters", headers, rows, notes=[note])


def estimate(result: Result) -> Grid | None:
    """The fit that was judged, beside the MLE if there is one."""
    if result.estimate is None:
        return None
    if result.mle is None:
        alone = fits.components(result.request.model, result.names, result.estimate)
        return alone._replace(title="Your estimate")
    rows = [
        [parameter_label(row.parameter, row.component)]
        + [number(each, row.standard_error) for each in (row.estimate, row.mle, row.standard_error)]
        for row in result.tables.table.itertuples()
    ]
    first = ["log-likelihood", *(f"{m.log_likelihood:.2f}" for m in (result.estimate, result.mle))]
    return Grid("Your estimate", ["", "yours", "MLE", "SE"], [[*first, ""], *rows])


def their_draws(result: Result) -> Grid | None:
    """A posterior made elsewhere, relabelled, beside ours."""
    theirs = result.details.their_draws
    rows: list[list[str]] = []
    if theirs is None or result.mle is None:
        return None
    for index, row in enumerate(result.tables.table.itertuples()):
        error = np.fmin(np.fmin(row.standard_error, row.sd), theirs.sd[index])
        cells = []
        own = theirs.mean[index], theirs.lower[index], theirs.upper[index]
        for mean, lower, upper in (own, (row.mean, row.lower, row.upper)):
            cells += [number(mean, error), _interval(lower, upper, error)]
        rows.append([parameter_label(row.parameter, row.component), *cells])
    seen = theirs.sampling
    note = (
        f"You gave {counted(seen.n_chains, 'chain')} of {counted(seen.n_draws, 'draw')}. "
        f"Relabelled, their largest R-hat is {fixed(seen.rhat_after, '.2f')}, and their least ESS "
        f"{fixed(seen.ess, ',.0f')}."
    )
    headers = ["", "your mean", "95% interval", "our mean", "95% interval"]
    return Grid("Your draws", headers, rows, notes=[note])


def _interval(lower: float, upper: float, error: float) -> str:
    return MISSING if pd.isna(lower) else f"{number(lower, error)} to {number(upper, error)}"


def methods(result: Result) -> Grid | None:
    """Each method's intervals on the weights, side by side."""
    if result.mle is None or result.n_components == 1 or not result.intervals:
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
    notes = [compare_methods(result, result.intervals)]
    notes += [each.note for each in result.intervals if each.method != "robust"]
    title = "Weights, with 95% intervals by each method"
    return Grid(title, ["", "MLE", *names], rows, notes=list(filter(None, notes)))


def shapes(result: Result) -> Grid | None:
    """Each weight, and any point mass, under each shape of component that was tried."""
    if result.mle is None or not result.shares.rivals:
        return None
    k = result.n_components
    rows: list[list[str]] = []
    columns = {f"weight {j + 1}": j for j in range(k) if k > 1}
    columns |= {"point mass": -1} if result.request.model.point_mass else {}
    estimates = [result.shares.estimates, *(each.shares for each in result.shares.rivals)]
    for row, shares in zip(shape_table(result)[::k].itertuples(), estimates, strict=True):
        standing = "plausible" if row.plausible else "ruled out"
        cells = [f"{shares[0, column]:.3f}" for column in columns.values()]
        rows.append([row.shape, standing if rows else "as fitted", f"{row.gain:+z.1f}", *cells])
    note = (
        "The gain is in log-likelihood, over the fit. A shape is ruled out if the best one clearly "
        "beats it; the robust intervals allow for all the others."
    )
    grid = Grid("Shares under other shapes", ["", "", "gain", *columns], rows, 2, [note])
    return grid if columns else None


def modes(result: Result) -> Grid | None:
    """The distinct maxima, and where the posterior's mass lies."""
    table, starts, sampling = result.tables.modes, result.details.starts, result.details.sampling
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
    headers = ["", "weights", "log-likelihood", "starts", "chains", "mass"]
    return Grid("Maxima", headers, rows, 2, notes)


def identifiability(result: Result) -> Grid | None:
    """How well each component is told from the others."""
    weakest = result.details.weakest_direction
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
        for row in result.tables.identifiability.itertuples()
    ]
    headers = ["", "rows", "overlap (with)", "information lost", "sd / prior sd", "label sure"]
    return Grid("Identifiability", headers, rows, notes=[weakest.text])


def sampling_line(result: Result) -> str | None:
    sampling = result.details.sampling
    if sampling is None:
        return None
    divergent = f"; {sampling.divergent:.1%} divergent" if sampling.sampler == "nuts" else ""
    return (
        f"{_SAMPLERS.get(sampling.sampler, sampling.sampler)}: {sampling.n_chains} chains of "
        f"{sampling.n_draws:,} draws; least ESS {sampling.ess:,.0f}{divergent}."
    )


def switching_line(result: Result) -> str | None:
    sampling = result.details.sampling
    if sampling is None or result.n_components == 1:
        return None
    return (
        f"Labels {'differed' if sampling.switched_between_chains else 'agreed'} between chains, "
        f"and switched within them in {sampling.switched_within_chains:.1%} of draws. Relabelling "
        f"took the largest R-hat from {sampling.rhat_before:.2f} to {sampling.rhat_after:.2f}."
    )


def goodness_line(result: Result) -> str | None:
    goodness = result.details.goodness
    if goodness is None or pd.isna(goodness.gap.size):
        return None
    gap, what = goodness.gap, "the rows' distances from their components"
    if gap.column is not None:
        what = result.names[gap.column]
    judgement = "too little to matter"
    if goodness.misfits:  # the simulation stops once that is clear, so it has no exact p-value
        judgement = "more than chance explains (Anderson-Darling)"
    elif goodness.p_value is not None:
        judgement = f"no more than chance explains (Anderson-Darling, p = {goodness.p_value:.2g})"
    if not goodness.misfits and Code.MISFIT in {each.code for each in result.findings}:
        judgement += ". The finding of misfit comes from another test"
    return (
        f"For {what}, the fit's cumulative probabilities differ from the data's by up to "
        f"{gap.largest:.1%}: {judgement}."
    )


def priors(result: Result) -> Iterator[tuple[str, str]]:
    prior, model = result.request.prior, result.request.model
    data = "the log data" if model.family.positive else "the data"
    center = f"mean of {data}" if prior.center is None else f"{prior.center:g}"
    spread = f"sd of {data}" if prior.spread is None else f"{prior.spread:g}"
    if model.n_components > 1:
        each = ", in each group" if result.groups else ""
        yield "Weights", f"Dirichlet({prior.weight_concentration:g}){each}"
    if model.point_mass:
        yield "Point mass", "Uniform(0, 1)"
    yield "Locations", f"Normal({center}, {prior.location_width:g} * {spread})"
    if model.family.parameter("scale"):
        median = f"log({spread} / {model.n_components})"
        yield "Log scales", f"Logistic around {median}, with sd {prior.log_scale_sd:g}"
    if result.layout.correlated:
        yield "Correlations", f"LKJ({prior.correlation_concentration:g})"
    if model.family.extra:
        yield "1 / df", f"Exponential with mean {prior.inverse_df_mean:g}"
    if model.fixed:
        yield "Fixed", "; ".join(f"{name} {list(values)}" for name, values in model.fixed)
