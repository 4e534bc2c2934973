"""What a check returns."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from typing import Any, Self, TypedDict, Unpack

import numpy as np

from mixcheck.compare.diagnostics.advice import Step
from mixcheck.compare.diagnostics.checks import Check
from mixcheck.compare.elsewhere import arviz_tree
from mixcheck.compare.evidence.records import Goodness, Starts, WeakestDirection
from mixcheck.compare.findings import Verdict, verdict_of
from mixcheck.compare.intervals import methods, predictions, views
from mixcheck.compare.intervals.cut_points import cut_points
from mixcheck.compare.intervals.inference import Inference
from mixcheck.compare.intervals.methods import METHODS, N_REPLICATES, Intervals
from mixcheck.compare.intervals.predictions import Question, is_robust
from mixcheck.compare.intervals.shares import probability_weight_exceeds, robust_shares
from mixcheck.compare.intervals.summary import Summary
from mixcheck.compare.posterior.records import TheirDraws
from mixcheck.core.arrays import Array
from mixcheck.core.errors import UnavailableError
from mixcheck.core.lazy import pd, xr
from mixcheck.core.options import one_of
from mixcheck.core.parameters import Parameters
from mixcheck.core.progress import Progress
from mixcheck.models.prior import Prior
from mixcheck.progress import with_progress

# What shows or saves a result builds on this file, and is slow to import, so it loads on first use.
_output = partial(import_module, package="mixcheck")


class Asking(TypedDict, total=False):
    """The keywords of a `Question`."""

    method: str
    component: int | None
    recorded: bool


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(Inference):
    """A checked mixture. Print it for the shares, the verdict and the next step.

    Everything is in the user's units, and components are numbered as in `mle`, from 0.
    """

    # What was asked.
    asked: dict[str, Any] | None = None  # the model options as given, where BIC chose the model
    prior: Prior = field(default_factory=Prior)
    max_draws: int | None = None  # as the user gave it
    sampler: str = "auto"
    # The arguments that go with the rows, such as `groups`, as they were passed.
    passed: dict[str, Any] | None = field(default=None, metadata={"saved": False})

    # The answer.
    notes: tuple[str, ...]
    step: Step
    outcomes: tuple[Check, ...] = ()  # the rows of `checks`
    map: Parameters | None = None
    estimate: Parameters | None = None
    quantities: tuple[Summary, ...] = ()  # the parameters, then the other shares; at 95%
    intervals: tuple[Intervals, ...] = ()  # on the weights, by each method that was asked for

    # The evidence.
    starts: Starts
    goodness: Goodness | None = None
    weakest_direction: WeakestDirection | None = None
    log_likelihood_history: Array = field(default_factory=lambda: np.zeros(0))
    tables: dict[str, dict[str, list[Any]]] = field(
        default_factory=dict
    )  # `modes`, and those beside it
    estimate_order: tuple[int, ...] | None = None  # our component j is the estimate's order[j]
    their_draws: TheirDraws | None = None

    # Where it came from.
    versions: dict[str, str] = field(default_factory=dict)
    source: str | None = None  # the file or example, and below, the command that was run
    command: str | None = None
    n_skipped: int = 0  # rows of the file that held nothing to fit

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.findings)

    @property
    def checks(self) -> pd.DataFrame:
        """Each check's `status`, which is "passed", "failed" or "not_run", and a `detail`."""
        return pd.DataFrame(self.outcomes, columns=["check", "status", "detail"]).set_index("check")

    @property
    def modes(self) -> pd.DataFrame:
        """A row for each of EM's maxima, and for each posterior mode that none leads to."""
        found = pd.DataFrame(self.tables.get("modes"))
        return found.astype({"mode": "Int64"}) if "mode" in found else found

    @property
    def identifiability(self) -> pd.DataFrame:
        """A row for each component: how well it is told from the others."""
        return pd.DataFrame(self.tables.get("identifiability"))

    @property
    def criteria(self) -> pd.DataFrame:
        """The log-likelihood and BIC of each model that was tried."""
        return pd.DataFrame(self.tables.get("criteria"))

    @property
    def next_step(self) -> dict[str, Any] | None:
        """All the keyword arguments of the one better check of the same data, or None."""
        return _output(".display.recipes").next_arguments(self)

    def with_shares(self) -> Self:
        """With every share and its robust interval among the `quantities`."""
        table = {row.quantity: row for row in self.quantities}
        for row in robust_shares(self, 0.95)[0] if self.shares else ():
            own = table.get(row.quantity, row)
            words = None if own.widened_by is None else row.widened_by
            table[row.quantity] = own._replace(lower=row.lower, upper=row.upper, widened_by=words)
        return replace(self, quantities=tuple(table.values()))

    @with_progress
    def weight_intervals(
        self,
        method: str = "robust",
        level: float = 0.95,
        *,
        n_replicates: int = N_REPLICATES,
        progress: Progress | bool | None = None,
    ) -> Array:
        """(K, 2): the interval to report, or by "wald", "profile", "bootstrap" or "posterior".

        Raises `UnavailableError`, with the reason, if the method gives none for this fit.
        """
        known = {(each.method, each.level, N_REPLICATES): each for each in self.intervals}
        asked = one_of("interval", method, METHODS), level, n_replicates
        found = known.get(asked) or methods.weight_intervals(self, *asked)
        if found.bounds is None:
            raise UnavailableError(found.note)
        return found.bounds.copy()

    @with_progress
    def with_intervals(self, *names: str, progress: Progress | bool | None = None) -> Self:
        """A result that also shows and saves these 95% intervals; all five if none is named."""
        known = {each.method: each for each in self.intervals}
        for method in (one_of("interval", name, METHODS) for name in names or METHODS):
            if method not in known:
                known[method] = methods.weight_intervals(self, method)
        return replace(self, intervals=tuple(known[name] for name in METHODS if name in known))

    @property
    def interval_advice(self) -> str:
        """Whether `intervals` agree, and why not."""
        return methods.compare_methods(self, self.intervals)

    @property
    def parameters(self) -> list[Summary]:
        """The `quantities` that are the rows of `table`."""
        constant = ("cluster", "weight") if self.n_components == 1 else ("cluster",)
        overall = (row for row in self.quantities if row.quantity.group is None)
        return [row for row in overall if row.quantity.role not in constant]

    @property
    def table(self) -> pd.DataFrame:
        """Each parameter's MLE, robust interval, standard error, MAP, posterior, R-hat and ESS."""
        return views.parameters(self.parameters, self.names)

    @property
    def clusters(self) -> pd.DataFrame:
        """The `components` that no valley separates, and each cluster's share with its interval."""
        return views.clusters(self, self.quantities)

    @property
    def shapes(self) -> pd.DataFrame:
        """Each weight under the fitted shape of component, and under each rival shape."""
        found = views.by_shape(self).drop(columns=["lower", "upper"])
        return found.dropna(subset="component", ignore_index=True).astype({"component": int})

    @property
    def point_masses(self) -> pd.DataFrame:
        """The point mass with its interval: for all the data, and then for each group."""
        return views.in_groups(self, self.quantities, "point mass")

    @property
    def group_weights(self) -> pd.DataFrame:
        """Each group's weights, with their robust intervals."""
        return views.in_groups(self, self.quantities, "weight")

    @property
    def group_clusters(self) -> pd.DataFrame:
        """Each group's shares of the clusters, with their robust intervals."""
        return views.in_groups(self, self.quantities, "cluster")

    @cached_property
    def recorded_shares(self) -> list[Summary]:
        if not self.rows.truncated:
            return views.select(self.quantities, "weight")
        return predictions.recorded_weights(self)

    @property
    def recorded_weights(self) -> pd.DataFrame:
        """The weights among the rows that truncation lets through, with their robust intervals."""
        self.require_fit()
        return views.recorded_weights(self.recorded_shares)

    def weight_difference(
        self, group: Any, other: Any, level: float = 0.95, *, clusters: bool = False
    ) -> pd.DataFrame:
        """`group`'s weights less `other`'s, and the `probability` that each is positive."""
        role = "cluster" if clusters else "weight"
        return views.difference(self, (group, other), role, level)

    def point_mass_difference(self, group: Any, other: Any, level: float = 0.95) -> pd.DataFrame:
        """As `weight_difference`, for the point mass."""
        return views.difference(self, (group, other), "point mass", level)

    def memberships(
        self, x: Any = None, level: float = 0.95, *, groups: Any = None, method: str = "robust"
    ) -> pd.DataFrame:
        """For each row of `x`, or of the data: its likeliest `component`, and for each component
        k the posterior mean probability `pk` with its interval `pk_lower` to `pk_upper`."""
        return predictions.memberships(self, x, Question(level, method), groups)

    def density(self, x: Any, level: float = 0.95, **options: Unpack[Asking]) -> pd.DataFrame:
        """The density at each row: `mle`, the posterior `mean`, `lower`, `upper` and `widened_by`.

        It is that of one `component`, or with `recorded=True` that of the rows which truncation
        lets through. The interval is robust, unless `method` is "posterior".
        """
        return predictions.densities(self, x, Question(level, **options))

    def quantile(self, q: Any, level: float = 0.95, **options: Unpack[Asking]) -> pd.DataFrame:
        """Quantiles of one column, such as q=0.99, with `density`'s options and columns."""
        return predictions.quantiles(self, q, Question(level, **options))

    def tail_probability(
        self, x: Any, level: float = 0.95, **options: Unpack[Asking]
    ) -> pd.DataFrame:
        """The probability of a value above `x`, with `density`'s options and columns."""
        return predictions.tail_probabilities(self, x, Question(level, **options))

    def cut_points(self, level: float = 0.95, *, method: str = "robust") -> pd.DataFrame:
        """Where the likeliest component changes, and the shares misclassified, with intervals."""
        return cut_points(self, level, is_robust(method))

    def probability_weight_exceeds(
        self,
        component: int,
        *,
        other: int | None = None,
        value: float | None = None,
        method: str = "robust",
    ) -> float:
        """That a weight exceeds the `other` one's, or a `value`, as sure as its interval is."""
        return probability_weight_exceeds(self, component, other, value, is_robust(method))

    def to_arviz(self, max_rows: int = arviz_tree.MAX_ROWS) -> xr.DataTree:
        """The posterior with `log_likelihood`, `posterior_predictive` and `observed_data`.

        A row appears as often as it counts, and a censored one at its limit. Beyond `max_rows`, or
        with sampling weights, the rows are a sample, with a warning. Draws are thinned to fit.
        """
        return arviz_tree.to_arviz(self, max_rows)

    def to_dict(self) -> dict[str, Any]:
        """All but the draws and rows, as plain values for strict JSON."""
        return _output(".saving").to_record(self)

    def save(self, path: str | Path) -> None:
        """Write one netCDF file, which `mixcheck.load` and ArviZ open."""
        _output(".saving").save(self, path)

    def report(self, path: str | Path) -> None:
        """Write one HTML page that needs no other file and no network."""
        _output(".report").write(self, path)

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw the fit over the data, and return the axes. `mixcheck.plots` has more pictures."""
        return _output(".plots").overview(self, ax, **options)

    def explain(self) -> str:
        """The answer, and then all the evidence, as text."""
        return self._as_text(everything=True)

    def _repr_html_(self) -> str:
        return _output(".report").fragment(self)

    def __repr__(self) -> str:
        return self._as_text(everything=False)

    def _as_text(self, everything: bool) -> str:
        return _output(".terminal").as_text(_output(".display.document").in_words(self, everything))
