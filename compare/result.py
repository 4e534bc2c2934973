"""What a check returns: frozen data, in the user's units."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from mixcheck.compare.diagnostics.advice import Step
from mixcheck.compare.evidence.records import Goodness, Shares, Starts, WeakestDirection
from mixcheck.compare.evidence.shares import measure_shares
from mixcheck.compare.findings import Finding, Verdict, verdict_of
from mixcheck.compare.fitter import Fitted
from mixcheck.compare.population import layout_for
from mixcheck.compare.posterior.records import Sampling, TheirDraws
from mixcheck.core.arrays import Array
from mixcheck.core.constraints import layout_of
from mixcheck.core.data.observations import Observations
from mixcheck.core.data.scaling import Scaling
from mixcheck.core.data.source import Source
from mixcheck.core.errors import UnavailableError
from mixcheck.core.layout import Layout
from mixcheck.core.model import Model
from mixcheck.core.parameters import Parameters, mixture_from
from mixcheck.em.distribution import Distribution
from mixcheck.em.search.maxima import Maximum, Search
from mixcheck.models.prior import Prior


@dataclass(frozen=True)
class Request:
    """What was checked, and how."""

    model: Model
    prior: Prior = field(default_factory=Prior)
    seed: int = 0
    max_draws: int | None = None  # as the user gave it
    sampler: str = "auto"
    asked: dict[str, Any] | None = None  # the model options as given, where BIC chose the model


@dataclass(frozen=True, eq=False)
class Data:
    """The rows, as the result keeps them."""

    rows: Observations
    n: float
    rows_kept: str = "all"  # in the order given; or a "summary" or "sample" of very many
    weight_type: str | None = None  # None without weights
    in_cells: bool = False  # the likelihood is that of the values' rounding cells


@dataclass(frozen=True, eq=False)
class Tables:
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    modes: pd.DataFrame = field(default_factory=pd.DataFrame)
    identifiability: pd.DataFrame = field(default_factory=pd.DataFrame)
    criteria: pd.DataFrame = field(default_factory=pd.DataFrame)


@dataclass(frozen=True, eq=False)
class Details:
    """The evidence that outlives the check."""

    starts: Starts
    sampling: Sampling | None = None
    goodness: Goodness | None = None
    weakest_direction: WeakestDirection | None = None
    log_likelihood_history: Array = field(default_factory=lambda: np.zeros(0))
    shares: Shares | None = None
    estimate_order: tuple[int, ...] | None = None  # our component j is the estimate's order[j]
    their_draws: TheirDraws | None = None


@dataclass(frozen=True, eq=False)
class Intervals:
    """One method's intervals on all the weights."""

    method: str
    level: float
    bounds: Array | None  # (K, 2), or None with the reason in `note`
    note: str = ""


@dataclass(frozen=True)
class Provenance:
    versions: dict[str, str] = field(default_factory=dict)
    source: str | None = None  # the file or example, and below, the command that was run
    command: str | None = None
    n_skipped: int = 0  # rows of the file that held nothing to fit


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """The fit, its posterior and the findings. Components are numbered as in `mle`, from 0."""

    request: Request
    data: Data
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]
    step: Step
    mle: Parameters | None
    map: Parameters | None
    estimate: Parameters | None
    posterior: xr.DataTree | None
    tables: Tables
    details: Details
    intervals: tuple[Intervals, ...] = ()  # the 95% intervals that are shown and saved
    provenance: Provenance = field(default_factory=Provenance)

    def __getattr__(self, name: str) -> Any:
        """The fields of the parts are the result's own, such as `table`, `seed` and `sampling`."""
        for part in _PARTS:
            own = self.__dict__.get(part)
            if name in getattr(own, "__dataclass_fields__", ()):
                return getattr(own, name)
        raise AttributeError(f"A result has no attribute {name!r}.")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(name for p in _PARTS for name in vars(getattr(self, p)))]

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.findings)

    @property
    def family(self) -> str:
        return self.request.model.family.name

    @property
    def n_components(self) -> int:
        return self.request.model.n_components

    @property
    def covariance_type(self) -> str | None:
        return self.request.model.covariance_type

    @property
    def names(self) -> tuple[str, ...]:
        return self.data.rows.names

    @property
    def groups(self) -> tuple[Any, ...]:
        """The groups' names, in the order of `mle.group_weights`."""
        return self.data.rows.group_names

    @cached_property
    def layout(self) -> Layout:
        """In the user's units."""
        model = self.request.model
        return layout_of(model, Scaling.none(model, len(self.names)))

    @cached_property
    def distribution(self) -> Distribution:
        """The MLE's."""
        if self.mle is None:
            raise UnavailableError("There is no fit, because every start collapsed.")
        return self.distribution_of(self.mle)

    def distribution_of(self, parameters: Parameters) -> Distribution:
        model = self.request.model
        return Distribution.of(model, parameters.mixture())

    def draws(self, most: int | None = None) -> Distribution:
        """The posterior as a flat batch, or up to `most` draws spread evenly over the chains."""
        total = len(self._all_draws.mixture.weights)
        chosen = np.linspace(0, total - 1, min(most or total, total)).astype(int)
        return self._all_draws.take(chosen)

    @cached_property
    def as_given(self) -> Source:
        """The rows as they were given, before any were put in their rounding cells."""
        rows, kind = self.data.rows, self.data.weight_type
        if kind == "sampling" and self.data.rows_kept == "all":
            return Source.of(rows, rows.counts, weight_type=kind)
        return Source.of(rows, weight_type="counts")

    @cached_property
    def fitted(self) -> Fitted:
        """The fit back in working units, for what needs the rows again."""
        model = self.request.model
        source = self.as_given.in_cells(model) if self.data.in_cells else self.as_given
        data = source.dataset(model)
        mixture = data.scaling.standardize(self.distribution.mixture)
        assert self.mle is not None
        log_likelihood = self.mle.log_likelihood - data.log_jacobian
        unknown = np.full(self.n_components, np.inf)
        maximum = Maximum(mixture, log_likelihood, 1, True, np.zeros(0), unknown)
        search = Search(layout_for(source, model), (maximum,))
        return Fitted(source, model, search, self.request.seed)

    @cached_property
    def shares(self) -> Shares:
        """What the robust intervals rest on. A result saved without it measures it now."""
        return self.details.shares or measure_shares(self.fitted)

    @cached_property
    def _all_draws(self) -> Distribution:
        if self.posterior is None:
            raise UnavailableError("This result has no posterior; its findings say why.")
        model = self.request.model
        mixture = mixture_from(self.posterior["posterior"].to_dataset(), model.family).flatten()
        return Distribution.of(model, mixture)


_PARTS = ("request", "data", "tables", "details", "provenance")
