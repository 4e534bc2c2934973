"""Pictures of a result. Each draws on the axes given, or on a new figure, and returns them.

Labels count components from 1, and arguments count from 0, as arrays do. A picture of something
that the result lacks, such as a posterior, raises `UnavailableError`.
"""

from mixcheck.plots.choice import overview
from mixcheck.plots.distribution import density
from mixcheck.plots.labels import memberships, traces
from mixcheck.plots.lifetimes import hazard, survival
from mixcheck.plots.quantiles import qq
from mixcheck.plots.scatter import clusters, pairs
from mixcheck.plots.search import criteria, history, maxima
from mixcheck.plots.shares import groups, shapes, weights
from mixcheck.plots.style import component_style
from mixcheck.plots.uncertainty import parameter, parameters, weakest_direction

__all__ = [
    "clusters",
    "component_style",
    "criteria",
    "density",
    "groups",
    "hazard",
    "history",
    "maxima",
    "memberships",
    "overview",
    "pairs",
    "parameter",
    "parameters",
    "qq",
    "shapes",
    "survival",
    "traces",
    "weakest_direction",
    "weights",
]
