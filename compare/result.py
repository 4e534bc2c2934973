"""What a check returns: frozen data, in the user's units."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from mixcheck.compare.findings import Finding, Verdict, verdict_of
from mixcheck.compare.goodness import Goodness
from mixcheck.compare.identifiability import WeakestDirection
from mixcheck.core.arrays import Array
from mixcheck.core.parameters import Parameters
from mixcheck.core.rows import Table
from mixcheck.core.spec import Spec
from mixcheck.models.prior import Prior


class Starts(NamedTuple):
    """What became of EM's starts."""

    total: int
    collapsed: int
    abandoned: int  # stopped when they had fallen hopelessly behind


class Sampling(NamedTuple):
    """How the sampler fared. R-hat and ESS are the worst over all parameters."""

    n_chains: int
    n_draws: int  # in each chain
    n_collapsed_chains: int  # set aside, and not among `n_chains`
    n_massless_chains: int  # among `n_chains`, but in modes with under 0.1% of the mass
    reweighted: bool  # the posterior was resampled by the modes' masses
    rhat_before: float
    rhat_after: float
    ess: float
    divergent: float
    switched_between_chains: bool
    switched_within_chains: float
    likelihood_error: float  # nats between the sampled likelihood and the plain model's


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Checked:
    """The fit, its posterior and the findings. Components are numbered as in `mle`, from 0."""

    spec: Spec
    names: tuple[str, ...]
    n: float
    seed: int
    prior: Prior
    max_draws: int | None  # as the user gave it
    weighted: bool  # whether the rows came with sample weights
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]
    starts: Starts
    rows: Table  # in the user's units
    row_numbers: Array  # their places in the input, which rows of weight zero leave gaps in
    rows_kept: str  # "all", in the order given; or a "summary" or "sample" of very many
    criteria: pd.DataFrame
    mle: Parameters | None = None
    map: Parameters | None = None
    estimate: Parameters | None = None
    posterior: xr.DataTree | None = None
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    modes: pd.DataFrame = field(default_factory=pd.DataFrame)
    identifiability: pd.DataFrame = field(default_factory=pd.DataFrame)
    weakest_direction: WeakestDirection | None = None
    goodness: Goodness | None = None
    sampling: Sampling | None = None
    log_likelihood_history: Array = field(default_factory=lambda: np.zeros(0))

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.findings)

    @property
    def family(self) -> str:
        return self.spec.family.name

    @property
    def n_components(self) -> int:
        return self.spec.n_components

    @property
    def covariance_type(self) -> str | None:
        return self.spec.covariance_type
