"""Coverage of the default intervals when the family is wrong or the rows are not independent."""

from functools import partial

import numpy as np
from scipy import stats

from benchmarks.calibration import coverage, worlds
from benchmarks.calibration.coverage import EM_ALONE
from benchmarks.calibration.truth import SEPARATED
from benchmarks.markdown import median, print_table, share

SHARES = np.array([0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99])
QUANTITIES = ("Weight", "Quantiles", "Tail probabilities", "Cut point", "Components' medians")


def _shape(shape, **options):
    return partial(worlds.independent, shape, **options)


SOUND = "sound and separated"
KINDS = {
    "shapes": {
        "lognormal as Gamma": _shape(stats.norm(), logs=True),
        "Weibull as Gamma": _shape(stats.gumbel_l(), logs=True),
        "log-logistic as Gamma": _shape(stats.logistic(), logs=True),
        "Student's t": _shape(stats.t(5)),
        "Laplace": _shape(stats.laplace()),
        "Beta": _shape(stats.beta(2, 5)),
        "Gumbel": _shape(stats.gumbel_r()),
        "skew-normal": _shape(stats.skewnorm(4)),
        "opposite skews": _shape(stats.skewnorm(4), mirrored=True),
    },
    "shapes not tuned on": {
        "triangular": _shape(stats.triang(0.3)),
        "hyperbolic secant": _shape(stats.hypsecant()),
        "exponentially modified Gaussian": _shape(stats.exponnorm(1.5)),
    },
    "dependence": {
        "Markov regimes of 4 to 40 rows": partial(worlds.regimes, worlds.geometric, (4, 40)),
        "long-tailed regimes of 4 to 40": partial(worlds.regimes, worlds.long_tailed, (4, 40)),
        "regimes of 40 to 400": partial(worlds.regimes, worlds.geometric, (40, 400)),
        "regimes of 100 to 400, ordered=True": partial(
            worlds.regimes, worlds.geometric, (100, 400), ordered=True
        ),
        "one autoregressive component": worlds.autoregression,
        "subjects named, rows shuffled": partial(worlds.repeated_measures, named=True),
        "subjects not named, rows in order": partial(worlds.repeated_measures, named=False),
        "subjects of one component": partial(
            worlds.repeated_measures, named=True, one_component=True
        ),
    },
    "survey weights": {
        "weights that depend on the component": partial(worlds.survey, by_component=1.2),
        "weights that depend on the value": partial(worlds.survey, by_value=0.6),
    },
    "bare": {
        "bare, Beta": partial(worlds.bare, _shape(stats.beta(2, 5))),
        "bare, log-logistic": partial(worlds.bare, _shape(stats.logistic(), logs=True)),
        "bare, regimes of 4 to 200": partial(
            worlds.bare, partial(worlds.regimes, worlds.geometric, (4, 200))
        ),
    },
    SOUND: {
        "separated Gaussians": _shape(stats.norm(), separation=SEPARATED),
        "separated Gammas": _shape(worlds.log_gamma, logs=True, separation=SEPARATED),
    },
}
SCENARIOS = {name: make for kind in KINDS.values() for name, make in kind.items()}
COUNTS = dict.fromkeys(SCENARIOS, 20) | dict.fromkeys(KINDS["bare"], 10)
COUNTS = coverage.with_em_alone(COUNTS, times=4) | dict.fromkeys(KINDS[SOUND], 60)


def run(name, repeat, rng):
    case = SCENARIOS[name.removesuffix(EM_ALONE)](rng)
    result = coverage.result_of(name, case, rng)
    record = coverage.judged(name, result) | {"robust": _hits(result, case.truth, "robust")}
    if result.posterior is not None:
        record["posterior"] = _hits(result, case.truth, "posterior")
        record["bounds"] = coverage.weight_bounds(result, ("robust", "posterior"))
        ends = (result.quantile([0.5, 0.99], method=each) for each in ("robust", "posterior"))
        record["widening"] = np.divide(*((each.upper - each.lower).to_numpy() for each in ends))
    return record


def _hits(result, world, method):
    """Whether each interval holds the truth. A share counts if the answer has two parts."""
    x = [world.quantile(each) for each in SHARES]
    found = {
        "Quantiles": _holds(result.quantile(SHARES, method=method), x),
        "Tail probabilities": _holds(result.tail_probability(x, method=method), 1 - SHARES),
    }
    if len(world.weights) == result.n_components == 2:
        ends = coverage.weight_bounds(result, [method])[method]
        found["Weight"] = [ends is not None and ends[0, 0] <= world.weights[0] <= ends[0, 1]]
        cuts, (first, last) = result.cut_points(method=method), world.cut
        cuts = cuts[cuts.below < cuts.above]
        found["Cut point"] = [((cuts.lower <= last) & (cuts.upper >= first)).any()]
        medians = (result.quantile(0.5, component=k, method=method) for k in (0, 1))
        found["Components' medians"] = np.concatenate([*map(_holds, medians, world.medians)])
    elif len(world.weights) == len(result.clusters) == 2 and method == "robust":
        found["Weight"] = _holds(result.clusters[:1], world.weights[0])
    return found


def _holds(table, truth):
    return ((table.lower <= truth) & (table.upper >= truth)).to_numpy()


def _rate(records, quantity, method="robust"):
    """A case that raised counts as a miss."""
    found = ([False] if "error" in r else r.get(method, {}).get(quantity, []) for r in records)
    hits = [hit for each in found for hit in each]
    return f"{np.mean(hits):.1%}" if hits else "-"


def _row(records, title, names):
    whole = coverage.of_scenarios(records, *names)
    both = whole + coverage.of_scenarios(records, *(name + EM_ALONE for name in names))
    trusted = f"{len(coverage.trusted(whole))} of {len(whole)}"
    return [title, len(both), *(_rate(both, each) for each in QUANTITIES), trusted]


def print_tables(records):
    broken = [name for title, kind in KINDS.items() if title != SOUND for name in kind]
    rows = [_row(records, name, [name]) for name in SCENARIOS]
    rows.append(_row(records, "all but the sound ones", broken))
    print_table(["Scenario", "Cases", *QUANTITIES, "Trusted"], rows, "Robust intervals at 95%.")
    whole = coverage.of_scenarios(records, *broken)
    alone = coverage.of_scenarios(records, *(name + EM_ALONE for name in broken))
    kinds = {
        "robust, whole checks": (whole, "robust"),
        "robust, if trusted": (coverage.trusted(whole), "robust"),
        "robust, EM alone": (alone, "robust"),
        "posterior": (whole, "posterior"),
    }
    rows = [
        [title, len(own), *(_rate(own, each, method) for each in QUANTITIES)]
        for title, (own, method) in kinds.items()
    ]
    print_table(["Interval", "Cases", *QUANTITIES], rows, "All but the sound ones.")
    rows = []
    for title, names in KINDS.items():
        own = coverage.of_scenarios(records, *names)
        ratios = coverage.width_ratios(own, "posterior")
        others = [
            median((r["widening"][at] for r in own if "widening" in r), ".2f") for at in (0, 1)
        ]
        rows.append([title, median(ratios, ".2f"), *others, share(ratios <= 1.1)])
    headers = ["Kind", "Weight", "Median", "99% quantile", "Weight at most 10% wider"]
    print_table(headers, rows, "The median width of the robust interval over the posterior's.")
