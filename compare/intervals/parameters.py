"""Robust intervals on the components' means and parameters.

Under a rival shape, a parameter is that of our own family's component with the same moments.
"""

import numpy as np

from mixcheck.compare import quantities
from mixcheck.compare.evidence.sensitivity import Sensitivity
from mixcheck.compare.intervals.inference import Inference
from mixcheck.compare.intervals.summary import POSITIVE, REAL, SHARE, Summaries
from mixcheck.core.arrays import Array
from mixcheck.em.distribution import Distribution
from mixcheck.em.search.moments import alike, component_means

_LIMITS = {"identity": REAL, "log": POSITIVE, "logit": SHARE, "atanh": (-1.0, 1.0)}


@np.errstate(all="ignore")
def robust_parameters(inference: Inference, sensitivity: Sensitivity) -> Summaries:
    """At 95%, in the order of `quantities`."""
    errors, scaling = sensitivity.own
    layout, model, listing = errors.layout, inference.model, quantities.quantities(errors.layout)
    is_log = np.array([each.link == "log" for each in listing])
    is_mean = is_log & [each.name == "mean" for each in listing]

    def values(fit: Distribution) -> Array:
        return quantities.values(layout, fit.scaling.restore(fit.mixture))

    def by_moments(fit: Distribution) -> Array:
        mixture = alike(fit, model, scaling)
        if (extras := errors.mixture.extras) is not None:
            mixture = mixture._replace(extras=np.broadcast_to(extras, mixture.weights.shape))
        found = values(Distribution(model.family, mixture, scaling))
        if is_mean.any():  # which the moments of log x do not give
            found[..., is_mean] = component_means(fit)[..., : is_mean.sum()]
        return found

    mle, start = values(sensitivity.own.fit), by_moments(sensitivity.own.fit)

    def under_any_shape(fit: Distribution) -> Array:
        """As a change from the MLE, in which the errors of matching moments cancel."""
        if fit.family == model.family:
            return values(fit)
        found = by_moments(fit)
        moved = np.where(is_log, mle * (found / start), mle + (found - start))
        return np.where(errors.errors > 0, moved, mle)

    lowest, highest = np.array([_LIMITS[each.link] for each in listing]).T
    doubts = inference.doubts(under_any_shape, (lowest, highest), sensitivity=sensitivity)
    return inference.summarize(values, 0.95, doubts)
