"""Shapes of component, as deviations with mean 0 and sd 1. On log x they give positive data."""

import numpy as np


def normal(rng, shape):
    return rng.normal(size=shape)


def student_t(rng, shape, df=5):
    return rng.standard_t(df, shape) * np.sqrt(1 - 2 / df)


def lognormal(rng, shape, log_sd=0.5):
    return (rng.lognormal(-(log_sd**2) / 2, log_sd, shape) - 1) / np.sqrt(np.expm1(log_sd**2))
