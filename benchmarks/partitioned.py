"""Time `check` on folders of Parquet files, on a local cluster of worker processes.

Targets: the client stays under 1 GB, and time grows linearly in rows.
"""

import os
import time
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dask
import dask.dataframe
import numpy as np
import pandas as pd
from distributed import Client

import mixcheck
from benchmarks import study
from benchmarks.harness import peak_megabytes
from benchmarks.markdown import print_table, shown

FILE_ROWS = 1_000_000
WARM_UP_ROWS = 200_000


def write_rows(folder: Path, n_rows: int, file_rows: int, rng: np.random.Generator) -> None:
    """Latencies from two Gamma components, made one file at a time."""
    for start in range(0, n_rows, file_rows):
        slow = rng.random(min(file_rows, n_rows - start)) < 0.3
        latency = rng.gamma(np.where(slow, 20, 2), np.where(slow, 0.5, 1))
        pd.DataFrame({"latency": latency}).to_parquet(folder / f"{start:012}.parquet")


def measure(
    client: Client, n_rows: int, file_rows: int, rng: np.random.Generator
) -> dict[str, Any]:
    """The seconds, the passes and the verdict of one check."""
    passes = 0

    def counting(graph: Any, keys: Any, **options: Any) -> Any:
        nonlocal passes
        passes += 1
        return client.get(graph, keys, **options)

    with TemporaryDirectory(prefix="mixcheck-") as folder:
        write_rows(Path(folder), n_rows, file_rows, rng)
        column = dask.dataframe.read_parquet(folder)["latency"]
        with dask.config.set(scheduler=counting):
            start = time.perf_counter()
            result = mixcheck.check(column, "gamma", 2)
            seconds = time.perf_counter() - start
    # This process holds the client and the scheduler, but no worker.
    found = {"seconds": seconds, "passes": passes, "peak_mb": peak_megabytes()}
    return found | {"n": n_rows, "verdict": str(result.verdict)}


def main() -> None:
    parser = study.parser_for(__doc__, seed=0, sized=False)
    parser.add_argument("--rows", type=float, nargs="+", default=[1e7, 3e7, 1e8])
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    options = parser.parse_args()
    names = study.chosen([str(int(n_rows)) for n_rows in sorted(options.rows)], options)
    with ExitStack() as stack:

        @cache
        def cluster() -> Client:
            local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
            client = stack.enter_context(Client(n_workers=options.workers, **local))
            # Enough files to reach every worker, so that no timed run includes compiling.
            measure(client, WARM_UP_ROWS, WARM_UP_ROWS // (4 * options.workers), study.generator())
            return client

        def run(name: str, repeat: int, rng: np.random.Generator) -> dict[str, Any]:
            return measure(cluster(), int(name), FILE_ROWS, rng)

        records = study.run_cases("partitioned", dict.fromkeys(names, 1), run, options)
    print_table(
        ["Rows", "Seconds", "ns per row", "Passes", "Client's peak MB", "Verdict"],
        [
            [
                f"{each['n']:,}",
                f"{each['seconds']:.1f}",
                f"{1e9 * each['seconds'] / each['n']:,.0f}",
                each["passes"],
                shown(each["peak_mb"], ",.0f"),
                each["verdict"],
            ]
            for each in sorted((r for r in records if "error" not in r), key=lambda r: r["n"])
        ],
    )


if __name__ == "__main__":
    main()
