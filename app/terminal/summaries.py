"""What the commands fit, select, prune and relabel print."""

from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Group

from mixcheck.compare.thresholds import MAX_RHAT
from mixcheck.display import fits
from mixcheck.display.grids import Grid
from mixcheck.terminal.layout import lines, paragraphs, table, text

if TYPE_CHECKING:  # each command should import only its own
    from mixcheck.compare.fit import Fit
    from mixcheck.compare.relabelling.relabel import Relabelling
    from mixcheck.compare.selection.candidates import Selection
    from mixcheck.compare.selection.prune import Pruned


def show_fit(fit: "Fit", n_skipped: int = 0) -> Group:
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
        [text(heading), table(fits.candidates(chosen.table)), text(chosen.message, "bold")]
    )


def show_pruned(pruned: "Pruned", n_skipped: int = 0) -> Group:
    model, names = pruned.model, pruned.names
    closing = f"{pruned.n_occupied} of {pruned.max_components} components stayed occupied."
    if pruned.n_occupied == pruned.max_components:
        closing += " None was pruned, so start from more."
    return paragraphs(
        [
            text(fits.model_line(model, names, pruned.n, n_skipped)),
            table(fits.components(model, names, pruned.parameters)),
            text(closing, "bold"),
        ]
    )


def show_relabelling(fixed: "Relabelling", output: Path | None = None, n_skipped: int = 0) -> Group:
    switching = fixed.switching
    rows = [
        [str(k + 1), f"{switched:.1%}", f"{sure:.1%}"]
        for k, (switched, sure) in enumerate(
            zip(switching.by_component, fixed.certainty, strict=True)
        )
    ]
    heading = [
        f"R-hat went from {fixed.rhat_before:.3f} to {fixed.rhat_after:.3f}.",
        f"Labels {'differed' if switching.between_chains else 'agreed'} between chains, and "
        f"switched within them in {switching.within_chains:.1%} of draws.",
        f"R-hat is still above {MAX_RHAT}: the chains are too short, or sit in different modes."
        if fixed.rhat_after > MAX_RHAT
        else None,
        f"Rows of the data with an empty cell, skipped: {n_skipped:,}." if n_skipped else None,
    ]
    where = "Add --output PATH to keep the result." if output is None else f"Written to {output}."
    recoded = f" Recoded: {', '.join(fixed.recoded)}." if fixed.recoded else ""
    closing = f"Permuted: {', '.join(fixed.permuted)}.{recoded} {where}"
    return paragraphs(
        [
            lines(heading),
            table(Grid("Components", ["", "switched", "label sure"], rows)),
            text(closing),
        ]
    )
