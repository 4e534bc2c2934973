"""From a fit of one model to a start for another, by matching the components' moments."""

import numpy as np
from scipy import special

from mixcheck.core.arrays import Array
from mixcheck.core.data.scaling import Scaling
from mixcheck.core.mixture import Mixture
from mixcheck.core.model import Model
from mixcheck.em.distribution import Distribution
from mixcheck.em.families import BY_FAMILY
from mixcheck.em.families.covariance import cholesky, constrain

# Gauss-Hermite nodes, as probabilities, and their weights. They reach 4.1 sds.
_NODES, _WEIGHTS = special.roots_hermitenorm(8)
_NODES, _WEIGHTS = special.ndtr(_NODES), _WEIGHTS / _WEIGHTS.sum()


@np.errstate(all="ignore")
def alike(fit: Distribution, model: Model, scaling: Scaling) -> Mixture:
    """Working mixtures of another model whose components have about the same first two moments."""
    mixture = fit.mixture._replace(extras=None, skews=None)
    if len(scaling.center) > 1:
        moved = scaling.standardize(fit.scaling.restore(mixture))
        covariances = moved.scales @ moved.scales.mT
        if fit.family.extra and not model.family.extra:  # a t's, kept finite
            covariances /= np.maximum(1 - 2 * fit.mixture.extras, 0.2)[..., None, None]
        covariances = constrain(model.covariance, covariances, moved.weights)
        return moved._replace(scales=cholesky(covariances))
    x = fit.component_quantiles(_NODES)
    if scaling.logarithmic and not fit.family.positive:
        x = np.maximum(
            x, np.abs(x).max(axis=-1, keepdims=True) * np.geomspace(1e-3, 1, len(_NODES)) / 2
        )
    y = scaling.to_working(x[..., None])[..., 0]
    means = y @ _WEIGHTS
    sds = np.sqrt(np.square(y - means[..., None]) @ _WEIGHTS)
    locations, scales = BY_FAMILY[model.family.name]().match_moments(
        means[..., None], sds[..., None, None]
    )
    return mixture._replace(locations=locations, scales=scales)


def component_means(fit: Distribution) -> Array:
    """(..., K) for one column. It is finite even where a tail is too heavy for a mean."""
    return fit.component_quantiles(_NODES) @ _WEIGHTS
