"""What every study shares: its options, the order of its cases, and its log."""

import argparse
import json
import math
import os
import sys
import zlib
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from benchmarks.markdown import print_table


def generator(*labels):
    return np.random.default_rng(zlib.crc32(repr(labels).encode()))


def parser_for(description, seed, sized=True):
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("--seed", type=int, default=seed, help="tables show this seed alone (default %(default)s)")
    add("--only", nargs="+", default=["*"], metavar="NAME", help="names or patterns to run")
    add("--list", action="store_true", help="print the names, and stop")
    add("--log", type=Path, nargs="+", default=[], help="read them all, and append to the first")
    add("--share", type=_share, default=(1, 1), metavar="I/N", help="shares may use one log")
    add("--minutes", type=float, default=math.inf, help="start no case after this processor time")
    add("--again", action="store_true", help="run logged cases too; the latest counts")
    add("--tables", action="store_true", help="run nothing, and print the logs' tables")
    if sized:
        add("--size", type=float, default=1.0, help="scales the number of cases")
    parser.set_defaults(size=1.0)
    return parser


def _share(text):
    own, total = map(int, text.split("/"))
    if not 1 <= own <= total:
        raise argparse.ArgumentTypeError(f"{text} is not a share such as 1/2")
    return own, total


def chosen(names, options):
    """The names that `--only` asks for."""
    for pattern in options.only:
        if not any(fnmatchcase(name, pattern) for name in names):
            sys.exit(f"Nothing is named {pattern!r}; --list prints the names.")
    names = [name for name in names if any(fnmatchcase(name, each) for each in options.only)]
    if options.list:
        print(*names, sep="\n")
        sys.exit()
    return names


def interleaved(counts, share=(1, 1)):
    """(scenario, repeat), so that any beginning of any share holds the scenarios in proportion."""
    cases = [
        (repeat / count, index, name, repeat)
        for index, (name, count) in enumerate(counts.items())
        for repeat in range(count)
        if (index + repeat) % share[1] == share[0] - 1
    ]
    return [case[2:] for case in sorted(cases)]


def read_logs(study, options):
    """The latest record of each (scenario, repeat)."""
    texts = [path.read_text(encoding="utf-8") for path in options.log if path.exists()]
    # A record that another process is still writing has no line end yet.
    records = [json.loads(line) for text in texts for line in text.split("\n")[:-1]]
    return {
        (record["scenario"], record["repeat"]): record
        for record in records
        if (record["study"], record["seed"]) == (study, options.seed)
    }


def _processor_seconds():
    """Of this process, and of its children that have ended."""
    return sum(os.times()[:4])


def run_cases(study, counts, run, options):
    """Call `run(scenario, repeat, rng)` for what the logs lack, and return all the records.

    A case that raises is logged with its error, which is printed first, and is tried again later.
    """
    done = read_logs(study, options)
    counts = {name: math.ceil(options.size * count) for name, count in counts.items()}
    for name, repeat in [] if options.tables else interleaved(counts, options.share):
        if _processor_seconds() > 60 * options.minutes:
            break
        if (name, repeat) in done and not (options.again or "error" in done[name, repeat]):
            continue
        started = _processor_seconds()
        record = {"study": study, "scenario": name, "seed": options.seed, "repeat": repeat}
        try:
            record |= run(name, repeat, generator(study, name, options.seed, repeat))
        except KeyboardInterrupt:
            break
        except Exception as error:
            record["error"] = f"{type(error).__name__}: {error}"
        record["processor_seconds"] = _processor_seconds() - started
        line = json.dumps(record, default=lambda value: value.tolist())
        done[name, repeat] = json.loads(line)
        print(f"{name} {repeat}: {record.get('error', 'done')}", file=sys.stderr)
        if options.log:
            with options.log[0].open("a", encoding="utf-8") as file:
                file.write(line + "\n")
    records = list((done | read_logs(study, options)).values())
    failed = [[r["scenario"], r["repeat"], r["error"][:300]] for r in records if "error" in r]
    if failed:
        print_table(["Scenario", "Case", "Error"], failed, "These cases gave no result.")
    return records


def finished(records, *scenarios):
    """The records that have a result, of these scenarios."""
    return [each for each in records if each["scenario"] in scenarios and "error" not in each]
