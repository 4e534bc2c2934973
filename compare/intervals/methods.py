"""The interval on the weights to report, and four others for comparison."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from mixcheck.compare.fitter import Solution
from mixcheck.compare.intervals.inference import Inference
from mixcheck.compare.intervals.profile import profile_bounds
from mixcheck.compare.intervals.shares import robust_shares
from mixcheck.compare.intervals.summary import summarize
from mixcheck.compare.simulation import bootstrap
from mixcheck.core.arrays import Array
from mixcheck.core.errors import UnavailableError
from mixcheck.core.options import one_of, probability, whole_number

METHODS = ("robust", "wald", "profile", "bootstrap", "posterior")
QUICK_METHODS = ("robust", "wald", "posterior")  # which every check computes
N_REPLICATES = 1000
_AGREE = 0.12  # ends that differ by less than this share of the width tell the same story


@dataclass(frozen=True, eq=False)
class Intervals:
    """One method's intervals on all the weights."""

    method: str
    level: float
    bounds: Array | None  # (K, 2), or None with the reason in `note`
    note: str = ""


def weight_intervals(
    inference: Inference,
    method: str,
    level: float = 0.95,
    n_replicates: int = N_REPLICATES,
) -> Intervals:
    """Compute one kind. If it does not exist for this fit, the record says why."""
    method, level = one_of("interval", method, METHODS), probability("The level", level)
    try:
        return Intervals(method, level, *_bounds(inference, method, level, n_replicates))
    except UnavailableError as error:
        return Intervals(method, level, None, str(error))


def _bounds(
    inference: Inference, method: str, level: float, n_replicates: int
) -> tuple[Array, str]:
    weights = inference.distribution.mixture.weights
    if method == "robust":
        rows, basis = robust_shares(inference, level)
        return np.array([[row.lower, row.upper] for row in rows[: len(weights)]]), basis
    if len(weights) == 1:
        return np.ones((1, 2)), ""
    if method == "wald":
        return _wald(inference, weights, level), ""
    if method == "posterior":
        return summarize(weights, inference.draws().mixture.weights, level).posterior, ""
    if inference.rows_kept == "sample":
        raise UnavailableError(f"A {method} interval needs all the rows, and they are partitioned.")
    if method == "bootstrap":
        return _bootstrap(inference.solution, level, n_replicates)
    if inference.groups:
        raise UnavailableError("There is no profile interval on an average over groups.")
    return profile_bounds(inference.solution, level), ""


def _wald(inference: Inference, weights: Array, level: float) -> Array:
    """Symmetric in logit weight, which keeps it inside [0, 1]."""
    shares = inference.measured
    if (inference.n * weights).min() < 0.5:
        raise UnavailableError(
            "There is no Wald interval: a weight lies on the boundary at 0, where the likelihood "
            "is not quadratic."
        )
    if shares.is_singular:
        raise UnavailableError(
            "There is no Wald interval: the information matrix is singular, so some parameters "
            "can change without changing the fit."
        )
    errors = shares.errors[0, : len(weights)] / (weights * (1 - weights))
    reach = special.ndtri((1 + level) / 2) * errors
    return special.expit(special.logit(weights)[:, None] + np.outer(reach, [-1, 1]))


def _bootstrap(solution: Solution, level: float, n_replicates: int) -> tuple[Array, str]:
    n_replicates = whole_number("n_replicates", n_replicates, least=20)
    fits = bootstrap(solution, n_replicates, solution.rng(7))
    n_failed = n_replicates - len(fits.weights)
    note = f"{n_failed:,} of {n_replicates:,} bootstrap fits collapsed or did not converge"
    if n_failed > n_replicates / 2:
        raise UnavailableError(f"There is no bootstrap interval: {note}.")
    bounds = np.quantile(fits.weights, [(1 - level) / 2, (1 + level) / 2], axis=0).T
    return bounds, f"{note}, and were left out." if n_failed else ""


def compare_methods(inference: Inference, intervals: Sequence[Intervals]) -> str:
    """Whether intervals of one level agree, and if not, why the others fall short."""
    found = {each.method: each.bounds for each in intervals if each.bounds is not None}
    if len(found) < 2 or inference.n_components == 1:
        return ""
    bounds = np.array(list(found.values()))
    if (np.ptp(bounds, axis=0).max(axis=1) <= _AGREE * np.ptp(bounds, axis=2).max(axis=0)).all():
        return "The methods agree."
    reason = "The others take the family as right, and the rows as independent."
    if inference.has_rival_modes:
        reason += " Wald, profile and bootstrap also see only the MLE's mode."
    return f"The methods differ; report the robust one. {reason}"
