"""How often the likelihood-ratio test rejects a true number of components."""

import argparse
import sys

import numpy as np

import mixcheck
from benchmarks.calibration.study import generator, share
from benchmarks.markdown import print_table


def _rounded(n, rng):
    return rng.normal(0, 5, n).round()


# Each has a family, the true K, the numbers of rows to try, and how to simulate them.
NULLS = {
    "one Gaussian": ("gaussian", 1, (60, 300, 3000, 300_000), lambda n, rng: rng.normal(size=n)),
    "one Gaussian, rounded to sd / 5": ("gaussian", 1, (300, 3000), _rounded),
    "one Gaussian, two columns": ("gaussian", 1, (100,), lambda n, rng: rng.normal(size=(n, 2))),
    "two Gaussians": (
        "gaussian",
        2,
        (300, 3000),
        lambda n, rng: rng.normal(4 * (rng.random(n) < 0.35)),
    ),
    "one Gamma": ("gamma", 1, (300, 3000), lambda n, rng: rng.gamma(3, size=n)),
}


def p_value(name, n, repeat):
    (family, k, _, simulate), rng = NULLS[name], generator(name, n, repeat)
    chosen = mixcheck.select(simulate(n, rng), family, [k, k + 1], lrt=True, random_state=rng)
    return chosen.table["lrt_p"].iloc[-1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=200)
    parser.add_argument("--only", nargs="*", choices=NULLS)
    arguments = parser.parse_args()
    rows = []
    for name in arguments.only or NULLS:
        for n in NULLS[name][2]:
            p_values = np.array([p_value(name, n, repeat) for repeat in range(arguments.repeats)])
            rows.append([name, f"{n:,}", share(p_values <= 0.05)])
            print(*rows[-1], sep=" | ", file=sys.stderr)
    print_table(["Truth", "Rows", "p ≤ 0.05"], rows)


if __name__ == "__main__":
    main()
