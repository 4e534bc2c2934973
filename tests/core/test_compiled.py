"""Compiled code under threads, and under the user's own JAX settings."""

import subprocess
import sys

import pytest


def run(program):
    """In a process of its own, which can be ended if it hangs."""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr.decode()


def test_batched_lapack_calls_from_every_thread_at_once_do_not_deadlock():
    run("""
import jax, numpy as np
from mixcheck.core.compute.compiled import compile_for, shaped
from mixcheck.core.compute.threads import in_parallel

def solve(matrices):
    step = lambda _, x: jax.scipy.linalg.solve_triangular(matrices, x, lower=True)
    return jax.lax.fori_loop(0, 20, step, matrices).sum()

compiled, identities = compile_for(solve, shaped(512, 16, 16)), np.tile(np.eye(16), (512, 1, 1))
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
