"""Hand-written EM. To learn how it works, read `algorithm.py`, then a file of `families/`."""

from typing import TYPE_CHECKING

from mixcheck.core.lazy import lazy_names

__all__ = [
    "ExponentialMixture",
    "GammaMixture",
    "GaussianMixture",
    "LognormalMixture",
    "StudentTMixture",
    "WeibullMixture",
    "expected_failed_checks",
]

if TYPE_CHECKING:
    from mixcheck.em.estimators import (
        ExponentialMixture,
        GammaMixture,
        GaussianMixture,
        LognormalMixture,
        StudentTMixture,
        WeibullMixture,
        expected_failed_checks,
    )
else:  # scikit-learn is slow to import, and `check` does not need it
    __getattr__ = lazy_names(__name__, dict.fromkeys(__all__, ".estimators"))
