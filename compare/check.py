"""The cross-check, from the user's arguments to the result."""

from dataclasses import replace
from functools import partial
from typing import Any, Unpack

from mixcheck.compare.assembly import assemble
from mixcheck.compare.diagnostics import diagnose
from mixcheck.compare.diagnostics.advice import Step, settle
from mixcheck.compare.diagnostics.support import best_smaller
from mixcheck.compare.elsewhere.audit import RefinedEstimate, audit
from mixcheck.compare.elsewhere.chains import judge_draws
from mixcheck.compare.elsewhere.external import (
    Refined,
    read_external,
    refine,
    takes_values_as_exact,
)
from mixcheck.compare.evidence.gathering import em_evidence, one_more
from mixcheck.compare.evidence.posterior import with_posterior
from mixcheck.compare.evidence.records import Evidence
from mixcheck.compare.findings import Finding
from mixcheck.compare.fit import Estimation, estimate_by_em
from mixcheck.compare.fitter import Fitted, Fitter
from mixcheck.compare.posterior.exploration import Posterior, compile_ahead, explore_posterior
from mixcheck.compare.posterior.sampling import MAX_DRAWS, MAX_DRAWS_IF_UNSUPPORTED, SAMPLERS
from mixcheck.compare.relabelling.draws import Names
from mixcheck.compare.request import Options, parted
from mixcheck.compare.result import Request, Result
from mixcheck.core import thresholds
from mixcheck.core.arrays import Seed
from mixcheck.core.data.source import Source
from mixcheck.core.errors import InputError
from mixcheck.core.options import one_of, seed_from, whole_number
from mixcheck.core.parameters import Parameters
from mixcheck.core.progress import Progress, silent
from mixcheck.models.prior import Prior

_MOST_RESTARTS = 3
# Every draw holds K covariance matrices, so their size bounds the draws that fit in memory.
_MOST_ENTRIES_IN_A_DRAW = 20_000
_MOST_ENTRIES_IN_A_CHAIN = 500 * _MOST_ENTRIES_IN_A_DRAW


def check(
    x: Any,
    family: str | None = None,
    n_components: int | None = None,
    *,
    subjects: Any = None,
    estimate: Any = None,
    draws: Any = None,
    names: Names | None = None,
    prior: Prior | None = None,
    sampler: str = "auto",
    max_draws: int | None = None,
    random_state: Seed = 0,
    progress: Progress = silent,
    **options: Unpack[Options],
) -> Result:
    """Fit a mixture by EM and by NumPyro, compare the two, and say whether to trust it.

    `x` is (n,), (n, d) or `Observations`. Given neither a family nor K, or the family "auto", BIC
    chooses; with K alone the family is gaussian. `fixed` and `shared` constrain parameters, and
    `point_mass` is "zero" or "never". Whole numbers in `sample_weight` count rows, and others are
    sampling weights, unless `weight_type` says which. Each of `groups` has weights of its own, and
    the rows of one of `subjects` may be dependent. `estimate` is a fit made elsewhere, and
    `draws` a posterior, with `names` as for `relabel`; either is judged, and supplies the family
    and K. A chain keeps up to `max_draws`: by default 8,000, or 2,000 if BIC prefers a smaller K.
    """
    prior, sampler, max_draws = _sampling_options(prior, sampler, max_draws)
    of_model, of_rows = parted(options)
    source = Source.of(x, subjects=subjects, **of_rows)
    asked = of_model | {"family": family, "n_components": n_components}
    fitter = Fitter(source, seed_from(random_state), progress)
    specification, external = read_external(estimate, draws, names, fitter, asked)
    _refuse_too_large(specification.n_components or 1, source.n_columns)

    estimation = estimate_by_em(fitter, specification, as_stated=takes_values_as_exact(external))
    request = Request(estimation.fitted.model, prior, fitter.seed, max_draws, sampler)
    if refined := refine(external, estimation.fitted):
        estimation = estimation.including(refined.search)
    for restarts_left in reversed(range(_MOST_RESTARTS + 1)):
        evidence, posterior = _both_sides(estimation, request, insist=not restarts_left)
        if posterior is None or posterior.higher is None or not restarts_left:
            break
        estimation = estimation.including(posterior.higher)  # NumPyro found a higher maximum
    evidence, estimated = _all_evidence(evidence, estimation.fitted, posterior, prior, refined)
    findings, step = _settled(diagnose(evidence), evidence, estimation, request)
    return assemble(request, estimation, posterior, estimated, evidence, findings, step)


def _both_sides(
    estimation: Estimation, request: Request, insist: bool
) -> tuple[Evidence, Posterior | None]:
    """EM's evidence, gathered while NumPyro's code compiles, and then NumPyro's posterior."""
    if not estimation.fitted.search.maxima:
        return em_evidence(estimation), None
    k, n_columns = request.model.n_components, estimation.fitted.source.n_columns
    _refuse_too_large(k, n_columns)
    await_compilation = compile_ahead(estimation.fitted, request.prior, request.sampler)
    evidence = em_evidence(estimation)
    has_spare = best_smaller(evidence) is not None
    cap = request.max_draws or min(
        MAX_DRAWS_IF_UNSUPPORTED if has_spare else MAX_DRAWS,
        _MOST_ENTRIES_IN_A_CHAIN // (k * n_columns**2),
    )
    await_compilation()
    posterior = explore_posterior(
        estimation.fitted,
        request.prior,
        request.sampler,
        cap,
        estimation.fitter.progress,
        insist=insist,
        has_spare=has_spare,
    )
    return evidence, posterior


def _all_evidence(
    evidence: Evidence, fitted: Fitted, posterior: Posterior | None, prior: Prior, refined: Refined
) -> tuple[Evidence, Parameters | None]:
    """With the posterior and the user's own fit; and their estimate in our order of components."""
    estimated, its_maximum = None, None
    if isinstance(refined, RefinedEstimate):
        found, estimated = audit(refined, fitted)
        evidence = replace(evidence, audit=found)
        if found.shortfall <= thresholds.ESTIMATE_GAIN and not (found.identical or found.own_type):
            its_maximum = refined.destination
    elif refined is not None and posterior is not None:
        evidence = replace(evidence, their_draws=judge_draws(refined, fitted, posterior))
    if posterior is None:
        return evidence, estimated
    if posterior.higher is not None:
        evidence = replace(evidence, starts=evidence.starts._replace(unfinished=True))
    return with_posterior(evidence, fitted, posterior, prior, its_maximum), estimated


def _settled(
    findings: tuple[Finding, ...], evidence: Evidence, estimation: Estimation, request: Request
) -> tuple[tuple[Finding, ...], Step]:
    capped = request.max_draws is not None and request.max_draws < MAX_DRAWS
    return settle(findings, evidence, estimation.wanted, capped, partial(one_more, estimation))


def _sampling_options(prior: Any, sampler: Any, max_draws: Any) -> tuple[Prior, str, int | None]:
    if prior is not None and not isinstance(prior, Prior):
        raise InputError(f"prior must be a mixcheck.Prior, not a {type(prior).__name__}.")
    cap = None if max_draws is None else whole_number("max_draws", max_draws, least=100)
    return prior or Prior(), one_of("sampler", sampler, SAMPLERS), cap


def _refuse_too_large(n_components: int, n_columns: int) -> None:
    if n_components * n_columns**2 > _MOST_ENTRIES_IN_A_DRAW:
        raise InputError(
            f"{n_components} components in {n_columns} columns are too many to sample: K times the "
            f"square of the columns is limited to {_MOST_ENTRIES_IN_A_DRAW:,}. Use fewer, or fit "
            "by EM alone."
        )
