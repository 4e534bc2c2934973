"""The simulated data that the timings use."""

import numpy as np

MEANS = np.array([0.0, 3, 7, 11])


def three_gaussians(n, seed):
    rng = np.random.default_rng(seed)
    labels = rng.choice(3, n, p=[0.3, 0.45, 0.25]).astype(np.int8)
    return rng.normal(MEANS[labels], np.array([1, 1.2, 1.5])[labels])[:, None]


def ten_columns(seed):
    rng = np.random.default_rng(seed)
    shears = np.eye(10) + 0.3 * rng.normal(size=(8, 10, 10))
    centers = rng.normal(0, 1.5, (8, 1, 10))
    return (rng.normal(size=(8, 12_500, 10)) @ shears + centers).reshape(-1, 10)


def sheared_clusters(n, d, k, seed):
    """Each lies 4 to 5 sd beyond the one before, by their pooled covariance.

    Their first coordinates rise, so both sides can number them alike.
    """
    rng = np.random.default_rng(seed)
    shears = np.eye(d) + np.triu(rng.normal(0, 0.4, (k, d, d)), 1)
    covariances, centers = shears.swapaxes(1, 2) @ shears, np.zeros((k, d))
    for j in range(1, k):
        step = np.append(1, rng.normal(0, d**-0.5, d - 1))
        length = np.sqrt(step @ np.linalg.solve(covariances[j - 1 : j + 1].mean(axis=0), step))
        centers[j] = centers[j - 1] + rng.uniform(4, 5) * step / length
    labels, x = rng.choice(k, n, p=0.5 / k + rng.dirichlet(np.ones(k)) / 2), rng.normal(size=(n, d))
    for j in range(k):
        x[labels == j] = x[labels == j] @ shears[j] + centers[j]
    return x


def censored_lifetimes(family, seed, n=1000):
    """Early failures and wear, of which about 30% are censored. Returns (time, failed)."""
    rng = np.random.default_rng(seed)
    early = rng.random(n) < 0.3
    if family == "weibull":
        x = np.where(early, 100, 800) * rng.weibull(np.where(early, 1.5, 4))
    else:
        x = rng.gamma(np.where(early, 2, 12), np.where(early, 45, 60))
    limits = rng.uniform(0, 1800, n)
    return np.minimum(x, limits), x <= limits
