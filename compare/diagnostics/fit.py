"""Does the mixture describe the data? Four ways in which it may not."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mixcheck.compare.evidence import Evidence
from mixcheck.compare.findings import Code, Finding, not_checked
from mixcheck.compare.fits import Fits
from mixcheck.compare.goodness import column_cdf, observed_gap
from mixcheck.compare.other_families import other_families
from mixcheck.core.errors import InputError
from mixcheck.core.families import Family
from mixcheck.core.spec import COVARIANCE_TYPES
from mixcheck.core.validation import counted
from mixcheck.em.windows import scan

_CLEAR_BIC = 10.0
# The nats a row below which a better model does not matter.
_COVARIANCE_MATTERS = 0.005  # what a correlation of 0.1 gains
_FAMILY_MATTERS = 0.002  # where the gap of a lone component would begin to matter
_TIMES_EXPECTED = 10
_SURPRISE = 20.0  # chance gives one of the windows this in under 1 in 10,000 data sets


def misfit(evidence: Evidence) -> Iterator[Finding]:
    """The first that applies. Family comes last, as any of the others can make one look better."""
    found = _constraint(evidence) or _shape(evidence) or _strays(evidence) or _family(evidence)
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


def _clear_advantage(gain: float, extra_parameters: int, n: float, matters: float) -> float:
    """How much lower another model's BIC is, or 0 if that could be chance or does not matter."""
    lower = 2 * gain - extra_parameters * float(np.log(n))
    return lower if lower >= _CLEAR_BIC and gain >= matters * n else 0


def _better_family(evidence: Evidence) -> tuple[Family, float] | None:
    """The family that BIC clearly prefers at this K, and by how much."""
    if evidence.spec.n_columns > 1:
        return None
    cells = evidence.margins[0].cells
    others = other_families(
        evidence.components, evidence.mle.mixture, evidence.data.scaling, evidence.table, cells
    )
    n = float(cells.counts.sum())
    advantages = [
        (other.family, _clear_advantage(other.gain, other.extra_parameters, n, _FAMILY_MATTERS))
        for other in others
    ]
    return max((pair for pair in advantages if pair[1]), key=lambda pair: pair[1], default=None)


def _family(evidence: Evidence) -> Finding | None:
    better = _better_family(evidence)
    if better is None:
        return None
    family, lower = better
    return Finding(
        Code.MISFIT,
        f"The components' shape is not {evidence.spec.family.title}: with the {family.name} "
        f"family and the same K, BIC is lower by about {lower:.0f}.",
        f"Check the {family.name} family, or compare families with select. Quantiles and tail "
        "probabilities depend on the choice most.",
    )


def _constraint(evidence: Evidence) -> Finding | None:
    """Margins and distances barely see a wrong covariance type, so lift it and compare."""
    spec, data = evidence.spec, evidence.data
    try:
        full = replace(spec, covariance=COVARIANCE_TYPES["full"])
    except InputError:  # over the limit on parameters
        return None
    extra = full.n_parameters - spec.n_parameters
    if not extra:
        return None
    free = Fits(data, full, evidence.fits.seed)
    found = free.searcher(spec.n_components).climb_from(evidence.mle.mixture.take(None))
    gain = found.maxima[0].log_likelihood - evidence.mle.log_likelihood if found.maxima else 0
    lower = _clear_advantage(gain, extra, data.n, _COVARIANCE_MATTERS)
    if not lower:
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
    if better := _better_family(evidence):
        advice += f" At K={k}, the {better[0].name} family fits better."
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
        cells = margin.cells
        below = column_cdf(evidence.components, mle, data.scaling, cells.edges, column)
        windows = scan(cells.counts, below)
        surprise = windows.surprise * (windows.observed > _TIMES_EXPECTED * windows.expected)
        worst = surprise.argmax()
        if surprise[worst] > _SURPRISE:
            low, high = cells.lowest[windows.first[worst]], cells.highest[windows.stop[worst] - 1]
            place = f"at {low:.6g}" if low == high else f"from {low:.6g} to {high:.6g}"
            rows = round(windows.observed[worst] * data.n / cells.counts.sum())
            return Finding(
                Code.MISFIT,
                f"The mixture does not explain {counted(rows, 'row')} with {data.names[column]} "
                f"{place}, where it expects under a tenth as many.",
                "Such rows can bend a component. Refit without them if they are errors; otherwise "
                f"check K={len(mle.weights) + 1}, or a family with heavier tails.",
            )
    return None
