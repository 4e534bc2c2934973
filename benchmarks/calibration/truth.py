"""Random true mixtures, and data from them. NumPy alone makes both."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np


class Model(NamedTuple):
    family: str
    k: int
    d: int = 1
    covariance_type: str = "full"


@dataclass(frozen=True)
class Truth:
    """For Gamma, a center is a log mean and a factor is a coefficient of variation."""

    family: str
    weights: np.ndarray
    centers: np.ndarray  # (K, d)
    factors: np.ndarray  # (K, d, d)

    def draw(self, n, rng, noise=None):
        """Rows (n, d). `noise(shape)` replaces the family's own standardised deviations."""
        labels = rng.choice(len(self.weights), n, p=self.weights)
        centers, factors = self.centers[labels], self.factors[labels]
        if self.family == "gamma" and noise is None:
            shapes = factors[:, 0] ** -2
            return rng.gamma(shapes, np.exp(centers) / shapes)
        z = rng.normal(size=centers.shape) if noise is None else noise(centers.shape)
        rows = centers + np.einsum("nij,nj->ni", factors, z)
        return rows if self.family == "gaussian" else np.exp(rows)

    def named(self):
        """The parameters as `estimate=` takes them."""
        if self.family == "gamma":
            shapes = self.factors[:, 0, 0] ** -2
            rates = shapes / np.exp(self.centers[:, 0])
            return {"weights": self.weights, "shapes": shapes, "rates": rates}
        covariances = self.factors @ self.factors.swapaxes(1, 2)
        return {"weights": self.weights, "means": self.centers, "covariances": covariances}

    def merged(self, first):
        """With components `first` and `first + 1` replaced by one that covers both."""
        pair = slice(first, first + 2)
        shares = self.weights[pair] / self.weights[pair].sum()
        center = shares @ self.centers[pair]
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


def random_truth(model, separation, rng):
    """Components in a row, with neighbours `separation` (low, high) pooled sds apart."""
    k, d = model.k, model.d
    sds = np.exp(rng.uniform(-0.5, 0.5, (k, 1 if model.covariance_type == "spherical" else d)))
    if model.family == "gamma":
        sds = np.exp(rng.uniform(np.log(0.1), np.log(0.6), (k, 1)))
    shapes = np.broadcast_to(np.eye(d), (k, d, d))
    if model.covariance_type in ("full", "tied"):
        shapes = shapes + np.tril(rng.normal(0, 0.4, (k, d, d)), -1)
    factors = sds[..., None] * shapes
    if model.covariance_type == "tied":
        factors = np.broadcast_to(factors[0], factors.shape)
    direction = np.abs(rng.normal(size=d)) + 0.5
    direction /= np.linalg.norm(direction)
    widths = np.linalg.norm(direction @ factors, axis=1)
    gaps = rng.uniform(*separation, k - 1) * (widths[1:] + widths[:-1]) / 2
    centers = np.append(0, np.cumsum(gaps))[:, None] * direction
    weights = 0.4 / k + 0.6 * rng.dirichlet(np.full(k, 2.0))
    return Truth(model.family, weights, centers, factors)


def random_size(truth, rng, most=10_000):
    """Log-uniform from 100 up, but with about 10 rows a column in the smallest component."""
    least = max(100, 10 * (truth.centers.shape[1] + 0.5) / truth.weights.min())
    return round(np.exp(rng.uniform(np.log(min(least, most)), np.log(most))))


def as_recorded(x, truth, rng):
    """In arbitrary units, and one time in three rounded as an instrument would."""
    if rng.random() < 1 / 3:
        if truth.family == "gamma":
            x = np.array([[float(f"{value:.1e}")] for value in x[:, 0]])  # two significant digits
        else:
            step = rng.uniform(0.1, 0.5) * np.linalg.norm(truth.factors, axis=2).min()
            x = np.round(x / step) * step
    return x * 10 ** rng.uniform(-6, 6)
