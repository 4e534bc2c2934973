"""Time mixcheck and its peers, check that their answers agree, and print a Markdown table.

Each side of a row is logged on its own, so a peer's time serves any later timing of ours.
"""

import shutil
import sys
from pathlib import Path

from benchmarks import study
from benchmarks.harness import disable_cache
from benchmarks.markdown import print_table
from benchmarks.speed import checking, choosing, fitting, starting
from benchmarks.speed.rows import HEADERS


def parse_options():
    parser = study.parser_for(__doc__, seed=0, sized=False)
    add = parser.add_argument
    add("--sides", choices=("both", "ours", "peers"), default="both", help="which to time")
    add("--rscript", nargs="+", default=["Rscript"], help="installations of R to try")
    add("--surpyval", default=sys.executable, metavar="PYTHON", help="a Python that has SurPyval")
    add("--columns", type=Path, help="a folder of one-column CSV files (default: the examples)")
    add("--frames", type=Path, help="a folder of CSV files of several columns (default: iris)")
    options = parser.parse_args()
    options.rscript = [path for path in options.rscript if shutil.which(path)]
    return options


def main():
    options = parse_options()
    disable_cache()
    rows = fitting.ROWS | checking.ROWS | choosing.rows(options.frames)
    rows |= starting.rows(options.columns)
    rows = [rows[name] for name in study.chosen(rows, options)]
    sides = {
        side.name: side
        for row in rows
        for side in (row.ours, row.peer)
        if options.sides in ("both", "peers" if side.foreign else "ours")
    }
    records = study.run_cases(
        "speed",
        dict.fromkeys(sides, 1),
        lambda name, *_: sides[name].run(options)._asdict(),
        options,
    )
    timed = {record["scenario"]: record for record in records}
    cells = [row.cells(timed.get(row.ours.name, {}), timed.get(row.peer.name, {})) for row in rows]
    print_table(HEADERS, cells, "The ratio is the peer's time over ours.")
    choosing.print_summary(rows, timed)
    starting.print_summary(rows, timed)
    sys.exit(any(each[-1].startswith(("DIFFER", "ours failed")) for each in cells))


if __name__ == "__main__":
    main()
