"""All of NumPyro's side, for one maximum of EM's: optima, modes and draws."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mixcheck.compare.evidence.records import Agreement
from mixcheck.compare.fitter import Solution
from mixcheck.compare.posterior import optima
from mixcheck.compare.posterior.budget import Budget
from mixcheck.compare.posterior.masses import Regions
from mixcheck.compare.posterior.modes import Mode, find_modes, plausible
from mixcheck.compare.posterior.pooling import Draws
from mixcheck.compare.posterior.sampling import sample
from mixcheck.core import thresholds
from mixcheck.core.arrays import Array, jax_settings
from mixcheck.core.compute.compiler import kernel_of
from mixcheck.core.mixture import Mixture, concatenate, stack
from mixcheck.core.progress import report
from mixcheck.em.search.maxima import Search
from mixcheck.models.prior import Prior
from mixcheck.models.samplers.nuts import slice_program
from mixcheck.models.target import Density, Target, gradients_program, values_program

_REFINEMENTS = range(-1, 5)  # of the summary, from coarse to fine
_FEW_ROWS = 30_000  # for the plain model, whose compiling then costs far more than a pass
_N_AUDITED_DRAWS = 4


@dataclass(frozen=True)
class Posterior:
    """What NumPyro found, in working units and in the MLE's order of components."""

    target: Target
    agreement: Agreement
    map: tuple[Mixture, float] | None  # with its log-likelihood
    modes: list[Mode]
    sampled_modes: list[Mode]
    draws: Draws | None = None
    chosen: tuple[Array, Array] | None = None  # the draws that give each mode its mass
    higher: Search | None = None  # maxima above EM's best, to which one of its points led

    @cached_property
    def weighed(self) -> Mixture | None:
        """The relabelled posterior, on axes (chain, draw)."""
        return None if self.draws is None else self.draws.relabelled.take(self.chosen)

    def mode_of(self, maximum: int | None) -> int | None:
        """Which sampled mode one of EM's maxima leads to."""
        return next(
            (i for i, mode in enumerate(self.sampled_modes) if maximum in mode.maxima), None
        )

    @cached_property
    def near_mle(self) -> Mixture | None:
        """Converged draws from the MLE's own mode, as a flat batch."""
        if self.draws is None or not self.draws.resolved:
            return None
        inside = self.draws.modes == self.mode_of(0)
        return self.draws.relabelled.take(inside) if inside.sum() >= thresholds.MODE_DRAWS else None


class _Audit(NamedTuple):
    """The plain model's log-likelihood of a batch of mixtures, to hold the sampled one against."""

    mixtures: Mixture
    plain: Array
    allowances: Array

    @classmethod
    def at(cls, solution: Solution, mixtures: Mixture) -> "_Audit":
        each = map(mixtures.take, range(len(mixtures.weights)))
        allowances = np.array([optima.rounding_allowance(solution.data, own) for own in each])
        return cls(mixtures, optima.plain_at(solution, mixtures), allowances)

    def gap(self, target: Target) -> float:
        own = target.values(target.layout.pack(self.mixtures), Density.FLAT)
        return float(np.max(np.abs(own - self.plain) - self.allowances, initial=0))


