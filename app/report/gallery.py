"""The report's pictures, as SVG with their captions. Nothing here goes through pyplot."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure

from mixcheck import plots
from mixcheck.core import thresholds
from mixcheck.core.errors import UnavailableError
from mixcheck.display.shares import has_shares
from mixcheck.plots.column import Column
from mixcheck.plots.lifetimes import estimate_name, is_life_test
from mixcheck.plots.quantiles import has_band
from mixcheck.plots.scatter import MOST_COLUMNS, MOST_POINTS, telling_columns
from mixcheck.plots.shares import MOST_GROUPS
from mixcheck.plots.uncertainty import MOST_PARAMETERS
from mixcheck.result import Result

Draw = Callable[..., Any]

# In inches. A half is still legible across a phone, and two fit side by side on paper.
_WIDE, _HALF, _SMALL = 7.8, (4.3, 3.0), (2.1, 1.5)
_SETTINGS = {
    "font.size": 10.0,
    "svg.fonttype": "none",  # the browser has fonts for scripts that matplotlib lacks
    "svg.hashsalt": "mixcheck",  # the same result gives the same page
}


class Picture(NamedTuple):
    address: str  # a data URI
    caption: str
    layout: str = "halves"  # or "wide" or "small"
    narrow_address: str | None = None  # the same picture, laid out for a phone


def gallery(result: Result, lead_only: bool = False) -> dict[str, list[Picture]]:
    """The pictures that this result allows, by section of the report."""
    sections: dict[str, Callable[[Result], Iterator[Picture]]] = {
        "verdict": partial(_overview, for_phones=not lead_only)
    }
    if result.mle is not None and not lead_only:
        sections |= {
            "groups": _groups,
            "shapes": _shapes,
            "weights": _weights,
            "fit": _fit,
            "parameters": _parameters,
            "modes": _modes,
            "labels": _labels,
            "identifiability": _identifiability,
        }
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        return {name: list(pictures(result)) for name, pictures in sections.items()}


def _svg(
    draw: Draw, result: Result, size: tuple[float, float], shape: tuple[int, int] = (1, 1)
) -> str:
    figure, buffer = Figure(size, layout="constrained"), io.BytesIO()
    draw(result, figure.subplots(*shape))
    figure.savefig(buffer, format="svg", dpi=200, metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()


def _half(draw: Draw, result: Result, caption: str, height: float = _HALF[1]) -> Picture:
    return Picture(_svg(draw, result, (_HALF[0], height)), caption)


def _wide(draw: Draw, result: Result, caption: str, height: float, n_rows: int = 1) -> Picture:
    wide, narrow = (_svg(draw, result, (w, height), (n_rows, 1)) for w in (_WIDE, _HALF[0]))
    return Picture(wide, caption, "wide", narrow)


def _overview(result: Result, for_phones: bool) -> Iterator[Picture]:
    draw: Draw = plots.overview
    height = 3.3
    if len(result.names) > 1:
        draw, height = partial(plots.clusters, columns=telling_columns(result, 2)), 4.0
        caption = " ".join(_scatter_caption(result))
    else:
        caption = _survival_caption(result) if is_life_test(result) else _density_caption(result)
    if result.mle is None:
        caption = "The data. No fit of ours is drawn, since every start collapsed."
    if result.rows_kept != "all":
        kept = "random sample" if result.rows_kept == "sample" else "weighted summary"
        caption += f" The pictures use a {kept} of the rows."
    on_phone = _svg(draw, result, (_HALF[0], 3.3)) if for_phones else None
    yield Picture(_svg(draw, result, (_WIDE, height)), caption, "wide", on_phone)


def _density_caption(result: Result) -> str:
    caption = "The data (grey), each numbered component, and their sum (MLE)."
    if result.posterior is not None:
        caption += " The band is the robust 95% interval at each point."
    if Column.of(result).log:
        caption += " The axis is logarithmic; areas still show shares."
    return caption


def _survival_caption(result: Result) -> str:
    shown = Column.of(result)
    name = estimate_name(shown)
    seen = "the data" if name == "data" else f"the {name} estimate, which assumes no model"
    caption = f"The fitted survival curve (MLE), over {seen}."
    if result.n_components > 1:
        caption += " The colours split its fall among the components."
    if (shown.rows.column("truncated_below") > shown.window[0]).any():
        caption += " Rows enter late, so one early event can lower the whole of that estimate."
    return caption


def _scatter_caption(result: Result) -> Iterator[str]:
    yield "Rows by their likeliest component. Ellipses hold 50% and 95% of a component."
    if len(result.names) > 2 and result.n_components > 1:
        yield f"Of {len(result.names)} columns, these two tell the components apart best."
    if np.isnan(result.rows.values[:, telling_columns(result, 2)]).any():
        yield "Ticks on an axis are rows that lack the other cell."
    if len(result.rows) > MOST_POINTS:
        yield f"A sample of {MOST_POINTS:,} rows is drawn."


def _groups(result: Result) -> Iterator[Picture]:
    if result.groups and has_shares(result):
        count = min(len(result.groups), MOST_GROUPS)
        length = 1.0 + count * max(0.65, 0.15 * result.n_components)
        draw = partial(plots.groups, column=telling_columns(result, 1)[0])
        caption = "Each group's shares, and its data with the shared components."
        if count < len(result.groups):
            caption += f" These are the first {count} of {len(result.groups)} groups."
        wide = _svg(draw, result, (_WIDE, length), (1, 2))
        yield Picture(wide, caption, "wide", _svg(draw, result, (_HALF[0], 2 * length), (2, 1)))


def _shapes(result: Result) -> Iterator[Picture]:
    if has_shares(result) and result.shares and result.shares.rivals:
        length = 1 + (len(result.shares.rivals) + 2) * max(0.3, 0.12 * result.n_components)
        caption = "The interval to report, and each shape's own. Pale ones are ruled out."
        yield _wide(plots.shapes, result, caption, length)


def _weights(result: Result) -> Iterator[Picture]:
    if result.n_components > 1:
        height = max(_HALF[1], 1 + 0.4 * result.n_components)
        yield _half(plots.weights, result, "Each component's weight, by each method.", height)
        caption = "How sure the MLE is of a row's component."
        if result.posterior is not None and len(result.names) == 1:
            caption += " Bands hold 95% of the posterior."
        yield _half(plots.memberships, result, caption)


def _fit(result: Result) -> Iterator[Picture]:
    d = min(len(result.names), MOST_COLUMNS)
    if d > 2:
        which = "each column" if d == len(result.names) else f"the {d} most telling columns"
        caption = f"The fit in {which}, alone and in pairs."
        yield Picture(_svg(plots.overview, result, (_WIDE, 7.0), (d, d)), caption, "wide")
    if is_life_test(result):
        yield _half(plots.density, result, _density_caption(result))
        caption = "The hazard: the rate of events among those that have lasted so far."
        yield _half(plots.hazard, result, caption)
    elif len(result.names) == 1 and estimate_name(Column.of(result)) != "data":
        yield _half(plots.survival, result, _survival_caption(result))
    worst = None if result.goodness is None else result.goodness.gap.column
    columns = sorted(range(len(result.names)), key=lambda column: column != worst)[:4]
    for shown in (Column(result, column) for column in sorted(columns)):
        reading = "A long run of points outside the band is something that the mixture misses."
        if not has_band(shown):
            reading = f"They are those of the {estimate_name(shown)} estimate, and have no band."
        with suppress(UnavailableError):
            caption = f"Quantiles of {shown.name}. {reading}"
            yield _half(partial(plots.qq, column=shown.index), result, caption)


def _parameters(result: Result) -> Iterator[Picture]:
    for row, summary in enumerate(result.parameters[:MOST_PARAMETERS]):
        drawn = _svg(partial(plots.parameter, row=row), result, _SMALL)
        yield Picture(
            drawn, f"The estimates of {summary.quantity.describe(result.names)}.", "small"
        )


def _modes(result: Result) -> Iterator[Picture]:
    """Neither is worth its room if all starts agree, or if the winner began at the top."""
    starts, heights = result.starts, result.log_likelihood_history
    if len(result.modes) != 1 or starts.collapsed or starts.abandoned:
        yield _half(plots.maxima, result, "Where EM's starts ended.")
    if len(heights) and heights[-1] - heights[0] > thresholds.SAME_HEIGHT:
        yield _half(plots.history, result, "The progress of the start that won.")


def _labels(result: Result) -> Iterator[Picture]:
    if result.posterior is not None and result.n_components > 1:
        caption = "The sampler's chains, end to end. After relabelling, a colour keeps its level."
        yield _wide(plots.traces, result, caption, 3.8, n_rows=2)


def _identifiability(result: Result) -> Iterator[Picture]:
    several = result.n_components > 1
    if several and result.posterior is not None and result.weakest_direction:
        caption = (
            "The two parameters that the weakest direction moves most. A long, thin or split "
            "cloud means that the data fix only a combination of them."
        )
        yield _half(plots.weakest_direction, result, caption)
    if result.criteria["bic"].count() > 1:
        caption = "BIC for each K that was tried, with the best ringed. Use select to try more."
        yield _half(plots.criteria, result, caption)
