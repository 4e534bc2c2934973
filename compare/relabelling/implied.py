"""What an estimate or a posterior made elsewhere implies: a model, and an order of the data."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mixcheck.compare.request import Specification
from mixcheck.core.arrays import Array, diagonal, evenly
from mixcheck.core.errors import InputError
from mixcheck.core.families import Family
from mixcheck.core.mixture import Mixture
from mixcheck.core.model import COVARIANCE_TYPES, FULL, CovarianceType, Model, covariance_named
from mixcheck.core.parameters import require_shares

_EXACT = 1e-6  # single precision passes, and no estimate does by chance
_FEW = 16  # draws


def stated_model(asked: Specification, family: Family, k: int, names: Collection[str]) -> Model:
    """The model of K components with these parameters, if the user's arguments agree with it."""
    model = Model(family, k, covariance_named(asked.covariance_type), **asked.structure)
    if asked.n_components not in (None, k):
        raise InputError(f"Your fit has {k} components, but K is given as {asked.n_components}.")
    require_shares(model, names)
    return model


def implied_model(stated: Model, mixture: Mixture, any_type: bool) -> Model:
    """The narrowest model within a stated one that holds one mixture, or every one of a batch.

    Numbers show some constraints exactly: zero correlations, equal sds and shared parameters.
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


def order_among(labels: Iterable[Any], names: Sequence[Any]) -> list[int] | None:
    """Where each name stands among the labels; None unless they are the names in another order."""
    theirs, ours = list(map(str, labels)), list(map(str, names))
    if theirs == ours or sorted(theirs) != sorted(ours):
        return None
    return [theirs.index(name) for name in ours]


def refuse_other_order(labels: Iterable[Any], columns: Sequence[str]) -> None:
    if order_among(labels, columns):
        raise InputError(f"Your fit's columns are {list(labels)}; give the data in that order.")
