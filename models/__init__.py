"""The same mixtures as NumPyro models, with their priors, optima and samplers."""

from collections.abc import Callable

from mixcheck.core.families import FAMILIES
from mixcheck.models.prior import Prior

__all__ = ["Prior", *(f"{name}_mixture" for name in FAMILIES)]


def __getattr__(name: str) -> Callable[..., None]:
    """Each family's model, such as `gamma_mixture`. Only these import NumPyro."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from mixcheck.models.plain import model_of

    return globals().setdefault(name, model_of(name.removesuffix("_mixture")))
