"""Four kinds of interval on the weights, and which to believe when they differ."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from mixcheck.compare.bootstrap import N_REPLICATES, bootstrap_fits
from mixcheck.compare.findings import Code, listed
from mixcheck.compare.fitted import Fitted
from mixcheck.compare.profile import profile_bounds
from mixcheck.compare.result import Checked
from mixcheck.core.arrays import Array
from mixcheck.core.errors import InputError, UnavailableError
from mixcheck.core.progress import Progress, silent
from mixcheck.core.spec import whole_number
from mixcheck.core.validation import probability

METHODS = ("wald", "profile", "bootstrap", "posterior")
_AGREE = 0.12  # ends that differ by less than this share of the width tell the same story


@dataclass(frozen=True, eq=False)
class Intervals:
    """One method's intervals on all the weights."""

    method: str
    level: float
    bounds: Array | None  # (K, 2), or None with the reason in `note`
    note: str = ""


def checked_method(method: str) -> str:
    if method not in METHODS:
        raise InputError(f"Unknown interval {method!r}; choose from {', '.join(METHODS)}.")
    return method


def weight_intervals(
    fitted: Fitted,
    method: str,
    level: float = 0.95,
    n_replicates: int = N_REPLICATES,
    progress: Progress = silent,
) -> Intervals:
    """Compute one kind. If it does not exist for this result, the record says why."""
    checked_method(method)
    level, result = probability("The level", level), fitted.result
    tails, note = [(1 - level) / 2, (1 + level) / 2], ""
    try:
        if result.mle is None:
            raise UnavailableError("There is no fit, because every start collapsed.")
        if result.n_components == 1:
            bounds = np.ones((1, 2))
        elif method == "wald":
            bounds = _wald(result, result.mle.weights, tails)
        elif method == "posterior":
            bounds = np.quantile(_posterior_weights(result), tails, axis=0).T
        elif result.rows_kept == "sample":
            raise UnavailableError(
                f"A {method} interval needs all the rows, and they are partitioned."
            )
        elif method == "profile":
            bounds = profile_bounds(fitted.components, fitted.table, fitted.mle, level, progress)
        else:
            bounds, note = _bootstrap(
                fitted, tails, whole_number("n_replicates", n_replicates, 20), progress
            )
    except UnavailableError as reason:
        return Intervals(method, level, None, str(reason))
    return Intervals(method, level, bounds, note)


def _wald(result: Checked, weights: Array, tails: list[float]) -> Array:
    """Symmetric in logit weight, which keeps it inside [0, 1]."""
    errors = result.table["standard_error"].to_numpy()[: len(weights)]
    if (result.n * weights).min() < 0.5:
        raise UnavailableError(
            "There is no Wald interval: a weight lies on the boundary at 0, where the "
            "likelihood is no bell."
        )
    if not np.isfinite(errors).all():
        raise UnavailableError(
            "There is no Wald interval: the information matrix is singular, so some parameters "
            "can change without changing the fit."
        )
    spread = np.outer(errors / (weights * (1 - weights)), special.ndtri(tails))
    return special.expit(special.logit(weights)[:, None] + spread)


def _posterior_weights(result: Checked) -> Array:
    if result.posterior is None:
        raise UnavailableError("There is no posterior interval, because there is no posterior.")
    return np.asarray(result.posterior["posterior"]["weights"]).reshape(-1, result.n_components)


def _bootstrap(
    fitted: Fitted, tails: list[float], n_replicates: int, progress: Progress
) -> tuple[Array, str]:
    rng = np.random.default_rng([fitted.result.seed, 3])
    fits = bootstrap_fits(fitted.components, fitted.table, fitted.mle, n_replicates, rng, progress)
    n_failed = n_replicates - len(fits.weights)
    note = f"{n_failed:,} of {n_replicates:,} bootstrap fits collapsed or did not converge"
    if n_failed > n_replicates / 2:
        raise UnavailableError(f"There is no bootstrap interval: {note}.")
    return np.quantile(
        fits.weights, tails, axis=0
    ).T, f"{note}, and were left out." if n_failed else ""


def which_to_believe(result: Checked, intervals: Sequence[Intervals]) -> str:
    """One or two sentences of advice on intervals of one level."""
    found = {each.method: each.bounds for each in intervals if each.bounds is not None}
    codes = {finding.code for finding in result.findings}
    if len(found) < 2 or result.n_components == 1:
        return ""
    bounds = np.array(list(found.values()))
    widths = np.ptp(bounds, axis=2).max(axis=0)
    if (np.ptp(bounds, axis=0).max(axis=1) <= _AGREE * widths).all():
        doubts = sorted(codes & {Code.MISFIT, Code.TIES, Code.UNSUPPORTED_COMPONENT})
        caveat = f", but all assume the model; see {listed(doubts)}" if doubts else ""
        return f"The methods agree{caveat}."
    if Code.RIVAL_MODES in codes:
        reason = "Believe the posterior: the others see only the MLE's mode, and miss its rivals."
    elif codes & {Code.SAMPLER_UNRESOLVED, Code.PRIOR_SENSITIVE} or "posterior" not in found:
        reason = "Believe the profile likelihood, which needs no prior, sampler or bell shape."
        reason += "" if "profile" in found else " Ask for it among the intervals."
    else:
        other = " or the profile likelihood, whichever is wider" if "profile" in found else ""
        reason = f"Believe the posterior{other}. Wald assumes a bell shape"
        reason += (
            ", and the bootstrap takes the MLE for the truth." if "bootstrap" in found else "."
        )
    return f"The methods differ. {reason}"
