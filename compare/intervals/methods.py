"""The interval on the weights to report, and four others for comparison."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from mixcheck.compare.findings import Code
from mixcheck.compare.intervals.profile import profile_bounds
from mixcheck.compare.intervals.robust import basis, robust_intervals
from mixcheck.compare.result import Intervals, Result
from mixcheck.compare.simulation import bootstrap
from mixcheck.core.arrays import Array
from mixcheck.core.errors import UnavailableError
from mixcheck.core.options import one_of, probability, whole_number
from mixcheck.core.progress import Progress, silent

METHODS = ("robust", "wald", "profile", "bootstrap", "posterior")
QUICK_METHODS = ("robust", "wald", "posterior")  # which every check computes
N_REPLICATES = 1000
_AGREE = 0.12  # ends that differ by less than this share of the width tell the same story


def weight_intervals(
    result: Result,
    method: str,
    level: float = 0.95,
    n_replicates: int = N_REPLICATES,
    progress: Progress = silent,
) -> Intervals:
    """Compute one kind. If it does not exist for this result, the record says why."""
    method = one_of("interval", method, METHODS)
    level = probability("The level", level)
    tails, note = [(1 - level) / 2, (1 + level) / 2], ""
    try:
        weights = result.distribution.mixture.weights
        if len(weights) == 1:
            bounds = np.ones((1, 2))
        elif method == "robust":
            robust = robust_intervals(result, level)
            bounds, note = robust.bounds[0, : len(weights)], basis(robust)
        elif method == "wald":
            bounds = _wald(result, weights, tails)
        elif method == "posterior":
            bounds = np.quantile(result.draws().mixture.weights, tails, axis=0).T
        elif result.data.rows_kept == "sample":
            reason = f"A {method} interval needs all the rows, and they are partitioned."
            return Intervals(method, level, None, reason)
        elif method == "bootstrap":
            n_replicates = whole_number("n_replicates", n_replicates, least=20)
            bounds, note = _bootstrap(result, tails, n_replicates, progress)
        elif result.groups:
            reason = "There is no profile interval on a weight that is an average over groups."
            return Intervals(method, level, None, reason)
        else:
            bounds = profile_bounds(result.fitted, level, progress)
    except UnavailableError as error:
        return Intervals(method, level, None, str(error))
    return Intervals(method, level, bounds, note)


def _wald(result: Result, weights: Array, tails: list[float]) -> Array:
    """Symmetric in logit weight, which keeps it inside [0, 1]."""
    errors = result.shares.errors[0, : len(weights)]
    if (result.data.n * weights).min() < 0.5:
        raise UnavailableError(
            "There is no Wald interval: a weight lies on the boundary at 0, where the likelihood "
            "is not quadratic."
        )
    if result.tables.table["standard_error"].isna().all():
        raise UnavailableError(
            "There is no Wald interval: the information matrix is singular, so some parameters "
            "can change without changing the fit."
        )
    spread = np.outer(errors / (weights * (1 - weights)), special.ndtri(tails))
    return special.expit(special.logit(weights)[:, None] + spread)


def _bootstrap(
    result: Result, tails: list[float], n_replicates: int, progress: Progress
) -> tuple[Array, str]:
    fits = bootstrap(result.fitted, n_replicates, result.fitted.rng(7), progress)
    n_failed = n_replicates - len(fits.weights)
    note = f"{n_failed:,} of {n_replicates:,} bootstrap fits collapsed or did not converge"
    if n_failed > n_replicates / 2:
        raise UnavailableError(f"There is no bootstrap interval: {note}.")
    bounds = np.quantile(fits.weights, tails, axis=0).T
    return bounds, f"{note}, and were left out." if n_failed else ""


def compare_methods(result: Result, intervals: Sequence[Intervals]) -> str:
    """Whether intervals of one level agree, and if not, why the others fall short."""
    found = {each.method: each.bounds for each in intervals if each.bounds is not None}
    if len(found) < 2 or result.n_components == 1:
        return ""
    bounds = np.array(list(found.values()))
    codes = {finding.code for finding in result.findings}
    if (np.ptp(bounds, axis=0).max(axis=1) <= _AGREE * np.ptp(bounds, axis=2).max(axis=0)).all():
        return "The methods agree."
    reason = "The others take the family as right, and the rows as independent."
    if Code.RIVAL_MODES in codes:
        reason += " Wald, profile and bootstrap also see only the MLE's mode."
    return f"The methods differ; report the robust one. {reason}"
