"""The cross-check, stage by stage."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from mixcheck.compare.diagnostics import diagnose
from mixcheck.compare.diagnostics.advice import Step, settle
from mixcheck.compare.diagnostics.support import best_smaller
from mixcheck.compare.elsewhere.audit import RefinedEstimate, audit
from mixcheck.compare.elsewhere.chains import judge_draws
from mixcheck.compare.elsewhere.external import External, Refined, refine, takes_values_as_exact
from mixcheck.compare.evidence.gathering import em_evidence, one_more
from mixcheck.compare.evidence.posterior import with_posterior
from mixcheck.compare.evidence.records import Evidence
from mixcheck.compare.findings import Finding
from mixcheck.compare.fit import Choice, estimate_by_em
from mixcheck.compare.fitter import Fitter, Solution
from mixcheck.compare.posterior.budget import MAX_DRAWS, Budget
from mixcheck.compare.posterior.exploration import Posterior, compile_ahead, explore_posterior
from mixcheck.compare.posterior.sampling import SAMPLERS
from mixcheck.compare.request import Specification
from mixcheck.core import thresholds
from mixcheck.core.errors import InputError
from mixcheck.core.options import one_of, whole_number
from mixcheck.core.parameters import Parameters
from mixcheck.models.prior import Prior

_MOST_RESTARTS = 3
# Every draw holds K covariance matrices, so their size bounds the draws that fit in memory.
_MOST_ENTRIES_IN_A_DRAW = 20_000
_MOST_ENTRIES_IN_A_CHAIN = 500 * _MOST_ENTRIES_IN_A_DRAW


class SamplerOptions(NamedTuple):
    prior: Prior
    sampler: str = "auto"
    max_draws: int | None = None  # as the user gave it

    @classmethod
    def of(cls, prior: Any, sampler: Any, max_draws: Any) -> "SamplerOptions":
        if prior is not None and not isinstance(prior, Prior):
            raise InputError(f"prior must be a mixcheck.Prior, not a {type(prior).__name__}.")
        cap = None if max_draws is None else whole_number("max_draws", max_draws, least=100)
        return cls(prior or Prior(), one_of("sampler", sampler, SAMPLERS), cap)


class CrossCheck(NamedTuple):
    """What the stages found, in working units."""

    choice: Choice
    posterior: Posterior | None
    estimate: Parameters | None  # the user's, in our order of components
    evidence: Evidence
    findings: tuple[Finding, ...]
    step: Step


def cross_check(
    fitter: Fitter, specification: Specification, external: External, options: SamplerOptions
) -> CrossCheck:
    _refuse_too_large(specification.n_components or 1, fitter.source.n_columns)
    choice = estimate_by_em(fitter, specification, as_stated=takes_values_as_exact(external))
    if refined := refine(external, choice.solution):
        choice = choice.including(refined.search)
    for restarts_left in reversed(range(_MOST_RESTARTS + 1)):
        evidence, posterior = _both_sides(choice, options, insist=not restarts_left)
        if posterior is None or posterior.higher is None or not restarts_left:
            break
        choice = choice.including(posterior.higher)  # NumPyro found a higher maximum
    evidence, estimate = _all_evidence(evidence, choice.solution, posterior, options.prior, refined)
    capped = options.max_draws is not None and options.max_draws < MAX_DRAWS
    larger = partial(one_more, choice)
    findings, step = settle(diagnose(evidence), evidence, specification, capped, larger)
    return CrossCheck(choice, posterior, estimate, evidence, findings, step)


def _both_sides(
    choice: Choice, options: SamplerOptions, insist: bool
) -> tuple[Evidence, Posterior | None]:
    """EM's evidence, gathered while NumPyro's code compiles, and then NumPyro's posterior."""
    solution, (prior, sampler, max_draws) = choice.solution, options
    if not solution.search.maxima:
        return em_evidence(choice), None
    k, n_columns = solution.model.n_components, solution.source.n_columns
    _refuse_too_large(k, n_columns)
    compile_ahead(solution, prior, sampler)
    evidence = em_evidence(choice)
    has_spare = best_smaller(evidence) is not None
    budget = Budget.of(max_draws, _MOST_ENTRIES_IN_A_CHAIN // (k * n_columns**2))
    posterior = explore_posterior(
        solution, prior, sampler, budget, insist=insist, has_spare=has_spare
    )
    return evidence, posterior


def _all_evidence(
    evidence: Evidence,
    solution: Solution,
    posterior: Posterior | None,
    prior: Prior,
    refined: Refined,
) -> tuple[Evidence, Parameters | None]:
    """With the posterior and the user's own fit; and their estimate in our order of components."""
    estimated, its_maximum = None, None
    if isinstance(refined, RefinedEstimate):
        found, estimated = audit(refined, solution)
        evidence = replace(evidence, audit=found)
        if found.shortfall <= thresholds.SAME_HEIGHT and not (found.identical or found.own_type):
            its_maximum = refined.destination
    elif refined is not None and posterior is not None:
        evidence = replace(evidence, their_draws=judge_draws(refined, solution, posterior))
    if posterior is None:
        return evidence, estimated
    if posterior.higher is not None:
        evidence = replace(evidence, starts=evidence.starts._replace(unfinished=True))
    return with_posterior(evidence, solution, posterior, prior, its_maximum), estimated


def _refuse_too_large(n_components: int, n_columns: int) -> None:
    if n_components * n_columns**2 > _MOST_ENTRIES_IN_A_DRAW:
        raise InputError(
            f"{n_components} components in {n_columns} columns are too many to sample: K times the "
            f"square of the columns is limited to {_MOST_ENTRIES_IN_A_DRAW:,}. Use fewer, or fit "
            "by EM alone."
        )
