"""Check the plain options that users pass."""

from collections.abc import Collection
from numbers import Integral
from typing import Any

import numpy as np

from mixcheck.core.arrays import Seed
from mixcheck.core.errors import InputError


def whole_number(name: str, value: Any, least: int = 1) -> int:
    """Return `value` as an int, or say what `name` must be."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def probability(name: str, value: Any) -> float:
    """Return `value` if it lies strictly between 0 and 1."""
    if not isinstance(value, int | float | np.floating) or not 0 < value < 1:
        raise InputError(f"{name} must lie between 0 and 1, such as 0.95, not {value!r}.")
    return float(value)


def one_of(what: str, value: Any, choices: Collection[str]) -> str:
    """Return `value` in lower case if it is among the choices, or list them."""
    if not isinstance(value, str) or value.lower() not in choices:
        raise InputError(f"Unknown {what} {value!r}; choose from {', '.join(choices)}.")
    return value.lower()


def generator(seed: Seed) -> np.random.Generator:
    """The random generator that a `random_state` stands for."""
    if isinstance(seed, np.random.RandomState):
        return np.random.default_rng(seed.randint(2**31))
    if seed is None or isinstance(seed, np.random.Generator):
        return np.random.default_rng(seed)
    return np.random.default_rng(whole_number("The seed", seed, least=0))


def seed_from(seed: Seed) -> int:
    """A number that reproduces a run: the one given, or one drawn from what was given."""
    drawn = int(generator(seed).integers(2**31))
    return int(seed) if isinstance(seed, int | np.integer) else drawn
