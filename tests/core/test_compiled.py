"""Compiled code against NumPy, under threads, and under the user's own JAX settings."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mixcheck.core.compute.compiled import Chunks


def moments_about(power, parameters, y, counts):
    deviations = y[0] - parameters[0][:, None]
    return counts.sum(), (counts * deviations**power).sum(axis=-1)


@pytest.mark.parametrize("shape", [(300,), (140_000,), (5, 30_000), (200, 700)], ids=str)
def test_rows_and_replicates_that_straddle_chunks_are_each_summed_once(shape):
    rng = np.random.default_rng(0)
    values, counts, centres = rng.normal(size=shape), rng.random(shape), rng.normal(size=(70, 2))
    tables = rng.integers(shape[0], size=70) if len(shape) > 1 else None
    n, sums = Chunks(values[..., None], counts).sum(moments_about, 2, (centres,), tables)
    for run, table in enumerate([()] * 70 if tables is None else tables):
        expected = moments_about(2, (centres[run],), values[table][None], counts[table])
        assert_allclose([n[run], *sums[run]], [expected[0], *expected[1]])


def run(program):
    """In a process of its own, which can be ended if it hangs."""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr.decode()


def test_batched_lapack_calls_from_every_thread_at_once_do_not_deadlock():
    run("""
import jax, numpy as np
from mixcheck.core.compute.compiler import Program, kernel_of, shaped
from mixcheck.core.compute.threads import in_parallel

def solve(matrices):
    step = lambda _, x: jax.scipy.linalg.solve_triangular(matrices, x, lower=True)
    return jax.lax.fori_loop(0, 20, step, matrices).sum()

compiled = kernel_of(lambda: Program(solve, (shaped(512, 16, 16),))).run
identities = np.tile(np.eye(16), (512, 1, 1))
assert in_parallel(lambda _: float(compiled(identities)), range(64)) == [512 * 16] * 64
""")


@pytest.mark.slow
def test_many_patterns_of_missing_cells_get_a_verdict():
    run("""
import mixcheck, numpy as np
rng = np.random.default_rng(1)
x = rng.normal(size=(1200, 9)) + 3 * (rng.random((1200, 1)) < 0.4)
x[rng.random(x.shape) < 0.12] = np.nan
assert mixcheck.check(mixcheck.Observations(x), "gaussian", 2).verdict == "trusted"
""")


@pytest.mark.slow
def test_strict_settings_neither_reach_us_nor_are_changed():
    run("""
import jax, mixcheck
strict = dict(
    jax_numpy_rank_promotion="raise", jax_numpy_dtype_promotion="strict", jax_debug_nans=True,
    jax_debug_infs=True, jax_disable_jit=True, jax_transfer_guard_host_to_device="disallow",
    jax_check_tracer_leaks=True, jax_debug_key_reuse=True, jax_legacy_prng_key="error",
)
for name, value in strict.items():
    jax.config.update(name, value)
assert mixcheck.check(mixcheck.example("faithful"), "gaussian", 2).verdict == "trusted"
assert {name: jax.config.values[name] for name in strict} == strict
""")
