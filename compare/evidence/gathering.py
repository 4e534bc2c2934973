"""Gather the evidence that EM alone can give."""

from dataclasses import replace

import numpy as np

from mixcheck.compare.evidence import crowding
from mixcheck.compare.evidence.goodness import goodness_of_fit
from mixcheck.compare.evidence.groups import group_shift
from mixcheck.compare.evidence.outliers import outliers
from mixcheck.compare.evidence.records import Evidence, Rival, Unseen
from mixcheck.compare.evidence.shapes import rival_of, smaller_mixtures
from mixcheck.compare.evidence.shares import measure_shares
from mixcheck.compare.fit import Choice
from mixcheck.compare.fitter import Fitted
from mixcheck.compare.quantities import quantities
from mixcheck.core.data.observations import WINDOW
from mixcheck.core.progress import report
from mixcheck.em.search.regroup import spare_first


def em_evidence(choice: Choice) -> Evidence:
    fitted, rows = choice.fitted, choice.as_given
    data, model = fitted.data, fitted.model
    known = Evidence(model, data.names, data.n, fitted.starts, grid=choice.grid)
    if not fitted.search.maxima:
        return replace(known, heaps=crowding.heaps(rows, None, data), outliers=outliers(rows))
    report("Diagnostics")
    fit, mle, shares = fitted.distribution(), fitted.mle.mixture, measure_shares(fitted)
    n_values = min(len(each.values) for each in rows.margins)
    return replace(
        known,
        quantities=quantities(fitted.layout),
        heaps=crowding.heaps(rows, fit, data),
        goodness=goodness_of_fit(fitted),
        fewest_values=n_values if rows.local.all_exact else data.n_distinct,
        strays=crowding.strays(rows, fit, data.n),
        gross=choice.gross_outliers,
        edge=crowding.sharp_edge(rows, fit),
        group_shift=group_shift(fitted),
        rivals=(*shares.rivals, *smaller_mixtures(fitted, choice.fitter)),
        spare_first=tuple(spare_first(fitted.layout, mle, fitted.anchors.points).tolist()),
        shares=shares,
        unseen=_unseen(fitted),
    )


def one_more(choice: Choice) -> Rival | None:
    """The same family with one more component."""
    fitted = choice.fitted
    larger = choice.fitter.resized(fitted.model, fitted.model.n_components + 1)
    return None if larger is None else rival_of(fitted, larger)


def _unseen(fitted: Fitted) -> Unseen | None:
    """How much of each component lies beyond the censoring limits or the truncation window."""
    rows = fitted.source.local
    if rows.n_columns > 1 or (rows.all_exact and not rows.truncated):
        return None
    ends = np.append(rows.lower, rows.upper)
    ends = ends[np.isfinite(ends)]
    below, above = map(rows.column, WINDOW)
    low = ends.min() if (rows.lower == -np.inf).any() else below.min()
    high = ends.max() if (rows.upper == np.inf).any() else above.max()
    parts = [fitted.distribution().component(k) for k in range(fitted.model.n_components)]
    shares = [(part.cdf(np.array([low])) + part.sf(np.array([high])))[0] for part in parts]
    return Unseen(float(low), float(high), np.array(shares))
