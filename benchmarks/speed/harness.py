"""Time one side of a comparison in a process of its own."""

import multiprocessing
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Timing(NamedTuple):
    seconds: float
    answer: object
    first_seconds: float | None = None  # the first call, which compiles
    peak_mb: float | None = None


class PeerMissingError(Exception):
    pass


def timed(function):
    started = time.perf_counter()
    answer = function()
    return Timing(time.perf_counter() - started, answer)


def warmed(function, repeats=5):
    """The median of some calls after the first."""
    first, later = timed(function), [timed(function).seconds for _ in range(repeats)]
    return Timing(statistics.median(later), first.answer, first.seconds)


def _with_peak(side, *arguments):
    timing = side(*arguments)
    # Not getrusage, whose peak a process inherits from its parent.
    status = Path("/proc/self/status")
    if not status.exists():
        return timing
    return timing._replace(peak_mb=int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024)


def isolated(side, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, side, *arguments).result()


def run_r(rscripts, package, code, **arrays):
    """Run code with the first R that has `package`, and return the numbers in its `out`."""
    for rscript in rscripts:
        probe = [rscript, "-e", f"library({package})"]
        if subprocess.run(probe, capture_output=True).returncode == 0:
            break
    else:
        raise PeerMissingError(f"R's {package} is not installed")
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
        subprocess.run([rscript, "run.R"], cwd=folder, check=True, capture_output=True)
        return np.fromfile(Path(folder, "out"))
