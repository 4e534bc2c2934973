"""The cross-check, from the user's arguments to the result."""

from dataclasses import replace
from functools import partial
from typing import Any

from mixcheck.compare import thresholds
from mixcheck.compare.assembly import assemble
from mixcheck.compare.diagnostics import diagnose
from mixcheck.compare.diagnostics.advice import settle
from mixcheck.compare.diagnostics.support import best_smaller
from mixcheck.compare.estimate import Estimate
from mixcheck.compare.evidence.audit import audit, follow
from mixcheck.compare.evidence.gathering import em_evidence, one_more, with_posterior
from mixcheck.compare.evidence.records import Evidence
from mixcheck.compare.fit import Estimation, estimate_by_em
from mixcheck.compare.fitter import Fitter
from mixcheck.compare.posterior.exploration import Posterior, compile_ahead, explore_posterior
from mixcheck.compare.posterior.sampling import MAX_DRAWS, MAX_DRAWS_IF_UNSUPPORTED, SAMPLERS
from mixcheck.compare.request import Wanted
from mixcheck.compare.result import Request, Result
from mixcheck.core.arrays import Seed
from mixcheck.core.data.source import Source
from mixcheck.core.errors import InputError
from mixcheck.core.options import one_of, seed_from, whole_number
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
    covariance_type: str | None = None,
    fixed: Any = None,
    shared: Any = None,
    point_mass: str | None = None,
    sample_weight: Any = None,
    weight_type: str | None = None,
    groups: Any = None,
    subjects: Any = None,
    estimate: Any = None,
    prior: Prior | None = None,
    sampler: str = "auto",
    max_draws: int | None = None,
    random_state: Seed = 0,
    progress: Progress = silent,
) -> Result:
    """Fit a mixture by EM and by NumPyro, compare the two, and say whether to trust it.

    `x` is (n,), (n, d) or `Observations`. Given neither a family nor K, or the family "auto", BIC
    chooses; with K alone the family is gaussian. `fixed` and `shared` constrain parameters, and
    `point_mass` is "zero" or "never". Whole numbers in `sample_weight` count rows, and others are
    sampling weights, unless `weight_type` says which. Each of `groups` has weights of its own, and
    the rows of one of `subjects` may be dependent. `estimate` is a fit made elsewhere, to be
    judged. No chain runs beyond `max_draws`: by default 8,000, or 2,000 if BIC prefers a smaller K.
    """
    prior, sampler, max_draws = _sampling_options(prior, sampler, max_draws)
    source = Source.of(x, sample_weight, weight_type=weight_type, groups=groups, subjects=subjects)
    given = (
        None
        if estimate is None
        else Estimate.read(estimate, family, covariance_type, source.local.names)
    )
    if given is None:
        wanted = Wanted.of(family, n_components, covariance_type, fixed, shared, point_mass)
    else:
        wanted = given.wanted(n_components, fixed, shared, point_mass)
    _refuse_too_large(wanted.n_components or 1, source.n_columns)
    fitter = Fitter(source, seed_from(random_state), progress)

    estimation = estimate_by_em(fitter, wanted, as_stated=given is not None)
    request = Request(estimation.fitted.model, prior, fitter.seed, max_draws, sampler)
    followed = given and follow(given, estimation.fitted)
    estimation = estimation.including(followed.search) if followed else estimation
    estimation, evidence, posterior = _both_sides(estimation, request)
    audited, judged = audit(followed, estimation.fitted) if followed else (None, None)
    if posterior is not None:
        sound = audited and audited.shortfall <= thresholds.ESTIMATE_GAIN
        evidence = with_posterior(
            evidence,
            estimation.fitted,
            posterior,
            prior,
            followed.destination if followed and sound else None,
        )
    evidence = replace(evidence, audit=audited)
    capped = max_draws is not None and max_draws < MAX_DRAWS
    findings, step = settle(
        diagnose(evidence), evidence, wanted, capped, partial(one_more, estimation)
    )
    return assemble(request, estimation, posterior, judged, evidence, findings, step)


def _both_sides(
    estimation: Estimation, request: Request
) -> tuple[Estimation, Evidence, Posterior | None]:
    """EM's evidence and NumPyro's. If NumPyro finds a higher maximum, both start again from it."""
    if not estimation.fitted.search.maxima:
        return estimation, em_evidence(estimation), None
    model, n_columns = request.model, estimation.fitted.source.n_columns
    _refuse_too_large(model.n_components, n_columns)
    affordable = _MOST_ENTRIES_IN_A_CHAIN // (model.n_components * n_columns**2)
    for restarts_left in reversed(range(_MOST_RESTARTS + 1)):
        await_compilation = compile_ahead(estimation.fitted, request.prior, request.sampler)
        evidence = em_evidence(estimation)
        cap = request.max_draws or min(
            MAX_DRAWS_IF_UNSUPPORTED if best_smaller(evidence) else MAX_DRAWS, affordable
        )
        await_compilation()
        posterior = explore_posterior(
            estimation.fitted,
            request.prior,
            request.sampler,
            cap,
            estimation.fitter.progress,
            insist=not restarts_left,
        )
        if posterior.higher is None or not restarts_left:
            break
        estimation = estimation.including(posterior.higher)
    if posterior.higher is not None:
        evidence = replace(evidence, starts=evidence.starts._replace(unfinished=True))
    return estimation, evidence, posterior


def _sampling_options(prior: Any, sampler: Any, max_draws: Any) -> tuple[Prior, str, int | None]:
    if prior is not None and not isinstance(prior, Prior):
        raise InputError(f"prior must be a mixcheck.Prior, not a {type(prior).__name__}.")
    cap = None if max_draws is None else whole_number("max_draws", max_draws, least=100)
    return prior or Prior(), one_of("sampler", sampler, SAMPLERS), cap


def _refuse_too_large(n_components: int, n_columns: int) -> None:
    if n_components * n_columns**2 > _MOST_ENTRIES_IN_A_DRAW:
        raise InputError(
            f"{n_components} components in {n_columns} columns are too many to sample: K times the "
            f"square of the columns is limited to {_MOST_ENTRIES_IN_A_DRAW:,}. Use fewer, or fit by EM alone."
        )
