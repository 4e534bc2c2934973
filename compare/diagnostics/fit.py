"""Does the mixture describe the data? Three ways in which it may not."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mixcheck.compare.evidence import Evidence
from mixcheck.compare.findings import Code, Finding, not_checked
from mixcheck.compare.fits import Fits
from mixcheck.compare.goodness import column_cdf, observed_gap
from mixcheck.compare.rounding import Margin
from mixcheck.core.arrays import Array
from mixcheck.core.spec import COVARIANCE_TYPES, MAX_PARAMETERS
from mixcheck.core.validation import counted
from mixcheck.em.windows import scan

_CLEAR_BIC = 10.0
_NATS_A_ROW = 0.005  # what a correlation of 0.1 gains; less does not matter
_TIMES_EXPECTED = 10
_SURPRISE = 20.0  # chance gives one of the windows this in under 1 in 10,000 data sets
_MOST_CELLS = 1024


def misfit(evidence: Evidence) -> Iterator[Finding]:
    """The first that applies, from the most specific remedy to the least."""
    found = _constraint(evidence) or _shape(evidence) or _strays(evidence)
    fewest = min(len(margin.values) for margin in evidence.margins)
    if found is not None:
        yield found
    elif not np.isfinite(evidence.goodness.gap.size):
        yield not_checked("Goodness of fit", "its statistic is undefined", "Plot the fit.")
    elif fewest <= 3 * evidence.spec.n_components:
        yield not_checked(
            "Goodness of fit",
            f"a column has only {fewest} distinct values, which any such mixture can match",
            "Use a model for categories, or data measured more finely.",
        )


def _constraint(evidence: Evidence) -> Finding | None:
    """Margins and distances barely see a wrong covariance type, so lift it and compare."""
    spec, data, d = evidence.spec, evidence.data, evidence.spec.n_columns
    extra = spec.n_components * (d + d * (d + 1) // 2 + 1) - 1 - spec.n_parameters
    if not extra or spec.n_parameters + extra > MAX_PARAMETERS:
        return None
    free = Fits(data, replace(spec, covariance=COVARIANCE_TYPES["full"]), evidence.fits.seed)
    found = free.searcher(spec.n_components).climb_from(evidence.mle.mixture.take(None))
    gain = found.maxima[0].log_likelihood - evidence.mle.log_likelihood if found.maxima else 0
    lower = 2 * gain - extra * np.log(data.n)
    if lower < _CLEAR_BIC or gain < _NATS_A_ROW * data.n:
        return None
    return Finding(
        Code.MISFIT,
        f"The components' covariances are not {spec.covariance.name}: with full covariance, BIC "
        f"is lower by {lower:.0f}.",
        "Check full covariance, or compare the types with select.",
    )


def _shape(evidence: Evidence) -> Finding | None:
    goodness, fits, k = evidence.goodness, evidence.fits, evidence.spec.n_components
    if not goodness.misfits:
        return None
    gap, what = goodness.gap, "the rows' distances from their components"
    if gap.column is not None:
        what = evidence.data.names[gap.column]
    advice = "One more component does not mend it. Try another family, or compare with select."
    larger = fits.best(k + 1) if fits.allows(k + 1) else None
    if larger is not None:
        components, rng = fits.searcher(k + 1).components, evidence.rng(2)
        left = observed_gap(components, larger.mixture, evidence.data, evidence.margins, rng)
        if left.size < goodness.chance_size:
            advice = (
                f"Check K={k + 1}, which closes the gap. If the added component only fills a "
                "skewed tail, another family may be the better answer."
            )
    return Finding(
        Code.MISFIT,
        f"The mixture does not describe {what}: cumulative probabilities are off by up to "
        f"{gap.largest:.1%}, more than chance explains "
        f"(Anderson-Darling, p = {goodness.p_value:.3g}).",
        advice,
    )


def _strays(evidence: Evidence) -> Finding | None:
    """An outlier or a small cluster moves no cumulative probability far, but can bend a scale."""
    data, mle = evidence.data, evidence.mle.mixture
    for column, margin in enumerate(evidence.margins):
        values, cuts = margin.values, _cuts(margin)
        edges = np.concatenate([[-np.inf], (values[cuts - 1] + values[cuts]) / 2, [np.inf]])
        starts, stops = np.append(0, cuts), np.append(cuts, len(values))
        counts = np.add.reduceat(margin.counts, starts)
        windows = scan(counts, column_cdf(evidence.components, mle, data.scaling, edges, column))
        surprise = windows.surprise * (windows.observed > _TIMES_EXPECTED * windows.expected)
        worst = surprise.argmax()
        if surprise[worst] > _SURPRISE:
            low, high = (
                values[starts[windows.first[worst]]],
                values[stops[windows.stop[worst] - 1] - 1],
            )
            place = f"at {low:.6g}" if low == high else f"from {low:.6g} to {high:.6g}"
            rows = round(windows.observed[worst] * data.n / counts.sum())
            return Finding(
                Code.MISFIT,
                f"The mixture does not explain {counted(rows, 'row')} with {data.names[column]} "
                f"{place}, where it expects under a tenth as many.",
                "Such rows can bend a component. Refit without them if they are errors; otherwise "
                f"check K={len(mle.weights) + 1}, or a family with heavier tails.",
            )
    return None


def _cuts(margin: Margin) -> Array:
    """The values that start a new cell: at even steps of rank and of value, and after wide gaps."""
    values = margin.values
    if len(values) <= 3 * _MOST_CELLS:
        return np.arange(1, len(values))
    by_rank = np.linspace(0, len(values), _MOST_CELLS, dtype=int)
    by_value = np.searchsorted(values, np.linspace(values[0], values[-1], _MOST_CELLS))
    by_gap = 1 + np.flatnonzero(_is_wide_gap(values))
    return np.unique(np.concatenate([by_rank, by_value, by_gap]).clip(1, len(values) - 1))


def _is_wide_gap(values: Array) -> Array:
    gaps = np.diff(values)
    gaps.partition(-_MOST_CELLS)  # in place, and then refilled, as the rows may be very many
    narrowest = gaps[-_MOST_CELLS]
    return np.subtract(values[1:], values[:-1], out=gaps) > narrowest
