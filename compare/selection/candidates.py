"""The choice of K, covariance type and family."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from mixcheck.compare.bayes import run_bayes
from mixcheck.compare.convergence import MIN_ESS
from mixcheck.compare.findings import listed
from mixcheck.compare.fits import Fits
from mixcheck.compare.likelihood_ratio import likelihood_ratio_test
from mixcheck.compare.records import plain
from mixcheck.core import validation
from mixcheck.core.arrays import Seed
from mixcheck.core.data import Dataset
from mixcheck.core.errors import DegenerateFitError, InputError
from mixcheck.core.families import Family, family_named
from mixcheck.core.parameters import Parameters
from mixcheck.core.prepare import n_columns_of, prepare
from mixcheck.core.progress import Progress, silent
from mixcheck.core.rows import Table
from mixcheck.core.spec import COVARIANCE_TYPES, CovarianceType, Spec, covariance_named
from mixcheck.em import density
from mixcheck.em.collapse import is_a_handful
from mixcheck.models.prior import Prior

_LOO_MAX_DRAWS = 2000
_LOO_BLOCK_ROWS = 2000
_BAD_PARETO_K = 0.7


class Choice(NamedTuple):
    """One candidate and its fit."""

    family: str
    covariance_type: str | None
    n_components: int
    mle: Parameters
    rests_on_a_handful: bool  # of rows, in some component

    def __str__(self) -> str:
        several = self.mle.means.shape[1] > 1 or self.covariance_type == "tied"
        kind = f" ({self.covariance_type})" if several else ""
        return f"{self.family}{kind} with K={self.n_components}"


@dataclass(frozen=True, eq=False)
class Selection:
    """A row for each candidate in `table`, and the `best` by BIC."""

    table: pd.DataFrame
    best: Choice
    choices: dict[str, Choice]  # each criterion's own favourite
    n: float
    names: tuple[str, ...]

    @property
    def message(self) -> str:
        """What was chosen, and whether the criteria agree."""
        camps: dict[str, list[str]] = {}
        for criterion, choice in self.choices.items():
            camps.setdefault(str(choice), []).append(criterion)
        votes = [
            f"{listed(names)} choose{'s' * (len(names) == 1)} {name}"
            for name, names in camps.items()
        ]
        text = f"{votes[0]}."
        if len(votes) > 1:
            text = (
                f"The criteria disagree: {'; '.join(votes)}. BIC aims at the true number of "
                "components, ICL at well-separated clusters, and AIC and LOO at prediction."
            )
        if self.best.rests_on_a_handful:
            text += " BIC's choice has a component of a handful of rows, which may be chance."
        sizes = self.table["n_components"]
        if self.best.n_components == sizes.max() > sizes.min():
            text += " The best K is the largest tried; try larger ones too."
        return text

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, with None for what is missing."""
        best = {**self.best._asdict(), "mle": self.best.mle.to_dict()}
        return plain(
            {
                "n": self.n,
                "columns": self.names,
                "best": best,
                "message": self.message,
                "table": self.table,
            }
        )


def select(
    x: Any,
    family: str | Iterable[str] = "gaussian",
    n_components: int | Iterable[int] = range(1, 7),
    *,
    covariance_type: str | Iterable[str] = "full",
    sample_weight: Any = None,
    lrt: bool = False,
    loo: bool = False,
    random_state: Seed = 0,
    progress: Progress = silent,
) -> Selection:
    """Fit every combination, and compare them on the data's own scale.

    `lrt` adds the bootstrap likelihood-ratio test of each K against the one before, and `loo`
    adds PSIS-LOO. A candidate that cannot be fitted is a row whose `status` says why.
    """
    seed, sizes = validation.seed_from(random_state), _several(n_components, "K")
    families = [family_named(name) for name in _several(family, "family")]
    covariances = [covariance_named(name) for name in _several(covariance_type, "covariance type")]
    for k in sizes:
        Spec(families[0], k)
    rows, fitted, refusals = [], {}, []
    data: Dataset | None = None
    for kind, covariance in _models(families, covariances):
        label = {"family": kind.name, "covariance_type": None if kind.positive else covariance.name}
        try:
            spec = Spec(kind, 1, n_columns_of(x, kind), covariance)
            data = prepare(x, kind, covariance, sample_weight)
        except InputError as refusal:
            refusals.append(refusal)
            rows += [{**label, "n_components": k, "status": str(refusal)} for k in sorted(sizes)]
            continue
        validation.refuse_proportions(data.n)
        fits, previous = Fits(data, spec, seed, progress), None
        for k in sorted(sizes):
            row = _criteria(fits, k)
            best = fits.best(k) if "bic" in row else None
            if best is not None:
                mle = fits.parameters(best.mixture, best.log_likelihood)
                small = bool(is_a_handful(spec.with_components(k), best.distinct_rows).any())
                fitted[len(rows)] = Choice(kind.name, spec.covariance_type, k, mle, small)
                row |= _tests(fits, previous, k) if lrt else {}
                row |= _loo(fits, k) if loo else {}
                previous = k
            rows.append({**label, "n_components": k, **row})
    if data is None:
        raise refusals[0]
    if not fitted:
        raise DegenerateFitError(f"No candidate could be fitted: {rows[-1]['status']}.")
    table = pd.DataFrame(rows)
    table["status"] = table.pop("status")
    winners = {name: table[name.lower()].idxmin() for name in ("BIC", "ICL", "AIC")}
    if "elpd_loo" in table and table["elpd_loo"].notna().any():
        winners["LOO"] = table["elpd_loo"].idxmax()
    choices = {name: fitted[row] for name, row in winners.items()}
    return Selection(table, choices["BIC"], choices, data.n, data.names)


