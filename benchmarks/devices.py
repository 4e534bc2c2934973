"""Run the same checks on the CPU and on a GPU, and compare their answers and their times."""

import os

import numpy as np

import mixcheck
from benchmarks.harness import disable_cache, isolated, warmed
from benchmarks.markdown import print_table, shown
from benchmarks.speed.data import censored_lifetimes, sheared_clusters, three_gaussians


def _censored():
    time, failed = censored_lifetimes("weibull", 0)
    return mixcheck.Observations(time, event=failed), "weibull", 2


CASES = {
    "Old Faithful, K=2": lambda: (mixcheck.example("faithful")["waiting"], "gaussian", 2),
    "censored Weibull, 1,000 rows": _censored,
    "1e6 rows, K=3": lambda: (three_gaussians(10**6, 0), "gaussian", 3),
    "1e5 x 5, K=4": lambda: (sheared_clusters(10**5, 5, 4, 0), "gaussian", 4),
}


def _check(name):
    arguments = CASES[name]()
    timing = warmed(lambda: mixcheck.check(*arguments), repeats=1)
    result = timing.answer
    return timing._replace(answer=(str(result.verdict), result.mle.log_likelihood, result.table))


def _on(platform, name):
    os.environ["JAX_PLATFORMS"] = platform
    return isolated(_check, name)


def _cells(name):
    cpu, gpu = _on("cpu", name), _on("cuda", name)
    verdicts, levels, tables = zip(cpu.answer, gpu.answer, strict=True)
    apart = np.abs((tables[0]["mean"] - tables[1]["mean"]) / tables[0]["sd"]).max()
    times = map(shown, (cpu.seconds, gpu.seconds))
    return [name, *times, ", ".join(verdicts), f"{abs(np.diff(levels)[0]):.0e}", f"{apart:.2f}"]


if __name__ == "__main__":
    disable_cache()
    print_table(
        ["Check", "CPU (s)", "GPU (s)", "Verdicts", "MLEs apart (nats)", "Means apart (sds)"],
        [_cells(name) for name in CASES],
        "The times are those of a second call.",
    )
