"""Simulation-based calibration: under the prior, the truth's rank among the draws is uniform.

See Talts, Betancourt, Simpson, Vehtari and Gelman (2018), arXiv:1804.06788.
"""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special, stats

import mixcheck
from benchmarks.calibration.truth import Model, Truth
from benchmarks.markdown import print_table
from benchmarks.study import finished

PRIOR = mixcheck.Prior(
    weight_concentration=4,
    center=0,
    spread=0.5,
    location_width=6,
    log_scale_sd=0.4,
    correlation_concentration=2,
    inverse_df_mean=0.2,
)
# Components then often overlap, which makes the posterior curved or gives it several modes.
CROWDED = replace(PRIOR, location_width=1)
N_DRAWS = 99
LEVEL = 0.01  # for all the tests of one scenario together
_SCORES = special.ndtri((np.arange(N_DRAWS + 1) + 0.5) / (N_DRAWS + 1))


class Scenario(NamedTuple):
    model: Model
    n: int = 120
    shared_shape: bool = False
    censored: bool = False
    sampler: str = "auto"
    prior: mixcheck.Prior = PRIOR


_FAMILIES = ("gaussian", "gamma", "lognormal", "weibull", "exponential", "student_t")
SCENARIOS = {family: Scenario(Model(family, 2)) for family in _FAMILIES} | {
    "gamma, shared shape": Scenario(Model("gamma", 2), shared_shape=True),
    "weibull, censored": Scenario(Model("weibull", 2), n=200, censored=True),
    "gaussian, two columns, independence": Scenario(
        Model("gaussian", 2, 2), n=600, sampler="independence"
    ),
    "gaussian, overlapping, independence": Scenario(
        Model("gaussian", 2), n=2000, sampler="independence", prior=CROWDED
    ),
    "three gaussians, overlapping, adaptive": Scenario(
        Model("gaussian", 3), n=200, sampler="adaptive", prior=CROWDED
    ),
}
COUNTS = dict.fromkeys(SCENARIOS, 50)


def _from_prior(scenario, rng):
    (family, k, d, _), prior = scenario.model, scenario.prior
    weights = rng.dirichlet(np.full(k, prior.weight_concentration))
    centers = rng.normal(prior.center, prior.location_width * prior.spread, (k, d))
    width = prior.log_scale_sd * np.sqrt(3) / np.pi
    sds = np.exp(rng.logistic(np.log(prior.spread / k), width, (k, d)))
    if scenario.shared_shape or family == "exponential":
        sds[:] = sds[0] if scenario.shared_shape else 1
    correlations = np.tile(np.eye(d), (k, 1, 1))
    if d == 2:  # here the LKJ distribution is a Beta
        eta = prior.correlation_concentration
        correlations[:, 0, 1] = correlations[:, 1, 0] = 2 * rng.beta(eta, eta, k) - 1
    factors = sds[..., None] * np.linalg.cholesky(correlations)
    return Truth(family, weights, centers, factors, 1 / rng.exponential(prior.inverse_df_mean, k))


def _label_free(model, weights, centers, factors, inverse_dfs):
    sds, first = np.linalg.norm(factors, axis=-1), centers[..., 0]
    found = {
        "lower component's weight": (weights * (first == first.min(-1, keepdims=True))).sum(-1),
        "lower location": first.min(axis=-1),
        "overall location": (weights * centers[..., -1]).sum(axis=-1),
    }
    if model.family != "exponential":
        found["mean log scale"] = (weights * np.log(sds[..., -1])).sum(axis=-1)
    if model.family == "student_t":
        found["mean 1 / df"] = (weights * inverse_dfs).sum(axis=-1)
    if model.d > 1:
        found["mean correlation"] = (weights * factors[..., 1, 0] / sds[..., 1]).sum(axis=-1)
    return found


def run(name, repeat, rng):
    """Each quantity's rank from 0 to 99, and its rank if the draws lay half as far apart."""
    scenario = SCENARIOS[name]
    model, truth = scenario.model, _from_prior(scenario, rng)
    x = truth.draw(scenario.n, rng)
    if scenario.censored:
        limits = rng.lognormal(2, 4, len(x))
        x = mixcheck.Observations(np.minimum(x[:, 0], limits), event=x[:, 0] <= limits)
    result = mixcheck.check(
        x,
        **model.options,
        shared=["shapes"] if scenario.shared_shape else None,
        prior=scenario.prior,
        sampler=scenario.sampler,
        max_draws=1000,
        random_state=rng,
    )
    if result.posterior is None:
        return {"sampler": "none"}
    draws = result.draws(N_DRAWS).mixture
    drawn = _label_free(model, draws.weights, draws.locations, draws.scales, draws.extras)
    true = _label_free(model, truth.weights, truth.centers, truth.factors, 1 / truth.dfs)
    return {
        "sampler": result.sampling.sampler,
        "ranks": {key: (drawn[key] < true[key]).sum() for key in true},
        "narrowed": {key: ((drawn[key] + drawn[key].mean()) / 2 < true[key]).sum() for key in true},
    }


def rank_tests(ranks):
    """The mean and the root mean square of the ranks' normal scores, each with its p-value.

    These are 0 and 1 for uniform ranks. A biased posterior moves the first, and one that is too
    narrow raises the second.
    """
    scores, n = _SCORES[ranks] / _SCORES.std(), len(ranks)
    mean, square = scores.mean(), np.mean(scores**2)
    # The scores are bounded, so their squares vary less than a normal's do.
    df = 2 * n / np.var((_SCORES / _SCORES.std()) ** 2)
    below = stats.chi2.cdf(df * square, df)
    return mean, 2 * special.ndtr(-abs(mean) * n**0.5), square**0.5, 2 * min(below, 1 - below)


def _by_quantity(records, field):
    found = [record[field] for record in records if field in record]
    return {key: rank_tests([each[key] for each in found]) for key in (found[0] if found else ())}


def overall_p(records, field="ranks"):
    """The least p-value of any quantity's mean or spread, with Bonferroni's correction."""
    p_values = [p for tests in _by_quantity(records, field).values() for p in tests[1::2]]
    return min(1, len(p_values) * min(p_values))


def _outcome(records, field):
    if not any(field in record for record in records):
        return "-"
    p = overall_p(records, field)
    return f"{'passes' if p > LEVEL else 'fails'} (p = {p:.2g})"


def print_tables(records):
    overall, details = [], []
    for name in SCENARIOS:
        own = finished(records, name)
        samplers = Counter(record["sampler"] for record in own)
        used = ", ".join(f"{sampler} {count}" for sampler, count in samplers.most_common())
        overall.append([name, used or "-", _outcome(own, "ranks"), _outcome(own, "narrowed")])
        for key, tests in _by_quantity(own, "ranks").items():
            details.append([name, key, *(f"{value:z.2f}" for value in tests)])
    print_table(
        ["Model", "Sampler and cases", "The posterior", "Control: twice too narrow"],
        overall,
        f"Each row tests the mean and the spread of every quantity's ranks, at {LEVEL:.0%} "
        "together. The control should fail.",
    )
    print_table(
        ["Model", "Quantity", "Mean", "p", "Spread", "p"],
        details,
        "The ranks' normal scores should have a mean of 0 and a spread of 1.",
    )
