"""The constraints that numbers show exactly: zero correlations, equal sds, shared parameters."""

from dataclasses import replace

import numpy as np

from mixcheck.core.arrays import Array, diagonal, evenly
from mixcheck.core.mixture import Mixture
from mixcheck.core.model import COVARIANCE_TYPES, FULL, CovarianceType, Model

_EXACT = 1e-6  # single precision passes, and no estimate does by chance
_FEW = 16  # draws


def implied_model(stated: Model, mixture: Mixture, any_type: bool) -> Model:
    """The narrowest model within a stated one that holds one mixture, or every one of a batch.

    With `any_type`, the numbers also decide the covariance type.
    """
    family, few = stated.family, mixture.flatten()
    few = few.take(evenly(len(few.weights), _FEW))
    covariance, shared = stated.covariance, list(stated.shared)
    taken = {each.role for each in stated.constrained} | ({"scale"} if covariance.shared else set())
    if any_type and not covariance.shared:
        covariance = covariance_type_of(few.scales)
    for each in (*family.parameters, *(() if family.multivariate else family.aliases)):
        values = family.value(each, few)
        if stated.n_components == 1 or each.role in taken or not _equal(values, values[:, :1]):
            continue
        taken.add(each.role)
        if each.link == "matrix" and any_type and covariance == FULL:
            covariance = COVARIANCE_TYPES["tied"]
        else:
            shared.append(each.name)
    return replace(stated, covariance=covariance, shared=tuple(shared))


def covariance_type_of(scales: Array) -> CovarianceType:
    """Full, diag or spherical, for Cholesky factors (..., d, d)."""
    sds = diagonal(scales)
    if sds.shape[-1] == 1 or (np.abs(np.tril(scales, -1)) > _EXACT * sds[..., None]).any():
        return FULL
    return COVARIANCE_TYPES["spherical" if _equal(sds, sds[..., :1]) else "diag"]


def _equal(values: Array, others: Array) -> bool:
    return bool((np.abs(values - others) <= 1e-3 * _EXACT * np.abs(others)).all())
