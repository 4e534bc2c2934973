"""Are some values repeated more often than rounding explains?"""

from collections.abc import Iterator

import numpy as np
from scipy import special

from mixcheck.compare.evidence import Evidence
from mixcheck.compare.findings import Code, Finding, figure, indices, listed
from mixcheck.compare.goodness import column_cdf
from mixcheck.compare.rounding import Margin
from mixcheck.core.arrays import Array
from mixcheck.em import density

_TIMES_EXPECTED = 3
_TIMES_NEIGHBOURS = 2
_HEAP_P_VALUE = 0.001
_MOST_CANDIDATES = 20_000
_MOST_NAMED = 3


def ties(evidence: Evidence) -> Iterator[Finding]:
    data, local = evidence.data, evidence.data.parts.local
    for column, margin in enumerate(evidence.margins):
        heaps, expected = _heaps(evidence, margin, column)
        if not len(heaps):
            continue
        scale = data.n / local.table.n  # above 1 if only a sample is at hand
        named = listed(
            f"{scale * margin.counts[heap]:,.0f} rows at {margin.values[heap]:.6g} "
            f"(the fit expects {figure(scale * due, 2)})"
            for heap, due in zip(heaps[:_MOST_NAMED], expected, strict=False)
        )
        more = f", and {len(heaps) - _MOST_NAMED} more heaps" if len(heaps) > _MOST_NAMED else ""
        heaped = np.isin(local.raw[:, column], margin.values[heaps[:_MOST_NAMED]])
        rows = local.table.values[heaped]
        owners = density.memberships(evidence.components, evidence.mle.mixture, rows).argmax(axis=0)
        yield Finding(
            Code.TIES,
            f"Values of {data.names[column]} are heaped beyond what rounding explains: "
            f"{named}{more}.",
            "Find out why: a default, a limit or a code for 'unknown'. Heaps pull components "
            "towards them, so refit without those rows and compare.",
            indices(owners),
        )


def _heaps(evidence: Evidence, margin: Margin, column: int) -> tuple[Array, Array]:
    """The indices of heaped values, the largest first, and the counts expected there."""
    repeated = np.flatnonzero(margin.counts > 2)
    index = repeated[np.argsort(-margin.counts[repeated], kind="stable")[:_MOST_CANDIDATES]]
    values, counts, half = margin.values[index], margin.counts[index], margin.gaps_at(index) / 2
    # A value's cell reaches half a step each way, or halfway to a more distant neighbour.
    below = (values - margin.values[np.maximum(index - 1, 0)]) / 2
    above = (margin.values[np.minimum(index + 1, len(margin.values) - 1)] - values) / 2
    edges = values + np.array([-np.maximum(half, below), np.maximum(half, above)])
    low, high = column_cdf(
        evidence.components, evidence.mle.mixture, evidence.data.scaling, edges, column
    )
    expected = margin.counts.sum() * np.maximum(high - low, 0)
    # One row had to be there for the value to be looked at, so only the others are evidence.
    p_values = special.gammainc(counts - 1, expected) * len(margin.values)
    heaped = (counts > _TIMES_EXPECTED * expected) & (p_values < _HEAP_P_VALUE)
    # Where the neighbours are as crowded, the fault is the fit's and `misfit` names it.
    heaped &= counts > _TIMES_NEIGHBOURS * margin.counts_around(index)
    return index[heaped], expected[heaped]
