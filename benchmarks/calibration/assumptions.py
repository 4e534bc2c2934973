"""Coverage of the default interval when the family is wrong or the rows are not independent."""

from functools import partial

import numpy as np

from benchmarks.calibration import coverage, shapes
from benchmarks.calibration.coverage import EM_ALONE, Case
from benchmarks.calibration.truth import SEPARATED, Model, random_size, random_truth
from benchmarks.markdown import median, print_table, share

GAUSSIAN, GAMMA = Model("gaussian", 2), Model("gamma", 2)
_SEPARATION = (2.5, 6)


def _world(model, rng, separation=_SEPARATION):
    truth = random_truth(model, separation, rng)
    return truth, random_size(truth, rng, 300, 5000)


def shaped(model, noise, rng, separation=_SEPARATION):
    truth, n = _world(model, rng, separation)
    return Case(truth.draw(n, rng, noise), model.options, truth.weights)


def inverse_gaussian(rng):
    truth, n = _world(GAMMA, rng)
    labels = truth.labels(n, rng)
    means, variations = np.exp(truth.centers[labels, 0]), truth.factors[labels, 0, 0]
    return Case(rng.wald(means, means / variations**2), GAMMA.options, truth.weights)


def regimes(spell_lengths, rng):
    """The label is drawn afresh for each spell, and spells last 2 to 20 rows on average."""
    truth, n = _world(GAUSSIAN, rng, (3, 8))
    lengths = spell_lengths(rng, rng.uniform(2, 20), n)
    labels = np.repeat(truth.labels(n, rng), lengths)[:n]
    return Case(truth.rows(labels, rng), GAUSSIAN.options, truth.weights)


def _geometric(rng, mean, n):
    return rng.geometric(1 / mean, n)


def _long_tailed(rng, mean, n):
    return np.ceil(rng.lognormal(np.log(mean) - 0.5, 1, n)).astype(int)


def repeated_measures(rng, named):
    """30 to 300 subjects of 2 to 15 rows. Each has one component, and a level of its own in it."""
    truth = random_truth(GAUSSIAN, (3, 8), rng)
    n_subjects, correlation = random_size(truth, rng, 30, 300), rng.uniform(0, 0.5)
    subjects = np.repeat(np.arange(n_subjects), rng.integers(2, 16, n_subjects))
    subjects = rng.permutation(subjects) if named else subjects

    def noise(rng, shape):
        levels = rng.normal(size=(n_subjects, 1))[subjects]
        return np.sqrt(correlation) * levels + np.sqrt(1 - correlation) * rng.normal(size=shape)

    x = truth.rows(truth.labels(n_subjects, rng)[subjects], rng, noise)
    return Case(x, GAUSSIAN.options | ({"subjects": subjects} if named else {}), truth.weights)


def survey(rng, by_component=0.0, by_value=0.0):
    """A sample with unequal chances, weighted by their inverses on an arbitrary scale."""
    truth, n = _world(GAUSSIAN, rng, (3, 8))
    labels = truth.labels(100 * n, rng)
    x, sign = truth.rows(labels, rng)[:, 0], rng.choice([-1, 1])
    leaning = sign * (by_component * labels + by_value * (x - x.mean()) / x.std())
    chances = np.exp(leaning + rng.normal(0, rng.uniform(0.3, 1), len(x)))
    chances = np.minimum(n * chances / chances.sum(), 1)
    taken = rng.random(len(x)) < chances
    weights = 10 ** rng.uniform(-3, 2) / chances[taken]
    return Case(x[taken], GAUSSIAN.options | {"sample_weight": weights}, truth.weights)


SOUND = "sound and separated"
KINDS = {
    "a near family": {
        "lognormal as Gamma": partial(shaped, GAMMA, shapes.normal),
        "Weibull as Gamma": partial(shaped, GAMMA, shapes.log_exponential),
        "Student's t as Gaussian": partial(shaped, GAUSSIAN, shapes.student_t),
    },
    "a shape outside our families": {
        "log-logistic as Gamma": partial(shaped, GAMMA, shapes.logistic),
        "inverse Gaussian as Gamma": inverse_gaussian,
        "skew-normal as Gaussian": partial(shaped, GAUSSIAN, shapes.skew_normal),
        "Laplace as Gaussian": partial(shaped, GAUSSIAN, shapes.laplace),
        "Beta as Gaussian": partial(shaped, GAUSSIAN, shapes.beta),
    },
    "regimes": {
        "Markov regimes": partial(regimes, _geometric),
        "regimes with long-tailed spells": partial(regimes, _long_tailed),
    },
    "repeated measures": {
        "subjects named, rows shuffled": partial(repeated_measures, named=True),
        "subjects not named, rows in order": partial(repeated_measures, named=False),
    },
    "survey weights": {
        "weights unrelated to the values": survey,
        "weights that depend on the component": partial(survey, by_component=1.2),
        "weights that depend on the value": partial(survey, by_value=0.6),
    },
    SOUND: {
        "separated Gaussians": partial(shaped, GAUSSIAN, None, separation=SEPARATED),
        "separated Gammas": partial(shaped, GAMMA, None, separation=SEPARATED),
    },
}
SCENARIOS = {name: make for kind in KINDS.values() for name, make in kind.items()}
COUNTS = coverage.with_em_alone(
    {name: 90 // len(kind) for kind in KINDS.values() for name in kind}, times=4
)


def run(name, repeat, rng):
    case = SCENARIOS[name.removesuffix(EM_ALONE)](rng)
    result = coverage.result_of(name, case, rng)
    bounds = coverage.weight_bounds(result, ("robust", "posterior", "wilson"))
    return coverage.judged(name, result) | {"truth": case.truth, "bounds": bounds}


def _row(records, title, names):
    whole = coverage.of_scenarios(records, *names)
    alone = coverage.of_scenarios(records, *(name + EM_ALONE for name in names))
    return [
        title,
        coverage.covered(whole, "robust"),
        coverage.covered(whole, "posterior"),
        median(coverage.width_ratios(whole, "posterior"), ".2f"),
        coverage.share_trusted(whole),
        coverage.covered(coverage.trusted(whole), "robust"),
        coverage.covered(alone, "robust"),
    ]


def print_tables(records):
    headers = [
        "Scenario",
        "Robust covers",
        "Posterior covers",
        "Median width, robust over posterior",
        "Trusted",
        "Robust covers, if trusted",
        "Robust covers, EM alone",
    ]
    broken = {title: kind for title, kind in KINDS.items() if title != SOUND}
    together = {"all five together": [name for kind in broken.values() for name in kind]}
    print_table(
        headers,
        [_row(records, *each) for each in (broken | together | {SOUND: KINDS[SOUND]}).items()],
        "Coverage of 95% intervals on a weight. The last column is a further sample without the "
        "posterior, where the robust interval is Wilson's, widened for the same reasons.",
    )
    print_table(headers, [_row(records, name, [name]) for name in SCENARIOS])
    rows = []
    for title, names in {**{name: [name] for name in KINDS[SOUND]}, "both": KINDS[SOUND]}.items():
        own = coverage.of_scenarios(records, *names)
        ratios = coverage.width_ratios(own, "posterior")
        largest = f"{ratios.max():.2f}" if len(ratios) else "-"
        rows.append([title, coverage.share_trusted(own), share(ratios <= 1.1), largest])
    print_table(["Sound fits", "Trusted", "At most 10% wider than the posterior", "Widest"], rows)
