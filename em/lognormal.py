"""Lognormal components."""

from mixcheck.em.gaussian import Gaussian


class Lognormal(Gaussian):
    """The working value of positive data is y = log x, and a lognormal's y is Gaussian."""