def _several(given: Any, what: str) -> list[Any]:
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not values:
        raise InputError(f"Give at least one {what}.")
    return list(
        dict.fromkeys(value.item() if isinstance(value, np.generic) else value for value in values)
    )


def _models(
    families: list[Family], covariances: list[CovarianceType]
) -> list[tuple[Family, CovarianceType]]:
    full = COVARIANCE_TYPES["full"]
    return list(
        dict.fromkeys((f, full if f.positive else c) for f, c in product(families, covariances))
    )


def _criteria(fits: Fits, k: int) -> dict[str, Any]:
    if k > fits.data.n_distinct or not fits.allows(k):
        return {"status": "too few distinct rows" if fits.allows(k) else "too many parameters"}
    best, components = fits.best(k), fits.searcher(k).components
    if best is None:
        return {"status": "every start collapsed"}
    table, n_parameters = fits.data.parts.local.table, components.spec.n_parameters
    surest = density.memberships(components, best.mixture, table.values).max(axis=0)
    doubt = -np.log(surest) @ table.counts * (fits.data.n / table.n)
    return {
        "n_parameters": n_parameters,
        "log_likelihood": fits.log_likelihood(k),
        "aic": 2 * (n_parameters - fits.log_likelihood(k)),
        "bic": fits.bic(k),
        "icl": fits.bic(k) + 2 * doubt,
        "status": "ok" if best.converged else "not converged",
    }


def _tests(fits: Fits, previous: int | None, k: int) -> dict[str, float]:
    """The p-value of the previous K against this one."""
    data, null = fits.data, None if previous is None else fits.best(previous)
    best = fits.best(k)
    if previous is None or null is None or best is None or not data.can_be_sampled:
        return {"lrt_p": np.nan}
    table = data.summary() if data.summarizable else data.parts.local.table
    smaller, larger = fits.searcher(previous).components, fits.searcher(k).components
    rng = np.random.default_rng([fits.seed, k, 4])
    gain = best.log_likelihood - null.log_likelihood
    p_value = likelihood_ratio_test(smaller, larger, null.mixture, gain, table, rng, fits.progress)
    return {"lrt_p": p_value}


def _loo(fits: Fits, k: int) -> dict[str, Any]:
    """PSIS-LOO. Leaving out one copy of a repeated row is the same for each copy."""
    # Its own copy of the searches, so that the row's other criteria stay as they were.
    bayes = run_bayes(fits.copy(), k, Prior(), _LOO_MAX_DRAWS) if fits.data.can_be_sampled else None
    if bayes is None or bayes.pool is None:
        return {"elpd_loo": np.nan, "status": "no posterior for LOO"}
    table: Table = bayes.target.table
    draws = bayes.pool.raw.take(bayes.pool.resample(np.random.default_rng([fits.seed, k, 5])))
    blocks = []
    for start in range(0, len(table), _LOO_BLOCK_ROWS):
        y = table.values[start : start + _LOO_BLOCK_ROWS]
        pointwise = density.log_density(bayes.probes.components, draws, y)
        pointwise += fits.data.scaling.log_jacobian(y)
        blocks.append(array_stats.loo(pointwise, chain_axis=0, draw_axis=1)[:2])
    elpd, pareto_k = np.concatenate(blocks, axis=1)
    total = float(table.counts @ elpd)
    row = {
        "elpd_loo": total,
        "elpd_loo_se": float(np.sqrt(table.counts @ (elpd - total / table.n) ** 2)),
    }
    if not bayes.pool.convergence.meets(MIN_ESS):
        return {**row, "status": "LOO is rough: chains unsettled"}
    if pareto_k.max() > _BAD_PARETO_K:
        return {**row, "status": f"LOO is rough: Pareto k {pareto_k.max():.1f}"}
    return row
