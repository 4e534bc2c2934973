"""Fill the templates with the answer, the findings and the evidence."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from mixcheck.compare.result import Result
from mixcheck.core.wording import counted, listed
from mixcheck.display import answer, evidence, fits, recipes, shares
from mixcheck.display.grids import INDENT
from mixcheck.files.output import atomic_write
from mixcheck.plots.style import color_of
from mixcheck.printable import printable
from mixcheck.report import gallery

_MOST_CARDS = 6
_ROWS_KEPT = {
    "summary": "The pictures use a weighted summary of the rows.",
    "sample": "The pictures use a random sample of the rows.",
}


def write(result: Result, path: str | Path) -> None:
    with atomic_write(path) as temporary:
        temporary.write_text(page(result), encoding="utf-8")


def page(result: Result) -> str:
    """The whole report. It holds its own styles and pictures, and no script."""
    cards = _cards(result)
    details = {
        "pictures": gallery.gallery(result),
        "cards": cards,
        "weights_are_carded": any(card.components for card in cards),
        "kept": _ROWS_KEPT.get(result.data.rows_kept),
        "modes": evidence.modes(result),
        "identifiability": evidence.identifiability(result),
        "sampling": evidence.sampling_line(result),
        "switching": evidence.switching_line(result),
        "goodness": evidence.goodness_line(result),
        "priors": list(evidence.priors(result)),
        "recipe": (result.provenance.command or recipes.python_call(result)).split("\n"),
    }
    return _environment().get_template("report.html").render(_summary(result) | details)


def fragment(result: Result) -> str:
    """The answer, one picture and the findings, in the colours of the page around them."""
    template = _environment().get_template("notebook.html")
    return template.render(_summary(result), pictures=gallery.gallery(result, lead_only=True))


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
    environment.globals |= {
        "color_of": color_of,
        "typical": shares.typical,
        "listed": listed,
        "INDENT": INDENT,
        "is_aside": answer.is_aside,
        "HARMLESS": answer.HARMLESS,
    }
    return environment


def _visible(value: Any) -> Any:
    """Control characters are spelt out. Markup, a subclass, is the templates' own and stays."""
    return printable(value) if type(value) is str else value


def _summary(result: Result) -> dict[str, Any]:
    notes, has_shares = answer.notes(result), answer.has_shares(result)
    if result.provenance.n_skipped:
        notes.append(f"Skipped: {counted(result.provenance.n_skipped, 'row')} with an empty cell.")
    return {
        "result": result,
        "heading": fits.model_line(result.request.model, result.names, result.data.n),
        "notes": notes,
        "sentences": answer.sentences(result),
        "shares": shares.share_grid(result) if has_shares else None,
        "only_component": fits.only_component(result.request.model, result.names, result.mle),
        "groups": shares.group_grid(result) if has_shares else None,
        "basis": answer.basis(result),
        "meaning": answer.meaning(result),
        "passed": answer.passed_checks(result),
        "call": recipes.next_call(result),
        "comparison": evidence.comparison(result),
        "estimate": evidence.estimate(result),
        "their_draws": evidence.their_draws(result),
        "methods": evidence.methods(result),
        "shapes": evidence.shapes(result),
    }


def _cards(result: Result) -> list[shares.Share]:
    """The few shares that deserve large type. Weights that only describe a shape do not."""
    if result.mle is None or answer.is_unusable(result):
        return []
    clusters = shares.of_parts(result) if 1 < len(result.shares.clusters) <= _MOST_CARDS else []
    return [*shares.of_point_mass(result)[:1], *clusters]
