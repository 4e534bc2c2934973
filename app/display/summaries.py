"""What fit, select, prune and relabel show."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from mixcheck.display import fits
from mixcheck.display.grids import Grid, Section, Text, untitled

if TYPE_CHECKING:  # each command should import only its own
    from mixcheck.compare.relabelling.relabel import Relabelling
    from mixcheck.compare.selection.candidates import Selection
    from mixcheck.compare.selection.prune import Pruned


def of_fit(fit: Any, n_skipped: int = 0) -> list[Section]:
    starts = fit.starts
    collapsed = f", and {starts.collapsed} collapsed" if starts.collapsed else ""
    return [
        untitled(fits.model_line(fit.model, fit.names, fit.n, n_skipped), *fit.notes),
        untitled(fits.components(fit.model, fit.names, fit.mle)),
        untitled(fits.group_weights(fit.groups, fit.mle)),
        untitled(
            f"Log-likelihood {fit.mle.log_likelihood:.3f}; BIC {fit.bic:.1f}.",
            f"{starts.at_mle} of {starts.total} starts reached this maximum{collapsed}.",
            "To learn whether it can be trusted, run mixcheck check with the same options.",
        ),
    ]


def of_selection(chosen: "Selection", n_skipped: int = 0) -> list[Section]:
    heading = f"Mixtures fitted to {fits.rows_line(chosen.names, chosen.n, n_skipped)}"
    return [
        untitled(heading, *chosen.notes),
        untitled(fits.candidates(chosen.table)),
        untitled(Text(chosen.message, "strong")),
    ]


def of_pruned(pruned: "Pruned", n_skipped: int = 0) -> list[Section]:
    model, names = pruned.model, pruned.names
    closing = f"{pruned.n_occupied} of {pruned.max_components} components stayed occupied."
    if pruned.n_occupied == pruned.max_components:
        closing += " None was pruned, so start from more."
    return [
        untitled(fits.model_line(model, names, pruned.n, n_skipped), *pruned.notes),
        untitled(fits.components(model, names, pruned.parameters)),
        untitled(Text(closing, "strong")),
    ]


def of_relabelling(fixed: "Relabelling", output: Path | None, n_skipped: int = 0) -> list[Section]:
    shares = zip(fixed.switching.by_component, fixed.certainty, strict=True)
    rows = [[str(k), f"{moved:.1%}", f"{sure:.1%}"] for k, (moved, sure) in enumerate(shares, 1)]
    skipped = f"Rows of the data with an empty cell, skipped: {n_skipped:,}." if n_skipped else None
    where = "Add --output PATH to keep the result." if output is None else f"Written to {output}."
    return [
        untitled(*repr(fixed).splitlines(), skipped),
        untitled(Grid("Components", ["", "switched", "label sure"], rows)),
        untitled(where),
    ]
