"""Sound fits and planted faults. Each scenario returns data and more arguments of `check`."""

import warnings
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import optimize
from sklearn.exceptions import ConvergenceWarning

import mixcheck
from benchmarks.calibration import shapes
from benchmarks.calibration.coverage import Case
from benchmarks.calibration.truth import (
    OVERLAPPING,
    SEPARATED,
    Model,
    as_recorded,
    random_size,
    random_truth,
)
from mixcheck import em

_ESTIMATORS = {
    "gaussian": "GaussianMixture",
    "gamma": "GammaMixture",
    "lognormal": "LognormalMixture",
    "weibull": "WeibullMixture",
    "exponential": "ExponentialMixture",
    "student_t": "StudentTMixture",
}


class NotPlantedError(Exception):
    """These data do not have the fault, so others must be drawn."""


def em_from(start, x, model, **options):
    """One run of EM from a `Truth`."""
    named = start.named()
    if model.family == "gaussian":
        precisions = np.linalg.inv(named.pop("covariances"))
        diagonals = np.diagonal(precisions, axis1=1, axis2=2)
        compact = {"tied": precisions[0], "diag": diagonals, "spherical": diagonals[:, 0]}
        named["precisions"] = compact.get(model.covariance_type, precisions)
        options["covariance_type"] = model.covariance_type
    inits = {f"{name}_init": values for name, values in named.items()}
    estimator = getattr(em, _ESTIMATORS[model.family])(
        len(start.weights), n_init=1, random_state=0, **inits, **options
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return estimator.fit(x)


def _simulate(model, separation, rng, noise=None):
    truth = random_truth(model, separation, rng)
    return truth, truth.draw(random_size(truth, rng), rng, noise)


def sound(model, rng):
    truth, x = _simulate(model, SEPARATED, rng)
    return Case(as_recorded(x, truth, rng), {}, truth.weights)


def overlapping(model, rng):
    """The right model, which the data may or may not pin down."""
    truth, x = _simulate(model, OVERLAPPING, rng)
    return Case(as_recorded(x, truth, rng), {"max_draws": 2000}, truth.weights)


def stopped_early(model, rng):
    """Plain EM from a rough start, stopped at the last round that is over 0.1 nats short."""
    truth, x = _simulate(model, (3, 5), rng)
    start = replace(truth, weights=np.full(model.k, 1 / model.k), factors=2 * truth.factors)
    history = em_from(start, x, model, accelerate=False, max_iter=300).log_likelihood_history_
    for n_rounds in range((history < history[-1] - 0.1).sum(), 0, -1):
        estimate = em_from(start, x, model, accelerate=False, max_iter=n_rounds)
        if estimate.log_likelihood_ < history[-1] - 0.1:
            return Case(x, {"estimate": estimate})
    raise NotPlantedError


def local_optimum(model, rng):
    """One cluster too many, and EM run to the end with the wrong pair merged."""
    truth, x = _simulate(model._replace(k=model.k + 1), (7, 12), rng)
    fits = [em_from(truth.merged(first), x, model) for first in range(model.k)]
    fits.sort(key=lambda fit: -fit.log_likelihood_)
    for fit in fits:
        if fit.log_likelihood_ < fits[0].log_likelihood_ - 0.1:
            return Case(x, {"estimate": fit})
    raise NotPlantedError


def collapse(model, rng):
    """A heap of equal rows, and an estimate that has spent its last component on it."""
    truth, x = _simulate(model, SEPARATED, rng)
    heap = x[rng.integers(len(x))]
    x = np.vstack([x, np.repeat(heap[None], max(len(x) // 50, 2), axis=0)])
    rest = truth.merged(0)
    estimate = replace(
        truth,
        weights=np.append(0.98 * rest.weights, 0.02),
        centers=np.vstack([rest.centers, np.log(heap) if truth.positive else heap]),
        factors=np.concatenate([rest.factors, 1e-4 * truth.factors[:1]]),
    )
    return Case(x, {"estimate": estimate.named()})


def one_too_many(model, rng):
    truth, x = _simulate(model._replace(k=model.k - 1), SEPARATED, rng)
    return Case(as_recorded(x, truth, rng), {})


def rival_modes(model, rng):
    """One cluster too many, placed so that merging it left or right is equally likely."""
    truth = random_truth(model._replace(k=model.k + 1), (9, 11), rng)
    step = truth.centers[1] - truth.centers[0]
    places = np.array([0, 1, 2, 6, 10, 14])[: model.k + 1, None]
    truth = replace(
        truth,
        weights=np.full(model.k + 1, 1 / (model.k + 1)),
        centers=places * step,
        factors=np.repeat(truth.factors[:2].mean(axis=0)[None], model.k + 1, axis=0),
    )
    n, seed = random_size(truth, rng), rng.integers(2**32)

    def merged_both_ways(share):
        moved = replace(truth, centers=truth.centers + (places == 1) * share * step)
        x = moved.draw(n, np.random.default_rng(seed))
        return x, *(em_from(moved.merged(first), x, model) for first in (0, 1))

    def advantage(share):
        _, left, right = merged_both_ways(share)
        return left.log_likelihood_ - right.log_likelihood_

    if advantage(-0.35) <= 0 or advantage(0.35) >= 0:
        raise NotPlantedError
    x, left, right = merged_both_ways(optimize.brentq(advantage, -0.35, 0.35, xtol=1e-5))
    met = np.abs(left.weights_ - right.weights_).max() < 0.1
    if met or abs(left.log_likelihood_ - right.log_likelihood_) > 0.5:
        raise NotPlantedError
    return Case(x, {})


def overbearing_prior(model, rng):
    """A Dirichlet worth a fifth of the rows or more, against weights that are far from equal."""
    truth = random_truth(model, SEPARATED, rng)
    weights = np.append(0.5 / model.k, np.full(model.k - 1, (1 - 0.5 / model.k) / (model.k - 1)))
    truth = replace(truth, weights=rng.permutation(weights))
    x = truth.draw(random_size(truth, rng), rng)
    concentration = len(x) * rng.uniform(0.2, 1) / model.k
    return Case(x, {"prior": mixcheck.Prior(weight_concentration=concentration)})


def wrong_shape(noise, model, rng):
    truth, x = _simulate(model, SEPARATED, rng, noise)
    return Case(x, {}, truth.weights)


def weibull_as_exponential(model, rng):
    """With shapes from 0.7 to 1.4."""
    truth = random_truth(model, SEPARATED, rng)
    factors = 1 / rng.uniform(0.7, 1.4, truth.factors.shape)
    truth = replace(truth, family="weibull", factors=factors)
    return Case(truth.draw(random_size(truth, rng), rng), {}, truth.weights)


# Each model is compiled afresh, so there are few.
GAUSSIAN, GAMMA, WEIBULL, EXPONENTIAL, STUDENT_T = (
    Model(family, 2) for family in ("gaussian", "gamma", "weibull", "exponential", "student_t")
)
TWO_COLUMNS = Model("gaussian", 3, 2)
WITH_A_SCALE = [GAUSSIAN, GAMMA, WEIBULL, STUDENT_T, TWO_COLUMNS]
EVERY = [*WITH_A_SCALE, EXPONENTIAL]
_WRONG_FAMILY = ("misfit", "family_sensitive")


class Scenario(NamedTuple):
    make: object
    findings: tuple[str, ...]  # any of these shows that the fault was found
    models: list[Model]  # taken in turn
    count: int
    short: bool = False  # EM alone should find the fault, so long chains would only cost time


SCENARIOS = {
    "sound": Scenario(sound, (), EVERY, 120),
    "overlapping": Scenario(overlapping, (), EVERY, 48),
    "stopped early": Scenario(stopped_early, ("not_converged",), EVERY, 24, short=True),
    "local optimum": Scenario(local_optimum, ("local_optimum",), EVERY, 24, short=True),
    "collapse": Scenario(collapse, ("degenerate",), WITH_A_SCALE, 20, short=True),
    "one too many": Scenario(one_too_many, ("unsupported_component",), EVERY, 24, short=True),
    "rival modes": Scenario(rival_modes, ("rival_modes",), EVERY, 24),
    "overbearing prior": Scenario(overbearing_prior, ("prior_sensitive",), EVERY, 24),
    "skewed components": Scenario(
        partial(wrong_shape, shapes.lognormal), _WRONG_FAMILY, WITH_A_SCALE, 20
    ),
    "heavy-tailed components": Scenario(
        partial(wrong_shape, shapes.student_t), _WRONG_FAMILY, [GAUSSIAN, GAMMA, TWO_COLUMNS], 18
    ),
    "lognormal as Gamma or Weibull": Scenario(
        partial(wrong_shape, shapes.normal), _WRONG_FAMILY, [GAMMA, WEIBULL], 24
    ),
    "Weibull as exponential": Scenario(weibull_as_exponential, _WRONG_FAMILY, [EXPONENTIAL], 12),
}
