"""How often the likelihood-ratio test rejects a true number of components."""

import mixcheck
from benchmarks.markdown import print_table, share
from benchmarks.study import finished

# Each has a family, the true K, the numbers of rows to try, and how to simulate them.
_NULLS = {
    "one Gaussian": ("gaussian", 1, (60, 300, 3000), lambda n, rng: rng.normal(size=n)),
    "one Gaussian, rounded to sd / 5": (
        "gaussian",
        1,
        (300,),
        lambda n, rng: rng.normal(0, 5, n).round(),
    ),
    "one Gaussian, two columns": ("gaussian", 1, (100,), lambda n, rng: rng.normal(size=(n, 2))),
    "two Gaussians": ("gaussian", 2, (300,), lambda n, rng: rng.normal(4 * (rng.random(n) < 0.35))),
    "one Gamma": ("gamma", 1, (300,), lambda n, rng: rng.gamma(3, size=n)),
}
SCENARIOS = {
    f"{name}, {n} rows": (family, k, n, simulate)
    for name, (family, k, sizes, simulate) in _NULLS.items()
    for n in sizes
}
COUNTS = dict.fromkeys(SCENARIOS, 35)


def run(name, repeat, rng):
    family, k, n, simulate = SCENARIOS[name]
    chosen = mixcheck.select(simulate(n, rng), family, [k, k + 1], lrt=True, random_state=rng)
    return {"p": float(chosen.table["lrt_p"].iloc[-1])}


def print_tables(records):
    rows = []
    for title, names in ({name: [name] for name in SCENARIOS} | {"all": SCENARIOS}).items():
        p_values = [record["p"] for record in finished(records, *names)]
        tested = [p for p in p_values if 0 <= p <= 1]
        rates = (share(p <= level for p in tested) for level in (0.05, 0.25))
        rows.append([title, *rates, len(p_values) - len(tested)])
    print_table(
        ["Truth", "p ≤ 0.05", "p ≤ 0.25", "No p-value"], rows, "The true K is tested against K + 1."
    )
