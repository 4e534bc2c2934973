"""A check's document as HTML."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from mixcheck.compare.intervals.summary import Summary
from mixcheck.display import answer, document, shares
from mixcheck.display.grids import INDENT
from mixcheck.files.output import atomic_write
from mixcheck.plots.style import color_of
from mixcheck.printable import printable
from mixcheck.report import gallery
from mixcheck.result import Result

_MOST_CARDS = 6


def write(result: Result, path: str | Path) -> None:
    with atomic_write(path) as temporary:
        temporary.write_text(page(result), encoding="utf-8")


def page(result: Result) -> str:
    """The whole report. It holds its own styles and pictures, and no script."""
    return _render("report.html", result, pictures=gallery.gallery(result), cards=_cards(result))


def fragment(result: Result) -> str:
    """The answer, one picture and the findings, in the colours of the page around them."""
    return _render("notebook.html", result, pictures=gallery.gallery(result, lead_only=True))


def _render(template: str, result: Result, **extras: Any) -> str:
    parts = {"front": document.front(result), "back": document.back(result)}
    heading = document.heading(result)
    return (
        _environment()
        .get_template(template)
        .render(parts, result=result, heading=heading, **extras)
    )


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parents[1] / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"color_of": color_of, "shares": shares, "INDENT": INDENT}
    return environment


def _visible(value: Any) -> Any:
    """Control characters are spelt out. Markup, a subclass, is the templates' own and stays."""
    return printable(value) if type(value) is str else value


def _cards(result: Result) -> list[Summary]:
    """The few shares that deserve large type. Weights that only describe a shape do not."""
    if result.mle is None or answer.is_unusable(result):
        return []
    are_groups = 1 < len(shares.clusters_of(result)) <= _MOST_CARDS
    return [each for each in shares.to_report(result) if are_groups or not each.quantity.components]
