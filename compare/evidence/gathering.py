"""Gather the evidence that EM alone can give."""

from dataclasses import replace

import numpy as np

from mixcheck.compare.evidence import crowding
from mixcheck.compare.evidence.goodness import goodness_of_fit
from mixcheck.compare.evidence.groups import group_shift
from mixcheck.compare.evidence.outliers import outliers
from mixcheck.compare.evidence.records import Evidence, Rival, Unseen
from mixcheck.compare.evidence.shapes import rival_of, smaller_mixtures
from mixcheck.compare.fit import Choice
from mixcheck.compare.fitter import Solution
from mixcheck.compare.quantities import quantities
from mixcheck.core.data.observations import WINDOW
from mixcheck.core.progress import report
from mixcheck.em.search.regroup import spare_first


def em_evidence(choice: Choice) -> Evidence:
    solution, rows = choice.solution, choice.as_given
    data, model = solution.data, solution.model
    known = Evidence(model, data.names, data.n, solution.starts, grid=choice.grid)
    if not solution.search.maxima:
        return replace(known, heaps=crowding.heaps(rows, None, data), outliers=outliers(rows))
    report("Diagnostics")
    fit, mle, shares = solution.distribution(), solution.mle.mixture, choice.sensitivity.shares
    n_values = min(len(each.values) for each in rows.margins)
    return replace(
        known,
        quantities=quantities(solution.layout),
        heaps=crowding.heaps(rows, fit, data),
        goodness=goodness_of_fit(solution),
        has_exact_rows=n_values > 0,
        fewest_values=n_values if rows.local.all_exact else data.n_distinct,
        strays=crowding.strays(rows, fit, data.n),
        gross=choice.gross_outliers,
        edge=crowding.sharp_edge(rows, fit),
        group_shift=group_shift(solution),
        rivals=(*shares.rivals, *smaller_mixtures(solution, choice.fitter)),
        spare_first=tuple(spare_first(solution.layout, mle, solution.anchors.points).tolist()),
        shares=shares,
        unseen=_unseen(solution),
    )


def one_more(choice: Choice) -> Rival | None:
    """The same family with one more component."""
    solution = choice.solution
    larger = choice.fitter.resized(solution.model, solution.model.n_components + 1)
    return None if larger is None else rival_of(solution, larger)


def _unseen(solution: Solution) -> Unseen | None:
    """How much of each component lies beyond the censoring limits or the truncation window."""
    rows = solution.source.local
    if rows.n_columns > 1 or (rows.all_exact and not rows.truncated):
        return None
    ends = np.append(rows.lower, rows.upper)
    ends = ends[np.isfinite(ends)]
    below, above = map(rows.column, WINDOW)
    low = ends.min() if (rows.lower == -np.inf).any() else below.min()
    high = ends.max() if (rows.upper == np.inf).any() else above.max()
    parts = [solution.distribution().component(k) for k in range(solution.model.n_components)]
    shares = [(part.cdf(np.array([low])) + part.sf(np.array([high])))[0] for part in parts]
    return Unseen(float(low), float(high), np.array(shares))
