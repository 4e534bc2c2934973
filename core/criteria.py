"""Information criteria, for which lower is better."""

import math


def aic(log_likelihood: float, n_parameters: int) -> float:
    """Akaike's criterion."""
    return -2 * log_likelihood + 2 * n_parameters


def bic(log_likelihood: float, n_parameters: int, n: float) -> float:
    """The Bayesian information criterion."""
    return -2 * log_likelihood + n_parameters * math.log(n)
