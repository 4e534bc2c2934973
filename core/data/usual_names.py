"""The names that other programs and their users give to a mixture's parameters."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from mixcheck.core.data.validation import as_numbers
from mixcheck.core.errors import InputError
from mixcheck.core.families import FAMILIES, Family, family_named
from mixcheck.core.parameters import NAMES, families_of, sources_in
from mixcheck.core.wording import listed

# Neither table has tau, which is a precision in some programs and a scale in others.
_WEIGHTS = "w weight theta pi p phi lambda lam probs mix"
_CENTRES, _SPREADS = "mu mus mean loc locs locations", "sigma sigmas sd std scale scales"
_SHAPES = "alpha shape concentration"
_USUAL = {
    "gaussian": {
        "means": _CENTRES,
        "sds": _SPREADS,
        "covariances": "Sigma cov covariance sigma2 sigma_sq var variance variances",
        "precisions": "precision prec",
    },
    "student_t": {
        "locations": _CENTRES,
        "scales": _SPREADS,
        "scatter_matrices": "Sigma",
        "dfs": "nu df",
    },
    "gamma": {"shapes": _SHAPES, "rates": "beta rate lambda lam", "scales": "scale"},
    "weibull": {"shapes": _SHAPES, "scales": "beta scale lambda lam"},
    "lognormal": {"log_means": "meanlog", "log_sds": "sdlog"},
}
# These would more often mean something else.
_IF_THE_FAMILY_IS_GIVEN = {
    "weibull": {"shapes": "k", "scales": "sigma"},
    "lognormal": {"log_means": "mu loc", "log_sds": "sigma scale"},
    "exponential": {"rates": "rate lambda lam"},
}


def usual_names(
    variables: Mapping[str, Any], settled: Collection[str], family: str | None, n_batch_axes: int
) -> dict[str, str]:
    """From our names to the usual ones among `variables`, for what is not otherwise known.

    `settled` are those of our names that need no variable. A choice is never guessed.
    """
    found, known = {}, dict.fromkeys([*settled, *variables])
    if not {"weights", "group_weights"} & set(known):
        found = _only([("weights", name) for name in _weights(variables, n_batch_axes)])
        if not found:
            return {}
    asked = list(FAMILIES.values()) if family is None else [family_named(family)]
    by_our_names = [each for each in families_of(known) if each in asked]
    # A family of one parameter may be half of another, as `scales` is beside `locs`.
    if families_of(dict.fromkeys(settled)) or any(len(f.parameters) > 1 for f in by_our_names):
        return found
    free = [name for name in variables if name not in found.values()]
    matches = {f: roles for f in asked if (roles := _roles(f, free, settled, family is not None))}
    used = {f: {name for pairs in roles for _, name in pairs} for f, roles in matches.items()}
    best = [f for f in used if f in by_our_names or not any(used[f] < u for u in used.values())]
    if len(best) > 1:
        raise InputError(
            f"The variables {listed(sorted(set().union(*used.values())))} could be of the "
            f"{' or the '.join(each.name for each in best)} family; give the family."
        )
    for pairs in matches[best[0]] if best else ():
        found |= _only(pairs)
    return found


def _weights(variables: Mapping[str, Any], n_batch_axes: int) -> list[str]:
    """Those that sum to one. Draws that have nothing of the kind may have one weight of two."""
    usual = [name for name in _WEIGHTS.split() if name in variables]
    vectors, singles = [], []
    for name in variables if n_batch_axes else usual:
        if n_batch_axes and (variables[name].dtype.kind != "f" or variables[name].ndim > 3):
            continue
        values = as_numbers(variables[name], f"The {name}")
        if values.ndim > n_batch_axes + 1 or not ((values >= 0) & (values <= 1)).all():
            continue
        if values.ndim == n_batch_axes:
            singles.append(name)
        elif (np.abs(values.sum(axis=-1) - 1) < 0.02).all():
            vectors.append(name)
    return [name for name in vectors or (singles if n_batch_axes else ()) if name in usual]


def _roles(
    family: Family, free: Collection[str], settled: Collection[str], is_given: bool
) -> list[list[tuple[str, str]]]:
    """The pairs (ours, theirs) that could fill each open role; none if the family does not fit."""
    own = (*family.parameters, *family.aliases)
    if set(NAMES).intersection(settled) - {"means", *(each.name for each in own)}:
        return []
    tables = (_USUAL, _IF_THE_FAMILY_IS_GIVEN) if is_given else (_USUAL,)
    filled, roles = sources_in(dict.fromkeys(settled), family), []
    for role in (each.role for each in family.parameters if each.role not in filled):
        ours = [each.name for each in own if each.role == role]
        usual = [
            (name, theirs)
            for name in ours
            for table in tables
            for theirs in table.get(family.name, {}).get(name, "").split()
            if theirs in free
        ]
        roles.append([(name, name) for name in ours if name in free][:1] or usual)
    return roles if all(roles) else []


def _only(pairs: list[tuple[str, str]]) -> dict[str, str]:
    if len(pairs) > 1:
        (ours, theirs), others = pairs[0], listed(name for _, name in pairs[1:])
        raise InputError(
            f"Both {theirs} and {others} could give the {ours}. Say which, as in "
            f'names={{"{ours}": "{theirs}"}} or --name {ours}={theirs}; in an estimate, keep one.'
        )
    return dict(pairs)
