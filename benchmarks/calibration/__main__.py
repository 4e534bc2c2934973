"""Run the study and print its tables as Markdown."""

import argparse
import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.calibration import ranks
from benchmarks.calibration.scenarios import EVERY, SCENARIOS
from benchmarks.calibration.study import generator, run_case, share
from benchmarks.markdown import print_table
from mixcheck.compare.intervals import METHODS

N_SIMULATIONS = 100  # for each family, at full size
FAMILIES = ("gaussian", "gamma", "lognormal")


def cases(seed, size, only):
    """One model at a time, so that each compiles once. Yields (key, function)."""
    for model in EVERY:
        for name, scenario in SCENARIOS.items():
            if model in scenario.models and (not only or name in only):
                for repeat in range(math.ceil(size * scenario.repeats)):
                    key = (name, model, seed, repeat)
                    yield key, lambda key=key: run_case(*key)
    for family in FAMILIES if not only or "ranks" in only else ():
        for repeat in range(math.ceil(size * N_SIMULATIONS)):
            key = ("ranks", family, seed, repeat)
            yield (
                key,
                lambda key=key: {
                    "scenario": "ranks",
                    "family": key[1],
                    "ranks": ranks.ranks(key[1], generator(*key)),
                },
            )


def summarize(table):
    verdicts = []
    for name, scenario in SCENARIOS.items():
        rows = table[table["scenario"] == name]
        if len(rows):
            found = np.array([scenario.finding in findings for findings in rows["findings"]])
            hits = (
                [share(found), share(found[rows["n"] >= 1000])] if scenario.finding else ["-", "-"]
            )
            verdicts.append(
                [name, share(rows["verdict"].dropna() == "trusted"), scenario.finding or "-", *hits]
            )
    print_table(["Scenario", "Trusted", "Finding", "Raised", "Raised, n ≥ 1,000"], verdicts)

    if "wald" in table:
        covered = table.dropna(subset="wald")
        groups = [*covered.groupby("scenario", sort=False), ("both", covered)]
        coverage = [
            [name, *(share(rows[method].sum()) for method in METHODS)] for name, rows in groups
        ]
        print_table(["Trusted fits", *METHODS], coverage)

    uniformity = []
    for family, rows in table.groupby("family", sort=False) if "family" in table else ():
        found = np.array(rows["ranks"].dropna().tolist())
        counts = [np.bincount(column // 10, minlength=10) for column in found.T]
        p_values = [f"{stats.chisquare(each).pvalue:.2f}" for each in counts]
        uniformity.append([family, f"{len(found)} of {len(rows)}", *p_values])
    print_table(["Family", "With a posterior", *ranks.QUANTITIES], uniformity)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2, help="0 and 1 were for tuning")
    parser.add_argument("--size", type=float, default=1.0, help="scales the number of cases")
    parser.add_argument("--only", nargs="*", choices=[*SCENARIOS, "ranks"])
    parser.add_argument("--log", type=Path, help="keep each case here, and resume from it")
    parser.add_argument(
        "--share", default="1/1", help="run one share, such as 2/2; all may use one log"
    )
    arguments = parser.parse_args()
    log, (own, n_shares) = arguments.log, map(int, arguments.share.split("/"))
    lines = log.read_text().splitlines() if log and log.exists() else []
    done, rows = {row["key"]: row for row in map(json.loads, lines)}, []
    for index, (key, run) in enumerate(cases(arguments.seed, arguments.size, arguments.only)):
        if repr(key) in done:
            rows.append(done[repr(key)])
        elif index % n_shares == own - 1:
            rows.append({"key": repr(key), **run()})
            if log:
                with log.open("a") as file:
                    file.write(json.dumps(rows[-1]) + "\n")
    summarize(pd.DataFrame(rows))


if __name__ == "__main__":
    main()
