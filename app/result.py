"""The result as users hold it: the record that `compare` returns, and all that is done with it."""

from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd
import xarray as xr

from mixcheck.compare import result as record
from mixcheck.compare.elsewhere import arviz_tree
from mixcheck.compare.intervals import predictions, shares
from mixcheck.compare.intervals.cut_points import cut_points
from mixcheck.compare.intervals.methods import (
    METHODS,
    N_REPLICATES,
    compare_methods,
    weight_intervals,
)
from mixcheck.core.arrays import Array
from mixcheck.core.errors import UnavailableError
from mixcheck.core.options import one_of
from mixcheck.core.progress import Progress, silent
from mixcheck.display import recipes
from mixcheck.models.prior import Prior
from mixcheck.progress import with_progress


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(record.Result):
    """A checked mixture. Print it for the shares, the verdict and the next step."""

    # The arguments that go with the rows, such as `groups`, as they were passed.
    passed: dict[str, Any] | None = field(default=None, metadata={"saved": False})

    @classmethod
    def of(cls, checked: record.Result, passed: dict[str, Any] | None = None) -> Self:
        own = {each.name: getattr(checked, each.name) for each in fields(record.Result)}
        return cls(**own, passed=passed)

    @with_progress
    def weight_intervals(
        self,
        method: str = "robust",
        level: float = 0.95,
        *,
        n_replicates: int = N_REPLICATES,
        progress: Progress = silent,
    ) -> Array:
        """(K, 2): the interval to report, or by "wald", "profile", "bootstrap" or "posterior".

        Raises `UnavailableError`, with the reason, if the method gives none for this fit.
        """
        found = weight_intervals(self, method, level, n_replicates, progress)
        if found.bounds is None:
            raise UnavailableError(found.note)
        return found.bounds

    @with_progress
    def with_intervals(self, *methods: str, progress: Progress = silent) -> Self:
        """A result that also shows and saves these 95% intervals; all five if none is named."""
        known = {each.method: each for each in self.intervals}
        for method in (one_of("interval", name, METHODS) for name in methods or METHODS):
            if method not in known:
                known[method] = weight_intervals(self, method, progress=progress)
        return replace(self, intervals=tuple(known[name] for name in METHODS if name in known))

    @property
    def interval_advice(self) -> str:
        """Whether `intervals` agree, and why not."""
        return compare_methods(self, self.intervals)

    @property
    def next_step(self) -> dict[str, Any] | None:
        """All the keyword arguments of the one better check of the same data, or None."""
        if self.step.options is None:
            return None
        request = self.request
        own = {
            "prior": None if request.prior == Prior() else request.prior,
            "random_state": request.seed or None,
            "max_draws": request.max_draws,
            "sampler": None if request.sampler == "auto" else request.sampler,
        }
        with_the_rows = self._kept_arguments() if self.passed is None else self.passed
        options = own | with_the_rows | self.step.options
        return {name: value for name, value in options.items() if value is not None}

    @property
    def clusters(self) -> pd.DataFrame:
        """The `components` that no valley separates, and each cluster's share with its interval."""
        return shares.cluster_table(self)

    @property
    def shapes(self) -> pd.DataFrame:
        """Each weight under the fitted shape of component, and under each rival shape."""
        return shares.shape_table(self)

    @property
    def point_masses(self) -> pd.DataFrame:
        """The point mass with its interval: for all the data, and then for each group."""
        return shares.point_mass_table(self)

    @property
    def group_weights(self) -> pd.DataFrame:
        """Each group's weights, with their robust intervals."""
        return shares.group_table(self)

    @property
    def group_clusters(self) -> pd.DataFrame:
        """Each group's shares of the clusters, with their robust intervals."""
        return shares.group_table(self, clusters=True)

    def weight_difference(
        self, group: Any, other: Any, level: float = 0.95, *, clusters: bool = False
    ) -> pd.DataFrame:
        """`group`'s weights less `other`'s, and the `probability` that each is positive."""
        return shares.weight_difference(self, group, other, clusters, level)

    def point_mass_difference(self, group: Any, other: Any, level: float = 0.95) -> pd.DataFrame:
        """As `weight_difference`, for the point mass."""
        return shares.point_mass_difference(self, group, other, level)

    def memberships(
        self, x: Any = None, level: float = 0.95, *, groups: Any = None
    ) -> pd.DataFrame:
        """For each row of `x`, or of the data: its likeliest `component`, and for each component
        k the posterior mean probability `pk` with its interval `pk_lower` to `pk_upper`."""
        return predictions.memberships(self, x, level, groups)

    def density(self, x: Any, level: float = 0.95, *, component: int | None = None) -> pd.DataFrame:
        """The density at each row: `mle`, and the posterior's `mean`, `lower` and `upper`."""
        return predictions.densities(self, x, level, component)

    def quantile(
        self, q: Any, level: float = 0.95, *, component: int | None = None
    ) -> pd.DataFrame:
        """Quantiles of a one-column mixture, such as q=0.99, with the columns of `density`."""
        return predictions.quantiles(self, q, level, component)

    def tail_probability(
        self, x: Any, level: float = 0.95, *, component: int | None = None
    ) -> pd.DataFrame:
        """The probability of a value above `x`, with the columns of `density`."""
        return predictions.tail_probabilities(self, x, level, component)

    def cut_points(self, level: float = 0.95) -> pd.DataFrame:
        """Where the likeliest component changes, with intervals and the shares misclassified."""
        return cut_points(self, level)

    def probability_weight_exceeds(
        self, component: int, *, other: int | None = None, value: float | None = None
    ) -> float:
        """The posterior probability that a weight exceeds the `other` component's, or a `value`."""
        return predictions.probability_weight_exceeds(self, component, other, value)

    def to_arviz(self, max_rows: int = arviz_tree.MAX_ROWS) -> xr.DataTree:
        """The posterior with `log_likelihood`, `posterior_predictive` and `observed_data`.

        A row appears as often as it counts, and a censored one at its limit. Beyond `max_rows`, or
        with sampling weights, the rows are a sample, with a warning. Draws are thinned to fit.
        """
        return arviz_tree.to_arviz(self, max_rows)

    def to_dict(self) -> dict[str, Any]:
        """All but the draws and rows, as plain values for strict JSON."""
        from mixcheck import saving

        return saving.to_record(self)

    def save(self, path: str | Path) -> None:
        """Write one netCDF file, which `mixcheck.load` and ArviZ open."""
        from mixcheck import saving

        saving.write(self, path)

    def report(self, path: str | Path) -> None:
        """Write one HTML page that needs no other file and no network."""
        from mixcheck import report

        report.write(self, path)

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw the fit over the data, and return the axes. `mixcheck.plots` has more pictures."""
        from mixcheck import plots

        return plots.overview(self, ax, **options)

    def explain(self) -> str:
        """The answer, and then all the evidence, as text."""
        from mixcheck import terminal

        return terminal.as_text(terminal.show_check(self, everything=True))

    def _repr_html_(self) -> str:
        from mixcheck import report

        return report.fragment(self)

    def __repr__(self) -> str:
        from mixcheck import terminal

        return terminal.as_text(terminal.show_check(self))

    def _kept_arguments(self) -> dict[str, Any]:
        """For a result that was loaded."""
        rows, weighted = self.data.rows, self.data.weight_type is not None
        if weighted and self.data.rows_kept != "all":
            raise UnavailableError(
                f"The next step needs the weights, but the file holds only a {self.data.rows_kept} "
                f"of the rows. Run it with your own: {recipes.next_call(self)}"
            )
        groups = None
        if rows.group_names:
            groups = [rows.group_names[int(code)] for code in rows.column("group")]
        return {
            "sample_weight": rows.weights if weighted else None,
            "weight_type": self.data.weight_type,
            "groups": groups,
            "subjects": rows.column("subject") if "subject" in rows.roles else None,
        }
