"""What the commands fit, select, prune and relabel print."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Group

from mixcheck.display import fits
from mixcheck.display.grids import Grid
from mixcheck.terminal.layout import lines, paragraphs, table, text

if TYPE_CHECKING:  # each command should import only its own
    from mixcheck.compare.relabelling.relabel import Relabelling
    from mixcheck.compare.selection.candidates import Selection
    from mixcheck.compare.selection.prune import Pruned


def show_fit(fit: Any, n_skipped: int = 0) -> Group:
    starts = fit.starts
    collapsed = f", and {starts.collapsed} collapsed" if starts.collapsed else ""
    closing = [
        f"Log-likelihood {fit.mle.log_likelihood:.3f}; BIC {fit.bic:.1f}.",
        f"{starts.at_mle} of {starts.total} starts reached this maximum{collapsed}.",
        "To learn whether it can be trusted, run mixcheck check with the same options.",
    ]
    return paragraphs(
        [
            lines([fits.model_line(fit.model, fit.names, fit.n, n_skipped), *fit.notes]),
            table(fits.components(fit.model, fit.names, fit.mle)),
            table(fits.group_weights(fit.groups, fit.mle)),
            lines(closing),
        ]
    )


def show_selection(chosen: "Selection", n_skipped: int = 0) -> Group:
    heading = f"Mixtures fitted to {fits.rows_line(chosen.names, chosen.n, n_skipped)}"
    return paragraphs(
        [
            lines([heading, *chosen.notes]),
            table(fits.candidates(chosen.table)),
            text(chosen.message, "bold"),
        ]
    )


def show_pruned(pruned: "Pruned", n_skipped: int = 0) -> Group:
    model, names = pruned.model, pruned.names
    closing = f"{pruned.n_occupied} of {pruned.max_components} components stayed occupied."
    if pruned.n_occupied == pruned.max_components:
        closing += " None was pruned, so start from more."
    return paragraphs(
        [
            lines([fits.model_line(model, names, pruned.n, n_skipped), *pruned.notes]),
            table(fits.components(model, names, pruned.parameters)),
            text(closing, "bold"),
        ]
    )


def show_relabelling(fixed: "Relabelling", output: Path | None = None, n_skipped: int = 0) -> Group:
    shares = zip(fixed.switching.by_component, fixed.certainty, strict=True)
    rows = [[str(k), f"{moved:.1%}", f"{sure:.1%}"] for k, (moved, sure) in enumerate(shares, 1)]
    skipped = f"Rows of the data with an empty cell, skipped: {n_skipped:,}." if n_skipped else None
    where = "Add --output PATH to keep the result." if output is None else f"Written to {output}."
    return paragraphs(
        [
            lines([*repr(fixed).splitlines(), skipped]),
            table(Grid("Components", ["", "switched", "label sure"], rows)),
            text(where),
        ]
    )
