"""Dask collections give the in-memory answer, and their rows stay where they are."""

import logging
import os
import subprocess
import sys
from functools import partial

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client
from numpy.testing import assert_allclose, assert_array_equal
from support import TWO_OF, codes, observed, slow, with_holes

import mixcheck
from mixcheck.core.data.source import Source
from mixcheck.core.errors import InputError
from mixcheck.core.families import FAMILIES, GAUSSIAN
from mixcheck.core.mixture import Mixture
from mixcheck.core.model import Model
from mixcheck.core.partitioned.survey import SAMPLE_ROWS
from mixcheck.em import GaussianMixture
from mixcheck.em.collapse import support_of
from mixcheck.em.problem import Problem

N = 150_000


def two_groups(d=1, n=N):
    """Sorted by the first column, so that no partition resembles the whole."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, d)) + 4 * (rng.random((n, 1)) < 0.3)
    return x[np.argsort(x[:, 0])]


def uneven(x):
    """Partitions of very different sizes, two of them empty, and a chunk for each column."""
    n = len(x)
    sizes = (0, 1, n // 10, 0, n // 2, n - 1 - n // 10 - n // 2)
    return da.from_array(x, chunks=(sizes, *[1] * (x.ndim - 1)))


def prepared(x, sample_weight=None, family="gaussian"):
    model = Model(FAMILIES[family], 1)
    data = Source.of(x, sample_weight, weight_type="counts").dataset(model)
    data.layout(model)
    return data


def fitted(x, **options):
    return GaussianMixture(2, random_state=0).fit(x, **options)


def assert_same_fit(found, expected):
    assert_allclose(found.log_likelihood_, expected.log_likelihood_, atol=1e-3, rtol=0)
    assert_allclose(found.weights_, expected.weights_, atol=1e-4)
    assert_allclose(found.means_, expected.means_, atol=1e-3)


@pytest.fixture(autouse=True)
def never_gathered(monkeypatch):
    def refuse(*args, **kwargs):
        pytest.fail("A Dask collection was turned into an array.")

    for kind in (da.Array, dd.Series, dd.DataFrame):
        monkeypatch.setattr(kind, "__array__", refuse)


@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("n", [300, N])
def test_sorted_uneven_and_empty_partitions_give_the_in_memory_fit(d, n):
    x = two_groups(d, n)
    assert_same_fit(fitted(uneven(x)), fitted(x))


@pytest.mark.parametrize("scale", [1, 1e-3])
def test_weights_give_the_in_memory_fit_however_they_are_chunked(scale):
    x, weights = two_groups(), scale * np.random.default_rng(1).integers(0, 9, N)
    x[weights == 0] = np.nan
    expected = fitted(x, sample_weight=weights)
    assert_same_fit(fitted(uneven(x), sample_weight=da.from_array(weights, 40_000)), expected)
    assert prepared(uneven(x), weights).n == pytest.approx(weights.sum())


def test_frames_series_and_unknown_chunk_sizes(tmp_path):
    table = pd.DataFrame(two_groups(2), columns=["a", "b"]).assign(w=np.arange(N) % 3, other=0.0)
    dd.from_pandas(table.astype({"w": "Int64"}), npartitions=7).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    frame, table = frame[frame["a"] > 0], table[table["a"] > 0]
    array = uneven(two_groups()[:, 0])
    pairs = [
        ((frame["a"],), (table["a"],)),
        ((frame[["b", "a"]], frame["w"]), (table[["b", "a"]], table["w"])),
        ((frame[["a", "b"]].to_dask_array(),), (table[["a", "b"]].to_numpy(),)),
        ((array[array > 0],), (two_groups()[two_groups() > 0],)),
        ((xr.DataArray(array),), (two_groups(),)),
    ]
    for spread, local in pairs:
        found, expected = prepared(*spread), prepared(*local)
        assert (found.names, found.n) == (expected.names, expected.n)
        assert_allclose(found.scaling.to_user(found.mean), expected.scaling.to_user(expected.mean))
        assert_allclose(found.scaling.spread, expected.scaling.spread)


def spoiled(value):
    x = np.arange(1.0, 101)
    x[[0, 30, 99]] = value
    return x


@pytest.mark.parametrize(
    ("x", "weights", "family"),
    [
        *((spoiled(value), None, "gamma") for value in (np.nan, np.inf, 1e200, 0, -1)),
        (spoiled(1), np.zeros(100), "gaussian"),
        (spoiled(1), np.ones(99), "gaussian"),
        (spoiled(1) * 1j, None, "gaussian"),
        (np.full(100, 3.0), None, "gaussian"),
        (np.ones((100, 2)), None, "gamma"),
        (np.ones((100, 2, 2)), None, "gaussian"),
        (two_groups() * [1, 2], None, "gaussian"),
        (two_groups() * [1, 0], None, "gaussian"),
    ],
)
def test_bad_data_are_refused_as_in_memory(x, weights, family):
    with pytest.raises(InputError) as expected:
        prepared(x, weights, family)
    with pytest.raises(InputError) as found:
        prepared(uneven(x), None if weights is None else uneven(weights), family)
    assert str(found.value) == str(expected.value)


@pytest.mark.parametrize(
    ("value", "cause"),
    [(np.nan, "NaN"), (-np.inf, "infinite"), (-1, "1 negative"), (1e16, "beyond")],
)
def test_bad_weights_are_refused_with_their_partition(value, cause):
    weights = np.where(np.arange(100) == 30, value, 1)
    with pytest.raises(InputError, match=f"In partition 4: The weights .*{cause}"):
        prepared(uneven(spoiled(1)), uneven(weights))


def test_unusable_collections_are_refused():
    series = dd.from_pandas(pd.Series(np.arange(12.0)), npartitions=3)
    for arguments, message in [
        ((series[series < 0],), "The data are empty"),
        ((series, series.repartition(npartitions=2)), "not partitioned like the data"),
        ((series, series[series > 0]), "not partitioned like the data"),
        ((series, np.ones(12)), "must be a Dask array"),
        ((np.arange(12.0), series), "the data are not"),
        ((dask.delayed([1, 2]),), "must be a Dask array"),
    ]:
        with pytest.raises(InputError, match=message):
            prepared(*arguments)


def test_the_sample_is_bounded_uniform_and_repeatable_with_a_count_of_one_a_row():
    x = two_groups(n=450_000)
    local = prepared(uneven(x)).parts.local
    assert abs(len(local.raw) - SAMPLE_ROWS) < 10
    assert_array_equal(local.raw.counts, 1)
    shares = np.searchsorted(x[:, 0], local.raw.lower) / len(x)
    assert_allclose(shares, np.linspace(0, 1, len(shares)), atol=1e-4)
    assert_array_equal(prepared(uneven(x)).parts.local.raw.table, local.raw.table)


def test_a_far_group_that_the_sample_misses_is_scaled_for_and_fitted():
    x = np.append(two_groups(), 1e4 + np.random.default_rng(1).normal(size=6))
    weights = np.append(np.full(N, 100.0), np.ones(6))
    data = prepared(uneven(x), uneven(weights))
    assert data.parts.local.raw.table.max() < 100
    assert_allclose(data.sd, 1)
    expected = fitted(x, sample_weight=weights)
    assert_same_fit(fitted(uneven(x), sample_weight=uneven(weights)), expected)


@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize(("value", "step", "weight"), [(2.0, 50, 1), (99.0, 15_000, 1e-3)])
def test_a_value_in_every_partition_is_one_distinct_row(d, value, step, weight):
    """One heap is common, and the other is too light for the sample but isolated."""
    x, weights = two_groups(d), np.ones(N)
    x[::step], weights[::step] = value, weight
    spike = Mixture(
        np.array([0.9, 0.1]),
        np.outer([0, value], np.ones(d)),
        np.multiply.outer([9, 1e-9], np.eye(d)),
    )
    model = Model(GAUSSIAN, 2)
    found, expected = (
        support_of(Problem(data.layout(model), data), data.scaling.standardize(spike).take(None))
        for data in (prepared(da.from_array(x, (15_000, d)), weights), prepared(x, weights))
    )
    assert found.distinct[0, 1] == pytest.approx(1)
    assert_allclose(found.distinct, expected.distinct)
    assert_allclose(found.counts, expected.counts)


def test_rounded_rows_become_their_exact_table_in_one_pass():
    x, reads = np.random.default_rng(0).permutation(two_groups().round(2)), []
    array = da.from_array(x, (1500, 1))
    data = prepared(array.map_blocks(lambda block: reads.append(1) or block, meta=array._meta))
    expected = prepared(x).parts.local
    assert data.parts.all_local
    assert len(reads) == array.npartitions
    assert_array_equal(data.parts.local.raw.table, expected.raw.table)
    assert_array_equal(data.parts.local.raw.counts, expected.raw.counts)


def test_select_gives_the_in_memory_criteria():
    x = two_groups()
    found, expected = (mixcheck.select(rows, "gaussian", [1, 2]).table for rows in (uneven(x), x))
    assert_allclose(found["bic"], expected["bic"], atol=1e-2, rtol=0)


def test_check_of_one_column_has_a_posterior_and_finds_a_heap():
    x = two_groups()
    assert mixcheck.check(uneven(x), n_components=2).verdict == "trusted"
    x[::300] = 1.0
    result = mixcheck.check(uneven(x), n_components=2)
    assert "ties" in {finding.code for finding in result.findings}
    assert_allclose(
        result.weight_intervals("posterior"), result.weight_intervals("wald"), atol=1e-3
    )


def test_data_in_memory_do_not_import_dask():
    script = (
        "import sys, mixcheck; mixcheck.fit([1, 2, 4], 'gamma', 1);sys.exit('dask' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def moved_frame(step):
    """Rows of the upper group count twice, and then Dask moves the rows about."""
    x = two_groups(n=4000)[:, 0]
    table = pd.DataFrame({"key": np.random.default_rng(1).integers(50, size=len(x)), "x": x})
    table["count"] = 1.0 + (x > 2)
    frame, keys = dd.from_pandas(table, 6), dd.from_pandas(pd.DataFrame({"key": range(50)}), 7)
    steps = {
        "shuffle": lambda: frame.shuffle("key"),
        "renumbered": lambda: frame.shuffle("key", ignore_index=True).reset_index(drop=True),
        "sort": lambda: frame.sort_values("key"),
        "index": lambda: frame.set_index("key"),
        "merge": lambda: frame.merge(keys, on="key", broadcast=False),
    }
    return steps[step](), mixcheck.fit(x, "gaussian", 1, sample_weight=table["count"]).bic


STEPS = ["shuffle", "renumbered", "sort", "index", "merge"]


@pytest.mark.parametrize("step", STEPS)
def test_weights_stay_with_their_rows_as_columns_of_a_frame_or_of_an_array(step):
    frame, expected = moved_frame(step)
    array = frame[["x", "count"]].to_dask_array()
    for x, weights in [
        (frame["x"], frame["count"]),
        (2 * frame["x"] / 2, frame["count"] + 0),
        (array[:, 0], array[:, 1]),
    ]:
        assert_allclose(mixcheck.fit(x, "gaussian", 1, sample_weight=weights).bic, expected)


@pytest.mark.parametrize("lengths", [None, True])
@pytest.mark.parametrize("step", STEPS)
def test_arrays_that_were_cut_apart_from_a_shuffled_frame_are_refused(step, lengths):
    frame, _ = moved_frame(step)
    x, weights = (frame[name].to_dask_array(lengths) for name in ("x", "count"))
    for pair in [(x, weights), (frame["x"], weights)]:
        with pytest.raises(InputError, match=r"DataFrame's own columns|same DataFrame"):
            prepared(*pair)


def drawn(family, n=110_000):
    rng = np.random.default_rng(0)
    return np.concatenate([part.rvs(n // 2, rng) for part in TWO_OF[family]])


@pytest.mark.parametrize(
    ("family", "forms"),
    [
        *((family, ()) for family in TWO_OF),
        ("weibull", ("right", "entry")),
        ("weibull", ("never",)),
        ("gaussian", ("left", "zero")),
    ],
    ids=str,
)
def test_every_family_and_censored_rows_give_the_in_memory_fit(family, forms):
    seen = observed(drawn(family, 150_000), *forms)
    columns = {"lower": seen.lower, "upper": seen.upper, "truncated_below": seen.below}
    columns = columns if forms else {"x": seen.lower}
    spread = {name: da.from_array(column, 50_000) for name, column in columns.items()}
    found, expected = (
        mixcheck.fit(mixcheck.Observations(**own), family, 2, point_mass=seen.point_mass).mle
        for own in (spread, columns)
    )
    assert_allclose(found.log_likelihood, expected.log_likelihood, atol=1e-3, rtol=0)
    assert_allclose(found.weights, expected.weights, atol=1e-4)


@pytest.mark.parametrize(
    ("x", "options"),
    [
        (with_holes(two_groups(2)), {}),
        (two_groups(), {"rounded_to": 1e-3}),
        (two_groups().round(), {"rounded_to": 1, "truncated_below": -9}),
    ],
    ids=["missing cells", "many intervals", "few intervals"],
)
def test_other_observations_give_the_in_memory_fit(x, options):
    found, expected = (
        mixcheck.fit(mixcheck.Observations(own, **options), "gaussian", 1) for own in (uneven(x), x)
    )
    assert_allclose(found.bic, expected.bic, atol=2e-3, rtol=0)


def test_a_refused_row_is_named_with_its_partition():
    frame = dd.from_pandas(pd.DataFrame({"t": np.arange(1.0, 13), "e": [1] * 9 + [2, 0, 1]}), 3)
    with pytest.raises(InputError, match="In partition 2: Row 2 has an event other"):
        prepared(mixcheck.Observations(frame["t"], event=frame["e"]))


@pytest.mark.parametrize("n", [3000, slow(N)])
def test_sampling_weights_give_the_in_memory_interval(n):
    rng = np.random.default_rng(0)
    labels = rng.random(n) < 0.02
    x, weights = rng.normal(10.0 * labels), rng.gamma(2, size=n) * (1 + 9 * labels)
    found, expected = (
        mixcheck.check(own(x), n_components=2, sample_weight=own(weights))
        for own in (uneven, np.array)
    )
    assert codes(found) == codes(expected)
    assert_allclose(found.n, weights.sum() ** 2 / (weights @ weights))
    bounds = expected.weight_intervals()
    assert_allclose(found.weight_intervals(), bounds, atol=0.05 * np.ptp(bounds[0]))


def assert_two_columns_have_a_posterior():
    x = two_groups(2)
    frame = dd.from_pandas(pd.DataFrame(x, columns=["a", "b"]), npartitions=4)
    result = mixcheck.check(frame, n_components=2)
    assert (result.verdict, result.sampling.sampler, result.n) == ("trusted", "independence", N)
    wald = result.weight_intervals("wald")
    assert_allclose(result.weight_intervals("posterior"), wald, atol=0.06 * np.ptp(wald[0]))
    lower, upper = result.weight_intervals("wald")[1]
    assert lower < 0.3 < upper
    # The groups hardly overlap, so the weight is as sure as a binomial share.
    assert upper - lower == pytest.approx(2 * 1.96 * np.sqrt(0.21 / N), rel=0.02)


def test_check_of_two_columns_has_a_posterior():
    assert_two_columns_have_a_posterior()


def die_once(trigger, block):
    try:
        trigger.unlink()
    except FileNotFoundError:
        return block
    os._exit(1)


@pytest.mark.slow
class TestOnWorkerProcesses:
    @pytest.fixture(scope="class")
    @staticmethod
    def client():
        options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
        with Client(n_workers=2, threads_per_worker=1, **options) as client:
            yield client

    def test_persisted_partitions_give_the_in_memory_fit(self, client):
        x = two_groups(2)
        assert_same_fit(fitted(uneven(x).persist()), fitted(x))

    def test_check_of_two_columns_has_a_posterior(self, client):
        assert_two_columns_have_a_posterior()

    def test_a_worker_that_dies_mid_fit_changes_nothing(self, client, tmp_path):
        x, trigger, armed = two_groups(2), tmp_path / "trigger", []
        array = da.from_array(x, (40_000, 2))
        doomed = array.map_blocks(partial(die_once, trigger), meta=array._meta)

        def arm(*progress):
            if not armed:
                armed.append(trigger.touch())

        before = set(client.nthreads())
        assert_same_fit(fitted(doomed, progress=arm), fitted(x))
        assert len(before - set(client.nthreads())) == 1
