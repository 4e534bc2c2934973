"""`check(x)` with the defaults on real columns, which R exports when the study runs."""

import subprocess
import time
import zlib
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np

import mixcheck
from benchmarks.markdown import median, print_table, share

RULE = (
    "Each data set of R's datasets, MASS, boot, survival and mclust gives its first numeric column "
    "that has 100 to 10,000 values, at least 30 of them distinct, and is no identifier: it is not "
    "sorted, and not named id, case, subject or the like. Missing values are dropped, and so are "
    "copies of an earlier column. The columns are taken in the order of their names' CRC-32."
)
COUNTS = {"column": 42}


@cache
def columns():
    """(name, values), by the rule."""
    script = Path(__file__).with_name("columns.R")
    printed = subprocess.run(["Rscript", script], capture_output=True, check=True, text=True).stdout
    found = {}
    for name, *values in (line.split("\t") for line in printed.splitlines()):
        found.setdefault(tuple(sorted(values)), (name, np.array(values, dtype=float)))
    return sorted(found.values(), key=lambda column: zlib.crc32(column[0].encode()))


def run(name, repeat, rng, folder=None):
    name, x = columns()[repeat]
    started = time.perf_counter()
    try:
        result = mixcheck.check(x)
    except Exception as error:
        raise RuntimeError(f"{name}: {error!r}") from error
    seconds = time.perf_counter() - started
    if folder is not None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.txt").write_text(f"{result!r}\n", encoding="utf-8")
    return {
        "name": name,
        "n": len(x),
        "family": result.family,
        "k": result.n_components,
        "n_clusters": 0 if result.mle is None else len(result.clusters),
        "resolved": result.sampling is not None and result.sampling.resolved,
        "verdict": str(result.verdict),
        "findings": [str(finding.code) for finding in result.findings],
        "seconds": seconds,
    }


def print_tables(records):
    own = sorted((each for each in records if "error" not in each), key=lambda each: each["name"])
    verdicts, seconds = [each.get("verdict") for each in records], [each["seconds"] for each in own]
    rows = [["resolved posterior", share(each.get("resolved", False) for each in records)]]
    for verdict in (*reversed(mixcheck.Verdict), None):
        rows.append([verdict or "an error", share(each == verdict for each in verdicts)])
    for title, key in (("families", "family"), ("K", "k")):
        counts = sorted(Counter(each[key] for each in own).items())
        rows.append([title, ", ".join(f"{value}: {count}" for value, count in counts)])
    rows.append(["seconds, median and worst", f"{median(seconds)}, {max(seconds, default=0):.3g}"])
    print_table(["Outcome", "Columns"], rows, RULE)
    print_table(
        ["Column", "Rows", "Model", "Clusters", "Resolved", "Verdict", "Findings", "Seconds"],
        [
            [
                each["name"],
                f"{each['n']:,}",
                f"{each['family']}, K={each['k']}",
                each["n_clusters"],
                "yes" if each["resolved"] else "no",
                each["verdict"],
                ", ".join(each["findings"]) or "-",
                f"{each['seconds']:.1f}",
            ]
            for each in own
        ],
        "The seconds include compiling, unless an earlier column had the same model.",
    )
