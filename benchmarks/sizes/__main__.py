"""Time the first and the second call of every feature, and print a Markdown table.

Rows are named route/feature/input, so that --only 'python/check/*' '*/small' chooses some.
The default is a short tour; --only '*' times every row, in over an hour.
"""

import tempfile
from functools import partial
from pathlib import Path

from benchmarks import study
from benchmarks.harness import disable_cache
from benchmarks.markdown import print_table, shown
from benchmarks.sizes import features
from benchmarks.sizes.inputs import INPUTS
from benchmarks.sizes.timing import time_row

_TOUR = [
    "python/*/small",
    "python/fit/*large",
    *(f"python/check/{size}" for size in ("large", "columns", "k20", "d50")),
    "command/check/small",
]


def _cells(name, record):
    if record is None or "error" in record:
        timings = ["not timed" if record is None else "failed", "-", "-", "-"]
    else:
        over = f"over {record['limit']:g}"
        first = shown(record["first"]) if "first" in record else over
        second = shown(record.get("second")) if "second" in record or first == over else over
        timings = [first, second, shown(record.get("peak_mb"), ".0f"), record.get("verdict", "-")]
    return [name, INPUTS[name.split("/")[2]], *timings]


def main():
    parser = study.parser_for(__doc__, seed=0, sized=False)
    parser.add_argument("--limit", type=float, default=60, help="seconds for each call")
    parser.set_defaults(only=_TOUR)
    options = parser.parse_args()
    disable_cache()
    names = study.chosen(features.NAMES, options)
    # Every feature comes up early, so that a run that is cut short has seen them all.
    order = sorted(names, key=lambda name: list(INPUTS).index(name.split("/")[2]))
    with tempfile.TemporaryDirectory() as results:
        run = partial(time_row, options, Path(results))
        records = study.run_cases("sizes", dict.fromkeys(order, 1), run, options)
    by_name = {record["scenario"]: record for record in records}
    print_table(
        ["Row", "Input", "First call (s)", "Second call (s)", "Peak MB", "Verdict"],
        [_cells(name, by_name.get(name)) for name in features.NAMES if name in {*names, *by_name}],
        "A first call compiles. The command's times are whole processes, with an empty cache and "
        "then a filled one. What works on a result starts from a saved one, but the command's "
        "memberships and save include their check.",
    )


if __name__ == "__main__":
    main()
