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
    """With an empty cache and then in a second process, each as a multiple of the imports' time.

    The imports are timed just before and after, since a shared machine's speed drifts.
    """
    if name in EXAMPLES:
        x = mixcheck.example(name)[EXAMPLES[name].column].to_numpy()
    else:
        x = np.loadtxt(options.columns / name, delimiter=",", skiprows=1)
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "x.npy"), x)
        check = (_FIRST_CHECK, Path(folder, "x.npy"))
        before, first, second, after = (
            process(sys.executable, "-c", *words, cache=folder)
            for words in ([_IMPORTS], check, check, [_IMPORTS])
        )
    multiples = [2 * each.seconds / (before.seconds + after.seconds) for each in (first, second)]
    return Timing(second.seconds, [first.answer.strip(), *multiples], first.seconds)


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
            1 / 1.8,
            lambda ours, peer: (f"first weight {ours:.3f}", True),
        ),
        **{
            f"fresh_{Path(name).stem}": Row(
                f"`check(x)`, second process, {name}",
                f"`{_IMPORTS}`",
                Side(our_first_check, (name,), starts_processes=True),
                _BASELINE,
                None,
                lambda ours, peer: ("{}; {:.1f} and {:.1f} imports".format(*ours), True),
            )
            for name in names
        },
    }


def print_summary(rows, timed):
    """The fresh checks together, as multiples of the imports' time."""
    fresh = [timed.get(row.ours.name, {}) for row in rows if row.ours.function is our_first_check]
    if multiples := [record["answer"][1:] for record in fresh if "answer" in record]:
        first, second = zip(*multiples, strict=True)
        print(
            f"On {len(first)} of {len(fresh)} columns, `check(x)` with an empty cache takes a "
            f"median of {statistics.median(first):.1f} times the imports' time (target 3.5), and "
            f"at worst {max(first):.1f} (target 8). A second process takes a median of "
            f"{statistics.median(second):.1f} (target 2.5)."
        )
