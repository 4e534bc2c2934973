"""Time mixcheck and its peers, check that their answers agree, and print a Markdown table."""

import argparse
import shutil
import sys

from benchmarks.markdown import print_table
from benchmarks.speed import checking, fitting
from benchmarks.speed.harness import PeerMissingError
from benchmarks.speed.rows import HEADERS

COMPARISONS = {
    comparison.__name__: comparison
    for comparison in (
        fitting.million,
        fitting.flchain,
        fitting.multivariate,
        fitting.one_pass,
        checking.posterior,
        checking.scaling,
        checking.start_up,
        checking.stephens,
        fitting.bootstrap,
        fitting.pruning,
    )
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=COMPARISONS)
    parser.add_argument(
        "--rscript", nargs="*", default=["Rscript"], help="installations of R to try"
    )
    arguments = parser.parse_args()
    rscripts, rows = [path for path in arguments.rscript if shutil.which(path)], []
    for name in arguments.only or COMPARISONS:
        try:
            for row in COMPARISONS[name](rscripts):
                rows.append(row)
                print(*row.cells(), sep=" | ", file=sys.stderr)
        except PeerMissingError as reason:
            print(f"{name}: skipped, since {reason}", file=sys.stderr)
    print_table(HEADERS, [row.cells() for row in rows])
    sys.exit(0 if all(row.agree for row in rows) else 1)


if __name__ == "__main__":
    main()
