"""A result as HTML: one self-contained page, or a compact fragment for a notebook."""

from collections.abc import Iterator
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from mixcheck import display
from mixcheck.compare.findings import MEANINGS, Code, Verdict
from mixcheck.core.validation import counted
from mixcheck.display import Grid
from mixcheck.files import atomic_write
from mixcheck.models.prior import Prior
from mixcheck.printable import printable

if TYPE_CHECKING:
    from mixcheck.result import Result

_MOST_NAMES_IN_HEADING = 3
_ROWS_KEPT = {
    "summary": "The pictures use a weighted summary of the rows.",
    "sample": "The pictures use a random sample of the rows.",
}


def write(result: "Result", path: str | Path) -> None:
    with atomic_write(path) as temporary:
        temporary.write_text(page(result), encoding="utf-8")


def page(result: "Result") -> str:
    """The whole report. It holds its own styles and pictures, and no script."""
    from mixcheck.plots.gallery import gallery

    kept = _ROWS_KEPT.get(result.rows_kept)
    return (
        _environment()
        .get_template("report.html")
        .render(
            **_summary(result),
            pictures=gallery(result),
            kept=kept,
            modes=display.modes(result),
            identifiability=display.identifiability(result),
            unmatched=_unmatched_estimate(result),
            sampling=display.sampling_line(result),
            switching=_switching(result),
            goodness=_goodness(result),
            priors=list(_priors(result)),
            recipe=(result.command or python_call(result)).split("\n"),
        )
    )


def fragment(result: "Result") -> str:
    """The verdict, the findings and the main tables, in the colours of the page around them."""
    return _environment().get_template("notebook.html").render(_summary(result))


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _visible(value: Any) -> Any:
    """Control characters are spelt out. Markup, a subclass, is the templates' own and stays."""
    return printable(value) if type(value) is str else value


def _summary(result: "Result") -> dict[str, Any]:
    worst_first, names, notes = list(Verdict), result.names, list(result.notes)
    if len(names) > _MOST_NAMES_IN_HEADING:
        notes.insert(0, f"Columns: {', '.join(names)}.")
        names = (f"{len(names)} columns",)
    if result.n_skipped:
        notes.append(f"Skipped: {counted(result.n_skipped, 'row')} with an empty cell.")
    if result.estimate is not None:
        notes.append("The verdict is on your estimate.")
    return {
        "result": result,
        "heading": display.model_line(result.spec, names, result.n),
        "notes": notes,
        "meaning": MEANINGS[result.verdict],
        "findings": sorted(result.findings, key=lambda each: worst_first.index(each.verdict)),
        "comparison": display.comparison(result),
        "estimate": display.estimate(result),
        "weights": display.weight_intervals(result),
    }


def _unmatched_estimate(result: "Result") -> Grid | None:
    """The fit that was judged, when there is no MLE to set it beside."""
    if result.estimate is None or result.mle is not None:
        return None
    return display.fit(result.spec, result.names, result.estimate)


def _switching(result: "Result") -> str | None:
    sampling = result.sampling
    if sampling is None or result.n_components == 1:
        return None
    return (
        "The numbering of components is arbitrary, so the sampler's draws are renumbered to match "
        f"the MLE. Labels {'differed' if sampling.switched_between_chains else 'agreed'} between "
        f"chains, and switched within them in {sampling.switched_within_chains:.1%} of draws."
    )


def _goodness(result: "Result") -> str | None:
    if result.goodness is None:
        return None
    gap, p_value = result.goodness.gap, result.goodness.p_value
    what = "the rows' distances from their components"
    if gap.column is not None:
        what = result.names[gap.column]
    judgement = "too little to matter"
    if p_value is not None:
        reach = "more than" if result.goodness.misfits else "no more than"
        judgement = f"{reach} chance explains (Anderson-Darling, p = {p_value:.3g})"
    if not result.goodness.misfits and Code.MISFIT in {each.code for each in result.findings}:
        judgement += ". The misfit above comes from a sharper test"
    return (
        f"For {what}, the fit's cumulative probabilities differ from the data's by up to "
        f"{gap.largest:.1%}: {judgement}."
    )


def _priors(result: "Result") -> Iterator[tuple[str, str]]:
    prior, spec = result.prior, result.spec
    data = "the log data" if spec.family.positive else "the data"
    center = f"mean of {data}" if prior.center is None else f"{prior.center:g}"
    spread = f"sd of {data}" if prior.spread is None else f"{prior.spread:g}"
    if spec.n_components > 1:
        yield "Weights", f"Dirichlet({prior.weight_concentration:g})"
    yield "Locations", f"Normal({center}, {prior.location_width:g} · {spread})"
    median = f"log({spread} / {spec.n_components})"
    yield "Log scales", f"Logistic around {median}, with sd {prior.log_scale_sd:g}"
    if spec.correlated:
        yield "Correlations", f"LKJ({prior.correlation_concentration:g})"


def python_call(result: "Result") -> str:
    """The call that gives this result, with names in place of the data that were passed."""
    arguments = ["x", f"family={result.family!r}", f"n_components={result.n_components}"]
    if result.covariance_type not in (None, "full"):
        arguments.append(f"covariance_type={result.covariance_type!r}")
    if result.weighted:
        arguments.append("sample_weight=sample_weight")
    if result.estimate is not None:
        arguments.append("estimate=estimate")
    changed = [
        f"{field.name}={getattr(result.prior, field.name)!r}"
        for field in fields(Prior)
        if getattr(result.prior, field.name) != field.default
    ]
    if changed:
        arguments.append(f"prior=mixcheck.Prior({', '.join(changed)})")
    arguments.append(f"random_state={result.seed}")
    if result.max_draws is not None:
        arguments.append(f"max_draws={result.max_draws}")
    added = [repr(i.method) for i in result.intervals if i.method not in ("wald", "posterior")]
    ending = f".with_intervals({', '.join(added)})" if added else ""
    return "\n".join(["mixcheck.check(", *(f"    {each}," for each in arguments), f"){ending}"])
