"""Which weights are plainly counts or sampling weights, and which the user must name."""

import numpy as np
import pytest

from mixcheck import InputError, Observations
from mixcheck.core.data.source import Source

RNG = np.random.default_rng(0)
X, PEOPLE = RNG.normal(size=500), RNG.integers(200, 3000, 500)
EDGES = np.linspace(-3, 3, 61)
BINS, COUNTS = Observations(lower=EDGES[:-1], upper=EDGES[1:]), PEOPLE[:60]
SURVIVORS = np.arange(500) == 0


@pytest.mark.parametrize(
    ("rows", "weights", "kind"),
    [
        (BINS, COUNTS, "counts"),
        (EDGES[1:], COUNTS, "counts"),
        (np.indices((8, 8)).reshape(2, -1).T, PEOPLE[:64], "counts"),
        (X[:20], PEOPLE[:20], "counts"),
        (X, 1 + PEOPLE % 3, "counts"),
        (Observations(X, event=~SURVIVORS), 1 + 9000 * SURVIVORS, "counts"),
        (X, PEOPLE + 0.5, "sampling"),
        (X.round(), PEOPLE + 0.5, "sampling"),
    ],
)
def test_what_is_plain(rows, weights, kind):
    assert Source.of(rows, weights).weight_type == kind


@pytest.mark.parametrize(
    ("rows", "weights"),
    [
        (X, PEOPLE),
        (np.sort(X), PEOPLE),
        (X.round(), PEOPLE),
        (Observations(lower=np.floor(X), upper=np.ceil(X)), PEOPLE),
        (Observations(lower=X, upper=X + 1), PEOPLE),
        (BINS, COUNTS + 0.5 * (np.arange(60) == 7)),
        (EDGES[1:], COUNTS / COUNTS.sum()),
    ],
    ids=["survey", "sorted survey", "ages", "brackets", "inspections", "half a count", "shares"],
)
def test_what_is_not_is_refused_until_the_user_says(rows, weights):
    with pytest.raises(InputError, match="weight_type"):
        Source.of(rows, weights)
    counted, sampled = (Source.of(rows, weights, weight_type=t) for t in ("counts", "sampling"))
    assert counted.local.counts.sum() == pytest.approx(weights.sum())
    assert sampled.local.counts.sum() == pytest.approx(weights.sum() ** 2 / (weights @ weights))


def test_partitioned_rows_follow_the_same_rule():
    lazy = pytest.importorskip("dask.array").from_array
    assert Source.of(lazy(EDGES[1:], 20), lazy(COUNTS, 20)).weight_type == "counts"
    with pytest.raises(InputError, match="weight_type"):
        Source.of(lazy(X.round(), 100), lazy(PEOPLE, 100))
