"""The report's pictures, as SVG with their captions. Nothing here goes through pyplot."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import matplotlib.style
from matplotlib.figure import Figure

from mixcheck import plots
from mixcheck.compare.quantities import quantities
from mixcheck.plots.scatter import MOST_COLUMNS, MOST_POINTS
from mixcheck.plots.uncertainty import MOST_PARAMETERS
from mixcheck.result import Result

# In inches. A half is still legible across a phone, and two fit side by side on paper.
_WIDE, _HALF, _SMALL = (7.4, 3.3), (4.3, 3.0), (2.1, 1.5)
_VISIBLE_CLIMB = 0.05  # nats
_SETTINGS = {
    "font.size": 10.0,
    "svg.fonttype": "none",  # the browser has fonts for scripts that matplotlib lacks
    "svg.hashsalt": "mixcheck",  # the same result gives the same page
}


class Picture(NamedTuple):
    address: str  # a data URI
    caption: str
    narrow_address: str | None = None  # the same picture, laid out for a phone


def gallery(result: Result) -> dict[str, list[Picture]]:
    """The pictures that this result allows, by section of the report."""
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        sections = {"overview": _overview}
        if result.mle is not None:
            sections |= {
                "modes": _modes,
                "parameters": _parameters,
                "weights": _weights,
                "labels": _labels,
                "identifiability": _identifiability,
                "fit": _fit,
            }
        return {name: list(pictures(result)) for name, pictures in sections.items()}


def _svg(
    draw: Callable[..., Any],
    result: Result,
    size: tuple[float, float] = _HALF,
    shape: tuple[int, int] = (1, 1),
) -> str:
    figure, buffer = Figure(size, layout="constrained"), io.BytesIO()
    draw(result, figure.subplots(*shape))
    figure.savefig(buffer, format="svg", dpi=200, metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()


def _overview(result: Result) -> Iterator[Picture]:
    d = min(len(result.names), MOST_COLUMNS)
    if d == 1:
        caption = "The data, with each numbered component of the MLE and their sum."
        if result.posterior is not None:
            caption += " The band holds 95% of the posterior's curves."
    else:
        caption = "Rows by their likeliest component. Ellipses hold 50% and 95% of a component."
    if result.mle is None:
        caption = "The data. No fit is drawn, since every start collapsed."
    if d > 1 and len(result.rows) > MOST_POINTS:
        caption += f" A sample of {MOST_POINTS:,} rows is drawn."
    if d < len(result.names):
        caption += f" These are the first {d} of {len(result.names)} columns."
    if d > 2:
        yield Picture(_svg(plots.pairs, result, (7.4, 7.0), (d, d)), caption)
    else:
        draw = plots.density if d == 1 else plots.clusters
        wide, narrow = (_WIDE, _HALF) if d == 1 else ((7.4, 4.2), (4.3, 3.8))
        yield Picture(_svg(draw, result, wide), caption, _svg(draw, result, narrow))


def _parameters(result: Result) -> Iterator[Picture]:
    for row in range(min(len(result.table), MOST_PARAMETERS)):
        name = quantities(result.spec)[row].describe(result.names)
        drawn = _svg(partial(plots.parameter, row=row), result, _SMALL)
        yield Picture(drawn, f"The estimates of {name}.")


def _weights(result: Result) -> Iterator[Picture]:
    if result.n_components > 1:
        height = max(_HALF[1], 1 + 0.4 * result.n_components)
        yield Picture(
            _svg(plots.weights, result, (_HALF[0], height)),
            "The share of the rows that each component accounts for.",
        )
        caption = "How sure the MLE is of a row's component."
        if result.posterior is not None and len(result.names) == 1:
            caption += " Bands hold 95% of the posterior."
        yield Picture(_svg(plots.memberships, result), caption)


def _modes(result: Result) -> Iterator[Picture]:
    """Neither is worth its room if all starts agree, or if the winner began at the top."""
    if len(result.modes) != 1 or result.starts.collapsed or result.starts.abandoned:
        yield Picture(_svg(plots.maxima, result), "Where EM's starts ended.")
    heights = result.log_likelihood_history
    if len(heights) and heights[-1] - heights[0] > _VISIBLE_CLIMB:
        yield Picture(_svg(plots.history, result), "The climb of the start that won.")


def _labels(result: Result) -> Iterator[Picture]:
    if result.posterior is not None and result.n_components > 1:
        wide, narrow = (_svg(plots.traces, result, (w, 3.8), (2, 1)) for w in (_WIDE[0], _HALF[0]))
        caption = "The sampler's chains, end to end. After relabelling, a colour keeps its level."
        yield Picture(wide, caption, narrow)


def _identifiability(result: Result) -> Iterator[Picture]:
    if result.posterior is not None and result.n_components > 1:
        yield Picture(
            _svg(plots.weakest_direction, result),
            "The two parameters that the weakest direction moves most. A long, thin or split "
            "cloud means that the data fix only a combination of them.",
        )
    if result.criteria["bic"].count() > 1:
        caption = "BIC for each K that was tried, with the best ringed. Use select to try more."
        yield Picture(_svg(plots.criteria, result), caption)


def _fit(result: Result) -> Iterator[Picture]:
    worst = None if result.goodness is None else result.goodness.gap.column
    columns = sorted(range(len(result.names)), key=lambda column: column != worst)[:4]
    for column in sorted(columns):
        yield Picture(
            _svg(partial(plots.qq, column=column), result),
            f"Quantiles of {result.names[column]}. A long run of points outside the band is "
            "something that the mixture misses.",
        )
