"""Information criteria, for which lower is better."""

import math
from statistics import fmean

from mixcheck.core.layout import Layout


def aic(log_likelihood: float, n_parameters: int) -> float:
    """Akaike's criterion."""
    return -2 * log_likelihood + 2 * n_parameters


def bic(log_likelihood: float, n_parameters: float, n: float) -> float:
    """The Bayesian information criterion."""
    return -2 * log_likelihood + n_parameters * math.log(n)


def charged_parameters(layout: Layout, n: float) -> float:
    """The parameters for `bic`. A group's own shares cost the log of its rows (Pauler, 1998)."""
    if layout.n_groups == 1:
        return layout.n_parameters
    scale = n / sum(layout.group_sizes)
    logs = [math.log(max(scale * size, math.e)) for size in layout.group_sizes]
    return layout.n_parameters - layout.n_shares * (1 - fmean(logs) / math.log(max(n, math.e)))
