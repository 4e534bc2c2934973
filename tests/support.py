"""Data, arithmetic that owes nothing to mixcheck, and short ways into its results."""

from typing import NamedTuple

import numpy as np
import pytest
import xarray as xr
from scipy import special, stats

import mixcheck
from mixcheck.compare.elsewhere.external import read_external
from mixcheck.compare.fit import estimate_by_em
from mixcheck.compare.fitter import Fitter
from mixcheck.compare.request import Specification
from mixcheck.core.constraints import layout_of
from mixcheck.core.data.scaling import Scaling
from mixcheck.core.data.source import Source
from mixcheck.core.model import Model, covariance_named


def ideal(*parts):
    """A sample without noise: n evenly spaced quantiles of each (n, distribution), shuffled."""
    pieces = [distribution.ppf(np.linspace(0, 1, 2 * n + 1)[1::2]) for n, distribution in parts]
    return np.random.default_rng(1).permutation(np.concatenate(pieces))


def clusters(*means, size=100):
    return ideal(*((size, stats.norm(mean)) for mean in means))


FAITHFUL = mixcheck.example("faithful")
WAITING = FAITHFUL["waiting"]
TWO_GAMMAS = ideal((240, stats.gamma(3)), (160, stats.gamma(30, scale=0.4)))
APART = ideal((150, stats.norm(0)), (50, stats.norm(30)))  # every label is certain


def scipy_components(named):
    """Frozen SciPy distributions for named parameters."""

    def each(*names):
        return zip(*(np.asarray(named[name]) for name in names), strict=True)

    if "shapes" in named and "rates" in named:
        return [stats.gamma(shape, scale=1 / rate) for shape, rate in each("shapes", "rates")]
    if "shapes" in named:
        return [stats.weibull_min(shape, scale=scale) for shape, scale in each("shapes", "scales")]
    if "rates" in named:
        return [stats.expon(scale=1 / rate) for rate in np.asarray(named["rates"])]
    if "log_sds" in named:
        return [stats.lognorm(sd, scale=np.exp(mean)) for mean, sd in each("log_means", "log_sds")]
    if "dfs" in named:
        return [
            stats.t(df, at[0], np.sqrt(scatter[0, 0]))
            if len(at) == 1
            else stats.multivariate_t(at, scatter, df)
            for at, scatter, df in each("locations", "scatter_matrices", "dfs")
        ]
    return [
        stats.norm(mean[0], np.sqrt(covariance[0, 0]))
        if len(mean) == 1
        else stats.multivariate_normal(mean, covariance)
        for mean, covariance in each("means", "covariances")
    ]


def scipy_log_joint(named, x):
    """log w_k + log p_k(x), as (K, n)."""
    x = np.squeeze(np.asarray(x, dtype=float))
    densities = np.array([component.logpdf(x) for component in scipy_components(named)])
    return densities + np.log(named["weights"])[:, None]


def scipy_log_likelihood(named, x):
    return special.logsumexp(scipy_log_joint(named, x), axis=0).sum()


class Seen(NamedTuple):
    """One column as it was observed: each row lies in (lower, upper], within its window."""

    lower: np.ndarray
    upper: np.ndarray
    below: np.ndarray | float = -np.inf
    above: np.ndarray | float = np.inf
    groups: np.ndarray | None = None  # numbered in order of first appearance
    point_mass: str | None = None

    @property
    def observations(self):
        window = {"truncated_below": self.below, "truncated_above": self.above}
        window = {name: edge for name, edge in window.items() if np.isfinite(edge).any()}
        return mixcheck.Observations(lower=self.lower, upper=self.upper, **window)

    def log_likelihoods(self, named, components=None):
        """Each row's, by SciPy."""
        components = components or scipy_components(named)
        weights, mass = np.asarray(named["weights"])[:, None], named.get("point_mass", 0)
        if self.groups is not None:
            weights = np.asarray(named["group_weights"])[:, self.groups]
            mass = np.asarray(named["group_point_masses"])[self.groups] if self.point_mass else 0
        point = np.inf if self.point_mass == "never" else 0

        def mixed(method, x):
            x = np.broadcast_to(x, self.lower.shape)
            return (1 - mass) * (weights * [getattr(each, method)(x) for each in components]).sum(0)

        def between(low, high):
            return mixed("sf", low) - mixed("sf", high) + mass * ((low < point) & (point <= high))

        at_point = (self.upper == 0) & (self.point_mass == "zero")
        exact = np.where(at_point, mass, mixed("pdf", np.where(at_point, 1, self.lower)))
        seen = np.where(self.lower == self.upper, exact, between(self.lower, self.upper))
        return np.log(seen / between(self.below, self.above))


