"""Data, and arithmetic that owes nothing to mixcheck."""

import numpy as np
from scipy import special, stats

import mixcheck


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
    if "shapes" in named:
        return [
            stats.gamma(a, scale=1 / b)
            for a, b in zip(named["shapes"], named["rates"], strict=True)
        ]
    if "log_sds" in named:
        pairs = zip(named["log_means"], named["log_sds"], strict=True)
        return [stats.lognorm(sd, scale=np.exp(mean)) for mean, sd in pairs]
    pairs = zip(named["means"], named["covariances"], strict=True)
    if np.shape(named["means"])[1] == 1:
        return [stats.norm(mean[0], np.sqrt(variance[0, 0])) for mean, variance in pairs]
    return [stats.multivariate_normal(mean, covariance) for mean, covariance in pairs]


def scipy_log_joint(named, x):
    """log w_k + log p_k(x), as (K, n)."""
    x = np.squeeze(np.asarray(x, dtype=float))
    densities = np.array([component.logpdf(x) for component in scipy_components(named)])
    return densities + np.log(named["weights"])[:, None]


def scipy_log_likelihood(named, x):
    return special.logsumexp(scipy_log_joint(named, x), axis=0).sum()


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
