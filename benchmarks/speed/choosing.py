"""The bare `check(x)` in several columns, beside mclust's choice of model and its bootstrap."""

import statistics

import numpy as np
from sklearn.datasets import load_iris

import mixcheck
from benchmarks.harness import Timing, run_r, warmed
from benchmarks.speed.rows import Row, Side


def _table(options, name):
    if options.frames is None:
        return load_iris().data
    return np.loadtxt(options.frames / name, delimiter=",", skiprows=1)


def our_choice(options, name):
    x = _table(options, name)
    timing = warmed(lambda: mixcheck.check(x), repeats=1)
    return timing._replace(answer=timing.answer.n_components)


def mclust_choice(options, name):
    code = """
t <- system.time(MclustBootstrap(fit <- Mclust(x, verbose = FALSE), verbose = FALSE))
out <- c(t[3], fit$G)"""
    seconds, k = run_r(options.rscript, "mclust", code, x=_table(options, name))
    return Timing(seconds, int(k))


def rows(folder):
    """`folder` holds CSV files of numeric columns under a header; None stands for the irises."""
    names = ["iris"] if folder is None else sorted(path.name for path in folder.glob("*.csv"))
    return {
        f"choice_{name.removesuffix('.csv')}": Row(
            f"`check(x)`, {name}",
            "`MclustBootstrap(Mclust(x))`, defaults",
            Side(our_choice, (name,)),
            Side(mclust_choice, (name,), foreign=True, starts_processes=True),
            0.4,
            lambda ours, peer: (f"K={ours} and {peer}", True),
        )
        for name in names
    }


def print_summary(rows, timed):
    own = (row for row in rows if row.ours.function is our_choice)
    pairs = [[timed.get(side.name, {}).get("seconds") for side in (r.peer, r.ours)] for r in own]
    if ratios := [peer / ours for peer, ours in pairs if peer and ours]:
        print(
            f"On {len(ratios)} tables, mclust's time over ours has a median of "
            f"{statistics.median(ratios):.2f} (target 1), and is at worst {min(ratios):.2f}."
        )