@jax_settings()
def explore_posterior(
    solution: Solution,
    prior: Prior,
    sampler: str,
    budget: Budget,
    *,
    insist: bool = True,
    has_spare: bool = False,
) -> Posterior:
    """Optimise and sample, on a summary that is refined until the plain model agrees with it.

    It stops early with a `higher` maximum, unless told to `insist` on finishing.
    """
    rng, mle = solution.rng(6), solution.mle
    report("Optimising")
    audit = _Audit.at(solution, mle.mixture.take(None))
    plain, allowance = audit.plain[0], audit.allowances[0]
    refinable = solution.data.stand_ins.summarizable or "between" in solution.data.forms
    for refinement in _REFINEMENTS:
        target, last = (
            _target(solution, prior, refinement),
            not refinable or refinement == _REFINEMENTS[-1],
        )
        error = audit.gap(target)
        if error > thresholds.LIKELIHOOD_ERROR / 4 and not last:
            continue
        agreement, flat = optima.flat_optimum(target, solution, rng)
        apart = max(agreement.optimum_distances.max(), agreement.slope)
        close = apart <= thresholds.SAME_OPTIMUM / 2 and agreement.is_stationary
        if not (close or last or refinement >= 1):
            continue
        agreement = agreement._replace(
            plain_gap=float(plain - mle.log_likelihood),
            allowance=float(allowance),
            sampled_gap=error,
        )
        modes = find_modes(target, solution, optima.preconditioner(solution), rng)
        map_ = optima.find_map(target, solution) if prior.weight_concentration >= 1 else None
        found = Posterior(target, agreement, map_, modes, plausible(modes))
        leads = [flat, *(mode.mixture for mode in modes if not mode.maxima)]
        # A faulty EM would only adopt NumPyro's point, and the two would then seem to agree.
        higher = _higher(solution, leads) if agreement.is_stationary else None
        if (higher and not insist) or not found.sampled_modes:
            return replace(found, higher=higher)
        regions = Regions(found.sampled_modes, solution.anchors)
        draws = sample(target, regions, sampler, has_spare, budget, rng)
        if draws is None:
            return replace(found, higher=higher)
        found = replace(found, draws=draws, chosen=draws.resample(rng))
        # The next summary must match at these draws too, before it is worth sampling.
        audit = _Audit.at(
            solution, concatenate([audit.mixtures.take([0]), _some_draws(found, rng)])
        )
        found = replace(found, agreement=agreement._replace(sampled_gap=audit.gap(target)))
        if found.agreement.sampled_gap <= thresholds.LIKELIHOOD_ERROR or last:
            break
    if higher is None and agreement.is_stationary:
        higher = _higher(solution, _highest_draws(found, plain))
    return replace(found, higher=higher)


def compile_ahead(solution: Solution, prior: Prior, sampler: str) -> None:
    """Start compiling on other threads. Whatever needs a kernel waits for that one."""
    signature = _target(solution, prior, _REFINEMENTS[0]).signature
    background = ThreadPoolExecutor(2)
    background.submit(kernel_of, gradients_program, signature)
    background.submit(kernel_of, slice_program if sampler == "nuts" else values_program, signature)
    if solution.source.partitions is None and len(solution.source.local) <= _FEW_ROWS:
        background.submit(optima.plain_at, solution, solution.mle.mixture.take(None))
    background.shutdown(wait=False)


def _target(solution: Solution, prior: Prior, refinement: int) -> Target:
    data, around = solution.data, stack([maximum.mixture for maximum in solution.search.maxima[:4]])
    rows, narrow = (
        data.stand_ins.faithful(around, refinement),
        around.sds.min() * 0.4 / 2.0**refinement,
    )
    scaled = prior.scaled_to(data, solution.layout)
    if rows is None:
        return Target(solution.layout, data.local, scaled, narrow, data.parts)
    return Target(solution.layout, rows, scaled, narrow if refinement < 2 else 0)


def _higher(solution: Solution, leads: list[Mixture]) -> Search | None:
    """Hand EM the points that are not its MLE, and see whether one leads to a higher maximum."""
    leads = [
        m for m in leads if not np.abs(solution.errors.distances(m)).max() < thresholds.SAME_OPTIMUM
    ]
    found = solution.refine(stack(leads)) if leads else None
    is_higher = found and found.maxima and found.best().standing >= solution.mle.standing + 1e-3
    return found if is_higher else None


def _some_draws(found: Posterior, rng: np.random.Generator) -> Mixture:
    """A few, one of them narrow."""
    assert found.weighed is not None
    draws = found.weighed.flatten()
    chosen = rng.choice(len(draws.weights), _N_AUDITED_DRAWS)
    chosen[0] = np.argsort(draws.sds.min(axis=(1, 2)))[len(draws.weights) // 100]
    return draws.take(chosen)


def _highest_draws(found: Posterior, log_likelihood: float) -> list[Mixture]:
    """Any of each chain's best draws whose likelihood exceeds the MLE's."""
    assert found.draws is not None
    target, lp = found.target, found.draws.statistics["lp"]
    best = found.draws.raw.take((np.arange(len(lp)), lp.argmax(axis=1)))
    is_higher = target.values(target.layout.pack(best), Density.FLAT) > log_likelihood
    return [best.take(i) for i in np.flatnonzero(is_higher)]
