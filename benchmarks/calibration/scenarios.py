"""Sound fits and planted faults. Each scenario returns data and the arguments of `check`."""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import optimize
from sklearn.exceptions import ConvergenceWarning

import mixcheck
from benchmarks.calibration.truth import Model, as_recorded, random_size, random_truth
from mixcheck.em import GammaMixture, GaussianMixture

SEPARATED, OVERLAPPING = (5, 8), (2.5, 4)
# These findings come from EM alone, so long chains would only cost time.
SHORT = {"max_draws": 100}


class Case(NamedTuple):
    x: np.ndarray
    options: dict
    weights: np.ndarray | None = None  # the truth, where the model is right


def em_from(start, x, model, **options):
    """One run of EM from a `Truth`."""
    named = start.named()
    if model.family == "gamma":
        inits = {f"{name}_init": values for name, values in named.items()}
        estimator = GammaMixture(len(start.weights), n_init=1, **inits, **options)
    else:
        precisions = np.linalg.inv(named["covariances"])
        diagonals = np.diagonal(precisions, axis1=1, axis2=2)
        compact = {"tied": precisions[0], "diag": diagonals, "spherical": diagonals[:, 0]}
        estimator = GaussianMixture(
            len(start.weights),
            covariance_type=model.covariance_type,
            n_init=1,
            weights_init=start.weights,
            means_init=start.centers,
            precisions_init=compact.get(model.covariance_type, precisions),
            **options,
        )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return estimator.fit(x)


def _simulate(model, separation, rng):
    truth = random_truth(model, separation, rng)
    return truth, truth.draw(random_size(truth, rng), rng)


def sound(model, rng):
    truth, x = _simulate(model, SEPARATED, rng)
    return Case(as_recorded(x, truth, rng), {}, truth.weights)


def overlapping(model, rng):
    """The right model, which the data may or may not pin down."""
    truth, x = _simulate(model, OVERLAPPING, rng)
    return Case(as_recorded(x, truth, rng), {"max_draws": 2000}, truth.weights)


def stopped_early(model, rng):
    """Plain EM from a rough start, stopped at the last round that is over 0.1 nats short."""
    while True:
        truth, x = _simulate(model, (3, 5), rng)
        start = replace(truth, weights=np.full(model.k, 1 / model.k), factors=2 * truth.factors)
        history = em_from(start, x, model, accelerate=False, max_iter=300).log_likelihood_history_
        n_rounds = int((history < history[-1] - 0.1).sum())
        if n_rounds:
            estimate = em_from(start, x, model, accelerate=False, max_iter=n_rounds)
            return Case(x, {"estimate": estimate, **SHORT})


def local_optimum(model, rng):
    """One cluster too many, and EM run to the end with the wrong pair merged."""
    while True:
        truth, x = _simulate(model._replace(k=model.k + 1), (7, 12), rng)
        fits = [em_from(truth.merged(first), x, model) for first in range(model.k)]
        fits.sort(key=lambda fit: -fit.log_likelihood_)
        lower = [fit for fit in fits if fit.log_likelihood_ < fits[0].log_likelihood_ - 0.1]
        if lower:
            return Case(x, {"estimate": lower[0], **SHORT})