def scipy_incomplete_log_likelihood(named, x):
    """Of several columns with NaN cells: each row has the margin of the columns that it holds."""
    total, seen = 0, ~np.isnan(x)
    for pattern in np.unique(seen, axis=0):
        margin = dict(named)
        for name in {"means", "locations"} & set(named):
            margin[name] = np.asarray(named[name])[:, pattern]
        for name in {"covariances", "scatter_matrices"} & set(named):
            margin[name] = np.asarray(named[name])[:, pattern][:, :, pattern]
        total += scipy_log_likelihood(margin, x[(seen == pattern).all(axis=1)][:, pattern])
    return total


TWO_OF = {
    "gaussian": (stats.norm(6, 1), stats.norm(14, 2)),
    "gamma": (stats.gamma(9, scale=0.6), stats.gamma(40, scale=0.35)),
    "lognormal": (stats.lognorm(0.3, scale=5), stats.lognorm(0.15, scale=14)),
    "weibull": (stats.weibull_min(3, scale=6), stats.weibull_min(8, scale=15)),
    "exponential": (stats.expon(scale=2), stats.expon(scale=25)),
    "student_t": (stats.t(3, 6, 0.7), stats.t(3, 14, 1)),
}
EXTREME_SHAPES = [
    ("gaussian", {"means": [[1e3]], "covariances": [[[1e-4]]]}),
    *(("gamma", {"shapes": [shape], "rates": [3.0]}) for shape in (0.05, 1.0, 40.0, 1e5)),
    *(("lognormal", {"log_means": [2.0], "log_sds": [sd]}) for sd in (1e-3, 12.0)),
    *(("weibull", {"shapes": [shape], "scales": [3.0]}) for shape in (0.1, 2.0, 300.0)),
    ("exponential", {"rates": [1e-8]}),
    *(
        ("student_t", {"locations": [[1.0]], "scatter_matrices": [[[4.0]]], "dfs": [df]})
        for df in (0.3, 1.0, 5.0, 300.0, 1e6)
    ),
]
FORMS = ("exact", "right", "left", "interval", "truncated", "entry", "zero", "never", "groups")


