"""From a model, with its fixed and shared parameters, to a layout in working units."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from mixcheck.core.arrays import Array
from mixcheck.core.data.scaling import Scaling
from mixcheck.core.errors import InputError
from mixcheck.core.families import Parameter, Role
from mixcheck.core.layout import HELD, Held, Layout, Owners
from mixcheck.core.mixture import Mixture
from mixcheck.core.model import Model
from mixcheck.core.parameters import read_role

_ROLES: tuple[Role, ...] = ("location", "scale", "skew", "extra")


def layout_of(model: Model, scaling: Scaling, group_sizes: tuple[float, ...] = (1.0,)) -> Layout:
    """Raises `InputError` for constraints that no mixture can meet."""
    k, fixed = model.n_components, dict(model.fixed)
    constrained = {parameter.role: parameter for parameter in model.constrained}
    weights = (1 / k,) * k if "weights" in model.shared else fixed.get("weights", (None,) * k)
    owners = [_numbered(weights)]
    for role in _ROLES:
        name = constrained[role].name if role in constrained else ""
        if model.family.parameter(role) is None:
            owners.append((HELD,) * k)
        elif name in model.shared or (role == "scale" and model.covariance.shared):
            owners.append((0,) * k)
        else:
            owners.append(_numbered(fixed.get(name, (None,) * k)))
    layout = Layout(
        model.family,
        len(scaling.center),
        Owners(*owners),
        Held(None, None),
        model.covariance,
        model.point_mass,
        len(group_sizes),
        constrained["location"].shear if "location" in constrained else 0,
        bool(model.fixed or model.shared),
        group_sizes,
    )
    if not layout.n_parameters:
        raise InputError("Every parameter is fixed, which leaves nothing to fit; free one.")
    coordinates = np.zeros(layout.slots.shape)
    for parameter in model.constrained:
        for component, value in enumerate(fixed.get(parameter.name, ())):
            if value is not None:
                coordinates[component] += _held_coordinates(layout, scaling, parameter, value)
    return replace(layout, held=Held(_held_log_weights(weights), coordinates))


def hold_weight(layout: Layout, component: int, weight: float) -> Layout:
    """The layout with one more weight fixed, as a profile likelihood needs it."""
    held = zip(layout.free_weights, np.exp(layout.held.log_weights), strict=True)
    weights = [None if free else float(value) for free, value in held]
    weights[component] = weight
    return replace(
        layout,
        owners=layout.owners._replace(weight=_numbered(weights)),
        held=layout.held._replace(log_weights=_held_log_weights(weights)),
    )


def hold_components(layout: Layout, mixture: Mixture, held: Array) -> Layout:
    """The layout with some components fixed at a mixture's values, apart from their weights."""
    if not held.any():
        return layout
    owners = {}
    for role in _ROLES:
        own = np.where(held, HELD, getattr(layout.owners, role))
        owners[role] = tuple((np.unique([HELD, *own], return_inverse=True)[1][1:] - 1).tolist())
    values = np.where(held[:, None], layout.coordinates_of(mixture), layout.held.coordinates)
    return replace(
        layout,
        owners=layout.owners._replace(**owners),
        held=layout.held._replace(coordinates=values),
        constrained=True,
    )


def carry_over(own: Layout, roles: Collection[Role], layout: Layout, mixture: Mixture) -> Layout:
    """The layout, with the constraints that `own` has on the weights and in these roles.

    It may be of another family, so what is fixed takes its value from a `mixture` of that family.
    """
    owners = layout.owners._replace(**{r: getattr(own.owners, r) for r in ("weight", *roles)})
    constrained = layout.constrained or bool(roles) or not own.free_weights.all()
    layout = replace(layout, owners=owners, shear=own.shear * bool(roles), constrained=constrained)
    values = np.where(layout.slots == HELD, layout.coordinates_of(mixture), 0)
    return replace(layout, held=Held(own.held.log_weights, values))


def _numbered(values: Any) -> tuple[int, ...]:
    free = np.array([value is None for value in values])
    return tuple(np.where(free, np.cumsum(free) - 1, HELD).tolist())


def _held_log_weights(weights: Any) -> Array:
    if any(isinstance(weight, tuple) for weight in weights):
        raise InputError("Each fixed weight must be one number, or None.")
    values = np.array(weights, dtype=float)
    free, total = np.isnan(values), np.nansum(values)
    if (values <= 0).any() or (total >= 1 if free.any() else abs(total - 1) > 2e-3):
        rest = "under 1, to leave some for the free ones" if free.any() else "1"
        raise InputError(f"The fixed weights must be positive and sum to {rest}; got {weights}.")
    return np.log(np.where(free, 1 - total, values) if free.any() else values / total)


def _held_coordinates(layout: Layout, scaling: Scaling, parameter: Parameter, value: Any) -> Array:
    """(m,): one component's fixed value in working units, and zero for the other roles."""
    d, bounded = layout.n_columns, layout.family.bounded
    given = read_role(parameter, [value], (1,), d, layout.covariance, f"fixed {parameter.name}")
    plain = Mixture(np.ones(1), np.zeros((1, d)), np.eye(d)[None])
    mixture = scaling.standardize(plain._replace(**{f"{parameter.role}s": given}))
    found = replace(layout, shear=0).coordinates_of(mixture)[0]
    roles = np.repeat(_ROLES, [d, d + len(layout.pairs[0]), *(r in bounded for r in _ROLES[2:])])
    if parameter.role == "scale":
        off_diagonal = not layout.correlated and np.tril(given, -1).any()
        if off_diagonal or (layout.covariance.isotropic and np.ptp(found[d : 2 * d]) > 1e-9):
            raise InputError(
                f"The fixed {parameter.name} are not of the type {layout.covariance.name!r}."
            )
    return np.where(roles == parameter.role, found, 0)
