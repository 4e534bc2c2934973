"""Can I trust this mixture fit, and how sure are its weights?

>>> import mixcheck
>>> result = mixcheck.check(mixcheck.example("faithful")["waiting"], n_components=2)
>>> print(result.verdict)
trusted
"""

import sys
import warnings
from importlib import import_module
from typing import TYPE_CHECKING, Any

from mixcheck.core.errors import (
    DegenerateFitError,
    InputError,
    MixcheckError,
    SlowWarning,
    UnavailableError,
)
from mixcheck.core.lazy import lazy_names

__version__: str  # read on first use, from the installed package
__all__ = [
    "DegenerateFitError",
    "Finding",
    "Fit",
    "InputError",
    "MixcheckError",
    "Observations",
    "Prior",
    "Result",
    "SlowWarning",
    "UnavailableError",
    "Verdict",
    "check",
    "example",
    "fit",
    "load",
    "plots",
    "prune",
    "select",
]

if "ipykernel" in sys.modules:
    # NumPyro imports this, and it would warn of missing widgets for a bar that we never show.
    with warnings.catch_warnings(action="ignore"):
        import_module("tqdm.auto")

if TYPE_CHECKING:
    from mixcheck import plots
    from mixcheck.api.checking import check
    from mixcheck.api.fitting import Fit, fit
    from mixcheck.api.selecting import prune, select
    from mixcheck.compare.findings import Finding, Verdict
    from mixcheck.core.data.observations import Observations
    from mixcheck.examples import example
    from mixcheck.models.prior import Prior
    from mixcheck.result import Result
    from mixcheck.saving import load
else:  # importing mixcheck.em runs this file, and should not pay for the rest
    _load = lazy_names(
        __name__,
        {
            "check": ".api.checking",
            **dict.fromkeys(("fit", "Fit"), ".api.fitting"),
            **dict.fromkeys(("select", "prune"), ".api.selecting"),
            "load": ".saving",
            "Observations": ".core.data.observations",
            **dict.fromkeys(("Finding", "Verdict"), ".compare.findings"),
            "example": ".examples",
            "Prior": ".models.prior",
            "Result": ".result",
        },
    )

    def __getattr__(name: str) -> Any:
        if name == "__version__":
            return import_module("importlib.metadata").version(__name__)
        return import_module(".plots", __name__) if name == "plots" else _load(name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
