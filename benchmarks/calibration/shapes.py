"""Shapes of component, as deviations with mean 0 and sd 1. On log x they give positive data."""

import numpy as np


def normal(rng, shape):
    return rng.normal(size=shape)


def log_exponential(rng, shape):
    """The log of a Weibull."""
    return (np.log(rng.exponential(size=shape)) + np.euler_gamma) * np.sqrt(6) / np.pi


def logistic(rng, shape):
    return rng.logistic(size=shape) * np.sqrt(3) / np.pi


def laplace(rng, shape):
    return rng.laplace(size=shape) / np.sqrt(2)


def student_t(rng, shape, df=5):
    return rng.standard_t(df, shape) * np.sqrt(1 - 2 / df)


def lognormal(rng, shape, log_sd=0.5):
    return (rng.lognormal(-(log_sd**2) / 2, log_sd, shape) - 1) / np.sqrt(np.expm1(log_sd**2))


def skew_normal(rng, shape):
    """With a slant of 2 to 6, to either side."""
    slant = rng.choice([-1, 1]) * rng.uniform(2, 6)
    delta = slant / np.hypot(1, slant)
    z = delta * np.abs(rng.normal(size=shape)) + np.sqrt(1 - delta**2) * rng.normal(size=shape)
    mean = delta * np.sqrt(2 / np.pi)
    return (z - mean) / np.sqrt(1 - mean**2)


def beta(rng, shape):
    """With both parameters from 2 to 8."""
    a, b = rng.uniform(2, 8, 2)
    return (rng.beta(a, b, shape) - a / (a + b)) * (a + b) * np.sqrt((a + b + 1) / (a * b))
