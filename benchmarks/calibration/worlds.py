"""One column whose whole distribution is known, from SciPy alone, and ways to sample its rows."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, signal, stats

from benchmarks.calibration.coverage import Case


class World(NamedTuple):
    """Component k is `centers[k] + slopes[k] * shapes[k]`; if `logs`, that is log x."""

    weights: np.ndarray
    shapes: list
    centers: np.ndarray
    slopes: np.ndarray
    logs: bool = False

    @classmethod
    def of(cls, rng, shape, separation, logs=False, mirrored=False):
        """Two components. `shape` is a distribution, or a function from an sd to one."""
        weight, sds = rng.uniform(0.15, 0.85), rng.uniform(0.2, 0.6, 2)
        means = np.array([0, rng.uniform(*separation) * sds.mean()])
        shapes = [shape if hasattr(shape, "rvs") else shape(sd) for sd in sds]
        slopes = sds * [1, -1 if mirrored else 1] / [each.std() for each in shapes]
        centers = means - slopes * [each.mean() for each in shapes]
        return cls(np.array([weight, 1 - weight]), shapes, centers, slopes, logs)

    def size(self, rng, least=300, most=5000):
        return int(np.exp(rng.uniform(np.log(least), np.log(most))))

    def labels(self, rng, n):
        return rng.choice(len(self.weights), n, p=self.weights)

    def rows(self, rng, labels, noise=None):
        if noise is None:
            each = [shape.rvs(len(labels), random_state=rng) for shape in self.shapes]
            noise = np.choose(labels, each)
        return self._user(self.centers[labels] + self.slopes[labels] * noise)

    def quantile(self, share):
        return self._user(optimize.brentq(lambda y: self._cdf(y) - share, -50, 50))

    @property
    def medians(self):
        return self._user(self.centers + self.slopes * [each.median() for each in self.shapes])

    @property
    def cut(self):
        """The ends of the range in which no cut between two components makes fewer errors."""
        medians = np.log(self.medians) if self.logs else self.medians
        y = np.linspace(medians[0] - 1, medians[1] + 1, 8001)
        errors = self.weights[1] * self._below(y, 1) - self.weights[0] * self._below(y, 0)
        best = y[errors <= errors.min() + 1e-15]
        return self._user(best[[0, -1]])

    def _cdf(self, y):
        return sum(weight * self._below(y, k) for k, weight in enumerate(self.weights))

    def _below(self, y, k):
        z = (y - self.centers[k]) / self.slopes[k]
        return self.shapes[k].cdf(z) if self.slopes[k] > 0 else self.shapes[k].sf(z)

    def _user(self, y):
        return np.exp(y) if self.logs else y


def log_gamma(sd):
    """The log of a Gamma, with this sd."""
    return stats.loggamma(optimize.brentq(lambda a: stats.loggamma(a).std() - sd, 0.5, 500))


def _gaussians(rng):
    return World.of(rng, stats.norm(), (3, 8))


_NORMAL = World(np.ones(1), [stats.norm()], np.zeros(1), np.ones(1))


def _case(world, x, **options):
    family = "gamma" if world.logs else "gaussian"
    return Case(x, {"family": family, "n_components": len(world.weights), **options}, world)


def independent(shape, rng, separation=(2.5, 6), **options):
    world = World.of(rng, shape, separation, **options)
    return _case(world, world.rows(rng, world.labels(rng, world.size(rng))))


def regimes(spells, means, rng, **options):
    """A regime's mean length lies between `means`, and both components occur."""
    world, mean = _gaussians(rng), np.exp(rng.uniform(*np.log(means)))
    n, labels = world.size(rng, max(300, 2.5 * mean)), np.zeros(1)
    # The label is drawn afresh for each spell, so a regime may last several of them.
    mean = max(mean * 2 * world.weights.prod(), 1.5)
    while not 0.05 < labels.mean() < 0.95:
        labels = np.repeat(world.labels(rng, n), spells(rng, mean, n))[:n]
    return _case(world, world.rows(rng, labels), **options)


def geometric(rng, mean, n):
    return rng.geometric(1 / mean, n)


def long_tailed(rng, mean, n):
    return np.ceil(rng.lognormal(np.log(mean) - 0.5, 1, n)).astype(int)


def autoregression(rng):
    """One Gaussian, whose neighbours are correlated 0.5 to 0.95."""
    memory, n = rng.uniform(0.5, 0.95), _NORMAL.size(rng)
    x = signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=n + 200))
    return _case(_NORMAL, x[200:])


def repeated_measures(rng, named, one_component=False):
    """30 to 300 subjects of 2 to 15 rows. Each has one component, and a level of its own in it."""
    world = _NORMAL if one_component else _gaussians(rng)
    n_subjects, correlation = world.size(rng, 30, 300), rng.uniform(0, 0.5)
    subjects = np.repeat(np.arange(n_subjects), rng.integers(2, 16, n_subjects))
    subjects = rng.permutation(subjects) if named else subjects
    levels, own = rng.normal(size=n_subjects)[subjects], rng.normal(size=len(subjects))
    noise = np.sqrt(correlation) * levels + np.sqrt(1 - correlation) * own
    x = world.rows(rng, world.labels(rng, n_subjects)[subjects], noise)
    return _case(world, x, **({"subjects": subjects} if named else {}))


def survey(rng, by_component=0.0, by_value=0.0):
    """A sample with unequal chances, weighted by their inverses on an arbitrary scale."""
    world = _gaussians(rng)
    n = world.size(rng)
    labels = world.labels(rng, 100 * n)
    x, sign = world.rows(rng, labels), rng.choice([-1, 1])
    leaning = sign * (by_component * labels + by_value * (x - x.mean()) / x.std())
    chances = np.exp(leaning + rng.normal(0, rng.uniform(0.3, 1), len(x)))
    chances = np.minimum(n * chances / chances.sum(), 1)
    taken = rng.random(len(x)) < chances
    return _case(world, x[taken], sample_weight=10 ** rng.uniform(-3, 2) / chances[taken])


def bare(make, rng):
    """The same rows, with the family and K left to the check."""
    case = make(rng)
    return case._replace(options=case.options | {"family": None, "n_components": None})
