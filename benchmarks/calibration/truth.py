"""Random true mixtures, and data from them. NumPy alone makes both."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

SEPARATED, OVERLAPPING = (5, 8), (2.5, 4)  # in sds between neighbours
_EITHER_SIGN = ("gaussian", "student_t")
_DF = 5.0
_LOG_EXPONENTIAL_SD = np.pi / np.sqrt(6)
# A component's sd for each unit of its factor, where that is not one.
_SDS = {
    "weibull": _LOG_EXPONENTIAL_SD,
    "exponential": _LOG_EXPONENTIAL_SD,
    "student_t": np.sqrt(_DF / (_DF - 2)),
}


class Model(NamedTuple):
    family: str
    k: int
    d: int = 1
    covariance_type: str = "full"

    def __str__(self):
        columns = f", {self.d} columns, {self.covariance_type}" if self.d > 1 else ""
        return f"{self.family}, K={self.k}{columns}"

    @property
    def options(self):
        """As `check` takes it."""
        kind = {"covariance_type": self.covariance_type} if self.d > 1 else {}
        return {"family": self.family, "n_components": self.k, **kind}


@dataclass(frozen=True)
class Truth:
    """A positive family's centers and factors are those of log x.

    For a Gamma they are the log mean and the coefficient of variation.
    """

    family: str
    weights: np.ndarray
    centers: np.ndarray  # (K, d)
    factors: np.ndarray  # (K, d, d)
    dfs: np.ndarray | float = _DF  # for Student's t

    @property
    def positive(self):
        return self.family not in _EITHER_SIGN

    def labels(self, n, rng):
        return rng.choice(len(self.weights), n, p=self.weights)

    def draw(self, n, rng, noise=None):
        return self.rows(self.labels(n, rng), rng, noise)

    def rows(self, labels, rng, noise=None):
        """(n, d). `noise(rng, shape)`, with sd 1, replaces the family's own deviations."""
        centers, factors = self.centers[labels], self.factors[labels]
        if noise is not None:
            z = _SDS.get(self.family, 1) * noise(rng, centers.shape)
        elif self.family == "gamma":
            shapes = factors[:, 0] ** -2
            return rng.gamma(shapes, np.exp(centers) / shapes)
        elif self.family in ("weibull", "exponential"):
            z = np.log(rng.exponential(size=centers.shape))
        else:
            z = rng.normal(size=centers.shape)
            if self.family == "student_t":
                dfs = np.broadcast_to(self.dfs, self.weights.shape)[labels, None]
                z /= np.sqrt(rng.chisquare(dfs) / dfs)
        rows = centers + np.einsum("nij,nj->ni", factors, z)
        return np.exp(rows) if self.positive else rows

    def named(self):
        """The parameters as `estimate=` takes them."""
        centers, scales = self.centers[:, 0], self.factors[:, 0, 0]
        matrices = self.factors @ self.factors.swapaxes(1, 2)
        match self.family:
            case "gaussian":
                own = {"means": self.centers, "covariances": matrices}
            case "student_t":
                dfs = np.broadcast_to(self.dfs, self.weights.shape)
                own = {"locations": self.centers, "scatter_matrices": matrices, "dfs": dfs}
            case "gamma":
                own = {"shapes": scales**-2, "rates": scales**-2 / np.exp(centers)}
            case "lognormal":
                own = {"log_means": centers, "log_sds": scales}
            case "weibull":
                own = {"shapes": 1 / scales, "scales": np.exp(centers)}
            case "exponential":
                own = {"rates": np.exp(-centers)}
        return {"weights": self.weights, **own}

    def merged(self, first):
        """With components `first` and `first + 1` replaced by one that covers both."""
        pair = slice(first, first + 2)
        shares = self.weights[pair] / self.weights[pair].sum()
        center = shares @ self.centers[pair]
        if self.family == "exponential":  # it cannot widen, so it must have the pair's mean
            center = np.log(shares @ np.exp(self.centers[pair]))
        offsets = self.centers[pair] - center
        within = np.einsum("k,kij,klj->il", shares, self.factors[pair], self.factors[pair])
        factor = np.linalg.cholesky(within + (offsets.T * shares) @ offsets)

        def put(values, value):
            return np.concatenate([values[:first], [value], values[first + 2 :]])

        return replace(
            self,
            weights=put(self.weights, self.weights[pair].sum()),
            centers=put(self.centers, center),
            factors=put(self.factors, factor),
        )


def log_uniform(low, high, rng, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def random_truth(model, separation, rng):
    """Components in a row, with neighbours `separation` (low, high) pooled sds apart."""
    k, d = model.k, model.d
    if model.family in _EITHER_SIGN:
        sds = np.exp(rng.uniform(-0.5, 0.5, (k, 1 if model.covariance_type == "spherical" else d)))
    else:
        sds = (
            np.ones((k, 1)) if model.family == "exponential" else log_uniform(0.1, 0.6, rng, (k, 1))
        )
    shapes = np.broadcast_to(np.eye(d), (k, d, d))
    if model.covariance_type in ("full", "tied"):
        shapes = shapes + np.tril(rng.normal(0, 0.4, (k, d, d)), -1)
    factors = sds[..., None] * shapes
    if model.covariance_type == "tied":
        factors = np.broadcast_to(factors[0], factors.shape)
    direction = np.abs(rng.normal(size=d)) + 0.5
    direction /= np.linalg.norm(direction)
    widths = _SDS.get(model.family, 1) * np.linalg.norm(direction @ factors, axis=1)
    gaps = rng.uniform(*separation, k - 1) * (widths[1:] + widths[:-1]) / 2
    centers = np.append(0, np.cumsum(gaps))[:, None] * direction
    weights = 0.4 / k + 0.6 * rng.dirichlet(np.full(k, 2.0))
    return Truth(model.family, weights, centers, factors)


def random_size(truth, rng, least=100, most=10_000):
    """Log-uniform, but with about 10 rows a column in the smallest component."""
    least = max(least, 10 * (truth.centers.shape[1] + 0.5) / truth.weights.min())
    return round(log_uniform(min(least, most), most, rng))


def as_recorded(x, truth, rng):
    """In arbitrary units, and one time in three rounded as an instrument would."""
    if rng.random() < 1 / 3:
        if truth.positive:
            x = np.array([[float(f"{value:.1e}")] for value in x[:, 0]])  # two significant digits
        else:
            step = rng.uniform(0.1, 0.5) * np.linalg.norm(truth.factors, axis=2).min()
            x = np.round(x / step) * step
    return x * 10 ** rng.uniform(-6, 6)
