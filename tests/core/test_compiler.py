"""The folder of compiled code: it is used, it is never stale, and it may be damaged or unusable."""

import os
import subprocess
import sys

import jax
import numpy as np
import pytest

from mixcheck.core.arrays import jax_settings
from mixcheck.core.compute import compiler
from mixcheck.core.compute.compiler import Program, kernel_of, shaped
from mixcheck.core.constraints import layout_of
from mixcheck.core.data.scaling import Scaling
from mixcheck.core.model import Model

TRACED = []


def scaled(factor):
    TRACED.append(factor)
    return Program(lambda x: x * (factor + np.arange(500.0)), (shaped(500),), outputs="kept")


def in_a_new_process(factor):
    """The first value, and whether the function had to be traced."""
    compiler._slot.cache_clear()
    TRACED.clear()
    kernel = kernel_of(scaled, factor)
    assert kernel.outputs == "kept"
    with jax_settings():
        return float(kernel.run(np.ones(500))[0]), bool(TRACED)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(compiler, "user_cache_path", lambda name: tmp_path)
    monkeypatch.setattr(compiler, "_slot", compiler.lru_cache(compiler._slot.__wrapped__))
    settings = {"jax_compilation_cache_dir": None, "jax_enable_compilation_cache": True}
    before = {name: jax.config.values[name] for name in settings}
    for name, value in settings.items():
        jax.config.update(name, value)
    yield tmp_path / "compiled"
    for name, value in before.items():
        jax.config.update(name, value)


def test_a_kernel_is_compiled_once_for_each_of_its_arguments(folder):
    found = [in_a_new_process(factor) for factor in (2, 3, 2, 3)]
    assert found == [(2, True), (3, True), (2, False), (3, False)]


def test_other_source_or_libraries_do_not_get_the_old_code(folder, monkeypatch):
    in_a_new_process(2)
    monkeypatch.setattr(compiler, "_environment", lambda: "upgraded")
    assert in_a_new_process(2) == (2, True)


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:-900] + bytes(8) + b[-892:][::-1]],
    ids=["empty", "cut", "garbled"],
)
def test_a_damaged_entry_is_replaced(folder, damage):
    in_a_new_process(2)
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [in_a_new_process(2) for _ in range(2)] == [(2, True), (2, False)]


def test_a_folder_that_cannot_be_made_only_costs_time(folder):
    folder.write_text("a file is in the way")
    assert [in_a_new_process(2) for _ in range(2)] == [(2, True), (2, True)]


def test_jaxs_own_switch_turns_it_off(folder):
    jax.config.update("jax_enable_compilation_cache", False)
    assert in_a_new_process(2) == (2, True)
    assert not folder.exists()


def test_the_oldest_entries_make_room(folder, monkeypatch):
    monkeypatch.setattr(compiler, "_MOST_ENTRIES", 10)
    folder.mkdir()
    for age in range(10):
        (entry := folder / f"{age}.mixcheck").touch()
        os.utime(entry, (1000 - age, 1000 - age))
    in_a_new_process(2)
    assert len(list(folder.iterdir())) == 10
    assert not (folder / "9.mixcheck").exists()


def test_models_share_a_name_only_if_they_share_their_code():
    def name(*arguments, **options):
        model = Model.of(*arguments, **options)
        return repr(compiler._identity(layout_of(model, Scaling.none(model))))

    fixed = [
        name("gaussian", 2, fixed={"means": each}) for each in ([0, None], [1, None], [None, 0])
    ]
    others = [
        name("gaussian", 2),
        name("gaussian", 3),
        name("lognormal", 2),
        name("gamma", 2, shared="rates"),
        name("gamma", 2, shared="means"),
    ]
    assert fixed[0] == fixed[1]
    assert len({*fixed, *others}) == len(others) + 2
    assert " at 0x" not in "".join(others)


def test_a_second_process_compiles_nothing_and_gives_the_same_answer(tmp_path):
    program = """
import sys, mixcheck, numpy
x = numpy.random.default_rng(0).normal(numpy.arange(200) % 2 * 6)
result = mixcheck.check(x, n_components=2)
assert "Verdict" in str(result)
print(result.weight_intervals().tolist())
assert not {"arviz_stats", "matplotlib", "scipy.stats", "pandas", "xarray"} & set(sys.modules)
"""
    environment, runs = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(tmp_path)}, []
    for _ in range(2):
        done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
        runs.append((done.stdout, {file: file.stat().st_mtime_ns for file in tmp_path.iterdir()}))
    assert runs[0] == runs[1]
    assert runs[0][1]


def test_an_entry_is_whole_though_jaxs_own_cache_held_the_same_code(tmp_path):
    program = """
import numpy
from mixcheck.core.arrays import jax_settings
from mixcheck.core.compute.compiler import Program, kernel_of, shaped
with jax_settings():
    assert kernel_of(lambda: Program(lambda x: 2 * x + 1, (shaped(3),))).run(numpy.ones(3))[0] == 3
"""
    keep_all = {
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    for run in range(3):
        if run == 1:
            next(tmp_path.glob("*.mixcheck")).unlink()
        subprocess.run([sys.executable, "-c", program], env=os.environ | keep_all, check=True)
