"""How time and memory grow from a usual size to ten times that size. Prints a Markdown table."""

import tempfile
from pathlib import Path

import numpy as np

import mixcheck
from benchmarks.markdown import print_table
from benchmarks.speed.harness import isolated, timed, warmed
from mixcheck.em import GaussianMixture
from mixcheck.files import read_table


def clusters(n, k, d):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, d)) + 8 * rng.integers(k, size=(n, 1))


def read_rows(n):
    with tempfile.TemporaryDirectory() as folder:
        path, block = Path(folder, "rows.csv"), clusters(10**5, 3, 3)
        with path.open("w") as file:
            file.write("a,b,c\n")
            for _ in range(n // len(block)):
                np.savetxt(file, block, "%.6f", ",")
        return timed(lambda: len(read_table(path, ["b"]).values))


def _fit(k, d):
    x = clusters(30_000, k, d)
    return warmed(lambda: GaussianMixture(k, random_state=0).fit(x).log_likelihood_, repeats=1)


def fit_components(k):
    return _fit(k, 1)


def fit_columns(d):
    return _fit(3, d)


def check_rows(n):
    x = clusters(n, 3, 2)
    return warmed(lambda: str(mixcheck.check(x, n_components=3).verdict), repeats=1)


CASES = [
    ("Read one of a CSV's three columns", "rows", read_rows, 10**6),
    ("EM, 30,000 rows of one column", "components", fit_components, 3),
    ("EM, 30,000 rows, K=3, full covariance", "columns", fit_columns, 3),
    ("check, two columns, K=3", "rows", check_rows, 3000),
]


def main():
    rows = []
    for work, unit, run, usual in CASES:
        small, large = (isolated(run, size) for size in (usual, 10 * usual))
        rows.append(
            [
                work,
                f"{usual:,} → {10 * usual:,} {unit}",
                f"{small.seconds:.2g} → {large.seconds:.2g}",
                f"{small.peak_mb:.0f} → {large.peak_mb:.0f}" if small.peak_mb else "-",
            ]
        )
    print_table(["Work", "Size", "Seconds", "Peak MB"], rows)


if __name__ == "__main__":
    main()