def collapse(model, rng):
    """A heap of equal rows, and an estimate that has spent its last component on it."""
    truth, x = _simulate(model, SEPARATED, rng)
    heap = x[rng.integers(len(x))]
    x = np.vstack([x, np.repeat(heap[None], max(len(x) // 50, 2), axis=0)])
    rest = em_from(truth.merged(0), x, model, max_iter=1).maxima_[0].parameters.values
    center = heap if model.family == "gaussian" else np.log(heap)
    spike = replace(
        truth, weights=np.array([0.02]), centers=center[None], factors=1e-4 * truth.factors[:1]
    )
    estimate = {name: np.concatenate([rest[name], own]) for name, own in spike.named().items()}
    return Case(x, {"estimate": estimate, **SHORT})


def one_too_many(model, rng):
    truth, x = _simulate(model._replace(k=model.k - 1), SEPARATED, rng)
    return Case(as_recorded(x, truth, rng), SHORT)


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

    def shifted(share):
        moved = replace(truth, centers=truth.centers + (places == 1) * share * step)
        return moved, moved.draw(n, np.random.default_rng(seed))

    def advantage(share):
        moved, x = shifted(share)
        left, right = (em_from(moved.merged(first), x, model) for first in (0, 1))
        return left.log_likelihood_ - right.log_likelihood_

    if advantage(-0.35) <= 0 or advantage(0.35) >= 0:
        return rival_modes(model, rng)
    moved, x = shifted(optimize.brentq(advantage, -0.35, 0.35, xtol=1e-5))
    left, right = (em_from(moved.merged(first), x, model) for first in (0, 1))
    if np.abs(left.weights_ - right.weights_).max() < 0.1:  # the two starts met: no rivals
        return rival_modes(model, rng)
    return Case(x, {})


def overbearing_prior(model, rng):
    """A Dirichlet worth a fifth of the rows or more, against weights that are far from equal."""
    truth = random_truth(model, SEPARATED, rng)
    weights = np.append(0.5 / model.k, np.full(model.k - 1, (1 - 0.5 / model.k) / (model.k - 1)))
    truth = replace(truth, weights=rng.permutation(weights))
    x = truth.draw(random_size(truth, rng), rng)
    concentration = len(x) * rng.uniform(0.2, 1) / model.k
    return Case(x, {"prior": mixcheck.Prior(weight_concentration=concentration)})


def _wrong_family(noise):
    def scenario(model, rng):
        truth = random_truth(model, SEPARATED, rng)
        x = truth.draw(random_size(truth, rng), rng, lambda shape: noise(rng, shape))
        return Case(x, {})

    return scenario


GAMMAS = [Model("gamma", k) for k in (2, 3, 4, 5)]
ONE_COLUMN = [Model("gaussian", k) for k in (2, 3, 4, 5)]
SEVERAL = [
    Model("gaussian", 2, 2),
    Model("gaussian", 4, 2),
    Model("gaussian", 3, 3),
    Model("gaussian", 2, 5),
    Model("gaussian", 5, 2, "spherical"),
    Model("gaussian", 3, 4, "diag"),
]
UNTIED = GAMMAS + ONE_COLUMN + SEVERAL
EVERY = [*UNTIED, Model("gaussian", 4, 5, "tied")]


class Scenario(NamedTuple):
    make: object
    finding: str | None  # what it should raise
    models: list[Model]
    repeats: int  # for each model, at full size


SCENARIOS = {
    "sound": Scenario(sound, None, EVERY, 14),
    "overlapping": Scenario(overlapping, None, EVERY, 5),
    "stopped early": Scenario(stopped_early, "not_converged", EVERY, 5),
    "local optimum": Scenario(local_optimum, "local_optimum", UNTIED, 5),
    "collapse": Scenario(collapse, "degenerate", UNTIED, 5),
    "one too many": Scenario(one_too_many, "unsupported_component", EVERY, 5),
    "rival modes": Scenario(rival_modes, "rival_modes", UNTIED, 5),
    "overbearing prior": Scenario(overbearing_prior, "prior_sensitive", EVERY, 5),
    "skewed components": Scenario(
        _wrong_family(lambda rng, shape: rng.lognormal(0, 0.5, shape) / 0.6 - 1.9),
        "misfit",
        UNTIED,
        2,
    ),
    "heavy-tailed components": Scenario(
        _wrong_family(lambda rng, shape: rng.standard_t(5, shape) / 1.3), "misfit", UNTIED, 2
    ),
    "lognormal as Gamma": Scenario(
        _wrong_family(lambda rng, shape: rng.normal(size=shape)), "misfit", GAMMAS, 12
    ),
}
