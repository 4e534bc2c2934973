"""Time `check` on folders of Parquet files, on a local cluster of worker processes.

Targets: the client stays under 1 GB, and time grows linearly in rows.
"""

import argparse
import os
import resource
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dask
import dask.dataframe
import numpy as np
import pandas as pd
from distributed import Client

import mixcheck

FILE_ROWS = 1_000_000
WARM_UP_ROWS = 200_000


def write_rows(folder: Path, n_rows: int, file_rows: int) -> None:
    """Latencies from two Gamma components, made one file at a time."""
    rng = np.random.default_rng(0)
    for start in range(0, n_rows, file_rows):
        slow = rng.random(min(file_rows, n_rows - start)) < 0.3
        latency = rng.gamma(np.where(slow, 20, 2), np.where(slow, 0.5, 1))
        pd.DataFrame({"latency": latency}).to_parquet(folder / f"{start:012}.parquet")


def measure(client: Client, n_rows: int, file_rows: int = FILE_ROWS) -> tuple[float, int, str]:
    """The seconds, the passes and the verdict of one check."""
    passes = 0

    def counting(graph: Any, keys: Any, **options: Any) -> Any:
        nonlocal passes
        passes += 1
        return client.get(graph, keys, **options)

    with TemporaryDirectory(prefix="mixcheck-") as folder:
        write_rows(Path(folder), n_rows, file_rows)
        column = dask.dataframe.read_parquet(folder)["latency"]
        with dask.config.set(scheduler=counting):
            start = time.perf_counter()
            result = mixcheck.check(column, "gamma", 2)
            return time.perf_counter() - start, passes, result.verdict


def peak_megabytes() -> float:
    """Of this process so far, which holds the client and the scheduler but no worker."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=float, nargs="+", default=[1e7, 3e7, 1e8])
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    options = parser.parse_args()
    with Client(
        n_workers=options.workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as client:
        # Enough files to reach every worker, so that no timed run includes compiling.
        measure(client, WARM_UP_ROWS, WARM_UP_ROWS // (4 * options.workers))
        print("| Rows | Seconds | ns per row | Passes | Client's peak MB | Verdict |")
        print("|---|---|---|---|---|---|")
        for n_rows in sorted(map(int, options.rows)):
            seconds, passes, verdict = measure(client, n_rows)
            print(
                f"| {n_rows:,} | {seconds:.1f} | {1e9 * seconds / n_rows:,.0f} | {passes} "
                f"| {peak_megabytes():,.0f} | {verdict} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
