"""EM's answer held against NumPyro's: relabelling, modes, findings, intervals and choice of K."""

from typing import TYPE_CHECKING

from mixcheck.core.lazy import lazy_names

__all__ = ["relabel"]

if TYPE_CHECKING:
    from mixcheck.compare.relabelling.relabel import relabel
else:
    __getattr__ = lazy_names(__name__, {"relabel": ".relabelling.relabel"})
