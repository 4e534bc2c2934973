"""Results that several test files share, since each new model takes seconds to compile."""

import os

import jax
import pytest
from support import TWO_GAMMAS, WAITING

import mixcheck


def pytest_configure(config):
    """Tests plant faults in code that may be compiled, which must not reach the user's cache."""
    os.environ["JAX_COMPILATION_CACHE_DIR"] = folder = str(
        config.rootpath / ".pytest_cache" / "compiled"
    )
    jax.config.update("jax_compilation_cache_dir", folder)


@pytest.fixture(scope="session")
def faithful():
    return mixcheck.check(WAITING, n_components=2)


@pytest.fixture(scope="session")
def faithful_2d():
    return mixcheck.check(mixcheck.example("faithful"), n_components=2)


@pytest.fixture(scope="session")
def gammas():
    return mixcheck.check(TWO_GAMMAS, "gamma", 2)
