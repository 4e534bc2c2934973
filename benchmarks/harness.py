"""Time work in a process of its own."""

import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

COMMAND = str(Path(sys.executable).with_name("mixcheck"))
SPAWN = multiprocessing.get_context("spawn")


class Timing(NamedTuple):
    seconds: float
    answer: object
    first_seconds: float | None = None  # the first call, which compiles
    peak_mb: float | None = None


class PeerMissingError(Exception):
    pass


def disable_cache():
    """For the processes started from now on, so that a first call always compiles."""
    os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"


def timed(function):
    started = time.perf_counter()
    answer = function()
    return Timing(time.perf_counter() - started, answer)


def warmed(function, repeats=3):
    """The median of some calls after the first."""
    first, later = timed(function), [timed(function).seconds for _ in range(repeats)]
    return Timing(statistics.median(later), first.answer, first.seconds)


def peak_megabytes():
    """Of this process, on Linux. Not getrusage, whose peak a process inherits from its parent."""
    status = Path("/proc/self/status")
    if not status.exists():
        return None
    return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024


def _with_peak(side, *arguments):
    timing = side(*arguments)
    return timing._replace(peak_mb=peak_megabytes())


def isolated(side, *arguments):
    with ProcessPoolExecutor(1, SPAWN) as pool:
        return pool.submit(_with_peak, side, *arguments).result()


def process(*words, cache=None, **options):
    """A whole process, with what it prints as the answer. `cache` is a folder for compiled code."""
    cached = {"JAX_COMPILATION_CACHE_DIR": str(cache), "JAX_ENABLE_COMPILATION_CACHE": "true"}
    environment = os.environ | (cached if cache else {})
    words = [str(word) for word in words]
    timing = timed(
        lambda: subprocess.run(words, capture_output=True, text=True, env=environment, **options)
    )
    if timing.answer.returncode:
        raise RuntimeError(f"{Path(words[0]).name} failed: {timing.answer.stderr[-250:]}")
    return timing._replace(answer=timing.answer.stdout)


def run_r(rscripts, package, code, **arrays):
    """Run code with the first R that has `package`, and return the numbers in its `out`."""
    for rscript in rscripts:
        loading = [rscript, "-e", f"library({package})"]
        if subprocess.run(loading, capture_output=True).returncode == 0:
            break
    else:
        raise PeerMissingError(f"R's {package} is not installed; name another R with --rscript")
    with tempfile.TemporaryDirectory() as folder:
        lines = [f"library({package})", "set.seed(1)"]
        for name, values in arrays.items():
            np.ravel(values, order="F").astype(float).tofile(Path(folder, name))
            shape = ", ".join(map(str, values.shape))
            lines.append(
                f'{name} <- drop(array(readBin("{name}", "double", {values.size}), c({shape})))'
            )
        Path(folder, "run.R").write_text(
            "\n".join([*lines, code, 'writeBin(as.double(out), "out")'])
        )
        process(rscript, "run.R", cwd=folder)
        return np.fromfile(Path(folder, "out"))
