"""The cross-check, from the user's arguments to the result."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from mixcheck.compare import tables
from mixcheck.compare.bayes import Bayes, run_bayes
from mixcheck.compare.diagnostics import diagnose
from mixcheck.compare.diagnostics.maximum import no_regular_maximum
from mixcheck.compare.estimate import Estimate, audit
from mixcheck.compare.evidence import Evidence
from mixcheck.compare.fitting import choose_components, fits_for, spec_for
from mixcheck.compare.identifiability import component_table
from mixcheck.compare.pooling import Pool
from mixcheck.compare.result import Checked, Sampling, Starts
from mixcheck.compare.sampling import MAX_DRAWS, MAX_DRAWS_IF_UNSUPPORTED
from mixcheck.core.arrays import Seed
from mixcheck.core.data import Dataset
from mixcheck.core.errors import InputError
from mixcheck.core.progress import Progress, silent
from mixcheck.core.rows import Table
from mixcheck.core.spec import Spec, whole_number
from mixcheck.core.summary import nodes_of
from mixcheck.em.search import Maximum
from mixcheck.models.nuts import compile_slice
from mixcheck.models.prior import Prior
from mixcheck.models.target import capacity_for

_MOST_KEPT_ROWS = 200_000
# Every draw holds K covariance matrices, so their size bounds the draws that fit in memory.
_MOST_ENTRIES_IN_A_DRAW = 20_000
_MOST_ENTRIES_IN_A_CHAIN = 500 * _MOST_ENTRIES_IN_A_DRAW


def check(
    x: Any,
    family: str | None = None,
    n_components: int | None = None,
    *,
    covariance_type: str | None = None,
    sample_weight: Any = None,
    estimate: Any = None,
    prior: Prior | None = None,
    random_state: Seed = 0,
    max_draws: int | None = None,
    progress: Progress = silent,
) -> Checked:
    """Fit a mixture by EM and by NumPyro, compare the two, and say whether to trust it.

    `x` is (n,) or (n, d). The family is gaussian and the covariance full unless given, and
    without `n_components` BIC chooses. `estimate` is a fit made elsewhere, to be judged: an
    estimator or a mapping of parameters. A `sample_weight` of 2 counts a row twice. No chain
    runs beyond `max_draws`: by default 8,000, or 2,000 if BIC prefers fewer components.
    """
    prior = _checked_prior(prior)
    if max_draws is not None:
        max_draws = whole_number("max_draws", max_draws, least=100)
    given = None if estimate is None else Estimate.read(estimate, family, covariance_type)
    spec, notes = spec_for(x, family, n_components, covariance_type, given), []
    _refuse_too_large(spec)
    fits = fits_for(x, spec, sample_weight, random_state, progress)
    data = fits.data
    if n_components is None and given is None:
        spec, note = choose_components(fits)
        notes.append(note)
    if prior.weight_concentration < 1:
        notes.append("There is no MAP: a weight concentration under 1 makes the density unbounded.")

    k = spec.n_components
    compiling = _compile_sampler(spec, data) if data.can_be_sampled else None
    audited = None if given is None else audit(given, fits)
    if audited and audited.destination and audited.is_rounded_destination:
        cost = audited.destination.log_likelihood - audited.log_likelihood
        notes.append(
            f"The estimate is a maximum, rounded; that costs {cost:z.2f} in log-likelihood."
        )
    supported = fits.best_up_to(k) == k
    affordable = _MOST_ENTRIES_IN_A_CHAIN // (k * spec.n_columns**2)
    cap = max_draws or min(MAX_DRAWS if supported else MAX_DRAWS_IF_UNSUPPORTED, affordable)
    regular, bayes = fits.best(k) is not None, None
    if compiling is not None:
        compiling.result()
        bayes = run_bayes(fits, k, prior, cap) if regular else None

    search = fits.search(k)
    rows, rows_kept = _rows_to_keep(data, fits.best(k))
    has_gaps = sample_weight is not None and rows_kept == "all"
    found = _findings(Evidence(fits, spec, bayes, audited)) if regular else {}
    return Checked(
        spec=spec,
        names=data.names,
        n=data.n,
        seed=fits.seed,
        prior=prior,
        max_draws=max_draws,
        weighted=sample_weight is not None,
        findings=found.pop("findings", (no_regular_maximum(search),)),
        notes=tuple(notes),
        starts=Starts(search.n_starts, search.n_collapsed, search.n_abandoned),
        rows=rows,
        row_numbers=np.flatnonzero(np.asarray(sample_weight)) if has_gaps else np.arange(len(rows)),
        rows_kept=rows_kept,
        criteria=tables.criteria_table(fits),
        estimate=fits.parameters(audited.mixture, audited.log_likelihood) if audited else None,
        **found,
    )


def _refuse_too_large(spec: Spec) -> None:
    if spec.n_components * spec.n_columns**2 > _MOST_ENTRIES_IN_A_DRAW:
        raise InputError(
            f"{spec.n_components} components in {spec.n_columns} columns are too many to sample: "
            f"K times the square of the columns is limited to {_MOST_ENTRIES_IN_A_DRAW:,}. "
            "Use fewer, or fit by EM alone."
        )


def _compile_sampler(spec: Spec, data: Dataset) -> Future[Any]:
    """Start the slowest compilation on another thread, so that it overlaps EM."""
    background = ThreadPoolExecutor(1)
    n_rows = 0 if data.summarizable else data.n_distinct
    compiling = background.submit(compile_slice, spec, capacity_for(n_rows))
    background.shutdown(wait=False)
    return compiling


def _checked_prior(prior: Any) -> Prior:
    if prior is not None and not isinstance(prior, Prior):
        raise InputError(f"prior must be a mixcheck.Prior, not a {type(prior).__name__}.")
    return prior or Prior()


def _rows_to_keep(data: Dataset, mle: Maximum | None) -> tuple[Table, str]:
    if data.given is not None and (len(data.given) <= _MOST_KEPT_ROWS or data.n_columns > 1):
        return Table(data.given.values.copy(), data.given.counts.copy()), "all"
    local = data.parts.local
    if not data.summarizable:
        kind = "summary" if data.parts.all_local else "sample"
        return Table(local.raw, local.table.counts * (data.n / local.table.n)), kind
    nodes = nodes_of(data.fine_bins) if mle is None else data.summary(mle.mixture, level=3)
    return Table(data.scaling.to_user(nodes.values), nodes.counts), "summary"


def _findings(evidence: Evidence) -> dict[str, Any]:
    """The fields of the result that need a regular maximum."""
    fits, mle, bayes, pool = evidence.fits, evidence.mle, evidence.bayes, evidence.pool
    fits.progress("Diagnostics", 0, 1)
    found: dict[str, Any] = {"findings": diagnose(evidence)}
    draws = None
    if bayes is not None and bayes.map is not None:
        found["map"] = fits.parameters(bayes.map.mixture, bayes.map.log_likelihood)
    if bayes is not None and pool is not None:
        chosen = pool.resample(evidence.rng(3))
        draws = pool.relabelled.take(chosen)
        found["posterior"] = tables.posterior_tree(evidence, pool, chosen)
        found["sampling"] = _sampling(bayes, pool)
    fits.progress("Diagnostics", 1, 1)
    return found | {
        "mle": fits.parameters(mle.mixture, mle.log_likelihood),
        "table": tables.comparison_table(evidence, draws),
        "modes": tables.modes_table(evidence),
        "identifiability": component_table(
            evidence.precision,
            evidence.table,
            bayes.target.prior if bayes else None,
            draws and draws.flatten(),
            pool.certainty if pool else None,
        ),
        "weakest_direction": evidence.weakest,
        "goodness": evidence.goodness,
        "log_likelihood_history": mle.history + evidence.data.log_jacobian,
    }


def _sampling(bayes: Bayes, pool: Pool) -> Sampling:
    return Sampling(
        n_chains=pool.modes.shape[0],
        n_draws=pool.modes.shape[1],
        n_collapsed_chains=bayes.n_collapsed_chains,
        n_massless_chains=int((pool.masses[pool.modes].max(axis=1) < 1e-3).sum()),
        reweighted=pool.reweighted,
        rhat_before=float(pool.rhat_before.max()),
        rhat_after=float(pool.convergence.rhat.max()),
        ess=float(pool.convergence.ess.min()),
        divergent=pool.divergent,
        switched_between_chains=pool.switching.between_chains,
        switched_within_chains=pool.switching.within_chains,
        likelihood_error=float(bayes.likelihood_error),
    )
