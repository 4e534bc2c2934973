"""Run one study of whether the answers are right, and print its tables as Markdown."""

from functools import partial
from pathlib import Path

from benchmarks import study
from benchmarks.calibration import (
    assumptions,
    groups,
    level,
    observed,
    pairs,
    ranks,
    real,
    verdicts,
)

# Each has COUNTS, the number of cases of each scenario; `run`, for one case; and `print_tables`.
STUDIES = {
    "verdicts": verdicts,
    "ranks": ranks,
    "level": level,
    "observed": observed,
    "groups": groups,
    "pairs": pairs,
    "assumptions": assumptions,
    "real": real,
}


def main():
    parser = study.parser_for(__doc__, seed=11)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--outputs", type=Path, help="a folder for the real columns' results")
    options = parser.parse_args()
    own = STUDIES[options.study]
    counts = {name: own.COUNTS[name] for name in study.chosen(own.COUNTS, options)}
    run = partial(own.run, folder=options.outputs) if own is real else own.run
    records = study.run_cases(options.study, counts, run, options)
    own.print_tables(records)
    minutes = sum(record["processor_seconds"] for record in records) / 60
    print(f"{len(records):,} cases of seed {options.seed}, in {minutes:.1f} processor minutes.")


if __name__ == "__main__":
    main()
