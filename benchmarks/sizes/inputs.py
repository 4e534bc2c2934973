"""The data of each row, as the arguments of a function and as those of the command."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import mixcheck
from benchmarks.calibration.truth import Model, random_truth

_FLAGS = {
    "event": "--event",
    "lower": "--lower",
    "upper": "--upper",
    "truncated_below": "--truncated-below",
    "sample_weight": "--weights",
    "groups": "--group",
    "subjects": "--subject",
}
_OF_OBSERVATIONS = ("event", "lower", "upper", "truncated_below")


class Input(NamedTuple):
    n: int
    d: int = 1
    k: int = 2
    family: str = "gaussian"
    kind: str = "exact"

    def __str__(self):
        return f"{self.n:,} x {self.d}, {self.family}, K={self.k}"

    def truth(self, rng):
        return random_truth(Model(self.family, self.k, self.d), (4, 6), rng)

    def table(self, seed):
        """Columns x0, x1 and so on, and others that are named as the arguments that take them."""
        rng = np.random.default_rng(seed)
        values = self.truth(rng).draw(self.n, rng)
        table, x = pd.DataFrame(values).add_prefix("x"), values[:, 0]
        match self.kind:
            case "censored":
                limits = rng.uniform(0, 2 * np.quantile(x, 0.9), self.n)
                return table.assign(x0=np.minimum(x, limits), event=(x <= limits).astype(int))
            case "interval":
                widths = rng.uniform(0.01, 0.3, (2, self.n))
                return pd.DataFrame({"lower": x / (1 + widths[0]), "upper": x * (1 + widths[1])})
            case "binned":
                counts, edges = np.histogram(x, 40)
                return pd.DataFrame(
                    {"lower": edges[:-1], "upper": edges[1:], "sample_weight": counts}
                )
            case "truncated":
                limits = rng.uniform(0, np.quantile(x, 0.2), self.n)
                return table.assign(truncated_below=limits)[x > limits]
            case "rounded":
                return table.round()
            case "zeros":
                return table.where(rng.random(values.shape) > 0.3, 0)
            case "missing":
                return table.mask((rng.random(values.shape) < 0.1) & (np.arange(self.d) > 0))
            case "weighted":
                return table.assign(sample_weight=rng.lognormal(0, 0.5, self.n))
            case "subjects":
                return table.assign(subjects=rng.integers(self.n // 5, size=self.n))
            case "groups_2" | "groups_100":
                return table.assign(groups=rng.integers(int(self.kind[7:]), size=self.n))
        return table

    def arguments(self, seed):
        """`x`, and the keyword arguments that say what its rows are."""
        table = self.table(seed)
        given = {name: table.pop(name) for name in _FLAGS if name in table}
        seen = {name: given.pop(name) for name in _OF_OBSERVATIONS if name in given}
        x = table if table.shape[1] else None
        x = mixcheck.Observations(x, **seen) if seen or self.kind == "missing" else x
        return x, given | ({"point_mass": "zero"} if self.kind == "zeros" else {})

    def words(self, seed, path):
        """Write the file, and return the command's arguments that read it."""
        table = self.table(seed)
        table.to_csv(path, index=False)
        words = [word for name in table for word in (_FLAGS.get(name, "--column"), name)]
        return [path, *words, *(["--point-mass", "zero"] if self.kind == "zeros" else [])]

    def switched_draws(self, seed):
        """4,000 draws around the truth of a Gaussian mixture, each with its labels shuffled."""
        rng, shape = np.random.default_rng(seed), (4, 1000, self.k)
        named, order = self.truth(rng).named(), rng.random(shape).argsort()
        weights = rng.gamma(self.n * named["weights"][order])
        sizes = rng.lognormal(0, self.n**-0.5, (*shape, 1, 1))
        return {
            "weights": weights / weights.sum(axis=-1, keepdims=True),
            "means": rng.normal(named["means"][order], self.n**-0.5),
            "covariances": named["covariances"][order] * sizes,
        }


SIZES = {
    "small": Input(500),
    "large": Input(90_000, k=3),
    "columns": Input(20_000, d=5, k=4),
    "k20": Input(10_000, k=20),
    "d50": Input(2000, d=50),
    "k20_d10": Input(20_000, d=10, k=20),
}
_VARIANTS = {
    **{
        family: {"family": family}
        for family in ("gamma", "lognormal", "weibull", "exponential", "student_t")
    },
    "student_t_columns": {"family": "student_t", "d": 4},
    "censored_weibull": {"family": "weibull", "kind": "censored"},
    "censored_gamma": {"family": "gamma", "kind": "censored"},
    "interval": {"family": "lognormal", "kind": "interval"},
    "truncated": {"family": "lognormal", "kind": "truncated"},
    "zeros": {"family": "gamma", "kind": "zeros"},
    "missing": {"d": 4, "kind": "missing"},
    **{
        kind: {"kind": kind}
        for kind in ("binned", "rounded", "weighted", "subjects", "groups_2", "groups_100")
    },
}
# Each family and kind of observation, at two sizes.
VARIANTS = {
    f"{name}_{size}": SIZES[size]._replace(**changes)
    for name, changes in _VARIANTS.items()
    for size in ("small", "large")
}
INPUTS = SIZES | VARIANTS | {"long": Input(2_000_000, d=3, k=3)}
