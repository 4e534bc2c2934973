"""Hand-written EM. To learn how it works, read `step.py`, then `gaussian.py` and `gamma.py`."""

from typing import TYPE_CHECKING

from mixcheck.core.lazy import lazy_names

__all__ = ["GammaMixture", "GaussianMixture", "LognormalMixture"]

if TYPE_CHECKING:
    from mixcheck.em.estimators import GammaMixture, GaussianMixture, LognormalMixture
else:  # scikit-learn is slow to import, and `check` does not need it
    __getattr__ = lazy_names(__name__, dict.fromkeys(__all__, ".estimators"))
