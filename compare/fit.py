"""From the user's arguments to EM's fit: the first half of a check, and all of `mixcheck fit`."""

from dataclasses import dataclass
from typing import Any

from mixcheck.compare.estimate import Estimate
from mixcheck.compare.fits import MOST_CHOSEN_COMPONENTS, Fits
from mixcheck.compare.records import plain
from mixcheck.core import validation
from mixcheck.core.arrays import Seed
from mixcheck.core.errors import InputError
from mixcheck.core.families import family_named
from mixcheck.core.parameters import Parameters
from mixcheck.core.prepare import n_columns_of, prepare, require_rows
from mixcheck.core.progress import Progress, silent
from mixcheck.core.spec import Spec, covariance_named
from mixcheck.em.search import Search


def spec_for(
    x: Any,
    family: str | None,
    n_components: int | None,
    covariance_type: str | None,
    given: Estimate | None = None,
) -> Spec:
    """The model that the arguments and any estimate agree on. K is 1 if neither gives it."""
    if given is None:
        kind = family_named("gaussian" if family is None else family)
        covariance = covariance_named("full" if covariance_type is None else covariance_type)
        return Spec(
            kind, 1 if n_components is None else n_components, n_columns_of(x, kind), covariance
        )
    n_columns = n_columns_of(x, given.family)
    k = len(given.mixture(n_columns).weights)
    if n_components not in (None, k):
        raise InputError(f"The estimate has {k} components, but K is given as {n_components}.")
    return Spec(given.family, k, n_columns, given.covariance_for(n_columns))


def fits_for(
    x: Any, spec: Spec, sample_weight: Any, random_state: Seed, progress: Progress
) -> Fits:
    """Validate everything, before anything is compiled."""
    seed = validation.seed_from(random_state)
    data = prepare(x, spec.family, spec.covariance, sample_weight)
    validation.refuse_proportions(data.n)
    require_rows(data, spec)
    return Fits(data, spec, seed, progress)


def choose_components(fits: Fits) -> tuple[Spec, str]:
    """The model with the K that BIC prefers, and a note that says so."""
    k = fits.choose_by_bic()
    limit = (
        " That is the most it tries; give K to go further." if k == MOST_CHOSEN_COMPONENTS else ""
    )
    return fits.template.with_components(k), f"BIC chose K={k}, from 1 to {fits.tried[-1]}.{limit}"


@dataclass(frozen=True, eq=False)
class Fit:
    """The MLE, unchecked."""

    spec: Spec
    names: tuple[str, ...]
    n: float
    mle: Parameters
    bic: float
    search: Search
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, which `check` also takes as an estimate."""
        best = self.search.maxima[0]
        return plain(
            {
                "family": self.spec.family.name,
                "n_components": self.spec.n_components,
                "covariance_type": self.spec.covariance_type,
                "columns": self.names,
                "n": self.n,
                "mle": self.mle,
                "bic": self.bic,
                "converged": best.converged,
                "starts": {
                    "total": self.search.n_starts,
                    "at_mle": best.n_starts,
                    "collapsed": self.search.n_collapsed,
                },
                "notes": self.notes,
            }
        )


def fit(
    x: Any,
    family: str | None = None,
    n_components: int | None = None,
    *,
    covariance_type: str | None = None,
    sample_weight: Any = None,
    random_state: Seed = 0,
    progress: Progress = silent,
) -> Fit:
    """The MLE that `check` starts from, given the same arguments."""
    spec, notes = spec_for(x, family, n_components, covariance_type), []
    fits = fits_for(x, spec, sample_weight, random_state, progress)
    if n_components is None:
        spec, note = choose_components(fits)
        notes.append(note)
    search = fits.search(spec.n_components)
    best = search.best()
    if not best.converged:
        notes.append("EM did not converge: the likelihood is nearly flat. Use fewer components.")
    mle = fits.parameters(best.mixture, best.log_likelihood)
    return Fit(
        spec, fits.data.names, fits.data.n, mle, fits.bic(spec.n_components), search, tuple(notes)
    )
