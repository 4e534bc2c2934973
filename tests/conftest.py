"""Results that several test files share, since each new model takes seconds to compile."""

import pytest
from support import TWO_GAMMAS, WAITING

import mixcheck


@pytest.fixture(scope="session")
def faithful():
    return mixcheck.check(WAITING, n_components=2)


@pytest.fixture(scope="session")
def faithful_2d():
    return mixcheck.check(mixcheck.example("faithful"), n_components=2)


@pytest.fixture(scope="session")
def gammas():
    return mixcheck.check(TWO_GAMMAS, "gamma", 2)
