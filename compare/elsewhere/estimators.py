"""Fitted estimators, ours and scikit-learn's, alone or inside a search or a pipeline."""

from typing import Any, NamedTuple

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.errors import InputError
from mixcheck.core.parameters import NAMES


class Unwrapped(NamedTuple):
    mixture: Any
    steps: tuple[tuple[str, Any], ...] = ()  # that come before it

    @classmethod
    def of(cls, given: Any) -> "Unwrapped":
        if hasattr(given, "cv_results_"):
            if not hasattr(given, "best_estimator_"):
                raise InputError("The search kept no fit; run it with refit=True.")
            return cls.of(given.best_estimator_)
        if hasattr(given, "steps"):
            last = cls.of(given.steps[-1][1])
            return cls(last.mixture, (*_flattened(given.steps[:-1]), *last.steps))
        if not hasattr(given, "weights_"):
            raise InputError(f"The {type(given).__name__} has no weights_; fit a mixture first.")
        return cls(given)

    @property
    def variational(self) -> bool:
        """Whether it is a BayesianGaussianMixture, which does not maximise the likelihood."""
        return hasattr(self.mixture, "weight_concentration_")

    def occupied(self) -> Array:
        """The components that a variational fit has not switched off: they hold a row or more."""
        if not self.variational:
            return np.arange(len(self.mixture.weights_))
        rows = self.mixture.mean_precision_ - self.mixture.mean_precision_prior_
        return np.flatnonzero(rows >= 1)

    def named(self) -> dict[str, Any]:
        """In the form of our own dictionaries."""
        own = self.mixture
        first = self.steps[0][1] if self.steps else self.mixture
        attributes = {name: f"{name}_" for name in ("weights", "point_mass", *NAMES)}
        attributes |= {name: name for name in ("family", "covariance_type", "fixed", "shared")}
        attributes["point_mass_kind"] = "point_mass"
        named = {name: getattr(own, theirs, None) for name, theirs in attributes.items()}
        if self.steps and named["fixed"]:
            raise InputError(
                "The fixed values are in the pipeline's units; check its last step on "
                "pipeline[:-1].transform(x)."
            )
        named["columns"] = list(getattr(first, "feature_names_in_", []))
        return {name: value for name, value in named.items() if value is not None}


def _flattened(steps: Any) -> list[tuple[str, Any]]:
    found = []
    for name, step in steps:
        if hasattr(step, "steps"):
            found += _flattened(step.steps)
        elif step not in (None, "passthrough"):
            found.append((name, step))
    return found
