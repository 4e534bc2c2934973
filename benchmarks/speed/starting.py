"""Whole processes, with their imports and their compiling."""

import json
import statistics
import sys
import tempfile
from importlib.resources import files
from pathlib import Path

import numpy as np

import mixcheck
from benchmarks.harness import COMMAND, Timing, process, warmed
from benchmarks.speed.rows import Row, Side
from mixcheck.examples import EXAMPLES

_IMPORTS = "import jax, numpyro"
_FIRST_CHECK = """
import sys, numpy, mixcheck
result = mixcheck.check(numpy.load(sys.argv[1]))
print(f"{result.family}, K={result.n_components}, {result.verdict}")"""


def imports(options):
    return warmed(lambda: process(sys.executable, "-c", _IMPORTS).answer)


def our_first_check(options, name):
    if name in EXAMPLES:
        x = mixcheck.example(name)[EXAMPLES[name].column].to_numpy()
    else:
        x = np.loadtxt(options.columns / name, delimiter=",", skiprows=1)
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "x.npy"), x)
        return process(sys.executable, "-c", _FIRST_CHECK, Path(folder, "x.npy"))


def our_command(options, run):
    """The README's command, with an empty cache or a filled one. The answer is the first weight."""
    with tempfile.TemporaryDirectory() as cache:

        def command(*words):
            return process(COMMAND, "check", "--example", "faithful", *words, cache=cache)

        timing = command() if run == "first" else warmed(command)
        return timing._replace(answer=json.loads(command("--json", "-").answer)["table"][0]["mean"])


def numpyro_script(options):
    script = Path(__file__).with_name("plain_numpyro.py")
    runs = [
        process(sys.executable, script, files("mixcheck") / "data" / "faithful.csv") for _ in "12"
    ]
    return Timing(min(each.seconds for each in runs), float(runs[0].answer))


def _same_weight(ours, peer):
    return f"weights within {abs(ours - peer):.3f}", abs(ours - peer) < 0.01


_BASELINE = Side(imports, starts_processes=True)


def rows(folder):
    """`folder` holds CSV files of one column under a header; None stands for the examples."""
    names = EXAMPLES if folder is None else sorted(path.name for path in folder.glob("*.csv"))
    if not names:
        sys.exit(f"{folder} holds no CSV file.")
    command = {run: Side(our_command, (run,), starts_processes=True) for run in ("first", "second")}
    return {
        **{
            f"command_{run}": Row(
                f"The README's command, {run} run",
                "a plain NumPyro script, 4 chains of 1,000 + 1,000",
                command[run],
                Side(numpyro_script, foreign=True, starts_processes=True),
                target,
                _same_weight,
            )
            for run, target in (("first", 1), ("second", 3))
        },
        "command_imports": Row(
            "The README's command, second run",
            f"`{_IMPORTS}`",
            command["second"],
            _BASELINE,
            1 / 1.6,
            lambda ours, peer: (f"first weight {ours:.3f}", True),
        ),
        **{
            f"fresh_{Path(name).stem}": Row(
                f"`check(x)`, fresh process, no cache, {name}",
                f"`{_IMPORTS}`",
                Side(our_first_check, (name,), starts_processes=True),
                _BASELINE,
                1 / 12,
                lambda ours, peer: (ours, True),
            )
            for name in names
        },
    }


def print_summary(rows, timed):
    """The fresh checks together, as multiples of the imports' time."""
    fresh = [timed.get(row.ours.name, {}) for row in rows if row.ours.function is our_first_check]
    seconds = [record["seconds"] for record in fresh if "seconds" in record]
    baseline = timed.get(_BASELINE.name, {}).get("seconds")
    if seconds and baseline:
        print(
            f"On {len(seconds)} of {len(fresh)} columns, a fresh `check(x)` takes a median of "
            f"{statistics.median(seconds) / baseline:.1f} times the imports' time (target 5), and "
            f"at worst {max(seconds) / baseline:.1f} times (target 12)."
        )