def two_of(family, n=500):
    return ideal(*zip((3 * n // 5, 2 * n // 5), TWO_OF[family], strict=True))


def observed(x, *forms):
    """Exact values, seen in each of these `FORMS`."""
    rng, rows = np.random.default_rng(2), np.arange(len(x))
    low, first, third, high = np.quantile(x, [0.03, 0.15, 0.8, 0.97])
    lower, upper, below, above = x, x, np.full(len(x), -np.inf), np.full(len(x), np.inf)
    if "interval" in forms:
        width = np.select([rows % 4 == 1, rows % 4 == 2], [first, first / 50])
        lower, upper = x - width * rng.random(len(x)) * (x > width), x + width / 2
    if "left" in forms:
        lower, upper = np.where(x < first, -np.inf, lower), np.where(x < first, first, upper)
    if "right" in forms or "never" in forms:
        limit = rng.uniform(third, 2 * high, len(x))
        censored = (x > limit) | ((rows % 5 == 0) & ("never" in forms))
        lower, upper = np.where(censored, limit, lower), np.where(censored, np.inf, upper)
    if "truncated" in forms:
        below, above = np.full(len(x), low), np.full(len(x), high)
    if "entry" in forms:
        below = np.where(rows % 2, rng.uniform(low, first, len(x)), -np.inf)
    if "zero" in forms:
        lower, upper = (np.where(rows % 5 == 0, 0, end) for end in (lower, upper))
    kept = (lower > below) | (below == -np.inf)
    kept &= upper <= above
    groups = (rng.random(len(x)) < np.where(x > np.median(x), 0.7, 0.4)).astype(int)[kept]
    return Seen(
        *(column[kept] for column in (lower, upper, below, above)),
        groups ^ groups[0] if "groups" in forms else None,
        next((form for form in forms if form in ("zero", "never")), None),
    )


def blobs(n=300, d=3, df=np.inf, seed=0):
    """Two correlated groups, of 60% and 40% of the rows."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(n, d)) / np.sqrt(rng.chisquare(df, (n, 1)) / df if df < np.inf else 1)
    return z @ (np.eye(d) + 0.3) + 9 * (rng.random((n, 1)) < 0.4)


def with_holes(x):
    """A fifth of the cells beyond the first column are missing."""
    holes = np.random.default_rng(3).random(x.shape) < 0.2 * (np.arange(x.shape[1]) > 0)
    return np.where(holes, np.nan, x)


def estimated(x, family="gaussian", k=2, *, seed=0, **options):
    """EM's half of a check, which compiles nothing. The options are those of `check`."""
    of_rows = {"sample_weight", "weight_type", "groups", "subjects", "ordered"}
    source = Source.of(x, **{name: options.pop(name) for name in of_rows & set(options)})
    return estimate_by_em(Fitter(source, seed), Specification.of(family, k, **options))


def layout(family, k, d=1, n_groups=1, **options):
    """In the user's units."""
    own = Specification.of(family, k, **options)
    covariance = covariance_named(own.covariance_type)
    model = Model(own.family, k, covariance, **own.structure)
    return layout_of(model, Scaling.none(model, d), (1.0,) * n_groups)


def slow(*values):
    """A case that costs a compilation of its own, and is left to CI."""
    return pytest.param(*values, marks=pytest.mark.slow)


def read_netcdf(path):
    with xr.open_datatree(path, engine="h5netcdf") as tree:
        return tree.load()


def named_of(estimator):
    return estimator.maxima_[0].parameters.values


def codes(result):
    """The findings that bear on the verdict."""
    return {str(finding.code) for finding in result.findings} - {"label_switching"}


def finding(result, code):
    return next(each for each in result.findings if each.code == code)


def draws(result, name):
    """(draw, K) for one-dimensional data."""
    return np.asarray(result.posterior["posterior"][name]).reshape(-1, result.n_components)


def handed_in(x, estimate=None, draws=None, names=None, groups=None, **options):
    """The specification, and what was handed in."""
    fitter = Fitter(Source.of(x, groups=groups), 0)
    return read_external(
        estimate, draws, names, fitter, {"family": None, "n_components": None} | options
    )


class SinhArcsinh:
    """Jones and Pewsey's sinh((arcsinh N + ε) / δ), given a mean and sd by quadrature."""

    def __init__(self, mean, sd, skew, tail):
        self.power, self.shift = tail**0.5, np.arctanh(skew)
        nodes = np.linspace(-14, 14, 4001)
        values, weights = self._bent(nodes), stats.norm.pdf(nodes) / stats.norm.pdf(nodes).sum()
        self.scale = sd / np.sqrt(np.cov(values, aweights=weights, ddof=0))
        self.center = mean - self.scale * (weights @ values)

    def _bent(self, normal):
        return np.sinh(self.power * np.arcsinh(normal) + self.shift)

    def _normal(self, x):
        return np.sinh((np.arcsinh((x - self.center) / self.scale) - self.shift) / self.power)

    def logpdf(self, x):
        normal, z = self._normal(x), (x - self.center) / self.scale
        slope = np.hypot(1, normal) / np.hypot(1, z) / self.power / self.scale
        return stats.norm.logpdf(normal) + np.log(slope)

    def pdf(self, x):
        return np.exp(self.logpdf(x))

    def ppf(self, share):
        return self.center + self.scale * self._bent(stats.norm.ppf(share))

    def isf(self, share):
        return self.center + self.scale * self._bent(stats.norm.isf(share))

    def __getattr__(self, tail):
        return lambda x: getattr(stats.norm, tail)(self._normal(x))
