"""A fit with its uncertainty, from which any function of the mixture gets its intervals."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np

from mixcheck.compare.diagnostics.assumptions import name_shape
from mixcheck.compare.evidence.records import Shares
from mixcheck.compare.evidence.sensitivity import Sensitivity
from mixcheck.compare.evidence.shapes import Function
from mixcheck.compare.evidence.translation import Shape
from mixcheck.compare.findings import Code, Finding
from mixcheck.compare.fitter import Solution
from mixcheck.compare.intervals.summary import (
    Doubts,
    Interval,
    Limits,
    Summaries,
    score_interval,
    summarize,
)
from mixcheck.compare.population import layout_for
from mixcheck.compare.posterior.records import Sampling
from mixcheck.core.arrays import Array
from mixcheck.core.data.observations import Observations
from mixcheck.core.data.source import Source
from mixcheck.core.errors import UnavailableError
from mixcheck.core.lazy import pd, xr
from mixcheck.core.model import Model, OfModel
from mixcheck.core.options import probability
from mixcheck.core.parameters import Parameters, mixture_from
from mixcheck.em.distribution import Distribution
from mixcheck.em.search.maxima import Maximum, Search

# The groups of `posterior`, in which each variable and coordinate has its axes and its values.
Drawn: TypeAlias = dict[str, dict[str, tuple[tuple[str, ...], Array]]]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Inference(OfModel):
    """In the user's units. It needs only what is saved, so a loaded result can be asked more."""

    model: Model
    seed: int = 0
    rows: Observations
    n: float
    rows_kept: str = "all"  # in the order given; or a "summary" or "sample" of very many
    weight_type: str | None = None  # None without weights
    ordered: bool | None = None  # the rows are in time order; None if the user did not say
    in_cells: bool = False  # the likelihood is that of the values' rounding cells
    mle: Parameters | None
    drawn: Drawn | None = None
    sampling: Sampling | None = None
    shares: Shares | None = None  # what the robust intervals rest on
    findings: tuple[Finding, ...]

    @cached_property
    def posterior(self) -> xr.DataTree | None:
        """`posterior` and `sample_stats` hold the draws by mass, and `chains` all the raw ones."""
        if self.drawn is None:
            return None

        def variable(name: str, axes: tuple[str, ...], values: Array) -> Any:
            # Without `fastpath` and ready indexes, xarray spends a second on importing Dask.
            return xr.Variable(axes, pd.Index(values) if axes == (name,) else values, fastpath=True)

        groups = {g: {n: variable(n, *v) for n, v in own.items()} for g, own in self.drawn.items()}
        return xr.DataTree.from_dict({name: xr.Dataset(own) for name, own in groups.items()})

    @property
    def has_rival_modes(self) -> bool:
        return any(finding.code == Code.RIVAL_MODES for finding in self.findings)

    @property
    def is_settled(self) -> bool:
        return self.sampling is not None and self.sampling.resolved

    @property
    def is_pulled(self) -> bool:
        """Each group's prior is worth K rows, and √n / 2 rows can move a share half an error."""
        return len(self.groups) * self.n_components > self.n**0.5 / 2

    @np.errstate(all="ignore")
    def summarize(
        self, function: Function, level: float, doubts: Doubts | None, most_draws: int | None = None
    ) -> Summaries:
        """Of one mixture or a batch. Without `doubts`, its intervals are the posterior's."""
        draws = None if self.drawn is None else function(self.draws(most_draws))
        return summarize(function(self.distribution), draws, level, doubts)

    def with_drift(self, doubts: Doubts, function: Function, level: float) -> Doubts:
        """Long regimes leave a weight so unsure that what depends on it is far from linear."""
        own, _, design, _ = self.sensitivity
        if (steps := design.drift((1 - probability("The level", level)) / 2)) is None:
            return doubts
        values = function(own.moved(np.array([steps, -steps])))
        return doubts._replace(drifted=np.sort(np.moveaxis(values, 0, -1)))

    def doubts(
        self,
        function: Function,
        limits: Limits,
        interval: Callable[[Shape], Interval] | None = None,
        sensitivity: Sensitivity | None = None,
    ) -> Doubts:
        """About a function's values. A shape's `interval` is by default the delta method's."""
        own, rivals, design, shares = sensitivity or self.sensitivity
        under = interval or (
            lambda shape: partial(score_interval, limits, *shape.measure(function))
        )
        others = [(name_shape(rival, self.model), under(shape)) for rival, shape in rivals]
        effects = design.effects(own.changes(function))
        return Doubts(
            under(own),
            others,
            effects,
            limits,
            self.is_settled,
            shares.is_misshapen,
            pulled=self.is_pulled,
        )

    @property
    def names(self) -> tuple[str, ...]:
        return self.rows.names

    @property
    def groups(self) -> tuple[Any, ...]:
        """The groups' names, in the order of `mle.group_weights`."""
        return self.rows.group_names

    @cached_property
    def measured(self) -> Shares:
        return self.shares or Sensitivity.of(self.solution).shares

    @cached_property
    def sensitivity(self) -> Sensitivity:
        return Sensitivity.restored(self.solution, self.measured, self.rows_kept == "all")

    def require_fit(self) -> Parameters:
        if self.mle is None:
            raise UnavailableError("There is no fit, because every start collapsed.")
        return self.mle

    @cached_property
    def distribution(self) -> Distribution:
        """The MLE's."""
        return Distribution.of(self.model, self.require_fit().mixture())

    def draws(self, most: int | None = None) -> Distribution:
        """The posterior as a flat batch, or up to `most` draws spread evenly over the chains."""
        total = len(self._all_draws.mixture.weights)
        chosen = np.linspace(0, total - 1, min(most or total, total)).astype(int)
        return self._all_draws.take(chosen)

    @cached_property
    def as_given(self) -> Source:
        """The rows as they were given, before any were put in their rounding cells."""
        if self.weight_type == "sampling" and self.rows_kept == "all":
            return Source.of(
                self.rows, self.rows.counts, weight_type="sampling", ordered=self.ordered
            )
        return Source.of(self.rows, weight_type="counts", ordered=self.ordered)

    @cached_property
    def solution(self) -> Solution:
        """The fit back in working units, for what needs the rows again."""
        source = self.as_given.in_cells(self.model) if self.in_cells else self.as_given
        data = source.dataset(self.model)
        mixture = data.scaling.standardize(self.distribution.mixture)
        log_likelihood = self.require_fit().log_likelihood - data.log_jacobian
        unknown = np.full(self.model.n_components, np.inf)
        maximum = Maximum(mixture, log_likelihood, 1, True, np.zeros(0), unknown)
        search = Search(layout_for(source, self.model), (maximum,))
        return Solution(source, self.model, search, self.seed)

    @cached_property
    def _all_draws(self) -> Distribution:
        if self.drawn is None:
            raise UnavailableError("This result has no posterior; its findings say why.")
        named = {name: values for name, (_, values) in self.drawn["posterior"].items()}
        mixture = mixture_from(named, self.model.family)
        return Distribution.of(self.model, mixture.flatten())
