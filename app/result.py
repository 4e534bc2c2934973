"""The result of a check, with everything that users do with it."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import pandas as pd

from mixcheck import saving
from mixcheck.compare import predictions
from mixcheck.compare.bootstrap import N_REPLICATES
from mixcheck.compare.fitted import Fitted
from mixcheck.compare.intervals import METHODS, Intervals, weight_intervals, which_to_believe
from mixcheck.compare.result import Checked
from mixcheck.core.arrays import Array
from mixcheck.core.errors import UnavailableError
from mixcheck.core.progress import Progress, silent

_PACKAGES = ("mixcheck", "jax", "numpyro", "numpy", "scipy", "arviz-stats")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(Checked):
    """A checked mixture. Print it for the verdict, the findings and the comparison table."""

    intervals: tuple[Intervals, ...] = ()  # the 95% intervals that are shown and saved
    versions: dict[str, str] = field(default_factory=dict)
    source: str | None = None  # the file or example, and below, the command that was run
    command: str | None = None
    n_skipped: int = 0  # rows of the file with an empty cell

    @classmethod
    def of(cls, checked: Checked) -> Self:
        values = {each.name: getattr(checked, each.name) for each in fields(checked)}
        versions = {name: version(name) for name in _PACKAGES}
        return cls(**values, versions=versions).with_intervals("wald", "posterior")

    @cached_property
    def fitted(self) -> Fitted:
        """The fit in working units, from which later questions are answered."""
        return Fitted(self)

    def weight_intervals(
        self, method: str = "posterior", level: float = 0.95, *, n_replicates: int = N_REPLICATES
    ) -> Array:
        """(K, 2) by "wald", "profile", "bootstrap" or "posterior".

        Raises `UnavailableError`, with the reason, if the method gives none for this fit.
        """
        found = weight_intervals(self.fitted, method, level, n_replicates)
        if found.bounds is None:
            raise UnavailableError(found.note)
        return found.bounds

    def with_intervals(self, *methods: str, progress: Progress = silent) -> Self:
        """A result that also shows and saves these 95% intervals; all four if none is named."""
        known = {each.method: each for each in self.intervals}
        for method in methods or METHODS:
            if method not in known:
                known[method] = weight_intervals(self.fitted, method, progress=progress)
        return replace(self, intervals=tuple(known[name] for name in METHODS if name in known))

    @property
    def interval_advice(self) -> str:
        """Whether `intervals` agree, and which to believe if not."""
        return which_to_believe(self, self.intervals)

    def memberships(self, x: Any = None, level: float = 0.95) -> pd.DataFrame:
        """For each row of `x`, or of the data: its likeliest `component`, and for each component
        k the posterior mean probability `pk` with its interval `pk_lower` to `pk_upper`."""
        return predictions.memberships(self.fitted, x, level)

    def density(self, x: Any, level: float = 0.95) -> pd.DataFrame:
        """The density at each row: `mle`, and the posterior's `mean`, `lower` and `upper`."""
        return predictions.densities(self.fitted, x, level)

    def quantile(self, q: Any, level: float = 0.95) -> pd.DataFrame:
        """Quantiles of a one-column mixture, such as q=0.99, with the columns of `density`."""
        return predictions.quantiles(self.fitted, q, level)

    def tail_probability(self, x: Any, level: float = 0.95) -> pd.DataFrame:
        """The probability of a value above `x`, with the columns of `density`."""
        return predictions.tail_probabilities(self.fitted, x, level)

    def probability_weight_exceeds(
        self, component: int, *, other: int | None = None, value: float | None = None
    ) -> float:
        """The posterior probability that a weight exceeds the `other` component's, or a `value`."""
        return predictions.probability_weight_exceeds(self.fitted, component, other, value)

    def to_dict(self) -> dict[str, Any]:
        """All but the draws and rows, as plain values for strict JSON."""
        return saving.to_record(self)

    def save(self, path: str | Path) -> None:
        """Write one netCDF file, which `mixcheck.load` and ArviZ open."""
        saving.write(self, Path(path))

    def report(self, path: str | Path) -> None:
        """Write one HTML page that needs no other file and no network."""
        from mixcheck import report

        report.write(self, path)

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw the fit over the data, and return the axes. `mixcheck.plots` has more pictures.

        This is `plots.density` for one column, `plots.clusters` for two and `plots.pairs` beyond.
        """
        from mixcheck import plots

        if len(self.names) > 2:
            return plots.pairs(self, ax, **options)
        return (plots.density if len(self.names) == 1 else plots.clusters)(self, ax, **options)

    def _repr_html_(self) -> str:
        from mixcheck import report

        return report.fragment(self)

    def __repr__(self) -> str:
        from mixcheck import terminal

        return terminal.as_text(terminal.show_check(self))
