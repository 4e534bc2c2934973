"""The level and the power of the bootstrap likelihood-ratio test."""

import numpy as np
import pytest
from scipy import stats
from support import TWO_GAMMAS

import mixcheck
from mixcheck.compare.selection import likelihood_ratio


def p_value(x, family="gaussian", **options):
    return mixcheck.select(x, family, [1, 2], lrt=True, **options).table["lrt_p"][1]


def test_it_stops_at_the_true_k():
    p_values = mixcheck.select(TWO_GAMMAS, "gamma", range(1, 4), lrt=True).table["lrt_p"]
    assert np.isnan(p_values[0])
    assert p_values[1] == 0.01
    assert p_values[2] > 0.2


@pytest.mark.parametrize(("n", "narrow"), [(300, 14), (5000, 60)], ids=["rows", "summarised"])
def test_a_small_narrow_component_is_significant(n, narrow):
    rng = np.random.default_rng(1)
    assert p_value(np.append(rng.normal(size=n), rng.normal(0.5, 0.002, narrow))) == 0.01


@pytest.mark.slow
def test_p_values_are_uniform_under_the_null():
    rng = np.random.default_rng(0)
    p_values = [p_value(rng.normal(size=100), random_state=seed) for seed in range(20)]
    assert stats.kstest(p_values, "uniform").pvalue > 0.05


def test_replicates_are_censored_and_truncated_as_the_data_were(monkeypatch):
    x, seen, gains = TWO_GAMMAS[TWO_GAMMAS > 2], [], likelihood_ratio.gains
    monkeypatch.setattr(likelihood_ratio, "N_REPLICATES", 5)
    monkeypatch.setattr(
        likelihood_ratio, "gains", lambda sets, *rest: seen.extend(sets) or gains(sets, *rest)
    )
    rows = mixcheck.Observations(np.minimum(x, 12), event=x < 12, truncated_below=2)
    assert p_value(rows, "lognormal") == 1 / 6
    assert len(seen) == 6
    for rows in (data.parts.local.raw for data in seen):
        assert (rows.counts.sum(), rows.lower.max(), rows.upper.max()) == (len(x), 12, np.inf)
        assert rows.lower.min() >= 2


@pytest.mark.parametrize(("period", "expected"), [(4, 10 / 40), (25, 4 / 100)])
def test_early_stopping_follows_besag_and_clifford(monkeypatch, period, expected):
    scripted = iter(np.arange(100) % period == 0)  # the data's gain first, then the replicates'
    monkeypatch.setattr(
        likelihood_ratio, "gains", lambda sets, *_: np.fromiter(scripted, float, len(sets))
    )
    assert p_value(TWO_GAMMAS) == expected


def test_sampling_weights_are_refused():
    with pytest.raises(mixcheck.InputError, match="sampling weights"):
        p_value(TWO_GAMMAS, sample_weight=TWO_GAMMAS)
